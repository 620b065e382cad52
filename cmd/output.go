package cmd

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/stampede/stampede/internal/metrics"
)

// outputFlags choose the form of results.
type outputFlags struct{ format string }

func (f *outputFlags) register(command *cobra.Command) {
	command.Flags().StringVar(&f.format, "format", "json", "the form of standard output: json")
}

// prepare refuses bad output flags before any work is done.
func (f *outputFlags) prepare() error {
	if f.format != "json" {
		return usagef("--format: use json")
	}
	return nil
}

func (f *outputFlags) emit(command *cobra.Command, results *metrics.Results) error {
	return json.NewEncoder(command.OutOrStdout()).Encode(results)
}

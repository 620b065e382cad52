package cmd

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/stampede/stampede/report"
)

func newReportCommand() *cobra.Command {
	var output outputFlags
	command := &cobra.Command{
		Use:     "report RESULTS",
		GroupID: comparing,
		Short:   "Show saved results again, without running anything",
		Long: `Show saved results again, in any format, or write their charts and reports anew.
RESULTS is a results.json, the directory that holds one, or - for standard input.`,
		Example: `  stampede report review/results.json
  stampede report review/ --format markdown
  stampede report review/results.json --out slides/`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one file of saved results, such as review/results.json")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			saved, err := interruptible(command.Context(), func() (*report.Report, error) { return readReport(command, args[0]) })
			if err != nil {
				return err
			}
			// No run is at stake, and the results may be in the directory already, so
			// names are checked only when the files are written.
			output.kind = saved.Kind
			if err := output.prepareFor(nil); err != nil {
				return err
			}
			return output.show(command, saved)
		},
	}
	output.register(command)
	return command
}

func readReport(command *cobra.Command, name string) (*report.Report, error) {
	source := command.InOrStdin()
	if name == "-" {
		name = "stdin"
	} else {
		if info, err := os.Stat(name); err == nil && info.IsDir() {
			name = filepath.Join(name, report.SavedFile)
		}
		file, err := os.Open(name)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, usagef("%s: no such file; to make one, run a scenario with --out", name)
		} else if err != nil {
			return nil, usagef("%w", err)
		}
		defer file.Close()
		source = file
	}
	saved, err := report.Read(source)
	if err != nil {
		return nil, usagef("%s: %w", name, err)
	}
	return saved, nil
}

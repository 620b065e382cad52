package cmd

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/stampede/stampede/internal/metrics"
	"github.com/stampede/stampede/internal/text"
	"github.com/stampede/stampede/scenarios"
	"github.com/stampede/stampede/strategies"
)

// printColumns aligns the tab-separated cells that write produces.
func printColumns(command *cobra.Command, write func(io.Writer) error) error {
	var page bytes.Buffer
	columns := tabwriter.NewWriter(&page, 0, 0, 2, ' ', 0)
	if err := write(columns); err != nil {
		return err
	}
	columns.Flush()
	_, err := page.WriteTo(command.OutOrStdout())
	return err
}

func newListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list [scenarios|strategies|settings|metrics]",
		GroupID: writing,
		Short:   "List the built-in scenarios and strategies, or the settings or metrics",
		Example: `  stampede list
  stampede list metrics`,
		ValidArgs: []string{"scenarios", "strategies", "settings", "metrics"},
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		RunE: func(command *cobra.Command, args []string) error {
			return printColumns(command, func(w io.Writer) error { return list(w, strings.Join(args, "")) })
		},
	}
}

func list(w io.Writer, what string) error {
	switch what {
	case "":
		fmt.Fprintln(w, "Scenarios, for `stampede run NAME`:")
		if err := list(w, "scenarios"); err != nil {
			return err
		}
		fmt.Fprintln(w, "\nStrategies, for --strategies; a+b combines two:")
		defer fmt.Fprintln(w, "\n`stampede show NAME` prints one in full.")
		return list(w, "strategies")
	case "scenarios":
		for _, name := range scenarios.BuiltInNames() {
			fmt.Fprintf(w, "  %s\t%s\n", name, scenarios.BuiltInDescription(name))
		}
	case "strategies":
		for _, named := range strategies.All() {
			fmt.Fprintf(w, "  %s\t%s\n", named.Name, named.Summary)
		}
	case "settings":
		for _, setting := range strategies.Table() {
			fmt.Fprintf(w, "  %s\t%s\n", setting.Key, setting.Meaning)
		}
	default:
		for _, id := range metrics.All() {
			fmt.Fprintf(w, "  %s\t%s\n", id, id.Metric().Meaning)
		}
	}
	return nil
}

func newShowCommand() *cobra.Command {
	names := slices.Concat(scenarios.BuiltInNames(), strategies.Names())
	return &cobra.Command{
		Use:     "show NAME",
		GroupID: writing,
		Short:   "Print a built-in scenario, or the settings of a strategy",
		Example: `  stampede show hot-key > mine.yaml
  stampede show xfetch+singleflight`,
		Args:      cobra.ExactArgs(1),
		ValidArgs: names,
		RunE: func(command *cobra.Command, args []string) error {
			if source, ok := scenarios.BuiltIn(args[0]); ok {
				_, err := io.WriteString(command.OutOrStdout(), source)
				return err
			}
			if _, err := strategies.Lookup(args[0]); err != nil && !strings.Contains(args[0], "+") {
				return usagef("unknown scenario or strategy %s; %s", text.Quote(args[0]), text.Suggest(args[0], names))
			}
			return printColumns(command, func(w io.Writer) error { return showStrategy(w, args[0]) })
		},
	}
}

func showStrategy(w io.Writer, name string) error {
	settings, err := strategies.Compose(name)
	if err != nil {
		return usagef("%w", err)
	}
	for part := range strings.SplitSeq(name, "+") {
		named, _ := strategies.Lookup(part) // Compose has found it
		fmt.Fprintf(w, "%s: %s\n", named.Name, named.Summary)
	}
	if fmt.Fprintln(w); len(settings) == 0 {
		fmt.Fprintln(w, "It has no settings.")
	}
	for _, setting := range strategies.Table() {
		if value, ok := settings[setting.Key]; ok {
			fmt.Fprintf(w, "  %s: %s\t%s\n", setting.Key, value, setting.Meaning)
		}
	}
	return nil
}

package cmd

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stampede/stampede/internal/text"
)

// checkHelp makes cobra's own commands fail as the others do. Left alone, they
// succeed on an unknown topic or shell, and when the help cannot be written.
// It returns where the error of writing will be.
func checkHelp(root *cobra.Command) (writeErr *error) {
	writeErr, render := new(error), root.HelpFunc()
	root.SetHelpFunc(func(command *cobra.Command, args []string) {
		var help bytes.Buffer
		stdout := command.OutOrStdout()
		command.SetOut(&help)
		render(command, args)
		command.SetOut(stdout)
		_, *writeErr = help.WriteTo(stdout)
	})
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		switch command.Name() {
		case "help":
			command.Args = func(_ *cobra.Command, topic []string) error {
				if _, rest, err := root.Find(topic); err != nil || len(rest) == 0 {
					return err
				}
				return fmt.Errorf("there is no help on %s", text.Quote(strings.Join(topic, " ")))
			}
		case "completion":
			// Only a command that can run has its arguments checked.
			command.RunE = func(*cobra.Command, []string) error { return command.Help() }
		}
	}
	return writeErr
}

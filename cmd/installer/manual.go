//go:build manual

package main

import (
	"github.com/spf13/cobra"

	"github.com/installer/installer/internal/tools/manual"
)

// `make manual` runs this command. The build tag keeps it out of the binary that users get.
func init() {
	commands = append(commands, func(app) *cobra.Command {
		return &cobra.Command{
			Use:    "manual DIR",
			Hidden: true,
			Args:   cobra.ExactArgs(1),
			RunE:   func(cmd *cobra.Command, args []string) error { return manual.Write(cmd.Root(), args[0]) },
		}
	})
}

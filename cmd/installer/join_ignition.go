package main

import (
	"errors"

	"github.com/spf13/cobra"
)

func (r *fleetRun) addIgnitionFlag(cmd *cobra.Command) {
	cmd.Flags().Func("ignition", "give workers the Ignition config in the file or at the URL `SOURCE`, in place of the node config", func(source string) error {
		if source == "" { // as from an unset shell variable
			return errors.New("give it a file or a URL, or leave it out")
		}
		r.options.Ignition.Source = source
		return nil
	})
	cmd.MarkFlagsMutuallyExclusive("ignition", "node-config")
}

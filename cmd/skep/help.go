package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// A flagGroup is flags that --help shows under one title.
type flagGroup struct {
	title string
	add   func(*pflag.FlagSet)
}

// addFlagGroups gives a command its flags, and a help that lists them by group.
func addFlagGroups(cmd *cobra.Command, groups ...flagGroup) {
	sets := make([]*pflag.FlagSet, len(groups))
	for i, group := range groups {
		sets[i] = pflag.NewFlagSet(group.title, pflag.ContinueOnError)
		sets[i].SortFlags = false
		group.add(sets[i])
		cmd.Flags().AddFlagSet(sets[i])
	}
	cmd.SetUsageFunc(func(cmd *cobra.Command) error {
		var help strings.Builder
		fmt.Fprintf(&help, "Usage:\n  %s\n\nExamples:\n%s\n", cmd.UseLine(), cmd.Example)
		for _, set := range sets {
			fmt.Fprintf(&help, "\n%s:\n%s", set.Name(), set.FlagUsages())
		}
		fmt.Fprintf(&help, "\nGlobal Flags:\n%s", cmd.InheritedFlags().FlagUsages())
		_, err := fmt.Fprint(cmd.OutOrStderr(), help.String())
		return err
	})
}

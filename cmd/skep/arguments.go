package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/skeplake/skep/cmd/skep/internal/render"
	"github.com/skeplake/skep/internal/data/suggest"
)

// arrange rewrites arguments that cobra would misread. The command goes first, since cobra takes it for
// the value of a flag of its own that comes before it. Long flags that have one dash, as the Hive CLI
// allows, get a second: -hiveconf would be -h and more, which prints the help and skips the script.
func arrange(root *cobra.Command, args []string) []string {
	args = slices.Clone(args)
	command := -1
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		if !strings.HasPrefix(args[i], "-") {
			if command < 0 {
				command = i
			}
			continue
		}
		name, _, _ := strings.Cut(args[i][1:], "=")
		if len(name) > 1 && (name[0] == 'h' || name == "database" || name == "define") {
			args[i] = "-" + args[i]
		}
		if awaitsValue(root, args[i]) {
			i++
		}
	}
	if command <= 0 {
		return args
	}
	return slices.Concat(args[command:command+1], args[:command], args[command+1:])
}

// awaitsValue reports whether arg is a flag, of any command, whose value is the next argument.
func awaitsValue(root *cobra.Command, arg string) bool {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	for _, cmd := range append([]*cobra.Command{root}, root.Commands()...) {
		flags.AddFlagSet(cmd.LocalFlags())
	}
	flags.SetNormalizeFunc(aliasDefine)
	flags.SetOutput(io.Discard)
	err := flags.ParseAll([]string{arg}, func(*pflag.Flag, string) error { return nil })
	_, awaits := errors.AsType[*pflag.ValueRequiredError](err)
	return awaits
}

// aliasDefine makes --define another name of --hivevar, as it is in Hive.
func aliasDefine(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	if name == "define" {
		name = "hivevar"
	}
	return pflag.NormalizedName(name)
}

// misuse is an error in the arguments.
type misuse string

func (m misuse) Error() string { return string(m) }

func usageError(cmd *cobra.Command, format string, args ...any) error {
	return misuse(fmt.Sprintf("%s\nusage: %s\nSee '%s --help'", fmt.Sprintf(format, args...), cmd.UseLine(), cmd.CommandPath()))
}

// findFormat reads a --format that follows a wrong argument, at which cobra has stopped.
func (a *app) findFormat(args []string) {
	for i, arg := range args {
		if arg == "--format=json" || arg == "json" && i > 0 && args[i-1] == "--format" {
			a.format = render.JSON
		}
	}
}

func refuseUnknownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	names := []string{"--version"}
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	hint := cmp.Or(suggest.Hint(args[0], names), "; SQL goes in quotes after -e, and a script after -f")
	return usageError(cmd, "unknown command %q%s", args[0], hint)
}

func explainFlagError(cmd *cobra.Command, err error) error {
	var hint string
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() == "" {
		var names []string
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
		hint = suggest.Hint("--"+unknown.GetSpecifiedName(), names)
	}
	if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok && bad.GetFlag().Name == "format" && cmd.Flag("input-format") != nil {
		hint = "; the format of the files is --input-format"
	}
	return usageError(cmd, "%v%s", err, hint)
}

// takes checks a command's arguments against their names. The last may end in "..." to repeat.
func takes(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < len(names) {
			return usageError(cmd, "missing %s", strings.TrimSuffix(names[len(args)], "..."))
		}
		if len(args) > len(names) && !strings.HasSuffix(names[len(names)-1], "...") {
			return usageError(cmd, "unexpected argument %q", args[len(names)])
		}
		return nil
	}
}

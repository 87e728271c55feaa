package main

import (
	"errors"
	"fmt"
	"math"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func (f *loadFlags) addReadFlags(flags *pflag.FlagSet) {
	f.options.AddReadingFlags(flags)
	flags.StringVar(&f.options.Rejects, "rejects", "", "write bad rows to `FILE` as JSON Lines, and load the rest")
	flags.Int64Var(&f.options.MaxErrors, "max-errors", 0, "with --rejects, fail if more than `N` rows are bad (default: no limit)")
}

func completeReadFlags(cmd *cobra.Command) {
	completeFlag(cmd, "input-format", "csv", "tsv", "json", "parquet", "arrow")
	completeFlag(cmd, "summary-rows", "skip", "keep")
	completeFlag(cmd, "decimal", "point", "comma")
	completeFlag(cmd, "date-order", "dmy", "mdy", "ymd")
}

// resolveRejects lets rows be set aside only if there is a file for them. A dry run only counts them.
func (f *loadFlags) resolveRejects(flags *pflag.FlagSet) error {
	o := &f.options
	switch limited := flags.Changed("max-errors"); {
	case o.MaxErrors < 0:
		return fmt.Errorf("--max-errors cannot be %d", o.MaxErrors)
	case limited && o.Rejects == "":
		return errors.New("--max-errors needs --rejects FILE, so that no row is lost")
	case !limited && o.Rejects != "":
		o.MaxErrors = math.MaxInt64
	}
	if dryRun, _ := flags.GetBool("dry-run"); dryRun {
		o.Rejects = ""
	}
	return nil
}

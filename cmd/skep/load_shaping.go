package main

import (
	"errors"
	"fmt"
	"math"

	"github.com/spf13/pflag"
)

func (f *loadFlags) addShapeFlags(flags *pflag.FlagSet) {
	o := &f.options
	flags.StringArrayVar(&o.Rename, "rename", nil, "call columns by other names: `OLD=NEW,...`")
	flags.StringArrayVar(&o.Set, "set", nil, "compute a column in SQL: `NAME=EXPRESSION` (repeatable)")
	flags.StringArrayVar(&o.Where, "where", nil, "load only the rows that meet a SQL `CONDITION`")
	flags.StringArrayVar(&o.Exclude, "exclude", nil, "leave `COLUMNS` out: a,b")
}

func (f *loadFlags) addRejectFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.options.Rejects, "rejects", "", "write bad rows to `FILE` as JSON Lines, and load the rest")
	flags.Int64Var(&f.options.MaxErrors, "max-errors", 0, "with --rejects, fail if more than `N` rows are bad (default: no limit)")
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

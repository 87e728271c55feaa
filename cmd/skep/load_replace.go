package main

import (
	"errors"

	"github.com/spf13/pflag"

	"github.com/skeplake/skep/internal/load"
	"github.com/skeplake/skep/table"
)

// replaceFlags say what a write replaces. load and commit share them.
type replaceFlags struct {
	overwrite, overwriteAll bool
	load.Allowances
}

func (f *replaceFlags) add(flags *pflag.FlagSet) {
	flags.BoolVar(&f.overwrite, "overwrite", false, "replace the partitions that the rows touch, and no others")
	flags.BoolVar(&f.overwriteAll, "overwrite-all", false, "replace the whole table")
	flags.BoolVar(&f.AllowEmpty, "allow-empty", false, "let an input with no rows replace something, or use up a --txn")
	flags.BoolVar(&f.AllowShrink, "allow-shrink", false, "let rows from a pipe leave a partition with fewer than it has")
}

func (f *replaceFlags) mode() (table.Mode, error) {
	switch {
	case f.overwriteAll:
		return table.OverwriteAll, nil
	case f.overwrite:
		return table.OverwriteTouched, nil
	case f.AllowShrink:
		return 0, errors.New("--allow-shrink has no meaning without --overwrite")
	}
	return table.Append, nil
}

func (f *loadFlags) addReplaceFlags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.options.Partition, "partition", nil,
		"put all rows under `KEY=VALUE,…`; --overwrite then replaces all that is under it, and nothing else")
	flags.StringArrayVar(&f.replaceWhere, "replace-where", nil, "replace the rows that meet `CONDITION`, which all new ones must")
	f.replace.add(flags)
}

func (f *loadFlags) resolveReplacing(flags *pflag.FlagSet) (err error) {
	o := &f.options
	o.Allowances = f.replace.Allowances
	if flags.Changed("replace-where") {
		f.replace.AllowShrink = false // it has a meaning, though the mode is to append
	}
	if o.Write.Mode, err = f.replace.mode(); err != nil {
		return err
	}
	switch {
	case !flags.Changed("partition"):
	case len(o.Partition) == 0:
		return errors.New("--partition is empty; is a variable unset?")
	case f.replace.overwriteAll:
		return errors.New("--overwrite-all replaces the whole table; to replace what is under --partition, use --overwrite")
	case f.replace.overwrite:
		o.Write.Mode = table.OverwriteAll
	}
	return nil
}

package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/skeplake/skep/table"
)

func (f *loadFlags) addUpsertFlags(flags *pflag.FlagSet) {
	upsert := &f.options.Write.Upsert
	flags.StringSliceVar(&upsert.Key, "upsert", nil, "replace the stored rows that have the same `KEY,…`, and add the others")
	flags.StringSliceVar(&upsert.LatestBy, "latest-by", nil, "of the rows of one key, the stored one too, keep the greatest by `COLUMN,…`")
	flags.StringArrayVar(&f.deleteWhen, "delete-when", nil, "delete the key of a row that meets `CONDITION`")
}

// resolveRowChanges checks the flags that change single rows. It follows resolveReplacing.
func (f *loadFlags) resolveRowChanges(flags *pflag.FlagSet) error {
	write := &f.options.Write
	given := map[string][]string{
		"upsert": write.Upsert.Key, "latest-by": write.Upsert.LatestBy, "delete-when": f.deleteWhen, "replace-where": f.replaceWhere,
	}
	isBlank := func(text string) bool { return strings.TrimSpace(text) == "" }
	for _, name := range []string{"upsert", "latest-by", "delete-when", "replace-where"} {
		switch values := given[name]; {
		case !flags.Changed(name):
		case len(values) == 0 || slices.ContainsFunc(values, isBlank):
			return fmt.Errorf("--%s is empty; is a variable unset?", name)
		case f.stage:
			return fmt.Errorf("--stage only adds rows, so --%s has no meaning with it", name)
		case write.Mode != table.Append:
			return fmt.Errorf("--%s changes single rows, so it cannot go with an overwrite", name)
		case name != "replace-where" && !flags.Changed("upsert"):
			return fmt.Errorf("--%s has no meaning without --upsert", name)
		case len(values) > 1 && (name == "delete-when" || name == "replace-where"):
			return fmt.Errorf("--%s is given twice; join the conditions with AND or OR", name)
		}
	}
	if flags.Changed("upsert") && flags.Changed("replace-where") {
		return errors.New("--upsert and --replace-where each say which rows are replaced; choose one")
	}
	f.options.DeleteWhen, write.ReplaceWhere = strings.Join(f.deleteWhen, ""), strings.Join(f.replaceWhere, "")
	return nil
}

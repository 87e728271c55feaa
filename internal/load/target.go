package load

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skeplake/skep/internal/source/dataset"
	"github.com/skeplake/skep/table"
)

// planNewTable infers the table's definition. A final one is made from every row.
func (l *loader) planNewTable(ctx context.Context, final bool) (definition table.Definition, err error) {
	if err := l.openData(ctx); err != nil {
		return definition, err
	}
	if final {
		if err := l.data.Survey(ctx); err != nil {
			return definition, err
		}
	}
	if l.plan, err = l.data.Plan(ctx, dataset.Target{Keys: l.requiredColumns(l.keys)}); err != nil {
		return definition, err
	}
	if definition.Schema = l.plan.Schema(); definition.Schema.NumFields() == 0 {
		return definition, errors.New("the input is empty, so there are no columns to make a table of")
	}
	definition.PartitionBy, err = formatKeys(l.keys, l.plan)
	return definition, err
}

// planForTable matches the input to the table that exists.
func (l *loader) planForTable(ctx context.Context) error {
	if err := l.openData(ctx); err != nil {
		return err
	}
	keys, err := storedKeys(l.snapshot.Definition().PartitionBy)
	if err != nil {
		return err
	}
	target := dataset.Target{Fields: l.snapshot.Schema().Fields(), Closed: !l.Write.AddColumns, Keys: l.requiredColumns(keys)}
	if l.plan, err = l.data.Plan(ctx, target); err != nil || len(l.keys) == 0 {
		return err
	}
	return l.checkKeys(keys)
}

// requiredColumns lists those that the keys are, or are derived from, unless the write gives their values.
func (l *loader) requiredColumns(keys []key) []string {
	var names []string
	for _, k := range keys {
		if _, static := l.Write.Partition[k.name]; !static {
			names = append(names, k.columns()...)
		}
	}
	return names
}

// checkKeys compares --partition-by with the table's keys. A derived key may be given by its name alone.
func (l *loader) checkKeys(stored []key) error {
	same := slices.EqualFunc(l.keys, stored, func(given, has key) bool {
		if given.expr == nil && (has.expr != nil || l.fixedKey(given.name) != nil) {
			return dataset.SnakeCase(given.name) == dataset.SnakeCase(has.name)
		}
		texts, err := formatKeys([]key{given, has}, l.plan)
		return err == nil && texts[0] == texts[1]
	})
	switch has := l.snapshot.Definition().PartitionBy; {
	case same:
		return nil
	case len(has) == 0:
		return fmt.Errorf("the table %s is not partitioned; leave --partition-by out", l.name)
	default:
		return fmt.Errorf("the table %s is partitioned by %s, not by %s; leave --partition-by out",
			l.name, strings.Join(has, ","), strings.Join(l.PartitionBy, ","))
	}
}

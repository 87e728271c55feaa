package load

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/partition"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/source/dataset"
	"github.com/skeplake/skep/table"
)

// fixedKey is a partition key that --partition gives one value for all rows.
type fixedKey struct {
	name  string
	value string     // "" is NULL
	t     types.Type // in a new table, if the rows lack the key
	typed bool       // by --type, so that t holds even if they have it
}

func sameName(a, b string) bool {
	return strings.EqualFold(a, b) || dataset.SnakeCase(a) == dataset.SnakeCase(b)
}

// parsePartition reads the values of --partition.
func parsePartition(pairs []string) ([]fixedKey, error) {
	var keys []fixedKey
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		k := fixedKey{name: strings.TrimSpace(name), value: value, t: types.Of(types.String)}
		switch {
		case !ok || k.name == "":
			return nil, fmt.Errorf("--partition takes KEY=VALUE, not %q; to name the keys of a new table, use --partition-by", pair)
		case value == "" || strings.Contains(value, "${"):
			return nil, fmt.Errorf("--partition %s gives no value; is a variable unset? NULL is written %s", pair, partition.NullName)
		case slices.ContainsFunc(keys, func(other fixedKey) bool { return sameName(other.name, k.name) }):
			return nil, fmt.Errorf("--partition gives %s twice; a load has one value for a key", k.name)
		case value == partition.NullName:
			k.value = ""
		}
		// Any other guess from one value could merge keys, such as 3 and 03.
		if _, err := time.Parse(time.DateOnly, value); err == nil {
			k.t = types.Of(types.Date)
		}
		keys = append(keys, k)
	}
	return keys, nil
}

// parseAllKeys reads --partition-by and --partition. It takes over a --type for a fixed key, which the files may lack.
func (l *loader) parseAllKeys() (err error) {
	if l.keys, err = parseKeys(l.PartitionBy); err != nil {
		return err
	}
	if l.fixed, err = parsePartition(l.Partition); err != nil {
		return err
	}
	if len(l.keys) > 0 {
		l.keys = l.withFixedKeys(l.keys)
	}
	var others []string
	for _, pair := range l.Types {
		name, text, _ := strings.Cut(pair, "=")
		if k := l.fixedKey(strings.TrimSpace(name)); k == nil {
			others = append(others, pair)
		} else if k.t, err = types.Parse(strings.ToLower(strings.TrimSpace(text))); err != nil {
			return fmt.Errorf("--type %s: %w", pair, err)
		} else {
			k.typed = true
		}
	}
	l.Types = others
	return nil
}

// withFixedKeys puts the keys that only --partition names before those of --partition-by.
func (l *loader) withFixedKeys(listed []key) (all []key) {
	for _, k := range l.fixed {
		if !slices.ContainsFunc(listed, func(other key) bool { return sameName(other.name, k.name) }) {
			all = append(all, key{name: k.name})
		}
	}
	return append(all, listed...)
}

func (l *loader) fixedKey(name string) *fixedKey {
	if i := slices.IndexFunc(l.fixed, func(k fixedKey) bool { return sameName(k.name, name) }); i >= 0 {
		return &l.fixed[i]
	}
	return nil
}

// fixKeys gives the write its fixed values, under the names that they have among a table's keys.
func (l *loader) fixKeys(partitionBy []string) error {
	if len(l.fixed) == 0 {
		return nil
	}
	names := make([]string, len(partitionBy))
	for i, text := range partitionBy {
		names[i], _, _ = strings.Cut(text, "=")
	}
	if len(names) == 0 {
		return fmt.Errorf("the table %s is not partitioned; leave --partition out", l.name)
	}
	l.Write.Partition = map[string]string{}
	for _, k := range l.fixed {
		i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, k.name) })
		if i < 0 {
			i = slices.IndexFunc(names, func(name string) bool { return sameName(name, k.name) })
		}
		switch {
		case i < 0:
			return fmt.Errorf("--partition: the table %s is partitioned by %s, not by %s", l.name, strings.Join(names, ","), k.name)
		case i >= len(l.fixed) && l.Write.Mode != table.Append:
			return fmt.Errorf("--overwrite replaces all under --partition, which must therefore give the keys before %s too: %s",
				k.name, strings.Join(names[:i], ","))
		}
		l.Write.Partition[names[i]] = k.value
	}
	return nil
}

// defineTable plans a new table, with the fixed keys.
func (l *loader) defineTable(ctx context.Context, final bool) (table.Definition, error) {
	isFixed := func(k key) bool { return k.expr == nil && l.fixedKey(k.name) != nil }
	listed, all := l.keys, l.withFixedKeys(l.keys)
	l.keys = slices.DeleteFunc(slices.Clone(all), isFixed) // the files need not have those
	definition, err := l.planNewTable(ctx, final)
	l.keys = listed
	if err != nil || len(l.fixed) == 0 {
		return definition, err
	}
	fields, planned := definition.Schema.Fields(), definition.PartitionBy
	definition.PartitionBy = nil
	for _, k := range all {
		if !isFixed(k) {
			definition.PartitionBy = append(definition.PartitionBy, planned[0])
			planned = planned[1:]
			continue
		}
		var name string
		fields, name = l.fixedKey(k.name).addTo(fields)
		definition.PartitionBy = append(definition.PartitionBy, name)
	}
	definition.Schema = arrow.NewSchema(fields, nil)
	return definition, l.fixKeys(definition.PartitionBy)
}

// addTo makes sure that the columns of a new table have the key, and returns its name there.
func (k *fixedKey) addTo(fields []arrow.Field) (_ []arrow.Field, name string) {
	i := slices.IndexFunc(fields, func(field arrow.Field) bool { return sameName(field.Name, k.name) })
	if i < 0 {
		name = dataset.SnakeCase(k.name)
		return append(fields, column.Field(name, k.t)), name
	}
	if k.typed {
		fields[i] = column.Field(fields[i].Name, k.t)
	}
	return fields, fields[i].Name
}

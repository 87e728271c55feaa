// Package keys gives PARTITION (…) clauses their meaning for a table.
package keys

import (
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/partition"
	"github.com/skeplake/skep/internal/data/suggest"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/lang/expr"
	"github.com/skeplake/skep/internal/lang/syntax"
)

// Resolver reads clauses against the partition columns of one table.
type Resolver struct {
	Table string // its name, for errors
	Spec  partition.Spec
	Expr  expr.Options
	Unset Unset
}

// Target is where a write goes: the first keys have values, and the rest come with the rows.
type Target struct {
	Static  partition.Key
	Dynamic partition.Spec
}

// entry is one key of a clause.
type entry struct {
	syntax.KeySpec
	index int    // in the table's keys
	value string // canonical, if the key has a Value
}

// Target resolves the clause of a write. With no clause every key is dynamic. Keys that optional
// accepts may be left out of a clause, and are dynamic.
func (r Resolver) Target(clause *syntax.PartitionSpec, optional func(name string) bool) (Target, error) {
	if clause == nil {
		return Target{Dynamic: r.Spec}, nil
	}
	entries, err := r.entries(clause, false)
	if err != nil {
		return Target{}, err
	}
	ordered := make([]*entry, len(r.Spec))
	for i := range entries {
		ordered[entries[i].index] = &entries[i]
	}
	var target Target
	for i, e := range ordered {
		switch key := r.Spec[i]; {
		case e == nil && !optional(key.Name):
			code := syntax.CodePartitionNotFound
			if NeedValues(clause) != nil { // Hive counts the missing key as a static one
				code = syntax.CodeDynamicAboveStatic
			}
			return Target{}, syntax.Errorf(clause.Pos, "the clause leaves out %s; %s is partitioned by (%s)",
				key.Name, r.Table, strings.Join(r.Spec.Names(), ", ")).WithCode(code)
		case e == nil || e.Value == nil:
			target.Dynamic = append(target.Dynamic, key)
		case len(target.Dynamic) > 0:
			return Target{}, syntax.Errorf(e.Pos, "the dynamic partition column %s cannot be the parent of the static one %s",
				target.Dynamic[0].Name, key.Name).WithCode(syntax.CodeDynamicAboveStatic)
		default:
			target.Static = append(target.Static, e.value)
		}
	}
	return target, r.checkDynamicOrder(entries)
}

// checkDynamicOrder refuses what Hive ignores, which would put each value under the other's key.
func (r Resolver) checkDynamicOrder(entries []entry) error {
	previous := -1
	for _, e := range entries {
		if e.Value != nil {
			continue
		}
		if e.index < previous {
			return syntax.Errorf(e.Pos, "dynamic partition columns go in the table's order, which is (%s)", strings.Join(r.Spec.Names(), ", "))
		}
		previous = e.index
	}
	return nil
}

// Key resolves a clause that must name one partition.
func (r Resolver) Key(clause *syntax.PartitionSpec) (partition.Key, error) {
	if err := NeedValues(clause); err != nil {
		return nil, err
	}
	target, err := r.Target(clause, func(string) bool { return false })
	return target.Static, err
}

// NeedValues refuses a clause that has a key with no value.
func NeedValues(clause *syntax.PartitionSpec) error {
	for _, key := range clause.Keys {
		if key.Value == nil {
			return syntax.Errorf(key.Pos, "the partition column %s needs a value here", key.Text)
		}
	}
	return nil
}

// entries finds the column and the value of each key. Only a filter may name a key twice,
// or name the null partition by its directory.
func (r Resolver) entries(clause *syntax.PartitionSpec, filter bool) ([]entry, error) {
	if len(r.Spec) == 0 {
		return nil, syntax.Errorf(clause.Pos, "%s is not partitioned", r.Table).WithCode(syntax.CodeNotPartitioned)
	}
	var entries []entry
	for _, key := range clause.Keys {
		index, err := r.index(key.Name)
		if err != nil {
			return nil, err
		}
		e := entry{KeySpec: key, index: index}
		if !filter && slices.ContainsFunc(entries, func(other entry) bool { return other.index == index }) {
			return nil, syntax.Errorf(key.Pos, "the partition column %s is given twice", key.Text)
		}
		if key.Value != nil {
			if e.value, err = r.value(key.Value, r.Spec[index], filter); err != nil {
				return nil, err
			}
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func (r Resolver) index(name syntax.Name) (int, error) {
	names := r.Spec.Names()
	index := slices.IndexFunc(names, func(key string) bool { return strings.EqualFold(key, name.Text) })
	if index < 0 {
		return 0, syntax.Errorf(name.Pos, "%s is not a partition column of %s, which is partitioned by (%s)%s",
			name.Text, r.Table, strings.Join(names, ", "), suggest.Hint(name.Text, names))
	}
	return index, nil
}

// value converts a constant to the key's type. It goes through text, so that nothing is rounded or cut.
func (r Resolver) value(e syntax.Expr, key types.Field, filter bool) (string, error) {
	constant, err := Constant(e, r.Expr)
	if err != nil || column.IsNull(constant, 0) {
		return "", err
	}
	text := string(column.AppendText(nil, constant, 0))
	if err := r.Unset.checkWritten(text); err != nil {
		return "", syntax.Errorf(e.Position(), "partition column %s: %w", key.Name, err)
	}
	if text == partition.NullName && filter {
		return "", nil
	}
	read := partition.Exact
	if filter {
		read = partition.Canonical
	}
	canonical, err := read(key.Type, text)
	switch {
	case text == partition.NullName:
		return "", syntax.Errorf(e.Position(), "%s is the name of the null partition and cannot be a value; write NULL", text)
	case err != nil:
		return "", syntax.Errorf(e.Position(), "partition column %s: %w", key.Name, err).WithCode(syntax.CodeKeyValue)
	}
	return canonical, nil
}

// Constant evaluates an expression that names no column, and returns its one row.
func Constant(e syntax.Expr, opts expr.Options) (arrow.Array, error) {
	bound, err := (&expr.Binder{Options: opts}).Bind(e)
	if err != nil {
		return nil, err
	}
	if bound.Type().IsNested() {
		return nil, syntax.Errorf(e.Position(), "expected a single value, found %s", bound.Type())
	}
	return bound.Eval(array.NewRecord(arrow.NewSchema(nil, nil), nil, 1))
}

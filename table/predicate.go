package table

import (
	"github.com/skeplake/skep/internal/data/predicate"
	"github.com/skeplake/skep/internal/lang/expr"
	"github.com/skeplake/skep/manifest"
)

// Predicate is a condition on rows, which lets a scan skip partitions, files and row groups. The zero value is
// true of every row. Make others with [Compare], [In], [IsNull] and [InPartitions], and join them with [And], [Or] and [Not].
//
// A column may be the field of a struct, as in "buyer.country". Columns and values compare as they do in SQL, where no comparison is true of NULL. A value is a bool,
// a number, a string, bytes, a [time.Time], a [database/sql/driver.Valuer] or a type with MarshalText.
type Predicate = predicate.Predicate

// Operator is a comparison.
type Operator string

// The operators, which may also be written as these strings.
const (
	Equal          Operator = "="
	NotEqual       Operator = "<>"
	Less           Operator = "<"
	LessOrEqual    Operator = "<="
	Greater        Operator = ">"
	GreaterOrEqual Operator = ">="
)

// Compare is true where a column stands in that relation to a value. The call that uses it reports an unknown operator.
func Compare(column string, operator Operator, value any) Predicate {
	op, known := predicate.Comparisons[string(operator)]
	if !known {
		op = predicate.Unknown
	}
	return Predicate{Op: op, Column: column, Values: []any{value}}
}

// In is true where a column equals any of the values.
func In[T any](column string, values ...T) Predicate {
	p := Predicate{Op: predicate.In, Column: column}
	for _, value := range values {
		p.Values = append(p.Values, value)
	}
	return p
}

// IsNull is true where a column is NULL.
func IsNull(column string) Predicate { return Predicate{Op: predicate.IsNull, Column: column} }

// InPartitions is true in the partitions that keep accepts, or in all if it is nil.
func InPartitions(keep func(Key) bool) Predicate { return predicate.Keys(keep) }

// And is true where all of the predicates are.
func And(predicates ...Predicate) Predicate { return predicate.And(predicates...) }

// Or is true where any of the predicates is.
func Or(predicates ...Predicate) Predicate { return predicate.Or(predicates...) }

// Not is true where p is false. Where p compares a NULL, neither is true.
func Not(p Predicate) Predicate { return predicate.Not(p) }

// bind checks a caller's predicate against the table's columns, and returns one that statistics can be held against.
func (l *layout) bind(p Predicate) (Predicate, error) {
	_, bound, err := expr.BindPredicate(p, l.schema, len(l.spec))
	if err != nil || len(l.derived) == 0 {
		return bound, err
	}
	return bound.Map(func(test Predicate) Predicate {
		source, isComparison := l.lookUp(test.Column)
		if !isComparison || len(test.Values) == 0 || len(test.Fields) > 0 {
			return test
		}
		var implied []Predicate
		for _, key := range l.spec {
			if expression, isDerived := l.derived[key.Name]; isDerived && key.Name != test.Column {
				implied = append(implied, expr.ImpliedOfKey(test, l.columns[source], key, expression))
			}
		}
		test.OfKeys = new(And(implied...))
		return test
	}), nil
}

// selectFiles returns those of the partitions' files in which a caller's predicate may be true.
func (l *layout) selectFiles(partitions []manifest.Partition, p Predicate) (files []*manifest.File, bound Predicate, err error) {
	if bound, err = l.bind(p); err != nil {
		return nil, bound, err
	}
	matcher := manifest.NewMatcher(bound, l.stored, l.properties)
	for _, partition := range partitions {
		if !bound.MayMatchKey(l.spec, partition.Key) {
			continue
		}
		for _, file := range partition.Files {
			if matcher.MayMatch(file) {
				files = append(files, file)
			}
		}
	}
	return files, bound, nil
}

package predicate

import (
	"bytes"
	"maps"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/rowkey"
	"github.com/skeplake/skep/internal/data/stats"
	"github.com/skeplake/skep/internal/data/types"
)

// These limit the values that a [Cover] names one by one, which no budget counts.
const (
	maxListed      = 4096
	maxListedBytes = 2 << 20
)

// Cover gathers values of a column for a predicate that is true of them all: a list while they are few, and then their range.
type Cover struct {
	field           types.Field
	listed          map[string]any // by row key; nil once there are too many
	listedBytes     int
	least, greatest bound
	hasNull         bool
}

type bound struct {
	key   []byte
	value any
}

// NewCover returns one that has no values.
func NewCover(field types.Field) *Cover { return &Cover{field: field, listed: map[string]any{}} }

// Add takes the values of a canonical array.
func (c *Cover) Add(arr arrow.Array) error {
	if c.field.Type.IsNested() { // which has no statistics
		return nil
	}
	keys, err := rowkey.Encode([]arrow.Array{arr}, nil, arr.Len())
	if err != nil {
		return err
	}
	least, greatest, hasNulls := -1, -1, arr.NullN() > 0
	for row := range arr.Len() {
		if hasNulls && column.IsNull(arr, row) {
			c.hasNull = true
			continue
		}
		key := keys.At(row)
		if least < 0 || bytes.Compare(key, keys.At(least)) < 0 {
			least = row
		}
		if greatest < 0 || bytes.Compare(key, keys.At(greatest)) > 0 {
			greatest = row
		}
		if c.listed != nil && c.listed[string(key)] == nil {
			c.listed[string(key)] = stats.ValueAt(arr, row)
			c.listedBytes += len(key)
			if len(c.listed) > maxListed || c.listedBytes > maxListedBytes {
				c.listed = nil
			}
		}
	}
	if least >= 0 && (c.least.key == nil || bytes.Compare(keys.At(least), c.least.key) < 0) {
		c.least = bound{bytes.Clone(keys.At(least)), stats.ValueAt(arr, least)}
	}
	if greatest >= 0 && bytes.Compare(keys.At(greatest), c.greatest.key) > 0 {
		c.greatest = bound{bytes.Clone(keys.At(greatest)), stats.ValueAt(arr, greatest)}
	}
	return nil
}

// Predicate returns the bound predicate.
func (c *Cover) Predicate() Predicate {
	if c.field.Type.IsNested() {
		return Predicate{}
	}
	test := func(op Op, values ...any) Predicate {
		return Predicate{Op: op, Column: c.field.Name, Type: c.field.Type, Values: values}
	}
	var cases []Predicate
	if c.listed == nil {
		cases = append(cases, And(test(GreaterEq, c.least.value), test(LessEq, c.greatest.value)))
	} else if len(c.listed) > 0 {
		cases = append(cases, test(In, slices.SortedFunc(maps.Values(c.listed), stats.Compare)...))
	}
	if c.hasNull {
		cases = append(cases, test(IsNull))
	}
	return Or(cases...)
}

package cast

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/rowkey"
	"github.com/skeplake/skep/internal/data/suggest"
	"github.com/skeplake/skep/internal/data/types"
)

// checkNested is [Check] for two nested types of one kind.
func checkNested(from, to types.Type, policy Policy) error {
	sources, err := matchFields(from, to, policy)
	if err != nil {
		return err
	}
	for i, field := range to.Fields {
		if source, found := sources[i]; found {
			err = Check(from.Fields[source].Type, field.Type, policy)
		} else if !field.MayBeNull() {
			err = errors.New("it is missing, and the field is NOT NULL")
		}
		if err != nil {
			return column.InField(err, field.Name)
		}
	}
	return nil
}

// matchFields returns, by the index of each field of to that has one, the index of the field of from that feeds it.
//
// Members match by name, in any order or letter case. SQL's struct(1, 2) has no names of use, so under
// its policies as many members with other names match by position.
func matchFields(from, to types.Type, policy Policy) (map[int]int, error) {
	byName, names := make(map[string]int, len(to.Fields)), make([]string, len(to.Fields))
	for i, field := range to.Fields {
		names[i] = field.Name
		byName[strings.ToLower(field.Name)] = i
	}
	sources := make(map[int]int, len(from.Fields))
	var unknown error
	inPlace := len(from.Fields) == len(to.Fields)
	for source, field := range from.Fields {
		i, known := byName[strings.ToLower(field.Name)]
		if source < len(names) && names[source] == field.Name { // also tells apart names that differ only in case
			i, known = source, true
		}
		switch _, taken := sources[i]; {
		case known && taken:
			return nil, fmt.Errorf("the struct has two fields named %s", field.Name)
		case known:
			sources[i] = source
			inPlace = inPlace && i == source
		case unknown == nil:
			unknown = fmt.Errorf("the struct has no field %s%s", field.Name, suggest.Hint(field.Name, names))
		}
	}
	if unknown == nil || policy == Exact || !inPlace {
		return sources, unknown
	}
	for i := range to.Fields {
		sources[i] = i
	}
	return sources, nil
}

// toNested converts between nested types of one kind. A policy that gives NULL gives it for the refused part alone.
func (c *conversion) toNested() (arrow.Array, error) {
	dt := column.ArrowType(c.to)
	if arrow.TypeEqual(c.arr.DataType(), dt) && !c.to.HasLength() {
		return c.arr, nil
	}
	sources, err := matchFields(c.from, c.to, c.policy)
	if err != nil {
		return nil, err
	}
	parts := column.Unpack(c.arr)
	children := make([]arrow.Array, len(c.to.Fields))
	for i, field := range c.to.Fields {
		source, found := sources[i]
		if !found {
			children[i] = column.Nulls(column.ArrowType(field.Type), parts.Len)
			continue
		}
		part := conversion{arr: parts.Children[source], from: c.from.Fields[source].Type, to: field.Type, policy: c.policy}
		if part.from.IsText() { // as at the top, an array is not trusted to fit its VARCHAR
			part.from = types.Of(types.String)
		}
		if children[i], err = part.run(); err != nil {
			return nil, parts.Locate(err, field.Name)
		}
	}
	converted, err := parts.Replace(dt, children)
	if err == nil && c.to.Kind == types.Map && children[0] != parts.Children[0] {
		err = CheckKeys(column.Unpack(converted))
	}
	if err != nil {
		return nil, err
	}
	return converted, nil
}

// CheckKeys returns a [*column.RowError] for the first of some maps that has a key twice.
func CheckKeys(maps column.Nested) error {
	return EachRepeatedKey(maps, func(fault *column.RowError) error { return fault })
}

// EachRepeatedKey passes to refuse the fault of each map that has a key twice, until refuse returns an error.
func EachRepeatedKey(maps column.Nested, refuse func(*column.RowError) error) (err error) {
	var keys column.Strings
	if arr := maps.Children[0]; arr.DataType().ID() == arrow.STRING {
		keys = column.StringsOf(arr)
	} else if keys, err = rowkey.Encode(maps.Children[:1], nil, arr.Len()); err != nil {
		return err
	}
	var scratch []int
	for row := range maps.Len {
		if slot, found := findRepeated(keys, int(maps.Offsets[row]), int(maps.Offsets[row+1]), &scratch); found {
			cause := fmt.Errorf("a map has the key %s twice", column.Show(maps.Children[0], slot))
			if err := refuse(&column.RowError{Row: row, Err: cause}); err != nil {
				return err
			}
		}
	}
	return nil
}

// findRepeated returns the slot of a key that is twice in a range of them.
func findRepeated(keys column.Strings, from, to int, scratch *[]int) (slot int, found bool) {
	const fewKeys = 16 // comparing all pairs of them beats sorting
	if to-from <= fewKeys {
		for i := from + 1; i < to; i++ {
			key := keys.At(i)
			for k := from; k < i; k++ {
				if bytes.Equal(key, keys.At(k)) {
					return i, true
				}
			}
		}
		return 0, false
	}
	order := (*scratch)[:0]
	for i := from; i < to; i++ {
		order = append(order, i)
	}
	*scratch = order
	slices.SortFunc(order, func(a, b int) int { return bytes.Compare(keys.At(a), keys.At(b)) })
	for i, slot := range order[1:] {
		if bytes.Equal(keys.At(order[i]), keys.At(slot)) {
			return slot, true
		}
	}
	return 0, false
}

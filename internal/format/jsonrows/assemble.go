package jsonrows

import (
	"errors"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/bitutil"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/scalar"
	"github.com/skeplake/skep/internal/format/cells"
)

// Assembly says how to make one level of a nested array of JSON values.
type Assembly struct {
	Type arrow.DataType
	// Member returns the field of a struct that a key feeds, if any. It is asked once for each key.
	Member func(key string) (field int, found bool, err error)
	// Part converts the one column of a grid for a field of the type. The assembly releases the array.
	Part func(field int, values *cells.Grid) (arrow.Array, error)
	// Nulls returns an array, which the assembly releases, for a member that no object has.
	Nulls func(dt arrow.DataType, rows int) arrow.Array
	// Refuse is given the fault of a value that does not suit the type. If it returns nil, the value is NULL.
	Refuse func(fault *cells.Error) error
}

// Faults that [Assembly.Refuse] may be given, with the value or the key.
var (
	ErrShape     = errors.New("the value has the wrong shape")
	ErrSameField = errors.New("two keys name one field")
)

type shapeError struct{ found, wanted string }

func (e shapeError) Error() string        { return fmt.Sprintf("%s is not %s", e.found, e.wanted) }
func (e shapeError) Is(target error) bool { return target == ErrShape }

// Assemble makes an array of a column. The caller releases it.
func (a Assembly) Assemble(g *cells.Grid, col int) (arrow.Array, error) {
	parts := column.Nested{Len: g.Rows}
	defer func() { column.ReleaseAll(parts.Children) }()
	var err error
	if parts.Valid, err = a.validity(g, col); err != nil {
		return nil, err
	}
	switch a.Type.ID() {
	case arrow.STRUCT:
		err = a.members(&parts, g, col)
	case arrow.MAP:
		err = a.entries(&parts, g, col)
	default:
		var elements *cells.Grid
		elements, parts.Offsets = Elements(g, col)
		err = a.convert(&parts, elements)
	}
	if err != nil {
		return nil, err
	}
	arr, err := parts.Pack(a.Type)
	return arr, g.Locate(col, err)
}

// validity returns the bitmap of the values that are not NULL, or nil if none is.
func (a Assembly) validity(g *cells.Grid, col int) (valid []byte, _ error) {
	bracket, wanted := byte('{'), "an object"
	if a.Type.ID() == arrow.LIST {
		bracket, wanted = '[', "an array"
	}
	for row, span := range g.Columns[col][:g.Rows] {
		var fault error
		if first, _ := bounds(g, span, bracket); first == 0 && !span.IsNull() {
			fault = shapeError{scalar.Quote(g.Field(span)), wanted}
		} else if first > 0 {
			if !g.HasBrokenStrings {
				continue
			}
			if fault = brokenString(g, span); fault == nil {
				continue
			}
		}
		if err := a.drop(&valid, g, row, col, fault); err != nil {
			return nil, err
		}
	}
	return valid, nil
}

// drop makes a value NULL, unless it has a fault that is refused.
func (a Assembly) drop(valid *[]byte, g *cells.Grid, row, col int, fault error) error {
	if fault != nil {
		if err := a.Refuse(&cells.Error{Place: g.Place(row, col), Err: fault}); err != nil {
			return err
		}
	}
	if *valid == nil {
		*valid = column.NewBitmap(g.Rows)
		bitutil.SetBitsTo(*valid, 0, int64(g.Rows), true)
	}
	bitutil.ClearBit(*valid, row)
	g.Columns[col][row] = cells.Span{}
	return nil
}

// convert adds a child for each of some grids, which it releases. A grid of nil is a member that no object has.
func (a Assembly) convert(parts *column.Nested, grids ...*cells.Grid) (err error) {
	for field, values := range grids {
		var child arrow.Array
		switch {
		case err != nil:
		case values == nil:
			child = a.Nulls(a.Type.(*arrow.StructType).Field(field).Type, parts.Len)
		default:
			child, err = a.Part(field, values)
		}
		if err == nil {
			parts.Children = append(parts.Children, child)
		}
		if values != nil {
			values.Release()
		}
	}
	return err
}

func (a Assembly) entries(parts *column.Nested, g *cells.Grid, col int) error {
	keys, values, offsets := Entries(g, col)
	parts.Offsets = offsets
	if err := a.convert(parts, keys, values); err != nil || parts.Children[0].NullN() > 0 {
		return err // packing refuses a NULL key
	}
	dropped := false
	err := cast.EachRepeatedKey(*parts, func(repeated *column.RowError) error {
		dropped = true
		return a.drop(&parts.Valid, g, repeated.Row, col, repeated.Err)
	})
	if err != nil || !dropped {
		return err
	}
	column.ReleaseAll(parts.Children)
	parts.Children = nil
	return a.entries(parts, g, col)
}

// gathering is a field of a struct while its values are gathered.
type gathering struct {
	values  part
	lastRow int // that had the field, from 1
	lastKey int // by which that row named it
}

func (a Assembly) members(parts *column.Nested, g *cells.Grid, col int) error {
	members := make([]gathering, a.Type.(*arrow.StructType).NumFields())
	tokens := g.Tokens
	var index keyIndex
	var memberOf []*gathering // for each key of the index; nil if it feeds no field
	for row, span := range g.Columns[col][:g.Rows] {
		at, end := within(tokens, span)
		for position := 0; at < end; position++ {
			key := tokens[at].Span
			number, ok := index.guess(position, key)
			if !ok {
				if number = index.number(g, position, key); number == len(memberOf) {
					m, err := a.memberFor(members, index.keys[number], g, col)
					if err != nil {
						return err
					}
					memberOf = append(memberOf, m)
				}
			}
			m := memberOf[number]
			if m == nil {
				at = after(tokens, at+1)
				continue
			}
			if m.lastRow == row+1 {
				if err := a.drop(&parts.Valid, g, row, col, repetition(index.keys[m.lastKey], index.keys[number])); err != nil {
					return err
				}
			}
			m.lastRow, m.lastKey = row+1, number
			at = m.values.put(row, tokens, at+1)
		}
	}
	grids := make([]*cells.Grid, len(members))
	for field := range members {
		grids[field] = members[field].values.grid(g.Rows)
	}
	return a.convert(parts, grids...)
}

// memberFor returns the member that a key feeds, with a grid for its values, or nil.
func (a Assembly) memberFor(members []gathering, key string, g *cells.Grid, col int) (*gathering, error) {
	field, found, err := a.Member(key)
	if !found || err != nil {
		return nil, err
	}
	m := &members[field]
	if m.values.Grid == nil {
		m.values = newPart(g.Part(col, key, g.Rows, func(row int) int { return row }))
		clear(m.values.spans)
	}
	return m, nil
}

func repetition(first, second string) error {
	if first == second {
		return fmt.Errorf("the object has the key %s twice", scalar.Quote([]byte(first)))
	}
	return fmt.Errorf("%w: %s and %s", ErrSameField, scalar.Quote([]byte(first)), scalar.Quote([]byte(second)))
}

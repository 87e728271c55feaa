package intern

import (
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/flat"
)

// Table interns the values of vectors of any one width. Call Reset first.
type Table struct {
	width   int
	numbers Numbers
	strings Strings
}

func (t *Table) holdsNumbers() bool {
	return t.width == 1 || t.width == 2 || t.width == 4 || t.width == 8
}

// Reset forgets all values, and makes room for the expected number of them.
func (t *Table) Reset(width, expected int) {
	t.width = width
	if t.holdsNumbers() {
		t.numbers.Reset(expected)
	} else {
		t.strings.Reset(expected)
	}
}

// Add stores the ids of the first len(ids) values of v. It gives up, and reports
// false, when the table would hold more than limit values.
func (t *Table) Add(v *flat.Vector, ids []int32, limit int) bool {
	switch t.width {
	case 1:
		return addAs[int8](t, v, ids, limit)
	case 2:
		return addAs[int16](t, v, ids, limit)
	case 4:
		return addAs[int32](t, v, ids, limit)
	case 8:
		return addAs[int64](t, v, ids, limit)
	default:
		return t.strings.Add(v, ids, limit)
	}
}

func addAs[T Integer](t *Table, v *flat.Vector, ids []int32, limit int) bool {
	return AddNumbers(&t.numbers, column.Reinterpret[T](v.Data)[:len(ids)], ids, limit)
}

// TakeValues returns the distinct values by id. They last until Reset, which must come before the next Add.
func (t *Table) TakeValues() flat.Vector {
	if !t.holdsNumbers() {
		v := t.strings.Values
		v.Width = t.width
		return v
	}
	count, data := len(t.numbers.Values), column.Reinterpret[byte](t.numbers.Values)
	if t.width < 8 {
		for id := range count {
			copy(data[id*t.width:], data[id*8:][:t.width])
		}
	}
	return flat.Vector{Rows: count, Width: t.width, Data: data[:count*t.width]}
}

// Footprint is how many bytes of memory t keeps.
func (t *Table) Footprint() int {
	return 4*cap(t.numbers.slots) + 8*cap(t.numbers.Values) + t.strings.Footprint()
}

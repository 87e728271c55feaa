package decode

import (
	"bytes"
	"errors"

	"github.com/skeplake/skep/internal/data/column"
)

var errLevels = corruptf("its repetition and definition levels do not fit its type, or each other")

// levels is the shape of some whole rows of a nested leaf. It has a pair of levels for each value, and for
// each NULL or empty parent. See [place].
type levels struct {
	// repetition says which list, counted from the outside, gets a new entry. 0 starts a row.
	repetition []byte // nil if the leaf is in no list
	definition []byte
}

func (l *levels) release() {
	pool.Free(l.repetition)
	pool.Free(l.definition)
	*l = levels{}
}

// occurrences counts one level, many bytes at a time.
func occurrences(all []byte, level byte) int { return bytes.Count(all, []byte{level}) }

// count returns how many definition levels are at least from, and less than to.
func (l levels) count(from, to byte) (n int) {
	for level := from; level < to; level++ {
		n += occurrences(l.definition, level)
	}
	return n
}

// rowsEnd returns how many repetition levels come before row number rows starts, counting from 0.
func rowsEnd(repetition []byte, rows int) int {
	for i, level := range repetition {
		if rows -= one(level == 0); rows < 0 {
			return i
		}
	}
	return len(repetition)
}

// cut splits off the first rows.
func (l levels) cut(rows int) (first, rest levels) {
	if l.repetition == nil {
		return levels{definition: l.definition[:rows]}, levels{definition: l.definition[rows:]}
	}
	end := rowsEnd(l.repetition, rows)
	return levels{l.repetition[:end], l.definition[:end]}, levels{l.repetition[end:], l.definition[end:]}
}

// one turns a condition into a number without a branch. Levels are too irregular for branches.
func one(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// validity returns how many slots a field has, and a bitmap of those that are not NULL, or nil if none is.
// The levels must have no entries of lists below the field.
func (l levels) validity(f *field, newBitmap func(size int) []byte) (slots int, valid []byte) {
	present, defined := f.present, f.defined
	if l.count(present, defined) == 0 {
		return len(l.definition) - l.count(0, present), nil
	}
	flags := allocate(len(l.definition))
	defer pool.Free(flags)
	for _, level := range l.definition {
		flags[slots] = byte(one(level >= defined))
		slots += one(level >= present)
	}
	return slots, packBits(newBitmap((slots+7)/8), flags[:slots])
}

// leave returns the offsets of a list or map, given the levels of its entries. It then keeps one pair of levels
// for each list, as the list's parents see it. Those take the place of the ones in l.
func (l *levels) leave(list *field) (offsets []int32, err error) {
	outer, present, entry := list.lists, list.present, list.defined+1
	repetition, definition := l.repetition, l.definition[:len(l.repetition)]
	offsets = make([]int32, len(repetition)-occurrences(repetition, outer+1)+1)
	var kept, slots, entries, stray, hadEntry int
	for i, level := range repetition {
		defined := definition[i]
		starts, hasEntry := one(level <= outer), one(defined >= entry)
		// Only an entry can continue a list, and only one that has an entry.
		stray |= (starts | hasEntry&hadEntry) ^ 1
		offsets[slots], repetition[kept], definition[kept] = int32(entries), level, defined
		slots += starts & one(defined >= present)
		kept += starts
		entries += hasEntry
		hadEntry = hasEntry
	}
	if stray != 0 {
		return nil, errLevels
	}
	offsets[slots] = int32(entries)
	*l = levels{repetition[:kept], definition[:kept]}
	if outer == 0 {
		l.repetition = nil
	}
	return offsets[:slots+1], nil
}

// agree reports whether two parts of a field give it the same shape. From the level shared on, each is on its own.
func (l levels) agree(other levels, shared byte) bool {
	if len(l.definition) != len(other.definition) || !bytes.Equal(l.repetition, other.repetition) {
		return false
	}
	if bytes.Equal(l.definition, other.definition) {
		return true
	}
	differences, others := 0, other.definition[:len(l.definition)]
	for i, level := range l.definition {
		differences |= min(int(level), int(shared)) ^ min(int(others[i]), int(shared))
	}
	return differences == 0
}

// locate turns the error of a slot of a field into the error of its row.
func (l levels) locate(err error, f *field) error {
	slotErr, ok := errors.AsType[*column.RowError](err)
	if !ok || l.repetition == nil {
		return err
	}
	row, slot := -1, -1
	for i := 0; slot < slotErr.Row; i++ {
		row += one(l.repetition[i] == 0)
		slot += one(l.definition[i] >= f.present)
	}
	return &column.RowError{Row: row, Err: slotErr.Err}
}

// locate makes the error of a field, which may be that of a row, into that of its column.
func (f *field) locate(err error) error {
	if rowErr, ok := errors.AsType[*column.RowError](err); ok {
		return &column.RowError{Row: rowErr.Row, Err: f.inColumn(rowErr.Err)}
	}
	return f.inColumn(err)
}

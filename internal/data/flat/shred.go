package flat

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
)

// Shredder turns canonical arrays into the vectors of their leaves. The zero value is ready to use.
type Shredder struct {
	// Vectors grows with each call of Shred. They are read-only, and share memory with the arrays and Scratch.
	Vectors []Vector
	Scratch Scratch
}

// entries is what the leaves below a field have in common, as far as the path down to it decides.
// An entry is open if it leads on to a slot of the field's array. The others ended at a NULL or an empty list.
type entries struct {
	from, to int // the slots that open entries can lead to
	// The definition level that open entries have reached, and the lists and maps that they are in.
	level, depth byte

	// definition has the level of each ended entry, and otherwise open. It is nil if all are open.
	definition []byte

	// The rest is nil outside lists and maps, where entry i is row i, and leads to slot from+i.
	repetition []byte
	slots      []int32 // of each open entry, counted from from
	rowStarts  []int32 // each row's first entry, and then the end
	// ofLeaves is shared by the leaves that end no entry themselves.
	ofLeaves *leafEntries
}

// leafEntries is what follows from the entries at a leaf in a list or a map.
type leafEntries struct {
	valueStarts []int32 // how many values come before each row, and then all
	level       byte    // of a value in levels
	levels      []byte
}

// open is above the level of any ended entry, which is at most two for each of [types.MaxDepth] types.
const open = math.MaxUint8

// Shred adds the vectors of a column's leaves, for a range of its rows. It refuses a NULL
// in a field that is not nullable, unless that is hidden below another NULL.
func (s *Shredder) Shred(field *types.Field, arr arrow.Array, from, to int) error {
	if !field.Type.IsNested() {
		v := s.Scratch.View(arr, from, to)
		if !field.MayBeNull() && len(v.Valid) > 0 {
			return nullError(field)
		}
		s.Vectors = append(s.Vectors, v)
		return nil
	}
	return s.descend(field, arr, entries{from: from, to: to})
}

func nullError(field *types.Field) error {
	return fmt.Errorf("%s: NULL in a field that is not nullable", field.Name)
}

func (s *Shredder) descend(field *types.Field, arr arrow.Array, e entries) error {
	if valid := s.Scratch.validity(arr, e.from, e.to); len(valid) > 0 {
		if ended := s.endAtNulls(&e, valid); ended && !field.MayBeNull() {
			return nullError(field)
		}
	}
	if field.MayBeNull() {
		e.level++
	}
	switch {
	case field.Type.IsNested():
	case e.depth > 0:
		s.addRepeatedLeaf(arr, &e)
		return nil
	default:
		s.addLeaf(arr, &e)
		return nil
	}
	if list, ok := arr.(array.ListLike); ok {
		e, arr = s.enterList(&e, column.RawOffsets(list)[e.from:e.to+1]), list.ListValues()
	}
	for i := range field.Type.Fields {
		child := arr
		if field.Type.Kind != types.Array { // a map's entries are structs
			child = arr.(*array.Struct).Field(i)
		}
		if err := s.descend(&field.Type.Fields[i], child, e); err != nil {
			return fmt.Errorf("%s.%w", field.Name, err)
		}
	}
	return nil
}

// definitionOf returns e.definition, even if all entries are open.
func (s *Shredder) definitionOf(e *entries) []byte {
	if e.definition == nil {
		e.definition = s.Scratch.Bytes(e.to - e.from)
		Fill(e.definition, open)
	}
	return e.definition
}

// endAtNulls ends the open entries whose slots are NULL, and reports whether there are any.
func (s *Shredder) endAtNulls(e *entries, valid []byte) bool {
	before := s.definitionOf(e)
	after := s.Scratch.Bytes(len(before))
	if e.depth > 0 {
		bySlot := valid
		valid = s.Scratch.Bytes(len(before))
		gather[byte](valid, bySlot, e.slots)
	}
	var changed byte
	for i, level := range before {
		// An ended entry's level is at most e.level, so it stays.
		after[i] = min(level, e.level|-valid[i])
		changed |= after[i] ^ level
	}
	if changed != 0 {
		e.definition, e.ofLeaves = after, new(leafEntries)
	}
	return changed != 0
}

// enterList gives each open entry an entry for every element of its list. An empty list ends its entry.
func (s *Shredder) enterList(outer *entries, offsets []int32) entries {
	first, last := offsets[0], offsets[len(offsets)-1]
	inner := entries{from: int(first), to: int(last), level: outer.level + 1, depth: outer.depth + 1, ofLeaves: new(leafEntries)}
	levels := s.definitionOf(outer)
	most := len(levels) + int(last-first)
	definition, repetition, slots := s.Scratch.Bytes(most), s.Scratch.Bytes(most), s.Scratch.int32s(most+slotStep)
	Fill(repetition, inner.depth)
	Fill(definition, open)
	starts := s.Scratch.int32s(len(levels) + 1) // where each outer entry begins among the inner ones
	var at int32
	// The lengths of lists cannot be foreseen, so the loop has no branch on those of a few elements.
	for i, level := range levels {
		slot, repeated := int32(i), byte(0)
		if outer.depth > 0 {
			slot, repeated = outer.slots[i], outer.repetition[i]
		}
		start := offsets[slot]
		length := (offsets[min(int(slot)+1, len(offsets)-1)] - start) & -int32(isOpen(level))
		hasElements := -length >> 31 // all ones or zero
		starts[i], repetition[at] = at, repeated
		definition[at] = min(level, outer.level) | byte(hasElements)
		countFrom(slots[at:], (start-first)&hasElements, length)
		at += length + 1 + hasElements
	}
	starts[len(levels)] = at
	inner.definition, inner.repetition, inner.slots = definition[:at], repetition[:at], slots[:at]
	inner.rowStarts = starts
	if outer.depth > 0 {
		inner.rowStarts = s.pick(starts, outer.rowStarts)
	}
	return inner
}

// slotStep is how many numbers countFrom writes at a time.
const slotStep = 8

// countFrom starts dst with n numbers that rise by one, and with the first even if n is 0. It may write slotStep more.
func countFrom(dst []int32, first, n int32) {
	for k := int32(0); ; {
		step, v := (*[slotStep]int32)(dst[k:]), first+k
		step[0], step[1], step[2], step[3], step[4], step[5], step[6], step[7] = v, v+1, v+2, v+3, v+4, v+5, v+6, v+7
		if k += slotStep; k >= n {
			return
		}
	}
}

// pick returns from[i] for each index i.
func (s *Shredder) pick(from, indexes []int32) []int32 {
	picked := s.Scratch.int32s(len(indexes))
	for i, index := range indexes {
		picked[i] = from[index]
	}
	return picked
}

// leafLevels returns the definition levels at a leaf, where an open entry is a value.
func (s *Shredder) leafLevels(e *entries) []byte {
	shared := s.definitionOf(e)
	levels := s.Scratch.Bytes(len(shared))
	const ones = 0x0101010101010101
	done := len(shared) &^ 7
	for i := 0; i < done; i += 8 {
		word := binary.LittleEndian.Uint64(shared[i:])
		areOpen := (word&(0x7f*ones) + ones) & word >> 7 & ones // 1 in each byte that has all its bits set
		binary.LittleEndian.PutUint64(levels[i:], word^areOpen*uint64(open^e.level))
	}
	for i := done; i < len(shared); i++ {
		levels[i] = min(shared[i], e.level)
	}
	return levels
}

// addLeaf adds the vectors of a leaf that lies only in structs.
func (s *Shredder) addLeaf(arr arrow.Array, e *entries) {
	v := s.Scratch.View(arr, e.from, e.to)
	if e.definition != nil {
		v.Valid = s.Scratch.Bytes(v.Rows)
		for i, level := range e.definition {
			v.Valid[i] = isOpen(level)
		}
	}
	s.Vectors = append(s.Vectors, v)
	if e.level > 1 {
		s.Vectors = append(s.Vectors, Vector{Rows: v.Rows, Width: 1, Data: s.leafLevels(e)})
	}
}

// isOpen returns 1 or 0, with no branch.
func isOpen(level byte) byte { return byte((uint(level) + 1) >> 8) }

// addRepeatedLeaf adds the vectors of a leaf that lies in a list or a map.
func (s *Shredder) addRepeatedLeaf(arr arrow.Array, e *entries) {
	shared := e.ofLeaves
	if shared.valueStarts == nil {
		shared.valueStarts = s.countValues(e)
	}
	if shared.levels == nil || shared.level != e.level {
		shared.levels, shared.level = s.leafLevels(e), e.level
	}
	rows := len(e.rowStarts) - 1
	v := s.Scratch.View(arr, e.from, e.to)
	v.Valid = nil
	if int(shared.valueStarts[rows]) < v.Rows { // some slots are NULL or hidden
		all := v
		v = Like(&all, s.Scratch.Bytes)
		v.Gather(&all, s.slotsOfValues(e))
	}
	byRow := func(offsets []int32, data []byte) Vector { return Vector{Rows: rows, Offsets: offsets, Data: data} }
	definition, repetition := byRow(e.rowStarts, shared.levels), byRow(e.rowStarts, e.repetition)
	if v.Width > 0 {
		s.Vectors = append(s.Vectors, byRow(s.scaled(shared.valueStarts, v.Width), v.Data), definition, repetition)
		return
	}
	text, lengths := byRow(s.pick(v.Offsets, shared.valueStarts), v.Data), s.Scratch.int32s(v.Rows)
	starts, ends := v.Offsets[:len(lengths)], v.Offsets[1:][:len(lengths)]
	for i := range lengths {
		lengths[i] = ends[i] - starts[i]
	}
	sizes := byRow(s.scaled(shared.valueStarts, 4), column.Reinterpret[byte](lengths))
	s.Vectors = append(s.Vectors, text, definition, repetition, sizes)
}

// countValues returns how many open entries come before each row, and then all.
func (s *Shredder) countValues(e *entries) []int32 {
	before := s.Scratch.int32s(len(e.definition) + 1)
	var count int32
	for i, level := range e.definition {
		before[i] = count
		count += int32(isOpen(level))
	}
	before[len(e.definition)] = count
	return s.pick(before, e.rowStarts)
}

// slotsOfValues returns those of the open entries.
func (s *Shredder) slotsOfValues(e *entries) []int32 {
	slots, count := s.Scratch.int32s(len(e.slots)), 0
	for i, level := range e.definition {
		slots[count] = e.slots[i]
		count += int(isOpen(level))
	}
	return slots[:count]
}

func (s *Shredder) scaled(counts []int32, factor int) []int32 {
	scaled := s.Scratch.int32s(len(counts))
	for i, count := range counts {
		scaled[i] = count * int32(factor)
	}
	return scaled
}

package arrowipc

import (
	"bytes"
	"errors"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/format/columnar"
)

// readNested is read for a struct, a map or a list of any form.
func (s columnSlice) readNested() (arrow.Array, error) {
	out := column.Nested{Len: s.rows, Children: make([]arrow.Array, len(s.parts))}
	defer releaseAll(out.Children)
	valid, err := s.validity()
	if err != nil {
		return nil, err
	}
	if valid != nil {
		out.Valid = bytes.Clone(valid.Bytes())
		valid.Release()
	}
	var from slots
	switch s.values.layout {
	case structFields:
		from = slots{start: s.from, end: s.from + s.rows}
		if s.masks {
			from.visible = out.Valid
		}
	case listViews:
		from, err = s.viewedSlots(&out)
	default:
		from, err = s.adjacentSlots(&out)
	}
	if err != nil {
		return nil, err
	}
	for i, part := range s.parts {
		if out.Children[i], err = s.readPart(i, from); err != nil {
			return nil, out.Locate(err, part.Name)
		}
	}
	return out.Pack(s.dt)
}

// slots is the part of a field's children that some of its rows have.
type slots struct {
	start, end int
	visible    []byte  // see [columnSlice]
	picks      []int32 // the slots in the order of the rows, from start; nil if they are all, in order
}

func (s columnSlice) readPart(i int, from slots) (arrow.Array, error) {
	s.wanted, s.fieldData = s.parts[i], s.fieldData.children[i]
	s.from, s.rows, s.visible = from.start, from.end-from.start, from.visible
	if from.end > s.length {
		return nil, errShape
	}
	if err := s.takeNestedRoom(max(s.rows, len(from.picks)) * s.slotSize()); err != nil {
		return nil, err
	}
	arr, err := s.read()
	if from.picks == nil {
		return arr, err
	}
	if rowErr, ok := errors.AsType[*column.RowError](err); ok {
		return nil, &column.RowError{Row: slices.Index(from.picks, int32(rowErr.Row)), Err: rowErr.Err}
	} else if err != nil {
		return nil, err
	}
	defer arr.Release()
	return s.take(arr, from.picks)
}

// takeNestedRoom is takeRoom for nested values. It also keeps their number within 32 bits.
func (s columnSlice) takeNestedRoom(size int) error {
	if s.room.nested += size; s.room.nested > columnar.MaxRowBytes && !s.room.canSplit {
		return columnar.ErrRowTooLarge
	}
	return s.takeRoom(size)
}

// adjacentSlots sets the offsets of lists or maps that follow one another.
func (s columnSlice) adjacentSlots(out *column.Nested) (from slots, err error) {
	limit := s.fieldData.children[0].length
	if size := s.values.width; s.values.layout == listFixed {
		if size > limit/(s.from+s.rows) {
			return from, errShape
		}
		from = slots{start: s.from * size, end: (s.from + s.rows) * size}
		out.Offsets = make([]int32, s.rows+1)
		for row := range out.Offsets {
			out.Offsets[row] = int32(row * size)
		}
	} else {
		var offsets *memory.Buffer
		if offsets, from.start, from.end, err = s.offsets(size, limit); err != nil {
			return from, err
		}
		out.Offsets = slices.Clone(column.Reinterpret[int32](offsets.Bytes()))
		offsets.Release()
	}
	if !s.masks || out.Valid == nil {
		return from, nil
	}
	offsets := out.Offsets
	return s.scatteredSlots(out, func(row int) (start, size int) {
		return from.start + int(offsets[row]), int(offsets[row+1] - offsets[row])
	})
}

// viewedSlots sets the offsets of lists that each have a start and a size, and so may overlap or leave gaps.
func (s columnSlice) viewedSlots(out *column.Nested) (slots, error) {
	width := s.values.width
	starts, err := s.buffers[1].read(s.batch.pool, s.from*width, s.rows*width)
	if err != nil {
		return slots{}, err
	}
	defer starts.Release()
	sizes, err := s.buffers[2].read(s.batch.pool, s.from*width, s.rows*width)
	if err != nil {
		return slots{}, err
	}
	defer sizes.Release()
	if width == 4 {
		return s.scatteredSlots(out, viewsOf[int32](starts, sizes))
	}
	return s.scatteredSlots(out, viewsOf[int64](starts, sizes))
}

func viewsOf[T int32 | int64](startBuffer, sizeBuffer *memory.Buffer) func(row int) (start, size int) {
	starts, sizes := column.Reinterpret[T](startBuffer.Bytes()), column.Reinterpret[T](sizeBuffer.Bytes())
	return func(row int) (int, int) { return int(starts[row]), int(sizes[row]) }
}

// scatteredSlots sets the offsets of lists that may lie anywhere. A NULL one gets no slots.
func (s columnSlice) scatteredSlots(out *column.Nested, listAt func(row int) (start, size int)) (slots, error) {
	limit := s.fieldData.children[0].length
	var from slots
	total, inOrder := 0, true
	out.Offsets = make([]int32, s.rows+1)
	for row := range s.rows {
		if start, size := listAt(row); size != 0 && out.IsValid(row) {
			if start < 0 || size < 0 || size > limit-start {
				return from, errOffsets
			}
			if total == 0 {
				from.start, from.end = start, start
			}
			inOrder = inOrder && start == from.end
			from.start, from.end = min(from.start, start), max(from.end, start+size)
			total += size
		}
		out.Offsets[row+1] = int32(total)
	}
	if inOrder {
		return from, nil
	}
	if err := s.takeNestedRoom(4*total + (from.end-from.start)/8); err != nil {
		return from, err
	}
	from.picks, from.visible = make([]int32, total), column.NewBitmap(from.end-from.start)
	for row := range s.rows {
		start, _ := listAt(row)
		picks := from.picks[out.Offsets[row]:out.Offsets[row+1]]
		for i := range picks {
			picks[i] = int32(start - from.start + i)
			bitutil.SetBit(from.visible, start-from.start+i)
		}
	}
	return from, nil
}

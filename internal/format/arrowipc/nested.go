package arrowipc

import (
	"bytes"
	"errors"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/skeplake/skep/internal/data/column"
)

// readNested is read for a struct, a map or a list of any form.
func (s columnSlice) readNested() (arrow.Array, error) {
	out := column.Nested{Len: s.rows, Children: make([]arrow.Array, len(s.parts))}
	defer column.ReleaseAll(out.Children)
	valid, err := s.validity()
	if err != nil {
		return nil, err
	}
	if valid != nil {
		out.Valid = bytes.Clone(valid.Bytes())
		valid.Release()
	}
	var runs []run
	switch s.values.layout {
	case structFields:
		runs = []run{{s.from, s.from + s.rows}}
	case listViews:
		runs, err = s.viewedSlots(&out)
	default:
		runs, err = s.adjacentSlots(&out)
	}
	if err != nil {
		return nil, err
	}
	s.visible = nil
	if s.masks && out.Offsets == nil {
		s.visible = out.Valid
	}
	for i, part := range s.parts {
		if out.Children[i], err = s.readPart(i, runs); err != nil {
			return nil, out.Locate(err, part.Name)
		}
	}
	return out.Pack(s.dt)
}

// run is adjacent slots of a field's children.
type run struct{ start, end int }

// arrayCost is about what an array takes besides its values. It matters if there is one for each list.
const arrayCost = 400

// readPart returns the slots of child i that some runs have, end to end.
func (s columnSlice) readPart(i int, runs []run) (arrow.Array, error) {
	s.wanted, s.fieldData = s.parts[i], s.children[i]
	pieces := make([]arrow.Array, len(runs))
	defer column.ReleaseAll(pieces)
	done := 0
	for k, r := range runs {
		if r.end > s.length {
			return nil, errShape
		}
		s.from, s.rows = r.start, r.end-r.start
		err := s.takeRoom(arrayCost + s.rows*s.slotSize())
		if err == nil {
			pieces[k], err = s.read()
		}
		if rowErr, ok := errors.AsType[*column.RowError](err); ok {
			return nil, &column.RowError{Row: done + rowErr.Row, Err: rowErr.Err}
		} else if err != nil {
			return nil, err
		}
		done += s.rows
	}
	switch len(pieces) {
	case 0:
		return column.Nulls(s.dt, 0), nil
	case 1:
		pieces[0].Retain()
		return pieces[0], nil
	default:
		return array.Concatenate(pieces, memory.DefaultAllocator)
	}
}

// adjacentSlots returns the slots, and sets the offsets, of lists or maps that follow one another.
func (s columnSlice) adjacentSlots(out *column.Nested) (_ []run, err error) {
	var all run
	limit := s.children[0].length
	if size := s.values.width; s.values.layout == listFixed {
		if size > limit/(s.from+s.rows) {
			return nil, errShape
		}
		all = run{s.from * size, (s.from + s.rows) * size}
		out.Offsets = make([]int32, s.rows+1)
		for row := range out.Offsets {
			out.Offsets[row] = int32(row * size)
		}
	} else {
		var offsets *memory.Buffer
		if offsets, all.start, all.end, err = s.offsets(size, limit); err != nil {
			return nil, err
		}
		out.Offsets = slices.Clone(column.Reinterpret[int32](offsets.Bytes()))
		offsets.Release()
	}
	if !s.masks || out.Valid == nil {
		return []run{all}, nil
	}
	offsets := out.Offsets
	return s.scatteredSlots(out, func(row int) (start, size int) {
		return all.start + int(offsets[row]), int(offsets[row+1] - offsets[row])
	})
}

// viewedSlots is adjacentSlots for lists that each have a start and a size, and so may overlap or leave gaps.
func (s columnSlice) viewedSlots(out *column.Nested) ([]run, error) {
	width := s.values.width
	starts, err := s.buffers[1].read(s.batch.pool, s.from*width, s.rows*width)
	if err != nil {
		return nil, err
	}
	defer starts.Release()
	sizes, err := s.buffers[2].read(s.batch.pool, s.from*width, s.rows*width)
	if err != nil {
		return nil, err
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

// scatteredSlots is adjacentSlots for lists that may lie anywhere. A NULL one gets no slots.
func (s columnSlice) scatteredSlots(out *column.Nested, listAt func(row int) (start, size int)) ([]run, error) {
	var runs []run
	limit := s.children[0].length
	out.Offsets = make([]int32, s.rows+1)
	for row := range s.rows {
		start, size := listAt(row)
		switch last := len(runs) - 1; {
		case size == 0 || !out.IsValid(row):
			size = 0
		case start < 0 || size < 0 || size > limit-start:
			return nil, errOffsets
		case last >= 0 && runs[last].end == start:
			runs[last].end += size
		default:
			runs = append(runs, run{start, start + size})
		}
		out.Offsets[row+1] = out.Offsets[row] + int32(size)
	}
	return runs, nil
}

package arrowipc

import (
	"cmp"
	"slices"

	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/skeplake/skep/internal/data/column"
)

const (
	viewSize  = 16
	maxInline = 12
)

// view locates one string. A short one is held in the view itself, after its size.
type view struct{ size, _, buffer, offset uint32 }

func (v view) compare(other view) int {
	return cmp.Or(cmp.Compare(v.buffer, other.buffer), cmp.Compare(v.offset, other.offset))
}

// views copies the strings of a column of views end to end, and returns their offsets and text.
func (s columnSlice) views(validity *memory.Buffer) (offsets, text *memory.Buffer, err error) {
	stored, err := s.buffers[1].read(s.batch.pool, s.from*viewSize, s.rows*viewSize)
	if err != nil {
		return nil, nil, err
	}
	defer stored.Release()
	views, data := column.Reinterpret[view](stored.Bytes()), s.buffers[2:]
	offsets = allocate(s.batch.pool, 4*(s.rows+1))
	starts, size := column.Reinterpret[int32](offsets.Bytes()), 0
	for i, v := range views {
		if starts[i] = int32(size); validity != nil && !bitutil.BitIsSet(validity.Bytes(), i) {
			continue
		}
		if v.size > maxInline && (int(v.buffer) >= len(data) || int(v.offset)+int(v.size) > data[v.buffer].size) {
			return offsets, nil, corruptf("a string lies outside its buffers")
		}
		size += int(v.size)
	}
	if err := s.takeRoom(size); err != nil {
		return offsets, nil, err
	}
	starts[s.rows], text = int32(size), allocate(s.batch.pool, size)
	out := column.Strings{Offsets: starts, Data: text.Bytes()}
	var onDisk []int
	for i, v := range views {
		switch dst := out.At(i); {
		case len(dst) <= maxInline:
			copy(dst, stored.Bytes()[i*viewSize+4:])
		case data[v.buffer].memory != nil:
			copy(dst, data[v.buffer].memory.Bytes()[data[v.buffer].offset+int(v.offset):])
		default:
			onDisk = append(onDisk, i)
		}
	}
	return offsets, text, s.fetch(out, views, onDisk)
}

// fetch copies the strings of some rows from a file, with one read for each stretch of them.
func (s columnSlice) fetch(out column.Strings, views []view, rows []int) error {
	slices.SortFunc(rows, func(a, b int) int { return views[a].compare(views[b]) })
	for len(rows) > 0 {
		first := views[rows[0]]
		start, end, n := int(first.offset), 0, 0
		for ; n < len(rows); n++ {
			v := views[rows[n]]
			if v.buffer != first.buffer || int(v.offset) >= start+s.batch.limits.slice {
				break
			}
			end = max(end, int(v.offset)+int(v.size))
		}
		stretch, err := s.buffers[2+first.buffer].read(s.batch.pool, start, end-start)
		if err != nil {
			return err
		}
		for _, row := range rows[:n] {
			copy(out.At(row), stretch.Bytes()[int(views[row].offset)-start:])
		}
		stretch.Release()
		rows = rows[n:]
	}
	return nil
}

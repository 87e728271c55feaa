package arrowipc

import (
	"errors"
	"math"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/format/columnar"
)

// columnSlice is some rows of one column, or some slots of a part of one.
type columnSlice struct {
	*wanted
	fieldData
	batch      *batch
	room       *room
	from, rows int

	inNestedColumn bool

	// masks has the values read as NULL that lie under a NULL parent, or in no list.
	masks   bool
	visible []byte // a bitmap of the others, or nil for all
}

// room is what all columns of a slice may still take for text and nested values, in bytes.
type room struct {
	left     int
	canSplit bool
	nested   int // taken by nested values
}

// readColumn is read for a whole column.
func (s columnSlice) readColumn() (arrow.Array, error) {
	s.inNestedColumn = s.parts != nil
	before := *s.room
	arr, err := s.read()
	// A value that no row shows may be anything. It is seldom at fault, so only a second try looks out for those.
	if _, inRow := errors.AsType[*column.RowError](err); inRow && s.inNestedColumn {
		*s.room, s.masks = before, true
		return s.read()
	}
	return arr, err
}

// read returns the rows as a canonical array, for the caller to release.
func (s columnSlice) read() (arrow.Array, error) {
	switch {
	case s.rows == 0: // it need not have buffers
		return column.Nulls(s.dt, 0), nil
	case s.parts != nil && s.indexes == nil:
		return s.readNested()
	}
	arr, err := s.readStored()
	if err != nil {
		return nil, err
	}
	if s.indexes != nil {
		defer arr.Release()
		return s.expand(arr)
	}
	canonical, err := s.Convert(arr, s.dt, s.batch.plan.options)
	if canonical != arr {
		arr.Release()
	}
	return canonical, err
}

// slotSize is about what one value takes, besides its text and what is nested in it.
func (w *wanted) slotSize() int { return max(column.Width(w.values.stored), 4) }

// validity returns a bitmap of the rows that have a value, or nil if all do.
func (s columnSlice) validity() (*memory.Buffer, error) {
	switch {
	case s.nulls == 0 && s.visible == nil:
		return nil, nil
	case s.nulls == 0:
		return memory.NewBufferBytes(s.visible), nil
	}
	stored, err := s.bits(s.buffers[0])
	if err != nil || s.visible == nil {
		return stored, err
	}
	defer stored.Release()
	valid := column.NewBitmap(s.rows)
	bitutil.BitmapAnd(stored.Bytes(), s.visible, 0, 0, valid, 0, int64(s.rows))
	return memory.NewBufferBytes(valid), nil
}

func (s columnSlice) readStored() (arr arrow.Array, err error) {
	e := s.encoding()
	if e.layout == noBuffers {
		return array.NewNull(s.rows), nil
	}
	var buffers [3]*memory.Buffer
	defer func() {
		for _, buf := range buffers {
			if buf != nil {
				buf.Release()
			}
		}
	}()
	nulls, count := 0, 2
	if buffers[0], err = s.validity(); err != nil {
		return nil, err
	}
	if buffers[0] != nil {
		nulls = s.rows - bitutil.CountSetBits(buffers[0].Bytes(), 0, s.rows)
	}
	switch e.layout {
	case bitmap:
		buffers[1], err = s.bits(s.buffers[1])
	case fixedWidth:
		buffers[1], err = s.fixedValues(e)
	case withOffsets:
		buffers[1], buffers[2], err = s.strings(e.width)
		count = 3
	case withViews:
		buffers[1], buffers[2], err = s.views(buffers[0])
		count = 3
	}
	if err != nil {
		return nil, err
	}
	data := array.NewData(e.stored, s.rows, append([]*memory.Buffer(nil), buffers[:count]...), nil, nulls, 0)
	defer data.Release()
	return array.MakeFromData(data), nil
}

func (s columnSlice) bits(r region) (*memory.Buffer, error) {
	skip := s.from % 8
	stored, err := r.read(s.batch.pool, s.from/8, (skip+s.rows+7)/8)
	if err != nil || skip == 0 {
		return stored, err
	}
	defer stored.Release()
	shifted := column.NewBitmap(s.rows)
	bitutil.CopyBitmap(stored.Bytes(), skip, s.rows, shifted, 0)
	return memory.NewBufferBytes(shifted), nil
}

func (s columnSlice) fixedValues(e encoding) (*memory.Buffer, error) {
	stored, err := s.buffers[1].read(s.batch.pool, s.from*e.width, s.rows*e.width)
	if err != nil || e.width == column.Width(e.stored) {
		return stored, err
	}
	defer stored.Release()
	wide := allocate(s.batch.pool, s.rows*arrow.Decimal128SizeBytes)
	if e.width == 4 {
		widenDecimals[int32](wide, stored)
	} else {
		widenDecimals[int64](wide, stored)
	}
	return wide, nil
}

func widenDecimals[T int32 | int64](dst, src *memory.Buffer) {
	wide := column.Reinterpret[decimal128.Num](dst.Bytes())
	for i, v := range column.Reinterpret[T](src.Bytes()) {
		wide[i] = decimal128.FromI64(int64(v))
	}
}

// takeRoom decides whether the slice may hold size more bytes.
func (s columnSlice) takeRoom(size int) error {
	s.room.left -= size
	if s.inNestedColumn {
		s.room.nested += size
	}
	switch {
	case s.room.left < 0 && s.room.canSplit:
		return errSplit
	case s.room.nested > columnar.MaxRowBytes: // this also keeps the offsets of lists within 32 bits
		return columnar.ErrRowTooLarge
	case size > math.MaxInt32:
		return column.ErrTooLarge
	default:
		return nil
	}
}

// strings returns 32-bit offsets that start at 0, and their text.
func (s columnSlice) strings(width int) (offsets, text *memory.Buffer, err error) {
	offsets, start, end, err := s.offsets(width, s.buffers[2].size)
	if err != nil {
		return offsets, nil, err
	}
	if err := s.takeRoom(end - start); err != nil {
		return offsets, nil, err
	}
	text, err = s.buffers[2].read(s.batch.pool, start, end-start)
	return offsets, text, err
}

var errOffsets = corruptf("its offsets are out of order or out of range")

// offsets returns the rows' offsets as 32 bits from 0, and the range that they span, which must end by limit.
func (s columnSlice) offsets(width, limit int) (offsets *memory.Buffer, start, end int, err error) {
	if offsets, err = s.buffers[1].read(s.batch.pool, s.from*width, (s.rows+1)*width); err != nil {
		return offsets, 0, 0, err
	}
	if width == 4 {
		offsets, start, end = rebase[int32](offsets, s.batch.pool)
	} else {
		offsets, start, end = rebase[int64](offsets, s.batch.pool)
	}
	if start < 0 || end > limit {
		return offsets, 0, 0, errOffsets
	}
	return offsets, start, end, nil
}

// rebase takes over stored offsets and returns them as 32 bits from 0, with their
// first and last value. The first is negative if they are not in order.
func rebase[T int32 | int64](stored *memory.Buffer, pool *column.Pool) (offsets *memory.Buffer, start, end int) {
	in := column.Reinterpret[T](stored.Bytes())
	first, last := in[0], in[0]
	for _, offset := range in {
		if offset < last {
			return stored, -1, 0
		}
		last = offset
	}
	if first == 0 && stored.Len() == 4*len(in) {
		return stored, 0, int(last)
	}
	defer stored.Release()
	offsets = allocate(pool, 4*len(in))
	out := column.Reinterpret[int32](offsets.Bytes())
	for i, offset := range in {
		out[i] = int32(offset - first)
	}
	return offsets, int(first), int(last)
}

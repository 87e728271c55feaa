package arrowipc

import (
	"bytes"
	"context"
	"maps"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	arrowmemory "github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/format/columnar"
	"github.com/skeplake/skep/internal/memory"
)

// dictionary is the canonical values that a column's indexes refer to. It never changes, since tasks share it.
type dictionary struct {
	values arrow.Array // empty if they are on disk
	size   int         // of values

	file    *spool
	entries []entry // where each value is in file
}

type entry struct {
	offset int64
	size   int32
	isNull bool
}

// entrySize is what a value on disk still takes of memory.
const entrySize = 16

func emptyDictionary(dt arrow.DataType) dictionary { return dictionary{values: column.Nulls(dt, 0)} }

func (d dictionary) len() int { return d.values.Len() + len(d.entries) }

func (d dictionary) held() int { return d.size + entrySize*len(d.entries) }

// dictionaryMap has a dictionary for each field, since two that share one may be read in different types.
type dictionaryMap map[*wanted]dictionary

// dictionaries is the current dictionaries of a stream.
type dictionaries struct {
	byField dictionaryMap // replaced, never changed
	held    int

	// These are nil until they are needed.
	pipeline *memory.Pipeline
	file     *spool
}

// read makes a message's values the dictionary of f, or adds them to it.
func (ds *dictionaries) read(
	ctx context.Context, m *message, f *wanted, opts columnar.Options, pool *column.Pool,
) error {
	old, known := ds.byField[f]
	d := old
	if !m.isDelta || !known {
		d = emptyDictionary(f.dt)
	}
	stored, plan := f.valuesPlan(opts)
	b, err := m.open(ctx, stored, plan, pool)
	if err != nil {
		return err
	}
	defer b.release()
	b.dictionaries = ds.byField // nested values may have dictionaries of their own
	if d, err = ds.extend(ctx, d, b, b.limits.dictionaries-ds.held+old.held()); err != nil {
		return err
	}
	if ds.pipeline == nil {
		ds.pipeline = memory.From(ctx).Pipeline()
	}
	ds.pipeline.Add(int64(d.held() - old.held()))
	ds.held += d.held() - old.held()
	ds.byField = maps.Clone(ds.byField)
	ds.byField[f] = d
	return nil
}

// extend returns d followed by the values of b. Text of more than room bytes goes to disk, if that saves memory.
func (ds *dictionaries) extend(ctx context.Context, d dictionary, b *batch, room int) (dictionary, error) {
	dt, count := d.values.DataType(), d.len()
	parts := []arrow.Array{d.values}
	d.values.Retain()
	defer func() { column.ReleaseAll(parts) }()
	err := b.slices(func(arrays []arrow.Array, _ int) error {
		arrays[0].Retain()
		parts = append(parts, arrays[0])
		count += arrays[0].Len()
		d.size += int(column.ArraySize(arrays[0]))
		isLargeText := arrow.IsBaseBinary(dt.ID()) && d.size > max(room, 2*entrySize*count)
		if d.file == nil && !isLargeText {
			return nil
		}
		for _, part := range parts {
			if err := ds.store(ctx, &d, part); err != nil {
				return err
			}
		}
		column.ReleaseAll(parts)
		parts, d.size = []arrow.Array{column.Nulls(dt, 0)}, 0
		return nil
	})
	if err == nil {
		d.values, err = array.Concatenate(parts, arrowmemory.DefaultAllocator)
	}
	return d, err
}

// store adds strings to those that d has on disk.
func (ds *dictionaries) store(ctx context.Context, d *dictionary, strings arrow.Array) (err error) {
	if ds.file == nil {
		if ds.file, err = newSpool(); err != nil {
			return err
		}
	}
	s := column.StringsOf(strings)
	text := s.Data[s.Offsets[0]:s.Offsets[strings.Len()]]
	stored, err := ds.file.add(ctx, bytes.NewReader(text), len(text))
	if err != nil {
		return err
	}
	d.file = ds.file
	for i := range strings.Len() {
		offset := int64(stored.offset) + int64(s.Offsets[i]-s.Offsets[0])
		d.entries = append(d.entries, entry{offset, int32(len(s.At(i))), strings.IsNull(i)})
	}
	return nil
}

func (ds *dictionaries) heldFor(fields []*wanted) (size int) {
	for _, f := range fields {
		size += ds.byField[f].held()
	}
	return size
}

func (ds *dictionaries) close() {
	if ds.pipeline != nil {
		ds.pipeline.Close()
	}
	ds.file.discard()
}

// expand looks indexes up in the column's dictionary.
func (s columnSlice) expand(indexes arrow.Array) (_ arrow.Array, err error) {
	d, known := s.batch.dictionaries[s.wanted]
	if !known { // until a column has a value, its dictionary need not be sent
		d = emptyDictionary(s.dt)
	}
	var rows []int32
	switch column.Width(indexes.DataType()) {
	case 1:
		rows, err = positions[uint8](indexes, d.len())
	case 2:
		rows, err = positions[uint16](indexes, d.len())
	case 4:
		rows, err = positions[uint32](indexes, d.len())
	default:
		rows, err = positions[uint64](indexes, d.len())
	}
	if err != nil {
		return nil, err
	}
	if d.file != nil {
		return s.takeFromDisk(d, rows)
	}
	if err := s.takeRoom(takenSize(d.values, rows)); err != nil {
		return nil, err
	}
	return column.Take(d.values, rows)
}

// takenSize is the bytes of text and nested values that some rows have. They may repeat a large value.
func takenSize(values arrow.Array, rows []int32) (size int) {
	switch dt := values.DataType(); {
	case arrow.IsBaseBinary(dt.ID()):
		text := column.StringsOf(values)
		for _, row := range rows {
			if row >= 0 {
				size += len(text.At(int(row)))
			}
		}
	case column.IsNested(dt):
		nested := column.NewChunks(dt)
		nested.Add(values)
		for _, row := range rows {
			size += nested.ValueSize(column.Place(row))
		}
	}
	return size
}

// takeFromDisk is [column.Take] for a dictionary whose values are on disk.
func (s columnSlice) takeFromDisk(d dictionary, rows []int32) (arrow.Array, error) {
	out := column.Strings{Offsets: make([]int32, len(rows)+1)}
	valid, size := column.NewBitmap(len(rows)), 0
	for i, row := range rows {
		if row >= 0 && !d.entries[row].isNull {
			bitutil.SetBit(valid, i)
			size += int(d.entries[row].size)
		}
		out.Offsets[i+1] = int32(size)
	}
	if err := s.takeRoom(size); err != nil {
		return nil, err
	}
	out.Data = make([]byte, size)
	for i, row := range rows {
		if bitutil.BitIsSet(valid, i) {
			if err := readFull(d.file, out.At(i), int(d.entries[row].offset)); err != nil {
				return nil, err
			}
		}
	}
	return column.FromStrings(d.values.DataType(), out, valid)
}

func positions[T uint8 | uint16 | uint32 | uint64](indexes arrow.Array, count int) ([]int32, error) {
	limit := uint64(count)
	if arrow.IsSignedInteger(indexes.DataType().ID()) {
		limit = min(limit, uint64(^T(0)>>1)+1)
	}
	rows, hasNulls := make([]int32, indexes.Len()), indexes.NullN() > 0
	for i, index := range column.Values[T](indexes) {
		switch {
		case hasNulls && indexes.IsNull(i):
			rows[i] = -1
		case uint64(index) >= limit:
			return nil, &column.RowError{Row: i, Err: corruptf("it refers to a value that its dictionary lacks")}
		default:
			rows[i] = int32(index)
		}
	}
	return rows, nil
}

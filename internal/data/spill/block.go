package spill

import (
	"encoding/binary"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"

	"github.com/skeplake/skep/internal/data/column"
)

// A block has the buffers of each column in turn, each after its length and padded to alignment.
// Only the process that wrote a block reads it, so it needs no schema and is used where it was read to.
// Arrow's IPC reader would copy every buffer once more, and cannot seek to a batch of a stream.

const alignment = 8

func appendBatch(dst []byte, rec arrow.Record) []byte {
	for _, arr := range rec.Columns() {
		dst = appendArray(dst, arr)
	}
	return dst
}

func appendArray(dst []byte, arr arrow.Array) []byte {
	id, n, offset := arr.DataType().ID(), arr.Len(), arr.Data().Offset()
	if id == arrow.NULL || n == 0 {
		return dst
	}
	dst = appendBuffer(dst, column.Validity(arr))
	switch id {
	case arrow.STRING, arrow.BINARY:
		text := column.StringsOf(arr)
		dst = appendBuffer(dst, column.Reinterpret[byte](column.FromZero(text.Offsets)))
		return appendBuffer(dst, text.Data[text.Offsets[0]:text.Offsets[n]])
	case arrow.LIST, arrow.MAP, arrow.STRUCT:
		parts := column.Unpack(arr)
		dst = appendBuffer(dst, column.Reinterpret[byte](parts.Offsets))
		for _, child := range parts.Children {
			dst = appendArray(dst, child)
		}
		return dst
	case arrow.BOOL:
		bits := column.NewBitmap(n)
		bitutil.CopyBitmap(arr.Data().Buffers()[1].Bytes(), offset, n, bits, 0)
		return appendBuffer(dst, bits)
	default:
		width := column.Width(arr.DataType())
		return appendBuffer(dst, arr.Data().Buffers()[1].Bytes()[offset*width:][:n*width])
	}
}

func appendBuffer(dst, buffer []byte) []byte {
	dst = binary.NativeEndian.AppendUint64(dst, uint64(len(buffer)))
	dst = append(dst, buffer...)
	return append(dst, make([]byte, padded(len(buffer))-len(buffer))...)
}

func padded(size int) int { return (size + alignment - 1) / alignment * alignment }

// blockParser is the rest of a block.
type blockParser []byte

func parseBatch(schema *arrow.Schema, rows int, data blockParser) (arrow.Record, error) {
	arrays := make([]arrow.Array, schema.NumFields())
	for i := range arrays {
		var err error
		if arrays[i], err = data.array(schema.Field(i).Type, rows); err != nil {
			return nil, err
		}
	}
	return array.NewRecord(schema, arrays, int64(rows)), nil
}

func (p *blockParser) array(dt arrow.DataType, n int) (arrow.Array, error) {
	if dt.ID() == arrow.NULL || n == 0 {
		return column.Nulls(dt, n), nil
	}
	valid := p.buffer()
	switch dt.ID() {
	case arrow.STRING, arrow.BINARY:
		offsets := column.Reinterpret[int32](p.buffer())
		return column.FromStrings(dt, column.Strings{Offsets: offsets, Data: p.buffer()}, valid)
	case arrow.BOOL:
		return column.FromBits(n, p.buffer(), valid), nil
	case arrow.LIST, arrow.MAP, arrow.STRUCT:
		return p.nested(dt, column.Nested{Len: n, Valid: valid, Offsets: column.Reinterpret[int32](p.buffer())})
	}
	switch values := p.buffer(); column.Width(dt) {
	case 1:
		return column.FromValues(dt, values, valid), nil
	case 2:
		return column.FromValues(dt, column.Reinterpret[uint16](values), valid), nil
	case 4:
		return column.FromValues(dt, column.Reinterpret[uint32](values), valid), nil
	case 8:
		return column.FromValues(dt, column.Reinterpret[uint64](values), valid), nil
	default:
		return column.FromValues(dt, column.Reinterpret[[2]uint64](values), valid), nil
	}
}

// nested reads the children of parts.
func (p *blockParser) nested(dt arrow.DataType, parts column.Nested) (arrow.Array, error) {
	for _, field := range column.ChildFields(dt) {
		child, err := p.array(field.Type, parts.Slots())
		if err != nil {
			return nil, err
		}
		parts.Children = append(parts.Children, child)
	}
	return parts.Pack(dt)
}

// buffer returns the next buffer, or nil if that is empty.
func (p *blockParser) buffer() []byte {
	size := int(binary.NativeEndian.Uint64(*p))
	rest := (*p)[8:]
	*p = rest[padded(size):]
	if size == 0 {
		return nil
	}
	return rest[:size:size]
}

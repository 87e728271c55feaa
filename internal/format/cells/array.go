package cells

import (
	"encoding/base64"
	"fmt"
	"slices"
	"time"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/conform"
	"github.com/skeplake/skep/internal/data/scalar"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/data/zone"
)

// Conversion says how to read a column. Empty fields are NULL unless it is text.
type Conversion struct {
	Type types.Type
	// Policy says what becomes of text that is too long for a VARCHAR or CHAR.
	Policy cast.Policy
	// Point is the decimal mark of plain numbers. If it is 0, only whole numbers are plain.
	Point byte
	// Zone, if not nil, is that of a plain TIMESTAMP with no Z.
	Zone *time.Location
	// Parse reads the fields that are not plain. Plain are true and false, ISO
	// dates and times, and digits that the type holds without loss, with at most
	// a minus and a decimal mark and with no leading zero.
	Parse func(text []byte) (scalar.Value, error)
}

// Array converts a column to values that fit a flat type, for which an object or array is its JSON text.
// The error is a [*column.RowError]. The caller releases the array, whose memory is then used again.
func (g *Grid) Array(col int, c Conversion) (arrow.Array, error) {
	arr, err := g.build(col, c)
	if err != nil || !c.Type.IsText() {
		return arr, err
	}
	fitted, err := conform.Values(arr, c.Type, c.Policy)
	if fitted != arr {
		arr.Release()
	}
	return fitted, err
}

func (g *Grid) build(col int, c Conversion) (arrow.Array, error) {
	b := builder{Conversion: c, text: g.padded(), spans: g.Columns[col][:g.Rows], pool: g.Chunk.pool}
	defer b.release()
	if g.HasNested(col) {
		b.text, b.spans = g.flattened(col)
		defer b.pool.Free(b.text)
	}
	if len(b.text) > MaxFieldSize && len(g.Tokens) > 0 { // the fields of a row were checked as they were read
		if row := slices.IndexFunc(b.spans, Span.isTooLong); row >= 0 {
			return nil, &column.RowError{Row: row, Err: ErrFieldSize}
		}
	}
	var err error
	switch c.Type.Kind {
	case types.Boolean:
		err = b.booleans()
	case types.TinyInt:
		err = integers[int8](&b)
	case types.SmallInt:
		err = integers[int16](&b)
	case types.Int:
		err = integers[int32](&b)
	case types.BigInt:
		err = integers[int64](&b)
	case types.Float:
		err = b.floats()
	case types.Double:
		err = b.doubles()
	case types.Decimal:
		err = b.decimals()
	case types.Date:
		err = b.dates()
	case types.Timestamp, types.TimestampNTZ:
		err = b.timestamps()
	case types.Null:
		return array.NewNull(g.Rows), b.nothing()
	default:
		b.strings()
	}
	if err != nil {
		return nil, err
	}
	data := array.NewData(column.ArrowType(c.Type), g.Rows, append([]*memory.Buffer{b.valid}, b.buffers...), nil, b.nulls, 0)
	defer data.Release()
	return array.MakeFromData(data), nil
}

type builder struct {
	Conversion
	text    []byte
	spans   []Span
	pool    *column.Pool
	valid   *memory.Buffer // nil until the first NULL
	nulls   int
	buffers []*memory.Buffer
}

func (b *builder) release() {
	for _, buffer := range b.buffers {
		buffer.Release()
	}
}

// allocate adds a buffer of n values, and of spare more that the array does not see.
func allocate[T any](b *builder, n, spare int) []T {
	size := int(unsafe.Sizeof(*new(T)))
	bytes := b.pool.Allocate((n + spare) * size)
	b.buffers = append(b.buffers, memory.NewBufferWithAllocator(bytes[:n*size], b.pool))
	return column.Reinterpret[T](bytes)
}

func (b *builder) setNull(row int) {
	if b.valid == nil {
		valid := column.NewBitmap(len(b.spans))
		bitutil.SetBitsTo(valid, 0, int64(len(b.spans)), true)
		b.valid = memory.NewBufferBytes(valid)
	}
	bitutil.ClearBit(b.valid.Bytes(), row)
	b.nulls++
}

// parse reads a field that is not plain.
func (b *builder) parse(row int) (scalar.Value, error) {
	value := scalar.Value{Null: true}
	if span := b.spans[row]; span.Start < span.End {
		var err error
		if value, err = b.Parse(b.text[span.Start:span.End]); err != nil {
			return value, &column.RowError{Row: row, Err: err}
		}
	}
	if value.Null {
		b.setNull(row)
	}
	return value, nil
}

func (b *builder) nothing() error {
	for row := range b.spans {
		if _, err := b.parse(row); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) booleans() error {
	values := allocate[byte](b, (len(b.spans)+7)/8, 0)
	clear(values)
	for row, span := range b.spans {
		v, ok := types.ParseBool(b.text[span.Start:span.End])
		if !ok {
			value, err := b.parse(row)
			if err != nil {
				return err
			}
			v = value.Int() != 0
		}
		bitutil.SetBitTo(values, row, v)
	}
	return nil
}

func integers[T int8 | int16 | int32 | int64](b *builder) error {
	values, text := allocate[T](b, len(b.spans), 0), b.text
	for row, span := range b.spans {
		if span.Start == span.End {
			values[row] = 0
			b.setNull(row)
			continue
		}
		// Most integers fit in a word, and are read here without a call. A minus counts as a leading 0.
		size, word := uint64(span.End-span.Start), load(text, span.Start)
		sign := bit(byte(word) == '-')
		digits := alignDigits(word+sign*('0'-'-'), uint(size))
		n, ok := sumDigits(digits), allDigits(digits)
		if size > 8 {
			if ok = size-sign <= maxPlainDigits; ok {
				n, ok = appendDigits(0, text, span.Start+int32(sign), span.End)
			}
		}
		v := int64(n ^ -sign + sign)
		ok = ok && n >= leastOfDigits[(size-sign)%32]
		if !ok || int64(T(v)) != v {
			value, err := b.parse(row)
			if err != nil {
				return err
			}
			v = value.Int()
		}
		values[row] = T(v)
	}
	return nil
}

func (b *builder) doubles() error {
	values := allocate[float64](b, len(b.spans), 0)
	for row, span := range b.spans {
		v, ok := plainDouble(b.text, span, b.Point)
		if !ok {
			value, err := b.parse(row)
			if err != nil {
				return err
			}
			v = value.Float()
		}
		values[row] = v
	}
	return nil
}

func (b *builder) floats() error {
	values := allocate[float32](b, len(b.spans), 0)
	for row, span := range b.spans {
		v, ok := plainFloat(b.text, span, b.Point)
		if !ok {
			value, err := b.parse(row)
			if err != nil {
				return err
			}
			v = float32(value.Float())
		}
		values[row] = v
	}
	return nil
}

func (b *builder) decimals() error {
	values := allocate[decimal128.Num](b, len(b.spans), 0)
	for row, span := range b.spans {
		v, ok := plainDecimal(b.text, span, b.Point, b.Type.Precision, b.Type.Scale)
		if !ok {
			value, err := b.parse(row)
			if err != nil {
				return err
			}
			v = value.Decimal()
		}
		values[row] = v
	}
	return nil
}

func (b *builder) dates() error {
	values := allocate[int32](b, len(b.spans), 0)
	var calendar calendar
	for row, span := range b.spans {
		v, ok := calendar.date(b.text, span.Start)
		if !ok || span.End-span.Start != dateSize {
			value, err := b.parse(row)
			if err != nil {
				return err
			}
			v = int32(value.Int())
		}
		values[row] = v
	}
	return nil
}

func (b *builder) timestamps() error {
	values := allocate[int64](b, len(b.spans), 0)
	var calendar calendar
	zoned := b.Type.Kind == types.Timestamp
	local := zoned && b.Zone != nil
	for row, span := range b.spans {
		v, ok := calendar.timestamp(b.text, span, zoned)
		if ok && local && b.text[span.End-1] != 'Z' {
			v = zone.ToUTC(v, b.Zone)
			ok = v >= types.MinTimestamp && v <= types.MaxTimestamp
		}
		if !ok {
			value, err := b.parse(row)
			if err != nil {
				return err
			}
			v = value.Int()
		}
		values[row] = v
	}
	return nil
}

func (b *builder) strings() {
	offsets, size := allocate[int32](b, len(b.spans)+1, 0), int32(0)
	offsets[0] = 0
	for row, span := range b.spans {
		size += span.End - span.Start
		offsets[row+1] = size
		if span.IsNull() {
			b.setNull(row)
		}
	}
	// One move of a fixed size beats a call to copy; the next value overwrites its surplus.
	const short = 48
	data, text := allocate[byte](b, int(size), short), b.text
	for row, span := range b.spans {
		to := data[offsets[row]:]
		if span.End-span.Start <= short {
			from := [short]byte(text[span.Start:])
			*(*[short]byte)(to) = from
		} else {
			copy(to, text[span.Start:span.End])
		}
	}
}

// Base64 converts a column to BINARY, which JSON holds in that encoding. The error is a [*column.RowError].
func (g *Grid) Base64(col int, policy cast.Policy) (arrow.Array, error) {
	values := column.Strings{Offsets: make([]int32, g.Rows+1)}
	valid := column.NewBitmap(g.Rows)
	for row, span := range g.Columns[col][:g.Rows] {
		switch data, err := base64.StdEncoding.AppendDecode(values.Data, g.Field(span)); {
		case err == nil:
			values.Data = data
			bitutil.SetBitTo(valid, row, !span.IsNull())
		case !policy.GivesNull():
			err = fmt.Errorf("%s is not Base64, in which JSON holds binary values", scalar.Quote(g.Field(span)))
			return nil, &column.RowError{Row: row, Err: err}
		}
		values.Offsets[row+1] = int32(len(values.Data))
	}
	return column.FromStrings(arrow.BinaryTypes.Binary, values, valid)
}

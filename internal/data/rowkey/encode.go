// Package rowkey turns the values of a row into one byte string that compares as
// the row does, so that grouping, joining and sorting need know no types.
//
// No key is a prefix of another. NULL equals NULL, the two zeros are equal, and
// NaN equals NaN and is the greatest number. Lists and structs compare part by part, with a NULL part
// first. Maps with the same entries are equal, in whatever order they have them.
package rowkey

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/memory"
)

// Order is how one column sorts. The zero value is ascending with NULL first.
type Order struct{ Descending, NullsLast bool }

// Each value starts with one of these.
const (
	nullFirst = iota
	present
	nullLast
)

// Encode returns the keys of n rows. orders is nil if only equality matters.
func Encode(columns []arrow.Array, orders []Order, n int) (column.Strings, error) {
	var e encoder
	defer e.scratch.Recycle()
	return e.encode(columns, orders, n)
}

// EncodeExact returns keys that are equal only for the very same values: -0.0 is not 0.0.
func EncodeExact(columns []arrow.Array, n int) (column.Strings, error) {
	e := encoder{signedZeros: true}
	defer e.scratch.Recycle()
	return e.encode(columns, nil, n)
}

// EncodeShort returns keys that are equal when those of [Encode] are, but do not sort. Small integers take fewer bytes.
func EncodeShort(columns []arrow.Array, n int) (column.Strings, error) {
	e := encoder{short: true}
	defer e.scratch.Recycle()
	return e.encode(columns, nil, n)
}

type encoder struct {
	short       bool // words lose their leading zeros
	signedZeros bool // -0.0 comes just before 0.0
	scratch     memory.Buffers
}

// part is one column of the keys, in a form that is quick to write.
type part struct {
	// A value of fixed width is the first width bytes of its word, followed for a decimal by its low word.
	words, lows []uint64
	width       int
	sign        uint64 // for a short key, the top bit of a word, which is set in small numbers; else 0
	// Any other is its text, followed by ending zeros.
	text   column.Strings
	ending int

	valid []byte // from bit 0, or nil if there is no NULL
	null  byte
	mask  uint64 // inverts the values of a descending column
}

// encode writes row after row, so that each value may be written with a surplus that the next overwrites.
func (e *encoder) encode(columns []arrow.Array, orders []Order, n int) (_ column.Strings, err error) {
	parts, most := make([]part, len(columns)), int64(0)
	for i, arr := range columns {
		p := &parts[i]
		if *p, err = e.partOf(arr); err != nil {
			return column.Strings{}, err
		}
		if orders != nil {
			p.null, p.mask = orders[i].null(), orders[i].mask()
		}
		if most += int64(n) * int64(1+p.width+p.ending); p.words == nil {
			most += int64(p.text.Offsets[n] - p.text.Offsets[0])
		}
	}
	if most > math.MaxInt32 {
		return column.Strings{}, column.ErrTooLarge
	}
	offsets, data, at := make([]int32, n+1), make([]byte, most+column.ShortText), 0
	for row := range n {
		for i := range parts {
			p := &parts[i]
			if p.valid != nil && p.valid[row>>3]>>(row&7)&1 == 0 {
				data[at] = p.null
				at++
				continue
			}
			data[at] = present
			value := data[at+1:]
			if p.sign != 0 {
				word := p.words[row] ^ p.sign
				size := (bits.Len64(word) + 7) / 8
				data[at] = present + byte(size)
				binary.LittleEndian.PutUint64(value, word)
				at += 1 + size
				continue
			}
			if p.words != nil {
				binary.BigEndian.PutUint64(value, p.words[row]<<(uint(64-8*min(p.width, 8))&63)^p.mask)
				if p.lows != nil {
					binary.BigEndian.PutUint64(value[8:], p.lows[row]^p.mask)
				}
				at += 1 + p.width
				continue
			}
			start := p.text.Offsets[row]
			size := int(p.text.Offsets[row+1] - start)
			column.CopyText(value, p.text.Data[start:], size)
			binary.BigEndian.PutUint16(value[size:], 0)
			if size += p.ending; p.mask != 0 {
				invert(value[:size])
			}
			at += 1 + size
		}
		offsets[row+1] = int32(at)
	}
	return column.Strings{Offsets: offsets, Data: data[:at]}, nil
}

func (e *encoder) partOf(arr arrow.Array) (p part, err error) {
	p.valid, p.width = column.Validity(arr), column.Width(arr.DataType())
	switch arr.DataType().ID() {
	case arrow.NULL:
		p.valid, p.words = column.NewBitmap(arr.Len()), []uint64{}
	case arrow.STRING, arrow.BINARY:
		p.text, err = escapeZeros(column.StringsOf(arr))
		p.ending = 2
	case arrow.LIST, arrow.MAP, arrow.STRUCT:
		p.text, err = e.nestedKeys(arr)
	case arrow.DECIMAL128:
		p.words, p.lows = make([]uint64, arr.Len()), make([]uint64, arr.Len())
		for row, value := range column.Values[decimal128.Num](arr) {
			p.words[row], p.lows[row] = uint64(value.HighBits())^1<<63, value.LowBits()
		}
	default:
		p.words, p.width = e.scratchWords(arr), max(p.width, 1)
		if e.signedZeros {
			lowerNegativeZeros(arr, p.words)
		}
		if e.short {
			p.sign = 1 << (8*p.width - 1)
		}
	}
	return p, err
}

// escapeZeros writes each zero as 00 FF, since 00 00 ends a text.
func escapeZeros(text column.Strings) (column.Strings, error) {
	n := len(text.Offsets) - 1
	if bytes.IndexByte(text.Data[text.Offsets[0]:text.Offsets[n]], 0) < 0 {
		return text, nil
	}
	escaped := column.Strings{Offsets: make([]int32, n+1)}
	for row := range n {
		escaped.Data = append(escaped.Data, bytes.ReplaceAll(text.At(row), []byte{0}, []byte{0, 0xff})...)
		if len(escaped.Data) > math.MaxInt32 {
			return escaped, column.ErrTooLarge
		}
		escaped.Offsets[row+1] = int32(len(escaped.Data))
	}
	return escaped, nil
}

// lowerNegativeZeros gives -0.0 the word below that of 0.0, which no other number has.
func lowerNegativeZeros(arr arrow.Array, words []uint64) {
	switch arr.DataType().ID() {
	case arrow.FLOAT32:
		lowerWhere(words, column.Values[uint32](arr), 1<<31)
	case arrow.FLOAT64:
		lowerWhere(words, column.Values[uint64](arr), 1<<63)
	}
}

func lowerWhere[T uint32 | uint64](words []uint64, values []T, wanted T) {
	for row, v := range values {
		if v == wanted {
			words[row]--
		}
	}
}

func (o Order) null() byte {
	if o.NullsLast {
		return nullLast
	}
	return nullFirst
}

func (o Order) mask() uint64 {
	if o.Descending {
		return math.MaxUint64
	}
	return 0
}

func invert(key []byte) {
	for i := range key {
		key[i] = ^key[i]
	}
}

// Words maps the values of a boolean array, or one of up to eight bytes a value,
// to unsigned numbers of the same width and order.
func Words(arr arrow.Array) []uint64 {
	words := make([]uint64, arr.Len())
	fillWords(words, arr)
	return words
}

// scratchWords is Words until the keys are written.
func (e *encoder) scratchWords(arr arrow.Array) []uint64 {
	buffer := memory.Buffer(8 * max(arr.Len(), 1)) // never nil, which would stand for text
	e.scratch.Add(buffer)
	words := column.Reinterpret[uint64](buffer)[:arr.Len()]
	fillWords(words, arr)
	return words
}

func fillWords(words []uint64, arr arrow.Array) {
	switch arr := arr.(type) {
	case *array.Boolean:
		clear(words)
		for row := range words {
			if arr.Value(row) {
				words[row] = 1
			}
		}
	case *array.Float32:
		for row, v := range arr.Float32Values() {
			words[row] = floatWord(float64(v), uint64(math.Float32bits(v)), 1<<31)
		}
	case *array.Float64:
		for row, v := range arr.Float64Values() {
			words[row] = floatWord(v, math.Float64bits(v), 1<<63)
		}
	case *array.Int8:
		flipSigns[uint8](words, arr)
	case *array.Int16:
		flipSigns[uint16](words, arr)
	case *array.Int32, *array.Date32:
		flipSigns[uint32](words, arr)
	default:
		flipSigns[uint64](words, arr)
	}
}

func flipSigns[T uint8 | uint16 | uint32 | uint64](words []uint64, arr arrow.Array) {
	sign := ^(^T(0) >> 1)
	for row, v := range column.Values[T](arr) {
		words[row] = uint64(v ^ sign)
	}
}

func floatWord(v float64, raw, sign uint64) uint64 {
	all := sign | (sign - 1)
	switch {
	case v > 0:
		return raw | sign
	case v < 0:
		return raw ^ all
	case v == 0:
		return sign
	default:
		return all
	}
}

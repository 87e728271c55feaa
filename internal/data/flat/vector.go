// Package flat holds columns in the form that is cheapest to cut and join: like
// Arrow's, but with a byte where Arrow has a bit.
//
// A [Shredder] turns each leaf of a schema into one or more vectors that all have
// an item for each row. Whoever sorts or joins rows does the same to every vector,
// and need not know about nesting. [Assemble] then gives the leaf's values and
// levels, as Parquet stores them.
package flat

import (
	"bytes"
	"unsafe"

	"github.com/skeplake/skep/internal/data/column"
)

// Vector is the values of one column.
type Vector struct {
	Rows int
	// Width is the size of a value in bytes, or 0 for strings.
	Width int
	// Valid holds 1 for each value and 0 for each NULL. It may be empty if there is no NULL.
	Valid []byte
	// Offsets bounds each string in Data.
	Offsets []int32
	// Data holds the values. A NULL has a slot with any content, as in Arrow.
	Data []byte
}

// Reset empties v for values of the given width, and keeps its memory.
func (v *Vector) Reset(width int) {
	*v = Vector{Width: width, Valid: v.Valid[:0], Offsets: append(v.Offsets[:0], 0), Data: v.Data[:0]}
}

// Footprint is how many bytes of memory v keeps.
func (v *Vector) Footprint() int { return cap(v.Valid) + 4*cap(v.Offsets) + cap(v.Data) }

// Reserve makes room for some more rows, with that many bytes of values.
func (v *Vector) Reserve(rows, bytes int) {
	if v.Width == 0 {
		v.Offsets = Grow(v.Offsets, rows)
	}
	v.Data = Grow(v.Data, bytes)
}

// At returns the bytes of value i.
func (v *Vector) At(i int) []byte { return v.Bytes(i, i+1) }

// Bytes returns the bytes of the values from one row up to another.
func (v *Vector) Bytes(from, to int) []byte {
	if v.Width == 0 {
		return v.Data[v.Offsets[from]:v.Offsets[to]]
	}
	return v.Data[from*v.Width : to*v.Width]
}

// Append copies a range of rows from src.
func (v *Vector) Append(src *Vector, from, to int) {
	if len(src.Valid) > 0 {
		v.Valid = append(pad(v.Valid, v.Rows, 1), src.Valid[from:to]...)
	} else if len(v.Valid) > 0 {
		v.Valid = pad(v.Valid, v.Rows+to-from, 1)
	}
	if v.Width == 0 {
		ends := src.Offsets[from+1 : to+1]
		v.Offsets = Grow(v.Offsets, len(ends))[:v.Rows+1+len(ends)]
		shifted, shift := v.Offsets[v.Rows+1:][:len(ends)], int32(len(v.Data))-src.Offsets[from]
		for i, end := range ends {
			shifted[i] = end + shift
		}
	}
	data := src.Bytes(from, to)
	v.Data = append(Grow(v.Data, len(data)), data...)
	v.Rows += to - from
}

// pad lengthens s to n, with copies of value.
func pad(s []byte, n int, value byte) []byte {
	start := len(s)
	s = Grow(s, n-start)[:n]
	Fill(s[start:], value)
	return s
}

// Fill sets every element of s to value.
func Fill[T any](s []T, value T) {
	if len(s) > 0 {
		s[0] = value
	}
	for filled := 1; filled < len(s); filled *= 2 {
		copy(s[filled:], s[:filled])
	}
}

// IsConstant reports whether v, which has rows, holds one value throughout and no NULL.
func (v *Vector) IsConstant() bool {
	size, all := len(v.At(0)), v.Bytes(0, v.Rows)
	if len(v.Valid) > 0 || len(all) != size*v.Rows || !bytes.Equal(all[size:], all[:len(all)-size]) {
		return false
	}
	if v.Width == 0 {
		for i, start := range v.Offsets[:v.Rows] {
			if int(v.Offsets[i+1]-start) != size {
				return false
			}
		}
	}
	return true
}

// IsSame reports whether two vectors of strings are views of the same memory.
func (v *Vector) IsSame(other *Vector) bool {
	return v.Rows == other.Rows && &v.Offsets[0] == &other.Offsets[0] && unsafe.SliceData(v.Data) == unsafe.SliceData(other.Data)
}

// Resize returns s with length n and any content, in the same memory if it fits.
func Resize[T any](s []T, n int) []T { return Grow(s[:0], n)[:n] }

// Grow makes room for n more elements. It takes larger steps than append, since each touches fresh memory.
func Grow[T any](s []T, n int) []T {
	if len(s)+n <= cap(s) {
		return s
	}
	return append(make([]T, 0, max(2*len(s), (len(s)+n)*5/4)), s...)
}

// DropNulls closes up the values of v, and leaves it with no Valid.
func (v *Vector) DropNulls() {
	switch v.Width {
	case 0:
		v.dropNullStrings()
		return
	case 1:
		v.Rows = keepValid(v.Data, v.Valid)
	case 2:
		v.Rows = keepValid(column.Reinterpret[uint16](v.Data), v.Valid)
	case 4:
		v.Rows = keepValid(column.Reinterpret[uint32](v.Data), v.Valid)
	case 8:
		v.Rows = keepValid(column.Reinterpret[uint64](v.Data), v.Valid)
	default:
		v.Rows = keepValid(column.Reinterpret[[2]uint64](v.Data), v.Valid)
	}
	v.Data, v.Valid = v.Data[:v.Rows*v.Width], v.Valid[:0]
}

func keepValid[T any](values []T, valid []byte) (kept int) {
	for i, v := range values[:len(valid)] {
		values[kept] = v
		kept += int(valid[i])
	}
	return kept
}

func (v *Vector) dropNullStrings() {
	var hidden int32
	starts, ends := v.Offsets[:v.Rows], v.Offsets[1:][:v.Rows]
	for i, valid := range v.Valid[:v.Rows] {
		hidden |= (ends[i] - starts[i]) & (int32(valid) - 1)
	}
	if hidden != 0 {
		v.emptyNulls()
	}
	v.Rows = keepValid(ends, v.Valid)
	v.Offsets, v.Valid = v.Offsets[:v.Rows+1], v.Valid[:0]
}

// emptyNulls removes the text in the slots of NULLs, moving a run of values at a time.
func (v *Vector) emptyNulls() {
	var removed int32
	runStart, start := v.Offsets[0], v.Offsets[0]
	for i, end := range v.Offsets[1:] {
		if v.Valid[i] == 0 {
			copy(v.Data[runStart-removed:], v.Data[runStart:start])
			removed, runStart = removed+end-start, end
		}
		v.Offsets[i+1], start = end-removed, end
	}
	copy(v.Data[runStart-removed:], v.Data[runStart:start])
	v.Data = v.Data[:start-removed]
}

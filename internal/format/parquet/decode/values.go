package decode

import (
	"math/bits"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
)

// values collects the physical values of one column for one batch. Decoders add
// the non-NULL ones, and spread then moves them to their rows.
type values struct {
	width   int // 0 for byte arrays
	count   int
	data    []byte
	offsets []int32 // of byte arrays
	valid   []byte  // nil if no row is NULL
	spare   []int32
	// positions has each value's place in dictionary, for as long as all come from that. Otherwise dictionary is nil.
	positions  []int32
	dictionary arrow.Array

	rows   int    // as many as count, unless the column is in a list
	levels levels // of a nested column; they outlive the array that the rest becomes
}

// newValues makes room for rows values and, for byte arrays, about textSize bytes.
func newValues(width, rows, textSize int) *values {
	if width > 0 {
		return &values{width: width, data: allocate(rows * width)[:0]}
	}
	v := &values{data: allocate(textSize)[:0], offsets: allocateAs[int32](rows + 1)}
	v.offsets[0] = 0
	return v
}

// release frees values that have not become an array.
func (v *values) release() {
	pool.Free(v.data)
	pool.Free(v.valid)
	pool.Free(bytesOf(v.offsets))
	v.levels.release()
	v.dropPositions()
}

func (v *values) dropPositions() {
	pool.Free(bytesOf(v.positions))
	v.positions, v.dictionary = nil, nil
}

// reserve makes room for n values in all.
func (v *values) reserve(n int) {
	switch {
	case v.width == 0 && n >= len(v.offsets):
		offsets := allocateAs[int32](max(n+1, len(v.offsets)*3/2))
		copy(offsets, v.offsets[:v.count+1])
		pool.Free(bytesOf(v.offsets))
		v.offsets = offsets
	case n*v.width+padding > cap(v.data):
		v.data = resize(v.data, n*v.width)[:len(v.data)]
	}
}

// allocateAs returns n values of any content. The slice keeps the whole capacity of its buffer.
func allocateAs[T any](n int) []T {
	size := len(column.Reinterpret[byte](make([]T, 1)))
	buf := allocate(n * size)
	return column.Reinterpret[T](buf[:cap(buf)])[:n]
}

// bytesOf undoes allocateAs.
func bytesOf[T any](s []T) []byte {
	return column.Reinterpret[byte](s[:cap(s)])[:len(column.Reinterpret[byte](s))]
}

// extend returns room for n more fixed-width values.
func (v *values) extend(n int) []byte {
	v.count += n
	return v.grow(n * v.width)
}

// extendEnds returns room for the end offsets of n more byte arrays.
func (v *values) extendEnds(n int) []int32 {
	v.count += n
	return v.offsets[v.count+1-n : v.count+1]
}

// grow returns room for size more bytes of data.
func (v *values) grow(size int) []byte { return grow(&v.data, size) }

// grow lengthens an allocated buffer by size bytes, and returns them.
func grow(buf *[]byte, size int) []byte {
	used := len(*buf)
	if used+size+padding > cap(*buf) {
		*buf = resize(*buf, max(used+size, used+used/2))
	}
	*buf = (*buf)[:used+size]
	return (*buf)[used:]
}

func (v *values) scratch(n int) []int32 {
	if n > len(v.spare) {
		pool.Free(bytesOf(v.spare))
		v.spare = allocateAs[int32](n)
	}
	return v.spare[:n]
}

// notePositions returns room for those of the next n values, unless an earlier value has none.
func (v *values) notePositions(n int, dictionary arrow.Array) []int32 {
	if len(v.positions) != v.count {
		return nil
	}
	if v.positions == nil {
		v.positions, v.dictionary = allocateAs[int32](len(v.offsets))[:0], dictionary
	}
	v.positions = v.positions[:v.count+n]
	return v.positions[v.count:]
}

// spread moves the values to the rows that valid marks, out of rows in all.
func (v *values) spread(rows int) {
	pool.Free(bytesOf(v.spare))
	dense := v.count
	v.spare, v.count = nil, rows
	if v.width == 0 {
		v.offsets = v.offsets[:rows+1]
	} else {
		v.data = v.data[:rows*v.width]
	}
	if len(v.positions) != dense || dense == 0 {
		v.dropPositions()
	} else if v.positions = v.positions[:rows]; dense < rows {
		spread(v.positions, dense, v.valid)
	}
	if dense == rows {
		pool.Free(v.valid)
		v.valid = nil
		return
	}
	switch v.width {
	case 0:
		spread(v.offsets[1:], dense, v.valid)
	case 1:
		spread(v.data, dense, v.valid)
	case 4:
		spread(column.Reinterpret[uint32](v.data), dense, v.valid)
	case 8:
		spread(column.Reinterpret[uint64](v.data), dense, v.valid)
	default:
		for i := rows - 1; dense > 0; i-- {
			copy(v.at(i), v.at(dense-1))
			dense -= bit(v.valid, i)
		}
	}
}

// spread gives a NULL row the value before it, or zero, which is what offsets need too.
func spread[T any](rows []T, dense int, valid []byte) {
	i := len(rows) - 1
	for ; dense > 0; i-- {
		for ; i&7 == 7 && dense > 8; i -= 8 {
			dense -= bits.OnesCount8(valid[i>>3])
			spreadEight((*[8]T)(rows[i-7:]), &rows[dense-1], &ranks[valid[i>>3]])
		}
		rows[i] = rows[dense-1]
		dense -= bit(valid, i)
	}
	clear(rows[:i+1])
}

// ranks has, for each bit of each byte, how many bits are set up to and with it.
var ranks = func() (ranks [256][8]uint8) {
	for b := range ranks {
		for i := range ranks[b] {
			ranks[b][i] = uint8(bits.OnesCount8(uint8(b << (7 - i))))
		}
	}
	return ranks
}()

// spreadEight fills the rows of one byte of a bitmap from the values that follow before, which they may overlap.
func spreadEight[T any](rows *[8]T, before *T, rank *[8]uint8) {
	at := func(i int) T {
		return *(*T)(unsafe.Add(unsafe.Pointer(before), uintptr(rank[i])*unsafe.Sizeof(*before)))
	}
	rows[7], rows[6], rows[5], rows[4] = at(7), at(6), at(5), at(4)
	rows[3], rows[2], rows[1], rows[0] = at(3), at(2), at(1), at(0)
}

func bit(bitmap []byte, i int) int { return int(bitmap[i>>3] >> (i & 7) & 1) }

func (v *values) isValid(i int) bool { return v.valid == nil || bit(v.valid, i) == 1 }

func (v *values) at(i int) []byte {
	if v.width == 0 {
		return v.data[v.offsets[i]:v.offsets[i+1]]
	}
	return v.data[i*v.width : (i+1)*v.width]
}

package flat

import (
	"encoding/binary"

	"github.com/skeplake/skep/internal/data/column"
)

// Like returns an empty vector with just the room for the rows of src, in
// memory from alloc, which must align it to 8 bytes.
func Like(src *Vector, alloc func(size int) []byte) Vector {
	v := Vector{Width: src.Width, Data: alloc(len(src.Bytes(0, src.Rows)))[:0]}
	if len(src.Valid) > 0 {
		v.Valid = alloc(src.Rows)[:0]
	}
	if src.Width == 0 {
		v.Offsets = column.Reinterpret[int32](alloc(4 * (src.Rows + 1)))[:1]
		v.Offsets[0] = 0
	}
	return v
}

// LikeGroups is [Like] for [Vector.GatherGroups].
func LikeGroups(src *Vector, groups int, alloc func(size int) []byte) Vector {
	v := Vector{Rows: groups, Data: alloc(len(src.Bytes(0, src.Rows)))}
	v.Offsets = column.Reinterpret[int32](alloc(4 * (groups + 1)))
	return v
}

// Groups is what [Vector.GatherGroups] makes of rows in their own order, but shares the data of v.
func (v *Vector) Groups(ends []int32, alloc func(size int) []byte) Vector {
	groups := Vector{Rows: len(ends), Data: v.Bytes(0, v.Rows)}
	groups.Offsets = column.Reinterpret[int32](alloc(4 * (len(ends) + 1)))
	groups.setGroupOffsets(v, ends)
	return groups
}

func (v *Vector) setGroupOffsets(src *Vector, ends []int32) {
	v.Offsets[0] = 0
	for group, end := range ends {
		v.Offsets[group+1] = src.Offsets[end] - src.Offsets[0]
	}
}

// GatherGroups is [Vector.Gather] for all rows of a vector of strings with no NULLs, but joins each group of rows
// into one string. A group ends before the row that ends gives. A nil order is the rows' own.
func (v *Vector) GatherGroups(src *Vector, order, ends []int32) {
	if order == nil {
		copy(v.Data, src.Bytes(0, src.Rows))
		v.setGroupOffsets(src, ends)
		return
	}
	offsets := src.Offsets
	v.Offsets[0] = 0
	warm(src)
	var starts, stops [1024]int32
	group, at := 0, int32(0)
	for first := 0; first < len(order); first += len(starts) {
		rows, from := order[first:min(first+len(starts), len(order))], at
		at = locate(starts[:], stops[:], at, offsets, rows)
		copyStrings(v.Data, src.Data, starts[:len(rows)], stops[:len(rows)], int(from))
		for ; group < len(ends) && int(ends[group]) <= first+len(rows); group++ {
			v.Offsets[group+1] = stops[int(ends[group])-first-1]
		}
	}
}

// warm asks for rows that were made on another core, since they come over faster in their own order.
func warm(src *Vector) {
	if data := src.Bytes(0, src.Rows); len(data) <= cacheBytes {
		prefetch(data)
		prefetch(column.Reinterpret[byte](src.Offsets))
	}
}

// cacheBytes is what a core's own cache can be expected to hold.
const cacheBytes = 640 << 10

// Gather fills an empty vector with the given rows of src. It must have room for them, as it has for
// distinct rows if [Like] made it.
func (v *Vector) Gather(src *Vector, order []int32) {
	v.Rows, v.Data = len(order), v.Data[:len(order)*v.Width]
	warm(src)
	if len(src.Valid) > 0 {
		v.Valid = v.Valid[:v.Rows]
		gather[uint8](v.Valid, src.Valid, order)
	}
	switch v.Width {
	case 0:
		v.Offsets, v.Data = v.Offsets[:v.Rows+1], v.Data[:cap(v.Data)]
		gatherStrings(v, src, order)
	case 1:
		gather[uint8](v.Data, src.Data, order)
	case 2:
		gather[uint16](v.Data, src.Data, order)
	case 4:
		gather[uint32](v.Data, src.Data, order)
	case 8:
		gather[uint64](v.Data, src.Data, order)
	default:
		gather[[2]uint64](v.Data, src.Data, order)
	}
}

// Pick replaces v with some strings of src, which has no NULLs. A string may be picked many times.
func (v *Vector) Pick(src *Vector, picks []int32) {
	v.Reset(0)
	v.Reserve(len(picks), src.SizeOf(picks)+stretch)
	v.Rows, v.Offsets, v.Data = len(picks), v.Offsets[:len(picks)+1], v.Data[:cap(v.Data)]
	gatherStrings(v, src, picks)
}

// SizeOf is how many bytes some strings of v have.
func (v *Vector) SizeOf(picks []int32) (bytes int) {
	offsets := v.Offsets
	for _, pick := range picks {
		bytes += int(offsets[int(pick)+1] - offsets[pick])
	}
	return bytes
}

func gather[T any](dst, src []byte, order []int32) {
	to, from := column.Reinterpret[T](dst)[:len(order)], column.Reinterpret[T](src)
	for i, row := range order {
		to[i] = from[row]
	}
}

// gatherStrings leaves NULLs empty. It first finds where a few strings are and
// then copies them, so that the cache misses of each step overlap.
func gatherStrings(dst, src *Vector, order []int32) {
	var starts [1024]int32
	offsets, valid, at := src.Offsets, dst.Valid, int32(0)
	for first := 0; first < len(order); first += len(starts) {
		rows := order[first:min(first+len(starts), len(order))]
		ends := dst.Offsets[first+1:][:len(rows)]
		if len(valid) > 0 {
			at = locateValid(starts[:], ends, at, offsets, rows, valid[first:])
		} else {
			at = locate(starts[:], ends, at, offsets, rows)
		}
		copyStrings(dst.Data, src.Data, starts[:len(rows)], ends, int(dst.Offsets[first]))
	}
	dst.Data = dst.Data[:at]
}

// locate notes where some strings start, and where they will end if the first goes to at. It returns the last end.
// Inlined, its loop would lack registers.
//
//go:noinline
func locate(starts, ends []int32, at int32, offsets, rows []int32) int32 {
	starts, ends = starts[:len(rows)], ends[:len(rows)]
	for i, row := range rows {
		end, start := offsets[int(row)+1], offsets[row]
		at += end - start
		starts[i], ends[i] = start, at
	}
	return at
}

// locateValid is [locate], but leaves NULLs empty. valid is in the order of rows.
//
//go:noinline
func locateValid(starts, ends []int32, at int32, offsets, rows []int32, valid []byte) int32 {
	starts, ends, valid = starts[:len(rows)], ends[:len(rows)], valid[:len(rows)]
	for i, row := range rows {
		end, start := offsets[int(row)+1], offsets[row]
		at += (end - start) & -int32(valid[i])
		starts[i], ends[i] = start, at
	}
	return at
}

// copyStrings copies strings from their starts to consecutive places, the first of which is at.
func copyStrings(to, from []byte, starts, ends []int32, at int) {
	for i := 0; ; i++ {
		if i += copyStringsFast(to, from, starts[i:], ends[i:], at); i == len(starts) {
			return
		} else if i > 0 {
			at = int(ends[i-1])
		}
		at += copy(to[at:ends[i]], from[starts[i]:])
	}
}

// copyStringsPortable moves whole stretches, whose surplus the next string
// overwrites: choosing a move by length is what makes copy slow on short strings.
// It stops where a stretch would not fit, and returns how many strings are done.
func copyStringsPortable(to, from []byte, starts, ends []int32, at int) int {
	for i, end := range ends[:len(starts)] {
		for start := int(starts[i]); ; start += stretch {
			if start+stretch > len(from) || at+stretch > len(to) {
				return i
			}
			moveStretch((*[stretch]byte)(to[at:at+stretch]), (*[stretch]byte)(from[start:start+stretch]))
			if at += stretch; at >= int(end) {
				break
			}
		}
		at = int(end)
	}
	return len(starts)
}

const stretch = 48

// moveStretch moves parts, since the compiler would call a function for the whole.
func moveStretch(to, from *[stretch]byte) {
	*(*[16]byte)(to[:]) = *(*[16]byte)(from[:])
	*(*[16]byte)(to[16:]) = *(*[16]byte)(from[16:])
	*(*[16]byte)(to[32:]) = *(*[16]byte)(from[32:])
}

// AppendWithLengths adds a range of the strings of v to dst, each after its length in four bytes.
func (v *Vector) AppendWithLengths(dst []byte, from, to int) []byte {
	const lengthBytes = 4
	data, at, start := v.Data, len(dst), int(v.Offsets[from])
	dst = Grow(dst, len(v.Bytes(from, to))+lengthBytes*(to-from)+stretch)
	dst = dst[:cap(dst)]
	for _, end := range v.Offsets[from+1 : to+1] {
		size, room := int(end)-start, (*[lengthBytes + stretch]byte)(dst[at:at+lengthBytes+stretch])
		binary.LittleEndian.PutUint32(room[:], uint32(size))
		if size <= stretch && start+stretch <= len(data) {
			moveStretch((*[stretch]byte)(room[lengthBytes:]), (*[stretch]byte)(data[start:start+stretch]))
		} else {
			copy(dst[at+lengthBytes:], data[start:end])
		}
		at, start = at+lengthBytes+size, int(end)
	}
	return dst[:at]
}

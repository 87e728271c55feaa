package decode

import (
	"encoding/binary"
	"unsafe"
)

// Byte arrays are mostly short, and their lengths cannot be predicted. So the loops here move whole blocks, which
// the padding of both buffers allows. They check what a file declares, and have no other bounds checks and no calls.

const blockSize = 16

// moveBlock copies the block that starts at an offset from both addresses.
func moveBlock(dst, src unsafe.Pointer, offset int) {
	*(*[blockSize]byte)(unsafe.Add(dst, offset)) = *(*[blockSize]byte)(unsafe.Add(src, offset))
}

// moveRest copies all but the first block of a value. Up to three blocks take no branch.
func moveRest(dst, src unsafe.Pointer, size int) {
	moveBlock(dst, src, blockSize)
	for offset := 2 * blockSize; ; offset += blockSize {
		moveBlock(dst, src, offset)
		if offset+blockSize >= size {
			return
		}
	}
}

func address(buf []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(buf)) }

// makeRoom lets data grow by size bytes and keep its padding.
func (v *values) makeRoom(size int) {
	used := len(v.data)
	v.grow(size)
	v.data = v.data[:used]
}

type plainBytes struct{ data []byte }

func (d *plainBytes) decode(out *values, n int) error {
	for ends := out.extendEnds(n); ; {
		if ends = ends[d.copyWhileRoom(out, ends):]; len(ends) == 0 {
			return nil
		}
		next, _, err := cutSized(d.data)
		if err != nil {
			return err
		}
		out.makeRoom(len(next))
	}
}

// copyWhileRoom adds a value for each of ends, up to one that is cut short or has no room. It returns how many.
func (d *plainBytes) copyWhileRoom(out *values, ends []int32) int {
	dst, end, room := address(out.data), len(out.data), cap(out.data)-padding
	src, from, last := address(d.data), 0, len(d.data)-4
	i := 0
	for ; i < len(ends) && from <= last; i++ {
		size := int(binary.LittleEndian.Uint32((*[4]byte)(unsafe.Add(src, from))[:]))
		if uint(size) > uint(last-from) || end+size > room {
			break
		}
		to, value := unsafe.Add(dst, end), unsafe.Add(src, from+4)
		moveBlock(to, value, 0)
		moveRest(to, value, size)
		from += 4 + size
		end += size
		ends[i] = int32(end)
	}
	out.data, d.data = out.data[:end], d.data[from:]
	return i
}

// longestPlain returns the length of the longest PLAIN byte array in data.
func longestPlain(data []byte) (longest int) {
	for at := 0; at <= len(data)-4; {
		size := int(binary.LittleEndian.Uint32(data[at:]))
		longest = max(longest, size)
		at += 4 + size
	}
	return longest
}

func (d *dictionary) gatherBytes(out *values, picks []int32) error {
	for ends := out.extendEnds(len(picks)); ; {
		done := d.gatherWhileRoom(out, picks, ends)
		if picks, ends = picks[done:], ends[done:]; len(picks) == 0 {
			return nil
		}
		if uint(picks[0]) >= uint(d.count) {
			return errIndex
		}
		out.makeRoom(len(d.at(int(picks[0]))))
	}
}

// gatherWhileRoom adds a value for each pick, up to one that is no position or has no room. It returns how many.
func (d *dictionary) gatherWhileRoom(out *values, picks, ends []int32) int {
	dst, end, room := address(out.data), len(out.data), cap(out.data)-padding
	src, offsets, count := address(d.data), unsafe.Pointer(&d.offsets[0]), uint(d.count)
	hasLong := d.longest > blockSize
	ends = ends[:len(picks)]
	i := 0
	for ; i < len(picks) && uint(picks[i]) < count; i++ {
		bounds := (*[2]int32)(unsafe.Add(offsets, 4*int(picks[i])))
		size := int(bounds[1] - bounds[0])
		if end+size > room {
			break
		}
		to, value := unsafe.Add(dst, end), unsafe.Add(src, bounds[0])
		moveBlock(to, value, 0)
		if hasLong {
			moveRest(to, value, size)
		}
		end += size
		ends[i] = int32(end)
	}
	out.data = out.data[:end]
	return i
}

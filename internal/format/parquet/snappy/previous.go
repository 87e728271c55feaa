package snappy

import (
	"encoding/binary"
	"math/bits"
)

// matchPrevious adds the 64-bit integers from the offset start on. It copies each one's high bytes from the one before.
func (m *matcher) matchPrevious(start int) {
	if start+8 > len(m.page) {
		return
	}
	out := appendLiteral(m.out, m.page[:start+8])
	at, room, previous := len(out), out[:cap(out)], binary.LittleEndian.Uint64(m.page[start:])
	for rest := m.page[start+8:]; len(rest) >= 8; rest = rest[8:] {
		integer := binary.LittleEndian.Uint64(rest)
		form, item := &integerForms[bits.Len64(integer^previous|1)], (*[32]byte)(room[at:at+32])
		item[0] = form.literalTag
		binary.LittleEndian.PutUint64(item[1:], integer)
		*(*[2]byte)(item[1+form.literalSize%16:]) = form.copy
		at, previous = at+int(form.size), integer
	}
	m.out, m.done = room[:at], int32(len(m.page))
}

// integerForm is a literal of an integer's low bytes, and a copy of the others if they are enough for one.
type integerForm struct {
	literalTag, literalSize byte
	copy                    [2]byte
	size                    int32 // of both
}

// integerForms has the form of an integer that differs from the one before it in so many low bits.
var integerForms = func() (forms [65]integerForm) {
	for differing := range forms {
		form, low := &forms[differing], max(1, (differing+7)/8)
		if 8-low < shortestCopy {
			form.literalSize, form.size = 8, 1+8
		} else {
			form.literalSize, form.size = byte(low), int32(1+low+len(form.copy))
			form.copy = [2]byte(appendCopy(nil, 8-low, 8))
		}
		form.literalTag = (form.literalSize - 1) << 2
	}
	return forms
}()

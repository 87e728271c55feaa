package decode

import (
	"encoding/binary"
	"errors"
)

// Value types of Thrift's compact protocol.
const (
	thriftStop = iota
	thriftTrue
	thriftFalse
	thriftByte
	thriftI16
	thriftI32
	thriftI64
	thriftDouble
	thriftBinary
	thriftList
	thriftSet
	thriftMap
	thriftStruct
	thriftUUID
)

const maxThriftDepth = 32

var (
	errThriftShort     = errors.New("it ends in mid-value")
	errThriftMalformed = errors.New("it is malformed")
)

// thrift reads the compact protocol. Unlike a generic decoder it allocates
// nothing on the word of its input, and it tells an absent field from a zero.
// After an error every value reads as zero and every loop ends.
type thrift struct {
	data  []byte
	kind  byte // of the value that comes next; thriftStop once it is consumed
	depth int
	err   error
}

func (t *thrift) fail(err error) {
	if t.err == nil {
		t.err = err
	}
	t.data = nil
}

func (t *thrift) take(n uint64) []byte {
	if n > uint64(len(t.data)) {
		t.fail(errThriftShort)
		return nil
	}
	taken := t.data[:n:n]
	t.data = t.data[n:]
	return taken
}

func (t *thrift) byte() byte {
	if len(t.data) == 0 {
		t.fail(errThriftShort)
		return 0
	}
	b := t.data[0]
	t.data = t.data[1:]
	return b
}

func (t *thrift) uvarint() uint64 {
	if len(t.data) > 0 && t.data[0] < 0x80 {
		return uint64(t.byte())
	}
	v, n := binary.Uvarint(t.data)
	if n < 0 {
		t.fail(errThriftMalformed)
		return 0
	}
	t.take(uint64(max(n, 1)))
	return v
}

func unzigzag(v uint64) int64 { return int64(v>>1) ^ -int64(v&1) }

// consume claims the next value, whose type must be from lowest to highest.
func (t *thrift) consume(lowest, highest byte) byte {
	kind := t.kind
	if kind < lowest || kind > highest {
		t.fail(errThriftMalformed)
	}
	t.kind = thriftStop
	return kind
}

func (t *thrift) bool() bool { return t.consume(thriftTrue, thriftFalse) == thriftTrue }

func (t *thrift) int64() int64 {
	if t.consume(thriftByte, thriftI64) == thriftByte {
		return int64(int8(t.byte()))
	}
	return unzigzag(t.uvarint())
}

func (t *thrift) int() int {
	v := t.int64()
	if v != int64(int32(v)) {
		t.fail(errThriftMalformed)
		return 0
	}
	return int(v)
}

func (t *thrift) bytes() []byte {
	t.consume(thriftBinary, thriftBinary)
	return t.take(t.uvarint())
}

// fields calls visit for each field of a struct, and skips those that it does not read.
func (t *thrift) fields(visit func(id int)) {
	t.consume(thriftStruct, thriftStruct)
	t.enter()
	for id := 0; t.err == nil; {
		header := t.byte()
		if header&15 == thriftStop {
			break
		}
		if id += int(header >> 4); header>>4 == 0 {
			id = int(unzigzag(t.uvarint()))
		}
		t.kind = header & 15
		visit(id)
		if t.kind != thriftStop {
			t.skip()
		}
	}
	t.depth--
}

// elements calls visit for each element of a list, and skips those that it does not read.
func (t *thrift) elements(visit func()) {
	t.consume(thriftList, thriftSet)
	header := t.byte()
	count := uint64(header >> 4)
	if count == 15 {
		count = t.uvarint()
	}
	t.repeat(count, visit, header&15)
}

func (t *thrift) repeat(count uint64, visit func(), kinds ...byte) {
	t.enter()
	for ; count > 0 && t.err == nil; count-- {
		for _, kind := range kinds {
			// In a collection a boolean has a byte of its own, so every element takes room.
			if t.kind = max(kind, thriftByte); kind == thriftStop {
				t.fail(errThriftMalformed)
			}
			visit()
			t.skip()
		}
	}
	t.depth--
}

func (t *thrift) enter() {
	if t.depth++; t.depth > maxThriftDepth {
		t.fail(errThriftMalformed)
	}
}

func (t *thrift) skip() {
	switch t.kind {
	case thriftStop, thriftTrue, thriftFalse:
	case thriftByte, thriftI16, thriftI32, thriftI64:
		t.int64()
	case thriftDouble:
		t.take(8)
	case thriftUUID:
		t.take(16)
	case thriftBinary:
		t.bytes()
	case thriftList, thriftSet:
		t.elements(func() {})
	case thriftMap:
		if count := t.uvarint(); count > 0 {
			kinds := t.byte()
			t.repeat(count, func() {}, kinds>>4, kinds&15)
		}
	case thriftStruct:
		t.fields(func(int) {})
	default:
		t.fail(errThriftMalformed)
	}
	t.kind = thriftStop
}

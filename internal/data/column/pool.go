package column

import (
	"math/bits"
	"sync"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// Pool is an Arrow allocator that hands released buffers out again, because
// touching fresh memory costs more than filling it. Its buffers are NOT zeroed.
// One that is never released is left to the garbage collector, as are idle
// ones. The zero value is ready to use.
type Pool struct {
	classes [4 * bits.UintSize]sync.Pool // of addresses, since a slice would be boxed
}

const smallestPooled = 256

// sizeClass rounds size up to one of four steps per power of two.
func sizeClass(size int) (class, capacity int) {
	shift := bits.Len(uint(size-1)) - 3
	steps := (size-1)>>shift + 1
	return 4*shift + steps - 5, steps << shift
}

// Allocate returns size bytes of any content.
func (p *Pool) Allocate(size int) []byte {
	if size < smallestPooled {
		return Reinterpret[byte](make([]uint64, (size+7)/8))[:size]
	}
	class, capacity := sizeClass(size)
	if first, ok := p.classes[class].Get().(*byte); ok {
		return unsafe.Slice(first, capacity)[:size]
	}
	return make([]byte, size, capacity)
}

// Reallocate resizes buf, keeping its content.
func (p *Pool) Reallocate(size int, buf []byte) []byte {
	if size <= cap(buf) {
		return buf[:size]
	}
	grown := p.Allocate(size)
	copy(grown, buf)
	p.Free(buf)
	return grown
}

// Free takes back a buffer that nothing uses any more.
func (p *Pool) Free(buf []byte) {
	if cap(buf) < smallestPooled {
		return
	}
	if class, capacity := sizeClass(cap(buf)); capacity == cap(buf) {
		p.classes[class].Put(unsafe.SliceData(buf))
	}
}

// buffer is Allocate, but for a nil pool uses the Go heap.
func (p *Pool) buffer(size int) []byte {
	if p == nil {
		return make([]byte, size, (size+7)&^7)
	}
	return p.Allocate(size)
}

// array makes a flat array of results of buffer, which its last Release frees.
func (p *Pool) array(dt arrow.DataType, n int, valid []byte, values ...[]byte) arrow.Array {
	if p == nil {
		return fromBuffers(dt, n, valid, values...)
	}
	buffers, nulls := make([]*memory.Buffer, 1, 3), 0
	if valid != nil {
		buffers[0], nulls = memory.NewBufferBytes(valid), n-bitutil.CountSetBits(valid, 0, n)
	}
	for _, bytes := range values {
		buffer := memory.NewBufferWithAllocator(bytes, p)
		defer buffer.Release()
		buffers = append(buffers, buffer)
	}
	data := array.NewData(dt, n, buffers, nil, nulls, 0)
	defer data.Release()
	return array.MakeFromData(data)
}

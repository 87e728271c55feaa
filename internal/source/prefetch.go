package source

import (
	"io"
	"sync"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/internal/memory"
)

// largestBlock is what one request of a [prefetcher] asks for, if the budget allows.
const largestBlock = 8 << 20

// InOrder returns the file for a caller that will read all of it, roughly from start to end. If it is in a bucket,
// what comes next is then fetched early, over several connections. Closing one of the two files closes both.
func (f *File) InOrder() *File {
	if f.readAhead == 0 {
		return f
	}
	ahead := max(f.readAhead/largestBlock, 2)
	p := &prefetcher{Object: f.Object, size: f.Size, blockSize: f.readAhead / ahead, ahead: ahead, blocks: map[int64]*block{}}
	return &File{Object: p, Name: f.Name, Size: f.Size}
}

// prefetcher keeps some blocks of an object under way, ahead of the reads. Any other range is read as it is asked for.
type prefetcher struct {
	blobstore.Object
	size, blockSize int64
	ahead           int64 // blocks

	mu     sync.Mutex
	blocks map[int64]*block // by number, until a read has reached their end
	next   int64            // the first block that was never asked for
}

type block struct {
	data    []byte
	err     error
	arrived chan struct{}
	users   int // its fetch, the prefetcher's map and the reads; the last one recycles data
}

func (p *prefetcher) ReadAt(buf []byte, offset int64) (n int, err error) {
	end := min(offset+int64(len(buf)), p.size)
	if offset < 0 || offset >= end {
		return p.Object.ReadAt(buf, offset)
	}
	blocks := p.take(offset, end)
	defer p.release(blocks...)
	for _, b := range blocks {
		if <-b.arrived; b.err != nil {
			return n, b.err
		}
		n += copy(buf[n:], b.data[(offset+int64(n))%p.blockSize:])
	}
	if offset+int64(n) < end {
		rest, err := p.Object.ReadAt(buf[n:], offset+int64(n))
		return n + rest, err
	}
	if n < len(buf) {
		return n, io.EOF
	}
	return n, nil
}

// take returns the blocks that a range starts with, and fetches those that follow it.
func (p *prefetcher) take(start, end int64) (taken []*block) {
	p.mu.Lock()
	defer p.mu.Unlock()
	first, last := start/p.blockSize, (end-1)/p.blockSize
	if first > p.next { // as for a footer
		return nil
	}
	p.fetchUpTo(min(last, first+p.ahead) + p.ahead)
	for i := first; i <= last && p.blocks[i] != nil; i++ {
		p.blocks[i].users++
		taken = append(taken, p.blocks[i])
	}
	p.next = max(p.next, last) // the caller reads the rest of a long range itself
	for i, b := range p.blocks {
		isFinished := i >= first && min((i+1)*p.blockSize, p.size) <= end
		if isFinished || i < first-p.ahead {
			delete(p.blocks, i)
			b.release()
		}
	}
	return taken
}

func (p *prefetcher) fetchUpTo(limit int64) {
	for ; p.next < limit && p.next*p.blockSize < p.size; p.next++ {
		offset := p.next * p.blockSize
		b := &block{data: memory.Buffer(int(min(p.blockSize, p.size-offset))), arrived: make(chan struct{}), users: 2}
		p.blocks[p.next] = b
		go func() {
			_, b.err = io.ReadFull(io.NewSectionReader(p.Object, offset, int64(len(b.data))), b.data)
			close(b.arrived)
			p.release(b)
		}()
	}
}

func (p *prefetcher) release(blocks ...*block) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, b := range blocks {
		b.release()
	}
}

func (b *block) release() {
	b.users--
	if b.users == 0 {
		memory.Recycle(b.data)
	}
}

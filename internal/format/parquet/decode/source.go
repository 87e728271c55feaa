package decode

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"sync"

	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/skeplake/skep/internal/data/column"
)

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
	trailerSize    = 8 // the footer's length, then the magic

	smallFile   = 256 << 10 // read whole, in one request
	footerGuess = 64 << 10
	smallFooter = 4 << 10
	maxFooter   = 512 << 20

	smallGroup = 256 << 10
	runSize    = 2 << 20
)

// padding is the spare capacity of every buffer here, which lets the hot loops
// read and write whole words past the end of their data.
const padding = 128

// pool is shared so that a scan of many small files reuses its buffers too.
var pool column.Pool

func allocate(size int) []byte { return pool.Allocate(size + padding)[:size] }

// share makes an allocated buffer return to the pool on its last Release.
func share(buf []byte) *memory.Buffer { return memory.NewBufferWithAllocator(buf, &pool) }

// source is the bytes of a file.
type source struct {
	r         io.ReaderAt
	dataEnd   int64  // where the footer starts
	tail      []byte // the end of the file, already read
	tailStart int64
	isLocal   bool // see [File.MarkLocal]

	mu   sync.Mutex
	runs [2]window // the latest, since groups on both sides of a boundary may be under way
}

// MarkLocal says that a read of the file costs little besides its bytes, unlike a request to a bucket.
// Pages are then read shortly before they are decoded, into memory that is reused. Call it before any read.
func (f *File) MarkLocal() { f.source.isLocal = true }

// readFooter first reads the last guess bytes, or all if there are fewer.
func (s *source) readFooter(size, guess int64) ([]byte, error) {
	if size < int64(len(magic))+trailerSize {
		return nil, corruptf("it has only %d bytes", size)
	}
	if err := s.keepTail(max(size-guess, 0), size); err != nil {
		return nil, err
	}
	trailer := s.tail[len(s.tail)-trailerSize:]
	length := int64(binary.LittleEndian.Uint32(trailer))
	s.dataEnd = size - trailerSize - length
	switch {
	case string(trailer[4:]) == encryptedMagic:
		return nil, errEncrypted
	case string(trailer[4:]) != magic:
		return nil, corruptf("it does not end in %s, so it is cut short or in another format", magic)
	case s.dataEnd < int64(len(magic)) || length > maxFooter:
		return nil, corruptf("it declares a footer of %d bytes", length)
	case s.dataEnd < s.tailStart:
		if err := s.keepTail(s.dataEnd, size); err != nil {
			return nil, err
		}
	}
	return s.tail[s.dataEnd-s.tailStart:][:length], nil
}

// isWhole reports whether all of the file is in memory.
func (s *source) isWhole() bool { return s.tailStart == 0 }

func (s *source) keepTail(start, end int64) error {
	s.tail, s.tailStart = make([]byte, end-start, end-start+padding), start
	return s.readFull(s.tail, start)
}

func (s *source) readFull(buf []byte, offset int64) error {
	n, err := s.r.ReadAt(buf, offset)
	switch {
	case n == len(buf):
		return nil
	case err == nil || errors.Is(err, io.EOF):
		return corruptf("it ends at byte %d, before its stated size", offset+int64(n))
	default:
		return err
	}
}

// window is a stretch of the file in memory.
type window struct {
	buf   *memory.Buffer
	start int64
}

// from returns the bytes that w has from offset on.
func (w window) from(offset int64) []byte {
	if w.buf == nil || offset < w.start || offset-w.start > int64(w.buf.Len()) {
		return nil
	}
	return w.buf.Bytes()[offset-w.start:]
}

func (w window) release() {
	if w.buf != nil {
		w.buf.Release()
	}
}

// load returns a window on the range from start to end, whose first bytes are known already.
func (s *source) load(start, end int64, known []byte) (window, error) {
	if start >= s.tailStart {
		return window{memory.NewBufferBytes(s.tail[:s.dataEnd-s.tailStart]), s.tailStart}, nil
	}
	buf := allocate(int(end - start))
	n := copy(buf, known)
	if err := s.readFull(buf[n:], start+int64(n)); err != nil {
		return window{}, err
	}
	return window{share(buf), start}, nil
}

// span is a range of the file.
type span struct{ start, end int64 }

// extent is the range that has all the group's values. Without any it is zero.
func (g *rowGroup) extent() span {
	all := span{start: math.MaxInt64}
	for _, c := range g.chunks {
		if c.values > 0 {
			all = span{min(all.start, c.start), max(all.end, c.start+c.size)}
		}
	}
	return span{min(all.start, all.end), all.end}
}

// joinSmallGroups puts neighbouring small row groups in runs, each to be read in one request.
func joinSmallGroups(groups []rowGroup) {
	var run *span
	for i, group := range groups {
		own := group.extent()
		switch {
		case own.end == 0 || own.end-own.start > smallGroup:
			run = nil
		case run != nil && own.start >= run.end && own.end-run.start <= runSize:
			run.end = own.end
		default:
			run = &own
		}
		groups[i].run = run
	}
}

// loadRun returns a window on a run. Since groups share it, it belongs to the garbage collector.
func (s *source) loadRun(run span) (window, error) {
	if run.start >= s.tailStart {
		return s.load(run.start, run.end, nil)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range s.runs {
		if int64(len(w.from(run.start))) == run.end-run.start {
			return w, nil
		}
	}
	buf := make([]byte, run.end-run.start, run.end-run.start+padding)
	if err := s.readFull(buf, run.start); err != nil {
		return window{}, err
	}
	s.runs = [2]window{{memory.NewBufferBytes(buf), run.start}, s.runs[0]}
	return s.runs[0], nil
}

// Package cells is what the readers of text share: it cuts a file into chunks
// of whole rows, holds a chunk's fields as a grid, and turns the grid's columns
// into Arrow arrays.
package cells

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/skeplake/skep/internal/data/column"
)

// Limits on input.
const (
	MaxColumns   = 10_000
	MaxFieldSize = 64 << 20
	MaxRowSize   = 2 * MaxFieldSize
)

// Refusals at the limits.
var (
	ErrFieldSize = errors.New("a field may hold at most 64 MiB")
	ErrTooWide   = errors.New("there may be at most 10,000 columns")
)

// ChunkSize is the usual size of a chunk: small enough to be parsed from a core's cache.
const ChunkSize = 1 << 20

// padding is how far past the end of a field a parser may load bytes.
const padding = 64

// Chunk is a run of whole rows.
type Chunk struct {
	Data        []byte
	File        string
	Line        int64 // of Data[0], from 1
	First, Last bool  // in the file
	Skipped     Skipped
	// SetAside, if not nil, is given each malformed row whose end is known, and the parser goes on with the
	// next row unless it returns an error. The text has no last line break, and is valid during the call.
	// The call may come before the grid that holds the rows above.
	SetAside func(text []byte, fault *Error) error

	pool *column.Pool
	// The last answer of LineAt, from which the next is counted.
	countedTo    int
	countedLines int64
}

// Skipped counts the rows that a parser left out.
type Skipped struct {
	Empty     Tally // as wide as the header, so that they may be rows of NULLs
	Headers   Tally // the header again
	Summaries Tally // totals, units and the like
}

// Tally counts rows of a file, and knows the line of the first.
type Tally struct{ Count, FirstLine int64 }

// Add counts the row at chunk.Data[offset]. Rows are added in order.
func (t *Tally) Add(chunk *Chunk, offset int) {
	if t.Count == 0 {
		t.FirstLine = chunk.LineAt(offset)
	}
	t.Count++
}

// Merge adds the rows of another chunk.
func (t *Tally) Merge(other Tally) {
	if t.Count == 0 || other.Count > 0 && other.FirstLine < t.FirstLine {
		t.FirstLine = other.FirstLine
	}
	t.Count += other.Count
}

// Release gives the chunk's memory back.
func (c *Chunk) Release() {
	c.pool.Free(c.Data)
	c.Data = nil
}

// Footprint is about the most memory that it takes to make batches of the chunk's rows,
// which will have width columns: the chunk, a grid and a batch.
func (c *Chunk) Footprint(width int) int64 {
	return int64(cap(c.Data)) + parsingFootprint(len(c.Data), width)
}

// UsualFootprint is [Chunk.Footprint] for a full chunk of rows that are not unusually long.
func UsualFootprint(width int) int64 {
	return int64(capacityFor(ChunkSize)) + parsingFootprint(ChunkSize, width)
}

func parsingFootprint(size, width int) int64 {
	const perField = 8 + 8 // a span, and a value or an offset
	fields := min(size, RowLimit(width)) * max(width, 1)
	return int64(size + fields*perField)
}

// LineAt returns the line of the file that holds Data[offset].
func (c *Chunk) LineAt(offset int) int64 {
	if offset > 0 && bytes.HasPrefix(c.Data[offset-1:], []byte("\r\n")) {
		offset++ // or the two halves would count as a line each
	}
	if offset < c.countedTo {
		c.countedLines -= CountLines(c.Data[offset:c.countedTo])
	} else {
		c.countedLines += CountLines(c.Data[c.countedTo:offset])
	}
	c.countedTo = offset
	return c.Line + c.countedLines
}

// Errorf reports a fault at Data[offset].
func (c *Chunk) Errorf(offset int, format string, args ...any) *Error {
	return &Error{Place: Place{File: c.File, Line: c.LineAt(offset)}, Err: fmt.Errorf(format, args...)}
}

// CountLines counts LF, CRLF and lone CR.
func CountLines(data []byte) int64 {
	lines := bytes.Count(data, []byte{'\n'})
	for {
		at := bytes.IndexByte(data, '\r')
		if at < 0 {
			return int64(lines)
		}
		if data = data[at+1:]; len(data) == 0 || data[0] != '\n' {
			lines++
		}
	}
}

// Cut returns the length of a prefix of data that holds only whole rows, or 0
// if it knows none. Data starts at a row, or at the top of the file if first.
type Cut func(data []byte, first bool) int

// CutLines is the [Cut] for rows that are lines.
func CutLines(data []byte, _ bool) int {
	data = bytes.TrimSuffix(data, []byte{'\r'}) // an LF may follow
	end := len(data)
	for end > 0 && data[end-1] != '\n' && data[end-1] != '\r' {
		end--
	}
	return end
}

// Splitter cuts a file into chunks.
type Splitter struct {
	File   string
	Reader io.Reader
	Cut    Cut
	Size   int // of a chunk, unless a row needs more
	Pool   *column.Pool
	Lines  int64 // before the next chunk

	rest           []byte // read, but in no chunk yet
	started, ended bool
}

// Next returns the next chunk, or io.EOF. Even an empty file has one.
func (s *Splitter) Next() (*Chunk, error) {
	if s.ended {
		return nil, io.EOF
	}
	chunk := &Chunk{File: s.File, Line: s.Lines + 1, First: !s.started, pool: s.Pool}
	s.started = true
	data := s.rest
	for size := len(data) + s.Size - min(len(data), s.Size/2); ; size = min(2*size, MaxRowSize+s.Size) {
		grown := s.Pool.Allocate(capacityFor(size))[:len(data)]
		copy(grown, data)
		chunk.Release()
		var err error
		if data, err = s.fill(grown, size); err != nil {
			return nil, &Error{Place: Place{File: s.File}, Err: err}
		}
		chunk.Data, chunk.Last = data, s.ended
		if s.ended {
			return chunk, nil
		}
		// Keeping a byte back makes sure that the last row is in the last chunk.
		if end := s.Cut(data[:len(data)-1], chunk.First); end > 0 {
			chunk.Data, s.rest = data[:end], append(s.rest[:0], data[end:]...)
			s.Lines += CountLines(chunk.Data)
			return chunk, nil
		}
		if size > MaxRowSize {
			return nil, chunk.Errorf(0, "the row does not end within %d MiB, and a field may hold at most %d MiB; is a quote left open?",
				MaxRowSize>>20, MaxFieldSize>>20)
		}
	}
}

// capacityFor leaves room behind an ordinary chunk for the unescaped text of its fields.
func capacityFor(size int) int { return size + min(size, 4*ChunkSize) + padding }

func (s *Splitter) fill(data []byte, size int) ([]byte, error) {
	for len(data) < size && !s.ended {
		n, err := s.Reader.Read(data[len(data):size])
		data, s.ended = data[:len(data)+n], err == io.EOF
		if err != nil && !s.ended {
			return nil, err
		}
	}
	return data, nil
}

// Lines yields the start and end of each line of data, without its line break.
func Lines(data []byte) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		nextLF, nextCR := -1, -1
		for start := 0; start < len(data); {
			if nextLF < start {
				nextLF = indexOrEnd(data, start, '\n')
			}
			if nextCR < start {
				nextCR = indexOrEnd(data, start, '\r')
			}
			end := min(nextLF, nextCR)
			if !yield(start, end) {
				return
			}
			if start = end + 1; start == nextLF {
				start++
			}
		}
	}
}

func indexOrEnd(data []byte, from int, c byte) int {
	if at := bytes.IndexByte(data[from:], c); at >= 0 {
		return from + at
	}
	return len(data)
}

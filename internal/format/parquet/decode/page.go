package decode

import (
	"errors"
	"hash/crc32"

	arrowmemory "github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/parquet-go/parquet-go/format"

	"github.com/skeplake/skep/internal/memory"
)

const (
	maxPageSize   = 1 << 30
	headerGuess   = 1 << 10
	maxPageHeader = 256 << 20 // its statistics may hold two whole values
)

// page is one page of a column chunk.
type page struct {
	kind                                   format.PageType
	size, uncompressed                     int
	checksum                               int64
	count                                  int // of values, NULLs included
	encoding                               format.Encoding
	repetitionEncoding, definitionEncoding format.Encoding // of a version 1 page
	// A version 2 page starts with its levels, which are never compressed.
	repetitionSize, definitionSize int
	storedRaw                      bool

	offset     int64
	body       []byte
	owner      *arrowmemory.Buffer // of body
	isExpanded bool                // body was decompressed, into a buffer of its own
	file       *memory.TempFile    // the content of a large page, whose body is then at most its levels
	ready      chan error          // set if it is being opened in the background
}

func parsePageHeader(t *thrift) *page {
	p := &page{kind: absent, size: absent, uncompressed: absent, checksum: absent, count: absent}
	t.fields(func(id int) {
		switch id {
		case 1:
			p.kind = format.PageType(t.int())
		case 2:
			p.uncompressed = t.int()
		case 3:
			p.size = t.int()
		case 4:
			p.checksum = int64(uint32(t.int64()))
		case 5, 7, 8:
			t.fields(func(inner int) { p.parseDetail(t, id, inner) })
		}
	})
	levels := p.repetitionSize + p.definitionSize
	if p.kind < format.DataPage || p.kind > format.DataPageV2 || p.count < 0 && p.kind != format.IndexPage ||
		min(p.repetitionSize, p.definitionSize) < 0 || levels > min(p.size, p.uncompressed) {
		t.fail(errThriftMalformed)
	}
	return p
}

// parseDetail reads a field of a DataPageHeader (5), DictionaryPageHeader (7) or DataPageHeaderV2 (8).
func (p *page) parseDetail(t *thrift, header, id int) {
	switch [2]int{header, id} {
	case [2]int{header, 1}:
		p.count = t.int()
	case [2]int{5, 2}, [2]int{7, 2}, [2]int{8, 4}:
		p.encoding = format.Encoding(t.int())
	case [2]int{5, 3}:
		p.definitionEncoding = format.Encoding(t.int())
	case [2]int{5, 4}:
		p.repetitionEncoding = format.Encoding(t.int())
	case [2]int{8, 5}:
		p.definitionSize = t.int()
	case [2]int{8, 6}:
		p.repetitionSize = t.int()
	case [2]int{8, 7}:
		p.storedRaw = !t.bool()
	}
}

func (p *page) holdsRows() bool { return p.kind == format.DataPage || p.kind == format.DataPageV2 }

// open checks the page's checksum and decompresses its body.
func (p *page) open(codec format.CompressionCodec) (err error) {
	defer ErrCorrupt.Recover(&err)
	if p.file != nil { // it was opened as it was read
		return nil
	}
	if p.checksum != absent && int64(crc32.ChecksumIEEE(p.body)) != p.checksum {
		return p.checksumError()
	}
	levels := p.repetitionSize + p.definitionSize
	if codec == format.Uncompressed || p.storedRaw {
		return nil
	}
	if p.uncompressed == levels {
		p.body = p.body[:levels]
		return nil
	}
	body, err := decompress(codec, p.body[:levels], p.body[levels:], p.uncompressed)
	if err != nil {
		return err
	}
	p.owner.Release()
	p.body, p.owner, p.isExpanded = body, share(body), true
	return nil
}

func (p *page) checksumError() error {
	return corruptf("the page at byte %d fails its checksum", p.offset)
}

func (p *page) release() {
	if p == nil {
		return
	}
	if p.owner != nil {
		p.owner.Release()
	}
	_ = p.file.Close()
}

// pageReader reads the pages of one column chunk in order.
type pageReader struct {
	source    *source
	chunk     *chunk
	window    window
	preloaded bool // the window is shared with other columns
	readSize  int64
	onePage   int64 // see limits
	offset    int64
	values    int64 // in the pages read so far

	ahead int // how many pages to open in the background
	queue []*page
}

func newPageReader(s *source, c *chunk) pageReader {
	return pageReader{source: s, chunk: c, offset: c.start, readSize: runSize, onePage: maxPageSize}
}

// next returns an opened page for the caller to release. The chunk must have values left.
func (r *pageReader) next() (*page, error) {
	for len(r.queue) <= r.ahead && r.values < r.chunk.values {
		p, err := r.read()
		if err != nil {
			return nil, err
		}
		if int64(p.uncompressed*r.ahead) > r.onePage {
			r.ahead = 0
		}
		if r.ahead > 0 {
			p.ready = make(chan error, 1)
			go func() { p.ready <- p.open(r.chunk.codec) }()
		}
		r.queue = append(r.queue, p)
	}
	p := r.queue[0]
	r.queue = append(r.queue[:0], r.queue[1:]...)
	var err error
	if p.ready != nil {
		err = <-p.ready
	} else {
		err = p.open(r.chunk.codec)
	}
	if err != nil {
		p.release()
		return nil, err
	}
	return p, nil
}

func (r *pageReader) read() (*page, error) {
	// A page may reach past the chunk's stated end, which old writers put too early, but not start there.
	if r.offset >= r.chunk.start+r.chunk.size {
		return nil, corruptf("its pages hold %d of %d values", r.values, r.chunk.values)
	}
	p, err := r.readHeader()
	if err != nil {
		return nil, err
	}
	if p.holdsRows() {
		r.values += int64(p.count)
	}
	switch {
	case r.values > r.chunk.values:
		return nil, corruptf("its pages hold more than %d values", r.chunk.values)
	case int64(p.size) > r.source.dataEnd-r.offset || p.uncompressed > maxPageSize:
		return nil, corruptf("the page at byte %d declares an impossible size", p.offset)
	}
	if r.isLarge(p) {
		if err := r.openLarge(p); err != nil {
			p.release()
			return nil, err
		}
		r.offset += int64(p.size)
		return p, nil
	}
	data, err := r.peek(p.size)
	if err != nil {
		return nil, err
	}
	r.offset += int64(p.size)
	p.body, p.owner = data[:p.size], r.window.buf
	p.owner.Retain()
	return p, nil
}

func (r *pageReader) readHeader() (*page, error) {
	for need := 1; ; {
		data, err := r.peek(need)
		if err != nil {
			return nil, err
		}
		t := &thrift{data: data, kind: thriftStruct}
		p := parsePageHeader(t)
		if t.err == nil {
			p.offset = r.offset
			r.offset += int64(len(data) - len(t.data))
			return p, nil
		}
		if !errors.Is(t.err, errThriftShort) || len(data) > maxPageHeader || r.offset+int64(len(data)) >= r.source.dataEnd {
			return nil, corruptf("cannot read the page header at byte %d: %w", r.offset, t.err)
		}
		need = 2*len(data) + headerGuess
	}
}

// peek returns at least need bytes from the current offset, or all up to the footer.
func (r *pageReader) peek(need int) ([]byte, error) {
	known := r.window.from(r.offset)
	if len(known) >= need {
		return known, nil
	}
	end := min(r.offset+int64(need)+r.readSize, r.chunk.start+r.chunk.size)
	end = min(max(end, r.offset+int64(need)), r.source.dataEnd)
	w, err := r.source.load(r.offset, end, known)
	if err != nil {
		return nil, err
	}
	r.window.release()
	r.window, r.preloaded = w, false
	return w.from(r.offset), nil
}

// held is the bytes that the reader has in memory, with the current page and without a shared window.
func (r *pageReader) held(current *page) int64 {
	var size int64
	if r.window.buf != nil && !r.preloaded {
		size += int64(r.window.buf.Len())
	}
	if current != nil && current.owner != r.window.buf {
		size += int64(len(current.body))
	}
	for _, p := range r.queue {
		if p.file == nil {
			size += int64(p.uncompressed)
		}
	}
	return size
}

func (r *pageReader) close() {
	for _, p := range r.queue {
		if p.ready != nil {
			<-p.ready
		}
		p.release()
	}
	r.window.release()
	r.window, r.queue = window{}, nil
}

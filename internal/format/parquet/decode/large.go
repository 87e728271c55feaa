package decode

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"

	"github.com/parquet-go/parquet-go/format"

	"github.com/skeplake/skep/internal/memory"
)

// Writers make pages of 100 MB and more when values are long: pyarrow looks at a page's size once
// in 1,024 values, and DuckDB and fastparquet put all of a row group's values in one if they can.
// Such a large page is decompressed into a temporary file, and its values are read from there.

const largePageBuffer = 64 << 10

// isLarge reports whether a page is too large for memory, and can be decoded from a file.
func (r *pageReader) isLarge(p *page) bool {
	switch {
	case int64(max(p.size, p.uncompressed)) <= r.onePage || !canStream(r.chunk.codec):
		return false
	case p.kind == format.DictionaryPage:
		return r.chunk.physical == format.ByteArray // a read for each number would take too long
	default:
		return p.holdsRows() && p.encoding == format.Plain && r.chunk.physical != format.Boolean
	}
}

// openLarge is [page.open] for a large page whose body starts at r.offset.
func (r *pageReader) openLarge(p *page) (err error) {
	if p.file, err = memory.NewTempFile(""); err != nil {
		return fmt.Errorf("make room for a large page: %w", err)
	}
	codec := r.chunk.codec
	if codec == format.Uncompressed || p.storedRaw {
		codec, p.uncompressed = format.Uncompressed, p.size
	}
	stored := &storedBody{source: r.source, offset: r.offset, end: r.offset + int64(p.size)}
	body := bufio.NewReaderSize(stored, int(r.onePage/4))
	levels := p.repetitionSize + p.definitionSize
	if _, err = io.CopyN(p.file, body, int64(levels)); err == nil && p.uncompressed > levels {
		err = decompressStream(codec, p.file, levels, body, p.uncompressed-levels)
	}
	if _, local := errors.AsType[*fs.PathError](err); local {
		return err
	}
	_, _ = io.Copy(io.Discard, body) // for the checksum; stored keeps the error
	switch {
	case stored.err != nil:
		return stored.err
	case p.checksum != absent && int64(stored.checksum) != p.checksum:
		return p.checksumError()
	case err != nil:
		return undecompressable(codec, err)
	}
	return nil
}

// storedBody reads a page's body from its file. It keeps a failure, which a codec would report as damage.
type storedBody struct {
	source      *source
	offset, end int64
	checksum    uint32
	err         error
}

func (b *storedBody) Read(buf []byte) (int, error) {
	if b.offset == b.end || b.err != nil {
		return 0, io.EOF
	}
	buf = buf[:min(int64(len(buf)), b.end-b.offset)]
	if b.err = b.source.readFull(buf, b.offset); b.err != nil {
		return 0, io.EOF
	}
	b.offset += int64(len(buf))
	b.checksum = crc32.Update(b.checksum, crc32.IEEETable, buf)
	return len(buf), nil
}

// loadLevels reads the levels of a large page, which come before its values, into its body.
func (p *page) loadLevels(repetitionWidth, definitionWidth int) error {
	size := p.repetitionSize + p.definitionSize
	for i, encoding := range [...]format.Encoding{p.repetitionEncoding, p.definitionEncoding} {
		switch width := [...]int{repetitionWidth, definitionWidth}[i]; {
		case width == 0 || p.kind == format.DataPageV2:
		case encoding == format.RLE:
			var length [4]byte
			if _, err := p.file.ReadAt(length[:], int64(size)); err != nil {
				return valuesShort(err)
			}
			size += len(length) + int(binary.LittleEndian.Uint32(length[:]))
		default:
			size += (p.count*width + 7) / 8
		}
	}
	if size > p.uncompressed {
		return errValuesShort
	}
	p.body = allocate(size)
	p.owner = share(p.body)
	_, err := p.file.ReadAt(p.body, 0)
	return err
}

// largeValues reads the PLAIN values of a large page.
type largeValues struct {
	r    *bufio.Reader
	left int // bytes
}

func (p *page) largeValues() *largeValues {
	size := p.uncompressed - len(p.body)
	values := io.NewSectionReader(p.file, int64(len(p.body)), int64(size))
	return &largeValues{bufio.NewReaderSize(values, largePageBuffer), size}
}

func (d *largeValues) decode(out *values, n int) error {
	if out.width > 0 {
		_, err := io.ReadFull(d.r, out.extend(n))
		return valuesShort(err)
	}
	for range n {
		size, err := d.nextSize()
		if err != nil {
			return err
		}
		if _, err := io.ReadFull(d.r, out.grow(size)); err != nil {
			return err
		}
		out.extendEnds(1)[0] = int32(len(out.data))
	}
	return nil
}

// nextSize reads the length of a byte array, whose bytes the caller must then read or discard.
func (d *largeValues) nextSize() (int, error) {
	prefix, err := d.r.Peek(4)
	if err != nil {
		return 0, valuesShort(err)
	}
	size := int(binary.LittleEndian.Uint32(prefix))
	if d.left -= len(prefix) + size; d.left < 0 {
		return 0, errValuesShort
	}
	_, err = d.r.Discard(len(prefix))
	return size, err
}

// eachSize passes on the lengths of up to count byte arrays. Like padding after the last, damage just ends them.
func (d *largeValues) eachSize(count int, use func(size int)) error {
	for range count {
		size, err := d.nextSize()
		if errors.Is(err, errValuesShort) {
			return nil
		}
		if err == nil {
			_, err = d.r.Discard(size)
		}
		if err != nil {
			return err
		}
		use(size)
	}
	return nil
}

// newLargeDictionary takes over the file of a large page of byte arrays. Its offsets are those of their lengths.
func newLargeDictionary(p *page) (*dictionary, error) {
	d := &dictionary{values: newValues(0, p.count, 0)}
	err := p.largeValues().eachSize(p.count, func(size int) {
		start := d.offsets[d.count]
		d.extendEnds(1)[0] = start + 4 + int32(size)
		d.longest = max(d.longest, size)
	})
	if err == nil && d.count < p.count {
		err = errValuesShort
	}
	d.file, p.file = p.file, nil
	return d, err
}

// readPicks is [dictionary.gatherBytes] for a large dictionary.
func (d *dictionary) readPicks(out *values, picks []int32) error {
	for _, pick := range picks {
		if uint(pick) >= uint(d.count) {
			return errIndex
		}
		start, end := d.offsets[pick]+4, d.offsets[pick+1]
		if _, err := d.file.ReadAt(out.grow(int(end-start)), int64(start)); err != nil {
			return err
		}
		out.extendEnds(1)[0] = int32(len(out.data))
	}
	return nil
}

// valuesShort names an early end of a large page for what it is, and passes other errors on.
func valuesShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errValuesShort
	}
	return err
}

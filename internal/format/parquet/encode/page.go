package encode

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math/bits"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"

	"github.com/skeplake/skep/internal/data/flat"
	"github.com/skeplake/skep/internal/format/parquet/snappy"
)

// A data page ends at whichever limit comes first, but never within a row.
const (
	pageEntries = 32 << 10
	pageBytes   = 512 << 10
)

// pageInfo is what a page's header says, and where its content lies in the chunk.
type pageInfo struct {
	encoding        format.Encoding
	entries, values int32
	start, end      int32
}

// valueAppender adds a range of a chunk's values to a page.
type valueAppender func(page []byte, from, to int) []byte

// dataPages cuts the entries of c, of which that many are values, into pages.
func (e *Encoder) dataPages(c *flat.Column, encoding format.Encoding, values int, appendValues valueAppender) {
	entries := max(len(c.Definition), values)
	hasText := e.width == 0 && encoding != plainDictionary && encoding != format.RLEDictionary
	for first, from := 0, 0; first < entries; {
		size := min(pageEntries, entries-first)
		end, count := e.cut(c, first, size)
		for hasText && size > 1 && count > 0 && len(c.Values.Bytes(from, from+count)) > pageBytes {
			size /= 2
			end, count = e.cut(c, first, size)
		}
		page := e.appendLevels(e.page[:0], c.Repetition, e.leaf.MaxRepetition, first, end)
		page = e.appendLevels(page, c.Definition, e.leaf.MaxDefinition, first, end)
		e.page = appendValues(page, from, from+count)
		info := pageInfo{encoding: encoding, entries: int32(end - first), values: int32(count)}
		e.writePage(format.DataPage, len(page), info)
		first, from = end, from+count
	}
	e.out.rows += c.Rows
	e.out.entries += entries
}

// cut returns the end of a page that starts at an entry and takes the rows of the next size entries,
// and how many values it has.
func (e *Encoder) cut(c *flat.Column, first, size int) (end, values int) {
	end = first + size
	if len(c.Repetition) > 0 {
		restOfRow, _, _ := bytes.Cut(c.Repetition[end:], []byte{0})
		end += len(restOfRow)
	}
	if len(c.Definition) == 0 {
		return end, end - first
	}
	return end, bytes.Count(c.Definition[first:end], []byte{byte(e.leaf.MaxDefinition)})
}

// appendLevels adds a range of levels that go up to top. If none are given, they are all top.
func (e *Encoder) appendLevels(page, levels []byte, top, from, to int) []byte {
	if top == 0 {
		return page
	}
	start, count := len(page), uint64(to-from)
	page = append(page, 0, 0, 0, 0) // for the size
	switch {
	case len(levels) == 0:
		page = append(binary.AppendUvarint(page, count<<1), byte(top))
	case bytes.Equal(levels[from:to-1], levels[from+1:to]):
		page = append(binary.AppendUvarint(page, count<<1), levels[from])
	case top == 1:
		page = appendBits(binary.AppendUvarint(page, (count+7)/8<<1|1), levels[from:to])
	default:
		e.runs, _ = runsUpTo(top).EncodeLevels(e.runs, levels[from:to]) // fails only for a width above 8
		page = append(page, e.runs...)
	}
	binary.LittleEndian.PutUint32(page[start:], uint32(len(page)-start-4))
	return page
}

// runsUpTo is Parquet's mix of runs and bit-packing, for numbers from 0 to top.
func runsUpTo(top int) *rle.Encoding { return &rle.Encoding{BitWidth: max(1, bits.Len(uint(top)))} }

// appendBits packs bytes that are 0 or 1.
func appendBits(dst, flags []byte) []byte {
	const collect = 0x0102040810204080 // moves the low bit of byte k to bit 56+k
	for ; len(flags) >= 8; flags = flags[8:] {
		dst = append(dst, byte(binary.LittleEndian.Uint64(flags)*collect>>56))
	}
	if len(flags) > 0 {
		var last [8]byte
		copy(last[:], flags)
		return appendBits(dst, last[:])
	}
	return dst
}

// writePage compresses e.page, which starts with levelBytes of levels, and adds it to the chunk after its PageHeader.
func (e *Encoder) writePage(kind format.PageType, levelBytes int, info pageInfo) {
	page, choice := snappy.Page{Data: e.page, Start: levelBytes, Width: e.width}, &e.choice.plain
	if kind == format.DictionaryPage {
		choice = &e.choice.dictionary
	} else if info.encoding != format.Plain {
		page.Start, choice = len(e.page), &e.choice.other
	}
	e.compressed = e.compressor.compress(e.compressed, e.schema.codec, page, choice)

	const headerRoom = 48
	m := compact{data: flat.Grow(e.out.data, headerRoom+len(e.compressed))}
	m.begin()
	m.i32(1, int32(kind))
	m.i32(2, int32(len(e.page)))
	m.i32(3, int32(len(e.compressed)))
	m.i32(4, int32(crc32.ChecksumIEEE(e.compressed)))
	if kind == format.DataPage {
		m.beginField(5)
	} else {
		m.beginField(7)
	}
	m.i32(1, info.entries)
	m.i32(2, int32(info.encoding))
	if kind == format.DataPage {
		m.i32(3, int32(format.RLE)) // of definition levels
		m.i32(4, int32(format.RLE)) // of repetition levels
	}
	m.end()
	m.end()

	e.out.encodings |= 1 << info.encoding
	e.out.uncompressed += len(m.data) - len(e.out.data) + len(e.page)
	info.start, info.end = int32(len(m.data)), int32(len(m.data)+len(e.compressed))
	m.data = append(m.data, e.compressed...)
	e.out.data = m.data
	e.pages = append(e.pages, info)
}

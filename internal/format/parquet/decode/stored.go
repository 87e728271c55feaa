package decode

import (
	"hash/crc32"
	"maps"
	"reflect"

	"github.com/parquet-go/parquet-go/format"
)

// This file gives out column chunks as they are stored, for copying into another file.

// IsLike reports whether skep wrote both files, with the same schema and calendar.
func (f *File) IsLike(other *File) bool {
	return f.bySkep && other.bySkep &&
		maps.Equal(f.calendarKeys, other.calendarKeys) && reflect.DeepEqual(f.elements, other.elements)
}

// GroupSize is how many bytes of the file a row group spans.
func (f *File) GroupSize(group int) int64 {
	extent := f.groups[group].extent()
	return extent.end - extent.start
}

// LoadedGroup is a file of one row group, whose bytes are in memory until Release.
type LoadedGroup struct{ *File }

// LoadGroup reads a row group in one request.
func (f *File) LoadGroup(group int) (LoadedGroup, error) {
	extent, only := f.groups[group].extent(), f.groups[group]
	data := allocate(int(extent.end - extent.start))
	if err := f.source.readFull(data, extent.start); err != nil {
		return LoadedGroup{}, err
	}
	loaded := &File{footer: f.footer, tree: f.tree, byID: f.byID}
	loaded.source = source{r: f.source.r, tail: data, tailStart: extent.start, dataEnd: extent.end}
	only.run = nil
	loaded.groups = []rowGroup{only}
	return LoadedGroup{loaded}, nil
}

// Release gives up the bytes, and with them those of the chunks.
func (g LoadedGroup) Release() { pool.Free(g.source.tail) }

// StoredChunk is a column chunk as its file has it.
type StoredChunk struct {
	Data           []byte
	Codec          format.CompressionCodec
	Rows, Entries  int
	Encodings      uint32 // a bit for each that its pages have
	DictionarySize int    // of the first page, if that is a dictionary
	Uncompressed   int
	Nulls          int64
	Min, Max       []byte // nil if the footer has none
}

// Chunk returns the chunk of a leaf, if it has a count of NULLs and consists of version 1 pages that pass their checksums.
func (g LoadedGroup) Chunk(leaf int) (_ StoredChunk, ok bool) {
	group := &g.groups[0]
	c := &group.chunks[leaf]
	s := parseStatistics(c.statistics)
	if c.values == 0 || s.nulls < 0 || s.nulls > c.values {
		return StoredChunk{}, false
	}
	stored := StoredChunk{
		Data: g.source.tail[c.start-g.source.tailStart:][:c.size], Codec: c.codec, Rows: int(group.rows),
		Nulls: s.nulls, Min: s.min, Max: s.max,
	}
	for rest := stored.Data; len(rest) > 0; {
		t := &thrift{data: rest, kind: thriftStruct}
		p := parsePageHeader(t)
		if t.err != nil || p.size > len(t.data) || int64(crc32.ChecksumIEEE(t.data[:p.size])) != p.checksum ||
			p.encoding < 0 || p.encoding >= 32 {
			return StoredChunk{}, false
		}
		header := len(rest) - len(t.data)
		switch {
		case p.kind == format.DataPage:
			stored.Entries += p.count
		case p.kind == format.DictionaryPage && len(rest) == len(stored.Data):
			stored.DictionarySize = header + p.size
		default:
			return StoredChunk{}, false
		}
		stored.Encodings |= 1 << p.encoding
		stored.Uncompressed += header + p.uncompressed
		rest = t.data[p.size:]
	}
	return stored, int64(stored.Entries) == c.values
}

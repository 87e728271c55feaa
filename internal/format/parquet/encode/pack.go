package encode

import (
	"encoding/binary"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/flat"
	"github.com/skeplake/skep/internal/data/stats"
)

const (
	// FewestPageRows is how many rows it takes for [Encoder.Pack] to encode them. Smaller pages compress badly.
	FewestPageRows = 4096
	// sampleStep is how many values of a part's pages there are for each one in its sample.
	sampleStep = 16
)

// form is how a part holds its rows.
type form int32

const (
	asValues form = iota
	asDictionary
	asPages
	asCodes
)

// part is some rows of a chunk that is not complete yet. Packed, it is a sequence of sections, each after
// its size and padded to 4 bytes: pages, the header, and then the other slices that its form has.
type part struct {
	partHeader

	// Unless it has pages: the levels, and the values or else a dictionary and each value's id, as runs. Codes are runs too.
	column flat.Column
	ids    []byte

	// If it has pages.
	pages    []byte
	infos    []pageInfo
	sample   []uint32
	min, max []byte
}

type partHeader struct {
	form                  form
	rows, entries, values int32
	highestCode           int32 // that the codebook had

	// Of the pages.
	plainBytes          int32 // of their values
	uncompressed        int32
	hasBounds, maxIsCut bool
}

// Pack stores some rows of leaf number leaf in out, for a later [Encoder.Encode]. It overwrites c.
//
// It does as much of the encoding as can be done without the rest of the chunk. Values that repeat get a
// dictionary of their own, and values that do not become finished pages. The others stay as they are.
func (e *Encoder) Pack(out *Chunk, leaf int, c flat.Column) error {
	if err := e.begin(out, leaf, &c); err != nil {
		return err
	}
	v := &c.Values
	h := partHeader{rows: int32(c.Rows), entries: int32(c.Entries()), values: int32(v.Rows)}
	e.runs = e.runs[:0]
	if c.Coded {
		h.form, h.highestCode = asCodes, int32(e.codebook.Rows-1)
		e.runs, _ = runsUpTo(e.codebook.Rows-1).EncodeInt32(e.runs, codesOf(&c)) // fails only for a width above 32
		*v = flat.Vector{Offsets: []int32{0}}
	} else if c.Rows >= FewestPageRows && v.Rows > 0 {
		if e.physical == format.Boolean || e.looksDistinct(v) {
			e.packPages(h, &c)
			return nil
		}
		if dictionary, ok := e.tryDictionary(v); ok {
			h.form, *v = asDictionary, dictionary
			e.runs, _ = runsUpTo(v.Rows-1).EncodeInt32(e.runs, e.ids) // fails only for a width above 32
		}
	}
	var offsets []int32
	if v.Width == 0 {
		offsets = v.Offsets
	}
	out.data = appendSections(out.data, nil, bytesOf([]partHeader{h}), c.Definition, c.Repetition)
	out.data = appendSections(out.data, bytesOf(offsets), v.Data, e.runs)
	return nil
}

// looksDistinct reports whether the values repeat so rarely that a whole chunk is unlikely to have a dictionary.
func (e *Encoder) looksDistinct(v *flat.Vector) bool {
	const size, fewRepeats = 1024, 4 // as with 130,000 distinct values
	e.sample = appendSample(e.sample[:0], v, min(size, v.Rows))
	return e.countRepeats(e.sample) < fewRepeats
}

func (e *Encoder) packPages(h partHeader, c *flat.Column) {
	out := e.out
	out.data = append(out.data, 0, 0, 0, 0) // for the size of the pages, which are made in place
	e.valuePages(c)
	binary.LittleEndian.PutUint32(out.data, uint32(len(out.data)-4))
	out.data = padSection(out.data)
	for i := range e.pages {
		e.pages[i].start -= 4
		e.pages[i].end -= 4
	}

	h.form, h.uncompressed = asPages, int32(out.uncompressed)
	h.plainBytes = int32(plainBytes(&c.Values) * float64(h.values))
	h.hasBounds, h.maxIsCut = out.stats.Min != nil, out.stats.MaxIsCut
	var lo, hi []byte
	if h.hasBounds {
		lo, hi = appendBound(nil, e.leaf.Type, out.stats.Min), appendBound(nil, e.leaf.Type, out.stats.Max)
	}
	e.sample = e.sample[:0]
	if e.physical != format.Boolean {
		e.sample = appendSample(e.sample, &c.Values, c.Values.Rows/sampleStep)
	}
	out.data = appendSections(out.data, bytesOf([]partHeader{h}), bytesOf(e.pages), bytesOf(e.sample), lo, hi)
}

func bytesOf[T any](s []T) []byte { return column.Reinterpret[byte](s) }

func appendSections(dst []byte, sections ...[]byte) []byte {
	for _, section := range sections {
		dst = binary.LittleEndian.AppendUint32(flat.Grow(dst, len(section)+8), uint32(len(section)))
		dst = padSection(append(dst, section...))
	}
	return dst
}

func padSection(dst []byte) []byte { return append(dst, "\x00\x00\x00"[:-len(dst)&3]...) }

// unpack returns a part that shares the memory of packed.
func (e *Encoder) unpack(packed []byte) part {
	rest := packed
	next := func() []byte {
		size := int(binary.LittleEndian.Uint32(rest))
		section := rest[4 : 4+size]
		rest = rest[4+size+-size&3:]
		return section
	}
	p := part{pages: next()}
	p.partHeader = column.Reinterpret[partHeader](next())[0]
	if p.form == asPages {
		p.infos, p.sample = column.Reinterpret[pageInfo](next()), column.Reinterpret[uint32](next())
		p.min, p.max = next(), next()
		return p
	}
	p.column = flat.Column{Rows: int(p.rows), Definition: next(), Repetition: next()}
	p.column.Values = e.vector(column.Reinterpret[int32](next()), next())
	p.ids = next()
	return p
}

// vector wraps physical values of the leaf at hand. Only strings need offsets.
func (e *Encoder) vector(offsets []int32, data []byte) flat.Vector {
	if e.width == 0 {
		return flat.Vector{Rows: len(offsets) - 1, Offsets: offsets, Data: data}
	}
	return flat.Vector{Rows: len(data) / e.width, Width: e.width, Data: data}
}

// statsOfPages describes the rows of a part that has pages.
func (e *Encoder) statsOfPages(p *part) stats.Column {
	nulls := int(p.entries - p.values)
	if !p.hasBounds {
		return stats.Column{Nulls: int64(nulls), Counted: true}
	}
	both := slices.Concat(p.min, p.max)
	bounds := e.vector([]int32{0, int32(len(p.min)), int32(len(both))}, both)
	s := e.statsOf(&bounds, nulls)
	s.MaxIsCut = p.maxIsCut
	return s
}

package encode

import (
	"github.com/parquet-go/parquet-go/format"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/flat"
	"github.com/skeplake/skep/internal/data/intern"
	"github.com/skeplake/skep/internal/data/stats"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/parquet/snappy"
)

// Chunk is one leaf of one row group, encoded. It can be encoded into again.
type Chunk struct {
	data           []byte
	rows, entries  int
	encodings      uint32 // a bit for each that its pages have
	dictionarySize int    // of the first page, if that is a dictionary
	uncompressed   int
	stats          stats.Column
}

// Bytes is the chunk as it goes into a file, or what [Encoder.Pack] made.
func (c *Chunk) Bytes() []byte { return c.data }

// Encoder encodes one chunk at a time. Call Reset first.
type Encoder struct {
	schema     *Schema
	compressor compressor
	choices    []leafChoices

	// The chunk at hand.
	leaf     *types.Leaf
	physical format.Type
	width    int
	out      *Chunk
	choice   *leafChoices
	codebook *flat.Vector

	scratch
}

// leafChoices is what the compressor has learned of each kind of page that a leaf has.
type leafChoices struct{ dictionary, plain, other snappy.Choice }

// scratch is the memory that an encoder keeps between chunks.
type scratch struct {
	table            intern.Table
	ids, widened     []int32
	sample           []uint32
	seen             []uint16
	page, compressed []byte
	runs             []byte
	pages            []pageInfo // of the chunk at hand

	parts    []part
	joined   flat.Column
	picks    []int32 // the index of each value in joined.Values, if a part has a dictionary
	expanded flat.Vector

	places []int32 // by code; all are 0 between chunks
	picked flat.Vector
}

// Reset makes e an encoder for the leaves of s, and keeps its memory.
func (e *Encoder) Reset(s *Schema) {
	*e = Encoder{schema: s, compressor: e.compressor, choices: make([]leafChoices, len(s.leaves)), scratch: e.scratch}
}

// Footprint is about how many bytes of memory e keeps, beside [Schema.CodecBytes].
func (e *Encoder) Footprint() int {
	return e.table.Footprint() + e.joined.Footprint() + e.expanded.Footprint() + e.picked.Footprint() +
		4*(cap(e.ids)+cap(e.widened)+cap(e.sample)+cap(e.picks)+cap(e.places)) + 2*cap(e.seen) +
		cap(e.page) + cap(e.compressed) + cap(e.runs)
}

// Trim lets go of the memory that [Encoder.Footprint] counts.
func (e *Encoder) Trim() { e.scratch = scratch{} }

// Encode makes a chunk of leaf number leaf from what [Encoder.Pack] made of its first
// rows, if anything, and from the rest of them. It overwrites rest.
func (e *Encoder) Encode(out *Chunk, leaf int, packed [][]byte, rest flat.Column) error {
	if err := e.begin(out, leaf, &rest); err != nil {
		return err
	}
	switch {
	case len(packed) > 0:
		return e.encodeParts(packed, rest)
	case rest.Coded:
		e.encodeCodes(rest, codesOf(&rest))
	default:
		e.encode(&rest)
	}
	return nil
}

func (e *Encoder) encode(c *flat.Column) {
	if dictionary, ok := e.tryDictionary(&c.Values); ok {
		e.dictionaryPages(c, &dictionary, e.ids)
	} else {
		e.valuePages(c)
	}
}

// begin empties out, and gives the values of c their physical form.
func (e *Encoder) begin(out *Chunk, leaf int, c *flat.Column) error {
	*out = Chunk{data: out.data[:0], stats: stats.OfNulls(0)}
	e.out, e.leaf, e.pages = out, &e.schema.leaves[leaf], e.pages[:0]
	e.choice = &e.choices[leaf]
	e.physical, e.width = physicalType(e.leaf.Type)
	if e.codebook = c.Codebook; c.Coded {
		return nil
	}
	return e.toPhysical(&c.Values)
}

// valuePages adds the rows of c to the chunk without a dictionary.
func (e *Encoder) valuePages(c *flat.Column) {
	v := &c.Values
	e.out.stats.Merge(e.statsOf(v, c.Entries()-v.Rows))
	e.out.data = flat.Grow(e.out.data, len(v.Data))
	encoding, _ := e.valueEncoding(v)
	e.dataPages(c, encoding, v.Rows, func(page []byte, from, to int) []byte {
		switch {
		case encoding == format.Plain:
			return e.appendPlain(page, v, from, to)
		case e.physical == format.Int32:
			return appendDeltas(page, column.Reinterpret[int32](v.Data)[from:to])
		case e.physical == format.Int64:
			return appendDeltas(page, column.Reinterpret[int64](v.Data)[from:to])
		}
		e.ids = flat.Resize(e.ids, to-from)
		for i := range e.ids {
			e.ids[i] = v.Offsets[from+i+1] - v.Offsets[from+i]
		}
		return append(appendDeltas(page, e.ids), v.Bytes(from, to)...)
	})
}

// valueEncoding chooses between plain and delta, and estimates the bits that a value then takes in a file.
func (e *Encoder) valueEncoding(v *flat.Vector) (format.Encoding, float64) {
	if v.Rows == 0 {
		return format.Plain, 0
	}
	plainBits := 8 * plainBytes(v)
	deltaBits := plainBits
	switch {
	case !e.schema.v2:
	case e.physical == format.Int32:
		deltaBits = deltaWidth(column.Reinterpret[int32](v.Data))
	case e.physical == format.Int64:
		deltaBits = deltaWidth(column.Reinterpret[int64](v.Data))
	case e.physical == format.ByteArray && v.Rows >= miniblock:
		return format.DeltaLengthByteArray, compressible * plainBits
	}
	if deltaBits < plainBits-1 {
		return format.DeltaBinaryPacked, deltaBits
	}
	return format.Plain, compressible * plainBits
}

// plainBytes is the average size of the values of v, which has some, in the plain encoding.
func plainBytes(v *flat.Vector) float64 {
	if v.Width > 0 {
		return float64(v.Width)
	}
	return 4 + float64(len(v.Data))/float64(v.Rows)
}

func (e *Encoder) appendPlain(dst []byte, v *flat.Vector, from, to int) []byte {
	if from == to {
		return dst
	}
	data := v.Bytes(from, to)
	switch e.physical {
	case format.Boolean:
		return appendBits(dst, data)
	case format.ByteArray:
		return v.AppendWithLengths(dst, from, to)
	default:
		return append(dst, data...)
	}
}

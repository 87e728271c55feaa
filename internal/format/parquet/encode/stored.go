package encode

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/parquet-go/parquet-go/format"

	"github.com/skeplake/skep/internal/data/stats"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/parquet/decode"
)

// Matches reports whether the chunks of one schema may go into the files of the other.
func (s *Schema) Matches(other *Schema) bool {
	return s.codec == other.codec && s.v2 == other.v2 && bytes.Equal(s.elements, other.elements)
}

// Adopt makes a chunk of one that skep has stored for the same leaf, and shares its bytes. It fails if s has
// another codec or forbids an encoding of it, or if the footer has left out bounds that the values have.
func (s *Schema) Adopt(leaf int, stored decode.StoredChunk) (_ Chunk, ok bool) {
	const v1Encodings = 1<<format.Plain | 1<<plainDictionary
	if stored.Codec != s.codec || !s.v2 && stored.Encodings&^v1Encodings != 0 {
		return Chunk{}, false
	}
	t, known := s.leaves[leaf].Type, stats.OfNulls(stored.Nulls)
	if stored.Nulls < int64(stored.Entries) {
		known.AllNull, known.Min, known.Max = false, readBound(t, stored.Min), readBound(t, stored.Max)
		isBounded := known.Min != nil && known.Max != nil && stats.Compare(known.Min, known.Max) <= 0
		hasNaN := t.IsFloat() && stored.Min == nil && stored.Max == nil
		if !isBounded && !hasNaN {
			return Chunk{}, false
		}
	}
	return Chunk{
		data: stored.Data, rows: stored.Rows, entries: stored.Entries, encodings: stored.Encodings,
		dictionarySize: stored.DictionarySize, uncompressed: stored.Uncompressed, stats: known,
	}, true
}

// readBound undoes [appendBound]. It returns nil if data is no bound of the type.
func readBound(t types.Type, data []byte) any {
	physical, width := physicalType(t)
	if data == nil || width > 0 && len(data) != width {
		return nil
	}
	var integer int64
	switch physical {
	case format.Boolean:
		return data[0] != 0
	case format.ByteArray:
		return string(data)
	case format.FixedLenByteArray:
		return readDecimal(data)
	case format.Float:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(data)))
	case format.Double:
		return math.Float64frombits(binary.LittleEndian.Uint64(data))
	case format.Int32:
		integer = int64(int32(binary.LittleEndian.Uint32(data)))
	default:
		integer = int64(binary.LittleEndian.Uint64(data))
	}
	if t.Kind == types.Decimal {
		return decimal128.FromI64(integer)
	}
	return integer
}

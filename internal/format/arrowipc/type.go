package arrowipc

import (
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/format/columnar"
)

// Members of the Type union. These and all field numbers come from Arrow's Schema.fbs, Message.fbs and File.fbs.
const (
	typeNull = iota + 1
	typeInt
	typeFloat
	typeBinary
	typeUtf8
	typeBool
	typeDecimal
	typeDate
	typeTime
	typeTimestamp
	typeInterval
	typeList
	typeStruct
	typeUnion
	typeFixedSizeBinary
	typeFixedSizeList
	typeMap
	typeDuration
	typeLargeBinary
	typeLargeUtf8
	typeLargeList
	typeRunEndEncoded
	typeBinaryView
	typeUtf8View
	typeListView
	typeLargeListView
)

// layout is how a column's values lie in its buffers.
type layout int

const (
	noBuffers layout = iota
	bitmap
	fixedWidth
	withOffsets
	withViews

	structFields
	listOffsets // also of a map
	listViews
	listFixed

	unreadable // a type that skep lacks, whose buffers can be passed over
)

// encoding is the stored form of a column, or of a dictionary's indexes.
type encoding struct {
	stored arrow.DataType // the type of the array that is built from the buffers, if it is flat
	layout layout
	width  int // of a value, an offset or a view; the length of a fixed list; how many buffers are unreadable
}

func fixed(dt arrow.DataType) encoding { return encoding{dt, fixedWidth, column.Width(dt)} }

// maxFixedSize is the widest FixedSizeBinary.
const maxFixedSize = 64 << 20

var errType = corruptf("its type is invalid")

// oneOf returns the fixed-width type that a number in the schema picks.
func oneOf(i int, choices ...arrow.DataType) (encoding, error) {
	if i >= len(choices) {
		return encoding{}, errType
	}
	return fixed(choices[i]), nil
}

func parseType(kind int, t object) (encoding, error) {
	fixedTypes := arrow.FixedWidthTypes
	switch kind {
	case typeNull:
		return encoding{stored: arrow.Null}, nil
	case typeBool:
		return encoding{stored: fixedTypes.Boolean, layout: bitmap}, nil
	case typeInt:
		return parseInteger(t)
	case typeFloat:
		return oneOf(t.number(0, 2, 0), fixedTypes.Float16, arrow.PrimitiveTypes.Float32, arrow.PrimitiveTypes.Float64)
	case typeDecimal:
		return parseDecimal(t)
	case typeDate:
		return oneOf(t.number(0, 2, 1), fixedTypes.Date32, fixedTypes.Date64)
	case typeTimestamp:
		dt := &arrow.TimestampType{Unit: arrow.TimeUnit(t.number(0, 2, 0))}
		if len(t.vector(1, 1)) > 0 {
			dt.TimeZone = "UTC"
		}
		if dt.Unit > arrow.Nanosecond {
			return encoding{}, errType
		}
		return fixed(dt), nil
	case typeTime:
		return oneOf(t.number(0, 2, 1), fixedTypes.Time32s, fixedTypes.Time32ms, fixedTypes.Time64us, fixedTypes.Time64ns)
	case typeDuration:
		return oneOf(t.number(0, 2, 1),
			fixedTypes.Duration_s, fixedTypes.Duration_ms, fixedTypes.Duration_us, fixedTypes.Duration_ns)
	case typeFixedSizeBinary:
		if width := t.number(0, 4, 0); width > 0 && width <= maxFixedSize {
			return fixed(&arrow.FixedSizeBinaryType{ByteWidth: width}), nil
		}
		return encoding{}, errType
	case typeBinary:
		return encoding{arrow.BinaryTypes.Binary, withOffsets, 4}, nil
	case typeUtf8:
		return encoding{arrow.BinaryTypes.String, withOffsets, 4}, nil
	case typeLargeBinary:
		return encoding{arrow.BinaryTypes.Binary, withOffsets, 8}, nil
	case typeLargeUtf8:
		return encoding{arrow.BinaryTypes.String, withOffsets, 8}, nil
	case typeBinaryView:
		return encoding{arrow.BinaryTypes.Binary, withViews, viewSize}, nil
	case typeUtf8View:
		return encoding{arrow.BinaryTypes.String, withViews, viewSize}, nil
	default:
		return parseContainer(kind, t)
	}
}

// parseContainer is parseType for the types that are not flat, or that skep lacks.
func parseContainer(kind int, t object) (encoding, error) {
	switch kind {
	case typeStruct:
		return encoding{layout: structFields}, nil
	case typeList, typeMap:
		return encoding{layout: listOffsets, width: 4}, nil
	case typeLargeList:
		return encoding{layout: listOffsets, width: 8}, nil
	case typeListView:
		return encoding{layout: listViews, width: 4}, nil
	case typeLargeListView:
		return encoding{layout: listViews, width: 8}, nil
	case typeFixedSizeList:
		return encoding{layout: listFixed, width: t.number(0, 4, 0)}, nil
	case typeUnion: // a dense one has offsets besides its type ids
		return encoding{layout: unreadable, width: 1 + t.number(0, 2, 0)}, columnar.Unsupported("UNION")
	case typeInterval:
		return encoding{layout: unreadable, width: 2}, columnar.Unsupported("INTERVAL")
	case typeRunEndEncoded:
		return encoding{layout: unreadable}, columnar.Unsupported("RUN_END_ENCODED")
	default:
		return encoding{}, columnar.Unsupported(fmt.Sprintf("number %d", kind))
	}
}

func parseInteger(t object) (encoding, error) {
	p, signed := arrow.PrimitiveTypes, min(t.number(1, 1, 0), 1)
	switch t.number(0, 4, 0) {
	case 8:
		return oneOf(signed, p.Uint8, p.Int8)
	case 16:
		return oneOf(signed, p.Uint16, p.Int16)
	case 32:
		return oneOf(signed, p.Uint32, p.Int32)
	case 64:
		return oneOf(signed, p.Uint64, p.Int64)
	default:
		return encoding{}, errType
	}
}

func parseDecimal(t object) (encoding, error) {
	precision, scale := int32(t.number(0, 4, 0)), int32(t.number(1, 4, 0))
	switch bits := t.number(2, 4, 128); bits {
	case 32, 64, 128:
		return encoding{&arrow.Decimal128Type{Precision: precision, Scale: scale}, fixedWidth, bits / 8}, nil
	case 256:
		return fixed(&arrow.Decimal256Type{Precision: precision, Scale: scale}), nil
	default:
		return encoding{}, errType
	}
}

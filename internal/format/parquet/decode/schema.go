package decode

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/columnar"
)

// Members of the LogicalType union.
const (
	logicalString    = 1
	logicalMap       = 2
	logicalList      = 3
	logicalEnum      = 4
	logicalDecimal   = 5
	logicalDate      = 6
	logicalTime      = 7
	logicalTimestamp = 8
	logicalInteger   = 10
	logicalNull      = 11
	logicalJSON      = 12
	logicalUUID      = 14
	logicalFloat16   = 15
	logicalVariant   = 16
)

// Members of the TimeUnit union.
const (
	unitMillis = iota + 1
	unitMicros
	unitNanos
)

const maxFixedLength = 64 << 20

func (e *element) isGroup() bool { return e.children > 0 || e.physical == absent }

// adoptConvertedType restates an old-style annotation as a logical type.
func (e *element) adoptConvertedType() {
	switch e.converted {
	case deprecated.UTF8, deprecated.Enum, deprecated.Json:
		e.logical = logicalString
	case deprecated.Map, deprecated.MapKeyValue:
		e.logical = logicalMap
	case deprecated.List:
		e.logical = logicalList
	case deprecated.Decimal:
		e.logical = logicalDecimal
	case deprecated.Date:
		e.logical = logicalDate
	case deprecated.TimeMillis:
		e.logical, e.unit = logicalTime, unitMillis
	case deprecated.TimeMicros:
		e.logical, e.unit = logicalTime, unitMicros
	case deprecated.TimestampMillis:
		e.logical, e.unit, e.utc = logicalTimestamp, unitMillis, true
	case deprecated.TimestampMicros:
		e.logical, e.unit, e.utc = logicalTimestamp, unitMicros, true
	case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
		e.logical, e.bits, e.unsigned = logicalInteger, 8<<(e.converted-deprecated.Uint8), true
	case deprecated.Int8, deprecated.Int16, deprecated.Int32, deprecated.Int64:
		e.logical, e.bits = logicalInteger, 8<<(e.converted-deprecated.Int8)
	}
}

var errType = corruptf("its type is invalid")

// arrowType returns what the values of a leaf mean.
func (e *element) arrowType() (arrow.DataType, error) {
	if e.converted == deprecated.Interval {
		return nil, columnar.Unsupported("INTERVAL")
	}
	dt := e.annotatedType()
	if dt == nil || e.physical == format.FixedLenByteArray && (e.length < 1 || e.length > maxFixedLength) {
		return nil, errType
	}
	return dt, nil
}

// annotatedType returns nil if the annotation does not suit the physical type.
func (e *element) annotatedType() arrow.DataType {
	isBytes := e.physical == format.ByteArray || e.physical == format.FixedLenByteArray
	isInteger := e.physical == format.Int32 || e.physical == format.Int64
	when := func(suits bool, dt arrow.DataType) arrow.DataType {
		if !suits {
			return nil
		}
		return dt
	}
	switch e.logical {
	case logicalString, logicalEnum, logicalJSON:
		return when(isBytes, arrow.BinaryTypes.String)
	case logicalUUID:
		return when(e.isSixteenBytes(), uuidType)
	case logicalDecimal:
		if e.precision > types.MaxPrecision {
			return when(isBytes, &arrow.Decimal256Type{Precision: int32(e.precision), Scale: int32(e.scale)})
		}
		return when(isBytes || isInteger, &arrow.Decimal128Type{Precision: int32(e.precision), Scale: int32(e.scale)})
	case logicalDate:
		return when(e.physical == format.Int32, arrow.FixedWidthTypes.Date32)
	case logicalTime:
		if e.unit == unitMillis {
			return when(e.physical == format.Int32, arrow.FixedWidthTypes.Time32ms)
		}
		dt := &arrow.Time64Type{Unit: arrow.TimeUnit(e.unit)}
		return when(e.physical == format.Int64 && (e.unit == unitMicros || e.unit == unitNanos), dt)
	case logicalTimestamp:
		// Arrow numbers milli-, micro- and nanoseconds as Parquet does.
		dt := &arrow.TimestampType{Unit: arrow.TimeUnit(e.unit)}
		if e.utc {
			dt.TimeZone = "UTC"
		}
		return when(e.physical == format.Int64 && e.unit >= unitMillis && e.unit <= unitNanos, dt)
	case logicalInteger:
		return when(isInteger && (e.bits == 64) == (e.physical == format.Int64), e.integerType())
	case logicalNull:
		return arrow.Null
	case logicalFloat16:
		return when(e.physical == format.FixedLenByteArray && e.length == 2, arrow.FixedWidthTypes.Float16)
	default:
		return physicalType(e.physical)
	}
}

var uuidType = &arrow.FixedSizeBinaryType{ByteWidth: 16}

func (e *element) isSixteenBytes() bool {
	return e.physical == format.FixedLenByteArray && e.length == 16
}

func (e *element) integerType() arrow.DataType {
	var signed, unsigned arrow.DataType
	switch e.bits {
	case 8:
		signed, unsigned = arrow.PrimitiveTypes.Int8, arrow.PrimitiveTypes.Uint8
	case 16:
		signed, unsigned = arrow.PrimitiveTypes.Int16, arrow.PrimitiveTypes.Uint16
	case 32:
		signed, unsigned = arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Uint32
	case 64:
		signed, unsigned = arrow.PrimitiveTypes.Int64, arrow.PrimitiveTypes.Uint64
	}
	if e.unsigned {
		return unsigned
	}
	return signed
}

func physicalType(physical format.Type) arrow.DataType {
	switch physical {
	case format.Boolean:
		return arrow.FixedWidthTypes.Boolean
	case format.Int32:
		return arrow.PrimitiveTypes.Int32
	case format.Int64:
		return arrow.PrimitiveTypes.Int64
	case format.Int96:
		return arrow.FixedWidthTypes.Timestamp_us
	case format.Float:
		return arrow.PrimitiveTypes.Float32
	case format.Double:
		return arrow.PrimitiveTypes.Float64
	case format.ByteArray, format.FixedLenByteArray:
		return arrow.BinaryTypes.Binary
	default:
		return nil
	}
}

// width is the size of a decoded physical value, or 0 if it varies. A boolean takes a byte.
func (e *element) width() int {
	switch e.physical {
	case format.Boolean:
		return 1
	case format.Int32, format.Float:
		return 4
	case format.Int64, format.Double:
		return 8
	case format.Int96:
		return 12
	case format.FixedLenByteArray:
		return e.length
	default:
		return 0
	}
}

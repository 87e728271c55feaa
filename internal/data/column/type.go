// Package column holds what skep's packages share about Arrow data.
//
// Each column type has one canonical Arrow type, and inside skep all arrays are
// canonical, though they may be slices. Arrays that these functions build belong
// to the garbage collector and need no Release.
package column

import (
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/types"
)

// ArrowType returns the canonical Arrow type of a type. That of a nested one says which of its parts are nullable.
func ArrowType(t types.Type) arrow.DataType {
	switch t.Kind {
	case types.Boolean:
		return arrow.FixedWidthTypes.Boolean
	case types.TinyInt:
		return arrow.PrimitiveTypes.Int8
	case types.SmallInt:
		return arrow.PrimitiveTypes.Int16
	case types.Int:
		return arrow.PrimitiveTypes.Int32
	case types.BigInt:
		return arrow.PrimitiveTypes.Int64
	case types.Decimal:
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case types.Float:
		return arrow.PrimitiveTypes.Float32
	case types.Double:
		return arrow.PrimitiveTypes.Float64
	case types.String, types.Varchar, types.Char:
		return arrow.BinaryTypes.String
	case types.Binary:
		return arrow.BinaryTypes.Binary
	case types.Date:
		return arrow.FixedWidthTypes.Date32
	case types.Timestamp:
		return arrow.FixedWidthTypes.Timestamp_us
	case types.TimestampNTZ:
		return &arrow.TimestampType{Unit: arrow.Microsecond}
	case types.Array:
		return arrow.ListOfField(ArrowField(t.Fields[0]))
	case types.Map:
		key, value := ArrowField(t.Fields[0]), ArrowField(t.Fields[1])
		entries := arrow.MapOfWithMetadata(key.Type, key.Metadata, value.Type, value.Metadata)
		entries.SetItemNullable(value.Nullable)
		return entries
	case types.Struct:
		return arrow.StructOf(ArrowFields(t.Fields)...)
	default:
		return arrow.Null
	}
}

// TypeOfArray returns the type of a canonical array.
func TypeOfArray(arr arrow.Array) types.Type { return TypeOf(arrow.Field{Type: arr.DataType()}) }

// TypeFor returns the type that holds every value of an Arrow type, and
// refuses by name those that have none.
func TypeFor(dt arrow.DataType) (types.Type, error) {
	t, err := new(typeWalk).convert(valueType(dt), 0)
	if err != nil {
		return t, err
	}
	return t, t.Check()
}

// valueType looks through dictionaries and extensions.
func valueType(dt arrow.DataType) arrow.DataType {
	switch dt := dt.(type) {
	case *arrow.DictionaryType:
		return valueType(dt.ValueType)
	case arrow.ExtensionType:
		return valueType(dt.StorageType())
	}
	return dt
}

func flatType(dt arrow.DataType) (types.Type, error) {
	switch dt := dt.(type) {
	case arrow.DecimalType:
		t := types.DecimalOf(int(dt.GetPrecision()), int(dt.GetScale()))
		return t, t.Check()
	case *arrow.TimestampType:
		if dt.TimeZone == "" {
			return types.Of(types.TimestampNTZ), nil
		}
		return types.Of(types.Timestamp), nil
	case *arrow.Uint64Type:
		return types.DecimalOf(20, 0), nil
	}
	kind, ok := plainKind(dt.ID())
	if !ok {
		return types.Type{}, unsupported(strings.ToUpper(dt.Name()))
	}
	return types.Of(kind), nil
}

func unsupported(name string) error { return fmt.Errorf("the type %s is not supported", name) }

func plainKind(id arrow.Type) (types.Kind, bool) {
	switch id {
	case arrow.BOOL:
		return types.Boolean, true
	case arrow.INT8:
		return types.TinyInt, true
	case arrow.INT16, arrow.UINT8:
		return types.SmallInt, true
	case arrow.INT32, arrow.UINT16:
		return types.Int, true
	case arrow.INT64, arrow.UINT32:
		return types.BigInt, true
	case arrow.FLOAT16, arrow.FLOAT32:
		return types.Float, true
	case arrow.FLOAT64:
		return types.Double, true
	case arrow.STRING, arrow.LARGE_STRING, arrow.STRING_VIEW:
		return types.String, true
	case arrow.BINARY, arrow.LARGE_BINARY, arrow.BINARY_VIEW, arrow.FIXED_SIZE_BINARY:
		return types.Binary, true
	case arrow.DATE32, arrow.DATE64:
		return types.Date, true
	default:
		return types.Null, id == arrow.NULL
	}
}

// Names lists the columns of a schema.
func Names(schema *arrow.Schema) []string {
	names := make([]string, schema.NumFields())
	for i := range names {
		names[i] = schema.Field(i).Name
	}
	return names
}

package arrow18

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	arrow17 "github.com/apache/arrow/go/v17/arrow"
)

// plainTypes pairs the types that have no parameters.
var plainTypes = [...]struct {
	v18 arrow.DataType
	v17 arrow17.DataType
}{
	{arrow.Null, arrow17.Null},
	{arrow.FixedWidthTypes.Boolean, arrow17.FixedWidthTypes.Boolean},
	{arrow.PrimitiveTypes.Int8, arrow17.PrimitiveTypes.Int8},
	{arrow.PrimitiveTypes.Int16, arrow17.PrimitiveTypes.Int16},
	{arrow.PrimitiveTypes.Int32, arrow17.PrimitiveTypes.Int32},
	{arrow.PrimitiveTypes.Int64, arrow17.PrimitiveTypes.Int64},
	{arrow.PrimitiveTypes.Uint8, arrow17.PrimitiveTypes.Uint8},
	{arrow.PrimitiveTypes.Uint16, arrow17.PrimitiveTypes.Uint16},
	{arrow.PrimitiveTypes.Uint32, arrow17.PrimitiveTypes.Uint32},
	{arrow.PrimitiveTypes.Uint64, arrow17.PrimitiveTypes.Uint64},
	{arrow.FixedWidthTypes.Float16, arrow17.FixedWidthTypes.Float16},
	{arrow.PrimitiveTypes.Float32, arrow17.PrimitiveTypes.Float32},
	{arrow.PrimitiveTypes.Float64, arrow17.PrimitiveTypes.Float64},
	{arrow.FixedWidthTypes.Date32, arrow17.FixedWidthTypes.Date32},
	{arrow.FixedWidthTypes.Date64, arrow17.FixedWidthTypes.Date64},
	{arrow.BinaryTypes.String, arrow17.BinaryTypes.String},
	{arrow.BinaryTypes.LargeString, arrow17.BinaryTypes.LargeString},
	{arrow.BinaryTypes.StringView, arrow17.BinaryTypes.StringView},
	{arrow.BinaryTypes.Binary, arrow17.BinaryTypes.Binary},
	{arrow.BinaryTypes.LargeBinary, arrow17.BinaryTypes.LargeBinary},
	{arrow.BinaryTypes.BinaryView, arrow17.BinaryTypes.BinaryView},
}

// ImportSchema converts a schema from v18. An extension type becomes its storage type.
func ImportSchema(schema *arrow.Schema) (*arrow17.Schema, error) {
	fields := make([]arrow17.Field, schema.NumFields())
	for i := range fields {
		if fields[i] = importField(schema.Field(i)); fields[i].Type == nil {
			return nil, unsupported(fields[i].Name, schema.Field(i).Type)
		}
	}
	metadata := arrow17.NewMetadata(schema.Metadata().Keys(), schema.Metadata().Values())
	return arrow17.NewSchema(fields, &metadata), nil
}

// ExportSchema converts the schema of a table or a query to v18.
func ExportSchema(schema *arrow17.Schema) (*arrow.Schema, error) {
	fields := make([]arrow.Field, schema.NumFields())
	for i := range fields {
		if fields[i] = exportField(schema.Field(i)); fields[i].Type == nil {
			return nil, unsupported(fields[i].Name, schema.Field(i).Type)
		}
	}
	metadata := arrow.NewMetadata(schema.Metadata().Keys(), schema.Metadata().Values())
	return arrow.NewSchema(fields, &metadata), nil
}

func unsupported(name string, dt fmt.Stringer) error {
	return fmt.Errorf("column %s: the type %s is not supported", name, dt)
}

func storageOf(dt arrow.DataType) arrow.DataType {
	if extension, ok := dt.(arrow.ExtensionType); ok {
		return extension.StorageType()
	}
	return dt
}

func importField(f arrow.Field) arrow17.Field {
	metadata := arrow17.NewMetadata(f.Metadata.Keys(), f.Metadata.Values())
	return arrow17.Field{Name: f.Name, Type: importType(f.Type), Nullable: f.Nullable, Metadata: metadata}
}

func exportField(f arrow17.Field) arrow.Field {
	metadata := arrow.NewMetadata(f.Metadata.Keys(), f.Metadata.Values())
	return arrow.Field{Name: f.Name, Type: exportType(f.Type), Nullable: f.Nullable, Metadata: metadata}
}

// importType returns nil for a type that tables cannot take.
func importType(dt arrow.DataType) arrow17.DataType {
	switch dt := storageOf(dt).(type) {
	case *arrow.Decimal256Type:
		return &arrow17.Decimal256Type{Precision: dt.Precision, Scale: dt.Scale}
	case arrow.DecimalType:
		return &arrow17.Decimal128Type{Precision: dt.GetPrecision(), Scale: dt.GetScale()}
	case *arrow.TimestampType:
		return &arrow17.TimestampType{Unit: arrow17.TimeUnit(dt.Unit), TimeZone: dt.TimeZone}
	case *arrow.FixedSizeBinaryType:
		return &arrow17.FixedSizeBinaryType{ByteWidth: dt.ByteWidth}
	case *arrow.DictionaryType:
		if values := importType(dt.ValueType); values != nil {
			return &arrow17.DictionaryType{IndexType: importType(dt.IndexType), ValueType: values, Ordered: dt.Ordered}
		}
	case arrow.NestedType:
		return importNested(dt)
	default:
		for _, pair := range plainTypes {
			if pair.v18.ID() == dt.ID() {
				return pair.v17
			}
		}
	}
	return nil
}

// exportType returns nil for a type that tables never give.
func exportType(dt arrow17.DataType) arrow.DataType {
	switch dt := dt.(type) {
	case *arrow17.Decimal128Type:
		return &arrow.Decimal128Type{Precision: dt.Precision, Scale: dt.Scale}
	case *arrow17.TimestampType:
		return &arrow.TimestampType{Unit: arrow.TimeUnit(dt.Unit), TimeZone: dt.TimeZone}
	case arrow17.NestedType:
		return exportNested(dt)
	}
	for _, pair := range plainTypes {
		if pair.v17.ID() == dt.ID() {
			return pair.v18
		}
	}
	return nil
}

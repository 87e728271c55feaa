package arrow18

import (
	"github.com/apache/arrow-go/v18/arrow"
	arrow17 "github.com/apache/arrow/go/v17/arrow"
)

// importNested is importType for a type that has fields.
func importNested(dt arrow.NestedType) arrow17.DataType {
	var fields []arrow17.Field
	for _, field := range dt.Fields() {
		if fields = append(fields, importField(field)); fields[len(fields)-1].Type == nil {
			return nil
		}
	}
	switch dt := dt.(type) {
	case *arrow.StructType:
		return arrow17.StructOf(fields...)
	case *arrow.ListType:
		return arrow17.ListOfField(fields[0])
	case *arrow.LargeListType:
		return arrow17.LargeListOfField(fields[0])
	case *arrow.FixedSizeListType:
		return arrow17.FixedSizeListOfField(dt.Len(), fields[0])
	case *arrow.ListViewType:
		return arrow17.ListViewOfField(fields[0])
	case *arrow.LargeListViewType:
		return arrow17.LargeListViewOfField(fields[0])
	case *arrow.MapType:
		entry := fields[0].Type.(*arrow17.StructType)
		key, value := entry.Field(0), entry.Field(1)
		imported := arrow17.MapOfWithMetadata(key.Type, key.Metadata, value.Type, value.Metadata)
		imported.SetItemNullable(value.Nullable)
		return imported
	}
	return nil
}

// exportNested is exportType for a type that has fields.
func exportNested(dt arrow17.NestedType) arrow.DataType {
	var fields []arrow.Field
	for _, field := range dt.Fields() {
		if fields = append(fields, exportField(field)); fields[len(fields)-1].Type == nil {
			return nil
		}
	}
	switch dt.ID() {
	case arrow17.STRUCT:
		return arrow.StructOf(fields...)
	case arrow17.LIST:
		return arrow.ListOfField(fields[0])
	case arrow17.MAP:
		entry := fields[0].Type.(*arrow.StructType)
		return arrow.MapOfFields(entry.Field(0), entry.Field(1))
	}
	return nil
}

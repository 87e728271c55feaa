package writer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/parquet-go/parquet-go/format"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/testkit/memstore"
	"github.com/skeplake/skep/writer"
)

func fromJSON(dt arrow.DataType, text string) arrow.Array {
	arr, _, err := array.FromJSON(memory.DefaultAllocator, dt, strings.NewReader(text))
	return must(arr, err)
}

// listsOf cuts values into lists at the given offsets.
func listsOf(values arrow.Array, offsets ...int32) arrow.Array {
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(column.Reinterpret[byte](offsets))}
	return array.MakeFromData(array.NewData(arrow.ListOf(values.DataType()), len(offsets)-1, buffers, []arrow.ArrayData{values.Data()}, 0, 0))
}

func TestNullEmptyAndListOfNullsDiffer(t *testing.T) {
	long := arrow.PrimitiveTypes.Int64
	store, data := memstore.New(), batchOf(fromJSON(arrow.ListOf(long), `[null, [], [null], [7, null, 8]]`))
	file := write(t, store, writer.Options{}, data)[0]
	got, _ := readChunk(t, open(t, store, file).RowGroups()[0].ColumnChunks()[0], long)
	want := []entry{{nil, 0, 0}, {nil, 0, 1}, {nil, 0, 2}, {int64(7), 0, 3}, {nil, 1, 2}, {int64(8), 1, 3}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	wantStats(t, "the element's", file.Columns[0], writer.ColumnStats{Nulls: 4, Min: int64(7), Max: int64(8)})
}

func TestSchemaHasThreeLevelsIDsAndStoredNames(t *testing.T) {
	text := types.Of(types.String)
	tags := types.Type{Kind: types.Array, Fields: []types.Field{{Name: types.ElementName, Type: text, ID: 4}}}
	counts := types.MapOf(text, types.Of(types.Int))
	counts.Fields[0].ID, counts.Fields[1].ID = 6, 7
	schema := column.ArrowSchema([]types.Field{
		{Name: "buyer", PhysicalName: "col-1", ID: 1, Nullable: true, Type: types.StructOf(
			types.Field{Name: "name", PhysicalName: "col-2", ID: 2, Type: text},
			types.Field{Name: "tags", ID: 3, Type: tags, Nullable: true},
		)},
		{Name: "counts", ID: 5, Type: counts},
		{Name: "day", PhysicalName: "col-8", Type: types.Of(types.Int)},
	})
	data := array.NewRecord(schema, []arrow.Array{
		fromJSON(schema.Field(0).Type, `[{"name": "x", "tags": ["y"]}]`),
		fromJSON(schema.Field(1).Type, `[[{"key": "k", "value": 1}]]`),
		fromJSON(schema.Field(2).Type, `[1]`),
	}, 1)
	store := memstore.New()
	footer := open(t, store, write(t, store, writer.Options{SortedBy: []writer.SortColumn{{Name: "day"}}}, data)[0]).Metadata()

	got := each(footer.Schema[1:], func(e format.SchemaElement) string {
		return fmt.Sprintf("%s %s id=%d children=%d %T", e.RepetitionType.V, e.Name, e.FieldID, e.NumChildren.V, e.LogicalType.Value)
	})
	want := []string{
		"OPTIONAL col-1 id=1 children=2 <nil>",
		"REQUIRED col-2 id=2 children=0 *format.StringType",
		"OPTIONAL tags id=3 children=1 *format.ListType",
		"REPEATED list id=0 children=1 <nil>",
		"REQUIRED element id=4 children=0 *format.StringType",
		"REQUIRED counts id=5 children=1 *format.MapType",
		"REPEATED key_value id=0 children=2 <nil>",
		"REQUIRED key id=6 children=0 *format.StringType",
		"OPTIONAL value id=7 children=0 <nil>",
		"REQUIRED col-8 id=0 children=0 <nil>",
	}
	if !slices.Equal(got, want) {
		t.Errorf("the schema is\n%s", strings.Join(got, "\n"))
	}
	group := footer.RowGroups[0]
	paths := each(group.Columns, func(c format.ColumnChunk) string { return strings.Join(c.MetaData.PathInSchema, ".") })
	if want := "col-1.col-2 col-1.tags.list.element counts.key_value.key counts.key_value.value col-8"; strings.Join(paths, " ") != want {
		t.Errorf("the chunks have the paths %q", paths)
	}
	if by := group.SortingColumns[0].ColumnIdx; by != 4 {
		t.Errorf("the rows are sorted by leaf %d, want 4", by)
	}
}

func TestRowsLargerThanAPageOrTheBudget(t *testing.T) {
	const elements = 90_000
	words := texts(nil, series(elements, func(i int) string { return fmt.Sprint("a word of some length ", i) })...)
	offsets := []int32{0, 2, 2, 50_000, 50_001, elements}
	data := batchOf(longs(5, func(i int) int { return i % 2 }), listsOf(words, offsets...), listsOf(longs(elements, identity), offsets...))
	for _, budget := range []int64{0, 64 << 10} {
		store, opts := memstore.New(), writer.Options{PartitionBy: byA, Memory: budget}
		checkFiles(t, store, write(t, store, opts, data), data, opts)
	}
}

// nestedLists returns one row with a value at some depth.
func nestedLists(depth int) arrow.Array {
	arr := longs(1, identity)
	for range depth {
		arr = listsOf(arr, 0, 1)
	}
	return arr
}

func TestOneHundredLevels(t *testing.T) {
	store, data := memstore.New(), batchOf(nestedLists(100))
	checkFiles(t, store, write(t, store, writer.Options{}, data), data, writer.Options{})
}

func TestBadNestedInputIsRefused(t *testing.T) {
	long := arrow.PrimitiveTypes.Int64
	required := arrow.ListOf(arrow.StructOf(arrow.Field{Name: "n", Type: long}))
	lists, twice := fromJSON(arrow.ListOf(long), `[[1]]`), arrow.StructOf(arrow.Field{Name: "n", Type: long}, arrow.Field{Name: "n", Type: long})
	noRows := func(dt arrow.DataType) arrow.Array { return array.NewBuilder(memory.DefaultAllocator, dt).NewArray() }
	for want, test := range map[string]struct {
		opts writer.Options
		arr  arrow.Array
	}{
		"column a.element.n: NULL":           {arr: fromJSON(required, `[[null, {"n": 1}], [{"n": null}]]`)},
		"column a.element: NULL":             {arr: fromJSON(arrow.ListOfNonNullable(long), `[[1, null]]`)},
		"convert it to list<element: int64":  {arr: noRows(arrow.LargeListOf(long))},
		"a struct without fields":            {arr: noRows(arrow.StructOf())},
		"keys cannot have the null type":     {arr: noRows(arrow.MapOf(arrow.Null, long))},
		"two columns are named a.n":          {arr: noRows(twice)},
		"more than 100 levels":               {arr: nestedLists(101)},
		"partition column a cannot be array": {writer.Options{PartitionBy: byA}, lists},
		"sort column a cannot be array":      {writer.Options{SortedBy: []writer.SortColumn{{Name: "a"}}}, lists},
	} {
		if _, err := tryWrite(t, memstore.New(), test.opts, batchOf(test.arr)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func each[From, To any](values []From, f func(From) To) []To {
	return series(len(values), func(i int) To { return f(values[i]) })
}

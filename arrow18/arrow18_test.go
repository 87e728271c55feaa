package arrow18_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	arrow17 "github.com/apache/arrow/go/v17/arrow"
	array17 "github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/arrow18"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/testkit/testenv"
)

func checked(t *testing.T) *memory.CheckedAllocator {
	mem := memory.NewCheckedAllocator(memory.DefaultAllocator)
	t.Cleanup(func() { mem.AssertSize(t, 0) })
	return mem
}

// sliced returns the rows NULL, value from a batch that has another row before them.
func sliced(t *testing.T, mem memory.Allocator, dt arrow.DataType, value string) arrow.RecordBatch {
	t.Helper()
	field := arrow.Field{Name: "v", Type: dt, Nullable: true, Metadata: arrow.NewMetadata([]string{"comment"}, []string{"kept"})}
	rec, _, err := array.RecordFromJSON(mem, arrow.NewSchema([]arrow.Field{field}, nil),
		strings.NewReader(fmt.Sprintf(`[{"v": %s}, {"v": null}, {"v": %[1]s}]`, value)))
	testenv.Check(t, err)
	defer rec.Release()
	return rec.NewSlice(1, 3)
}

// label is an extension type.
type label struct{ arrow.ExtensionBase }

type labels struct{ array.ExtensionArrayBase }

func (*label) ArrayType() reflect.Type                                           { return reflect.TypeFor[labels]() }
func (*label) ExtensionName() string                                             { return "label" }
func (*label) Serialize() string                                                 { return "" }
func (l *label) ExtensionEquals(other arrow.ExtensionType) bool                  { return other == l }
func (l *label) Deserialize(arrow.DataType, string) (arrow.ExtensionType, error) { return l, nil }

func TestImportKeepsValuesAfterTheSourceIsReleased(t *testing.T) {
	long := "longer than a view holds"
	for _, c := range []struct {
		dt         arrow.DataType
		json, want string
	}{
		{arrow.FixedWidthTypes.Boolean, `true`, "true"},
		{arrow.PrimitiveTypes.Uint16, `65535`, "65535"},
		{arrow.PrimitiveTypes.Float64, `1.5`, "1.5"},
		{arrow.BinaryTypes.LargeString, `"é"`, "é"},
		{arrow.BinaryTypes.StringView, `"` + long + `"`, long},
		{&arrow.FixedSizeBinaryType{ByteWidth: 2}, `"aGk="`, "hi"},
		{&arrow.Decimal32Type{Precision: 5, Scale: 2}, `"-1.5"`, "-1.50"},
		{&arrow.Decimal64Type{Precision: 15, Scale: 1}, `"-1.5"`, "-1.5"},
		{&arrow.Decimal128Type{Precision: 25, Scale: 1}, `"-1.5"`, "-1.5"},
		{&arrow.Decimal256Type{Precision: 25, Scale: 1}, `"-1.5"`, "-1.5"},
		{arrow.FixedWidthTypes.Date32, `"2026-03-01"`, "2026-03-01"},
		{arrow.FixedWidthTypes.Timestamp_ms, `"2026-03-01T02:03:04.5Z"`, "2026-03-01 02:03:04.5"},
		{&arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}, `"a"`, "a"},
		{&label{arrow.ExtensionBase{Storage: arrow.BinaryTypes.String}}, `"a"`, "a"},
	} {
		t.Run(c.dt.String(), func(t *testing.T) {
			mem := checked(t)
			source := sliced(t, mem, c.dt, c.json)
			rec, err := arrow18.ImportRecord(source)
			testenv.Check(t, err)
			defer rec.Release()
			if source.Release(); mem.CurrentAlloc() == 0 {
				t.Error("the shared memory was freed too early")
			}
			arr, err := column.Normalize(rec.Column(0))
			testenv.Check(t, err)
			if got := string(column.AppendText(append(column.AppendText(nil, arr, 0), ' '), arr, 1)); got != "NULL "+c.want {
				t.Errorf("got %s, want NULL %s", got, c.want)
			}
		})
	}
}

func TestRoundTripSharesMemory(t *testing.T) {
	for dt, value := range map[arrow.DataType]string{
		arrow.BinaryTypes.String:                      `"text"`,
		arrow.PrimitiveTypes.Int64:                    `7`,
		arrow.FixedWidthTypes.Timestamp_us:            `"2026-03-01T02:03:04Z"`,
		&arrow.Decimal128Type{Precision: 9, Scale: 2}: `"1.25"`,
	} {
		rec := sliced(t, checked(t), dt, value)
		defer rec.Release()
		source, err := array.NewRecordReader(rec.Schema(), []arrow.RecordBatch{rec, rec})
		testenv.Check(t, err)
		imported, err := arrow18.Import(source)
		testenv.Check(t, err)
		source.Release()
		exported, err := arrow18.Export(imported)
		testenv.Check(t, err)
		imported.Release()
		defer exported.Release()

		batches := 0
		for ; exported.Next(); batches++ {
			got := exported.RecordBatch()
			if !array.RecordEqual(got, rec) || !got.Schema().Equal(rec.Schema()) {
				t.Errorf("got %v, want %v", got, rec)
			}
			if &got.Column(0).Data().Buffers()[1].Bytes()[0] != &rec.Column(0).Data().Buffers()[1].Bytes()[0] {
				t.Errorf("%s was copied", dt)
			}
		}
		if batches != 2 || exported.Err() != nil {
			t.Errorf("got %d batches, %v", batches, exported.Err())
		}
	}
}

func TestErrorsCrossBothWays(t *testing.T) {
	broken := errors.New("broken")
	exported, err := arrow18.Export(column.NewReader(arrow17.NewSchema(nil, nil), func() (arrow17.Record, error) { return nil, broken }, nil))
	testenv.Check(t, err)
	imported, err := arrow18.Import(exported)
	testenv.Check(t, err)
	if imported.Next() || !errors.Is(imported.Err(), broken) {
		t.Errorf("got %v, want the source's error", imported.Err())
	}
}

func TestNestedColumnsCrossBothWays(t *testing.T) {
	item := arrow.StructOf(
		arrow.Field{Name: "price", Type: &arrow.Decimal32Type{Precision: 5, Scale: 2}, Nullable: true},
		arrow.Field{Name: "counts", Type: arrow.MapOf(arrow.BinaryTypes.LargeString, arrow.PrimitiveTypes.Int8), Nullable: true},
	)
	for _, dt := range []arrow.DataType{
		arrow.ListOf(item), arrow.LargeListOf(item), arrow.FixedSizeListOf(2, item), arrow.ListViewOf(item), arrow.LargeListViewOf(item),
	} {
		const value = `[{"counts":[{"key":"k","value":1}],"price":"1.5"},null]`
		source := sliced(t, checked(t), dt, value)
		imported, err := arrow18.ImportRecord(source)
		testenv.Check(t, err)
		source.Release()
		arr, err := column.Normalize(imported.Column(0))
		testenv.Check(t, err)
		imported.Release()
		schema := arrow17.NewSchema([]arrow17.Field{{Name: "v", Type: arr.DataType(), Nullable: true}}, nil)
		exported, err := arrow18.ExportRecord(array17.NewRecord(schema, []arrow17.Array{arr}, 2))
		testenv.Check(t, err)
		if got := exported.Column(0); !got.IsNull(0) || strings.Join(strings.Fields(got.ValueStr(1)), "") != value {
			t.Errorf("%s comes back as %s", dt, got.ValueStr(1))
		}
		exported.Release()
	}
}

func TestUnsupportedColumnIsRefusedByName(t *testing.T) {
	_, err := arrow18.ImportSchema(arrow.NewSchema([]arrow.Field{{Name: "laps", Type: arrow.ListOf(arrow.FixedWidthTypes.Duration_s)}}, nil))
	if !strings.HasPrefix(fmt.Sprint(err), "column laps: the type list") {
		t.Errorf("got %v", err)
	}
}

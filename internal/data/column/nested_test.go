package column_test

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/concat"
	"github.com/skeplake/skep/internal/data/rowkey"
	"github.com/skeplake/skep/internal/data/spill"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/testkit/columntest"
	"github.com/skeplake/skep/internal/testkit/random"
	"github.com/skeplake/skep/internal/testkit/testenv"
)

func TestEveryCopyOfNestedRowsHasTheirValues(t *testing.T) {
	for seed := range 300 {
		g := random.New(seed)
		field := g.Field("a", 1+g.IntN(4), 3)
		field.Nullable = true
		a, b := g.Array(field, g.IntN(30), nil), g.Array(field, 1+g.IntN(30), nil)
		check := func(what string, got arrow.Array, want []string) {
			if values := columntest.Values(got); !slices.Equal(values, want) || !arrow.TypeEqual(got.DataType(), a.DataType()) {
				t.Fatalf("seed %d: %s of %s gives %q; want %q", seed, what, field.Type, values, want)
			}
		}
		values := [][]string{columntest.Values(a), columntest.Values(b)}
		check("Clone", column.Clone(a), values[0])
		check("Nulls", column.Nulls(a.DataType(), 2), []string{"NULL", "NULL"})

		plain, err := cast.Lossless(a, field.Type.Plain())
		testenv.Check(t, err)
		back, err := cast.Lossless(plain, field.Type)
		testenv.Check(t, err)
		check("a cast", back, values[0])
		keys, err := rowkey.Encode([]arrow.Array{a}, nil, a.Len())
		testenv.Check(t, err)
		if ofCopy, _ := rowkey.Encode([]arrow.Array{column.Clone(a)}, nil, a.Len()); !reflect.DeepEqual(keys, ofCopy) {
			t.Fatalf("seed %d: what is hidden in %s changes its keys", seed, field.Type)
		}

		chunks := column.NewChunks(a.DataType())
		chunks.Add(a)
		chunks.Add(b)
		places, want := []column.Place{column.Nowhere}, []string{"NULL"}
		for range 40 {
			if chunk := g.IntN(2); len(values[chunk]) > 0 {
				row := g.IntN(len(values[chunk]))
				places, want = append(places, column.PlaceOf(chunk, row)), append(want, values[chunk][row])
			}
		}
		gathered, err := chunks.Gather(places)
		testenv.Check(t, err)
		check("Gather", gathered, want)

		schema := column.ArrowSchema([]types.Field{field})
		batches := []arrow.Record{array.NewRecord(schema, []arrow.Array{a}, -1), array.NewRecord(schema, []arrow.Array{b}, -1)}
		joined, err := concat.Records(batches, memory.DefaultAllocator)
		testenv.Check(t, err)
		check("concat", joined.Column(0), slices.Concat(values...))

		file := spill.NewFile(t.Context(), schema)
		block, err := file.Write(batches[1])
		testenv.Check(t, err)
		read, err := file.Read(block)
		testenv.Check(t, err)
		file.Close()
		check("a spill", read.Column(0), values[1])
	}
}

func TestSizeCountsOnlyTheRowsOfASlice(t *testing.T) {
	arr := columntest.FromJSON(t, "array<struct<n:bigint,s:string>>", `[[{"n": 1, "s": "a long text"}], [{"s": "abc"}, null]]`)
	// An offset, two numbers, two strings, and four bitmaps.
	if got, want := column.ArraySize(array.NewSlice(arr, 1, 2)), int64(4+16+8+3+4); got != want {
		t.Errorf("ArraySize() = %d; want %d", got, want)
	}
}

func TestOtherFormsOfListsAreNormalized(t *testing.T) {
	words := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}
	item := arrow.StructOf(
		arrow.Field{Name: "n", Type: arrow.PrimitiveTypes.Uint8, Nullable: true},
		arrow.Field{Name: "w", Type: words, Nullable: true},
		arrow.Field{Name: "same", Type: arrow.PrimitiveTypes.Int32, Nullable: true},
	)
	for _, dt := range []arrow.DataType{
		arrow.ListOf(item), arrow.LargeListOf(item), arrow.FixedSizeListOf(2, item), arrow.ListViewOf(item), arrow.LargeListViewOf(item),
	} {
		mem := memory.NewCheckedAllocator(memory.DefaultAllocator)
		builder := array.NewBuilder(mem, dt)
		testenv.Check(t, builder.UnmarshalJSON([]byte(`[[{"n": 1}, null], [{"n": 200, "w": "x"}, null], null, [{"w": "y"}, {"same": 3}]]`)))
		whole := builder.NewArray()
		slice := array.NewSlice(whole, 1, 4)
		got, err := column.Normalize(slice)
		testenv.Check(t, err)
		slice.Release()
		whole.Release()
		builder.Release()
		mem.AssertSize(t, 0)
		want := []string{"[{200 x NULL} NULL]", "NULL", "[{NULL y NULL} {NULL NULL 3}]"}
		if values := columntest.Values(got); !slices.Equal(values, want) || got.DataType().ID() != arrow.LIST {
			t.Errorf("%s gives %q as %s", dt, values, got.DataType())
		}
	}
}

func TestOnlyValuesThatAViewShowsCanBeAtFault(t *testing.T) {
	nanos := column.FromValues(arrow.FixedWidthTypes.Timestamp_ns, []int64{1000, 1, 3000}, nil)
	views := func(starts, sizes []int32) arrow.Array {
		buffers := []*memory.Buffer{nil, memory.NewBufferBytes(column.Reinterpret[byte](starts)), memory.NewBufferBytes(column.Reinterpret[byte](sizes))}
		return array.MakeFromData(array.NewData(arrow.ListViewOf(nanos.DataType()), len(starts), buffers, []arrow.ArrayData{nanos.Data()}, 0, 0))
	}
	got, err := column.Normalize(views([]int32{2, 0, 2}, []int32{1, 1, 1}))
	testenv.Check(t, err)
	if micros := column.Values[int64](column.Unpack(got).Children[0]); !slices.Equal(micros, []int64{3, 1, 3}) {
		t.Errorf("got %v", micros)
	}
	_, err = column.Normalize(views([]int32{2, 0, 0}, []int32{1, 1, 2}))
	if inRow, ok := errors.AsType[*column.RowError](err); !ok || inRow.Row != 2 {
		t.Errorf("got %#v; want an error in row 2", err)
	}
}

func TestATypeThatSharesItsPartsIsRefusedQuickly(t *testing.T) {
	dt := arrow.PrimitiveTypes.Int8
	for range 90 {
		dt = arrow.StructOf(arrow.Field{Name: "a", Type: dt}, arrow.Field{Name: "b", Type: dt})
	}
	if _, err := column.TypeFor(dt); !errors.Is(err, types.ErrTooManyLeaves) {
		t.Errorf("got %v", err)
	}
}

package column_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/skeplake/skep/internal/data/column"
)

// codedText returns some text, with and without positions. When the test ends, all their memory must be free.
func codedText(t *testing.T) (coded, plain arrow.Array) {
	t.Helper()
	mem := memory.NewCheckedAllocator(memory.DefaultAllocator)
	t.Cleanup(func() { mem.AssertSize(t, 0) })
	texts, numbers := array.NewStringBuilder(mem), array.NewInt32Builder(mem)
	defer texts.Release()
	defer numbers.Release()
	texts.AppendValues([]string{"a", "bb"}, nil)
	dictionary := texts.NewArray()
	defer dictionary.Release()
	texts.AppendValues([]string{"bb", "", "a", "bb"}, []bool{true, false, true, true})
	plain = texts.NewArray()
	t.Cleanup(plain.Release)
	numbers.AppendValues([]int32{1, 1, 0, 1}, nil)
	positions := numbers.NewArray()
	defer positions.Release()

	data := column.NewCodedData(plain.DataType(), 4, plain.Data().Buffers(), 1, positions.Data().Buffers()[1], dictionary.Data())
	defer data.Release()
	coded = array.MakeFromData(data)
	t.Cleanup(coded.Release)
	return coded, plain
}

func recordOfText(arr arrow.Array) arrow.Record {
	schema := arrow.NewSchema([]arrow.Field{{Name: "a", Type: arr.DataType(), Nullable: true}}, nil)
	return array.NewRecord(schema, []arrow.Array{arr}, int64(arr.Len()))
}

func TestPositionsLastOnlyWhileTheBuffersDo(t *testing.T) {
	coded, _ := codedText(t)
	slice := array.NewSlice(coded, 2, 4)
	defer slice.Release()
	if positions, _, _ := column.PositionsOf(slice); !slices.Equal(positions, []int32{0, 1}) {
		t.Errorf("a slice has the positions %v", positions)
	}
	for i, buffer := range coded.Data().Buffers() {
		data, buffers := coded.Data().(*array.Data).Copy(), slices.Clone(coded.Data().Buffers())
		buffers[i] = memory.NewBufferBytes(buffer.Bytes())
		data.Reset(coded.DataType(), coded.Len(), buffers, nil, array.UnknownNullCount, 0)
		changed := array.MakeFromData(data)
		if _, _, ok := column.PositionsOf(changed); ok {
			t.Errorf("the positions outlast buffer %d", i)
		}
		changed.Release()
		data.Release()
	}
}

func TestTakeRunsKeepsPositions(t *testing.T) {
	coded, _ := codedText(t)
	_, dictionary, _ := column.PositionsOf(coded)
	slice := array.NewSlice(coded, 1, 4)
	defer slice.Release()
	taken, err := column.TakeRuns(slice, []column.Run{{From: 1, To: 2}, {From: 0, To: 1}, {From: 1, To: 3}}, new(column.Pool))
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Release()
	if positions, own, _ := column.PositionsOf(taken); !slices.Equal(positions, []int32{0, 1, 0, 1}) || own != dictionary {
		t.Errorf("%v has the positions %v in %v", taken, positions, own)
	}
}

func TestPositionsAreHiddenFromArrowButTakeMemory(t *testing.T) {
	coded, plain := codedText(t)
	var streams [2]bytes.Buffer
	var sizes [2]int64
	var joined [2]arrow.Array
	for i, arr := range []arrow.Array{coded, plain} {
		rec := recordOfText(arr)
		defer rec.Release()
		sizes[i] = column.Underlying(rec)
		w := ipc.NewWriter(&streams[i], ipc.WithSchema(rec.Schema()))
		err := w.Write(rec)
		if err != nil || w.Close() != nil {
			t.Fatal("cannot write a stream:", err)
		}
		if joined[i], err = array.Concatenate([]arrow.Array{arr, arr}, memory.DefaultAllocator); err != nil {
			t.Fatal(err)
		}
	}
	if !array.Equal(coded, plain) || !array.Equal(joined[0], joined[1]) || !bytes.Equal(streams[0].Bytes(), streams[1].Bytes()) {
		t.Error("Arrow tells the arrays apart")
	}
	if sizes[0] < sizes[1]+4*int64(coded.Len()) {
		t.Errorf("a batch takes %d bytes with positions, and %d without", sizes[0], sizes[1])
	}
}

package writer_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/testkit/random"
	"github.com/skeplake/skep/internal/testkit/testenv"
	"github.com/skeplake/skep/writer"
)

// Each folder gets a Parquet file, and the same rows as Arrow IPC for the script to compare.
func TestOtherReadersReadEveryEncoding(t *testing.T) {
	python, root := testenv.Python(t), t.TempDir()
	for seed := range 32 {
		g := random.New(seed)
		rows := []int{1, 33, 700, 3000, 3000, 3000, 3000, 40_000}[seed%8]
		arrays := []arrow.Array{longs(rows, identity)}
		for _, typ := range random.FlatTypes[:len(random.FlatTypes)-1] {
			arrays = append(arrays, g.Column(typ, rows, random.OneOf(g, 1, 200, rows, rows), false))
		}
		data, dir := batchOf(arrays...), filepath.Join(root, fmt.Sprint(seed))
		if seed >= 16 {
			data = nestedTable(g, rows)
		}
		if seed%2 == 1 {
			data = requireWherePossible(data)
		}
		opts := writer.Options{Compression: []string{"snappy", "zstd", "none", "gzip"}[(seed+seed/8)%4], V2Encodings: seed%3 == 0}
		must(writeWithin(t, usedUpBudget(), must(blobstore.Open(t.Context(), dir)), opts, []arrow.Record{data}))
		writeIPC(t, filepath.Join(dir, "_want.arrow"), data)
	}
	if out, err := exec.CommandContext(t.Context(), python, "testdata/compare.py", root).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func nestedTable(g random.Generator, rows int) arrow.Record {
	return batchOf(series(1+g.IntN(3), func(int) arrow.Array { return g.Array(g.Field("", 1+g.IntN(3), 2), rows, nil) })...)
}

func writeIPC(t *testing.T, path string, data arrow.Record) {
	rows := series(int(data.NumRows()), func(i int) int32 { return int32(i) })
	data = array.NewRecord(data.Schema(), each(data.Columns(), func(arr arrow.Array) arrow.Array { return compact(arr, rows) }), data.NumRows())
	file := must(os.Create(path))
	out := must(ipc.NewFileWriter(file, ipc.WithSchema(data.Schema())))
	if err := errors.Join(out.Write(data), out.Close(), file.Close()); err != nil {
		t.Fatal(err)
	}
}

// compact copies some rows to an array without offsets: slices within slices do not reach pyarrow whole through IPC.
func compact(arr arrow.Array, rows []int32) arrow.Array {
	valid := column.NewBitmap(len(rows))
	for i, row := range rows {
		bitutil.SetBitTo(valid, i, arr.IsValid(int(row)))
	}
	buffers, children := []*memory.Buffer{memory.NewBufferBytes(valid)}, []arrow.ArrayData{}
	switch arr := arr.(type) {
	case *array.Struct:
		children = series(arr.NumField(), func(i int) arrow.ArrayData { return compact(arr.Field(i), rows).Data() })
	case array.ListLike:
		offsets, elements := []int32{0}, []int32{}
		for _, row := range rows {
			for at, end := arr.ValueOffsets(int(row)); at < end && arr.IsValid(int(row)); at++ {
				elements = append(elements, int32(at))
			}
			offsets = append(offsets, int32(len(elements)))
		}
		buffers = append(buffers, memory.NewBufferBytes(column.Reinterpret[byte](offsets)))
		children = append(children, compact(arr.ListValues(), elements).Data())
	default:
		return must(column.Take(arr, rows))
	}
	nulls := len(rows) - bitutil.CountSetBits(valid, 0, len(rows))
	return array.MakeFromData(array.NewData(arr.DataType(), len(rows), buffers, children, nulls, 0))
}

func requireWherePossible(data arrow.Record) arrow.Record {
	fields := data.Schema().Fields()
	for i := range fields {
		fields[i].Nullable = data.Column(i).NullN() > 0
	}
	return array.NewRecord(arrow.NewSchema(fields, nil), data.Columns(), data.NumRows())
}

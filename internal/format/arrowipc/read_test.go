package arrowipc_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/format/arrowipc"
	"github.com/skeplake/skep/internal/testkit/testenv"
)

var sampleSchema = arrow.NewSchema([]arrow.Field{
	{Name: "id", Type: arrow.PrimitiveTypes.Int64},
	{Name: "flag", Type: arrow.FixedWidthTypes.Boolean, Nullable: true},
	{Name: "text", Type: arrow.BinaryTypes.String, Nullable: true},
	{Name: "large", Type: arrow.BinaryTypes.LargeString, Nullable: true},
	{Name: "view", Type: arrow.BinaryTypes.StringView, Nullable: true},
	{Name: "word", Type: &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int16, ValueType: arrow.BinaryTypes.String}, Nullable: true},
}, nil)

// sample returns a batch of n rows whose text is up to longest bytes, and those rows as text.
func sample(t testing.TB, n, longest int) (arrow.Record, []string) {
	rng, b := rand.New(rand.NewPCG(1, 2)), array.NewRecordBuilder(memory.DefaultAllocator, sampleSchema)
	rows := make([]string, n)
	for i := range rows {
		text := func() string { return strings.Repeat("x", rng.IntN(longest)) + fmt.Sprint(i) }
		values := []string{fmt.Sprint(i), fmt.Sprint(rng.IntN(2) == 0), text(), text(), text(), fmt.Sprint("w", rng.IntN(50))}
		for k := range values {
			if k > 0 && rng.IntN(5) == 0 {
				b.Field(k).AppendNull()
				values[k] = "NULL"
			} else {
				testenv.Check(t, b.Field(k).AppendValueFromString(values[k]))
			}
		}
		rows[i] = strings.Join(values, "|")
	}
	return b.NewRecord(), rows
}

// save writes rec in batches of the given size, as a file or a stream, with Arrow's own writer.
func save(t testing.TB, asFile bool, rec arrow.Record, batchRows int64, options ...ipc.Option) []byte {
	file, err := os.Create(t.TempDir() + "/data")
	testenv.Check(t, err)
	defer file.Close()
	options = append(options, ipc.WithSchema(rec.Schema()))
	var w interface {
		Write(arrow.Record) error
		Close() error
	} = ipc.NewWriter(file, options...)
	if asFile {
		w, err = ipc.NewFileWriter(file, options...)
		testenv.Check(t, err)
	}
	for from := int64(0); from < rec.NumRows(); from += batchRows {
		testenv.Check(t, w.Write(rec.NewSlice(from, min(from+batchRows, rec.NumRows()))))
	}
	testenv.Check(t, w.Close())
	data, err := os.ReadFile(file.Name())
	testenv.Check(t, err)
	return data
}

// everyWay runs check on the result of reading both formats, and a pipe.
func everyWay(t *testing.T, rec arrow.Record, batchRows int64, check func(*testing.T, content), options ...ipc.Option) {
	for _, asFile := range []bool{true, false} {
		data := save(t, asFile, rec, batchRows, options...)
		t.Run(fmt.Sprint("file=", asFile), func(t *testing.T) {
			got, err := drain(open(t.Context(), data))
			testenv.Check(t, err)
			check(t, got)
		})
		if !asFile {
			t.Run("pipe", func(t *testing.T) {
				got, err := drain(openPipe(t.Context(), bytes.NewReader(data)))
				testenv.Check(t, err)
				check(t, got)
			})
		}
	}
}

func TestHugeBatchIsReadInSlices(t *testing.T) {
	rec, want := sample(t, 30_011, 900)
	check := func(t *testing.T, got content) {
		if !slices.Equal(got.rows, want) || got.largest > 12<<20 {
			t.Errorf("got %d rows in batches of up to %d bytes; equal: %t", len(got.rows), got.largest, slices.Equal(got.rows, want))
		}
	}
	everyWay(t, rec, rec.NumRows(), check)
	everyWay(t, rec, rec.NumRows(), check, ipc.WithLZ4())
}

func TestTinyBatchesAreJoined(t *testing.T) {
	rec, want := sample(t, 1000, 9)
	everyWay(t, rec, 7, func(t *testing.T, got content) {
		if !slices.Equal(got.rows, want) || got.batches > 2 {
			t.Errorf("got %d rows in %d batches; equal: %t", len(got.rows), got.batches, slices.Equal(got.rows, want))
		}
	})
}

func TestNoBatchesIsNoRows(t *testing.T) {
	rec, _ := sample(t, 0, 1)
	everyWay(t, rec, 1, func(t *testing.T, got content) {
		if len(got.rows) != 0 {
			t.Errorf("got %d rows", len(got.rows))
		}
	})
}

func TestLongDictionaryValuesKeepBatchesBounded(t *testing.T) {
	words, err := column.FromStrings(arrow.BinaryTypes.String, column.Strings{Offsets: []int32{0, 1 << 20}, Data: make([]byte, 1<<20)}, nil)
	testenv.Check(t, err)
	arr := array.NewDictionaryArray(sampleSchema.Field(5).Type, column.FromValues(arrow.PrimitiveTypes.Int16, make([]int16, 150), nil), words)
	rec := array.NewRecord(arrow.NewSchema(sampleSchema.Fields()[5:], nil), []arrow.Array{arr}, 150)
	r, err := open(t.Context(), save(t, false, rec, 150))
	testenv.Check(t, err)
	defer r.Release()
	var rows int64
	for r.Next() {
		if rows += r.Record().NumRows(); r.Record().NumRows() > 16 {
			t.Errorf("a batch holds %d MiB", r.Record().NumRows())
		}
	}
	if rows != 150 || r.Err() != nil {
		t.Errorf("got %d rows, %v", rows, r.Err())
	}
}

func TestCancellingEndsTheStream(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	r, err := open(ctx, seeds(t)[0])
	cancel()
	if _, err := drain(r, err); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want context.Canceled", err)
	}
}

func seeds(t testing.TB) [][]byte {
	rec, _ := sample(t, 12, 20)
	return [][]byte{
		save(t, true, rec, 7), save(t, false, rec, 7), save(t, false, rec, 12, ipc.WithZstd()), save(t, true, rec, 12, ipc.WithLZ4()),
		save(t, false, everyNesting(t), 3),
	}
}

func TestEveryTruncationIsAnError(t *testing.T) {
	for _, data := range seeds(t)[:2] {
		for size := range data {
			if _, err := drain(open(t.Context(), data[:size])); !errors.Is(err, arrowipc.ErrCorrupt) {
				t.Fatalf("the first %d of %d bytes give %v", size, len(data), err)
			}
		}
	}
}

func TestPipeMustHoldOneWholeStream(t *testing.T) {
	refuses := func(data []byte) {
		if _, err := drain(openPipe(t.Context(), bytes.NewReader(data))); !errors.Is(err, arrowipc.ErrCorrupt) {
			t.Fatalf("%d bytes give %v", len(data), err)
		}
	}
	data := seeds(t)[1]
	for size := range data {
		refuses(data[:size])
	}
	refuses(bytes.Repeat(data, 2))
	rec, _ := sample(t, 1000, 20_000)
	huge := save(t, false, rec, rec.NumRows())
	refuses(huge[:len(huge)-100])
}

func TestCancellingEndsTheWaitForAPipe(t *testing.T) {
	data := seeds(t)[1]
	idle, producer := io.Pipe()
	defer producer.Close()
	ctx, cancel := context.WithCancel(t.Context())
	r, err := openPipe(ctx, io.MultiReader(bytes.NewReader(data[:len(data)-8]), idle))
	go func() {
		_, _ = producer.Write([]byte{0xff}) // returns once the reader has come this far
		cancel()
	}()
	if _, err := drain(r, err); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want context.Canceled", err)
	}
}

func TestSecondStreamIsNotDropped(t *testing.T) {
	if _, err := drain(open(t.Context(), bytes.Repeat(seeds(t)[1], 2))); !errors.Is(err, arrowipc.ErrCorrupt) {
		t.Errorf("two streams end to end give %v", err)
	}
}

// survive reads damaged data and every value in it. That may fail, but by a check and not by a recovered panic.
func survive(t *testing.T, data []byte) {
	r, err := open(t.Context(), data)
	survives(t, r, err)
	r, err = openPipe(t.Context(), bytes.NewReader(data))
	survives(t, r, err)
}

func survives(t *testing.T, r array.RecordReader, err error) {
	if err == nil && r.Schema().NumFields() == 1 && r.Schema().Field(0).Type == arrow.Null {
		r.Release() // any number of rows is valid, and takes no room
		return
	}
	_, err = drain(r, err)
	if _, panicked := errors.AsType[runtime.Error](err); panicked {
		t.Fatal(err)
	}
}

func TestDamageIsCaughtByChecks(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, seed := range seeds(t) {
		for range 2000 {
			data := bytes.Clone(seed)
			data[rng.IntN(len(data))] = byte(rng.Uint32())
			survive(t, data)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range seeds(f) {
		f.Add(seed)
	}
	f.Fuzz(survive)
}

func BenchmarkRead(b *testing.B) {
	rec, _ := sample(b, 100_000, 40)
	flat := array.NewRecord(arrow.NewSchema(sampleSchema.Fields()[:3], nil), rec.Columns()[:3], rec.NumRows())
	for _, batchRows := range []int64{100, 50_000} {
		data := save(b, true, flat, batchRows)
		b.Run(fmt.Sprint(batchRows, " rows a batch"), func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				r, err := open(b.Context(), data)
				testenv.Check(b, err)
				for r.Next() {
				}
				testenv.Check(b, r.Err())
			}
		})
	}
}

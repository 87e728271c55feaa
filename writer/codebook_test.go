package writer_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/format/columnar"
	"github.com/skeplake/skep/internal/format/parquet/decode"
	"github.com/skeplake/skep/internal/testkit/memstore"
	"github.com/skeplake/skep/writer"
)

// someTexts has NULLs, with text in their slots.
func someTexts(random *rand.Rand, rows int, number func(row int) int) arrow.Array {
	valid := column.NewBitmap(rows)
	for row := range rows {
		bitutil.SetBitTo(valid, row, random.IntN(10) > 0)
	}
	return texts(valid, series(rows, func(row int) string {
		n := number(row)
		return fmt.Sprintf("%0*d", n%40, n)
	})...)
}

// The budgets make codebooks fill up midway, so that chunks have both codes and text, in blocks, fragments and spill.
func TestTextThatRepeatsForAWhileReadsBack(t *testing.T) {
	const rows = 120_000
	for seed, budget := range []int64{0, 24 << 20, 6 << 20, 3 << 20} {
		random := rand.New(rand.NewPCG(uint64(seed), 1))
		partitions := []int{1, 5, 12, 200}[seed]
		data := batchOf(
			longs(rows, func(int) int { return random.IntN(partitions) }),
			someTexts(random, rows, func(int) int { return random.IntN(50) }),
			someTexts(random, rows, func(row int) int { return row/8 + random.IntN(20) }),
			someTexts(random, rows, func(row int) int { return random.IntN(max(30, 100*(row-rows/2))) }),
			texts(column.NewBitmap(rows), make([]string, rows)...),
		)
		store := memstore.New()
		opts := writer.Options{PartitionBy: byA, Memory: budget, Workers: 4, Retains: seed%2 == 0}
		checkFiles(t, store, write(t, store, opts, cutAtRandom(data, random)...), data, opts)
	}
}

// throughParquet writes a batch of two columns to a file, and reads that.
func throughParquet(t *testing.T, data arrow.Record, budget int64) array.RecordReader {
	t.Helper()
	var file bytes.Buffer
	stream := must(writer.NewStream(t.Context(), &file, data.Schema(), writer.Options{Memory: budget}))
	if err := errors.Join(stream.Write(data), stream.Close()); err != nil {
		t.Fatal(err)
	}
	stored := must(decode.Open(bytes.NewReader(file.Bytes()), int64(file.Len())))
	reader := must(stored.ReadColumns(t.Context(), []columnar.Wanted{{Index: 0}, {Index: 1}}, columnar.Options{}))
	t.Cleanup(reader.Release)
	return reader
}

func TestTextFromParquetDictionariesReadsBack(t *testing.T) {
	const rows = 100_000
	random := rand.New(rand.NewPCG(1, 1))
	data := batchOf(
		longs(rows, func(int) int { return random.IntN(7) }),
		someTexts(random, rows, func(row int) int { return row/500 + random.IntN(20) }), // each row group has others
	)
	reader := throughParquet(t, data, 32<<20)

	store, opts := memstore.New(), writer.Options{PartitionBy: byA, Retains: true}
	w := must(writer.New(t.Context(), store, data.Schema(), opts))
	defer w.Abort()
	dictionaries := map[arrow.ArrayData]bool{}
	for reader.Next() {
		for _, part := range cutAtRandom(reader.Record(), random) {
			if _, dictionary, ok := column.PositionsOf(part.Column(1)); ok {
				dictionaries[dictionary] = true
			}
			if err := w.Write(array.NewRecord(data.Schema(), part.Columns(), part.NumRows())); err != nil {
				t.Fatal(err)
			}
		}
	}
	if len(dictionaries) < 3 || reader.Err() != nil {
		t.Errorf("the batches knew of %d dictionaries: %v", len(dictionaries), reader.Err())
	}
	checkFiles(t, store, must(w.Close()), data, opts)
}

// The reader gives a NULL the position of the value before it. Measured as that, these would have gigabytes.
func TestTextBeforeNullsDoesNotCountForThem(t *testing.T) {
	const rows = 30_000
	valid, values, long := column.NewBitmap(rows), make([]string, rows), strings.Repeat("x", 200_000)
	for row := 0; row < rows; row += rows / 4 {
		bitutil.SetBit(valid, row)
		values[row] = long
	}
	data := batchOf(longs(rows, func(int) int { return 0 }), texts(valid, values...))
	reader := throughParquet(t, data, 0)

	store, opts := memstore.New(), writer.Options{PartitionBy: byA, TargetFileSize: 8 << 20}
	w := must(writer.New(t.Context(), store, data.Schema(), opts))
	defer w.Abort()
	for reader.Next() {
		rec := reader.Record()
		if _, _, ok := column.PositionsOf(rec.Column(1)); !ok {
			t.Fatal("a batch does not know its dictionary")
		}
		if err := w.Write(array.NewRecord(data.Schema(), rec.Columns(), rec.NumRows())); err != nil {
			t.Fatal(err)
		}
	}
	files := must(w.Close())
	checkFiles(t, store, files, data, opts)
	if plain := write(t, memstore.New(), opts, data); len(files) != 1 || files[0].Size != plain[0].Size {
		t.Errorf("%d files, the first of %d bytes, in place of one of %d", len(files), files[0].Size, plain[0].Size)
	}
}

// Most rows are empty, so the distinct values are much longer than the average row.
func TestTextAmongManyEmptyRowsHasADictionary(t *testing.T) {
	const rows, distinct, length = 200_000, 25_000, 100
	random := rand.New(rand.NewPCG(1, 1))
	words := series(distinct, func(int) string {
		return string(series(length, func(int) byte { return byte('a' + random.IntN(26)) }))
	})
	data := batchOf(longs(rows, func(int) int { return 0 }), texts(nil, series(rows, func(row int) string {
		if row%10 < 3 {
			return words[random.IntN(distinct)]
		}
		return ""
	})...))
	store, opts := memstore.New(), writer.Options{PartitionBy: byA, Memory: 1 << 30}
	files := write(t, store, opts, data)
	checkFiles(t, store, files, data, opts)
	if size := files[0].Size; size > distinct*length*3/2 {
		t.Errorf("the file has %d bytes, for %d of distinct text", size, distinct*length)
	}
}

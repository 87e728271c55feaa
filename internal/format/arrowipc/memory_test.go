package arrowipc_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	arrowmemory "github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/internal/testkit/testenv"
)

// readWithin reads a stream from a file and from a pipe, under a budget at which a slice has at most 512 KiB of text.
func readWithin(t *testing.T, data []byte, want []string) {
	t.Helper()
	const limit = 16 << 20
	for _, piped := range []bool{false, true} {
		budget := memory.New(limit)
		ctx := memory.With(t.Context(), budget)
		rows, err := open(ctx, data)
		if piped {
			testenv.Check(t, err)
			rows.Release()
			rows, err = openPipe(ctx, bytes.NewReader(data))
		}
		got, err := drain(rows, err)
		testenv.Check(t, err)
		if !slices.Equal(got.rows, want) {
			t.Errorf("piped=%t: got %d rows that differ from the %d written", piped, len(got.rows), len(want))
		}
		if got.largest > 1<<20 || budget.Peak() > limit*3/4 || budget.Held() != 0 {
			t.Errorf("piped=%t: a batch has %d bytes, and the reader held up to %d and still has %d",
				piped, got.largest, budget.Peak(), budget.Held())
		}
	}
}

func TestBatchesAndReadAheadKeepToTheBudget(t *testing.T) {
	rec, want := sample(t, 1500, 10_000)
	readWithin(t, save(t, false, rec, rec.NumRows()), want)
	readWithin(t, save(t, false, rec, 70), want)
	readWithin(t, save(t, false, rec, 70, ipc.WithZstd()), want)
}

func TestManyDictionaryColumnsShareOneBatchSize(t *testing.T) {
	const columns, rows = 100, 200
	word := strings.Repeat("x", 1000)
	text := column.Strings{Offsets: []int32{0, 1000}, Data: []byte(word)}
	words, err := column.FromStrings(arrow.BinaryTypes.String, text, nil)
	testenv.Check(t, err)
	dt := sampleSchema.Field(5).Type
	arr := array.NewDictionaryArray(dt, column.FromValues(arrow.PrimitiveTypes.Int16, make([]int16, rows), nil), words)
	fields := make([]arrow.Field, columns)
	for i := range fields {
		fields[i] = arrow.Field{Name: fmt.Sprint("c", i), Type: dt}
	}
	rec := array.NewRecord(arrow.NewSchema(fields, nil), slices.Repeat([]arrow.Array{arr}, columns), rows)
	line := strings.Join(slices.Repeat([]string{word}, columns), "|")
	readWithin(t, save(t, false, rec, rows), slices.Repeat([]string{line}, rows))
}

func TestDictionaryLargerThanTheBudgetReadsBack(t *testing.T) {
	const count = 2000
	values, texts := array.NewStringBuilder(arrowmemory.DefaultAllocator), make([]string, count)
	for i := range texts {
		texts[i] = strings.Repeat(fmt.Sprintf("%5d", i), i*7%4000)
		if i%50 == 7 {
			texts[i] = "NULL"
			values.AppendNull()
		} else {
			values.Append(texts[i])
		}
	}
	words, schema := values.NewArray(), arrow.NewSchema(sampleSchema.Fields()[5:], nil)
	// The dictionary starts small enough for memory, grows twice, and is then replaced by a small one.
	for _, deltas := range []bool{true, false} {
		var data bytes.Buffer
		var want []string
		w := ipc.NewWriter(&data, ipc.WithSchema(schema), ipc.WithDictionaryDeltas(deltas))
		for _, known := range []int{100, 1900, count, 10} {
			picks := array.NewInt16Builder(arrowmemory.DefaultAllocator)
			for i := range 300 {
				pick := (known - 1 + i*37) % known
				picks.Append(int16(pick))
				want = append(want, texts[pick])
			}
			picks.AppendNull()
			want = append(want, "NULL")
			arr := array.NewDictionaryArray(schema.Field(0).Type, picks.NewArray(), array.NewSlice(words, 0, int64(known)))
			testenv.Check(t, w.Write(array.NewRecord(schema, []arrow.Array{arr}, int64(arr.Len()))))
		}
		testenv.Check(t, w.Close())
		readWithin(t, data.Bytes(), want)
	}
}

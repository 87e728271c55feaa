package decode_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/parquet-go/parquet-go"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/parquet/decode"
	"github.com/skeplake/skep/internal/testkit/columntest"
	"github.com/skeplake/skep/internal/testkit/testenv"
)

// texts spells each value of a canonical array.
func texts(arr arrow.Array) []string {
	if column.IsNested(arr.DataType()) {
		return columntest.Values(arr)
	}
	values := make([]string, arr.Len())
	for row := range values {
		values[row] = string(column.AppendText(nil, arr, row))
	}
	return values
}

// cells drains r and returns its values as text, by column.
func cells(r array.RecordReader) ([][]string, error) {
	defer r.Release()
	columns := make([][]string, r.Schema().NumFields())
	for r.Next() {
		for i, arr := range r.Record().Columns() {
			arr, err := column.Normalize(arr)
			if err != nil {
				return nil, err
			}
			columns[i] = append(columns[i], texts(arr)...)
		}
	}
	return columns, r.Err()
}

func readAll(ctx context.Context, data []byte) (*arrow.Schema, [][]string, error) {
	f, err := decode.Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, nil, err
	}
	schema, err := f.Schema()
	if err != nil {
		return nil, nil, err
	}
	columns, err := cells(f.Read(ctx, schema))
	return schema, columns, err
}

func sameCells(t *testing.T, got, want [][]string) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d columns, want %d", len(got), len(want))
	}
	for i := range want {
		if len(got[i]) != len(want[i]) {
			t.Fatalf("column %d has %d rows, want %d", i, len(got[i]), len(want[i]))
		}
		for row := range want[i] {
			if got[i][row] != want[i][row] {
				t.Fatalf("column %d, row %d is %.80q, want %.80q", i, row, got[i][row], want[i][row])
			}
		}
	}
}

// write makes a file with parquet-go's own writer, which shares no code with the reader under test.
func write[T any](t testing.TB, rows []T, options ...parquet.WriterOption) []byte {
	t.Helper()
	var file bytes.Buffer
	testenv.Check(t, parquet.Write(&file, rows, options...))
	return file.Bytes()
}

func open(t testing.TB, data []byte) *decode.File {
	t.Helper()
	f, err := decode.Open(bytes.NewReader(data), int64(len(data)))
	testenv.Check(t, err)
	return f
}

// schemaOf reads columns given as "name type".
func schemaOf(t testing.TB, columns ...string) *arrow.Schema {
	t.Helper()
	fields := make([]arrow.Field, len(columns))
	for i, text := range columns {
		name, typeName, _ := strings.Cut(text, " ")
		typ, err := types.Parse(typeName)
		testenv.Check(t, err)
		fields[i] = column.Field(name, typ)
	}
	return arrow.NewSchema(fields, nil)
}

// sample has a column in each encoding.
type sample struct {
	Plain    int64   `parquet:"plain,plain"`
	Delta    int32   `parquet:"delta,delta"`
	Picked   *int64  `parquet:"picked,dict"`
	Split    float64 `parquet:"split,split"`
	Flag     *bool   `parquet:"flag"`
	Text     *string `parquet:"text,plain"`
	Lengths  *string `parquet:"lengths"`
	Prefixed string  `parquet:"prefixed,delta"`
	Word     *string `parquet:"word,dict"`
}

func sometimes[T any](rng *rand.Rand, value T) *T {
	if rng.IntN(5) == 0 {
		return nil
	}
	return &value
}

func show[T any](value *T) string {
	if value == nil {
		return "NULL"
	}
	return fmt.Sprint(*value)
}

// samples returns n rows, and their cells.
func samples(seed uint64, n int) ([]sample, [][]string) {
	rng := rand.New(rand.NewPCG(seed, 0))
	text := func() string { return strings.Repeat("é", rng.IntN(30)) + fmt.Sprint(rng.IntN(9)) }
	rows, want := make([]sample, n), make([][]string, 9)
	for i := range rows {
		r := sample{
			rng.Int64(), int32(rng.Uint32()) >> (i / 100 % 32), sometimes(rng, rng.Int64N(300)), float64(i) + 0.5,
			sometimes(rng, rng.IntN(2) == 0), sometimes(rng, text()), sometimes(rng, text()), text(), sometimes(rng, text()),
		}
		rows[i] = r
		for k, value := range []string{
			show(&r.Plain), show(&r.Delta), show(r.Picked), show(&r.Split), show(r.Flag), show(r.Text), show(r.Lengths), r.Prefixed, show(r.Word),
		} {
			want[k] = append(want[k], value)
		}
	}
	return rows, want
}

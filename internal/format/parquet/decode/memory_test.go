package decode_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/format/parquet/decode"
	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/internal/testkit/testenv"
)

// Under this budget a batch aims at 512 KiB, a page above 2 MiB is large, and a row group's pages have 8 MiB.
const smallBudget = 32 << 20

func withSmallBudget(t *testing.T) context.Context {
	return memory.With(t.Context(), memory.New(smallBudget))
}

// readWithin checks a file's cells, the size of its batches, and the most that the reader holds.
func readWithin(t *testing.T, data []byte, want [][]string, mostHeld int64) {
	t.Helper()
	ctx, f := withSmallBudget(t), open(t, data)
	schema, err := f.Schema()
	testenv.Check(t, err)
	rows := f.Read(ctx, schema)
	defer rows.Release()
	got := make([][]string, schema.NumFields())
	for rows.Next() {
		if size := column.Size(rows.Record()); size > 2<<20 {
			t.Fatalf("a batch has %d bytes", size)
		}
		for i, arr := range rows.Record().Columns() {
			got[i] = append(got[i], texts(arr)...)
		}
	}
	testenv.Check(t, rows.Err())
	sameCells(t, got, want)
	if budget := memory.From(ctx); budget.Peak() > mostHeld || budget.Held() != 0 {
		t.Errorf("the reader held up to %d bytes, and still has %d", budget.Peak(), budget.Held())
	}
}

// prose has runs, repeats near and far, and stretches that do not compress.
func prose(rng *rand.Rand, size int) string {
	var text []byte
	for len(text) < size {
		switch n := 1 + rng.IntN(1<<rng.IntN(10)); {
		case n%3 == 0 && len(text) > n:
			text = append(text, text[rng.IntN(len(text)-n):][:n]...)
		case n%3 == 1:
			text = append(text, strings.Repeat("abc"[rng.IntN(3):], n)...)
		default:
			for range n {
				text = append(text, byte('!'+rng.IntN(90)))
			}
		}
	}
	return string(text)
}

type longRow struct {
	Optional *string `parquet:",plain"`
	Required string  `parquet:",plain"`
	Picked   *string `parquet:",dict"`
}

// longRows returns rows that take about 3 MB in each column, and their cells.
func longRows() ([]longRow, [][]string) {
	rng := rand.New(rand.NewPCG(1, 2))
	rows, want := make([]longRow, 200), make([][]string, 3)
	for i := range rows {
		text := func() string { return prose(rng, rng.IntN(40_000)) }
		rows[i] = longRow{sometimes(rng, text()), text(), sometimes(rng, text())}
		if i%10 == 9 {
			rows[i] = rows[rng.IntN(i)]
		}
		for k, value := range []string{show(rows[i].Optional), rows[i].Required, show(rows[i].Picked)} {
			want[k] = append(want[k], value)
		}
	}
	return rows, want
}

var onePagePerColumn = parquet.PageBufferSize(1 << 30)

func TestLargePagesAreNotHeldInMemory(t *testing.T) {
	rows, want := longRows()
	for i, codec := range codecs {
		t.Run(codec.String(), func(t *testing.T) {
			data := write(t, rows, parquet.Compression(codec), parquet.DataPageVersion(1+i%2), onePagePerColumn)
			// The reader first reserves what the footer's sizes suggest, so look at what it holds once under way.
			ctx, f := withSmallBudget(t), open(t, data)
			first := f.Read(ctx, schemaOf(t, "optional string", "required string", "picked string"))
			defer first.Release()
			if !first.Next() || memory.From(ctx).Held() > 5<<20 {
				t.Errorf("the reader holds %d bytes, and fails with %v", memory.From(ctx).Held(), first.Err())
			}
			readWithin(t, data, want, 12<<20)
		})
	}
}

func TestLargePageOfNumbersReadsBack(t *testing.T) {
	type row struct {
		N *int64 `parquet:",plain"`
	}
	rng := rand.New(rand.NewPCG(1, 2))
	rows, want := make([]row, 400_000), make([][]string, 1)
	for i := range rows {
		rows[i].N = sometimes(rng, rng.Int64N(1000))
		want[0] = append(want[0], show(rows[i].N))
	}
	for version := 1; version <= 2; version++ {
		data := write(t, rows, parquet.Compression(&parquet.Snappy), parquet.DataPageVersion(version), onePagePerColumn)
		readWithin(t, data, want, 8<<20)
	}
}

func TestFaultsInALargePageAreToldApart(t *testing.T) {
	rows, _ := longRows()
	data := write(t, rows, parquet.Compression(&parquet.Snappy), onePagePerColumn)
	m := meteredReader{failAt: 5}
	if err := m.scan(withSmallBudget(t), data); !errors.Is(err, errStore) || errors.Is(err, decode.ErrCorrupt) {
		t.Errorf("a failed read gives %v", err)
	}
	data[100_000] ^= 1
	if _, _, err := readAll(withSmallBudget(t), data); !strings.Contains(fmt.Sprint(err), "fails its checksum") {
		t.Errorf("a changed bit gives %v", err)
	}
}

func TestRunOfLongValuesAmongShortOnesKeepsBatchesSmall(t *testing.T) {
	type row struct {
		Plain    string `parquet:",plain"`
		Lengths  string
		Prefixed string `parquet:",delta"`
		Picked   string `parquet:",dict"`
	}
	rows, want := make([]row, 20_000), make([][]string, 4)
	for i := range rows {
		text := fmt.Sprint(i % 3)
		if i >= 1000 && i < 1060 {
			text += strings.Repeat("x", 30_000)
		}
		rows[i] = row{text, text, text, text}
		for k := range want {
			want[k] = append(want[k], text)
		}
	}
	readWithin(t, write(t, rows, onePagePerColumn), want, 12<<20)
}

func TestColumnsWhosePagesDoNotFitTogetherReadBack(t *testing.T) {
	const columns, count = 120, 6000 // 25 MB of pages and dictionaries
	rng := rand.New(rand.NewPCG(1, 2))
	group, want := parquet.Group{}, make([][]string, columns)
	kinds := []parquet.Node{parquet.Int(64), parquet.String(), parquet.Encoded(parquet.String(), &parquet.RLEDictionary)}
	for k := range columns {
		group[fmt.Sprintf("c%03d", k)] = parquet.Optional(kinds[k%3])
	}
	var file bytes.Buffer
	w := parquet.NewWriter(&file, parquet.NewSchema("wide", group), onePagePerColumn)
	for range count {
		row := make(parquet.Row, columns)
		for k := range row {
			n := rng.Int64()
			value, text, level := parquet.Int64Value(n), fmt.Sprint(n), 1
			if k%3 > 0 {
				text += text + text
				value = parquet.ByteArrayValue([]byte(text))
			}
			if n%5 == 0 {
				value, text, level = parquet.NullValue(), "NULL", 0
			}
			row[k], want[k] = value.Level(0, level, k), append(want[k], text)
		}
		_, err := w.WriteRows([]parquet.Row{row})
		testenv.Check(t, err)
	}
	testenv.Check(t, w.Close())
	readWithin(t, file.Bytes(), want, 14<<20)
}

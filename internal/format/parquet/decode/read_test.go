package decode_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/format/parquet/decode"
	"github.com/skeplake/skep/internal/testkit/testenv"
)

var codecs = []compress.Codec{&parquet.Uncompressed, &parquet.Snappy, &parquet.Zstd, &parquet.Gzip, &parquet.Lz4Raw, &parquet.Brotli}

func TestEveryEncodingAndCodecReadsBack(t *testing.T) {
	for seed, codec := range codecs {
		for version := 1; version <= 2; version++ {
			t.Run(fmt.Sprint(codec, " v", version), func(t *testing.T) {
				rows, want := samples(uint64(seed), 3000)
				data := write(t, rows, parquet.Compression(codec), parquet.DataPageVersion(version),
					parquet.PageBufferSize(2000), parquet.MaxRowsPerRowGroup(1301))
				_, got, err := readAll(t.Context(), data)
				testenv.Check(t, err)
				sameCells(t, got, want)
			})
		}
	}
}

func TestBatchesThatEndInMidPageReadBack(t *testing.T) {
	rows, want := samples(1, 140_000)
	_, got, err := readAll(t.Context(), write(t, rows, parquet.Compression(&parquet.Snappy)))
	testenv.Check(t, err)
	sameCells(t, got, want)
}

func TestPageLargerThanTrustedReadsBack(t *testing.T) {
	type row struct {
		Text string `parquet:"text,plain"`
	}
	long := strings.Repeat("0123456789", 1<<20)
	for _, codec := range codecs {
		_, got, err := readAll(t.Context(), write(t, []row{{"a"}, {long}}, parquet.Compression(codec)))
		testenv.Check(t, err)
		sameCells(t, got, [][]string{{"a", long}})
	}
}

func TestLongDictionaryValuesKeepBatchesSmall(t *testing.T) {
	type row struct {
		ID   int64
		Text string `parquet:",dict"`
	}
	rows, long := make([]row, 1500), strings.Repeat("x", 100<<10)
	for i := range rows {
		rows[i] = row{int64(i), long}
	}
	f, next := open(t, write(t, rows)), int64(0)
	testenv.Check(t, f.ReadGroup(t.Context(), 0, schemaOf(t, "id bigint", "text string"), func(rec arrow.Record) error {
		defer rec.Release()
		if size := column.Size(rec); size > 32<<20 {
			t.Errorf("a batch has %d bytes", size)
		}
		for i, id := range column.Values[int64](rec.Column(0)) {
			if id != next || string(column.StringsOf(rec.Column(1)).At(i)) != long {
				t.Fatalf("row %d is wrong", next)
			}
			next++
		}
		return nil
	}))
	if next != 1500 {
		t.Errorf("got %d rows, want 1500", next)
	}
}

type mixed struct {
	Small int32
	Ratio float32
	Raw   []byte
	Junk  []byte
	Price int32     `parquet:",decimal(2:5)"`
	At    time.Time `parquet:",timestamp(millisecond)"`
	Nanos time.Time `parquet:",timestamp(nanosecond)"`
	Tags  []string  `parquet:",list"`
	Lower int32     `parquet:"twin"`
	Upper int32     `parquet:"TWIN"`
}

func TestColumnsAreMatchedToTheWantedSchema(t *testing.T) {
	at := time.Date(2026, 3, 1, 2, 3, 4, 5e6, time.UTC)
	f := open(t, write(t, []mixed{{7, 0.5, []byte("é"), []byte{0xff}, -150, at, at.Add(1), []string{"a", "b"}, 1, 2}}))
	for wanted, want := range map[string]string{
		"small bigint":        "7",
		"Small decimal(12,1)": "7.0",
		"ratio double":        "0.5",
		"raw string":          "é",
		"price decimal(9,3)":  "-1.500",
		"at timestamp":        "2026-03-01 02:03:04.005",
		"at timestamp_ntz":    "2026-03-01 02:03:04.005",
		"absent date":         "NULL",
		"TWIN int":            "2",
		"Twin int":            "column Twin could be the file's twin or its TWIN",
		"small string":        "column Small is stored as int, which cannot be read as string",
		"price decimal(5,1)":  "column Price is stored as decimal(5,2), which cannot be read as decimal(5,1)",
		"junk string":         `row 1, column Junk: "\xff" is not valid UTF-8`,
		"tags string":         "column Tags is stored as array<string>, which cannot be read as string",
		"nanos timestamp":     "row 1, column Nanos: 2026-03-01 02:03:04.005000001 has nanoseconds, and tables keep microseconds",
	} {
		columns, err := cells(f.Read(t.Context(), schemaOf(t, wanted)))
		got := fmt.Sprint(err)
		if err == nil {
			got = columns[0][0]
		}
		if got != want {
			t.Errorf("%s gives %s, want %s", wanted, got, want)
		}
	}
}

func TestNoColumnsStillCountsRows(t *testing.T) {
	rows, _ := samples(1, 1000)
	r := open(t, write(t, rows, parquet.MaxRowsPerRowGroup(300))).Read(t.Context(), schemaOf(t))
	defer r.Release()
	var count int64
	for r.Next() {
		count += r.Record().NumRows()
	}
	if count != 1000 || r.Err() != nil {
		t.Errorf("counted %d rows, %v; want 1000", count, r.Err())
	}
}

// meteredReader counts requests, and fails the one numbered failAt.
type meteredReader struct {
	io.ReaderAt
	requests, largest atomic.Int64
	failAt            int64
}

var errStore = errors.New("the store is down")

func (m *meteredReader) ReadAt(buf []byte, offset int64) (int, error) {
	if m.requests.Add(1) == m.failAt {
		return 0, errStore
	}
	if int64(len(buf)) > m.largest.Load() {
		m.largest.Store(int64(len(buf)))
	}
	return m.ReaderAt.ReadAt(buf, offset)
}

func (m *meteredReader) scan(ctx context.Context, data []byte) error {
	m.ReaderAt = bytes.NewReader(data)
	f, err := decode.Open(m, int64(len(data)))
	if err != nil {
		return err
	}
	schema, err := f.Schema()
	if err != nil {
		return err
	}
	r := f.Read(ctx, schema)
	defer r.Release()
	for r.Next() {
	}
	return r.Err()
}

func numbers(t testing.TB, n int) []byte {
	type row struct{ A, B, C, D int64 }
	rows := make([]row, n)
	for i := range rows {
		rows[i].A = rand.Int64()
	}
	return write(t, rows)
}

func TestSmallRowGroupsShareRequests(t *testing.T) {
	rows, want := samples(1, 60_000)
	data := write(t, rows, parquet.MaxRowsPerRowGroup(200))
	var m meteredReader
	testenv.Check(t, m.scan(t.Context(), data))
	if most := int64(len(data))>>20 + 3; m.requests.Load() > most {
		t.Errorf("300 row groups take %d requests, want %d at most", m.requests.Load(), most)
	}
	_, got, err := readAll(t.Context(), data)
	testenv.Check(t, err)
	sameCells(t, got, want)
}

func TestReadsAreFewAndBounded(t *testing.T) {
	for rows, want := range map[int]int64{1000: 1, 100_000: 2, 1_000_000: 13} {
		var m meteredReader
		testenv.Check(t, m.scan(t.Context(), numbers(t, rows)))
		if m.requests.Load() > want || m.largest.Load() > 4<<20 {
			t.Errorf("%d rows take %d requests of up to %d bytes, want %d", rows, m.requests.Load(), m.largest.Load(), want)
		}
	}
}

func TestLocalFileIsReadInSmallSteps(t *testing.T) {
	rows, want := samples(2, 60_000)
	for _, groupRows := range []int64{200, 60_000} {
		data := write(t, rows, parquet.MaxRowsPerRowGroup(groupRows), parquet.PageBufferSize(8<<10))
		m := meteredReader{ReaderAt: bytes.NewReader(data)}
		f, err := decode.Open(&m, int64(len(data)))
		testenv.Check(t, err)
		f.MarkLocal()
		schema, err := f.Schema()
		testenv.Check(t, err)
		got, err := cells(f.Read(t.Context(), schema))
		testenv.Check(t, err)
		sameCells(t, got, want)
		if m.largest.Load() > 1<<20 {
			t.Errorf("groups of %d rows, %d bytes in all, take a read of %d bytes", groupRows, len(data), m.largest.Load())
		}
	}
}

func TestStoreFailureIsNotCalledCorruption(t *testing.T) {
	data := numbers(t, 100_000)
	for request := range int64(2) {
		m := meteredReader{failAt: request + 1}
		if err := m.scan(t.Context(), data); !errors.Is(err, errStore) || errors.Is(err, decode.ErrCorrupt) {
			t.Errorf("failing request %d gives %v", request+1, err)
		}
	}
}

func TestCancellingEndsARowGroup(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	err := open(t, numbers(t, 200_000)).ReadGroup(ctx, 0, schemaOf(t, "a bigint"), func(rec arrow.Record) error {
		rec.Release()
		cancel()
		return nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want context.Canceled", err)
	}
}

func BenchmarkRead(b *testing.B) {
	rows, _ := samples(1, 300_000)
	data := write(b, rows, parquet.Compression(&parquet.Snappy))
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		testenv.Check(b, new(meteredReader).scan(b.Context(), data))
	}
}

func BenchmarkSmallFile(b *testing.B) {
	rows, _ := samples(1, 500)
	data := write(b, rows, parquet.Compression(&parquet.Snappy))
	b.ReportAllocs()
	for b.Loop() {
		testenv.Check(b, new(meteredReader).scan(b.Context(), data))
	}
}

func TestAFileOpenedForItsFooterStillGivesItsRows(t *testing.T) {
	for _, n := range []int{1, 100, 2000} {
		data := numbers(t, n)
		schema, want, err := readAll(t.Context(), data)
		testenv.Check(t, err)
		f, err := decode.OpenForFooter(bytes.NewReader(data), int64(len(data)))
		testenv.Check(t, err)
		f.MarkLocal()
		got, err := cells(f.Read(t.Context(), schema))
		testenv.Check(t, err)
		sameCells(t, got, want)
	}
}

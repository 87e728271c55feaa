package writer_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/parquet-go/parquet-go/format"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/partition"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/testkit/memstore"
	"github.com/skeplake/skep/writer"
)

// batchOf names its columns a, b, c and so on.
func batchOf(arrays ...arrow.Array) arrow.Record {
	var fields []arrow.Field
	for i, arr := range arrays {
		fields = append(fields, arrow.Field{Name: string(rune('a' + i)), Type: arr.DataType(), Nullable: true})
	}
	return array.NewRecord(arrow.NewSchema(fields, nil), arrays, int64(arrays[0].Len()))
}

func series[T any](n int, f func(i int) T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = f(i)
	}
	return values
}

func longs(n int, f func(i int) int) arrow.Array {
	return column.FromValues(arrow.PrimitiveTypes.Int64, series(n, f), nil)
}

func doubles(values ...float64) arrow.Array {
	return column.FromValues(arrow.PrimitiveTypes.Float64, values, nil)
}

func texts(valid []byte, values ...string) arrow.Array {
	s := column.Strings{Offsets: []int32{0}}
	for _, v := range values {
		s.Data = append(s.Data, v...)
		s.Offsets = append(s.Offsets, int32(len(s.Data)))
	}
	return must(column.FromStrings(arrow.BinaryTypes.String, s, valid))
}

func identity(i int) int { return i }

// cycling has rows that go round the keys of column a.
func cycling(rows, keys int) arrow.Record {
	return batchOf(longs(rows, func(i int) int { return i % keys }), longs(rows, identity))
}

var byA = []string{"a"}

func TestEqualKeysShareAPartition(t *testing.T) {
	otherNaN := math.Float64frombits(math.Float64bits(math.NaN()) + 1)
	for name, test := range map[string]struct {
		keys arrow.Array
		want []string
	}{
		"NULL and empty": {texts([]byte{0b1101}, "", "hidden", "NULL", "null"), []string{"", "NULL", "null"}},
		"zeros and NaNs": {doubles(0, math.Copysign(0, -1), math.NaN(), otherNaN), []string{"0.0", "NaN"}},
		"NULL and zero":  {column.FromValues(arrow.PrimitiveTypes.Int32, []int32{0, 0, 7, 0}, []byte{0b1001}), []string{"0", ""}},
		"shifted cuts":   {texts(nil, "aa", "a", "aaa", "aa"), []string{"aa", "a", "aaa"}},
		"padded by zero": {texts(nil, "a", "a\x00", "a\x00\x00", "a"), []string{"a", "a\x00", "a\x00\x00"}},
	} {
		files := write(t, memstore.New(), writer.Options{PartitionBy: byA}, batchOf(test.keys, longs(4, identity)))
		if got := each(files, func(f writer.File) string { return f.Key[0] }); !slices.Equal(got, test.want) {
			t.Errorf("%s: partitions %q, want %q", name, got, test.want)
		}
	}
}

func TestFloatBounds(t *testing.T) {
	for _, test := range []struct {
		values   []float64
		min, max any
	}{
		{[]float64{1.1, 2.2, math.Inf(1)}, 1.1, math.Inf(1)},
		{[]float64{1, math.NaN(), 2}, nil, nil},
		{[]float64{0}, math.Copysign(0, -1), 0.0},
		{[]float64{-3, math.Copysign(0, -1)}, -3.0, 0.0},
	} {
		store, data := memstore.New(), batchOf(doubles(test.values...))
		files := write(t, store, writer.Options{}, data)
		wantStats(t, fmt.Sprint(test.values), files[0].Columns[0], writer.ColumnStats{Min: test.min, Max: test.max})
		checkFiles(t, store, files, data, writer.Options{})
	}
}

func TestDecimalBoundsSpanSignsAcrossPagesAndRowGroups(t *testing.T) {
	const rows = 100_000
	values := series(rows, func(i int) decimal128.Num { return decimal128.FromI64(int64(i - rows/2)) })
	data := batchOf(column.FromValues(column.ArrowType(types.DecimalOf(20, 2)), values, nil))
	for _, opts := range []writer.Options{{}, {Memory: 8 << 20}} {
		store := memstore.New()
		files := write(t, store, opts, data)
		wantStats(t, "the file's", files[0].Columns[0], writer.ColumnStats{Min: values[0], Max: values[rows-1]})
		checkFiles(t, store, files, data, opts)
	}
}

func TestEncodingsFollowTheData(t *testing.T) {
	const rows = 20_000
	scatter := func(i int) int { return int(uint64(i*i) * 0x9e3779b97f4a7c15 >> 1 * uint64(i|1)) }
	data := batchOf(
		longs(rows, identity),
		longs(rows, func(i int) int { return scatter(i % 1000) }),
		longs(rows, scatter),
		texts(nil, series(rows, func(i int) string { return fmt.Sprint("product ", i%3000) })...),
		texts(nil, series(rows, func(i int) string { return fmt.Sprint(scatter(i)) })...),
	)
	for v1, want := range map[bool][]format.Encoding{
		false: {format.DeltaBinaryPacked, format.RLEDictionary, format.Plain, format.RLEDictionary, format.DeltaLengthByteArray},
		true:  {format.Plain, format.PlainDictionary, format.Plain, format.PlainDictionary, format.Plain}, //nolint:staticcheck // It is what old readers know.
	} {
		store := memstore.New()
		chunks := open(t, store, write(t, store, writer.Options{V2Encodings: !v1}, data)[0]).Metadata().RowGroups[0].Columns
		if got := each(chunks, func(c format.ColumnChunk) format.Encoding { return c.MetaData.Encoding[1] }); !slices.Equal(got, want) {
			t.Errorf("version 1 %v: got %v, want %v", v1, got, want)
		}
	}
}

func TestFilesRollAtTheTargetSize(t *testing.T) {
	const target = 64 << 10
	data := batchOf(doubles(series(100_000, func(i int) float64 { return math.Sqrt(float64(i)) })...))
	store, opts := memstore.New(), writer.Options{TargetFileSize: target}
	files := write(t, store, opts, data)
	for _, f := range files[:len(files)-1] {
		if f.Size < target/3 || f.Size > target+1<<10 {
			t.Errorf("a file of %d bytes, for a target of %d", f.Size, target)
		}
	}
	if len(files) < 10 {
		t.Errorf("%d files", len(files))
	}
	checkFiles(t, store, files, data, opts)
}

func TestSortOrderIsRecordedInEveryRowGroup(t *testing.T) {
	const rows = 100_000
	data := batchOf(longs(rows, func(int) int { return 7 }), longs(rows, identity), longs(rows, func(i int) int { return -i }))
	order := []writer.SortColumn{{Name: "a"}, {Name: "c", Descending: true}, {Name: "b", NullsFirst: true}}
	want := []format.SortingColumn{{ColumnIdx: 1, Descending: true}, {ColumnIdx: 0, NullsFirst: true}}
	store := memstore.New()
	files := write(t, store, writer.Options{PartitionBy: byA, SortedBy: order, Memory: 1 << 20}, data)
	groups := open(t, store, files[0]).Metadata().RowGroups
	if len(groups) < 2 {
		t.Errorf("%d row groups", len(groups))
	}
	for i, group := range groups {
		if !slices.Equal(group.SortingColumns, want) {
			t.Errorf("row group %d is sorted by %v, want %v", i, group.SortingColumns, want)
		}
	}
}

func TestValuesLargerThanTheBudget(t *testing.T) {
	big := strings.Repeat("0123456789", 100_000)
	data := batchOf(longs(5, func(i int) int { return i % 2 }), texts(nil, "x", big, big+"y", "", big))
	store, opts := memstore.New(), writer.Options{PartitionBy: byA, Memory: 64 << 10, SpillDir: t.TempDir()}
	checkFiles(t, store, write(t, store, opts, data), data, opts)
}

func TestBatchMayBeOverwrittenAfterWrite(t *testing.T) {
	const rows = 50_000
	store, data := memstore.New(), batchOf(longs(rows, identity))
	w := must(writer.New(t.Context(), store, data.Schema(), writer.Options{}))
	if err := w.Write(data); err != nil {
		t.Fatal(err)
	}
	clear(column.Values[int64](data.Column(0)))
	checkFiles(t, store, must(w.Close()), batchOf(longs(rows, identity)), writer.Options{})
}

func TestNoRowsMeansNoFiles(t *testing.T) {
	store := memstore.New()
	if files := write(t, store, writer.Options{}, cycling(0, 1)); len(files)+len(objects(t, store)) > 0 {
		t.Errorf("wrote %v", files)
	}
}

func TestPartitionLimitIsExact(t *testing.T) {
	opts := writer.Options{PartitionBy: byA, MaxPartitions: 7}
	if files := write(t, memstore.New(), opts, cycling(100, 7)); len(files) != 7 {
		t.Errorf("%d files", len(files))
	}
	_, err := tryWrite(t, memstore.New(), opts, cycling(100, 8))
	if tooMany, ok := errors.AsType[*writer.TooManyPartitionsError](err); !ok || tooMany.Limit != 7 {
		t.Errorf("got %v", err)
	}
}

func TestBadInputIsRefused(t *testing.T) {
	good := cycling(2, 2)
	renamed := func(second arrow.Field, arr arrow.Array) arrow.Record {
		return array.NewRecord(arrow.NewSchema([]arrow.Field{good.Schema().Field(0), second}, nil), []arrow.Array{good.Column(0), arr}, 2)
	}
	long := arrow.PrimitiveTypes.Int64
	tooLong := column.FromValues(column.ArrowType(types.DecimalOf(3, 1)), []decimal128.Num{decimal128.FromI64(-1 << 40)}, nil)
	for want, test := range map[string]struct {
		opts    writer.Options
		batches []arrow.Record
	}{
		"x is not in the schema":             {writer.Options{PartitionBy: []string{"x"}}, []arrow.Record{good}},
		"sort column y is not":               {writer.Options{SortedBy: []writer.SortColumn{{Name: "y"}}}, []arrow.Record{good}},
		"a is named twice":                   {writer.Options{PartitionBy: []string{"a", "a"}}, []arrow.Record{good}},
		"must not be a partition column":     {writer.Options{PartitionBy: []string{"a", "b"}}, []arrow.Record{good}},
		`compression "lzo" is not supported`: {writer.Options{Compression: "lzo"}, []arrow.Record{good}},
		"cannot be negative":                 {writer.Options{Memory: -1}, []arrow.Record{good}},
		"convert it to int16":                {batches: []arrow.Record{batchOf(column.FromValues(arrow.PrimitiveTypes.Uint8, []uint8{1}, nil))}},
		"column b: NULL in a field":          {writer.Options{PartitionBy: []string{"b"}}, []arrow.Record{renamed(arrow.Field{Name: "b", Type: long}, column.Nulls(long, 2))}},
		"has 1 columns":                      {batches: []arrow.Record{good, batchOf(good.Column(0))}},
		"has float64 where":                  {batches: []arrow.Record{good, batchOf(good.Column(0), doubles(1, 2))}},
		"column z where the schema has b":    {batches: []arrow.Record{good, renamed(arrow.Field{Name: "z", Type: long}, good.Column(1))}},
		"two columns are named a":            {batches: []arrow.Record{renamed(arrow.Field{Name: "a", Type: long}, good.Column(1))}},
		"column b: NULL":                     {batches: []arrow.Record{renamed(arrow.Field{Name: "b", Type: long}, column.Nulls(long, 2))}},
		"-109951162777.6 does not fit":       {batches: []arrow.Record{batchOf(tooLong)}},
		partition.NullName + " is refused":   {writer.Options{PartitionBy: byA}, []arrow.Record{batchOf(texts(nil, partition.NullName), doubles(1))}},
	} {
		store := memstore.New()
		if _, err := tryWrite(t, store, test.opts, test.batches...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
		if left := objects(t, store); len(left) > 0 {
			t.Errorf("%s: left %v", want, left)
		}
	}
}

func TestGroupedRowsGiveOneFileEachAndAStrayRowAnother(t *testing.T) {
	const rows, perKey = 100_000, 7000
	opts := writer.Options{PartitionBy: byA, Grouped: true}
	store, data := memstore.New(), batchOf(longs(rows, func(i int) int { return i / perKey }), longs(rows, identity))
	files := write(t, store, opts, data)
	if len(files) != rows/perKey+1 {
		t.Fatalf("%d files", len(files))
	}
	checkFiles(t, store, files, data, opts)

	files = write(t, memstore.New(), opts, data, cycling(1, 1))
	if got := each(files[:2], func(f writer.File) int64 { return f.Rows }); len(files) != rows/perKey+2 || !slices.Equal(got, []int64{perKey, 1}) {
		t.Fatalf("%d files, of which the first have %d rows", len(files), got)
	}
}

package table_test

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/conform"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/testkit/columntest"
	"github.com/skeplake/skep/internal/testkit/memstore"
	"github.com/skeplake/skep/internal/testkit/random"
	tt "github.com/skeplake/skep/internal/testkit/tabletest"
	"github.com/skeplake/skep/internal/testkit/testenv"
	"github.com/skeplake/skep/table"
)

func recordOf(names []string, arrays ...arrow.Array) arrow.Record {
	fields := make([]arrow.Field, len(names))
	for i, name := range names {
		fields[i] = arrow.Field{Name: name, Type: arrays[i].DataType(), Nullable: true}
	}
	return array.NewRecord(arrow.NewSchema(fields, nil), arrays, int64(arrays[0].Len()))
}

// unpartitioned returns a new table without rows, for batches like rec.
func unpartitioned(t *testing.T, rec arrow.Record) fixture {
	store := memstore.New()
	f := fixture{table.New(store), t, store}
	tx := tt.Must(f.BeginCreate(t.Context(), table.Definition{Schema: rec.Schema()}))(t)
	tt.Must(tx.Commit(t.Context()))(t)
	return f
}

func (f fixture) appendBatch(rec arrow.Record, opts table.WriteOptions) {
	f.t.Helper()
	tt.Must(f.Append(f.t.Context(), tt.Must(array.NewRecordReader(rec.Schema(), []arrow.Record{rec}))(f.t), opts))(f.t)
}

// placed names some rows of the table's first file, and gives them the columns of rec.
func (f fixture) placed(rec arrow.Record, positions ...int64) arrow.Record {
	path := columntest.FromJSON(f.t, "string", fmt.Sprintf("[%q]", f.snapshot().Files()[0].Path))
	return recordOf(append(column.Names(rec.Schema()), table.FileColumn, table.PositionColumn), append(slices.Clone(rec.Columns()),
		tt.Must(column.Repeat(path, 0, len(positions)))(f.t), column.FromValues(arrow.PrimitiveTypes.Int64, positions, nil))...)
}

func (f fixture) edit(opts table.WriteOptions, gather func(*table.RowEdit) error) error {
	tx := f.begin()
	if err := tx.EditRows(f.t.Context(), "MERGE", opts, gather); err != nil {
		return err
	}
	_, err := tx.Commit(f.t.Context())
	return err
}

// rowGroups describes those of the table's only file, as another library reads them.
func (f fixture) rowGroups() []format.RowGroup {
	f.t.Helper()
	files := f.snapshot().Files()
	if len(files) != 1 {
		f.t.Fatalf("the table has %d files; want 1", len(files))
	}
	data := tt.Must(f.store.Get(f.t.Context(), files[0].Path))(f.t)
	return tt.Must(parquet.OpenFile(bytes.NewReader(data), int64(len(data))))(f.t).Metadata().RowGroups
}

func (f fixture) wantRowGroups(want ...int64) {
	f.t.Helper()
	var rows []int64
	for _, group := range f.rowGroups() {
		rows = append(rows, group.NumRows)
	}
	if !slices.Equal(rows, want) {
		f.t.Fatalf("the row groups have %v rows; want %v", rows, want)
	}
}

// lastStats returns the statistics of the file that the latest commit added.
func (f fixture) lastStats() string {
	entry := tt.Must(f.store.Get(f.t.Context(), fmt.Sprintf("_delta_log/%020d.json", f.snapshot().Version())))(f.t)
	var added string
	for line := range strings.Lines(string(entry)) {
		if strings.HasPrefix(line, `{"add"`) {
			added = regexp.MustCompile(`"stats":"(\\.|[^"\\])*"`).FindString(line)
		}
	}
	if added == "" {
		f.t.Fatalf("no statistics in %s", entry)
	}
	return added
}

func TestSplicedFilesHaveTheRowsAndStatisticsOfEncodedOnes(t *testing.T) {
	names := []string{"a", "b", "c", "d"}
	const seeds = 100
	spliced := 0
	for seed := range seeds {
		g, rows := random.New(seed), 300
		var stored, others []arrow.Array
		for len(stored) < len(names) {
			field := g.Field("c", g.IntN(3), 2)
			before, after := g.Array(field, rows, nil), g.Array(field, rows, nil)
			_, err := conform.Columns([]types.Field{field})[0].Fit(before, cast.Exact)
			_, otherErr := conform.Columns([]types.Field{field})[0].Fit(after, cast.Exact)
			isVoid := func(leaf types.Leaf) bool { return leaf.Type.Kind == types.Null }
			if err == nil && otherErr == nil && !slices.ContainsFunc(types.Leaves([]types.Field{field}), isVoid) {
				stored, others = append(stored, before), append(others, after)
			}
		}
		f, opts := unpartitioned(t, recordOf(names, stored...)), table.WriteOptions{V2Encodings: g.IntN(3) == 0}
		f.appendBatch(recordOf(names, stored...), opts)

		// Each of three batches changes some columns in rows of its own, in any order.
		want, order := make([][]string, len(names)), g.Perm(rows)
		for col := range want {
			want[col] = columntest.Values(stored[col])
		}
		opts.V2Encodings = opts.V2Encodings && g.IntN(2) == 0
		testenv.Check(t, f.edit(opts, func(e *table.RowEdit) error {
			for batch := range 3 {
				var positions []int64
				var picked []int32
				for _, row := range order[100*batch:][:1+g.IntN(100)] {
					positions, picked = append(positions, int64(row)), append(picked, int32(row))
				}
				col, arrays := g.IntN(len(names)), make([]arrow.Array, len(names))
				for i := range arrays {
					arrays[i] = tt.Must(column.Take(stored[i], picked))(t)
				}
				arrays[col] = tt.Must(column.Take(others[col], picked))(t)
				for i, value := range columntest.Values(arrays[col]) {
					want[col][picked[i]] = value
				}
				if g.IntN(2) == 0 {
					testenv.Check(t, e.Set(f.placed(recordOf(names[col:col+1], arrays[col]), positions...)))
				} else {
					testenv.Check(t, e.Update(f.placed(recordOf(names, arrays...), positions...)))
				}
			}
			return e.Insert(recordOf(names, stored...).NewSlice(0, 1))
		}))
		spliced += len(f.rowGroups()) - 1 // a row group that is smaller than its footer is merged with the new row

		got := make([][]string, len(names))
		testenv.Check(t, column.EachBatch(tt.Must(f.snapshot().Scan(t.Context(), table.ScanOptions{}))(t), func(rec arrow.Record) error {
			for col := range got {
				got[col] = append(got[col], columntest.Values(rec.Column(col))...)
			}
			return nil
		}))
		for col := range got {
			if !slices.Equal(got[col], append(want[col], columntest.Values(stored[col])[0])) {
				t.Fatalf("seed %d: column %s of type %s has other values", seed, names[col], stored[col].DataType())
			}
		}
		copied := f.lastStats()
		tt.Must(f.Optimize(t.Context(), table.OptimizeOptions{Full: true}))(t)
		f.wantRowGroups(int64(rows) + 1)
		if encoded := f.lastStats(); copied != encoded {
			t.Fatalf("seed %d: the spliced file has\n%s\nand one that is encoded anew\n%s", seed, copied, encoded)
		}
	}
	if spliced < seeds/2 {
		t.Fatalf("only %d files were spliced", spliced)
	}
}

// counted returns rows whose columns n and m both count from first.
func counted(first, rows int) arrow.Record {
	values := make([]int64, rows)
	for i := range values {
		values[i] = int64(first + i)
	}
	arr := column.FromValues(arrow.PrimitiveTypes.Int64, values, nil)
	return recordOf([]string{"n", "m"}, arr, arr)
}

func TestRewritesKeepLargeRowGroupsInTheirOrder(t *testing.T) {
	const rows = 270_000
	f := unpartitioned(t, counted(0, 0))
	for i := range 3 {
		f.appendBatch(counted(i*rows, rows), table.WriteOptions{})
	}
	f.appendBatch(counted(3*rows, 5), table.WriteOptions{})
	f.appendBatch(counted(3*rows+5, 5), table.WriteOptions{})
	tt.Must(f.Optimize(t.Context(), table.OptimizeOptions{}))(t)
	f.wantRowGroups(rows, rows, rows, 10)

	// The patch reaches into three row groups, and is cut where a span ends.
	changed := []int64{0, 1 << 18, rows, 3*rows - 1}
	testenv.Check(t, f.edit(table.WriteOptions{}, func(e *table.RowEdit) error {
		testenv.Check(t, e.Delete(f.placed(counted(0, 1), rows+7)))
		testenv.Check(t, e.Insert(counted(3*rows+10, 1)))
		return e.Set(f.placed(recordOf([]string{"m"}, counted(-4, 4).Column(1)), changed...))
	}))
	f.wantRowGroups(rows, rows-1, rows, 11)
	var next int64
	testenv.Check(t, column.EachBatch(tt.Must(f.snapshot().Scan(t.Context(), table.ScanOptions{}))(t), func(rec arrow.Record) error {
		for row, n := range column.Values[int64](rec.Column(0)) {
			if next == rows+7 {
				next++
			}
			want := n
			if i := slices.Index(changed, n); i >= 0 {
				want = int64(i - 4)
			}
			if m := column.Values[int64](rec.Column(1))[row]; n != next || m != want {
				return fmt.Errorf("found the row %d, %d; want %d, %d", n, m, next, want)
			}
			next++
		}
		return nil
	}))
	if next != 3*rows+11 {
		t.Fatalf("the rows end at %d", next)
	}
}

// The rows that stay come with their positions in the old file's dictionary, which has the deleted text too.
func TestDeletedTextIsNotInTheNewFile(t *testing.T) {
	const rows, secret = 20_000, "forget-me"
	texts := make([]string, rows)
	for row := range texts {
		texts[row] = fmt.Sprintf("%q", fmt.Sprint("page-", row%50))
	}
	texts[7] = fmt.Sprintf("%q", secret)
	rec := recordOf([]string{"s"}, columntest.FromJSON(t, "string", "["+strings.Join(texts, ",")+"]"))
	f := unpartitioned(t, rec)
	hasSecret := func() bool {
		return bytes.Contains(tt.Must(f.store.Get(t.Context(), f.snapshot().Files()[0].Path))(t), []byte(secret))
	}
	opts := table.WriteOptions{Compression: "none"}
	if f.appendBatch(rec, opts); !hasSecret() {
		t.Fatal("the text cannot be seen in the old file")
	}
	testenv.Check(t, f.edit(opts, func(e *table.RowEdit) error { return e.Delete(f.placed(counted(0, 1), 7)) }))
	if f.wantRowGroups(rows - 1); hasSecret() {
		t.Error("the new file has the deleted text")
	}
}

func TestAnUpdateCopiesNoChunkThatIsDamagedOrBreaksTheSettings(t *testing.T) {
	f := unpartitioned(t, counted(0, 0))
	f.appendBatch(counted(0, 1000), table.WriteOptions{V2Encodings: true})
	set := func(opts table.WriteOptions) error {
		return f.edit(opts, func(e *table.RowEdit) error {
			return e.Set(f.placed(recordOf([]string{"m"}, counted(-1, 1).Column(1)), f.snapshot().Version()))
		})
	}
	testenv.Check(t, set(table.WriteOptions{}))
	if n := f.rowGroups()[0].Columns[0].MetaData; slices.Contains(n.Encoding, format.DeltaBinaryPacked) {
		t.Fatalf("n has the encodings %v", n.Encoding)
	}
	testenv.Check(t, set(table.WriteOptions{Compression: "none"}))
	n := f.rowGroups()[0].Columns[0].MetaData
	if n.TotalCompressedSize != n.TotalUncompressedSize {
		t.Fatalf("n has %d bytes of %d", n.TotalCompressedSize, n.TotalUncompressedSize)
	}
	path := f.snapshot().Files()[0].Path
	data := slices.Clone(tt.Must(f.store.Get(t.Context(), path))(t))
	data[n.DataPageOffset+n.TotalCompressedSize/2] ^= 1
	testenv.Check(t, f.store.Put(t.Context(), path, data))
	tt.WantError(t, set(table.WriteOptions{Compression: "none"}), path, "checksum")
}

func TestSetRefusesWhatTakesWholeRowsOrIsNotThereOnce(t *testing.T) {
	f := newFixture(t, "1|a", "2|a")
	n := recordOf([]string{"n"}, columntest.FromJSON(t, "int", "[7]"))
	set := func(rec arrow.Record, positions ...int64) error {
		return f.edit(table.WriteOptions{}, func(e *table.RowEdit) (err error) {
			for i := 0; i < len(positions) && err == nil; i++ {
				err = e.Set(f.placed(rec, positions[i]))
			}
			return err
		})
	}
	tt.WantError(t, set(n, 1, 1), "changed twice")
	tt.WantError(t, set(n, 2), "no row at position 2")
	tt.WantError(t, set(n, -1), "no row at position -1")
	tt.WantError(t, set(recordOf([]string{"k"}, columntest.FromJSON(t, "string", `["b"]`)), 0), "(k) cannot be set alone")
	tt.WantError(t, f.edit(table.WriteOptions{}, func(e *table.RowEdit) error {
		testenv.Check(t, e.Delete(f.placed(n, 0)))
		testenv.Check(t, e.Delete(f.placed(n, 1)))
		return e.Set(f.placed(n, 1))
	}), "changed twice")
	testenv.Check(t, set(n, 0))
	f.want("7|a", "2|a")
	f.alter(func(tx *table.Tx) error { return tx.AddConstraint(t.Context(), "small", "n < 10") })
	tt.WantError(t, set(n, 1), "(n) cannot be set alone")
}

func TestARewriteSortsEachPartitionIntoOneFile(t *testing.T) {
	f := newFixture(t, "3|a", "9|c", "1|a", "7|c", "5|e")
	f.append("2|a", "8|c", "4|e")
	f.alter(func(tx *table.Tx) error { return tx.SetProperties(map[string]string{"skep.sortBy": "n DESC"}) })
	tt.Must(f.Optimize(t.Context(), table.OptimizeOptions{}))(t)
	testenv.Check(t, f.edit(table.WriteOptions{}, func(e *table.RowEdit) error {
		// The new rows of a, b and d reach the sort in one batch.
		testenv.Check(t, e.Insert(batchOf(t, keyed, "1|d", "4|a", "1|b", "2|d", "2|b")))
		return e.Set(f.placed(recordOf([]string{"n"}, columntest.FromJSON(t, "int", "[0]")), 0))
	}))
	want := []string{"4|a", "2|a", "1|a", "0|a", "2|b", "1|b", "9|c", "8|c", "7|c", "2|d", "1|d", "5|e", "4|e"}
	if got := tt.Must(tt.Scan(t, f.snapshot(), table.ScanOptions{}))(t); !slices.Equal(got, want) || len(f.snapshot().Files()) != 5 {
		t.Fatalf("%d files have the rows %q; want %q", len(f.snapshot().Files()), got, want)
	}
}

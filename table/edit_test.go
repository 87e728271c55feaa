package table_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/memory"
	tt "github.com/skeplake/skep/internal/testkit/tabletest"
	"github.com/skeplake/skep/internal/testkit/testenv"
	"github.com/skeplake/skep/table"
)

func wantCounts(t *testing.T, got table.RowCounts, inserted, updated, deleted int64) {
	t.Helper()
	if want := (table.RowCounts{RowsInserted: inserted, RowsUpdated: updated, RowsDeleted: deleted}); got != want {
		t.Fatalf("the counts are %+v; want %+v", got, want)
	}
}

type keyedRow struct {
	N int32
	K string
}

// named are the columns of rows that say which stored row they replace.
var named = fmt.Sprintf("%s, %s string, %s bigint", keyed, table.FileColumn, table.PositionColumn)

func batchOf(t *testing.T, columns string, rows ...string) arrow.Record {
	t.Helper()
	batches := tt.Rows(t, columns, rows...)
	if !batches.Next() {
		t.Fatal("no rows")
	}
	return batches.Record()
}

func TestEditRowsRewritesOnlyTheFilesWithAChangedRow(t *testing.T) {
	f := newFixture(t, "1|a", "2|a", "3|b", "4|b", "5|c")
	f.append("6|a")
	before := f.snapshot().Files()
	result := f.alter(func(tx *table.Tx) error {
		return tx.EditRows(t.Context(), "MERGE", table.WriteOptions{}, func(e *table.RowEdit) error {
			testenv.Check(t, e.Insert(batchOf(t, keyed, "7|d")))
			testenv.Check(t, e.Update(batchOf(t, named, "30|a|"+before[2].Path+"|0")))
			testenv.Check(t, e.Insert(batchOf(t, keyed, "8|a")))
			return e.Delete(batchOf(t, named, "0|x|"+before[0].Path+"|1"))
		})
	})
	f.want("1|a", "30|a", "8|a", "6|a", "4|b", "5|c", "7|d")
	wantCounts(t, result.RowCounts, 2, 1, 1)
	if result.FilesRemoved != 2 || result.FilesAdded != 3 || result.Rows != 3 || result.RowsRemoved != 2 {
		t.Fatalf("the result is %+v", result)
	}
	last := tt.Must(f.History(t.Context(), nil))(t)[0]
	wantCounts(t, last.RowCounts, 2, 1, 1)
	if last.Operation != "MERGE" || last.RowsAdded != 3 || last.RowsRemoved != 2 {
		t.Fatalf("the history has %+v", last)
	}
}

func TestEditRowsRefusesRowsThatAreNotThereOnce(t *testing.T) {
	f := newFixture(t, "1|a", "2|a")
	path := f.snapshot().Files()[0].Path
	for message, names := range map[string][]string{
		"changed twice":        {path + "|0", path + "|0"},
		"no row at position 2": {path + "|2"},
		"no data file":         {"other|0"},
	} {
		tx := f.begin()
		tt.WantError(t, tx.EditRows(t.Context(), "DELETE", table.WriteOptions{}, func(e *table.RowEdit) error {
			for _, name := range names {
				if err := e.Delete(batchOf(t, named, "0|x|"+name)); err != nil {
					return err
				}
			}
			return nil
		}), message)
		_, err := tx.Commit(t.Context())
		tt.WantError(t, err, message)
	}
	f.want("1|a", "2|a")
	f.wantDataFiles(1)
}

func TestDeleteSparesRowsWhoseConditionIsNull(t *testing.T) {
	f := newFixture(t, "1|a", tt.Null+"|a", "2|b", "3|"+tt.Null)
	result := tt.Must(f.Delete(t.Context(), table.And(table.Compare("n", ">=", 1), table.Compare("k", "<>", "x"))))(t)
	wantCounts(t, result.RowCounts, 0, 0, 2)
	f.want(tt.Null+"|a", "3|"+tt.Null)
	if again := tt.Must(f.Delete(t.Context(), table.Compare("n", "=", 1)))(t); again.Version != result.Version {
		t.Fatalf("deleting nothing made version %d", again.Version)
	}
}

func TestDeleteOfWholeFilesReadsNoData(t *testing.T) {
	f := newFixture(t, "1|a", tt.Null+"|a", "2|b", "3|b", "9|c")
	for _, file := range f.snapshot().Files()[:2] {
		testenv.Check(t, f.store.Delete(t.Context(), file.Path))
	}
	result := tt.Must(f.Delete(t.Context(), table.Or(table.In("k", "a"), table.Compare("n", "<", 4))))(t)
	wantCounts(t, result.RowCounts, 0, 0, 4)
	f.want("9|c")
	tt.WantPartitions(t, f.Table, "k=c")
	wantCounts(t, tt.Must(f.Delete(t.Context(), table.Predicate{}))(t).RowCounts, 0, 0, 1)
	f.want()
}

func TestDeleteSeesTheTransactionsOwnRows(t *testing.T) {
	f := newFixture(t, "1|a", "2|a")
	tx := f.pending(table.Append, "1|a", "3|a", "1|b")
	testenv.Check(t, tx.Delete(t.Context(), table.In("n", 1)))
	testenv.Check(t, tx.Delete(t.Context(), table.In("n", 2)))
	wantCounts(t, tt.Must(tx.Commit(t.Context()))(t).RowCounts, 3, 0, 4)
	f.want("3|a")
	f.wantDataFiles(2)
}

func TestDeleteObeysAppendOnly(t *testing.T) {
	f := newFixture(t, "1|a", "2|a")
	f.alter(func(tx *table.Tx) error { return tx.SetProperties(map[string]string{"delta.appendOnly": "true"}) })
	_, err := f.Delete(t.Context(), table.In("n", 1))
	tt.WantError(t, err, "appendOnly")
	f.want("1|a", "2|a")
}

func TestAnEditPastItsBudgetMakesOneFileForEachPartition(t *testing.T) {
	t.Run("unsorted", func(t *testing.T) { editPastTheBudget(t, "") })
	t.Run("sorted, and so in rounds", func(t *testing.T) { editPastTheBudget(t, "n") })
}

func editPastTheBudget(t *testing.T, sortBy string) {
	const n, partitions = 6000, 7
	var stored []keyedRow
	var want []string
	for i := range n {
		stored = append(stored, keyedRow{int32(i), fmt.Sprint("p", i%partitions)})
	}
	f := newFixture(t)
	f.alter(func(tx *table.Tx) error { return tx.SetProperties(map[string]string{"skep.sortBy": sortBy}) })
	tt.Must(table.AppendRows(t.Context(), f.Table, stored, table.WriteOptions{}))(t)
	budget := memory.New(32 << 10)
	ctx := memory.With(t.Context(), budget)
	f.alter(func(tx *table.Tx) error {
		return tx.EditRows(ctx, "UPDATE", table.WriteOptions{}, func(e *table.RowEdit) error {
			files := f.snapshot().Files()
			for i := range slices.Backward(stored) {
				if i%2 == 0 {
					want = append(want, fmt.Sprintf("%d|%s", i, stored[i].K))
					continue
				}
				moved := fmt.Sprintf("%d|p%d", -i, i%(partitions+1))
				want = append(want, moved)
				testenv.Check(t, e.Update(batchOf(t, named, fmt.Sprintf("%s|%s|%d", moved, files[i%partitions].Path, i/partitions))))
			}
			return nil
		})
	})
	f.want(want...)
	if files := f.snapshot().Files(); len(files) != partitions+1 || budget.Spilled() == 0 || budget.Held() != 0 {
		t.Fatalf("%d files, %d bytes spilled, %d still held", len(files), budget.Spilled(), budget.Held())
	}
}

package table_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/internal/testkit/columntest"
	tt "github.com/skeplake/skep/internal/testkit/tabletest"
	"github.com/skeplake/skep/internal/testkit/testenv"
	"github.com/skeplake/skep/table"
)

func TestARewriteOfManyFilesKeepsToTheBudgetOnManyCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(32))
	const files, groups, rows, limit = 24, 2, 1 << 18, 32 << 20
	values, g := make([]int64, rows), rand.New(rand.NewPCG(1, 2))
	for i := range values {
		values[i] = g.Int64()
	}
	rec := recordOf([]string{"n"}, column.FromValues(arrow.PrimitiveTypes.Int64, values, nil))
	f := unpartitioned(t, rec)
	for range files {
		batches := tt.Must(array.NewRecordReader(rec.Schema(), []arrow.Record{rec, rec}))(t)
		tt.Must(f.Append(t.Context(), batches, table.WriteOptions{Memory: 128 << 20}))(t)
	}
	budget := memory.New(limit)
	tt.Must(f.Optimize(memory.With(t.Context(), budget), table.OptimizeOptions{}))(t)
	if budget.Peak() > limit*3/2 || budget.Held() != 0 {
		t.Errorf("the rewrite held up to %d bytes, and still has %d", budget.Peak(), budget.Held())
	}
	if got := tt.Must(f.Verify(t.Context()))(t).Rows; got != files*groups*rows {
		t.Errorf("%d rows are left", got)
	}
}

// lengthen gives the rows of a table's only file, a hundred at a time, a text of some length in the column s.
func lengthen(ctx context.Context, f fixture, rows, length int) error {
	const step = 100
	text := columntest.FromJSON(f.t, "string", fmt.Sprintf("[%q]", strings.Repeat("x", length)))
	texts, tx := recordOf([]string{"s"}, tt.Must(column.Repeat(text, 0, step))(f.t)), f.begin()
	err := tx.EditRows(ctx, "UPDATE", table.WriteOptions{}, func(e *table.RowEdit) (err error) {
		for first := 0; first < rows && err == nil; first += step {
			err = e.Set(f.placed(texts, column.Values[int64](counted(first, step).Column(0))...))
		}
		return err
	})
	if err == nil {
		_, err = tx.Commit(ctx)
	}
	return err
}

func TestAnUpdateToLongValuesMakesNoHugeBatchOrRowGroup(t *testing.T) {
	const rows = 10_000
	for _, c := range []struct{ budget, length int }{{16 << 20, 4000}, {1 << 40, 14_000}} {
		rec := recordOf([]string{"n", "s"}, counted(0, rows).Column(0), column.Nulls(arrow.BinaryTypes.String, rows))
		f, budget := unpartitioned(t, rec), memory.New(int64(c.budget))
		f.appendBatch(rec, table.WriteOptions{})
		testenv.Check(t, lengthen(memory.With(t.Context(), budget), f, rows, c.length))
		if budget.Peak() > budget.Limit()*3/2 || budget.Held() != 0 {
			t.Errorf("%v: the update held up to %d bytes, and still has %d", c, budget.Peak(), budget.Held())
		}
		if len(f.rowGroups()) == 1 {
			t.Errorf("%v: all the text is in one row group", c)
		}
		var next int64
		testenv.Check(t, column.EachBatch(tt.Must(f.snapshot().Scan(t.Context(), table.ScanOptions{}))(t), func(rec arrow.Record) error {
			for row, n := range column.Values[int64](rec.Column(0)) {
				if length := len(column.StringsOf(rec.Column(1)).At(row)); n != next || length != c.length {
					return fmt.Errorf("%v: row %d has the number %d and %d bytes", c, next, n, length)
				}
				next++
			}
			return nil
		}))
		if next != rows {
			t.Errorf("%v: %d rows are left", c, next)
		}
	}
}

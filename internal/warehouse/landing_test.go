package warehouse_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/skeplake/skep/internal/testkit/faultstore"
	tt "github.com/skeplake/skep/internal/testkit/tabletest"
	"github.com/skeplake/skep/internal/testkit/testenv"
	"github.com/skeplake/skep/internal/warehouse"
	"github.com/skeplake/skep/table"
)

func TestOfTwoRacingDeclarationsTheLaterConflicts(t *testing.T) {
	onEachStore(t, func(t *testing.T, f fixture) {
		ctx, name := t.Context(), f.name("t")
		tt.Must(f.Declare(ctx, name, f.definition(true), ""))(t)
		comment := func(w *warehouse.Warehouse, text string) error {
			_, err := w.Redeclare(ctx, name, func(d *warehouse.Declaration) error {
				d.Comment = text
				return nil
			})
			return err
		}
		overtaken := warehouse.New(faultstore.Wrap(f.root, func(op faultstore.Op) (none faultstore.Fault) {
			if strings.HasPrefix(op.Method, "Put") {
				testenv.Check(t, comment(f.Warehouse, "first"))
			}
			return none
		}))
		if _, ok := errors.AsType[*table.ConflictError](comment(overtaken, "second")); !ok {
			t.Error("the later change did not conflict")
		}
		if got := tt.Must(f.open("t").Snapshot(ctx))(t).Definition().Comment; got != "first" {
			t.Errorf("the comment is %q", got)
		}
	})
}

func TestAFirstWriteDoesNotUndoADeclaration(t *testing.T) {
	onEachStore(t, func(t *testing.T, f fixture) {
		ctx, name := t.Context(), f.name("t")
		tt.Must(f.Declare(ctx, name, f.definition(true), ""))(t)
		stale := f.open("t")
		tt.Must(f.Redeclare(ctx, name, func(d *warehouse.Declaration) error {
			d.Comment = "new"
			return nil
		}))(t)
		if _, _, err := f.Writable(ctx, stale, false); err == nil {
			t.Error("the table got a log by its old declaration")
		}
		if got := tt.Must(f.open("t").Snapshot(ctx))(t).Definition().Comment; got != "new" {
			t.Errorf("the comment is %q", got)
		}
	})
}

// One listing finds the files, and the other checks that they have not changed.
func TestAConversionListsItsDirectoryTwice(t *testing.T) {
	onEachStore(t, func(t *testing.T, f fixture) {
		testenv.Check(t, f.root.Put(t.Context(), "t/k=a/000000_0", []byte("1\n")))
		f.create("t", true, "")
		var listings atomic.Int32
		counted := faultstore.Wrap(f.root, func(op faultstore.Op) faultstore.Fault {
			if op.Method == "List" && strings.TrimSuffix(op.Key, "/") == "t" {
				listings.Add(1)
			}
			return faultstore.None
		})
		tt.Must(warehouse.New(counted).Convert(t.Context(), f.name("t"), false))(t)
		if listings.Load() != 2 {
			t.Errorf("the directory was listed %d times", listings.Load())
		}
		tt.WantRows(t, f.open("t").Table, "1|a")
	})
}

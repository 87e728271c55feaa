package warehouse_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/skeplake/skep/internal/testkit/faultstore"
	"github.com/skeplake/skep/internal/testkit/memstore"
	tt "github.com/skeplake/skep/internal/testkit/tabletest"
	"github.com/skeplake/skep/internal/testkit/testenv"
	"github.com/skeplake/skep/internal/warehouse"
)

func TestLinksNeverOwnWhatTheyLeadTo(t *testing.T) {
	neighbour, f := on(t, tt.Local(t)), on(t, tt.Local(t))
	theirs := neighbour.create("t", false, "", "1|a")
	f.create("first", false, "")
	for link, target := range map[string]string{"linked": theirs.Location(), "d.db": neighbour.Location()} {
		if err := os.Symlink(target, filepath.Join(f.Location(), link)); err != nil {
			t.Skip(err)
		}
	}
	testenv.Check(t, f.RenameTable(t.Context(), f.name("linked"), f.name("renamed")))
	f.drop("renamed")
	if f.create("d.ours", false, "", "2|b").External {
		t.Error("a table that was created through the link is external")
	}
	testenv.Check(t, f.DropDatabase(t.Context(), "d", true))
	neighbour.wantTables("default", "t")
	tt.WantRows(t, neighbour.open("t").Table, "1|a")
}

func TestExternalTableComesBackFromWhereverSkepPutIt(t *testing.T) {
	onEachStore(t, func(t *testing.T, f fixture) {
		f.create("e", true, "", "1|a")
		testenv.Check(t, f.RenameTable(t.Context(), f.name("e"), f.name("old")))
		f.create("e", true, "", "2|b")
		for name, row := range map[string]string{"old": "1|a", "e": "2|b"} {
			f.drop(name)
			tt.WantRows(t, f.create(name, true, "").Table, row)
		}
		testenv.Check(t, f.RenameTable(t.Context(), f.name("old"), f.name("older")))
		tt.WantRows(t, f.create("old", true, "").Table)
	})
}

func TestUnfitLocationsAreRefused(t *testing.T) {
	f := on(t, tt.Local(t))
	testenv.Check(t, f.root.Put(t.Context(), "rows.txt", []byte("1\n")))
	for location, want := range map[string]string{"": "warehouse itself", "_skep/x": "its entries", "rows.txt": "is a file"} {
		_, err := f.BeginCreate(t.Context(), f.name("t"), f.definition(true), filepath.Join(f.Location(), location))
		tt.WantError(t, err, want)
	}
}

func TestFoldersThatAreNoTablesDoNotMultiplyListings(t *testing.T) {
	root := memstore.New()
	for _, key := range []string{"a/0", "b/0", "c/0"} {
		testenv.Check(t, root.Put(t.Context(), key, nil))
	}
	var listings atomic.Int32
	counted := faultstore.Wrap(root, func(op faultstore.Op) faultstore.Fault {
		if op.Method == "List" && op.Key == "" {
			listings.Add(1)
		}
		return faultstore.None
	})
	tt.Must(warehouse.New(counted).Tables(t.Context(), warehouse.DefaultDatabase))(t)
	if listings.Load() != 1 {
		t.Errorf("the warehouse was listed %d times", listings.Load())
	}
}

func TestTableThatSkepCanNoLongerWriteLosesOnlyItsName(t *testing.T) {
	onEachStore(t, func(t *testing.T, f fixture) {
		f.create("t", false, "", "1|a")
		upgrade := `{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["icebergCompatV2"]}}`
		testenv.Check(t, f.root.Put(t.Context(), "t/_delta_log/00000000000000000001.json", []byte(upgrade)))
		testenv.Check(t, f.RenameTable(t.Context(), f.name("t"), f.name("u")))
		f.drop("u")
		f.wantDataFiles(1)
	})
}

func TestNewTableStaysManagedIfALateWriterFillsItsDirectory(t *testing.T) {
	for _, file := range []string{"t/k=a/000000_0", "t/k=a/.skep-X.tmp", "t/_symlink_format_manifest/manifest"} {
		for before := range int32(2) { // listings of the directory
			onEachStore(t, func(t *testing.T, f fixture) {
				var listings atomic.Int32
				root := faultstore.Wrap(f.root, func(op faultstore.Op) faultstore.Fault {
					if op.Method == "List" && strings.TrimSuffix(op.Key, "/") == "t" && listings.Add(1) == before+1 {
						testenv.Check(t, f.root.Put(t.Context(), file, []byte("1\n")))
					}
					return faultstore.None
				})
				_, err := warehouse.New(root).Declare(t.Context(), f.name("t"), f.definition(false), "")
				testenv.Check(t, err)
				if f.open("t").External {
					t.Errorf("with %s put after %d listings, the table is external", file, before)
				}
			})
		}
	}
}

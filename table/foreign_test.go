package table_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/skeplake/skep/internal/testkit/memstore"
	tt "github.com/skeplake/skep/internal/testkit/tabletest"
	"github.com/skeplake/skep/internal/testkit/testenv"
	"github.com/skeplake/skep/manifest"
	"github.com/skeplake/skep/table"
)

func TestTablesWrittenBySpark(t *testing.T) {
	listed := strings.Split(strings.TrimSpace(string(tt.Must(os.ReadFile(testenv.Data(t, "tables", "expected.tsv")))(t))), "\n")
	for _, line := range listed[1:] {
		fields := strings.Split(line, "\t")
		t.Run(fields[0], func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "t")
			testenv.Check(t, os.CopyFS(dir, os.DirFS(testenv.Data(t, "tables", fields[0]))))
			tbl, err := table.Open(t.Context(), dir)
			if fields[1] == "refuse" {
				if !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, manifest.ErrDamaged) {
					t.Fatalf("Open() = %v; want a refusal", err)
				}
				return
			}
			testenv.Check(t, err)
			snapshot := tt.Must(tbl.Snapshot(t.Context()))(t)
			rows := tt.Must(tt.Scan(t, snapshot, table.ScanOptions{}))(t)
			if strconv.Itoa(len(rows)) != fields[1] {
				t.Fatalf("there are %d rows; want %s", len(rows), fields[1])
			}
			if _, after, ok := strings.Cut(fields[2], "rows by version "); ok {
				counts, _, _ := strings.Cut(after, ";")
				for version, want := range strings.Split(counts, ",") {
					old := tt.Must(tbl.SnapshotAt(t.Context(), int64(version)))(t)
					if got := len(tt.Must(tt.Scan(t, old, table.ScanOptions{}))(t)); strconv.Itoa(got) != want {
						t.Errorf("version %d has %d rows; want %s", version, got, want)
					}
				}
			}

			again := tt.Must(snapshot.Scan(t.Context(), table.ScanOptions{}))(t)
			defer again.Release()
			tt.Must(tbl.Append(t.Context(), again, table.WriteOptions{}))(t)
			tt.WantRows(t, tt.Must(table.Open(t.Context(), dir))(t), append(rows, rows...)...)
		})
	}
}

// editEntry replaces text in one entry of the log, and forgets what the handle has read.
func (f *fixture) editEntry(version int, old, edited string) {
	f.t.Helper()
	key := fmt.Sprintf("_delta_log/%020d.json", version)
	entry := string(tt.Must(f.store.Get(f.t.Context(), key))(f.t))
	if !strings.Contains(entry, old) {
		f.t.Fatalf("version %d lacks %s:\n%s", version, old, entry)
	}
	testenv.Check(f.t, f.store.Put(f.t.Context(), key, []byte(strings.ReplaceAll(entry, old, edited))))
	f.Table = table.New(f.store)
}

func TestUpkeepCopiesOnlyTheTablesOwnFiles(t *testing.T) {
	for _, way := range []string{"path", "link", "no Parquet"} {
		f := fixtureOn(t, tt.Local(t), "1|a")
		file, private := f.snapshot().Files()[0], filepath.Join(t.TempDir(), "private")
		f.append("2|a")
		testenv.Check(t, os.Rename(file.Location, private))
		switch way {
		case "path":
			f.editEntry(1, file.Path, "file://"+filepath.ToSlash(private))
		case "link":
			testenv.Check(t, os.Symlink(private, file.Location))
		default:
			testenv.Check(t, os.WriteFile(file.Location, make([]byte, file.Size), 0o600))
		}
		before := tt.Keys(t, f.store, "")
		if err := f.begin().RenamePartition(t.Context(), table.Key{"a"}, table.Key{"b"}); err == nil {
			t.Errorf("%s: the partition was renamed", way)
		}
		if _, err := f.Optimize(t.Context(), table.OptimizeOptions{Full: true}); err == nil {
			t.Errorf("%s: the file was rewritten", way)
		}
		_, _ = f.Optimize(t.Context(), table.OptimizeOptions{})
		if after := tt.Keys(t, f.store, ""); !slices.Equal(after, before) {
			t.Errorf("%s: the table had %q, and has %q", way, before, after)
		}
	}
}

func TestVacuumKeepsALiveFileUnderAnotherSpellingOfTheRoot(t *testing.T) {
	f := fixtureOn(t, tt.Local(t), "1|a")
	file, alias := f.snapshot().Files()[0], filepath.Join(t.TempDir(), "alias")
	testenv.Check(t, os.Symlink(f.Location(), alias))
	testenv.Check(t, os.Rename(file.Location, filepath.Join(f.Location(), "k=a", "part-0.parquet")))
	f.editEntry(1, file.Path, "k=a/part-0.parquet")
	f.overwrite("2|a")
	tt.Must(f.Restore(t.Context(), 1, nil))(t)
	f.editEntry(3, `"add":{"path":"`, `"add":{"path":"file://`+filepath.ToSlash(alias)+"/")
	if deleted := f.vacuumAll().Files; len(deleted) != 1 {
		t.Errorf("the vacuum deleted %q; want only the overwrite's file", deleted)
	}
	f.want("1|a")
}

func TestKeysAreSpeltAsSparkSpellsThem(t *testing.T) {
	const columns = "n int, c char(4), at timestamp_ntz"
	store := memstore.New()
	f := fixture{tt.Create(t, store, columns, "c", "at"), t, store}
	tt.Must(f.Append(t.Context(), tt.Rows(t, columns, "1|é|2026-03-01 08:00:00", "2|abcd|2026-03-01 08:00:00.25"), table.WriteOptions{}))(t)
	// Earlier releases spelt them so, and the partitions are the same.
	f.editEntry(1, `{"c":"abcd","at":"2026-03-01 08:00:00.25"}`, `{"at":"2026-03-01 08:00:00.250000","c":"abcd"}`)
	f.editEntry(1, `{"c":"é   ","at":"2026-03-01 08:00:00"}`, `{"at":"2026-03-01 08:00:00","c":"é  "}`)
	tt.Must(f.Overwrite(t.Context(), tt.Rows(t, columns, "3|é |2026-03-01 08:00:00", "4|abcd|2026-03-01 08:00:00.25"), table.WriteOptions{}))(t)
	f.want("3|é|2026-03-01 08:00:00", "4|abcd|2026-03-01 08:00:00.25")
}

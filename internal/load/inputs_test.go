package load_test

import (
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skeplake/skep/internal/load"
	"github.com/skeplake/skep/internal/testkit/memstore"
	"github.com/skeplake/skep/internal/testkit/testenv"
	"github.com/skeplake/skep/table"
)

func (f fixture) land(path, text string) string {
	f.Helper()
	testenv.Check(f.T, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (f fixture) loadNew(paths ...string) (load.Result, error) {
	return load.Run(f.Context(), f.w, name, paths, load.Options{Incremental: true})
}

func TestIncrementalLoadThatLosesARaceLoadsWhatIsLeft(t *testing.T) {
	for _, exists := range []bool{false, true} {
		f, dir := newFixture(t), t.TempDir()
		a := f.land(filepath.Join(dir, "a.csv"), "id\n1\n")
		f.land(filepath.Join(dir, "b.csv"), "id\n2\n")
		if exists {
			f.load("id\n", load.Options{Reading: load.Reading{Types: []string{"id=bigint"}}})
		}
		rival := sync.OnceFunc(func() {
			if _, err := f.loadNew(a); err != nil {
				t.Error(err)
			}
		})
		opts := load.Options{Incremental: true, Write: table.WriteOptions{Progress: func(table.Progress) { rival() }}}
		result, err := load.Run(t.Context(), f.w, name, []string{dir}, opts)
		if err != nil || result.FilesRead != 1 || result.FilesSkipped != 1 {
			t.Errorf("got %+v, %v; want one file read and one skipped", result, err)
		}
		f.holds(2, "id:bigint", "1", "2")
	}
}

func TestIncrementalLoadTellsATouchedFileFromAChangedOne(t *testing.T) {
	f := newFixture(t)
	path := filepath.Join(t.TempDir(), "a.csv")
	for i, text := range []string{"id\n1\n", "id\n1\n", "id\n2\n"} {
		f.land(path, text)
		testenv.Check(t, os.Chtimes(path, time.Time{}, time.Unix(int64(1e9+i), 0)))
		result, err := f.loadNew(path)
		if result.NothingNew != (i == 1) || errors.Is(err, load.ErrInputChanged) != (i == 2) {
			t.Errorf("load %d: got %+v, %v", i, result, err)
		}
	}
	f.holds(1, "id:bigint", "1")
}

func TestIncrementalLoadKnowsFilesWhoseNamesAreNotUTF8(t *testing.T) {
	f, dir := newFixture(t), t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "caf\xe9.csv"), []byte("id\n1\n"), 0o600); err != nil {
		t.Skip("the file system refuses the name:", err)
	}
	for range 2 {
		_, err := f.loadNew(dir)
		testenv.Check(t, err)
	}
	f.holds(1, "id:bigint", "1")
}

func TestIncrementalLoadStopsAtAFileThatWasCompressedSince(t *testing.T) {
	f, dir := newFixture(t), t.TempDir()
	plain := f.land(filepath.Join(dir, "a.csv"), "id\n1\n")
	_, err := f.loadNew(dir)
	testenv.Check(t, errors.Join(err, os.Remove(plain)))
	var packed strings.Builder
	packer := gzip.NewWriter(&packed)
	_, err = packer.Write([]byte("id\n1\n"))
	testenv.Check(t, errors.Join(err, packer.Close()))
	f.land(plain+".gz", packed.String())
	if _, err := f.loadNew(dir); !errors.Is(err, load.ErrInputChanged) {
		t.Errorf("got %v", err)
	}
	f.holds(1, "id:bigint", "1")
}

func TestIncrementalLoadKnowsAnObjectByItsURLAndTag(t *testing.T) {
	f := newFixture(t)
	bucket = memstore.New()
	for _, path := range []string{"test://bucket/in/", "test://bucket/in/*.csv"} {
		if result, err := f.loadNew(path); err != nil || !result.NothingNew {
			t.Errorf("%s, which has no files yet: got %+v, %v", path, result, err)
		}
	}
	testenv.Check(t, bucket.Put(t.Context(), "in/a.csv", []byte("id\n1\n")))
	for i, path := range []string{"test://bucket/in/../in/a.csv", "test://bucket/in"} {
		if result, err := f.loadNew(path); err != nil || result.NothingNew != (i == 1) {
			t.Fatalf("%s: got %+v, %v", path, result, err)
		}
	}
	testenv.Check(t, bucket.Put(t.Context(), "in/a.csv", []byte("id\n2\n")))
	if _, err := f.loadNew("test://bucket/in"); !errors.Is(err, load.ErrInputChanged) {
		t.Errorf("a changed object gave %v", err)
	}
}

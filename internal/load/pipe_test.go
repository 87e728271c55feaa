package load_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/skeplake/skep/internal/load"
	"github.com/skeplake/skep/internal/testkit/sourcetest"
	"github.com/skeplake/skep/internal/testkit/testenv"
	"github.com/skeplake/skep/table"
)

var overwrite = load.Options{Write: table.WriteOptions{Mode: table.OverwriteTouched}}

func TestPipeThatMayHaveEndedEarlyShrinksNoPartition(t *testing.T) {
	f := newFixture(t)
	f.load("id,k\n1,a\n2,b\n3,b\n", by("k"))
	const short = "id,k\n4,a\n5,a\n6,a\n7,b\n"
	for _, text := range []string{short, sourcetest.Gzip(short), `{"id":7,"k":"b"}`} {
		f.refuses(text, overwrite, "partition k=b would shrink from 2 to 1 rows", "standard input", "--allow-shrink")
	}
	f.refuses("", overwrite, "--allow-empty")
	f.load("id,k\n4,b\n5,b\n", overwrite)
	f.holds(3, "id:bigint k:string", "1 a", "4 b", "5 b")
}

func TestEmptyPipeDoesNotEmptyATable(t *testing.T) {
	f := newFixture(t)
	f.load("id\n1\n2\n", load.Options{})
	for _, text := range []string{"", "id\n", sourcetest.Gzip("")} {
		f.refuses(text, overwrite, "--allow-empty")
	}
	f.load("", load.Options{Write: overwrite.Write, Allowances: load.Allowances{AllowEmpty: true}})
	f.holds(0, "id:bigint")
}

func TestInputThatShowsItsEndMayShrinkATable(t *testing.T) {
	f := newFixture(t)
	f.load("id\n1\n2\n3\n4\n", load.Options{})
	f.load(`[{"id":1},{"id":2},{"id":3}]`, overwrite)
	type row struct{ ID int64 }
	f.load(sourcetest.Parquet(t, row{1}, row{2}), overwrite)

	path := filepath.Join(t.TempDir(), "a.csv")
	testenv.Check(t, os.WriteFile(path, []byte("id\n9\n"), 0o666))
	redirected, err := os.Open(path)
	testenv.Check(t, err)
	defer redirected.Close()
	_, err = load.Run(t.Context(), f.w, name, []string{"-"}, load.Options{Write: overwrite.Write, Stdin: redirected})
	testenv.Check(t, err)
	f.holds(1, "id:bigint", "9")
}

package load_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skeplake/skep/internal/load"
	"github.com/skeplake/skep/internal/testkit/sourcetest"
	"github.com/skeplake/skep/internal/testkit/testenv"
)

func TestRowsAreRenamedComputedFilteredAndCutInThatOrder(t *testing.T) {
	f := newFixture(t)
	f.declare("quantity:int seen:timestamp source:string")
	result := f.load(",Qty,Seen,junk\n0,1,1640995200000,03/04/2026\n1,-2,1640995200000,\xff\n", reading(load.Reading{
		Rename:  list("qty=quantity"),
		Set:     list("twice=quantity * 2", "seen=timestamp_millis(seen)", "quantity=twice + column_1", "source=input_file_name()"),
		Where:   list("quantity > 0", "twice < 10"),
		Exclude: list("column_1,junk", "twice"),
	}))
	f.notes(result, "rows left out by --where: 1")
	f.holds(1, "quantity:int seen:timestamp source:string", "2 2022-01-01 00:00:00 standard input")
}

func TestShapingANewTable(t *testing.T) {
	f := newFixture(t)
	opts := reading(load.Reading{
		Rename: list("a=b,b=a"), Exclude: list("Margin $,`x, y`"), Types: list("zip=string", "Margin $=int"),
		Set: list("Total Due=`Margin $` + a", "area=substr(zip, 1, 2)"),
	})
	opts.PartitionBy = list("area")
	f.load("a,b,Margin $,Margin %,\"x, y\",zip\n1,2,3,4,5,10001\n", opts)
	f.holds(1, "b:bigint a:bigint margin:bigint zip:string total_due:bigint area:string", "1 2 4 10001 5 10")
}

func TestShapingRefusesWhatItCannotDo(t *testing.T) {
	f := newFixture(t)
	const text = "id,password,n\n1,x,1\n2,y,0\n3,z,300\n"
	f.refuses(text, reading(load.Reading{Exclude: list("pasword")}), "--exclude", "did you mean password?")
	f.refuses(text, reading(load.Reading{Rename: list("nope=a")}), "--rename", "no column nope")
	f.refuses(text, reading(load.Reading{Rename: list("n=id")}), "two columns named id")
	f.refuses(text, reading(load.Reading{Where: list("nope > 1")}), "no column nope")
	f.refuses(text, reading(load.Reading{Set: list("a=b", "b=1")}), "--set a", "no column b")
	f.refuses(text, reading(load.Reading{Set: list("r=1 div n")}), "line 3, column r", "division by zero")
	f.declare("id:int n:tinyint k:string", "k")
	shaped := func(set ...string) load.Options {
		return reading(load.Reading{Exclude: list("password"), Set: set, Where: list("id > 1")})
	}
	f.refuses(text, shaped("k='a'", "n=n"), "line 4, column n", "300")
	f.refuses(text, shaped("k='a'", "n=1", "m=2"), "no column m", "--add-columns")
	f.refuses(text, shaped("n=1", "k=repeat('a', n + id * id * 30)"), "line 4, column k")
}

type reject struct {
	File, Column, Cause string
	Line                int
	Row                 any
}

// rejecting returns options that set rows aside, and what reads them back.
func (f fixture) rejecting(most int64) (load.Options, func() []reject) {
	path := filepath.Join(f.TempDir(), "bad.jsonl")
	return load.Options{Rejects: path, Reading: load.Reading{MaxErrors: most}}, func() (rejects []reject) {
		text, err := os.ReadFile(path)
		testenv.Check(f, err)
		for line := range strings.Lines(string(text)) {
			rejects = append(rejects, reject{})
			testenv.Check(f, json.Unmarshal([]byte(line), &rejects[len(rejects)-1]))
		}
		return rejects
	}
}

func TestBadRowsOfEveryKindAreSetAside(t *testing.T) {
	f := newFixture(t)
	f.declare("id:int! seen:string r:bigint", "day=to_date(seen)")
	const text = "id,seen\n1,2026-03-01\nx,2026-03-01\n2\n,2026-03-01\n3,soon\n0,2026-03-01\n4,2026-03-02\n"
	opts, read := f.rejecting(4)
	opts.Set = list("r=8 div id")
	f.refuses(text, opts, "line 7", "--max-errors 4")
	opts.MaxErrors = 5
	result := f.load(text, opts)
	var got []string
	for _, r := range read() {
		got = append(got, fmt.Sprint(r.Line, " ", r.Column, " ", r.Row))
	}
	if want := list("3 id x,2026-03-01", "4 seen 2", "5 id ,2026-03-01", "6  3,soon", "7 r 0,2026-03-01"); !slices.Equal(got, want) || result.Rejected != 5 {
		t.Errorf("rejected %d: %q; want %q", result.Rejected, got, want)
	}
	f.holds(2, "id:int seen:string r:bigint day:date", "1 2026-03-01 8 2026-03-01", "4 2026-03-02 2 2026-03-02")
	if f.load("id,seen\n5,2026-03-01\n", opts); len(read()) > 0 {
		t.Error("a clean load left the rejects of an earlier one")
	}
}

func TestEveryRowIsLoadedOrRejectedInOrder(t *testing.T) {
	const rows = 200_000
	var text strings.Builder
	var want []int
	for line := 1; line <= rows; line++ {
		switch {
		case line%9973 == 0:
			text.WriteString("{\"v\": oops}\n")
		case line%7919 == 0, line > 150_000 && line < 150_200:
			text.WriteString("{\"v\": 1.5}\n")
		default:
			text.WriteString("{\"v\": 12345}\n")
			continue
		}
		want = append(want, line)
	}
	f := newFixture(t)
	f.declare("v:int")
	opts, read := f.rejecting(1000)
	f.load(text.String(), opts)
	if !slices.EqualFunc(read(), want, func(r reject, line int) bool { return r.Line == line }) {
		t.Errorf("rejected %d rows, not the %d bad ones in order", len(read()), len(want))
	}
	f.holds(rows-len(want), "v:int", "12345")
}

func TestRowsOfParquetAreSetAside(t *testing.T) {
	type row struct{ V, W int64 }
	f := newFixture(t)
	f.declare("v:tinyint w:int")
	opts, read := f.rejecting(1)
	f.load(sourcetest.Parquet(t, row{1, 1}, row{300, 2}, row{3, 3}), opts)
	if got := fmt.Sprint(read()); !strings.Contains(got, "v 300 does not fit tinyint") || !strings.Contains(got, "2 map[V:300 W:2]") {
		t.Errorf("rejected %s", got)
	}
	f.holds(2, "v:tinyint w:int", "1 1", "3 3")
}

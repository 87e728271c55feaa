package load_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/skeplake/skep/internal/load"
	"github.com/skeplake/skep/internal/testkit/testenv"
	"github.com/skeplake/skep/table"
)

var widen = load.Options{Widen: true}

func TestGuessedNumberRefusesACode(t *testing.T) {
	f := newFixture(t)
	f.load("id,zip\n1,10001\n", load.Options{})
	for _, code := range list("02134", "+4915112345678", "12E3", "555 123") {
		f.refuses("id,zip\n2,"+code+"\n", load.Options{}, "line 2, column zip", code, "--widen")
	}
	f.load("id,zip\n2,5.0\n3,+7\n", load.Options{})
	f.load("id,zip\n4,008\n", reading(load.Reading{Types: list("zip=bigint")}))
	f.load("id,zip\n5,02134\n", widen)
	f.holds(5, "id:bigint zip:string", "1 10001", "2 5", "3 7", "4 8", "5 02134")

	fractions := newFixture(t)
	fractions.load("v\n1.5\n", load.Options{})
	for _, code := range list("12E3", "555.123.456") {
		fractions.refuses("v\n"+code+"\n", load.Options{}, code, "--type v=double")
	}
	fractions.load("v\n1E0\n(2.5)\n", load.Options{})
	fractions.load("v\n555.123.456\n", widen)
	fractions.holds(4, "v:string", "-2.5", "1.0", "1.5", "555.123.456")
}

func TestKeysThatAreSpelledApartStayApart(t *testing.T) {
	f := newFixture(t)
	f.load("app,ver\na,1.1\nb,1.10\n", by("ver"))
	f.load("app,ver\nc,1.10\n", load.Options{Write: table.WriteOptions{Mode: table.OverwriteTouched}})
	f.holds(2, "app:string ver:string", "a 1.1", "c 1.10")

	whole := newFixture(t)
	whole.load("app,ver\na,1\n", by("ver"))
	whole.refuses("app,ver\nb,1.0\n", load.Options{}, `"1.0"`, "--widen")
	if result := whole.load("app,ver\nb,1.0\nc,1\n", widen); result.FilesRemoved != 0 {
		t.Errorf("a key's new type rewrote %d files", result.FilesRemoved)
	}
	whole.holds(3, "app:string ver:string", "a 1", "b 1.0", "c 1")
}

func TestColumnWithNoValuesWaitsForItsType(t *testing.T) {
	f := newFixture(t)
	f.load("id,amount,note,k\n1,,,\n", by("k"))
	f.load("id,k\n2,\n", load.Options{})
	result := f.load("id,amount,note,k\n3,10,x,7\n", load.Options{})
	if result.FilesRemoved != 0 || len(result.ColumnsChanged) != 2 {
		t.Errorf("rewrote %d files, and changed %v", result.FilesRemoved, result.ColumnsChanged)
	}
	f.load("id,amount,note,k\n4,9,5,7\n", load.Options{})
	f.holds(4, "id:bigint amount:bigint note:string k:bigint", "1 NULL NULL NULL", "2 NULL NULL NULL", "3 10 x 7", "4 9 5 7")
}

func TestWaitingColumnThatOthersHaveWrittenTo(t *testing.T) {
	type row struct {
		ID   int64
		A, B *string
	}
	f := newFixture(t)
	f.load("id,a,b\n1,,\n", load.Options{})
	tbl, err := f.w.Table(t.Context(), name)
	testenv.Check(t, err)
	_, err = table.AppendRows(t.Context(), tbl.Table, []row{{ID: 2, A: new("007")}}, table.WriteOptions{})
	testenv.Check(t, err)
	f.load("id,a,b\n3,10,10\n", load.Options{})
	f.holds(3, "id:bigint a:string b:bigint", "1 NULL NULL", "2 007 NULL", "3 10 10")
}

func TestLoadsSideBySideAllGiveAColumnItsType(t *testing.T) {
	f := newFixture(t)
	f.load("id,amount\n0,\n", load.Options{})
	var loads sync.WaitGroup
	for range 6 {
		loads.Go(func() {
			if _, err := f.try("id,amount\n1,5\n", load.Options{}); err != nil {
				t.Error(err)
			}
		})
	}
	loads.Wait()
	f.holds(7, "id:bigint amount:bigint", "0 NULL", "1 5")
}

func TestWidenChangesOnlyWhatAValueNeeds(t *testing.T) {
	for _, c := range []struct{ from, old, value, to, oldAfter, valueAfter string }{
		{"int", "5", "5.0", "int", "5", "5"},
		{"int", "5", "3000000000", "bigint", "5", "3000000000"},
		{"bigint", "5", "3.7", "double", "5.0", "3.7"},
		{"bigint", "5", "12345678901234567890", "decimal(38,0)", "5", "12345678901234567890"},
		{"decimal(4,2)", "1.5", "123.456", "decimal(38,3)", "1.500", "123.456"},
		{"float", "0.5", "51.50735091", "double", "0.5", "51.50735091"},
		{"varchar(2)", "ab", "abc", "string", "ab", "abc"},
		{"date", "2026-03-01", "2026-03-01 09:30", "timestamp", "2026-03-01 00:00:00", "2026-03-01 09:30:00"},
	} {
		t.Run(c.from+" and "+c.value, func(t *testing.T) {
			f := newFixture(t)
			f.declare("id:int v:" + c.from)
			f.load("id,v\n1,"+c.old+"\n", load.Options{})
			var changed []table.ColumnChange
			if c.to != c.from {
				f.refuses("id,v\n2,"+c.value+"\n", load.Options{}, "--widen")
				changed = []table.ColumnChange{{Name: "v", From: c.from, To: c.to}}
			}
			result := f.load("id,v\n2,"+c.value+"\n", widen)
			if result.Version != 2 || result.Rows != 1 || !slices.Equal(result.ColumnsChanged, changed) {
				t.Errorf("got %+v", result)
			}
			f.holds(2, "id:int v:"+c.to, "1 "+c.oldAfter, "2 "+c.valueAfter)
		})
	}
}

func TestWidenLosesNothing(t *testing.T) {
	f := newFixture(t)
	f.declare("v:bigint k:int", "k")
	f.load("v,k\n9007199254740993,1\n", load.Options{})
	f.refuses("v,k\n0.5,1\n", widen, "column v", "9007199254740993", "--type")
	f.refuses("v,k\nabc,1\n", widen, "line 2, column v")
	f.refuses("v,k\n1,1.5\n", widen, "line 2, column k")
	f.load("v,k\n0.5,1\n", load.Options{Widen: true, Reading: load.Reading{Types: list("v=decimal(20,1)")}})
	f.holds(2, "v:decimal(20,1) k:int", "0.5 1", "9007199254740993.0 1")
}

func TestWidenFindsLateValuesAndStillOverwrites(t *testing.T) {
	f := newFixture(t)
	f.load("a,b,k\n1,1,x\n2,2,y\n", by("k"))
	filler := strings.Repeat("3,3,y\n", 300_000)
	result := f.load(fmt.Sprintf("a,b,k\n%s3.5,3,y\n%[1]s3,3.5,y\n", filler), load.Options{Widen: true, Write: table.WriteOptions{Mode: table.OverwriteTouched}})
	if len(result.ColumnsChanged) != 2 || result.Rows != 600_002 {
		t.Errorf("changed %v, and wrote %d rows", result.ColumnsChanged, result.Rows)
	}
	f.holds(600_003, "a:double b:double k:string", "1.0 1.0 x", "3.0 3.0 y", "3.0 3.5 y", "3.5 3.0 y")
}

package load_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/load"
	"github.com/skeplake/skep/internal/testkit/testenv"
	"github.com/skeplake/skep/table"
)

func reading(r load.Reading) load.Options { return load.Options{Reading: r} }

func list(items ...string) []string { return items }

var addColumns = load.Options{Write: table.WriteOptions{AddColumns: true}}

// declare creates the table from "name:type name:type", where a type that ends in ! is NOT NULL.
func (f fixture) declare(columns string, keys ...string) {
	f.Helper()
	var fields []arrow.Field
	for c := range strings.FieldsSeq(columns) {
		name, text, _ := strings.Cut(c, ":")
		t, err := types.Parse(strings.TrimSuffix(text, "!"))
		testenv.Check(f, err)
		fields = append(fields, column.ArrowField(types.Field{Name: name, Type: t, Nullable: !strings.HasSuffix(text, "!")}))
	}
	creation, err := f.w.BeginCreate(f.Context(), name, table.Definition{Schema: arrow.NewSchema(fields, nil), PartitionBy: keys}, "")
	testenv.Check(f, err)
	_, err = creation.Commit(f.Context())
	testenv.Check(f, err)
}

func (f fixture) notes(result load.Result, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(result.Notes, "\n"), part) {
			f.Errorf("the notes are %q; want one with %q", result.Notes, part)
		}
	}
}

func TestTwinHeadersKeepTheirColumnsInAnyOrder(t *testing.T) {
	headers := list("Margin $", "Margin %", "Margin", "+1", "-1", "e", "E", "#", "%", "a b", "ab")
	random := rand.New(rand.NewPCG(1, 2))
	for range 5 {
		f := newFixture(t)
		for night := range 4 {
			order := random.Perm(len(headers))
			if night > 0 {
				order = order[:2+random.IntN(len(order)-1)]
			}
			var names, values []string
			for _, i := range order {
				names, values = append(names, headers[i]), append(values, fmt.Sprint(i))
			}
			f.load(strings.Join(names, ",")+"\n"+strings.Join(values, ",")+"\n", reading(load.Reading{SkipRows: new(0)}))
		}
		rows, err := f.snapshot().Scan(t.Context(), table.ScanOptions{})
		testenv.Check(t, err)
		for rows.Next() {
			for i, field := range rows.Schema().Fields() {
				source, _ := field.Metadata.GetValue(column.SourceNameKey)
				got := column.KeyText(rows.Record().Column(i), 0)
				if got != "" && got != fmt.Sprint(slices.Index(headers, source)) {
					t.Errorf("the column %s, made from %s, has the value %s", field.Name, source, got)
				}
			}
		}
		testenv.Check(t, rows.Err())
		rows.Release()
	}
}

func TestHeaderWithAnotherSignIsAnotherColumn(t *testing.T) {
	f := newFixture(t)
	f.load("item,Margin $\na,5\n", load.Options{})
	f.refuses("item,Margin %\nb,1\n", load.Options{}, "column Margin %", "margin is from Margin $", "--add-columns")
	f.load("ITEM,margin ($)\nb,6\n", load.Options{})
	f.load("item,Margin %\nc,1\n", addColumns)
	f.refuses("item,MARGIN\nd,7\n", load.Options{}, "Margin $ or Margin %", "--rename")
	f.load("margin_2,margin,item\n2,7,d\n", load.Options{})
	f.holds(4, "item:string margin:bigint margin_2:bigint", "a 5 NULL", "b 6 NULL", "c NULL 1", "d 7 2")
}

func TestTableThatRemembersNoHeadersDoesNotGuessAtTwins(t *testing.T) {
	f := newFixture(t)
	f.declare("item:string margin:int margin_2:int price:int")
	f.refuses("item,Margin %,Margin $\na,1,5\n", load.Options{}, "both fit the column margin", "--rename")
	f.refuses("item,Margin %\na,1\n", load.Options{}, "margin or margin_2", "--rename")
	f.load("item,Margin %,Margin $,Price ($)\na,1,5,9\n", reading(load.Reading{Rename: list("Margin $=margin,Margin %=margin_2")}))
	f.load("item,margin,margin\nb,6,2\n", load.Options{})
	f.holds(2, "item:string margin:int margin_2:int price:int", "a 5 1 9", "b 6 2 NULL")
}

func TestKeysThatDifferInCaseAreOneColumnUnlessARowHasBoth(t *testing.T) {
	f := newFixture(t)
	f.load(`{"id":1,"e":"x","E":null} {"ID":2.5,"e":null,"E":17}`, load.Options{})
	f.load(`{"E":18,"Id":3} {"e":"y","iD":4}`, load.Options{})
	f.holds(4, "id:double e:string e_2:bigint", "1.0 x NULL", "2.5 NULL 17", "3.0 NULL 18", "4.0 y NULL")

	late := newFixture(t)
	early := strings.Repeat(`{"k":1,"pad":"a text of some length"} {"K":2,"pad":"a text of some length"}`+"\n", 15_000)
	late.load(early+`{"k":3,"K":4}`, reading(load.Reading{Exclude: list("pad")}))
	late.holds(30_001, "k:bigint k_2:bigint", "1 NULL", "3 4", "NULL 2")
}

func TestNoHeaderFollowsTheFirstFile(t *testing.T) {
	headless := reading(load.Reading{NoHeader: true})
	f := newFixture(t)
	f.load("id,shop,seen\n1,s1,2026-03-01\n", by("shop,y=year(seen)"))
	f.load("id,shop,seen,note\n2,s2,2026-03-02,x\n", addColumns)
	f.load("3,s3,2026-03-03,y\n", headless)
	f.load("junk,4,s4,2026-03-04,z\n", reading(load.Reading{NoHeader: true, Exclude: list("column_1")}))
	f.holds(4, "id:bigint seen:date note:string shop:string y:int",
		"1 2026-03-01 NULL s1 2026", "2 2026-03-02 x s2 2026", "3 2026-03-03 y s3 2026", "4 2026-03-04 z s4 2026")

	declared := newFixture(t)
	declared.declare("id:int shop:string city:string", "shop")
	declared.refuses("1,s1,leeds\n", headless, "id,shop,city or id,city,shop", "--rename")
	declared.load("1,s1,leeds\n", reading(load.Reading{NoHeader: true, Rename: list("column_2=shop")}))
	declared.holds(1, "id:int city:string shop:string", "1 leeds s1")
}

func TestColumnThatTheInputLacksIsNamed(t *testing.T) {
	f := newFixture(t)
	f.load("id,amount,seen\n1,5,2026-03-01\n", by("y=year(seen)"))
	if result := f.load("id,seen\n2,2026-03-01\n", load.Options{}); !slices.Equal(result.Notes, list("columns that the input lacks are NULL: amount")) {
		t.Errorf("the notes are %q", result.Notes)
	}
}

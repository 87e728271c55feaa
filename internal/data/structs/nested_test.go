package structs_test

import (
	"database/sql"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/structs"
	"github.com/skeplake/skep/internal/testkit/columntest"
)

type item struct {
	SKU   string `skep:",notnull"`
	Price string `skep:",decimal(5,2)"`
	Sizes []*int16
}

type tree struct{ Children []tree }

type basket struct {
	First  item
	Gift   *item
	Items  []item
	Labels map[string]string
	ByID   map[uuid.UUID][]item
	Grid   [2][]bool
	Days   []time.Time `skep:",array<date>"`
	Counts map[int8]sql.Null[int32]
	Tree   *tree `skep:",json"`
	Any    any   `skep:",json"`
}

func TestNestedSchemaFollowsFieldsAndTags(t *testing.T) {
	var columns []string
	for _, f := range layout[basket](t).Schema().Fields() {
		columns = append(columns, column.TypeOf(f).String())
	}
	got := strings.ReplaceAll(strings.Join(columns, " "), "struct<sku:string,price:decimal(5,2),sizes:array<smallint>>", "ITEM")
	want := "ITEM ITEM array<ITEM> map<string,string> map<string,array<ITEM>> array<array<boolean>> array<date> map<tinyint,int> string string"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func baskets(n int) []basket {
	rows := make([]basket, n)
	for i := range rows {
		plain := item{SKU: fmt.Sprint(i), Price: "1.50"}
		sized := item{SKU: "s", Price: "0.00", Sizes: []*int16{new(int16(i)), nil}}
		switch rows[i].First = plain; i % 3 {
		case 1:
			rows[i] = basket{First: sized, Items: []item{}, Labels: map[string]string{}, Days: []time.Time{}, ByID: map[uuid.UUID][]item{}}
		case 2:
			rows[i] = basket{
				plain, &sized, slices.Repeat([]item{plain, sized}, i%4+1), map[string]string{"b": "1", "a": "", "c": plain.SKU},
				map[uuid.UUID][]item{{1}: nil, {2}: {sized, plain}}, [2][]bool{{true, false}, nil}, []time.Time{time.Unix(86400, 0).UTC()},
				map[int8]sql.Null[int32]{1: {}, -2: {V: 7, Valid: true}}, &tree{[]tree{{}}}, map[string]any{"<": []any{1.5}},
			}
		}
	}
	return rows
}

func TestNestedValuesSurviveARoundTrip(t *testing.T) {
	rows := baskets(34_000) // more than a batch
	got, err := through[basket](t, rows)
	if err != nil || len(got) != len(rows) {
		t.Fatalf("got %d rows, %v", len(got), err)
	}
	for i := range rows {
		if !reflect.DeepEqual(got[i], rows[i]) {
			t.Fatalf("row %d:\ngot  %+v\nwant %+v", i, got[i], rows[i])
		}
	}
}

func TestNilIsNullAndMapsAreInKeyOrder(t *testing.T) {
	r := layout[basket](t).FromSlice(baskets(3))
	defer r.Release()
	if !r.Next() {
		t.Fatal(r.Err())
	}
	for i, want := range map[int]string{3: "NULL, [], [{a } {b 1} {c 2}]", 9: `NULL, NULL, {"<":[1.5]}`} {
		if got := strings.Join(columntest.Values(r.Record().Column(i)), ", "); got != want {
			t.Errorf("column %d has %s; want %s", i, got, want)
		}
	}
}

func TestAStructMayReadSomeOfTheFields(t *testing.T) {
	type slim struct {
		Items []struct{ Price float64 }
	}
	got, err := through[slim](t, baskets(3))
	if want := "[{[]} {[]} {[{1.5} {0} {1.5} {0} {1.5} {0}]}]"; err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %v, %v; want %s", got, err, want)
	}
}

func TestNestedFaultsNameTheRowAndThePath(t *testing.T) {
	type embedder struct{ *item }
	late := make([]one[map[string][]time.Time], 100)
	late[40].V = map[string][]time.Time{"a": {{}, {}}}
	late[41].V = map[string][]time.Time{"a": nil, "b": {{}, time.Unix(1e12, 0)}}
	for want, err := range map[string]error{
		"row 42, column v.value.element: ":              failure(through[one[map[string][]string]](t, late)),
		"row 2, column v.element.price: \"x\" is not":   failure(through[one[[]item]](t, []one[[]item]{{}, {[]item{{Price: "1"}, {Price: "x"}}}})),
		"row 2, column v.element: NULL does not fit":    failure(through[one[[]int]](t, []one[[]*int]{{[]*int{new(1)}}, {[]*int{nil}}})),
		"row 1, column v: NULL does not fit":            failure(through[one[item]](t, []one[*item]{{}})),
		"row 1, column v: 3 elements do not fit [2]int": failure(through[one[[2]int]](t, []one[[]int]{{[]int{1, 2, 3}}})),
		"row 1, column v: json: unsupported type": failure(through[one[string]](t, []struct {
			V any `skep:",json"`
		}{{V: func() {}}})),
		"there is no column v.v":                                failure(through[one[one[int]]](t, []one[item]{})),
		"it cannot hold the array<bigint> column v":             failure(through[one[item]](t, []one[[]int]{})),
		"structs_test.tree contains itself":                     failure(structs.LayoutOf[tree]()),
		"a map's key cannot be NULL":                            failure(structs.LayoutOf[one[map[*int]int]]()),
		"no column type holds a interface {}; store it as text": failure(structs.LayoutOf[one[map[string]any]]()),
		"embed the struct itself, or give it a name in a tag":   failure(structs.LayoutOf[embedder]()),
	} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestNestedEncodingDoesNotAllocatePerRow(t *testing.T) {
	type event struct {
		Orders []order
		Labels map[string]string
		Other  map[int32]order
	}
	l := layout[event](t)
	rows := slices.Repeat([]event{{orders(2), map[string]string{"a": "b", "c": "d"}, map[int32]order{1: {}}}}, 20_000)
	if allocations := testing.AllocsPerRun(1, func() { l.FromSlice(rows).Next() }); allocations > 1000 {
		t.Errorf("20,000 rows take %v allocations", allocations)
	}
}

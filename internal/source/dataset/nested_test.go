package dataset_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/conform"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/source/dataset"
	"github.com/skeplake/skep/internal/testkit/random"
	"github.com/skeplake/skep/internal/testkit/sourcetest"
	"github.com/skeplake/skep/internal/testkit/testenv"
)

// values returns JSON Lines whose column v has some values.
func values(texts ...string) files {
	return files{"in.jsonl": `{"v":` + strings.Join(texts, "}\n{\"v\":") + "}\n"}
}

func typed(choices ...string) dataset.Options { return dataset.Options{Types: choices} }

func lines(texts ...string) string { return strings.Join(texts, "\n") }

// numbered fills a format with each number below n.
func numbered(n int, format string) []string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = fmt.Sprintf(format, i)
	}
	return texts
}

func object(members []string) string { return "{" + strings.Join(members, ",") + "}" }

func TestNestedValuesGetTypes(t *testing.T) {
	run(t, []example{
		{
			name:  "leaves are typed as columns are",
			files: values(`{"n":1,"on":"2026-03-01","x":["NaN"],"id":1,"zip":"7"}`, `{"n":2.5,"x":[1],"id":12345678901234567890}`),
			want: lines("v:struct<n:double,on:date,x:array<double>,id:decimal(38,0),zip:string>",
				`{"n":1.0,"on":"2026-03-01","x":[NaN],"id":1,"zip":"7"}`, `{"n":2.5,"on":null,"x":[1.0],"id":12345678901234567890,"zip":null}`),
		},
		{
			name: "empty is not NULL", files: values(`[]`, `[null]`, `null`, `[{}]`, `[{"a":[[]]}]`, `[{"a":[[1]]}]`),
			want: lines("v:array<struct<a:array<array<bigint>>>>", `[]`, `[null]`, "NULL", `[{"a":null}]`, `[{"a":[[]]}]`, `[{"a":[[1]]}]`),
		},
		{name: "only empty objects", files: values(`{}`, `null`), want: lines("v:map<string,string>", "{}", "NULL")},
		{
			name:  "signs and letter case",
			files: files{"a.jsonl": `{"v":{"+1":1,"-1":2,"userId":3}}`, "b.jsonl": lines(`{"v":{"-1":4,"UserID":5}}`, `{"v":{"userid":6}}`)},
			want: lines("v:struct<1:bigint,1_2:bigint,user_id:bigint>",
				`{"1":1,"1_2":2,"user_id":3}`, `{"1":null,"1_2":4,"user_id":5}`, `{"1":null,"1_2":null,"user_id":6}`),
		},
		{name: "twins", files: values(`{"a":1,"A":2}`, `{"A":3}`), want: lines("v:struct<a:bigint,a_2:bigint>", `{"a":1,"a_2":2}`, `{"a":null,"a_2":3}`)},
		{
			name: "mixed kinds", files: values(`{"a":{"b": [1, "x y\" "]}}`, `{"a":2}`),
			want: lines("v:struct<a:string>", `{"a":"{\"b\":[1,\"x y\\\" \"]}"}`, `{"a":"2"}`),
		},
		{
			name: "--null and --timezone", files: values(`{"n":["NA",1],"at":"2026-03-01 12:00:00","m":{"1":"NA","2":3}}`, `"NA"`),
			opts: dataset.Options{Nulls: says("NA", "2"), Timezone: "+02:00"},
			want: lines("v:struct<n:array<bigint>,at:timestamp,m:map<string,bigint>>", `{"n":[null,1],"at":"2026-03-01 10:00:00","m":{"1":null,"2":3}}`, "NULL"),
		},
		{name: "--null at the top", files: values(`"NA"`, `1`), opts: dataset.Options{Nulls: says("NA")}, want: lines("v:bigint", "NULL", "1")},
		{name: "--null beside a string", files: values(`"NA"`, `"\u0031"`), opts: dataset.Options{Nulls: says("NA")}, want: lines("v:string", "NULL", "1")},
		{name: "an ambiguous date", files: values(`[]`, `["03/04/2026"]`), refusal: says("line 2, column v.element", "--date-order")},
		{name: "escapes", files: values(`{"\u00e9":["a\n"]}`), want: lines("v:struct<`é`:array<string>>", `{"é":["a\n"]}`)},
	})
}

func TestNestedParquetFollowsTheSameRules(t *testing.T) {
	type item struct {
		UnitPrice int32     `parquet:"unitPrice"`
		At        time.Time `parquet:"at,timestamp(microsecond:local)"`
	}
	type row struct {
		V []item `parquet:"v,list"`
	}
	stored := sourcetest.Parquet(t, row{[]item{{2, time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)}}})
	run(t, []example{
		{
			name: "beside JSON", files: files{"a.parquet": stored, "b.jsonl": `{"v":[{"new":true,"UnitPrice":0.5}]}`},
			opts: dataset.Options{Timezone: "+01:00"},
			want: lines("v:array<struct<unit_price:double,at:timestamp,new:boolean>>",
				`[{"unit_price":2.0,"at":"2026-03-01 11:00:00","new":null}]`, `[{"unit_price":0.5,"at":null,"new":true}]`),
		},
		{
			name: "as text", files: files{"a.parquet": stored}, opts: typed("v=string"),
			want: lines("v:string", `[{"unitPrice":2,"at":"2026-03-01 12:00:00"}]`),
		},
		{
			name: "a value that does not fit", files: files{"a.parquet": stored}, table: "v:array<struct<at:date,unit_price:int>>",
			refusal: says("a.parquet: row 1, column v.element.at", "--widen"),
		},
		{
			name: "a new field", files: files{"a.parquet": stored}, table: "v:array<struct<unit_price:int>>",
			refusal: says("a.parquet", "no field v.element.at", "--add-columns"),
		},
		{name: "another shape", files: files{"a.parquet": stored}, table: "v:struct<a:int>", refusal: says("a.parquet", "cannot convert")},
	})
}

func TestTypesChosenForNestedValues(t *testing.T) {
	days := numbered(40, `"%d":1`)
	run(t, []example{
		{
			name: "fields by path", files: values(`{"zipCode":1,"l":[{"q":1}],"m":{"2026-03-01":1},"o":{"a": 1}}`),
			opts: typed("v.zipCode=string", "v.l.q=int", "v.m.key=date", "v.m.value=float", "v.o=string"),
			want: lines("v:struct<zip_code:string,l:array<struct<q:int>>,m:map<date,float>,o:string>",
				`{"zip_code":"1","l":[{"q":1}],"m":{"2026-03-01":1.0},"o":"{\"a\":1}"}`),
		},
		{name: "no such field", files: values(`{"zip":1}`), opts: typed("v.zap=int"), refusal: says("v has no field zap", "zip")},
		{name: "a map of a record", files: values(`{"a":1,"A":2}`), opts: typed("v=map<string,int>"), want: lines("v:map<string,int>", `{"a":1,"A":2}`)},
		{
			name: "a struct of data keys", files: values(object(days)), table: "v:struct<" + strings.Join(numbered(40, "%d:int"), ",") + ">",
			want: lines("v:struct<"+strings.Join(numbered(40, "%d:int"), ",")+">", object(days)),
		},
		{name: "a key that the type lacks", files: values(`{"a":1,"b":2}`), opts: typed("v=struct<a:int>"), refusal: says("line 1, column v.b", "--type")},
		{name: "a column of text stays so", files: values(`{"a": 1, "a": "\ud800"}`), table: "v:string", want: lines("v:string", `{"a":1,"a":"\ud800"}`)},
		{
			name: "JSON in CSV", files: csv("n;v\n1,5;\"{1: [2.5]}\"\n2,5;\n"), opts: typed("v=map<int,array<double>>"),
			want: lines("n:double v:map<int,array<double>>", "1.5|{1:[2.5]}", "2.5|NULL"),
		},
		{name: "no JSON in CSV", files: csv("n,v\n1,[1]\n2,[x]\n"), table: "n:int v:array<int>", refusal: says("line 3, column v", "invalid JSON")},
	})
}

func TestBadNestedValuesAreRefusedByPath(t *testing.T) {
	const table = "v:struct<l:array<struct<n:int>>,m:map<int,int>,b:binary>"
	var examples []example
	for value, refusal := range map[string]string{
		`[1]`:                      `v: "[1]" is not an object`,
		`{"l":{}}`:                 `v.l: "{}" is not an array`,
		`{"l":[{"n":1},7]}`:        `v.l.element: "7" is not an object`,
		`{"l":[{"n":[1]}]}`:        `v.l.element.n: "[1]" is not a valid int`,
		`{"l":[{"n":1,"n":1}]}`:    `v.l.element: the object has the key "n" twice`,
		`{"l":[{"x":1}]}`:          `v.l.element.x: the table has no field v.l.element.x; `,
		`{"m":{"1":1,"01":2}}`:     `v.m: a map has the key 1 twice`,
		`{"m":{"":1}}`:             `v.m: a map has a NULL key`,
		`{"m":{"a":1}}`:            `v.m.key: "a" is not a valid int`,
		`{"m":{"\ud800":1}}`:       `v.m: invalid JSON: the escape`,
		`{"b":"not Base64"}`:       `v.b: "not Base64" is not Base64`,
		`{"l":[{"n":1} {"n":2}]}`:  `v: invalid JSON: expected , or ]`,
		`{"l":[{"n":1},]}`:         `v: invalid JSON: expected a value`,
		`{"m":{1:1}}`:              `v: invalid JSON: expected a key in double quotes`,
		strings.Repeat("[", 20000): `v: the value is nested more than 10000 levels deep`,
	} {
		examples = append(examples, example{name: refusal, files: values("null", value), table: table, refusal: says("in.jsonl: line 2, column " + refusal)})
	}
	run(t, examples)

	_, err := read(t, values(`{"a":1}`, `{}`), typed("v=struct<a:int not null>"), dataset.Target{})
	wantRefusal(t, err, "line 2, column v.a", "NOT NULL")
	_, err = read(t, values(`null`, `[1]`), dataset.Options{}, dataset.Target{Keys: says("v")})
	wantRefusal(t, err, "line 2, column v", "partition key", "NAME=v[0]")
	_, err = read(t, values(`{}`, `{"a":[1]}`), dataset.Options{}, dataset.Target{Derived: says("v.a")})
	wantRefusal(t, err, "line 2, column v.a", "partition key")
}

func TestLimitsOnNestedValues(t *testing.T) {
	deep := func(levels int) string { return strings.Repeat("[", levels) + "1" + strings.Repeat("]", levels) }
	wide := object(numbered(101, `"g%d":`+object(numbered(100, `"f%d":1`))))
	run(t, []example{
		{name: "100 levels", files: values(deep(100)), want: lines("v:"+strings.Repeat("array<", 100)+"bigint"+strings.Repeat(">", 100), deep(100))},
		{name: "101 levels", files: values(deep(101)), refusal: says("line 1, column v", "100 levels", "--type v=string")},
		{name: "as text", files: values(deep(5000)), opts: typed("v=string"), want: lines("v:string", deep(5000))},
		{name: "11 maps", files: values(strings.Repeat(`{"1":`, 11) + "1" + strings.Repeat("}", 11)), refusal: says("line 1", "10 maps")},
		{name: "10,100 leaves", files: values(wide), refusal: says("line 1, column v", "10000 leaves", "--type v=string")},
		{name: "as maps", files: values(wide), opts: typed("v=map<string,map<string,int>>"), want: lines("v:map<string,map<string,int>>", wide)},
	})
}

func TestKeysThatAreDataMakeAMap(t *testing.T) {
	letters := func(n int) string { return string([]rune{'a' + rune(n/676), 'a' + rune(n/26%26), 'a' + rune(n%26)}) }
	rows := func(n, width int, key func(row, i int) string) (texts []string) {
		for row := range n {
			var members []string
			for i := range width {
				members = append(members, fmt.Sprintf("%q:1", key(row, i)))
			}
			texts = append(texts, object(members))
		}
		return texts
	}
	for name, c := range map[string]struct {
		rows []string
		want types.Kind
	}{
		"one date":        {says(`{"2026-03-01":1}`), types.Map},
		"a UUID":          {says(`{"f47ac10b-58cc-4372-a567-0e02b2c3d479":1}`), types.Map},
		"an address":      {says(`{"ann@example.com":1}`), types.Map},
		"numbered ids":    {numbered(10, `{"user_%d":1}`), types.Map},
		"ever new names":  {rows(200, 1, func(row, _ int) string { return letters(row) }), types.Map},
		"a pool of codes": {rows(900, 2, func(row, i int) string { return fmt.Sprint("sku", (2*row+i)%150) }), types.Map},
		"very many":       {rows(1, 10_001, func(_, i int) string { return letters(i) }), types.Map},
		"versions":        {says(`{"1.0.0":1,"2.0.0-beta.1":1}`), types.Map},
		"few large ones":  {rows(3, 500, func(row, i int) string { return letters(500*row + i) }), types.Map},
		"two of many ids": {rows(2, 60, func(row, i int) string { return fmt.Sprint("user_", 60*row+i) }), types.Map},
		"reactions":       {says(`{"+1":1,"-1":2}`), types.Struct},
		"periods":         {says(`{"1d":1,"24h":2}`), types.Struct},
		"a wide record":   {rows(3, 2000, func(_, i int) string { return fmt.Sprint("field_", i) }), types.Struct},
		"a sparse record": {rows(900, 3, func(row, i int) string { return letters((3*row + i) % 300) }), types.Struct},
		"a few variants":  {rows(10, 5, func(row, i int) string { return letters(5*row + i) }), types.Struct},
	} {
		got, err := read(t, values(c.rows...), dataset.Options{}, dataset.Target{})
		testenv.Check(t, err)
		isMap, isNoted := got.columns == "v:map<string,bigint>", strings.Contains(lines(got.notes...), "so it is a map")
		if isMap != (c.want == types.Map) || isNoted != isMap || isMap && !slices.Equal(got.rows, c.rows) {
			t.Errorf("%s: got %.80s, with the notes %q", name, got, got.notes)
		}
	}
}

func TestLateNestedValueRevisesThePlan(t *testing.T) {
	for _, c := range []struct{ usual, late, columns, last string }{
		{`{"a":[1]}`, `{"a":[1.5]}`, "v:struct<a:array<double>>", `{"a":[1.5]}`},
		{`{"a":1}`, `{"b":{"c":true}}`, "v:struct<a:bigint,b:struct<c:boolean>>", `{"a":null,"b":{"c":true}}`},
		{`{"a":1}`, `{"a":"2"}`, "v:struct<a:string>", `{"a":"2"}`},
		{`{"a":1}`, `{"a":[2]}`, "v:struct<a:string>", `{"a":"[2]"}`},
		{`{"a":1}`, `{"a":2,"A":3}`, "v:struct<a:bigint,a_2:bigint>", `{"a":2,"a_2":3}`},
		{`{"a":1}`, `[1]`, "v:string", `[1]`},
		{`null`, `[1]`, "v:array<bigint>", `[1]`},
		{`[]`, `[[1]]`, "v:array<array<bigint>>", `[[1]]`},
		{`{}`, `{"a":1}`, "v:struct<a:bigint>", `{"a":1}`},
		{`{"1":{"a":1}}`, `{"2":{"b":1}}`, "v:map<string,struct<a:bigint,b:bigint>>", `{"2":{"a":null,"b":1}}`},
	} {
		padded := c.usual + strings.Repeat(" ", 1000)
		got, err := read(t, values(append(slices.Repeat([]string{padded}, 1200), c.late)...), dataset.Options{}, dataset.Target{})
		if err != nil || !got.revised || got.columns != c.columns || len(got.rows) != 1201 || got.rows[1200] != c.last {
			t.Errorf("%s after %s: got %v, %s, revised %v", c.late, c.usual, err, got.columns, got.revised)
		}
	}
}

func TestNotesNameFieldsByPath(t *testing.T) {
	f := files{"a.jsonl": `{"v":{"a":1,"mix":[1],"n":1}}`, "b.jsonl": `{"v":{"mix":1,"n":"2"}}`}
	target := tableOf(t, "v:struct<a:int,gone:int>")
	target.Closed = false
	got, err := read(t, f, dataset.Options{}, target)
	testenv.Check(t, err)
	for _, note := range says("lacks are NULL: v.gone", "b.jsonl lacks the column v.a",
		"line 1, column v.mix: it has arrays beside", "column v.n: its values are of several kinds") {
		if !strings.Contains(lines(got.notes...), note) {
			t.Errorf("no %q in the notes %q", note, got.notes)
		}
	}
}

func TestSparseStructsComeInSmallBatches(t *testing.T) {
	const rows, elements = 40, 200
	empty := "[" + strings.Repeat("{},", elements-1) + "{}]"
	d, err := open(t, values(slices.Repeat([]string{empty}, rows)...).write(t), dataset.Options{})
	testenv.Check(t, err)
	plan, err := d.Plan(t.Context(), tableOf(t, "v:array<struct<"+strings.Join(numbered(1000, "f%d:int"), ",")+">>"))
	testenv.Check(t, err)
	stream := plan.Read(t.Context(), nil)
	defer stream.Release()
	var total, most int64
	for stream.Next() {
		total, most = total+stream.Record().NumRows(), max(most, stream.Record().NumRows())
	}
	if stream.Err() != nil || total != rows || most > rows/4 {
		t.Errorf("got %d rows, up to %d at once, and %v", total, most, stream.Err())
	}
}

func TestRandomNestedValuesComeBackFromJSON(t *testing.T) {
	for seed, tried := 0, 0; tried < 300; seed++ {
		g := random.New(seed)
		field := g.Field("v", 1+g.IntN(4), 3)
		arr := g.Array(field, 1+g.IntN(30), nil)
		if _, err := conform.Values(arr, field.Type, cast.Exact); err != nil {
			continue // no table holds a repeated key, or a date beyond 9999
		}
		tried++
		var texts, want []string
		for row := range arr.Len() {
			texts, want = append(texts, string(column.AppendJSON(nil, arr, row))), append(want, string(column.AppendText(nil, arr, row)))
		}
		got, err := read(t, values(texts...), dataset.Options{}, dataset.Target{Fields: []types.Field{field}, Closed: true})
		if err != nil || !slices.Equal(got.rows, want) {
			t.Fatalf("seed %d: got %v\n%.500s\nwant\n%.500s", seed, err, got, lines(want...))
		}
	}
}

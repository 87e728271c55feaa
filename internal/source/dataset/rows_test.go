package dataset_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skeplake/skep/internal/source/dataset"
)

// wantNote reads files, and checks the number of rows and a part of some note.
func wantNote(t *testing.T, f files, opts dataset.Options, rows int, note string) {
	t.Helper()
	got, err := read(t, f, opts, dataset.Target{})
	if err != nil || len(got.rows) != rows || !strings.Contains(strings.Join(got.notes, "\n"), note) {
		t.Errorf("got %d rows with the notes %q, %v; want %d and %q", len(got.rows), got.notes, err, rows, note)
	}
}

func TestSkipsOnlyWhatCannotBeARow(t *testing.T) {
	const table = "id,name\n1,Ann\n2,Bo\n"
	const wide, want = "id,name,n\n1,Ann,5\n2,Bo,6\n", "id:bigint name:string n:bigint\n1|Ann|5\n2|Bo|6"
	run(t, []example{
		{name: "a fuller row", files: csv("item,qty,,\nbolt,5,,\nwasher,tbc,checked,ann\npin,9,,\n"), refusal: says("line 1", "--skip-rows 0")},
		{name: "a narrower table", files: csv("k,v\na,1\n\n" + wide), refusal: says("line 1", "--skip-rows 3")},
		{name: "a table as wide", files: csv("k,v\na,1\n\n" + table), refusal: says("line 4", "another table", "--skip-rows 3")},
		{name: "padded pairs", files: csv("Source,WDI,,\n,,,\nland,code,1960,1961\nAruba,ABW,5,6\n"), refusal: says("--skip-rows 2")},
		{name: "pairs as wide", files: csv("Source,ONS\nUpdated,2026-01-01\nitem,qty\nbolt,4\nnut,5\npin,6\n"), refusal: says("--skip-rows 0", "--skip-rows 2")},
		{name: "a wider line", files: csv("TOA5,station,1,os\n" + table), refusal: says("--skip-rows 1")},
		{name: "row names of R", files: csv("a,b\n1,2,3\n2,3,4\n"), refusal: says("--no-header --skip-rows 1")},
		{name: "a list", files: csv("fruit\npear\nplum\n\n" + table), refusal: says("line 1", "--skip-rows 4")},
		{name: "names of groups", files: csv(",Who,,\nid,name,n,m\n1,Ann,5,6\n"), want: "id:bigint name:string n:bigint m:bigint\n1|Ann|5|6"},
		{name: "names of two groups", files: csv(",Q1,,Q2,\nk,a,b,a,b\nx,1,2,3,4\n"), refusal: says("--skip-rows 1")},
		{name: "a sentence as wide", files: csv("People, by age\n" + table), refusal: says("--skip-rows 0", "--skip-rows 1")},
		{name: "a title above data", files: csv("People\n1,Ann\n2,Bo\n"), refusal: says("line 2", "--no-header")},
		{name: "pairs that stand alone", files: csv("Source,WDI\n\nUpdated,2026-01-01\n\n" + wide), want: want},
		{name: "more titles than rows", files: csv("A b\nC d\nE f\nG h\n\n" + strings.ReplaceAll(wide, ",", ";")), want: want},
		{name: "hundreds of comments", files: csv(strings.Repeat("#note\n", 300) + wide), want: want},
		{name: "a header as a comment", files: csv("# made today\n# id,name\n1,Ann\n2,Bo\n"), want: people},
		{name: "names with colons", files: csv("Name:,City:\nAnn,Oslo\n"), want: "name:string city:string\nAnn|Oslo"},
		{name: "blanks and a gap", files: csv("a, b\nc, d\n\ne, f\n"), want: "a:string b:string\nc|d\ne|f"},
		{name: "a series of pandas", files: csv(",name\nx,Ann\ny,Bo\n"), want: "column_1:string name:string\nx|Ann\ny|Bo"},
	})
	wantNote(t, csv("Report\nof March\n\n"+table), dataset.Options{}, 2, "line 4: the header is here; lines above it skipped: 2")
}

func TestFirstRowThatLooksLikeDataStops(t *testing.T) {
	var examples []example
	for _, text := range []string{
		"1,ann,12B,2008-10-08\n2,bob,14,2009-01-02\n3,cy,15,2010-05-06\n",
		"2019,ann\n2020,bob\n", "ann,$5\nbob,$6\n", "10.0.0.1,up\n10.0.0.2,down\n", "ann,uk\nbob,uk\ncy,uk\n", "7\n8\n", "7\n7\n",
		"ann,,x\nbob,5,y\n", "ann,NULL\nbob,5\n", "A1001,ann\nA1002,bob\n",
	} {
		examples = append(examples, example{name: text, files: csv(text), refusal: says("line 1", "--no-header")})
	}
	run(t, append(examples,
		example{name: "inflation", files: csv("n,inf\n1,2\n"), want: "n:bigint inf:bigint\n1|2"},
		example{name: "percentiles", files: csv("n,25%\n1,2\n"), want: "n:bigint 25:bigint\n1|2"},
		example{name: "a name among its values", files: csv("name,type\nid,int\nname,text\n"), want: "name:string type:string\nid|int\nname|text"},
	))
}

func TestStrayQuotesSwallowNoRow(t *testing.T) {
	const stray = "1\t\"Big bolt\n2\tnut\n3\tpipe 3\"\n4\trod\n"
	many := strings.Repeat("7\tpin\n", 300_000)
	run(t, []example{
		{name: "at the top", files: csv("id\ttitle\n" + stray), refusal: says("line 2", "--no-quotes")},
		{name: "far down", files: csv("id\ttitle\n" + many + stray + many), refusal: says("line 300002", "--no-quotes")},
		{name: "in the header", files: csv("id\t\"size\n1\t5\"\n2\tx\n"), refusal: says("line 1", "--no-quotes")},
		{name: "a name of two lines", files: csv("id,\"size\nin cm,mm\"\n2,5\n"), want: "id:bigint size_in_cm_mm:bigint\n2|5"},
		{name: "ditto marks", files: csv("a,b,c\r\nx,y,z\r\nu,\",v\r\nw,\",t\r\n"), refusal: says("line 3", "--no-quotes")},
		{name: "in other columns", files: csv("a,b,c\n1,\"x,y\n2,z,5\"\n"), opts: dataset.Options{PadRows: true}, refusal: says("line 2", "--no-quotes")},
		{name: "as text", files: csv("id\ttitle\n" + stray), opts: dataset.Options{NoQuotes: true},
			want: "id:bigint title:string\n1|\"Big bolt\n2|nut\n3|pipe 3\"\n4|rod"},
		{name: "confirmed", files: csv("a,b\n1,\"x\n2,y\"\n"), opts: dataset.Options{Escape: `"`}, want: "a:bigint b:string\n1|x\n2,y"},
		{name: "an address", files: csv("a,b\n1,\"Elm St\nLeeds,UK\"\n"), want: "a:bigint b:string\n1|Elm St\nLeeds,UK"},
		{name: "a letter", files: csv("a,b\nann,\"Hi\nso long, Bo\"\n"), want: "a:string b:string\nann|Hi\nso long, Bo"},
	})
}

// manyRows returns rows of a name and a number, and their sum.
func manyRows(n int) (rows string, sum int) {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "item %d,%d\n", i, 1+i%9)
		sum += 1 + i%9
	}
	return text.String(), sum
}

func TestFindsSummariesWhereverTheyStand(t *testing.T) {
	rows, sum := manyRows(100_000)
	dated := "day,n,price\n" + strings.Repeat("2026-01-02,4,$1.00\n", 70_000)
	named := "shop,day,n\n" + strings.Repeat("a,2026-01-02,4\n", 70_000)
	for name, c := range map[string]struct {
		text                string
		line, rows, skipped int
	}{
		"beside dashes":         {"Opened,Quantity,Price\n08/25/2020,4,$1.00\n08/30/2020,16,$1.00\nTotal,20,--\n", 4, 2, 1},
		"dashes for units":      {"age,city,lat\n-,,-\n18,Leeds,53.8\n42,York,53.9\n", 2, 2, 1},
		"units and a rule":      {"t,temp\ns,°C\n--,--\n1,2.5\n2,3.5\n", 2, 2, 2},
		"units in joined files": {"k,n\n,kg\na,1\nk,n\n,kg\nb,2\n", 2, 2, 2},
		"formats for units":     {"site,day,flow\n5s,20d,14n\nx,2026-01-01,5\ny,2026-01-02,6\n", 2, 2, 1},
		"margins of pandas":     {"k,n\na,1\nb,5\nAll,6\n", 4, 2, 1},
		"a last word":           {"k,v\na,x\nb,y\nEND\n", 4, 2, 1},
		"a last stamp":          {"k,n\na,1\nb,5\nFile created: today,\n", 4, 2, 1},
		"on top":                {"land,n\nTotal,10\nNO,4\nSE,6\n", 2, 2, 1},
		"of groups":             {"k,item,n\nE,a,1\nE,b,5\nE Total,,6\nW,c,9\nW Total,,9\nGrand Total,,15\n", 4, 3, 3},
		"in the second column":  {"k,item,n\nE,a,1\nE,b,5\nE,Subtotal,6\nW,c,9\n", 4, 3, 1},
		"with no label":         {"k,n\na,1\nb,5\n,6\n", 4, 2, 1},
		"in another language":   {"k,n,m\na,1,7\nb,5,2\nc,2,2\nToplam,8,11\n", 5, 3, 1},
		"above many rows":       {fmt.Sprintf("k,n\nTOTAL,%d\n%s", sum, rows), 2, 100_000, 1},
		"amid many rows":        {fmt.Sprintf("k,n\n%sSubtotal,%d\n%s", rows, sum, rows), 100_002, 200_000, 1},
		"amid dates":            {dated + "Total for May,9,\n" + "2026-01-02,4,$1.00\n", 70_002, 70_001, 1},
		"a rule amid many rows": {"k,n\n" + rows + "---,---\na,1\n", 100_002, 100_001, 1},
		"averages":              {"k,n,price\na,4,1.5\nb,6,2.5\nc,9,5\nAverage,6.33,3\n", 5, 3, 1},
		"a mean and a median":   {"id,n\n1,4\n2,6\n3,11\nMean,7\nMedian,6\n", 5, 3, 2},
		"a mean of many rows":   {"k,n\n" + rows + "Mean,5\n", 100_002, 100_000, 1},
		"overall":               {"k,n\na,10\nb,25\nOverall,35\n", 4, 2, 1},
		"units in brackets":     {"site,temp\nname,(°C)\na,4\nb,5\n", 2, 2, 1},
		"one unit twice":        {"site,rain,snow\nname,mm,mm\na,4,1\nb,5,2\n", 2, 2, 1},
		"units amid names":      {named + "name,date,pcs\na,2026-01-02,4\n", 70_002, 70_001, 1},
		"a label amid names":    {named + "a,Total,9\na,2026-01-02,4\n", 70_002, 70_001, 1},
		"a group amid names":    {named + "a Total,,9\na,2026-01-02,4\n", 70_002, 70_001, 1},
		"units amid dates":      {dated + ",pcs,USD\n2026-01-02,4,$1.00\n", 70_002, 70_001, 1},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := read(t, csv(c.text), dataset.Options{}, dataset.Target{})
			wantRefusal(t, err, fmt.Sprintf("line %d", c.line), "--summary-rows")
			wantNote(t, csv(c.text), dataset.Options{SummaryRows: "skip"}, c.rows, fmt.Sprintf("line %d: summary rows skipped: %d", c.line, c.skipped))
		})
	}
}

func TestTakesNoDataForASummary(t *testing.T) {
	rows, _ := manyRows(1000)
	for text, want := range map[string]int{
		"id,brand\n1,Esso\n2,BP\n3,Total\n":                                     3,
		"film,year,score\nAlien,1979,8.5\nTotal Recall,1990,\nUp,2009,8\n":      3,
		"day,shop,n\n2026-01-01,a,1\n2026-01-02,b,2\n2026-01-03,Total Wine,3\n": 3,
		"item,qty\nbolt,tbc\nnut,7\nrod,-\npin,2\n":                             4,
		"k,n\na,1\nb,2\nc,3\nd,6\n":                                             4,
		"grade,n\nGood,5\nPoor,9\nAverage,3\n":                                  3,
		"item,qty,price\nnut,7,1\nbolt,tbc,tbc\npin,2,3\n":                      3,
		"town,jobs,rate\na,**,**\nb,7,1\nc,2,3\n":                               3,
		"item,qty\na,tbc\nb,tbc\nc,1\nd,2\ne,3\n":                               5,
		"code,n\n1,5\nA12,\n3,6\n":                                              3,
		"k,n\n" + rows + "Total,5\nSum 41,3\n" + rows:                           2002,
	} {
		wantNote(t, csv(text), dataset.Options{}, want, "")
	}
	wantNote(t, csv("a,b\n1,2\n-,-\n"), dataset.Options{Nulls: []string{"-"}}, 2, "")
}

func TestHeaderAgainIsCountedOrStops(t *testing.T) {
	rows, _ := manyRows(100_000)
	wantNote(t, csv("k,n\n"+rows+"\"K\", N\n"+rows), dataset.Options{}, 200_000, "line 100002: repeats of the header skipped: 1")
	wantNote(t, csv("n\n1\nn\n2\n"), dataset.Options{SummaryRows: "keep"}, 2, "line 3: repeats of the header skipped: 1")
	run(t, []example{
		{name: "below totals", files: csv("k,n\na,1\nb,4\nTotal,5\n\nday,m\nc,3\n"), opts: dataset.Options{SummaryRows: "skip"},
			refusal: says("line 6", "another table")},
		{name: "in another order", files: csv("a,b\n1,2\nb,a\n3,4\n"), opts: dataset.Options{SummaryRows: "skip"}, refusal: says("line 3", "another table")},
	})
}

func TestEscapesAndShortRows(t *testing.T) {
	escape, pad := dataset.Options{Escape: `\`}, dataset.Options{PadRows: true}
	const quoted, bare = `id,txt` + "\n" + `1,"say \"hi\", ok"` + "\n", "id|txt\n1|a\\|b\\\nc\\\\\n2|\\N\n3|C:\\new\n"
	run(t, []example{
		{name: "a quote", files: csv(quoted), refusal: says("line 2", "--escape")},
		{name: "a quote escaped", files: csv(quoted), opts: escape, want: "id:bigint txt:string\n1|say \"hi\", ok"},
		{name: "a delimiter", files: csv("a,b\n1,x\n2,y\\,z\n"), refusal: says("line 3", "--escape")},
		{name: "no quotes", files: csv(bare), opts: escape, want: "id:bigint txt:string\n1|a|b\nc\\\n2|NULL\n3|C:\\new"},
		{name: "a row of NULLs", files: csv("a,b\n1,2\n\\N,\\N\n"), opts: escape, want: "a:bigint b:bigint\n1|2\nNULL|NULL"},
		{name: "cut short", files: csv("a,b\n1,x\\"), opts: escape, refusal: says("line 2", "cut short")},
		{name: "no character", files: csv(quoted), opts: dataset.Options{Escape: ","}, refusal: says("--escape")},
		{name: "short rows", files: csv("a,b,c\n1,x\n2\n"), refusal: says("line 2", "--pad-rows")},
		{name: "padded", files: csv("a,b,c\n1,x\n2\n3,y,z\n"), opts: pad, want: "a:bigint b:string c:string\n1|x|NULL\n2|NULL|NULL\n3|y|z"},
		{name: "padded with no header", files: csv("1\n2,x\n"), opts: dataset.Options{PadRows: true, NoHeader: true},
			want: "column_1:bigint column_2:string\n1|NULL\n2|x"},
		{name: "a last field of blanks", files: csv("\"id\";\"name\"\n\"1\";\"Ann\";\"\n\"\n2;Bo;\" \""), want: people},
		{name: "a final Ctrl-Z", files: csv("id,name\r\n1,Ann\r\n2,Bo\r\n\x1a"), want: people},
		{name: "text as it is", files: csv("a\tb\n 1\t x \nNULL\t\n\t\n\n2\tNULL\n"), opts: dataset.Options{NoQuotes: true, Nulls: []string{"NULL"}},
			want: "a:bigint b:string\n1| x \nNULL|\nNULL|\n2|NULL"},
	})
}

func TestRowsInAnEnvelope(t *testing.T) {
	const rows = `[{"id":1,"name":"Ann"},{"id":2,"name":"Bo"}]`
	at := func(path string) dataset.Options { return dataset.Options{RowsAt: path} }
	large := `{"data":[` + strings.Repeat(`{"id":1},`, 600_000) + `{"id":2}]}`
	run(t, []example{
		{name: "no flag", files: json(`{"errors":[{}],"result":{"items":` + rows + `}}`), refusal: says("--rows-at result.items")},
		{
			name: "a record has an id", files: json(`{"id": 7, "items": [{"n": 1}]}`),
			want: lines("id:bigint items:array<struct<n:bigint>>", `7|[{"n":1}]`),
		},
		{name: "a reply with an id", files: json(`{"id":7,"result":{"items":` + rows + `}}`), refusal: says("--rows-at result.items")},
		{name: "no flag, large", files: json(large), refusal: says("--rows-at data")},
		{name: "columns", files: json(`{"id":{"0":1,"1":2}}`), refusal: says("orient='records'")},
		{name: "arrays for columns", files: json(`{"id":[1,2],"n":[3,4]}`), refusal: says("whole columns", "--rows-at .")},
		{name: "an empty page", files: json(`{"data":[],"next":null}`), refusal: says("empty array", "--rows-at data")},
		{name: "arrays for rows", files: json(`{"columns":["a"],"data":[[1],[2]],"n":2}`), refusal: says("orient='records'")},
		{name: "a path", files: json(`{"items":1,"result":{"items":` + rows + `}}`), opts: at("result.items"), want: people},
		{name: "pages", files: json(`{"d":[{"id":1,"name":"Ann"}]} {"d":[]} {"d":null} {"d":[{"id":2,"name":"Bo"}]}`), opts: at("d"), want: people},
		{name: "a page that failed", files: json(`{"d":` + rows + `} {"error":"slow down"}`), opts: at("d"), refusal: says("in.json", `nothing at "d"`)},
		{name: "no array", files: json(`{"d":{"id":1}}`), opts: at("d"), refusal: says("not an array")},
		{name: "the line of a fault", files: json("{\n\"a\":[\n],\"d\":[\n{\"id\":x}]}"), opts: at("d"), refusal: says("line 4, column id")},
		{name: "one row", files: json(`{"id":1}`), opts: at("."), want: "id:bigint\n1"},
	})
	wantNote(t, json(`{"id":1,"tags":[]}`), dataset.Options{}, 1, "")
	wantNote(t, json(large), at("data"), 600_001, "")
	wantNote(t, json(`{"id":1,"d":`+rows+`}`), at("."), 1, "")
	wantNote(t, files{"a.jsonl": `{"id":1,"d":` + rows + `}`}, dataset.Options{}, 1, "")
}

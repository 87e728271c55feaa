package dataset_test

import (
	"strings"
	"testing"

	"github.com/skeplake/skep/internal/source/dataset"
)

const people = "id:bigint name:string\n1|Ann\n2|Bo"

func TestFindsTheTableInAFileAsPeopleSaveIt(t *testing.T) {
	var examples []example
	for name, text := range map[string]string{
		"clean":                   "id,name\n1,Ann\n2,Bo\n",
		"no last line end":        "id,name\n1,Ann\n2,Bo",
		"CRLF":                    "id,name\r\n1,Ann\r\n2,Bo\r\n",
		"CR":                      "id,name\r1,Ann\r2,Bo\r",
		"BOM":                     "\ufeff\"id\",name\n1,Ann\n2,Bo\n",
		"semicolons":              "id;name\n1;Ann\n2;Bo\n",
		"tabs":                    "id\tname\n1\tAnn\n2\tBo\n",
		"bars":                    "id | name\n1 | Ann\n2 | Bo\n",
		"quotes":                  "\"id\",\"name\"\n\"1\",\"Ann\"\n\"2\",\"Bo\"\n",
		"blanks":                  " ID , Name \n 1, \"Ann\" \n2 ,\tBo \n",
		"empty rows":              "\n\nid,name\n\n1,Ann\n  \n,\n2,Bo\n,,,\n\n",
		"title":                   "People\nid,name\n1,Ann\n2,Bo\n",
		"title with commas":       "People, by age\n\nid;name\n1;Ann\n2;Bo\n",
		"title as wide":           "People, by age\n\nid,name\n1,Ann\n2,Bo\n",
		"wider title":             "People, by age, all\nid,name\n1,Ann\n2,Bo\n",
		"title with quotes":       "\"People\" of 2026\n\nid,name\n1,Ann\n2,Bo\n",
		"padded title":            "People,\n,\nid,name\n1,Ann\n2,Bo\n",
		"comments":                "# Exported: today\n# By: a, b, c\nid,name\n1,Ann\n2,Bo\n",
		"labelled lines":          "Account:,123\nPeriod:,March\n\nid,name\n1,Ann\n2,Bo\n",
		"joined files":            "id,name\n1,Ann\nid,name\n2,Bo\nid,name\n",
		"joined files with marks": "\ufeff\"id\",name\r\n1,Ann\r\n\ufeff\"id\",name\r\n2,Bo\r\n",
		"Excel's sep line":        "sep=:\nid:name\n1:Ann\n2:Bo\n",
		"trailing delimiter":      "id,name,\n1,Ann,\n2,Bo,\n",
		"only in the rows":        "id,name\n1,Ann,\n2,Bo,\n",
		"only in the header":      "id,name,\n1,Ann\n2,Bo\n",
		"UTF-16":                  "\xff\xfe" + strings.Join(strings.Split("id,name\n1,Ann\n2,Bo\n", ""), "\x00") + "\x00",
		"UTF-16 in big-endian":    "\xfe\xff\x00" + strings.Join(strings.Split("id,name\n1,Ann\n2,Bo\n", ""), "\x00"),
	} {
		examples = append(examples, example{name: name, files: csv(text), want: people})
	}
	run(t, examples)
}

func TestTakesNoRowForATitle(t *testing.T) {
	run(t, []example{
		{name: "an index with no name", files: csv(",name\n0,Ann\n1,Bo\n"), want: "column_1:bigint name:string\n0|Ann\n1|Bo"},
		{name: "a last column with no name", files: csv("a,b,\nx,y,z\n"), want: "a:string b:string column_3:string\nx|y|z"},
		{name: "sparse rows", files: csv("a,b,c\nx,,\ny,,\n"), want: "a:string b:string c:string\nx|NULL|NULL\ny|NULL|NULL"},
		{name: "a header named #", files: csv("# of cars,b\n1,2\n"), want: "of_cars:bigint b:bigint\n1|2"},
		{name: "years as names", files: csv("land,2019,2020\nNO,1,2\n"), want: "land:string 2019:bigint 2020:bigint\nNO|1|2"},
		{name: "one column", files: csv("name\nAnn\nBo\n"), want: "name:string\nAnn\nBo"},
		{name: "one column with a few bars", files: csv("tags\na\nb|c\nd\n"), want: "tags:string\na\nb|c\nd"},
		{name: "one column of decimal commas", files: csv("price\n1,5\n3\n1.002,25\n"), want: "price:double\n1.5\n3.0\n1002.25"},
		{name: "one column that may have thousands", files: csv("price\n1,500\n2,250\n"), refusal: says("line 2", "--decimal")},
		{name: "one column below a title", files: csv("Report\n\nn\n1\n2\n"), want: "n:bigint\n1\n2"},
		{name: "lists beside numbers", files: csv("a,b\n\"3,10\",1.5\n\"3,1\",2\n"), want: "a:string b:double\n3,10|1.5\n3,1|2.0"},
		{name: "a short header", files: csv("a,b\n1,2,3\n4,5,6\n"), refusal: says("line 2", "more fields")},
		{name: "a title or one column", files: csv("name\nLee, Ann\nDoe, Bo\n"), refusal: says("line 1", "--skip-rows 1")},
		{name: "a title above text", files: csv("People\nname,city\nAnn,Oslo\n"), want: "name:string city:string\nAnn|Oslo"},
		{name: "a header with blanks", files: csv("name, n\nAnn,1\nBo,2\n"), want: "name:string n:bigint\nAnn|1\nBo|2"},
		{name: "dates as names", files: csv("land,2020-01-01\nNO,1\n"), want: "land:string 2020_01_01:bigint\nNO|1"},
		{name: "a gap, then a missing value", files: csv("a,b\n\nx,NA\ny,1\nz,2\n"), want: "a:string b:string\nx|NA\ny|1\nz|2"},
		{name: "a gap, then text", files: csv("a,b\n\nx,y\nz,w\n"), want: "a:string b:string\nx|y\nz|w"},
		{name: "no header", files: csv("1,Ann,Oslo\n2,Bo,Rome\n"), refusal: says("line 1", "--no-header")},
	})
}

func TestFlagsSettleTheLayout(t *testing.T) {
	const totals, units = "id,n\n1,2\n2,3\nTotal,5\n", "id,n\n,kg\n1,2\n2,3\n"
	run(t, []example{
		{name: "skip rows", files: csv("a,b\nc,d\nid,name\n1,Ann\n2,Bo\n"), opts: dataset.Options{SkipRows: new(2)}, want: people},
		{name: "skip none", files: csv("1,2\n3,4\n"), opts: dataset.Options{SkipRows: new(0)}, want: "1:bigint 2:bigint\n3|4"},
		{name: "delimiter", files: csv("id:name\n1:Ann\n2:Bo\n"), opts: dataset.Options{Delimiter: ":"}, want: people},
		{name: "no header", files: csv("1,,Ann\n"), opts: dataset.Options{NoHeader: true}, want: "column_1:bigint column_2:string column_3:string\n1|NULL|Ann"},
		{name: "no header, by position", files: csv("1,Ann\n2,Bo\n"), opts: dataset.Options{NoHeader: true}, table: "id:bigint name:string", want: people},
		{name: "no quotes", files: csv("a\tb\n\"x\" y\t\"\n"), opts: dataset.Options{NoQuotes: true}, want: "a:string b:string\n\"x\" y|\""},
		{name: "encoding", files: csv("\xe9,b\nZo\xeb,\x80\n"), opts: dataset.Options{Encoding: "cp1252"}, want: "é:string b:string\nZoë|€"},
		{name: "nulls", files: csv("a,b\n1,NA\nNA,x\n"), opts: dataset.Options{Nulls: []string{"NA"}}, want: "a:bigint b:string\n1|NULL\nNULL|x"},
		{name: "types", files: csv("Zip Code,b\n10001,1.5\n"), opts: dataset.Options{Types: []string{"Zip Code=STRING", "b=decimal(4,2)"}}, want: "zip_code:string b:decimal(4,2)\n10001|1.50"},
		{name: "totals", files: csv(totals), refusal: says("line 4", "--summary-rows")},
		{name: "totals skipped", files: csv(totals), opts: dataset.Options{SummaryRows: "skip"}, want: "id:bigint n:bigint\n1|2\n2|3"},
		{name: "totals kept", files: csv(totals), opts: dataset.Options{SummaryRows: "keep"}, want: "id:string n:bigint\n1|2\n2|3\nTotal|5"},
		{name: "a brand named Total", files: csv("brand,n\nEsso,2\nTotal,5\n"), want: "brand:string n:bigint\nEsso|2\nTotal|5"},
		{name: "units", files: csv(units), refusal: says("line 2", "--summary-rows")},
		{name: "units skipped", files: csv(units), opts: dataset.Options{SummaryRows: "skip"}, want: "id:bigint n:bigint\n1|2\n2|3"},
		{name: "wrong flags", files: csv(totals), opts: dataset.Options{Decimal: "dot", Encoding: "elvish", Delimiter: "::"}, refusal: says("--decimal", "elvish", "--delimiter")},
	})
}

func TestInventsNoRowFromWhatDescribesTheData(t *testing.T) {
	const header, rows, want = "item,n\n", "tea,1.5\nrye,2\n", "item:string n:double\ntea|1.5\nrye|2.0"
	var examples []example
	for name, c := range map[string]struct{ text, line, want string }{
		"totals":             {header + rows + "Total,3.5\n", "line 4", want},
		"rounded totals":     {"item;n\ntea;1,5\nrye;2\nGesamt:;3,51", "line 4", want},
		"totals and a note":  {header + rows + "Total,3.5\n,\nPrinted by Ann,\n", "line 4", want},
		"a padded source":    {header + rows + ",\n\"Source: tills, March\",\nNote: net,\n", "line 5", want},
		"a count of rows":    {header + rows + "\n(2 rows affected)\n", "line 5", want},
		"a note below ids":   {"id,name\n1,Ann\n2,Bo\nMade by Cy,\n", "line 4", people},
		"a second header":    {"k,x,x\n,mean,sum\na,1,2\n", "line 2", "k:string x:bigint x_2:bigint\na|1|2"},
		"a rule":             {"id,name\n--,----\n1,Ann\n2,Bo\n", "line 2", people},
		"Markdown":           {"| id | name |\n|---|:--|\n| 1 | Ann |\n| 2 | Bo |\n", "line 2", people},
		"a header of text":   {"a,b\nx,u\na,b\nz,w\n", "line 3", "a:string b:string\nx|u\nz|w"},
		"totals with a sign": {header + "tea,$1\nTotal,$1\n", "line 3", "item:string n:string\ntea|$1"},
	} {
		examples = append(examples,
			example{name: name, files: csv(c.text), refusal: says(c.line, "--summary-rows skip")},
			example{name: name + " skipped", files: csv(c.text), opts: dataset.Options{SummaryRows: "skip"}, want: c.want})
	}
	run(t, append(examples,
		example{name: "totals of many chunks", files: csv(header + strings.Repeat(rows, 100_000) + "Total,350000\n"), refusal: says("line 200002", "totals")},
		example{name: "a category named Total", files: csv("sex,n\nTotal,2\nTotal,2\n"), want: "sex:string n:bigint\nTotal|2\nTotal|2"},
		example{name: "a last name alone", files: csv(header + "tea,1\nrye bread,\n"), want: "item:string n:bigint\ntea|1\nrye bread|NULL"},
	))
}

func TestEmptyRowsAreCountedOrKept(t *testing.T) {
	for text, want := range map[string]string{
		"a,b\n1,2\n,\n\n3,4\n,":   "a:bigint b:bigint\n1|2\nNULL|NULL\n3|4\nNULL|NULL",
		"a\n1\n\n2\n\n":           "a:bigint\n1\nNULL\n2\nNULL",
		"a\r\n1\r\n\r\n2\r\n\r\n": "a:bigint\n1\nNULL\n2\nNULL",
	} {
		run(t, []example{{name: text, files: csv(text), opts: dataset.Options{KeepEmptyRows: true}, want: want}})
		got, err := read(t, csv(text), dataset.Options{}, dataset.Target{})
		if err != nil || len(got.rows) != 2 || len(got.notes) != 1 || !strings.Contains(got.notes[0], "skipped: 2; --keep-empty-rows") {
			t.Errorf("%q gave %q with the notes %q, %v", text, got.rows, got.notes, err)
		}
	}
}

func TestQuotesProtectTheirContent(t *testing.T) {
	run(t, []example{
		{name: "separators", files: csv("a,b\n\"x,\r\ny\",\" \"\"z\"\" \"\n"), want: "a:string b:string\nx,\r\ny| \"z\" "},
		{name: "an inch", files: csv("a,b\n5\" disk,x\n3\" nail,y\n"), want: "a:string b:string\n5\" disk|x\n3\" nail|y"},
		{name: "an empty string", files: csv("a,b,c\n1,\"\",\"\"\n2,,3\n"), want: "a:bigint b:string c:bigint\n1||NULL\n2|NULL|3"},
		{name: "a lone empty value", files: csv("a\n1\n\"\"\n2\n"), want: "a:bigint\n1\nNULL\n2"},
		{name: "NULL where all is quoted", files: csv("\"a\",\"b\"\n\"1\",\"\"\n"), want: "a:bigint b:string\n1|NULL"},
	})
}

func TestRefusesDamagedText(t *testing.T) {
	run(t, []example{
		{name: "a short row", files: csv("a,b,c\n1,\"x\ny\",3\n4,5"), refusal: says("in.csv: line 4, column c", "2 of the header's 3")},
		{name: "a long row", files: csv("a,b\r\n1,2\r\n3,4\r\n5,6,7\r\n"), refusal: says("line 4", "more fields")},
		{name: "an open quote", files: csv("a,b\n1,2\n3,\"x\n5,6\n"), refusal: says("line 3, column b", "never closed")},
		{name: "a lost quote", files: csv("a,b\n1,\"x\n2,\"y\"\n"), refusal: says("line 2, column b", "--no-quotes")},
		{name: "another encoding", files: csv("a,b\n1,x\n2,Zo\xeb\n"), refusal: says("line 3, column b", "--encoding")},
		{name: "the wrong encoding", files: csv("a,b\n1,\x81\x20\n"), opts: dataset.Options{Encoding: "shift_jis"}, refusal: says("line 2", "--encoding")},
		{name: "UTF-16 with no mark", files: csv("a\x00,\x00b\x00\n\x00"), refusal: says("--encoding utf-16le")},
		{name: "UTF-16 cut short", files: csv("\xff\xfea\x00\n\x00b\x00c"), refusal: says("line 2", "cut short")},
		{name: "a workbook", files: files{"a.xlsx": "PK\x03\x04...."}, refusal: says("a.xlsx", "as CSV")},
		{name: "an empty Parquet file", files: files{"a.parquet": ""}, refusal: says("a.parquet")},
		{name: "an empty gzip file", files: files{"a.csv.gz": ""}, refusal: says("a.csv.gz", "cut short")},
	})
}

func TestRefusesInputPastTheLimits(t *testing.T) {
	huge := strings.Repeat("x", 64<<20+1)
	var keys strings.Builder
	for i := range 10_001 {
		keys.WriteString(`"` + string(rune(0x4e00+i)) + `":1,`)
	}
	run(t, []example{
		{name: "columns", files: csv(strings.Repeat("a,", 10_000) + "a\n"), refusal: says("line 1", "10,000")},
		{name: "empty fields", files: csv("a,b\n1,2\n1,2\n1,2" + strings.Repeat(",", 3<<20)), refusal: says("line 4", "10,000")},
		{name: "keys", files: json("{" + keys.String() + `"z":1}`), refusal: says("line 1", "10,000")},
		{name: "a field", files: csv("a,b\n1,\"" + huge + "\"\n"), refusal: says("line 2, column b", "64 MiB")},
		{name: "a string", files: json(`{"a":"` + huge + `"}`), refusal: says("line 1, column a", "64 MiB")},
	})
	got, err := read(t, csv(strings.Repeat("a,", 9_999)+"a\n"+strings.Repeat("1,", 9_999)+"1\n"), dataset.Options{}, dataset.Target{})
	if err != nil || len(got.rows) != 1 || !strings.HasSuffix(got.columns, " a_10000:bigint") {
		t.Errorf("10,000 columns gave %d rows, %v", len(got.rows), err)
	}
}

func TestNotesTellOfTitlesAndStrayText(t *testing.T) {
	got, err := read(t, csv("Report\n\na,b\n1,x\n2,x\nn/a,x\n4,x\n5,x\n"), dataset.Options{}, dataset.Target{})
	if err != nil || len(got.notes) != 2 || !strings.Contains(got.notes[0], "line 3: the header is here; lines above it skipped: 1") || !strings.Contains(got.notes[1], `line 6, column a: "n/a"`) {
		t.Errorf("got the notes %q, %v", got.notes, err)
	}
	got, err = read(t, csv("land,day\r\nNO,13/04/2026\r\nSE,04/13/2026\r\n"), dataset.Options{}, dataset.Target{})
	if err != nil || len(got.notes) != 1 || !strings.Contains(got.notes[0], "column day: the dates disagree") {
		t.Errorf("got the notes %q, %v", got.notes, err)
	}
	got, err = read(t, csv("a,b,c\n$5,3.5 kg,12 Elm St\n"), dataset.Options{}, dataset.Target{})
	if err != nil || len(got.notes) != 2 || !strings.Contains(got.notes[1], `"3.5 kg" has a unit`) {
		t.Errorf("got the notes %q, %v", got.notes, err)
	}
}

package dataset_test

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/skeplake/skep/internal/source/dataset"
	"github.com/skeplake/skep/internal/testkit/sourcetest"
)

func TestHeadersBecomeSnakeCase(t *testing.T) {
	for header, want := range map[string]string{
		"Flight Date": "flight_date", "flightDate": "flight_date", "FLIGHT-DATE": "flight_date", "HTTPStatus": "http_status",
		"UserIDs": "user_ids", "Price ($)": "price", "_id": "_id", "a__b": "a__b", "Driver's name": "drivers_name", "CO2": "co2",
		"Cafe\u0301 Größe": "café_größe", "都市 名": "都市_名", "Address2Line": "address2_line", "a.b\nc": "a_b_c", "%": "",
	} {
		if got := dataset.SnakeCase(header); got != want {
			t.Errorf("SnakeCase(%q) = %q, want %q", header, got, want)
		}
	}
	run(t, []example{{name: "repeats", files: csv("a,A,a_2,%,a\n"), want: "a:string a_3:string a_2:string column_4:string a_4:string"}})
}

func TestExistingTableTakesOnlyWhatSurvives(t *testing.T) {
	var examples []example
	for _, c := range []struct{ typ, value, want, problem string }{
		{"int", "12.0", "12", ""}, {"int", "007", "7", ""}, {"int", "1e3", "1000", ""}, {"int", "12.5", "", "would lose digits"},
		{"tinyint", "-128", "-128", ""}, {"tinyint", "128", "", "does not fit"}, {"bigint", "9223372036854775808", "", "does not fit"},
		{"int", "NaN", "", "not a valid"}, {"double", "9007199254740993", "", "would lose digits"}, {"double", "1e999", "", "does not fit"},
		{"float", "0.1", "0.1", ""}, {"float", "16777217", "", "would lose digits"},
		{"decimal(4,2)", "1,5", "1.50", ""}, {"decimal(4,2)", "1.5550", "", "would lose digits"}, {"decimal(4,2)", "100", "", "does not fit"},
		{"boolean", "1", "true", ""}, {"boolean", "off", "false", ""}, {"boolean", "2", "", "not a valid"},
		{"date", "20240131", "2024-01-31", ""}, {"date", "2024-01-31 00:00:00", "2024-01-31", ""}, {"date", "2024-01-31 00:00:01", "", "time of day"},
		{"timestamp", "2024-01-31", "2024-01-31 00:00:00", ""}, {"timestamp", "2024-01-31 00:00:00.0000001", "", "has nanoseconds"},
		{"timestamp_ntz", "2024-01-31 00:00:00Z", "", "time zone"}, {"string", "1.50", "1.50", ""}, {"string", "03/04/2026", "03/04/2026", ""},
	} {
		e := example{name: c.value + " as " + c.typ, files: columnOf(c.value), table: "v:" + c.typ, want: "v:" + c.typ + "\n" + c.want}
		if c.problem != "" {
			e.refusal = says("in.csv: line 2, column v", c.value, c.problem)
		}
		examples = append(examples, e)
	}
	run(t, examples)
}

func TestColumnsMatchByName(t *testing.T) {
	run(t, []example{
		{name: "any order and spelling", files: csv("NAME,Flight Date,userid\nx,2024-01-31,1\n"), table: "user_id:int flightDate:date other:int name:string",
			want: "user_id:int flightDate:date name:string\n1|2024-01-31|x"},
		{name: "the closest first", files: csv("ab,a_b\n1,2\n"), table: "a_b:int ab:int", want: "a_b:int ab:int\n2|1"},
		{name: "unknown", files: csv("id,nmae\n1,x\n"), table: "id:int name:string", refusal: says("in.csv: line 1, column nmae", "did you mean name?", "--add-columns")},
		{name: "twice", files: csv("id,ID\n1,2\n"), table: "id:int", refusal: says("column ID")},
		{name: "the first fault", files: csv("a,b\n1,1\n1,x\nx,1\n"), table: "a:int b:int", refusal: says("line 3, column b")},
	})
	target := dataset.Target{Required: []string{"Shop No"}}
	_, err := read(t, files{"a.csv": "id,shop_no\n1,2\n", "b.csv": "id\n1\n"}, dataset.Options{}, target)
	wantRefusal(t, err, "b.csv", "no column shop_no")
}

// arrowOf writes a stream with the one column v.
func arrowOf(t *testing.T, dt arrow.DataType, values string) string {
	t.Helper()
	arr, _, err := array.FromJSON(memory.DefaultAllocator, dt, strings.NewReader(values), array.WithUseNumber())
	if err != nil {
		t.Fatal(err)
	}
	schema := arrow.NewSchema([]arrow.Field{{Name: "V", Type: dt, Nullable: true}}, nil)
	var out bytes.Buffer
	w := ipc.NewWriter(&out, ipc.WithSchema(schema))
	if err := w.Write(array.NewRecord(schema, []arrow.Array{arr}, int64(arr.Len()))); err != nil {
		t.Fatal(err)
	}
	w.Close()
	return out.String()
}

func TestFilesOfAnyFormatAreOneStream(t *testing.T) {
	type person struct {
		ID   int32
		Name string
	}
	stored := sourcetest.Parquet(t, person{1, "Ann"}, person{2, "Bo"})
	int32s, int64s := arrowOf(t, arrow.PrimitiveTypes.Int32, "[1]"), arrowOf(t, arrow.PrimitiveTypes.Int64, "[1, 300]")
	const text = "id,name\n1,Ann\n2,Bo\n"
	run(t, []example{
		{name: "gzip", files: files{"a": sourcetest.Gzip(text[:12]) + sourcetest.Gzip(text[12:])}, want: people},
		{name: "zstd", files: files{"a.csv.zst": sourcetest.Zstd(text)}, want: people},
		{name: "compressed Parquet", files: files{"a": sourcetest.Gzip(stored)}, want: strings.Replace(people, "bigint", "int", 1)},
		{name: "gzip cut short", files: files{"a.gz": sourcetest.Gzip(text)[:35]}, refusal: says("a.gz", "cut short")},
		{name: "zstd cut short", files: files{"a.zst": sourcetest.Zstd(text)[:20]}, refusal: says("a.zst", "cut short")},
		{name: "Parquet cut short", files: files{"a": stored[:len(stored)-1]}, refusal: says("a: ")},
		{name: "Arrow cut short", files: files{"a": int64s[:len(int64s)-12]}, refusal: says("a: ")},
		{name: "mixed", files: files{"a.csv": "Name,ID\nCy,3.5\n", "b.jsonl": `{"id":4,"ok":true}`, "c.parquet": stored, "d.csv": "", "_SUCCESS": "x"},
			want: "name:string id:double ok:boolean\nCy|3.5|NULL\nNULL|4.0|true\nAnn|1.0|NULL\nBo|2.0|NULL"},
		{name: "wider integers", files: files{"a": int32s, "b": int64s}, want: "v:bigint\n1\n1\n300"},
		{name: "numbers and text", files: files{"a": int32s, "b": "v\n007\n"}, want: "v:string\n1\n007"},
		{name: "decimals and text", files: files{"a": arrowOf(t, &arrow.Decimal128Type{Precision: 4, Scale: 1}, `["1.5"]`), "b": "v\n0.25\n"}, want: "v:decimal(38,2)\n1.50\n0.25"},
		{name: "unsigned", files: files{"a": int32s, "b": arrowOf(t, arrow.PrimitiveTypes.Uint64, `["18446744073709551615"]`)}, want: "v:decimal(20,0)\n1\n18446744073709551615"},
		{name: "no zone", files: files{"a": arrowOf(t, &arrow.TimestampType{Unit: arrow.Second}, "[1]")}, want: "v:timestamp_ntz\n1970-01-01 00:00:01"},
		{name: "a narrower table", files: files{"a": int64s}, table: "v:tinyint", refusal: says("a: row 2, column v", "300")},
		{name: "another kind of column", files: files{"a": int64s}, table: "v:date", refusal: says("column V", "bigint", "date")},
		{name: "keys in folders", files: files{"y=2024/c=a%2Fb/0.csv": "v\nx\n", "y=2025/c=__HIVE_DEFAULT_PARTITION__/0": int32s},
			want: "v:string y:bigint c:string\nx|2024|a/b\n1|2025|NULL"},
	})
}

func TestJSON(t *testing.T) {
	run(t, []example{
		{name: "lines", files: files{"a": "{\"id\":1,\"name\":\"Ann\"}\r\n\r\n{\"name\":\"Bo\",\"id\":2}"}, want: people},
		{name: "an array", files: files{"a": "\ufeff[\n  {\n    \"id\": 1, \"name\": \"Ann\"\n  },\n  {\"id\": 2, \"name\": \"Bo\"}\n]\n"}, want: people},
		{name: "a header in brackets is not JSON", files: files{"a": "[id],[name]\n1,Ann\n2,Bo\n"}, want: people},
		{name: "missing keys", files: json(`{"a":1} {} {"b":"","a":null}`), want: "a:bigint b:string\n1|NULL\nNULL|NULL\nNULL|"},
		{name: "exact numbers", files: json(`{"a":9007199254740993,"b":12345678901234567890,"c":1.234,"d":NaN} {"d":1}`),
			want: "a:bigint b:decimal(38,0) c:double d:double\n9007199254740993|12345678901234567890|1.234|NaN\nNULL|NULL|NULL|1.0"},
		{name: "strings stay strings", files: json(`{"a":"1","b":"true","c":" x ","d":"2024-01-31"}`), want: "a:string b:string c:string d:date\n1|true| x |2024-01-31"},
		{name: "escapes", files: json(`{"\u0061":"\"\\\/\n\u00e9\ud83d\ude00"}`), want: "a:string\n\"\\/\né😀"},
		{name: "nested", files: json(`{"a": {"b": [1, 2.50, "] x"]}} {"a": [1]} {"a": 2}`), want: "a:string\n{\"b\":[1,2.50,\"] x\"]}\n[1]\n2"},
		{name: "a decimal comma is for CSV", files: json(`{"a":1.234}`), opts: dataset.Options{Decimal: "comma"}, want: "a:double\n1.234"},
		{name: "into a table", files: json(`{"a":"1","b":2.50}`), table: "a:int b:string", want: "a:int b:string\n1|2.50"},
		{name: "a wrong value", files: json("{\"a\":\"\\n\"}\n{\"a\":1.5}"), table: "a:int", refusal: says("line 2, column a")},
		{name: "an unknown key", files: json("{\"a\":1}\n{\"b\":1}"), table: "a:int", refusal: says("line 2, column b", "--add-columns")},
		{name: "a line cut short", files: json("{\"a\":1}\n{\"a\":12"), refusal: says("line 2", "cut short")},
		{name: "an array cut short", files: json(`[{"a":1},{"a":2}`), refusal: says("cut short")},
		{name: "text after the array", files: json(`[{"a":1}] [{"a":2}]`), refusal: says("nothing after the array")},
		{name: "no comma", files: json(`[{"a":1} {"a":2}]`), refusal: says("expected , or ]")},
		{name: "no object", files: json(`[[1,2]]`), refusal: says("line 1", "an object")},
		{name: "a key twice", files: json(`{"a":1,"a":2}`), refusal: says("column a", "twice")},
		{name: "half a character", files: json(`{"a":"\ud83d"}`), refusal: says("column a", "escape")},
		{name: "a bad nested value", files: json(`{"a":[1,]}`), refusal: says("column a", "nested")},
	})
}

func TestFileWithNoneOfTheTablesColumnsIsRefused(t *testing.T) {
	target := tableOf(t, "id:bigint k:string")
	for _, target.Closed = range []bool{true, false} {
		for name, content := range map[string]string{
			"b.jsonl": `{"error":"rate limited"}`, "b.json": `{}`, "b.csv": "error\n", "k=x/b.csv": "error\nrate limited\n",
			"b.parquet": sourcetest.Parquet(t, struct{ Error int64 }{1}),
		} {
			_, err := read(t, files{name: content}, dataset.Options{}, target)
			wantRefusal(t, err, filepath.FromSlash(name)+": the file has none of the table's columns")
		}
	}
	late := strings.Repeat(`{"note":"`+strings.Repeat("x", 999)+`"}`+"\n", 2000) + `{"id":2}`
	got, err := read(t, files{"a.csv": "", "b.json": "[]", "c.jsonl": late}, dataset.Options{}, target)
	if err != nil || len(got.rows) != 2001 {
		t.Errorf("empty files and a late column gave %d rows, %v", len(got.rows), err)
	}
}

package dataset_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/source/dataset"
)

// columnOf writes values, given between bars, as a CSV file with one quoted column.
func columnOf(values string) files {
	return csv("v\n\"" + strings.ReplaceAll(values, "|", "\"\n\"") + "\"\n")
}

func TestInfersTheTypeThatKeepsEveryValue(t *testing.T) {
	var examples []example
	for _, c := range []struct{ values, typ, want string }{
		{"1|-2|0|9223372036854775807|-9223372036854775808", "bigint", ""},
		{"1|2.5|1e3|.5|NaN|-inf", "double", "1.0|2.5|1000.0|0.5|NaN|-Infinity"},
		{"0.1234567890123456|0.10000000000000001|1.000000000000000056e-01", "double", "0.1234567890123456|0.1|0.1"},
		{"12345678901234567890|1", "decimal(38,0)", ""},
		{"9007199254740993|0.5", "decimal(38,1)", "9007199254740993.0|0.5"},
		{"1234567890123456.7", "decimal(38,1)", ""},
		{"0.12345678901234567890123", "decimal(38,23)", ""},
		{"123456789012345678901234567890123456789|1", "string", ""},
		{"1e999|1", "string", ""},
		{"1e-999|1", "string", ""},
		{"00501|10001", "string", ""},
		{"+4915112345678|+15551234567", "string", ""},
		{"+5|-3", "bigint", "5|-3"},
		{"555 123 456|555 123 457", "string", ""},
		{"10.100.200.123", "string", ""},
		{"(1)|(2)", "string", ""},
		{"555.123.456|555.987.654", "string", ""},
		{"555.123.456|1.234.567", "bigint", "555123456|1234567"},
		{"12E3|45E10|100", "string", ""},
		{"1e-05|1e3", "double", "1.0E-5|1000.0"},
		{"1,05|2,5", "double", "1.05|2.5"},
		{"2026-03-01 09:30:00 America/New_York|2026-07-01T09:30-04:00[America/New_York]", "timestamp", "2026-03-01 14:30:00|2026-07-01 13:30:00"},
		{"2026-03-01 09:30:00 Mars/Olympus", "string", ""},
		{"(1.5)|2.5-|\u22123", "double", "-1.5|-2.5|-3.0"},
		{"1,5|1.234,25|1\u00a0000", "double", "1.5|1234.25|1000.0"},
		{"1,234.5|1,000,000|1'000", "double", "1234.5|1000000.0|1000.0"},
		{"1,234|1,000,000", "bigint", "1234|1000000"},
		{"1,5|1.5", "string", ""},
		{"1.234|5.678", "double", ""},
		{"0x10|1_000", "string", ""},
		{"1|NA|None|null", "string", ""},
		{"Nan|Inf", "string", ""},
		{"true|FALSE|True", "boolean", "true|false|true"},
		{"Yes|no", "boolean", "true|false"},
		{"Y|N", "boolean", "true|false"},
		{"NO|NO", "string", ""},
		{"F|F", "string", ""},
		{"0|1", "bigint", ""},
		{"true|1", "string", ""},
		{"2024-01-31|2024/1/31|31 Jan 2024|January 31st, 2024|31-JAN-2024|Wed, 31 Jan 2024", "date", strings.Repeat("|2024-01-31", 6)[1:]},
		{"03/04/2026|13/04/2026", "date", "2026-04-03|2026-04-13"},
		{"3/4/2026|4/13/2026", "date", "2026-03-04|2026-04-13"},
		{"03.04.2026", "date", "2026-04-03"},
		{"01/01/2026|02/02/2026", "date", "2026-01-01|2026-02-02"},
		{"13/04/2026|04/13/2026", "string", ""},
		{"2023-02-29|2023-02-28", "string", ""},
		{"1.2.10|1.2.11", "string", ""},
		{"2024-01-31|2024-01-31T01:02:03.5+01:00|1/31/2024 12:05 AM|31 Jan 2024 1:02:03 pm GMT", "timestamp",
			"2024-01-31 00:00:00|2024-01-31 00:02:03.5|2024-01-31 00:05:00|2024-01-31 13:02:03"},
		{"2024-01-31 01:02:03.123456789", "string", ""},
		{"13:04|09:30", "string", ""},
	} {
		if c.want == "" {
			c.want = c.values
		}
		examples = append(examples, example{name: c.values, files: columnOf(c.values), want: "v:" + c.typ + "\n" + strings.ReplaceAll(c.want, "|", "\n")})
	}
	run(t, examples)
}

func TestAmbiguityIsSettledByEvidenceOrRefused(t *testing.T) {
	run(t, []example{
		{name: "dates", files: columnOf("03/04/2026|05/06/2026"), refusal: says("line 2, column v", `"03/04/2026"`, "--date-order")},
		{name: "dates by flag", files: columnOf("03/04/2026|2026-05-06"), opts: dataset.Options{DateOrder: "mdy"}, want: "v:date\n2026-03-04\n2026-05-06"},
		{name: "dates against the flag", files: columnOf("13/04/2026"), opts: dataset.Options{DateOrder: "mdy"}, refusal: says("line 2, column v", "13/04/2026")},
		{name: "dates by a neighbour", files: csv("a,b\n03/04/2026,13/04/2026\n"), want: "a:date b:date\n2026-04-03|2026-04-13"},
		{name: "dates by another file", files: files{"a.csv": "v\n03/04/2026\n", "b.csv": "v\n04/13/2026\n"}, want: "v:date\n2026-03-04\n2026-04-13"},
		{name: "dates among text", files: columnOf("03/04/2026|soon"), want: "v:string\n03/04/2026\nsoon"},
		{name: "short years", files: columnOf("1/31/55"), refusal: says("two digits", "--date-order")},
		{name: "short years by flag", files: columnOf("1/31/24|2/1/69"), opts: dataset.Options{DateOrder: "mdy"}, want: "v:date\n2024-01-31\n1969-02-01"},
		{name: "a comma", files: columnOf("12|1,234"), refusal: says("line 3, column v", "--decimal")},
		{name: "lists", files: csv("a,b\nx,\"1,2\"\ny,\"3,4\"\n"), refusal: says("line 2, column b", "a number or a list", "--decimal comma")},
		{name: "lists by flag", files: csv("a,b\nx,\"1,2\"\n"), opts: dataset.Options{Decimal: "point"}, want: "a:string b:string\nx|1,2"},
		{name: "no list beside a sure comma", files: csv("a,b\n\"0,05\",\"1,2\"\n"), want: "a:double b:double\n0.05|1.2"},
		{name: "no list in a column of numbers", files: csv("a,b\nx,\"1,2\"\n"), table: "a:string b:double", want: "a:string b:double\nx|1.2"},
		{name: "a comma by flag", files: columnOf("1,234"), opts: dataset.Options{Decimal: "comma"}, want: "v:double\n1.234"},
		{name: "a comma by a neighbour", files: csv("a,b\n\"1,234\",0.5\n"), want: "a:bigint b:double\n1234|0.5"},
		{name: "a point among semicolons", files: csv("a;b\n1.234;x\n"), refusal: says("line 2, column a", "--decimal")},
		{name: "a point by a neighbour", files: csv("a;b\n1.234;0,5\n"), want: "a:bigint b:double\n1234|0.5"},
		{name: "a point beside a list", files: csv("a,b\n1.234,\"1,2\"\n"), refusal: says("column a", "--decimal")},
		{name: "a style for each file", files: files{"a.csv": "v;w\n1,5;x\n", "b.csv": "v,w\n2.5,y\n"}, want: "v:double w:string\n1.5|x\n2.5|y"},
	})
}

// lateFile has more rows of early than a sample holds, and then late.
func lateFile(header, early, late string) (text string, rows int) {
	rows = 1<<20/(len(early)+1) + 1000
	return header + strings.Repeat(early+"\n", rows) + late + "\n", rows + 1
}

func TestLateRowWidensTheTypeAndKeepsEarlierText(t *testing.T) {
	const pad = ",some text that makes the rows longer"
	for _, c := range []struct{ early, late, table, columns, first, last string }{
		{"7", "2.5", "", "v:double", "7.0", "2.5"},
		{"7", "007", "", "v:string", "7", "007"},
		{"7", "12345678901234567890", "", "v:decimal(38,0)", "7", "12345678901234567890"},
		{"1.50", "n/a", "", "v:string", "1.50", "n/a"},
		{"1.5", "9007199254740993", "", "v:decimal(38,1)", "1.5", "9007199254740993.0"},
		{"TRUE", "maybe", "", "v:string", "TRUE", "maybe"},
		{"N", "Y", "", "v:boolean", "false", "true"},
		{"+5", "-3", "", "v:bigint", "5", "-3"},
		{"", "5", "", "v:bigint", "NULL", "5"},
		{"2024-1-31", "2024-01-31 10:00", "", "v:timestamp", "2024-01-31 00:00:00", "2024-01-31 10:00:00"},
		{"2024-01-31T10:00:00Z", "never", "", "v:string", "2024-01-31T10:00:00Z", "never"},
		{"03/04/2026", "04/13/2026", "", "v:date", "2026-03-04", "2026-04-13"},
		{"1.234", `"1,5"`, "", "v:double", "1234.0", "1.5"},
		{"7", `"1,5"`, "v:double w:string", "v:double", "7.0", "1.5"},
		{"2026-01-01", "13/04/2026", "v:date w:string", "v:date", "2026-01-01", "2026-04-13"},
	} {
		t.Run(c.early+" then "+c.late, func(t *testing.T) {
			text, rows := lateFile("v,w\n", c.early+pad, c.late+pad)
			got, err := read(t, csv(text), dataset.Options{}, tableOf(t, c.table))
			if err != nil || len(got.rows) != rows {
				t.Fatalf("got %d rows, %v; want %d", len(got.rows), err, rows)
			}
			ends := fmt.Sprint(got.columns, got.rows[0], got.rows[rows-1])
			if want := fmt.Sprint(c.columns+" w:string", c.first+"|"+pad[1:], c.last+"|"+pad[1:]); ends != want {
				t.Errorf("got %s\nwant %s", ends, want)
			}
		})
	}
}

func TestLateRowBringsAColumn(t *testing.T) {
	const early = "1,a text of some length"
	unnamed, _ := lateFile("a,b,\n", early+",", early+",note")
	newKey, _ := lateFile("", `{"a":1,"b":"a text of some length"}`, `{"c":true}`)
	quoted, _ := lateFile("", `{"a":1,"b":"a text of some length"}`, `{"a":"2"}`)
	for want, f := range map[string]files{
		"a:bigint b:string column_3:string 1|a text of some length|note": csv(unnamed),
		"a:bigint b:string c:boolean NULL|NULL|true":                     json(newKey),
		"a:string b:string 2|NULL":                                       json(quoted),
	} {
		got, err := read(t, f, dataset.Options{}, dataset.Target{})
		if err != nil || got.columns+" "+got.rows[len(got.rows)-1] != want {
			t.Errorf("got %s, %v; want %s", got.columns, err, want)
		}
	}
}

func TestOtherSpellingsOfTheSameTypeNeedNoSecondPass(t *testing.T) {
	text, rows := lateFile("a,b,c,d\n", `"1,234.5",31 Jan 2024,yes,`, "1e3,2024-02-01,false,")
	got, err := read(t, csv(text), dataset.Options{}, dataset.Target{})
	if err != nil || got.revised || len(got.rows) != rows || got.rows[rows-1] != "1000.0|2024-02-01|false|NULL" {
		t.Errorf("got %d rows, revised %t, %v", len(got.rows), got.revised, err)
	}
}

func TestLateFaultsNameTheirLine(t *testing.T) {
	for late, part := range map[string]string{"x,y": `column v: "x" is not a valid bigint`, "1": "column w: the row ends", `"1,234",y`: "column v: \"1,234\" is ambiguous"} {
		text, rows := lateFile("Title\r\n\r\nv,w\r\n", "1,\"two\r\nlines of some length\"\r", late)
		_, err := read(t, csv(text), dataset.Options{}, tableOf(t, "v:bigint w:string"))
		wantRefusal(t, err, fmt.Sprintf("in.csv: line %d, %s", 2*rows+2, part))
	}
}

func TestJSONNumbersAreNoSpreadsheetForms(t *testing.T) {
	run(t, []example{
		{name: "groups", files: json(`{"a":"1,234"}`), table: "a:int", refusal: says(`"1,234" is not a valid int`)},
		{name: "brackets", files: json(`{"a":"(5)"}`), table: "a:int", refusal: says(`"(5)" is not a valid int`)},
		{name: "an exponent", files: json(`{"a":12E3}`), want: "a:double\n12000.0"},
		{name: "not finite", files: json(`{"a":1.5} {"a":"NaN"} {"a":"-Infinity"}`), want: "a:double\n1.5\nNaN\n-Infinity"},
		{name: "not finite alone", files: json(`{"a":"NaN"}`), want: "a:string\nNaN"},
	})
}

func TestTimesTakeTheGivenZoneAndLoseNanosecondsOnRequest(t *testing.T) {
	london, cut := dataset.Options{Timezone: "Europe/London"}, dataset.Options{CutNanoseconds: true}
	wall := arrowOf(t, &arrow.TimestampType{Unit: arrow.Second}, `["2026-07-01 12:00:00", null]`)
	run(t, []example{
		{name: "text", files: columnOf("2026-07-01 12:00:00|2026-01-01 12:00|1 Jul 2026|2026-07-01T12:00:00Z|2026-07-01 12:00+02:00"), opts: london,
			want: "v:timestamp\n2026-07-01 11:00:00\n2026-01-01 12:00:00\n2026-06-30 23:00:00\n2026-07-01 12:00:00\n2026-07-01 10:00:00"},
		{name: "an offset", files: columnOf("2026-07-01 12:00:00"), opts: dataset.Options{Timezone: "+05:30"}, want: "v:timestamp\n2026-07-01 06:30:00"},
		{name: "dates", files: columnOf("2026-07-01"), opts: london, want: "v:date\n2026-07-01"},
		{name: "a column with no zone", files: columnOf("2026-07-01 12:00:00"), opts: london, table: "v:timestamp_ntz", want: "v:timestamp_ntz\n2026-07-01 12:00:00"},
		{name: "Arrow", files: files{"a": wall}, opts: london, want: "v:timestamp\n2026-07-01 11:00:00\nNULL"},
		{name: "Arrow text", files: files{"a": arrowOf(t, arrow.BinaryTypes.String, `["2026-07-01 12:00:00"]`)}, opts: london, table: "v:timestamp",
			want: "v:timestamp\n2026-07-01 11:00:00"},
		{name: "an abbreviation", files: columnOf("1"), opts: dataset.Options{Timezone: "EST"}, refusal: says("--timezone", "Europe/London")},
		{name: "a named zone is not dropped", files: columnOf("2026-03-01 09:30 Asia/Tokyo"), table: "v:timestamp_ntz", refusal: says("time zone")},
		{name: "nanoseconds", files: columnOf("2021-05-18T10:07:26.123456789+01:00"), opts: cut, want: "v:timestamp\n2021-05-18 09:07:26.123456"},
		{name: "nanoseconds refused", files: columnOf("2021-05-18 10:07:26.123456789"), table: "v:timestamp", refusal: says("--cut-nanoseconds")},
		{name: "a float by choice", files: columnOf("51.50735091"), opts: dataset.Options{Types: says("v=float")}, want: "v:float\n51.50735"},
		{name: "a float of the table", files: columnOf("51.50735091"), table: "v:float", refusal: says("--type v=float rounds")},
	})
}

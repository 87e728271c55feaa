package dataset_test

import (
	"strings"
	"testing"

	"github.com/skeplake/skep/internal/source/dataset"
	"github.com/skeplake/skep/internal/testkit/sourcetest"
)

func TestPartsShareAHeaderOrAreNamed(t *testing.T) {
	const first = "id,name\n1,Ann\n"
	stored := sourcetest.Parquet(t, struct{ A, B, C int64 }{1, 2, 3})
	run(t, []example{
		{name: "only the first has it", files: files{"part-0": first, "part-1": "2,Bo\n", "part-2": ""}, want: people},
		{name: "from split", files: files{"xaa": "id,name\n", "xab": "1,Ann\n", "xac": "2,Bo\n"}, want: people},
		{name: "another width", files: files{"part-0": first, "part-1": "2,Bo,x\n"}, refusal: says("part-1", "--no-header", "part-0")},
		{name: "another order", files: files{"part-0": first, "part-1": "Bo,2\n"}, refusal: says("part-1", "--no-header")},
		{name: "no part", files: files{"people.csv": first, "shops.csv": "2,Bo\n"}, refusal: says("shops.csv", "--no-header")},
		{name: "all text", files: files{"part-0": "Ann,UK\nBo,FR\n", "part-1": "Cy,UK\nDi,DE\n"}, refusal: says("part-1", "part-0", "--no-header")},
		{name: "a stranger", files: files{"a.csv": first, "b.csv": first, "notes.txt": "Exported on Monday\nby Ann\n"},
			refusal: says("notes.txt: the file has little in common")},
		{name: "a stranger of another kind", files: files{"0": stored, "1": stored, "job.json": `{"a":1,"took":5,"by":"x"}`},
			refusal: says("job.json: the file has little in common")},
	})
	wantNote(t, files{"part-0": first, "part-1": "2,Bo\n"}, dataset.Options{}, 2, "part-1: it has no header")
	wantNote(t, files{"a": first, "b": first, "c": "id,nmae\n2,Bo\n"}, dataset.Options{}, 3, "has nmae, and lacks name")
}

func TestRowsMustAgreeWithTheirFolder(t *testing.T) {
	type row struct{ M int64 }
	run(t, []example{
		{name: "another spelling", files: files{"m=03/day=2026-01-13/a": "m,Day\n3,13/01/2026\n"}, want: "m:bigint day:date\n3|2026-01-13"},
		{name: "CSV", files: files{"day=mon/a": "v,day\n1,mon\n2,tue\n"}, refusal: says("line 3, column day", `"tue"`, `"mon"`)},
		{name: "JSON", files: files{"day=mon/a": `{"day":"mon"}` + "\n" + `{"day":null}`}, refusal: says("line 2, column day")},
		{name: "Parquet", files: files{"m=03/a": sourcetest.Parquet(t, row{3}, row{4})}, refusal: says("row 2, column M", `"4"`)},
		{name: "excluded", files: files{"day=mon/a": "v,day\n2,tue\n"}, opts: dataset.Options{Exclude: []string{"day"}}, want: "v:bigint\n2"},
		{name: "two folders", files: files{"m=1/m=2/a": "v\n1\n"}, refusal: says("column m", "two folders")},
		{name: "NULL", files: files{"d=-/a": "v\n1\n", "d=2026-01-02/a": "v\n2\n"}, opts: dataset.Options{Nulls: []string{"-"}},
			want: "v:bigint d:date\n1|NULL\n2|2026-01-02"},
	})
}

func TestNamesAFormatThatIsNotRead(t *testing.T) {
	tar := "a.csv" + strings.Repeat("\x00", 252) + "ustar\x00"
	var examples []example
	for name, f := range map[string]files{
		"xz": {"a": "\xfd7zXZ\x00\x00"}, "lz4": {"a": "\x04\x22\x4d\x18\x64"}, "snappy": {"a.snappy": "\x00\x00\x00\x09"},
		"tar": {"a.tgz": sourcetest.Gzip(tar)}, "ORC": {"a.parquet": "ORC\x11\x00\x00"}, "Avro": {"a": "Obj\x01\x04\x14avro"},
		"SQLite": {"a": "SQLite format 3\x00"}, "HTML": {"a.csv": "\n<!DOCTYPE html>\n<html>"}, "XML": {"a.json": "<Error><Code>Denied</Code></Error>"},
		"Git LFS": {"a.parquet": "version https://git-lfs.github.com/spec/v1\n"},
	} {
		examples = append(examples, example{name: "x", files: f, refusal: says(name, "does not read")})
	}
	run(t, append(examples,
		example{name: "a header like a mark", files: csv("ORCID,n\nx,1\n"), want: "orcid:string n:bigint\nx|1"},
		example{name: "a header like tags", files: csv("<ID>,<NAME>\n1,Ann\n2,Bo\n"), want: people},
		example{name: "JSON named as CSV", files: csv(`{"id":1,"name":"Ann"}` + "\n" + `{"id":2,"name":"Bo"}`), want: people},
	))
}

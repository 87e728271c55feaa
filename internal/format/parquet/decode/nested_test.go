package decode_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/stats"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/columnar"
	"github.com/skeplake/skep/internal/format/parquet/decode"
	"github.com/skeplake/skep/internal/testkit/testenv"
)

// elementsOf reads a schema of one column, depth first. An element is a repetition (! ? *) and a name,
// which for a group is followed by /CHILDREN and maybe /LIST, /MAP or /KEY_VALUE. Every leaf is an INT32.
func elementsOf(schema string) []format.SchemaElement {
	elements := []format.SchemaElement{{Name: "root", NumChildren: thrift.New[int32](1)}}
	annotations := map[string]deprecated.ConvertedType{
		"LIST": deprecated.List, "MAP": deprecated.Map, "KEY_VALUE": deprecated.MapKeyValue,
	}
	for text := range strings.FieldsSeq(schema) {
		parts := strings.Split(text[1:], "/")
		repetition := format.FieldRepetitionType(strings.IndexByte("!?*", text[0]))
		e := format.SchemaElement{Name: parts[0], RepetitionType: thrift.New(repetition)}
		if len(parts) == 1 {
			e.Type = thrift.New(format.Int32)
		} else {
			var children int32
			_, _ = fmt.Sscan(parts[1], &children)
			e.NumChildren = thrift.New(children)
		}
		if len(parts) == 3 {
			e.ConvertedType = thrift.New(annotations[parts[2]])
		}
		elements = append(elements, e)
	}
	return elements
}

// handMade assembles a file of one row group. A leaf is its version 1 pages, with | between. A page is its
// repetition levels, its definition levels and its values, with commas between: one digit each.
func handMade(t testing.TB, schema string, rows int64, leaves ...string) []byte {
	t.Helper()
	var body []byte
	group := format.RowGroup{NumRows: rows}
	for _, leaf := range leaves {
		chunk := format.ColumnMetaData{Type: format.Int32, DataPageOffset: int64(4 + len(body))}
		for page := range strings.SplitSeq(leaf, "|") {
			digits := strings.Split(page, ",")
			content := appendRuns(appendRuns(nil, digits[0]), digits[1])
			for _, digit := range digits[2] {
				content = binary.LittleEndian.AppendUint32(content, uint32(digit-'0'))
			}
			header, err := thrift.Marshal(new(thrift.CompactProtocol), &format.PageHeader{
				CompressedPageSize: int32(len(content)), UncompressedPageSize: int32(len(content)),
				DataPageHeader: thrift.New(format.DataPageHeader{
					NumValues: int32(len(digits[1])), RepetitionLevelEncoding: format.RLE, DefinitionLevelEncoding: format.RLE,
				}),
			})
			testenv.Check(t, err)
			body = slices.Concat(body, header, content)
			chunk.NumValues += int64(len(digits[1]))
		}
		chunk.TotalCompressedSize = int64(4+len(body)) - chunk.DataPageOffset
		group.Columns = append(group.Columns, format.ColumnChunk{MetaData: chunk})
	}
	metadata := format.FileMetaData{Schema: elementsOf(schema), RowGroups: []format.RowGroup{group}}
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), &metadata)
	testenv.Check(t, err)
	return withFooter(body, footer)
}

// appendRuns encodes each level as a run of its own.
func appendRuns(page []byte, levels string) []byte {
	if levels != "" {
		page = binary.LittleEndian.AppendUint32(page, uint32(2*len(levels)))
	}
	for _, digit := range []byte(levels) {
		page = append(page, 2, digit-'0')
	}
	return page
}

// describe returns the type and the values of a file's only column, or the error.
func describe(t *testing.T, data []byte) string {
	schema, columns, err := readAll(t.Context(), data)
	if err != nil {
		return err.Error()
	}
	return column.TypeOf(schema.Field(0)).String() + " " + strings.Join(columns[0], " ")
}

const listOfInts = "?v/1/LIST *list/1 ?element"

func TestEveryFormOfListAndMapIsRead(t *testing.T) {
	const two = "0100,2210,78" // two values, an empty list and NULL
	for _, c := range []struct{ schema, leaves, want string }{
		{listOfInts, "0100,3210,7", "array<int> [7 NULL] [] NULL"},
		{"?v/1/LIST *bag/1 !str", two, "array<int> [7 8] [] NULL"},
		{"?v/1/LIST *element", two, "array<int> [7 8] [] NULL"},
		{"?v/1/LIST *element/2 !a !b", two + " " + two, "array<struct<a:int,b:int>> [{7 7} {8 8}] [] NULL"},
		{"?v/1/LIST *array/1 !a", two, "array<struct<a:int>> [{7} {8}] [] NULL"},
		{"?v/1/LIST *v_tuple/1 !a", two, "array<struct<a:int>> [{7} {8}] [] NULL"},
		{"?v/1/LIST *array/1/LIST *array", "02100,33210,78", "array<array<int>> [[7 8] []] [] NULL"},
		{"?v/1/LIST *list/1 *a", "0200,3310,78", "array<struct<a:array<int>>> [{[7 8]}] [] NULL"},
		{"*v", "0100,1101,789", "array<int> [7 8] [] [9]"},
		{"?v/1 *a/1 !b", two, "struct<a:array<struct<b:int>>> {[{7} {8}]} {[]} NULL"},
		{"?v/1/MAP *map/2/KEY_VALUE !str ?num", two + " 0100,3210,9", "map<int,int> [{7 9} {8 NULL}] [] NULL"},
		{"?v/1/KEY_VALUE *map/2 !key !value", two + " " + two, "map<int,int> [{7 7} {8 8}] [] NULL"},
		{"?v/1/MAP *key_value/1 !key", two, "array<int> [7 8] [] NULL"},
		{listOfInts, "01,33,12|1,2,|10,31,3|0,3,4|1,3,5", "array<int> [1 2 NULL 3] [] [4 5]"}, // rows span pages
	} {
		if got := describe(t, handMade(t, c.schema, 3, strings.Fields(c.leaves)...)); got != c.want {
			t.Errorf("%s gives %s; want %s", c.schema, got, c.want)
		}
	}
}

func TestImpossibleLevelsAreErrors(t *testing.T) {
	const pairs = "?v/1/LIST *list/2 !a !b"
	for name, c := range map[string]struct{ schema, leaves string }{
		"no row starts first":    {listOfInts, "100,333,123"},
		"too few rows":           {listOfInts, "011,333,123"},
		"too many rows":          {listOfInts, "000,333,123"},
		"a row in a later page":  {listOfInts, "00,33,12|0,3,3"},
		"high repetition":        {listOfInts, "020,333,123"},
		"high definition":        {"?v/1/LIST *element", "00,23,12"},
		"empty list continues":   {listOfInts, "010,133,12"},
		"list continues as NULL": {listOfInts, "010,303,12"},
		"too few values":         {listOfInts, "010,333,12"},
		"lengths differ":         {pairs, "010,222,123 001,222,123"},
		"NULLs differ":           {"?v/2 ?a ?b", ",20,1 ,21,1"},
		"list is not repeated":   {"?v/1/LIST ?a", ",22,12"},
	} {
		_, got, err := readAll(t.Context(), handMade(t, c.schema, 2, strings.Fields(c.leaves)...))
		if !errors.Is(err, decode.ErrCorrupt) || panicked(err) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
	nullKey := handMade(t, "?v/1 ?m/1/MAP *key_value/2 ?key !value", 3, "0010,0443,12", "0010,0333,123")
	if got, want := describe(t, nullKey), "row 3, column v: field m: a map has a NULL key"; got != want {
		t.Errorf("got %s; want %s", got, want)
	}
}

func TestNestingPastTheLimitsIsRefused(t *testing.T) {
	deep := func(levels int) string { return strings.Repeat("?v/1/LIST *list/1 ", levels) + "?element" }
	wide := func(leaves int) (schema string) {
		for i := range leaves {
			schema += fmt.Sprint(" ?f", i)
		}
		return fmt.Sprint("?v/", leaves, schema)
	}
	innermost := "0," + string([]byte{'0' + 201}) + ",7"
	if got := describe(t, handMade(t, deep(100), 1, innermost)); !strings.Contains(got, strings.Repeat("[", 100)+"7") {
		t.Errorf("100 levels give %s", got)
	}
	for schema, want := range map[string]error{
		deep(101): types.ErrTooDeep, deep(100_000): types.ErrTooDeep, wide(10_001): types.ErrTooManyLeaves, wide(10_000): nil,
	} {
		if _, err := open(t, handMade(t, schema, 0)).Schema(); !errors.Is(err, want) {
			t.Errorf("%.40s gives %.200v; want %v", schema, err, want)
		}
	}
}

type (
	order struct {
		Buyer *buyer `parquet:"buyer"`
		Items []item `parquet:"items,list"`
	}
	buyer struct {
		Tags []string `parquet:"tags,list"`
		ID   *int64   `parquet:"id"`
	}
	item struct {
		Name  string `parquet:"name,plain"`
		Count *int32 `parquet:"count,dict"`
	}
)

// orders returns n rows, and their cells. size gives the length of each list of items.
func orders(n int, size func(row int) int) ([]order, [][]string) {
	rng := rand.New(rand.NewPCG(1, 2))
	rows, want := make([]order, n), make([][]string, 2)
	for i := range rows {
		b := buyer{Tags: []string{"x", "y", "z"}[:rng.IntN(4)], ID: sometimes(rng, int64(i))}
		if rows[i].Buyer = sometimes(rng, b); rows[i].Buyer == nil {
			want[0] = append(want[0], "NULL")
		} else {
			want[0] = append(want[0], fmt.Sprintf("{%v %s}", b.Tags, show(b.ID)))
		}
		items := make([]string, size(i))
		for k := range items {
			it := item{Name: strings.Repeat("n", 1+rng.IntN(80)), Count: sometimes(rng, rng.Int32N(9))}
			rows[i].Items = append(rows[i].Items, it)
			items[k] = fmt.Sprintf("{%s %s}", it.Name, show(it.Count))
		}
		want[1] = append(want[1], fmt.Sprint(items))
	}
	return rows, want
}

func TestOnlyWantedFieldsAreRead(t *testing.T) {
	rows := []order{{Buyer: &buyer{Tags: []string{"secret", "b"}, ID: new(int64(7))}, Items: []item{{"secret", new(int32(1))}, {}}}, {}}
	data := write(t, rows)
	f := open(t, bytes.ReplaceAll(data, []byte("secret"), []byte("broken"))) // those pages fail their checksums
	for wanted, want := range map[string]string{
		"buyer struct<ID:bigint>":                      "[{7} NULL]",
		"buyer struct<new:string,id:decimal(20,0)>":    "[{NULL 7} NULL]",
		"buyer struct<new:array<int>>":                 "[{NULL} NULL]",
		"items array<struct<count:bigint,new:int>>":    "[[{1 NULL} {NULL NULL}] []]",
		"new map<string,struct<a:int>>":                "[NULL NULL]",
		"buyer struct<tags:array<string>>":             "column buyer: field tags.element: corrupt Parquet file",
		"buyer struct<id:date>":                        "column buyer: field id: it is stored as bigint, which cannot be read as date",
		"items map<string,int>":                        "column items is stored as array<struct<name:string,count:int>>",
		"items array<struct<count:struct<inner:int>>>": "column items: field element.count: it is stored as int",
	} {
		columns, err := cells(f.Read(t.Context(), schemaOf(t, wanted)))
		got := fmt.Sprint(columns[0])
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s gives %s; want %s", wanted, got, want)
		}
	}
}

func TestParentsKeepTheirShapeWithoutAnyWantedLeaf(t *testing.T) {
	f := open(t, handMade(t, "?v/1 ?l/1/LIST *list/1 ?element/1 ?a", 4, "01000,53210,7"))
	for wanted, want := range map[string]string{
		"v struct<b:int>":                  "[{NULL} {NULL} {NULL} NULL]",
		"v struct<l:array<struct<b:int>>>": "[{[{NULL} NULL]} {[]} {NULL} NULL]",
	} {
		if got, err := cells(f.Read(t.Context(), schemaOf(t, wanted))); err != nil || fmt.Sprint(got[0]) != want {
			t.Errorf("%s gives %v, %v; want %s", wanted, got, err, want)
		}
	}
}

func TestNestedRowsKeepToTheBudget(t *testing.T) {
	// The long rows come together, so the average size of a row misleads.
	rows, want := orders(20_000, func(row int) int {
		if row/100 == 7 {
			return 1500
		}
		return row % 3
	})
	for version := 1; version <= 2; version++ {
		for _, pageSize := range []int{4000, 64 << 20} {
			data := write(t, rows, parquet.DataPageVersion(version), parquet.PageBufferSize(pageSize), parquet.Compression(&parquet.Snappy))
			readWithin(t, data, want, smallBudget/2)
		}
	}
}

func TestFieldsThatTheFileLacksCountTowardsABatch(t *testing.T) {
	rows, _ := orders(3000, func(int) int { return 3 })
	f, lacking := open(t, write(t, rows)), ""
	for i := range 500 {
		lacking += fmt.Sprintf(",f%d:bigint", i)
	}
	for _, wanted := range []string{"items array<struct<count:int%s>>", "new struct<a:int%s>"} {
		var count int64
		schema := schemaOf(t, fmt.Sprintf(wanted, lacking))
		testenv.Check(t, f.ReadGroup(withSmallBudget(t), 0, schema, func(rec arrow.Record) error {
			defer rec.Release()
			if size := column.Size(rec); size > 2<<20 {
				t.Errorf("a batch of %s has %d bytes", wanted, size)
			}
			count += rec.NumRows()
			return nil
		}))
		if count != 3000 {
			t.Errorf("got %d rows of %s", count, wanted)
		}
	}
}

func TestOneRowMayBeLargerThanABatch(t *testing.T) {
	rows, want := orders(3, func(row int) int { return 1 + row%2*100_000 })
	_, got, err := readAll(withSmallBudget(t), write(t, rows))
	testenv.Check(t, err)
	sameCells(t, got, want)
}

func TestWideNestedRowGroupsSpill(t *testing.T) {
	const leaves, count = 40, 2000
	members, rng := parquet.Group{}, rand.New(rand.NewPCG(1, 2))
	for i := range leaves {
		members[fmt.Sprintf("f%02d", i)] = parquet.Encoded(parquet.String(), &parquet.Plain)
	}
	var file bytes.Buffer
	w := parquet.NewWriter(&file, parquet.NewSchema("", parquet.Group{"v": parquet.Repeated(members)}),
		parquet.PageBufferSize(1<<20), parquet.Compression(&parquet.Snappy))
	want := make([]string, count)
	for i := range want {
		var row parquet.Row
		entries := make([][]string, i%4)
		for leaf := range leaves {
			if len(entries) == 0 {
				row = append(row, parquet.NullValue().Level(0, 0, leaf))
			}
			for k := range entries {
				text := strings.Repeat(fmt.Sprint(rng.IntN(10)), 200)
				entries[k] = append(entries[k], text)
				row = append(row, parquet.ValueOf(text).Level(min(k, 1), 1, leaf))
			}
		}
		_, err := w.WriteRows([]parquet.Row{row})
		testenv.Check(t, err)
		structs := make([]string, len(entries))
		for k, entry := range entries {
			structs[k] = "{" + strings.Join(entry, " ") + "}"
		}
		want[i] = fmt.Sprint(structs)
	}
	testenv.Check(t, w.Close())
	readWithin(t, file.Bytes(), [][]string{want}, smallBudget/2) // its pages take 24 MB
}

func TestARowOfAnyDeclaredLengthIsRefused(t *testing.T) {
	if !testenv.Full() {
		t.Skip("it takes a gigabyte; set SKEP_TEST_FULL=1")
	}
	const count = 1<<31 - 1
	repetitions := append(binary.AppendUvarint([]byte{2, 0}, (count-1)<<1), 1)
	definitions := append(binary.AppendUvarint(nil, count<<1), 2)
	content := slices.Concat([]byte{byte(len(repetitions)), 0, 0, 0}, repetitions, []byte{byte(len(definitions)), 0, 0, 0}, definitions)
	page, err := thrift.Marshal(new(thrift.CompactProtocol), &format.PageHeader{
		CompressedPageSize: int32(len(content)), UncompressedPageSize: int32(len(content)),
		DataPageHeader: thrift.New(format.DataPageHeader{
			NumValues: count, RepetitionLevelEncoding: format.RLE, DefinitionLevelEncoding: format.RLE,
		}),
	})
	testenv.Check(t, err)
	page = append(page, content...)
	chunk := format.ColumnMetaData{Type: format.Int32, NumValues: count, DataPageOffset: 4, TotalCompressedSize: int64(len(page))}
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), &format.FileMetaData{
		Schema: elementsOf(listOfInts), RowGroups: []format.RowGroup{{NumRows: 1, Columns: []format.ColumnChunk{{MetaData: chunk}}}},
	})
	testenv.Check(t, err)
	if _, _, err := readAll(t.Context(), withFooter(page, footer)); !errors.Is(err, columnar.ErrRowTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestBoundsHaveAnEntryForEachLeaf(t *testing.T) {
	f := open(t, write(t, []order{{Buyer: &buyer{ID: new(int64(7))}}, {}, {Buyer: &buyer{ID: new(int64(9))}}}))
	got, err := f.Bounds(schemaOf(t, "buyer struct<tags:array<string>,id:bigint,new:int>", "new struct<l:array<int>,n:int>"))
	testenv.Check(t, err)
	want := []stats.Column{{}, {Min: int64(7), Max: int64(9)}, stats.OfNulls(3), {}, stats.OfNulls(3)}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v; want %+v", got, want)
	}
}

func TestOldFormsOfListAreNotExact(t *testing.T) {
	for _, c := range []struct {
		schema, leaf, wanted string
		want                 bool
	}{
		{listOfInts, "0,3,7", "v array<int>", true},
		{listOfInts, "0,3,7", "v array<bigint>", false},
		{"?v/1/LIST *element", "0,2,7", "v array<int>", false},
		{"?v/1 ?a", ",2,7", "v struct<a:int,b:int>", true},
		{"?v/1 ?a", ",2,7", "v struct<b:int>", false},
	} {
		got, err := open(t, handMade(t, c.schema, 1, c.leaf)).Exact(t.Context(), schemaOf(t, c.wanted))
		if err != nil || got != c.want {
			t.Errorf("%s as %s gives %t, %v", c.schema, c.wanted, got, err)
		}
	}
}

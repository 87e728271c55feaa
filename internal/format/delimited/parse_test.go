package delimited

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/testkit/sourcetest"
)

var pool column.Pool

func layoutOf(width int, quotes bool) *Layout {
	return &Layout{
		dialect: dialect{delimiter: ',', quotes: quotes}, Names: make([]string, width), kinds: make([]kind, width),
		required: width, quotesAll: true, summaries: Keep, trustQuotes: true,
	}
}

// parseAll returns the rows up to the first fault.
func parseAll(l *Layout, data []byte, chunkSize, maxRows int) (rows [][]string, err error) {
	chunks := cells.Splitter{Reader: bytes.NewReader(data), Cut: l.Cut, Size: chunkSize, Pool: &pool}
	for err == nil {
		var chunk *cells.Chunk
		if chunk, err = chunks.Next(); errors.Is(err, io.EOF) {
			return rows, nil
		}
		err = l.Parse(chunk, maxRows, func(g *cells.Grid) error {
			for row := range g.Rows {
				fields := make([]string, len(g.Columns))
				for col := range fields {
					fields[col] = string(g.Field(g.Columns[col][row]))
				}
				rows = append(rows, fields)
			}
			return nil
		})
	}
	return rows, err
}

// parseByRecord is the reference: the reader of headers, which takes one byte after another.
func parseByRecord(l *Layout, data []byte) (rows [][]string, ok bool) {
	for at := 0; at < len(data); {
		r := l.record(data, at, nil)
		if extra := r.fields[min(l.required, len(r.fields)):]; len(bytes.TrimSpace(bytes.Join(extra, nil))) == 0 {
			r.fields = r.fields[:len(r.fields)-len(extra)]
		}
		if at = r.end; r.err == nil && r.filled() == 0 {
			continue
		}
		if r.err != nil || len(r.fields) != l.required {
			return rows, false
		}
		fields := make([]string, l.required)
		for col := range fields {
			fields[col] = string(r.fields[col])
		}
		rows = append(rows, fields)
	}
	return rows, true
}

func checkAgainstReference(t *testing.T, data []byte, width, chunkSize int, quotes, escapes bool) {
	l := layoutOf(width, quotes)
	if escapes {
		l.escape = '\\'
	}
	want, ok := parseByRecord(l, data)
	whole, wholeErr := parseAll(l, data, len(data)+1, 1000)
	pieces, piecesErr := parseAll(l, data, chunkSize, 3)
	if !slices.EqualFunc(whole, want, slices.Equal) || ok != (wholeErr == nil) {
		t.Fatalf("%q gave %q, %v; want %q, ok %t", data, whole, wholeErr, want, ok)
	}
	if !slices.EqualFunc(pieces, want, slices.Equal) || fmt.Sprint(piecesErr) != fmt.Sprint(wholeErr) {
		t.Fatalf("%q in chunks of %d gave %q, %v; want %q, %v", data, chunkSize, pieces, piecesErr, want, wholeErr)
	}
}

func TestOddFieldsReadTheSameInChunksOfAnySize(t *testing.T) {
	fields := []string{"", "a", " b ", `""`, `"c"`, `"d,e"`, "\"f\r\n\"", `"""g"""`, "some longer text", `","`, `l\,\\`, "m\\\nn", `"o\"p"`, ` "h" `, `5"`, `i""j"`, `"`, `"k"l`}
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		width, kinds := 1+rng.IntN(4), 2+rng.IntN(len(fields)-1)
		var data []byte
		for range rng.IntN(1 << rng.IntN(12)) {
			for range width {
				data = append(append(data, fields[rng.IntN(kinds)]...), ',')
			}
			data = append(data[:len(data)-1], []string{"\n", "\r\n", "\r", "\n\n", ",\n"}[rng.IntN(1+int(seed%5))]...)
		}
		checkAgainstReference(t, data, width, 1+rng.IntN(1<<rng.IntN(15)), seed%7 != 0, seed%3 == 0)
	}
}

func TestReadsWhatEncodingCSVWrites(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	want := make([][]string, 3000)
	for i := range want {
		for range 3 {
			field := []byte{'<'}
			for range rng.IntN(1 << rng.IntN(10)) {
				field = append(field, "abcdefgh ,\"\n"[rng.IntN(9+i/500%4)])
			}
			want[i] = append(want[i], string(field)+">")
		}
	}
	want[1500][1] = strings.Repeat("a\n", 3*windowSize(3)) + "."
	var data bytes.Buffer
	if err := csv.NewWriter(&data).WriteAll(want); err != nil {
		t.Fatal(err)
	}
	for _, size := range []int{100, 10_000, cells.ChunkSize} {
		if got, err := parseAll(layoutOf(3, true), data.Bytes(), size, 500); err != nil || !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("chunks of %d: got %d rows that differ, %v", size, len(got), err)
		}
	}
}

func sortRows(text string, chunkSize int) (good, bad []string, err error) {
	return sourcetest.SortRows(layoutOf(2, true), 2, text, chunkSize)
}

func TestMalformedRowsAreSetAside(t *testing.T) {
	const text = "1,a\r\n2\r\n3,b,\"c\nd\"\n4,\"e\"\n\"5\"x,\"f\ng\"\n6,h\n7"
	wantGood := []string{"1,a", `4,"e"`, "6,h"}
	wantBad := []string{"2 2", "3 3,b,\"c\nd\"", "6 \"5\"x,\"f\ng\"", "9 7"}
	for size := 1; size <= len(text); size++ {
		good, bad, err := sortRows(text, size)
		if err != nil || !slices.Equal(good, wantGood) || !slices.Equal(bad, wantBad) {
			t.Fatalf("chunks of %d: got %q and %q, %v", size, good, bad, err)
		}
	}
	for _, endless := range []string{"1,\"a\n2,b\n", "1,\"a\n2,\"b\"\n"} {
		if _, bad, err := sortRows(endless, 100); err == nil {
			t.Errorf("%q: set aside %q, though the row has no known end", endless, bad)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("a,\"b\"\"\n\"\r\n 1 ,5\"\n,\n"), uint8(1), uint8(4), true, false)
	f.Fuzz(func(t *testing.T, data []byte, width, chunkSize uint8, quotes, escapes bool) {
		// The reference knows neither the end mark nor the escapes that are no character.
		special := bytes.IndexByte(data, 0x1a) >= 0 || escapes && (bytes.HasSuffix(data, []byte{'\\'}) || bytes.Contains(data, []byte(`\N`)))
		if bytes.Count(data, []byte{','}) < cells.MaxColumns && !special {
			checkAgainstReference(t, data, 1+int(width%4), 1+int(chunkSize), quotes, escapes)
		}
	})
}

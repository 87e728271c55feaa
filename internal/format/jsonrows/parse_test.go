package jsonrows_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/format/jsonrows"
	"github.com/skeplake/skep/internal/testkit/sourcetest"
)

var pool column.Pool

type row = map[string]string

func parseAll(data []byte, chunkSize int) (rows []row, err error) {
	layout := jsonrows.Detect(data)
	chunks := cells.Splitter{Reader: bytes.NewReader(data), Cut: layout.Cut, Size: chunkSize, Pool: &pool}
	for err == nil {
		var chunk *cells.Chunk
		if chunk, err = chunks.Next(); errors.Is(err, io.EOF) {
			return rows, nil
		}
		err = layout.Parse(chunk, 3, func(g *cells.Grid) error {
			first := len(rows)
			for range g.Rows {
				rows = append(rows, row{})
			}
			for col, name := range g.Names {
				texts, err := g.Array(col, cells.Conversion{Type: types.Of(types.Binary)})
				if err != nil {
					return err
				}
				for i := range g.Rows {
					if texts.IsValid(i) {
						rows[first+i][name] = string(column.StringsOf(texts).At(i))
					}
				}
			}
			return nil
		})
	}
	return nil, err
}

// decodeAll is the reference, by encoding/json.
func decodeAll(data []byte) (rows []row, err error) {
	var objects []map[string]json.RawMessage
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte{'['}) {
		err = json.Unmarshal(data, &objects)
	} else {
		for d := json.NewDecoder(bytes.NewReader(data)); err == nil && d.More(); {
			objects = append(objects, nil)
			err = d.Decode(&objects[len(objects)-1])
		}
	}
	for _, object := range objects {
		r := row{}
		for key, raw := range object {
			var text string
			var compact bytes.Buffer
			if raw[0] == '"' && json.Unmarshal(raw, &text) == nil {
				r[key] = text
			} else if raw[0] != 'n' && json.Compact(&compact, raw) == nil {
				r[key] = compact.String()
			}
		}
		rows = append(rows, r)
	}
	return rows, err
}

func randomValue(rng *rand.Rand, depth int) any {
	switch rng.IntN(5 + 2*depth) {
	case 0:
		return nil
	case 1:
		return rng.NormFloat64() * 1e20
	case 2:
		return rng.IntN(2) == 0
	case 3, 4:
		return strings.Repeat([]string{"", "plain text", "}\n{", `\"`, "é<😀", "]"}[rng.IntN(6)], rng.IntN(4))
	case 5:
		return []any{randomObject(rng, depth-1), randomObject(rng, depth-1)}
	}
	return randomObject(rng, depth-1)
}

func randomObject(rng *rand.Rand, depth int) map[string]any {
	object := map[string]any{}
	for range rng.IntN(5) {
		object[fmt.Sprint("k\t", rng.IntN(8))] = randomValue(rng, depth)
	}
	return object
}

func TestAgreesWithEncodingJSONInChunksOfAnySize(t *testing.T) {
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		objects := make([]any, rng.IntN(30))
		for i := range objects {
			objects[i] = randomObject(rng, 2)
		}
		if seed%2 == 0 {
			objects = []any{objects}
		}
		var data bytes.Buffer
		encoder := json.NewEncoder(&data)
		encoder.SetIndent("", []string{"", " "}[seed/2%2])
		for _, object := range objects {
			if err := encoder.Encode(object); err != nil {
				t.Fatal(err)
			}
		}
		want, _ := decodeAll(data.Bytes())
		if got, err := parseAll(data.Bytes(), 1+rng.IntN(400)); err != nil || !slices.EqualFunc(got, want, maps.Equal) {
			t.Fatalf("seed %d: got %q, %v; want %q", seed, got, err, want)
		}
	}
}

func TestArrayCutShortAnywhereIsAnError(t *testing.T) {
	const text = `[{"a":[1,{"b":"c\\"}],"d":-1.5e3}, {"a":true}]`
	for end := 1; end < len(text); end++ {
		for _, size := range []int{4, 100} {
			if rows, err := parseAll([]byte(text[:end]), size); err == nil {
				t.Errorf("%s gave %q", text[:end], rows)
			}
		}
	}
}

func sortRows(text string, chunkSize int) (good, bad []string, err error) {
	return sourcetest.SortRows(jsonrows.Detect([]byte(text)), 1, text, chunkSize)
}

func TestMalformedRowsAreSetAside(t *testing.T) {
	const text = `{"a":1}
{"b":
{"a":2}
oops
{"a":3},"c":4}
{
 "d": [x,
  {"a":5}
 ]
}
{"a":6}
{"a`
	wantGood := []string{`{"a":1}`, `{"a":2}`, `{"a":6}`}
	wantBad := []string{`2 {"b":`, "4 oops", `5 {"a":3},"c":4}`, "7 {\n \"d\": [x,\n  {\"a\":5}\n ]\n}", `12 {"a`}
	for size := 1; size <= len(text); size++ {
		good, bad, err := sortRows(text, size)
		if err != nil || !slices.Equal(good, wantGood) || !slices.Equal(bad, wantBad) {
			t.Fatalf("chunks of %d: got %q and %q, %v", size, good, bad, err)
		}
	}
	for _, endless := range []string{`[{"a":1},{"a":x},{"a":2}]`, `[{"a":1}`} {
		if _, bad, err := sortRows(endless, 100); err == nil {
			t.Errorf("%q: set aside %q, though the row has no known end", endless, bad)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("{\"a\":1,\"b\":\"\\u00e9\"}\n{\"a\":[{}]}\n"), uint8(5))
	f.Add([]byte(` [{"a":-0.5e+1},{"b":null}] `), uint8(3))
	f.Add([]byte(`[{}{}]`), uint8(3))
	f.Fuzz(func(t *testing.T, data []byte, chunkSize uint8) { checkParse(t, data, 1+int(chunkSize)) })
}

func checkParse(t *testing.T, data []byte, chunkSize int) {
	got, err := parseAll(data, len(data)+1)
	pieces, piecesErr := parseAll(data, chunkSize)
	if (err == nil) != (piecesErr == nil) || !slices.EqualFunc(got, pieces, maps.Equal) {
		t.Fatalf("whole: %q, %v; in chunks: %q, %v", got, err, pieces, piecesErr)
	}
	if err != nil || !utf8.Valid(data) || bytes.ContainsAny(data, "NI") { // NaN and Infinity are not JSON
		return
	}
	if want, err := decodeAll(data); err != nil || !slices.EqualFunc(got, want, maps.Equal) {
		t.Fatalf("got %q; want %q, %v", got, want, err)
	}
}

func TestRowsThatNearlyRepeatTheirKeysReadAsAnyDo(t *testing.T) {
	const line = `{"id":-12, "a key of more than 16 bytes":{"k":[{"k":1.5,"another key of that size":"x"}]},"ids":"y"}` + "\n"
	const alphabet = `sk1,:" {}`
	rng := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		data := []byte(strings.Repeat(line, 4))
		data[len(line)+rng.IntN(2*len(line))] = alphabet[rng.IntN(len(alphabet))]
		checkParse(t, data, 1)
	}
}

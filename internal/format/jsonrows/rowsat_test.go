package jsonrows_test

import (
	"bytes"
	"encoding/json"
	"io"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/skeplake/skep/internal/format/jsonrows"
)

func TestRowsAtFindsTheRowsOfEveryEnvelope(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetIndent("", []string{"", " "}[seed%2])
		want := []any{}
		for range 1 + rng.IntN(3) {
			outer, inner, rows := randomObject(rng, 2), randomObject(rng, 2), []any{}
			for range rng.IntN(3) {
				rows = append(rows, randomObject(rng, 2))
			}
			inner["x.<rows>"], outer["page"], outer["x.<rows>"], outer["z"] = rows, inner, []any{1}, "page"
			if seed%3 == 0 {
				outer["page"] = []any{inner}
			}
			if err := encoder.Encode(outer); err != nil {
				t.Fatal(err)
			}
			want = append(want, rows...)
		}
		array, err := io.ReadAll(jsonrows.RowsAt(iotest.OneByteReader(bytes.NewReader(text.Bytes())), "page.x.<rows>"))
		var got []any
		if err != nil || json.Unmarshal(array, &got) != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: got %s, %v; want %v", seed, array, err, want)
		}
		if bytes.Count(array, []byte{'\n'}) != bytes.Count(text.Bytes(), []byte{'\n'}) {
			t.Fatalf("seed %d: the lines have moved", seed)
		}
	}
}

func TestEnvelopeCutShortAnywhereIsAnError(t *testing.T) {
	const text = `{"a":"}","d":[{"b":[1]},{"b":"]"}],"next":{}}`
	for end := 1; end < len(text); end++ {
		if rows, err := io.ReadAll(jsonrows.RowsAt(strings.NewReader(text[:end]), "d")); err == nil {
			t.Errorf("%s gave %s", text[:end], rows)
		}
	}
}

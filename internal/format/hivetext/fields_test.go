package hivetext

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/skeplake/skep/internal/format/cells"
)

func randomLine(rng *rand.Rand, pieces ...string) *cells.Grid {
	var line string
	for range rng.IntN(9) {
		line += pieces[rng.IntN(len(pieces))]
	}
	g := cells.Single("f", "", line, &pool)
	g.Chunk.Data = slices.Grow(g.Chunk.Data, cells.BlockSize)
	return cells.NewGrid(g.Chunk, make([]string, 3), 1)
}

func TestPlainLinesSplitAsAnyDoes(t *testing.T) {
	rng, stored := rand.New(rand.NewPCG(1, 2)), 0
	for range 20_000 {
		g := randomLine(rng, ",", ",", "N", "Nb", "some text of 31 bytes, no more.")
		s := splitter{Format: Format{delimiter: ",", null: []string{"N", ""}[rng.IntN(2)]}, grid: g}
		if !s.storePlain(0, len(g.Text)) {
			continue
		}
		stored++
		got := []cells.Span{g.Columns[0][0], g.Columns[1][0], g.Columns[2][0]}
		if err := s.split(0, len(g.Text)); err != nil || !slices.Equal(got, s.fields) {
			t.Fatalf("%q gives %v; want %v, %v", g.Text, got, s.fields, err)
		}
	}
	if stored < 1000 {
		t.Errorf("only %d lines were plain", stored)
	}
}

func TestSimpleFieldsOfOpenCSVSplitAsAnyDo(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		g := randomLine(rng, ",", ",", "ab", `"c,d"`, `"`, " ", `\`)
		line, escape := g.Chunk.Data, []string{`\`, `"`}[rng.IntN(2)]
		fields := func(split func(*splitter) error) (texts []string) {
			s := &splitter{Format: Format{delimiter: ",", quote: `"`, escape: escape}, grid: g}
			if split(s) != nil {
				return []string{"an open quote"}
			}
			for _, span := range s.fields {
				texts = append(texts, string(g.Field(span)))
			}
			return texts
		}
		got := fields(func(s *splitter) error { return s.splitOpenCSV(line, 0) })
		if want := fields(func(s *splitter) error { return s.splitAnyFields(line, 0, 0) }); !slices.Equal(got, want) {
			t.Fatalf("%q gives %q; want %q", line, got, want)
		}
	}
}

package delimited_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/format/delimited"
)

// countLines returns how many lines of text a layout loads or counts as skipped, and the first fault.
func countLines(text string, opts delimited.Options, chunkSize int) (int64, error) {
	layout, err := delimited.Detect("f", []byte(text), true, opts)
	if err != nil {
		return 0, err
	}
	lines := int64(layout.Titles)
	if !opts.NoHeader {
		lines++
	}
	chunks := cells.Splitter{Reader: strings.NewReader(text[layout.Offset:]), Cut: layout.Cut, Size: chunkSize, Pool: new(column.Pool)}
	for {
		chunk, err := chunks.Next()
		if err != nil {
			return 0, err
		}
		chunk.SetAside = func([]byte, *cells.Error) error { lines++; return nil }
		err = layout.Parse(chunk, 3, func(g *cells.Grid) error { lines += int64(g.Rows); return nil })
		lines += chunk.Skipped.Headers.Count + chunk.Skipped.Summaries.Count
		if err != nil || chunk.Last {
			return lines, err
		}
	}
}

func TestEveryLineWithTextIsLoadedOrCounted(t *testing.T) {
	fields := []string{"1", "2.5", "a", "b", "2026-01-02", "Total", "", "-", "kg", "# x", "Note: y", " c", "$3", `"d"`, "é", "NA", "2020", "\ufeffa"}
	loaded := 0
	for seed := range uint64(20_000) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var text strings.Builder
		var want int64
		width := 1 + rng.IntN(4)
		for range 1 + rng.IntN(9) {
			row := make([]string, width)
			if rng.IntN(6) == 0 {
				row = make([]string, 1+rng.IntN(5))
			}
			for col := range row {
				row[col] = fields[rng.IntN(len(fields))]
			}
			if strings.Join(row, "") != "" {
				want++
			}
			text.WriteString(strings.Join(row, ",") + []string{"\n", "\n", "\r\n", "\n\n"}[rng.IntN(4)])
		}
		opts := delimited.Options{Summaries: delimited.Summaries(seed % 3), PadRows: seed%5 == 0, NoHeader: seed%7 == 0}
		got, err := countLines(text.String(), opts, 1+rng.IntN(100))
		if err != nil || want == 0 {
			continue
		}
		if loaded++; got != want {
			t.Fatalf("seed %d: %q has %d lines with text, but %d are accounted for", seed, text.String(), want, got)
		}
	}
	if loaded < 5000 {
		t.Errorf("only %d files loaded", loaded)
	}
}

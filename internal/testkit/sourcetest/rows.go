package sourcetest

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/format/cells"
)

// Layout cuts a text format into chunks, and parses them.
type Layout interface {
	Cut(data []byte, first bool) int
	Parse(chunk *cells.Chunk, maxRows int, use func(*cells.Grid) error) error
}

// SortRows returns the text of each row that parses, and the line and text of each that is set aside.
// Every grid must have so many columns.
func SortRows(layout Layout, columns int, text string, chunkSize int) (good, bad []string, err error) {
	chunks := cells.Splitter{Reader: strings.NewReader(text), Cut: layout.Cut, Size: chunkSize, Pool: new(column.Pool)}
	for err == nil {
		var chunk *cells.Chunk
		if chunk, err = chunks.Next(); errors.Is(err, io.EOF) {
			return good, bad, nil
		}
		chunk.SetAside = func(text []byte, fault *cells.Error) error {
			bad = append(bad, fmt.Sprintf("%d %s", fault.Line, text))
			return nil
		}
		err = layout.Parse(chunk, 3, func(g *cells.Grid) error {
			if len(g.Names) != columns {
				return fmt.Errorf("got the columns %q", g.Names)
			}
			for row := range g.Rows {
				good = append(good, string(g.Slice(row, row+1).RowText(0)))
			}
			return nil
		})
	}
	return good, bad, err
}

package render

import (
	"bufio"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
)

// jsonLines prints an object for each row.
type jsonLines struct {
	out  *bufio.Writer
	keys [][]byte // quoted, with the punctuation around them
	line []byte
}

func newJSON(out *bufio.Writer, schema *arrow.Schema) encoder {
	j := &jsonLines{out: out}
	for c, name := range distinct(column.Names(schema)) {
		var key []byte
		if c > 0 {
			key = append(key, ',')
		}
		j.keys = append(j.keys, append(column.AppendJSONString(key, name), ':'))
	}
	return j
}

// distinct numbers repeated names, since most parsers keep only one value of a repeated key.
func distinct(names []string) []string {
	used := make(map[string]bool, len(names))
	for c, name := range names {
		if used[name] {
			for n := 2; used[names[c]] || slices.Contains(names[c+1:], names[c]); n++ {
				names[c] = fmt.Sprintf("%s_%d", name, n)
			}
		}
		used[names[c]] = true
	}
	return names
}

func (j *jsonLines) row(columns []arrow.Array, i int) error {
	j.line = append(j.line[:0], '{')
	for c, values := range columns {
		j.line = column.AppendJSON(append(j.line, j.keys[c]...), values, i)
	}
	j.line = append(j.line, '}', '\n')
	_, err := j.out.Write(j.line)
	return err
}

func (*jsonLines) close() error { return nil }

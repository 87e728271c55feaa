package cells

import (
	"slices"

	"github.com/skeplake/skep/internal/data/column"
)

// Token is a key or a value within a nested value of JSON. The tokens of an array's elements, or of an object's
// keys and values in turn, follow its own.
type Token struct {
	// Span is the text of a key or a scalar, or all the JSON of an object or array.
	Span
	// Next is the index of the token after an object or array. For any other token it is one of the marks below.
	Next int32
}

// The marks of tokens that have no parts.
const (
	Literal      int32 = -iota // a number, true, false or null, or a string that may stand for one
	String                     // whose escapes are undone
	BrokenString               // with half of a surrogate pair, and so still escaped
)

// NestedSpan returns the field for the object or array that has an index in [Grid.Tokens].
func NestedSpan(token int) Span { return Span{^int32(token), ^int32(token)} }

// IsNested reports an object or an array.
func (s Span) IsNested() bool { return s.End < 0 }

// Token is the index in [Grid.Tokens] of a nested field.
func (s Span) Token() int32 { return ^s.End }

// IsQuoted reports whether a field of JSON that is not empty was a string.
func (g *Grid) IsQuoted(s Span) bool { return s.Start > 0 && g.Text[s.Start-1] == '"' }

// HasNested reports whether a column has an object or an array.
func (g *Grid) HasNested(col int) bool {
	return len(g.Tokens) > 0 && slices.ContainsFunc(g.Columns[col][:g.Rows], Span.IsNested)
}

// Part returns a grid for a part of the values of a column: a member, the elements, or a map's keys or values.
// Its one column has any content, and rowOf says which row of g each of its own rows lies in. The caller releases it.
func (g *Grid) Part(col int, name string, rows int, rowOf func(row int) int) *Grid {
	g.padded() // once, for all parts
	part := &Grid{Chunk: g.Chunk, Text: g.Text, Tokens: g.Tokens, HasBrokenStrings: g.HasBrokenStrings}
	part.Rows, part.Strings = rows, []bool{false}
	part.memory = g.Chunk.pool.Allocate(rows * 8)
	part.Columns = [][]Span{column.Reinterpret[Span](part.memory)}
	part.place = func(row int) Place {
		place := g.Place(rowOf(row), col)
		if place.Column != "" && name != "" {
			place.Column += "."
		}
		place.Column += name
		return place
	}
	return part
}

// Texts returns a grid with one column of n fields, which are in no file. A field of nil is NULL.
func Texts(n int, field func(row int) []byte, pool *column.Pool) *Grid {
	g := &Grid{Chunk: &Chunk{pool: pool}, Rows: n, Columns: [][]Span{make([]Span, n)}}
	g.place = func(row int) Place { return Place{Row: int64(row) + 1} }
	for row := range n {
		if text := field(row); text != nil {
			g.Columns[0][row] = SpanOf(len(g.Text), len(g.Text)+len(text))
			g.Text = append(g.Text, text...)
		}
	}
	return g
}

// flattened returns the text and the fields of a column, with each object and array as JSON that has no blanks
// between its tokens.
func (g *Grid) flattened(col int) (text []byte, spans []Span) {
	spans = slices.Clone(g.Columns[col][:g.Rows])
	size := padding
	for _, span := range spans {
		size += len(g.Field(span))
	}
	text = g.Chunk.pool.Allocate(size)
	end := 0
	for row, span := range spans {
		start := end
		switch {
		case span.IsNull():
			continue
		case span.IsNested():
			end += compact(text[end:], g.Field(span))
		default:
			end += copy(text[end:], g.Field(span))
		}
		spans[row] = SpanOf(start, end)
	}
	return text, spans
}

// compact copies valid JSON without the blanks between its tokens, and returns the size of the copy.
func compact(dst, json []byte) (size int) {
	inString, escaped := false, false
	for _, c := range json {
		dst[size] = c
		size++
		switch {
		case c > '"' && c != '\\' || escaped:
			escaped = false
		case c == '"':
			inString = !inString
		case c == '\\':
			escaped = true
		case !inString:
			size--
		}
	}
	return size
}

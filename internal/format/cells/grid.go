package cells

import (
	"errors"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
)

// Span locates a field's text in [Grid.Text], unless it is a [NestedSpan]. The zero Span is NULL.
type Span struct{ Start, End int32 }

// SpanOf returns a span that is not NULL, even if it is empty.
func SpanOf(start, end int) Span {
	if start == end {
		return Span{1, 1}
	}
	return Span{int32(start), int32(end)}
}

// IsNull reports whether the field has no value.
func (s Span) IsNull() bool { return s.End == 0 }

func (s Span) isTooLong() bool { return s.End-s.Start > MaxFieldSize }

// Grid holds some rows of a chunk as columns of text.
type Grid struct {
	Chunk *Chunk
	// Text is the chunk's data, followed by the text of fields that were unescaped.
	Text []byte
	// Columns have room for the same number of rows, of which the first Rows are in use.
	Columns [][]Span
	Rows    int
	// Starts and Ends hold the offsets in the chunk between which each row stands.
	Starts, Ends []int32
	// Names are the columns' names in the file.
	Names []string
	// Strings marks the columns in which the file itself says that a value is a string.
	Strings []bool
	// Twins holds, in lower case, the names that some row has in two spellings.
	Twins map[string]bool
	// Tokens are those of the objects and arrays of JSON.
	Tokens           []Token
	HasBrokenStrings bool

	// StatedNulls lists, in order, the NULLs that rows spell out, in a format whose rows may also leave a column out.
	StatedNulls []Cell

	memory []byte
	place  func(row int) Place // of a grid that has no rows of its own in a file
}

// Cell is a column of the row that starts at some offset in its chunk.
type Cell struct{ RowStart, Column int32 }

// RowLimit is how many rows of the given width make a batch of modest size.
func RowLimit(width int) int {
	const cells, fewest, most = 200_000, 100, 32_000
	return min(max(cells/max(width, 1), fewest), most)
}

// NewGrid returns an empty grid with room for rows rows of the named columns.
func NewGrid(chunk *Chunk, names []string, rows int) *Grid {
	// A multiple of a page between the columns would put a row in one cache set.
	stride := rows | 8
	g := &Grid{Chunk: chunk, Text: chunk.Data, Names: names, Columns: make([][]Span, len(names))}
	g.memory = chunk.pool.Allocate((len(names) + 1) * stride * 8)
	spans := column.Reinterpret[Span](g.memory)
	for i := range g.Columns {
		g.Columns[i] = spans[i*stride:][:rows]
	}
	offsets := column.Reinterpret[int32](spans[len(names)*stride:])
	g.Starts, g.Ends = offsets[:rows], offsets[stride:][:rows]
	return g
}

// Slice returns the rows from from up to to. It shares the grid's memory, and needs no release.
func (g *Grid) Slice(from, to int) *Grid {
	part := &Grid{
		Chunk: g.Chunk, Text: g.Text, Names: g.Names, Strings: g.Strings, Columns: make([][]Span, len(g.Columns)),
		Rows: to - from, Starts: g.Starts[from:to], Ends: g.Ends[from:to], StatedNulls: g.StatedNulls,
		Tokens: g.Tokens, HasBrokenStrings: g.HasBrokenStrings,
	}
	for col, spans := range g.Columns {
		part.Columns[col] = spans[from:to]
	}
	return part
}

// HasTwin reports whether some row has a column's name in two spellings.
func (g *Grid) HasTwin(col int) bool { return g.Twins != nil && g.Twins[strings.ToLower(g.Names[col])] }

// Merge copies the values of one column into another, which has none in those rows.
func (g *Grid) Merge(into, from int) {
	for row, span := range g.Columns[from][:g.Rows] {
		if !span.IsNull() {
			g.Columns[into][row] = span
		}
	}
	g.Strings[into] = g.Strings[into] || g.Strings[from]
}

// FillLacking gives a text to the rows that leave a column out. A NULL that a row spells out stays.
func (g *Grid) FillLacking(col int, text string) {
	start := len(g.Text)
	g.Text = append(g.Text, text...)
	stated := map[int32]bool{}
	for _, cell := range g.StatedNulls {
		if int(cell.Column) == col {
			stated[cell.RowStart] = true
		}
	}
	for row, span := range g.Columns[col][:g.Rows] {
		if span.IsNull() && !stated[g.Starts[row]] {
			g.Columns[col][row] = SpanOf(start, len(g.Text))
		}
	}
}

// RowText returns a row as the file has it, without its last line break.
func (g *Grid) RowText(row int) []byte { return g.Chunk.Data[g.Starts[row]:g.Ends[row]] }

// Release gives the grid's memory back, but not its chunk's.
func (g *Grid) Release() { g.Chunk.pool.Free(g.memory) }

// Flush passes the rows, if any, to use and empties the grid.
func (g *Grid) Flush(use func(*Grid) error) error {
	if g.Rows == 0 {
		return nil
	}
	if err := g.checkFieldSizes(); err != nil {
		return err
	}
	err := use(g)
	g.Rows = 0
	return err
}

func (g *Grid) checkFieldSizes() error {
	if len(g.Chunk.Data) <= MaxFieldSize {
		return nil
	}
	for col, spans := range g.Columns {
		for row, span := range spans[:g.Rows] {
			if span.isTooLong() {
				return &Error{Place: g.Place(row, col), Err: ErrFieldSize}
			}
		}
	}
	return nil
}

// Field returns the text of a span. That of an object or array is its JSON, as the file has it.
func (g *Grid) Field(s Span) []byte {
	if s.IsNested() {
		s = g.Tokens[s.Token()].Span
	} else if s.Start == s.End {
		return nil
	}
	return g.Text[s.Start:s.End]
}

// FirstValue returns the first row in which a column is not NULL, or -1.
func (g *Grid) FirstValue(col int) int {
	return slices.IndexFunc(g.Columns[col][:g.Rows], func(s Span) bool { return !s.IsNull() })
}

// Place returns where a field is in the file.
func (g *Grid) Place(row, col int) Place {
	if g.place != nil {
		return g.place(row)
	}
	return Place{File: g.Chunk.File, Line: g.Chunk.LineAt(int(g.Starts[row])), Column: g.Names[col]}
}

// Locate turns a [*column.RowError] in a column into an [*Error].
func (g *Grid) Locate(col int, err error) error {
	if fault, ok := errors.AsType[*column.RowError](err); ok {
		located := &Error{Place: g.Place(fault.Row, col), Err: fault.Err}
		if inField, ok := fault.Err.(*column.FieldError); ok { //nolint:errorlint // What wraps one has words of its own.
			located.Column, located.Err = located.Column+"."+inField.Path, inField.Err
		}
		return located
	}
	return err
}

// padded returns Text with room to load past the end of any field.
func (g *Grid) padded() []byte {
	g.Text = slices.Grow(g.Text, padding)
	return g.Text[:len(g.Text)+padding]
}

// FlushBefore returns fault, unless the rows that came before it have a fault of their own.
func (g *Grid) FlushBefore(fault error, use func(*Grid) error) error {
	if err := g.Flush(use); err != nil {
		return err
	}
	return fault
}

// Record makes a batch of the grid's rows from the arrays that build returns,
// which it takes over. Of several faults it reports the one on the first line.
func (g *Grid) Record(schema *arrow.Schema, build func(field int) (arrow.Array, error)) (arrow.Record, error) {
	arrays := make([]arrow.Array, schema.NumFields())
	var first *Error
	for i := range arrays {
		arr, err := build(i)
		if err == nil {
			arrays[i] = arr
			defer arr.Release()
			continue
		}
		fault, located := errors.AsType[*Error](err)
		if !located {
			return nil, err
		}
		if first == nil || fault.Line < first.Line {
			first = fault
		}
	}
	if first != nil {
		return nil, first
	}
	return array.NewRecord(schema, arrays, int64(g.Rows)), nil
}

// Single returns a grid with one field, which is on no line of the file.
func Single(file, name, text string, pool *column.Pool) *Grid {
	g := NewGrid(&Chunk{Data: []byte(text), File: file, pool: pool}, []string{name}, 1)
	g.Columns[0][0], g.Rows = Span{End: int32(len(text))}, 1
	g.Starts[0], g.Ends[0] = 0, int32(len(text))
	return g
}

package hivetext

import (
	"bytes"
	"errors"
	"math/bits"
	"slices"

	"github.com/skeplake/skep/internal/format/cells"
)

// splitter cuts one line into fields. It stops after one field more than the table has.
type splitter struct {
	Format
	grid   *cells.Grid
	fields []cells.Span
	nested []bool // by column; such a field keeps its escapes

	isPlain bool // one byte parts the fields, and there are no quotes
	masks   []cells.Masks
}

// storePlain puts the line at data[start:end] into the grid's next row, if it has a field for each column and no escape.
func (s *splitter) storePlain(start, end int) bool {
	data, row, columns := s.grid.Chunk.Data, s.grid.Rows, s.grid.Columns
	if end-start > cells.ChunkSize || s.escape != "" && bytes.IndexByte(data[start:end], s.escape[0]) >= 0 {
		return false
	}
	blocks, last := (end-start)/cells.BlockSize+1, uint(end-start)%cells.BlockSize
	s.masks = slices.Grow(s.masks[:0], blocks)[:blocks]
	cells.Classify(s.masks, data[start:cap(data)], s.delimiter[0])
	s.masks[blocks-1].Separators = s.masks[blocks-1].Separators&(1<<last-1) | 1<<last
	col, from := 0, start
	for block, m := range s.masks {
		for ends := m.Separators; ends != 0; ends &= ends - 1 {
			if col == len(columns) {
				return false
			}
			to := start + block*cells.BlockSize + bits.TrailingZeros64(ends)
			columns[col][row] = s.spanOf(data, from, to)
			col, from = col+1, to+1
		}
	}
	return col == len(columns)
}

// spanOf returns the field at data[start:end], which may be the text for NULL.
func (s *splitter) spanOf(data []byte, start, end int) cells.Span {
	// The first byte spares most fields a call, and their length is harder to predict.
	if (s.null == "" || start < end && data[start] == s.null[0]) && string(data[start:end]) == s.null {
		return cells.Span{}
	}
	return cells.SpanOf(start, end)
}

func (s *splitter) full() bool { return len(s.fields) > len(s.grid.Columns) }

// lacksFields decides whether a delimiter at the end of a line is followed by an empty field, or only ends the last one.
func (s *splitter) lacksFields() bool { return len(s.fields) < len(s.grid.Columns) }

func (s *splitter) delimiterAt(line []byte, at int) bool {
	return line[at] == s.delimiter[0] && bytes.HasPrefix(line[at:], []byte(s.delimiter))
}

// split fills s.fields from the line at data[start:end].
func (s *splitter) split(start, end int) error {
	s.fields = s.fields[:0]
	line := s.grid.Chunk.Data[:end]
	switch {
	case s.json != nil:
		s.fields = append(s.fields, cells.SpanOf(start, end))
		return nil
	case s.pattern != nil:
		return s.splitByPattern(line, start)
	case s.serde == OpenCSV:
		return s.splitOpenCSV(line, start)
	}
	escaped := s.escape != "" && bytes.IndexByte(line[start:], s.escape[0]) >= 0
	for start < end && !s.full() || start == end && s.lacksFields() {
		stop := s.partEnd(line, start, s.delimiter, escaped)
		span := s.spanOf(line, start, stop)
		if col := len(s.fields); escaped && !span.IsNull() && (col == len(s.nested) || !s.nested[col]) {
			span = s.unescape(s.grid, line[start:stop])
		}
		s.fields, start = append(s.fields, span), stop+len(s.delimiter)
	}
	return nil
}

// partEnd returns where the next separator is from at on, or else the end of the text.
func (f *Format) partEnd(text []byte, at int, separator string, escaped bool) int {
	if !escaped {
		if found := bytes.Index(text[at:], []byte(separator)); found >= 0 {
			return at + found
		}
		return len(text)
	}
	for ; at < len(text) && (text[at] != separator[0] || !bytes.HasPrefix(text[at:], []byte(separator))); at++ {
		if text[at] == f.escape[0] {
			at++
		}
	}
	return min(at, len(text))
}

func (f *Format) unescape(g *cells.Grid, field []byte) cells.Span {
	start := len(g.Text)
	for at := 0; at < len(field); at++ {
		c := field[at]
		if c == f.escape[0] && at+1 < len(field) {
			at++
			switch c = field[at]; c {
			case 'n':
				c = '\n'
			case 'r':
				c = '\r'
			}
		}
		g.Text = append(g.Text, c)
	}
	return cells.SpanOf(start, len(g.Text))
}

var errOpenQuote = errors.New("a quote is not closed on this line; OpenCSVSerde reads no line breaks in fields, but skep load does")

// splitSimpleFields takes the fields from line[at] on that have text, no escape, and at most a quote at each end.
// It returns where the next field starts, which is beyond the line after its last.
func (s *splitter) splitSimpleFields(line []byte, at int) int {
	quote, escape, delimiter := s.quote[0], s.escape[0], s.delimiter[0]
	if len(s.delimiter) > 1 || quote == delimiter || escape == delimiter ||
		escape != quote && bytes.IndexByte(line[at:], escape) >= 0 {
		return at
	}
	for at < len(line) && !s.full() {
		from, closer := at, delimiter
		if line[at] == quote {
			from, closer = at+1, quote
		}
		to := len(line)
		if size := bytes.IndexByte(line[from:], closer); size >= 0 {
			to = from + size
		}
		end := to + from - at
		if from == to || end > len(line) || end < len(line) && line[end] != delimiter ||
			closer != quote && bytes.IndexByte(line[from:to], quote) >= 0 {
			break
		}
		s.fields, at = append(s.fields, cells.SpanOf(from, to)), end+1
	}
	return at
}

// splitOpenCSV reads a line as opencsv 2.3 does, which Hive uses.
func (s *splitter) splitOpenCSV(line []byte, first int) error {
	if rest := s.splitSimpleFields(line, first); rest <= len(line) {
		return s.splitAnyFields(line, first, rest)
	}
	return nil
}

// splitAnyFields reads the rest of the line that starts at line[first].
func (s *splitter) splitAnyFields(line []byte, first, rest int) error {
	g, quote, escape := s.grid, s.quote[0], s.escape[0]
	start, quoted, begun := len(g.Text), false, false
	for at := rest; at < len(line) && !s.full(); at++ {
		c, more := line[at], at+1 < len(line)
		canEscape := more && (quoted || begun)
		switch {
		case c == quote && canEscape && line[at+1] == quote,
			c == escape && c != quote && canEscape && (line[at+1] == quote || line[at+1] == escape):
			at++
			g.Text = append(g.Text, line[at])
		case c == quote:
			// A quote inside a field is text, unless only blanks precede it.
			if at > first+2 && more && !bytes.HasSuffix(line[:at], []byte(s.delimiter)) && !s.delimiterAt(line, at+1) {
				if len(g.Text) > start && len(bytes.TrimSpace(g.Text[start:])) == 0 {
					g.Text = g.Text[:start]
				} else {
					g.Text = append(g.Text, c)
				}
			}
			quoted, begun = !quoted, !begun
		case c == escape:
		case !quoted && s.delimiterAt(line, at):
			s.fields = append(s.fields, cells.SpanOf(start, len(g.Text)))
			start, begun, at = len(g.Text), false, at+len(s.delimiter)-1
		default:
			g.Text, begun = append(g.Text, c), true
		}
	}
	if quoted {
		return errOpenQuote
	}
	if s.lacksFields() || len(g.Text) > start {
		s.fields = append(s.fields, cells.SpanOf(start, len(g.Text)))
	}
	return nil
}

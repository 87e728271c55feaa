// Package jsonrows reads JSON objects as rows: one a line, one after another,
// or in an array. Numbers keep their digits.
//
// One pass over the bytes checks them, and notes the tokens of each object and array within a row. What becomes of
// those is decided later: an [Assembly] makes a struct, a list or a map of them, and a flat column takes their text.
package jsonrows

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/skeplake/skep/internal/format/cells"
)

// Layout is how a file holds its objects.
type Layout struct{ array bool }

const space = " \t\r\n"

// Is reports whether a text that starts with head is JSON, as opposed to a header such as [id],[name].
func Is(head []byte) bool {
	head = bytes.TrimLeft(head, space)
	if len(head) == 0 {
		return false
	}
	second := bytes.TrimLeft(head[1:], space)
	follows := func(bytesOf string) bool { return len(second) == 0 || bytes.ContainsAny(second[:1], bytesOf) }
	return head[0] == '{' && follows(`"}'`) || head[0] == '[' && follows(`{[]"`)
}

// Detect finds the layout of a file that starts with head.
func Detect(head []byte) Layout {
	return Layout{array: bytes.HasPrefix(bytes.TrimLeft(head, space), []byte{'['})}
}

// IsArray reports whether the rows are the elements of an array, whose closing bracket shows that none is missing.
func (l Layout) IsArray() bool { return l.array }

// Cut is the [cells.Cut] of the layout. It cuts before an object.
func (l Layout) Cut(data []byte, first bool) int {
	// A string holds no line break, and only at the top do two objects meet with no comma.
	for end := len(data); !l.array && end > 0; {
		end = cells.CutLines(data[:end], false)
		before := bytes.TrimRight(data[:end], space)
		if end < len(data) && data[end] == '{' && bytes.HasSuffix(before, []byte{'}'}) {
			return end
		}
		end = len(before)
	}
	depth, end := 0, 0
	if l.array && first {
		depth = -1
	}
	for at := 0; at < len(data); at++ {
		switch data[at] {
		case '"':
			at, _ = stringEnd(data, at+1)
		case '{', '[':
			if depth++; depth == 1 && (!l.array || bytes.HasSuffix(bytes.TrimRight(data[:at], space), []byte{','})) {
				end = at
			}
		case '}', ']':
			depth--
		}
	}
	return end
}

// Parse passes the rows of a chunk to use, in grids of at most maxRows that are
// valid during the call. A grid's columns are the keys met so far in the chunk.
func (l Layout) Parse(chunk *cells.Chunk, maxRows int, use func(*cells.Grid) error) error {
	p := parser{
		scanner: scanner{data: chunk.Data, grid: &cells.Grid{Chunk: chunk, Text: chunk.Data}},
		Layout:  l, columns: map[string]int{}, byFolded: map[string]int{}, rowsAsked: maxRows, use: use,
	}
	p.limitRows()
	p.scratch = scratchPool.Get().(*scratch)
	p.grid.Tokens = p.scratch.tokens[:0]
	defer func() {
		p.scratch.tokens = p.grid.Tokens
		scratchPool.Put(p.scratch)
	}()
	var err error
	if l.array {
		err = p.elements()
	} else {
		err = p.lines()
	}
	if fault, ok := errors.AsType[syntaxError](err); ok {
		return p.flushBefore(p.locate(min(p.at, len(p.data)), fault))
	}
	if err != nil {
		return err
	}
	return p.flushBefore(nil)
}

// scratch is the memory of a grid, which serves one chunk after another.
type scratch struct {
	tokens  []cells.Token
	spans   []cells.Span
	offsets []int32
}

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

type parser struct {
	scanner
	Layout
	rowsAsked int
	maxRows   int // of a grid with the columns that there are
	use       func(*cells.Grid) error
	scratch   *scratch

	columns  map[string]int
	key      []byte         // of the value being read
	members  []member       // of the last object, and overwritten by those of this one
	byFolded map[string]int // the first column of each name in lower case
	seen     []sighting     // for each column
	objects  int
	usual    int // how many members the last object had, if it was sound
}

// sighting says which object, from 1, last had a column's key.
type sighting struct {
	name, quoted []byte // the key, and the JSON that first had it
	object       int
	// first is the first column that has this key in any letter case. Its inAnyCase serves them all.
	first, inAnyCase int
}

type member struct {
	lead     expectation // the text between the value before, or the brace, and this value
	col      int
	value    cells.Span
	isString bool
}

func (p *parser) locate(offset int, fault syntaxError) *cells.Error {
	located := p.grid.Chunk.Errorf(offset, "%w", fault.error)
	located.Column = string(p.key)
	return located
}

// lines reads objects that follow one another.
func (p *parser) lines() error {
	for p.skipSpace(); p.at < len(p.data); p.skipSpace() {
		start, known := p.at, len(p.grid.Names)
		err := p.row()
		if err == nil {
			continue
		}
		fault, malformed := errors.AsType[syntaxError](err)
		if !malformed || p.grid.Chunk.SetAside == nil || errors.Is(fault.error, cells.ErrTooWide) {
			return err
		}
		end := malformedRowEnd(p.data, start)
		if err := p.grid.Chunk.SetAside(p.data[start:end], p.locate(min(p.at, end), fault)); err != nil {
			return err
		}
		p.forgetColumns(known)
		p.at, p.key = end, nil
	}
	return nil
}

// malformedRowEnd returns the end of the line at data[start], or of the last line that continues
// it as those of an indented object do. A nested object must not be taken for the next row.
func malformedRowEnd(data []byte, start int) int {
	indent := start - len(bytes.TrimRight(data[:start], " \t"))
	for at := start; ; {
		lineSize := bytes.IndexAny(data[at:], "\r\n")
		if lineSize < 0 {
			return len(data)
		}
		end := at + lineSize
		at = len(data) - len(bytes.TrimLeft(data[end:], space))
		deeper := at-len(bytes.TrimRight(data[:at], " \t")) > indent
		if at == len(data) || !deeper && !bytes.ContainsAny(data[at:at+1], `"}],`) {
			return end
		}
	}
}

// forgetColumns drops all but the first n columns, which no stored row has.
func (p *parser) forgetColumns(n int) {
	g := p.grid
	for _, name := range g.Names[n:] {
		delete(p.columns, name)
		if folded := strings.ToLower(name); p.byFolded[folded] >= n {
			delete(p.byFolded, folded)
		}
	}
	g.Names, g.Strings, g.Columns, p.seen = g.Names[:n], g.Strings[:n], g.Columns[:n], p.seen[:n]
	p.limitRows()
}

func (p *parser) limitRows() { p.maxRows = min(p.rowsAsked, cells.RowLimit(len(p.grid.Names))) }

// elements reads a chunk's share of the array. Chunks meet between a comma and the next element.
func (p *parser) elements() error {
	chunk := p.grid.Chunk
	if chunk.First && !p.accept('[') {
		return p.expected("[")
	}
	for closed := chunk.First && p.accept(']'); !closed; {
		if p.skipSpace(); p.at == len(p.data) && !chunk.Last {
			return nil
		}
		if err := p.row(); err != nil {
			return err
		}
		if closed = p.accept(']'); !closed && !p.accept(',') {
			return p.expected(", or ]")
		}
	}
	if p.skipSpace(); p.at < len(p.data) || !chunk.Last {
		return p.expected("nothing after the array")
	}
	return nil
}

func (p *parser) row() error {
	if !p.accept('{') {
		return p.expected("an object, which is a row")
	}
	start, usual := p.at-1, p.members[:p.usual]
	p.usual = 0
	n, err := p.usualMembers(usual)
	if err == nil && (n < len(usual) || !p.accept('}')) {
		n, err = p.otherMembers(n)
	}
	if err != nil {
		return err
	}
	p.key = nil
	end := p.at
	if !p.array && !p.atRowBreak() {
		return p.expected("a line break after the object")
	}
	p.usual = n
	return p.store(start, end, p.members[:n])
}

// usualMembers reads values for as long as the text between them is that of the last object, and returns how many.
func (p *parser) usualMembers(usual []member) (n int, err error) {
	data, at := p.data, p.at
	for ; n < len(usual) && at+headSize <= len(data); n++ {
		m := &usual[n]
		if !m.lead.headIs((*[headSize]byte)(data[at:])) || !m.lead.isShort() && !m.lead.isAt(data, at) {
			break
		}
		at += int(m.lead.size)
		if at < len(data) && data[at] == '"' {
			if end := plainEnd(data, at+1); end < len(data) && data[end] == '"' {
				token := stringToken(data, cells.SpanOf(at+1, end))
				m.value, m.isString, at = token.Span, token.Next == cells.String, end+1
				continue
			}
		} else if end := numberEnd(data, at); end > at {
			m.value, m.isString, at = cells.Span{Start: int32(at), End: int32(end)}, false, end
			continue
		}
		p.at = at
		if m.value, m.isString, err = p.value(m.col); err != nil {
			p.key = p.seen[m.col].name
			return n, err
		}
		at = p.at
	}
	p.at = at
	return n, nil
}

// otherMembers reads the rest of an object, after so many usual members, and returns how many it has in all.
func (p *parser) otherMembers(n int) (int, error) {
	p.objects++
	for i := range n {
		col := p.members[i].col
		p.key = p.seen[col].name
		if err := p.see(col); err != nil {
			return 0, err
		}
	}
	for lead := p.at; !p.accept('}'); lead, n = p.at, n+1 {
		if n > 0 && !p.accept(',') {
			return 0, p.expected(", or }")
		}
		if err := p.member(n, lead); err != nil {
			return 0, err
		}
	}
	return n, nil
}

// atRowBreak passes blanks, and reports whether the line ends there or has another object.
func (p *parser) atRowBreak() bool {
	for ; p.at < len(p.data); p.at++ {
		if c := p.data[p.at]; c != ' ' && c != '\t' {
			return c == '\n' || c == '\r' || c == '{'
		}
	}
	return true
}

// member reads the nth of an object, whose text starts at data[lead] with any comma.
func (p *parser) member(n, lead int) (err error) {
	if n == len(p.members) {
		p.members = append(p.members, member{})
	}
	m := &p.members[n]
	if p.skipSpace(); !p.acceptKeyOf(m.col) {
		if m.col, err = p.readKey(); err != nil {
			return err
		}
	}
	if err := p.see(m.col); err != nil {
		return err
	}
	if !p.accept(':') {
		return p.expected(":")
	}
	p.skipSpace()
	m.lead.expect(p.data, lead, p.at)
	m.value, m.isString, err = p.value(m.col)
	return err
}

// acceptKeyOf passes a column's key if that comes next, as it mostly does: objects repeat the order of their keys.
func (p *parser) acceptKeyOf(col int) bool {
	if col >= len(p.seen) {
		return false
	}
	own := &p.seen[col]
	if !bytes.HasPrefix(p.data[p.at:], own.quoted) {
		return false
	}
	p.at, p.key = p.at+len(own.quoted), own.name
	return true
}

// readKey reads a key, and returns its column.
func (p *parser) readKey() (int, error) {
	start := p.at
	if p.key = nil; !p.accept('"') {
		return 0, p.expected("a key in double quotes")
	}
	key, err := p.string()
	if err != nil {
		return 0, err
	}
	p.key = p.grid.Field(key)
	return p.column(p.data[start:p.at])
}

// isNotFinite finds the numbers that JSON can hold only as strings. The text is not empty.
func isNotFinite(text []byte) bool {
	// The last byte comes first, because a branch on the length is hard to predict.
	last := text[len(text)-1]
	return last == 'N' && string(text) == "NaN" || last == 'y' && (string(text) == "Infinity" || string(text) == "-Infinity")
}

// see notes that the object has a column's key.
func (p *parser) see(col int) error {
	own := &p.seen[col]
	if own.object == p.objects {
		return syntaxError{errors.New("the object has this key twice")}
	}
	first := &p.seen[own.first]
	if first.inAnyCase == p.objects && !p.grid.HasTwin(col) {
		if p.grid.Twins == nil {
			p.grid.Twins = map[string]bool{}
		}
		p.grid.Twins[strings.ToLower(p.grid.Names[col])] = true
	}
	own.object, first.inAnyCase = p.objects, p.objects
	return nil
}

// column returns that of the key, which the file spells as given.
func (p *parser) column(quoted []byte) (int, error) {
	g := p.grid
	col, known := p.columns[string(p.key)]
	if known {
		return col, nil
	}
	if col = len(g.Names); col == cells.MaxColumns {
		return 0, syntaxError{cells.ErrTooWide}
	}
	if len(p.key) > cells.MaxFieldSize {
		p.key = nil
		return 0, syntaxError{fmt.Errorf("a key may hold at most %d MiB", cells.MaxFieldSize>>20)}
	}
	g.Names, g.Strings, g.Columns = append(g.Names, string(p.key)), append(g.Strings, false), append(g.Columns, nil)
	p.columns[g.Names[col]] = col
	p.limitRows()
	folded := strings.ToLower(g.Names[col])
	if _, known := p.byFolded[folded]; !known {
		p.byFolded[folded] = col
	}
	p.seen = append(p.seen, sighting{name: p.key, quoted: quoted, first: p.byFolded[folded]})
	return col, nil
}

func (p *parser) store(start, end int, members []member) error {
	g := p.grid
	if g.Rows >= p.maxRows {
		if err := p.flushBefore(nil); err != nil {
			return err
		}
	}
	if g.Starts == nil {
		p.makeRoom(len(p.data)/(end-start)+1, members)
	}
	for i := range members {
		m := &members[i]
		spans := &g.Columns[m.col]
		if len(*spans) < g.Rows {
			*spans = padded(*spans, g.Rows)
		}
		*spans = append(*spans, m.value)
		if m.isString {
			g.Strings[m.col] = true
		}
		if m.value.IsNull() {
			g.StatedNulls = append(g.StatedNulls, cells.Cell{RowStart: int32(start), Column: int32(m.col)})
		}
	}
	g.Starts = append(g.Starts, int32(start))
	g.Ends = append(g.Ends, int32(end))
	g.Rows++
	return nil
}

// makeRoom spares the grid its growth, if the chunk has about so many rows like the first.
func (p *parser) makeRoom(rows int, first []member) {
	g := p.grid
	rows = min(2*rows, p.maxRows) | 8 // a multiple of a page would put a row in one cache set
	s := p.scratch
	s.spans, s.offsets = slices.Grow(s.spans[:0], len(first)*rows), slices.Grow(s.offsets[:0], 2*rows)
	g.Starts, g.Ends = s.offsets[:0:rows], s.offsets[rows:rows:2*rows]
	for i, m := range first {
		g.Columns[m.col] = s.spans[i*rows : i*rows : (i+1)*rows]
	}
}

// padded adds NULLs for the rows that lacked a key.
func padded(spans []cells.Span, rows int) []cells.Span {
	if len(spans) < rows {
		spans = append(spans, make([]cells.Span, rows-len(spans))...)
	}
	return spans
}

// flushBefore passes on the stored rows, and then returns fault.
func (p *parser) flushBefore(fault error) error {
	g := p.grid
	// Keys that only the unstored object has would make the grid far larger.
	names, columns := g.Names, g.Columns
	for len(g.Columns) > 0 && g.Columns[len(g.Columns)-1] == nil {
		g.Names, g.Columns = g.Names[:len(g.Names)-1], g.Columns[:len(g.Columns)-1]
	}
	for col, spans := range g.Columns {
		g.Columns[col] = padded(spans, g.Rows)
	}
	err := g.FlushBefore(fault, p.use)
	for col, spans := range g.Columns {
		g.Columns[col] = spans[:0]
	}
	g.Names, g.Columns = names, columns
	g.Starts, g.Ends, g.StatedNulls = g.Starts[:0], g.Ends[:0], g.StatedNulls[:0]
	clear(g.Strings)
	return err
}

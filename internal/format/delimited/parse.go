package delimited

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/skeplake/skep/internal/data/scalar"
	"github.com/skeplake/skep/internal/format/cells"
)

// Parse passes the rows of a chunk to use, in grids of at most maxRows that are
// valid during the call. Empty rows are left out, blanks around a field are
// dropped, and an empty field is NULL.
func (l *Layout) Parse(chunk *cells.Chunk, maxRows int, use func(*cells.Grid) error) error {
	if chunk.Last {
		chunk.Data = append(trimEndMark(chunk.Data), '\n')
	}
	data := slices.Grow(chunk.Data, cells.BlockSize)
	p := parser{Layout: l, data: data, use: use, footer: len(data) + 1, sieve: newSieve(l)}
	defer sievePool.Put(p.sieve)
	if chunk.First && l.hasHeader && !l.continues {
		p.position = belowHeader
	}
	if l.verbatim {
		p.empty = cells.SpanOf(0, 0)
	}
	if chunk.Last {
		p.footer = l.footerStart(data)
	}
	p.grid = cells.NewGrid(chunk, l.Names, min(maxRows, len(data)/max(l.required, 1)+1))
	defer p.grid.Release()
	p.grid.Text = data
	x := newIndex(len(l.Names))
	defer indexPool.Put(x)
	for int(p.start) < len(data) {
		if !x.scanBlocks(l.dialect, data, int(p.start)) {
			x.scanFields(l.dialect, data, int(p.start))
		}
		if err := p.split(x); err != nil {
			return err
		}
	}
	return p.grid.Flush(use)
}

type parser struct {
	*Layout
	data   []byte
	grid   *cells.Grid
	use    func(*cells.Grid) error
	footer int // where the first row ends that may be totals or a footnote, if that is in this chunk

	empty cells.Span // what an empty field is

	sieve       *sieve
	position    position // of the next row
	belowTotals bool     // with no row of data since
	fields      [][]byte // kept for fieldsOf

	start, rowStart int32 // of the next field and of its row
	col             int   // of the next field

	lineBreaks []int32 // what remains of those in the index
	doubled    []int32 // the index's
	mayBreak   bool    // a field of the current row may hold a line break, also one from an earlier index

	fault *cells.Error // of the current row, which will be set aside at its end
}

// split stores the fields that end where the index says.
func (p *parser) split(x *index) error {
	p.mayBreak = p.quotes && (x.escapes || len(x.lineBreaks) > 0) || p.mayBreak && p.col > 0
	p.lineBreaks, p.doubled = x.lineBreaks, x.doubled
	first := p.start
	if len(x.ends) == 0 {
		return p.addFaultyField()
	}
	for ends := x.ends; len(ends) > 0; {
		if p.col == 0 && !x.escapes && p.position == amongRows && !p.belowTotals {
			ends = p.splitRegularRows(ends)
			if len(ends) == 0 || len(ends) <= len(p.Names) && p.start > first && int(first)+x.window < len(p.data) {
				break // the next window starts with the row that this one has cut
			}
		}
		if err := p.addField(ends[0]); err != nil {
			return err
		}
		ends = ends[1:]
	}
	return nil
}

// splitRegularRows is addField for whole rows of data that have the right number of
// fields. It returns the ends that it left.
func (p *parser) splitRegularRows(ends []int32) []int32 {
	// Rows are split and then screened, each in a loop of its own. A short run bounds what a caught row wastes.
	const run = 256
	g := p.grid
	for {
		first, limit := g.Rows, min(g.Rows+run, len(g.Starts)-1)
		rest := p.splitRows(ends, limit)
		textSize := len(g.Text)
		p.undouble(first)
		if row := p.firstIrregular(first); row < g.Rows {
			p.dropUnescaped(row, textSize)
			g.Rows, p.start, p.rowStart = row, g.Starts[row], g.Starts[row]
			at, _ := slices.BinarySearch(ends, p.start)
			return ends[at:]
		}
		if g.Rows < first+run {
			return rest
		}
		ends = rest
	}
}

// undouble unescapes the fields that have doubled quotes, in the grid's rows from from on.
func (p *parser) undouble(from int) {
	g := p.grid
	if from == g.Rows {
		return
	}
	next, _ := slices.BinarySearch(p.doubled, g.Starts[from])
	row, col, done := from, 0, int32(0)
	for _, at := range p.doubled[next:] {
		if at >= g.Ends[g.Rows-1] {
			break
		}
		if at < done {
			continue
		}
		for ; at > g.Ends[row]; row++ {
			col = 0
		}
		for g.Columns[col][row].End <= at {
			col++
		}
		span := g.Columns[col][row]
		g.Columns[col][row] = p.field(span.Start-1, span.End+1, true)
		col, done = col+1, span.End
	}
}

// dropUnescaped takes back the text that the rows from from on have added to the grid's, which had so many bytes.
func (p *parser) dropUnescaped(from, textSize int) {
	g := p.grid
	for row := from; row < g.Rows && len(g.Text) > textSize; row++ {
		for _, spans := range g.Columns {
			if start := int(spans[row].Start); start >= textSize {
				g.Text = g.Text[:start]
				return
			}
		}
	}
}

// splitRows stores rows until the grid has limit of them, or one is empty or has the wrong number of fields.
func (p *parser) splitRows(ends []int32, limit int) []int32 {
	g, data, start := p.grid, p.data, p.start
	width, delimiter, quotes := len(g.Columns), p.delimiter, p.quotes
	row, columns := g.Rows, g.Columns
rows:
	for width > 0 && len(ends) > width && row < limit && int(ends[width-1]) < p.footer {
		at, anyValue := start, int32(0)
		for col, end := range ends[:len(columns)] {
			span := cells.Span{Start: at, End: end}
			switch first := data[at]; {
			case at == end:
				span = p.empty
			case first == '"' && quotes && end-at > 2:
				span = cells.Span{Start: at + 1, End: end - 1}
			case first <= '"' || data[end-1] <= ' ':
				span = p.field(at, end, false)
			}
			columns[col][row] = span
			if (data[end] == delimiter) == (col == width-1) {
				break rows
			}
			at, anyValue = end+1, anyValue|span.End
		}
		if anyValue <= p.empty.End {
			break
		}
		g.Starts[row], g.Ends[row] = start, at-1
		if ends = ends[width:]; data[at-1] == '\r' && data[at] == '\n' {
			ends, at = ends[1:], at+1
		}
		row, start = row+1, at
	}
	g.Rows, p.start, p.rowStart = row, start, start
	return ends
}

// firstIrregular returns the first row of the grid, from from on, that is not data or has swallowed others.
func (p *parser) firstIrregular(from int) int {
	g := p.grid
	end := from
	for ; ; end++ {
		end = p.sieve.skip(g, end)
		if end == g.Rows || p.sieve.catches(g, end) && p.roleOf(end, int(g.Ends[end])) != roleData {
			break
		}
	}
	for row := from; row < end && len(p.lineBreaks) > 0; row++ {
		if p.hasLineBreak(g.Starts[row], g.Ends[row]) && p.swallowsRows(p.data[g.Starts[row]:g.Ends[row]]) {
			return row
		}
	}
	return end
}

// hasLineBreak reports whether one stands within quotes between two offsets, which never go back.
func (p *parser) hasLineBreak(from, to int32) bool {
	for len(p.lineBreaks) > 0 && p.lineBreaks[0] < from {
		p.lineBreaks = p.lineBreaks[1:]
	}
	return len(p.lineBreaks) > 0 && p.lineBreaks[0] < to
}

func (p *parser) field(start, end int32, escapes bool) cells.Span {
	g := p.grid
	from, to, quoted := int(start), int(end), false
	if !p.verbatim {
		from, to, quoted = p.content(p.data, from, to)
	}
	switch {
	case from == to && (!quoted || p.quotesAll):
		return p.empty
	case !escapes:
	case !quoted && p.isEscapedNull(p.data[from:to]):
		return cells.Span{}
	case p.needsUnescaping(p.data[from:to], quoted):
		unescaped := len(g.Text)
		g.Text = slices.Grow(p.appendUnescaped(g.Text, p.data[from:to], quoted), cells.BlockSize)
		return cells.SpanOf(unescaped, len(g.Text))
	}
	return cells.SpanOf(from, to)
}

func (p *parser) addField(end int32) error {
	g := p.grid
	span := p.field(p.start, end, true)
	switch {
	case p.col < len(g.Columns):
		g.Columns[p.col][g.Rows] = span
	case p.col > cells.MaxColumns:
		return p.fail(int(p.start), p.col, cells.ErrTooWide)
	case len(bytes.TrimSpace(g.Field(span))) > 0:
		err := fmt.Errorf("the row has more fields than the header's %d%s", len(g.Columns), p.raggedHint())
		if err := p.reject(int(p.start), p.col, err); err != nil {
			return err
		}
	}
	return p.endField(end)
}

// addFaultyField passes a field whose quotes are wrong. If they span lines, nobody can say where its row ends.
func (p *parser) addFaultyField() error {
	start := int(p.start)
	end, err := p.fieldEnd(p.data, start)
	if end == len(p.data) && err == nil {
		err = errLastEscape
	}
	if !errors.Is(err, errStrayQuote) || end == len(p.data) || bytes.ContainsAny(p.data[start:end], "\r\n") {
		return p.fail(start, p.col, err)
	}
	if err := p.reject(start, p.col, err); err != nil {
		return err
	}
	return p.endField(int32(end))
}

func (p *parser) endField(end int32) error {
	p.start, p.col = end+1, p.col+1
	if p.data[end] == p.delimiter {
		return nil
	}
	if p.mayBreak && p.swallowsRows(p.data[p.rowStart:end]) {
		return p.fail(int(p.rowStart), len(p.Names), errSwallowed)
	}
	var err error
	if p.fault == nil {
		err = p.endRow(int(end))
	}
	if p.fault != nil {
		err = p.grid.Chunk.SetAside(p.data[p.rowStart:end], p.fault)
		p.fault = nil
	}
	p.rowStart, p.col = p.start, 0
	return err
}

func (p *parser) raggedHint() string {
	hint := fmt.Sprintf("; a value that holds %q must be in quotes, "+
		"and --delimiter and --skip-rows correct the layout", p.delimiter)
	if p.position == belowHeader { // R leaves out the name of the first column
		hint += fmt.Sprintf("; if the header lacks a name, use --no-header --skip-rows %d", p.Header)
	}
	return hint
}

func (p *parser) endRow(end int) error {
	g, start := p.grid, int(p.rowStart)
	fields := min(p.col, len(g.Columns))
	for _, spans := range g.Columns[fields:] {
		spans[g.Rows] = cells.Span{}
	}
	empty := !slices.ContainsFunc(g.Columns, func(spans []cells.Span) bool { return !spans[g.Rows].IsNull() })
	if p.verbatim && start == end {
		empty = len(g.Columns) != 1 || p.endsNoRow(end)
	}
	if empty && !p.keepsEmptyRow(end) {
		return nil
	}
	role := roleData
	if p.position != amongRows || end >= p.footer || fields < p.required || p.sieve.catches(g, g.Rows) {
		role = p.roleOf(g.Rows, end)
	}
	switch {
	case role == roleHeader && (p.namesValues || p.summaries == Skip):
		g.Chunk.Skipped.Headers.Add(g.Chunk, start)
		p.position = belowHeader
		return nil
	case role != roleData && role != roleOtherHeader && p.summaries == Skip:
		g.Chunk.Skipped.Summaries.Add(g.Chunk, start)
		p.belowTotals = p.belowTotals || role == roleTotals
		return nil
	case role == roleOtherHeader: // setting it aside would put the values below it in the wrong columns
		return p.fail(start, len(g.Names), role.refusal(g.Chunk.LineAt(start)))
	case fields < p.required && !p.padRows:
		return p.reject(start, fields, p.shortRow(end, role))
	case role != roleData:
		return p.reject(start, len(g.Names), role.refusal(g.Chunk.LineAt(start)))
	}
	g.Starts[g.Rows], g.Ends[g.Rows] = p.rowStart, int32(end)
	p.position, p.belowTotals = amongRows, false
	if g.Rows++; g.Rows == len(g.Starts) {
		return g.Flush(p.use)
	}
	return nil
}

// endsNoRow knows the second half of a CRLF, and the line break that was added to the last chunk.
func (p *parser) endsNoRow(end int) bool {
	added := p.grid.Chunk.Last && end == len(p.data)-1
	return int(p.rowStart) == end && (added || end > 0 && string(p.data[end-1:end+1]) == "\r\n")
}

// keepsEmptyRow reports whether an empty row is loaded. One that is as wide as the header
// is counted otherwise, since that is how databases write a row of NULLs.
func (p *parser) keepsEmptyRow(end int) bool {
	if p.endsNoRow(end) {
		return false
	}
	if p.col == len(p.Names) {
		// \N says NULL outright.
		if p.keepEmpty || p.escape != 0 && bytes.IndexByte(p.data[p.rowStart:end], p.escape) >= 0 {
			return true
		}
		p.grid.Chunk.Skipped.Empty.Add(p.grid.Chunk, int(p.rowStart))
	}
	if !p.doubleSpaced {
		p.position = belowGap
	}
	return false
}

func (p *parser) shortRow(end int, role role) error {
	hint := "--pad-rows fills the rest with NULL"
	if role != roleData {
		hint = fmt.Sprintf("if it is %s, --summary-rows skip leaves it out; if not, %s", role, hint)
	}
	return fmt.Errorf("the row ends after %d of the header's %d fields: %s; %s",
		p.col, p.required, scalar.Quote(p.data[p.rowStart:end]), hint)
}

// reject marks the current row as malformed if the chunk sets such rows aside, and fails otherwise.
func (p *parser) reject(offset, col int, err error) error {
	if p.grid.Chunk.SetAside == nil {
		return p.fail(offset, col, err)
	}
	if p.fault == nil {
		p.fault = p.locate(offset, col, err)
	}
	return nil
}

func (p *parser) fail(offset, col int, err error) error {
	return p.grid.FlushBefore(p.locate(offset, col, err), p.use)
}

func (p *parser) locate(offset, col int, err error) *cells.Error {
	fault := p.grid.Chunk.Errorf(offset, "%w", p.withEscapeHint(err, p.data[p.rowStart:afterLine(p.data, offset)]))
	if col < len(p.Names) {
		fault.Column = p.Names[col]
	}
	return fault
}

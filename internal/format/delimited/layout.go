package delimited

import (
	"bytes"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/format/spelling"
)

// Options overrides what [Detect] would find out.
type Options struct {
	Delimiter byte
	NoQuotes  bool
	Escape    byte // a quote confirms that every quote is meant as one
	SkipRows  *int // lines above the header
	NoHeader  bool
	Summaries Summaries
	KeepEmpty bool // an empty row as wide as the header is a row of NULLs
	PadRows   bool // a short row ends in NULLs
	// Nulls are the texts that the caller will take for NULL. With NoQuotes they are the only
	// way to write it: blanks stay, and an empty field is an empty string.
	Nulls []string
}

// Layout is how a file is laid out.
type Layout struct {
	dialect
	// Names is the header, where a column may have no name. It is empty if the file is.
	Names []string
	// Offset is where the rows start.
	Offset int
	// Header is the header's line, and Titles the number of rows with text that were found above it.
	Header int64
	Titles int

	// What the user has said.
	hasHeader, trustQuotes, keepEmpty, padRows, verbatim bool
	summaries                                            Summaries
	nulls                                                []string

	// What the first rows have shown.
	required        int  // fields in each row
	quotesAll       bool // so that "" is the only way to write NULL
	kinds           []kind
	namesValues     bool // so that a row that repeats the header cannot be data
	doubleSpaced    bool
	continues       bool  // another file, which has the header
	digitColumns    []int // those of values that are written in digits
	wordlessColumns []int // those of them in which few values start with a letter, as NA and €5 do
	totals          totals
}

// IsSure reports whether the header stands above numbers or dates, so that it cannot be a row.
func (l *Layout) IsSure() bool { return l.namesValues }

// NextPart finds the layout of a file that goes on from l's, and has no header of its own.
// It returns false if the columns of the two differ in number or in kind.
func (l *Layout) NextPart(head []byte, whole bool) (*Layout, bool) {
	if whole {
		head = trimEndMark(head)
	}
	next := *l
	next.Offset, next.Header, next.Titles, next.continues = 0, 0, 0, true
	s := scratchPool.Get().(*scratch)
	defer scratchPool.Put(s)
	rows := next.firstRecords(s, head, 0, whole)
	if len(rows) == 0 || len(rows[0].fields) < l.required && !l.padRows || rows[0].extent() > len(l.Names) {
		return nil, false
	}
	next.study(rows, whole && next.isBlankFrom(head, rows[len(rows)-1].end))
	return &next, slices.EqualFunc(l.kinds, next.kinds, func(a, b kind) bool {
		return a == absent || b == absent || a.isValue() == b.isValue()
	})
}

// firstRecords is [dialect.records] with the kinds of their fields.
func (l *Layout) firstRecords(s *scratch, head []byte, at int, whole bool) []record {
	records := l.records(s, head, at, whole)
	l.doubleSpaced = isDoubleSpaced(records)
	kinds := s.kinds[:0]
	for i := range records {
		r, from := &records[i], len(kinds)
		kinds = appendKinds(kinds, r.fields)
		r.kinds, r.afterGap = slices.Clip(kinds[from:]), r.afterGap && !l.doubleSpaced
	}
	return records
}

func (l *Layout) isBlankFrom(head []byte, at int) bool {
	return len(bytes.TrimLeft(head[at:], " \t\r\n"+string(l.delimiter))) == 0
}

// Delimiter returns what separates the fields.
func (l *Layout) Delimiter() byte { return l.delimiter }

// ErrShortHead asks for more of the file.
var ErrShortHead = errors.New("the header does not end")

// Detect finds the layout of a file that starts with head, which may be the whole of it.
func Detect(file string, head []byte, whole bool, opts Options) (*Layout, error) {
	if whole {
		head = trimEndMark(head)
	}
	d := detector{Options: opts, top: &cells.Chunk{File: file, Data: head, Line: 1}, whole: whole}
	d.scratch = scratchPool.Get().(*scratch)
	defer scratchPool.Put(d.scratch)
	d.skipLines()
	l := &Layout{
		dialect: d.dialect(), Offset: len(head), hasHeader: !opts.NoHeader, trustQuotes: opts.Escape != 0,
		summaries: opts.Summaries, keepEmpty: opts.KeepEmpty, padRows: opts.PadRows, nulls: opts.Nulls,
		verbatim: opts.NoQuotes && len(opts.Nulls) > 0,
	}
	records := l.firstRecords(d.scratch, head, d.start, whole)
	if len(records) == 0 && !whole {
		return nil, ErrShortHead
	}
	if len(records) == 0 {
		return l, nil
	}
	if opts.SkipRows == nil && !opts.NoHeader && isText(head[:records[0].end]) {
		var err error
		if l.Titles, err = d.findHeader(records, l.delimiter); err != nil {
			return nil, err
		}
	}
	return l, d.readHeader(l, records[l.Titles], records[l.Titles+1:])
}

func isText(line []byte) bool { return bytes.IndexByte(line, 0) < 0 }

// trimEndMark drops the Ctrl-Z with which DOS ends a file.
func trimEndMark(data []byte) []byte {
	if text := bytes.TrimRight(data, "\r\n"); bytes.HasSuffix(text, []byte{0x1a}) {
		return bytes.TrimRight(text, "\x1a")
	}
	return data
}

// withDelimiter returns the dialect that the options ask for.
func (o Options) withDelimiter(delimiter byte) dialect {
	d := dialect{delimiter: delimiter, quotes: !o.NoQuotes}
	if o.Escape != '"' {
		d.escape = o.Escape
	}
	return d
}

type detector struct {
	Options
	top     *cells.Chunk
	whole   bool
	start   int
	scratch *scratch
}

// skipLines passes the lines that the user counted, or the one with which Excel names the delimiter.
func (d *detector) skipLines() {
	head := d.top.Data
	end := afterLine(head, 0)
	line := bytes.Trim(head[:end], "\"\r\n")
	if len(line) == len("sep=,") && bytes.HasPrefix(line, []byte("sep=")) {
		if d.Delimiter == 0 {
			d.Delimiter = line[len("sep=")]
		}
		d.start = end
	}
	if d.SkipRows != nil && *d.SkipRows > 0 {
		d.start = 0
		for n := *d.SkipRows; n > 0 && d.start < len(head); n-- {
			d.start = afterLine(head, d.start)
		}
	}
}

// dialect picks the delimiter that gives the most rows the same width. Commas
// lose a tie, because they also occur in numbers and prose.
func (d *detector) dialect() dialect {
	best, bestScore := d.withDelimiter(','), 0
	if d.Delimiter != 0 {
		best.delimiter = d.Delimiter
		return best
	}
	delimiters := slices.DeleteFunc([]byte{'\t', ';', '|', ',', '\x01'}, func(c byte) bool {
		return bytes.IndexByte(d.top.Data, c) < 0
	})
	if string(delimiters) == "," { // which needs no score to win
		delimiters = nil
	}
	for _, delimiter := range delimiters {
		candidate := d.withDelimiter(delimiter)
		records := candidate.records(d.scratch, d.top.Data, d.start, d.whole)
		if len(records) > 0 && errors.Is(records[0].err, cells.ErrTooWide) {
			return candidate
		}
		width, score := usualWidth(records)
		if score *= 2; width < 2 {
			score = 0
		}
		// A header that it splits counts for a little, even if no row agrees.
		if len(records) > 0 && len(records[0].fields) > 1 {
			score++
		}
		if score > bestScore {
			best, bestScore = candidate, score
		}
	}
	if best.delimiter == ',' && !d.NoHeader && d.hasDecimalCommasAlone() {
		best.delimiter = ';'
	}
	return best
}

// hasDecimalCommasAlone recognises one column saved with semicolons, of which there is then none to see.
func (d *detector) hasDecimalCommasAlone() bool {
	semicolons := d.withDelimiter(';')
	if first := semicolons.record(d.top.Data, d.start, nil); bytes.IndexByte(first.fields[0], ',') >= 0 {
		return false // without a look at the other rows
	}
	records := semicolons.records(d.scratch, d.top.Data, d.start, d.whole)
	if len(records) < 2 || len(records[0].fields) > 1 || bytes.IndexByte(records[0].fields[0], ',') >= 0 {
		return false
	}
	found := false
	for _, r := range records[1:] {
		if len(r.fields) > 1 || !spelling.IsTyped(r.fields[0]) {
			return false
		}
		found = found || !r.allQuoted && bytes.IndexByte(r.fields[0], ',') >= 0
	}
	return found
}

func (d *detector) readHeader(l *Layout, header record, rows []record) error {
	line := d.top.Data[header.start:header.end]
	switch {
	case !isText(line):
		return d.top.Errorf(header.start, "the file is not text, or is UTF-16 without a byte-order mark, which needs --encoding utf-16le or utf-16be")
	case errors.Is(header.err, errStrayQuote) && bytes.Contains(line, []byte(`" "`)):
		return d.top.Errorf(header.start, "%w; if blanks part the fields, add --delimiter ' '", header.err)
	case header.err != nil:
		return d.top.Errorf(header.start, "%w", l.withEscapeHint(header.err, line))
	case len(line) > cells.MaxFieldSize:
		return d.top.Errorf(header.start, "the header may hold at most %d MiB", cells.MaxFieldSize>>20)
	case !d.NoHeader && !utf8.Valid(line):
		return d.top.Errorf(header.start, "the header is not valid UTF-8; name the file's encoding, as in --encoding windows-1252")
	}
	l.Header, l.required = d.top.LineAt(header.start), header.extent()
	l.quotesAll = header.allQuoted && !slices.ContainsFunc(rows, func(r record) bool { return !r.allQuoted })
	l.Names = make([]string, len(header.fields))
	if d.NoHeader {
		rows = append([]record{header}, rows...)
		if d.PadRows {
			widest := slices.MaxFunc(rows, func(a, b record) int { return len(a.fields) - len(b.fields) })
			l.Names = make([]string, len(widest.fields))
		}
		l.Offset = d.start
	} else {
		for col, name := range header.fields {
			l.Names[col] = string(bytes.TrimSpace(name))
		}
		l.Offset = header.end
	}
	end := header.end
	if len(rows) > 0 {
		end = rows[len(rows)-1].end
	}
	data := l.study(rows, d.whole && l.isBlankFrom(d.top.Data, end))
	l.namesValues = l.hasHeader && namesValues(header, data)
	if first, ok := l.rowsAfterFirstLine(line); ok && l.hasRoomForRow(first) {
		return d.top.Errorf(header.start, "%w", errSwallowed)
	}
	return nil
}

// study learns what a row of data is like from the first rows, which may be all. It returns those that it used,
// which take the place of rows.
func (l *Layout) study(rows []record, complete bool) (data []record) {
	data = rows[:0]
	for _, r := range rows {
		r = r.fitted(len(l.Names), l.nulls)
		if repeats, _ := l.matchHeader(r.fields); !repeats && r.err == nil {
			data = append(data, r)
		}
	}
	l.kinds = columnKinds(data, len(l.Names))
	l.digitColumns, l.wordlessColumns = nil, nil
	for col, kind := range l.kinds {
		if kind.isValue() && slices.ContainsFunc(data, func(r record) bool { return hasDigitAtAnEnd(r.fields[col]) }) {
			l.digitColumns = append(l.digitColumns, col)
		}
	}
	for _, col := range l.digitColumns {
		words := 0
		for i := range data {
			if startsWithWord(data[i].fields[col]) {
				words++
			}
		}
		if words <= 1+len(data)/20 {
			l.wordlessColumns = append(l.wordlessColumns, col)
		}
	}
	l.studyTotals(data, complete)
	return data
}

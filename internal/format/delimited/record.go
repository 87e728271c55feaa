package delimited

import (
	"bytes"
	"errors"
	"slices"
	"sync"

	"github.com/skeplake/skep/internal/format/cells"
)

// record is a row near the top of a file that has some text.
type record struct {
	fields     [][]byte
	kinds      []kind // of the fields, once the delimiter is known
	start, end int    // end is past the line break
	afterGap   bool   // an empty row precedes it
	allQuoted  bool
	err        error // with which the reading of its line ended
}

const mostRecords, mostFields = 200, 100_000

// scratch holds the first rows of most files, so that a load of many files does not allocate them for each.
type scratch struct {
	records [mostRecords]record
	fields  [40 * mostRecords][]byte
	kinds   [40 * mostRecords]kind
}

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

// records reads the first rows from data[at:]. Unless data is the whole file, a row at its end does not count.
// They are valid until s is used again.
func (d dialect) records(s *scratch, data []byte, at int, whole bool) []record {
	records, room := s.records[:0], s.fields[:0]
	var comments, fields, width int
	for gap := false; at < len(data) && len(records)-comments < mostRecords && fields < mostFields; {
		if cap(room) < width {
			room = make([][]byte, 0, width)
		}
		r := d.record(data, at, room)
		if !whole && !errors.Is(r.err, cells.ErrTooWide) && (r.end == len(data) || errors.Is(r.err, errOpenQuote)) {
			break
		}
		r.afterGap = gap
		at, gap = r.end, r.extent() == 0 && r.err == nil
		if gap {
			continue
		}
		if comments == len(records) && bytes.HasPrefix(r.fields[0], []byte{'#'}) {
			comments++ // scientific data may start with hundreds
		}
		width = len(r.fields)
		room, r.fields = r.fields[width:], slices.Clip(r.fields)
		records, fields = append(records, r), fields+width
	}
	return records
}

// without returns the rows that drop does not accept, and copies them only if it accepts some.
func without(rows []record, drop func(record) bool) []record {
	if !slices.ContainsFunc(rows, drop) {
		return rows
	}
	return slices.DeleteFunc(slices.Clone(rows), drop)
}

// record reads the row at data[at], and appends its fields to room, which is empty.
func (d dialect) record(data []byte, at int, room [][]byte) record {
	r := record{start: at, allQuoted: true, fields: room}
	for {
		if end, ok := d.bareFieldEnd(data, at); ok && len(r.fields) < cells.MaxColumns {
			r.fields, r.allQuoted, at = append(r.fields, data[at:end]), false, end+1
			continue
		}
		end, err := d.fieldEnd(data, at)
		if len(r.fields) == cells.MaxColumns {
			err = cells.ErrTooWide
		}
		if err != nil {
			// A title may have quotes of any kind, so take the line as one field.
			r.end, r.err = afterLine(data, at), err
			r.fields = [][]byte{data[r.start:r.end]}
			return r
		}
		from, to, quoted := d.content(data, at, end)
		field := data[from:to]
		if !quoted && d.isEscapedNull(field) {
			field = nil
		} else if d.needsUnescaping(field, quoted) {
			field = d.appendUnescaped(nil, field, quoted)
		}
		last := end == len(data) || data[end] != d.delimiter
		r.fields, r.allQuoted = append(r.fields, field), r.allQuoted && quoted
		if at = end + 1; last {
			r.end = afterLine(data, end)
			return r
		}
	}
}

// bareFieldEnd returns the end of the field at data[at], if a delimiter follows it and it has nothing to trim or unescape.
func (d dialect) bareFieldEnd(data []byte, at int) (end int, ok bool) {
	if d.escape != 0 || at == len(data) || data[at] <= '"' { // as blanks are
		return 0, false
	}
	end = d.nextSeparator(data, at)
	return end, end < len(data) && data[end] == d.delimiter && (end == at || data[end-1] > ' ')
}

// afterLine returns the offset past the next line break.
func afterLine(data []byte, at int) int {
	if at < len(data) && data[at] == '\n' {
		return at + 1
	}
	next := bytes.IndexAny(data[at:], "\r\n")
	if next < 0 {
		return len(data)
	}
	if at += next; bytes.HasPrefix(data[at:], []byte("\r\n")) {
		return at + 2
	}
	return at + 1
}

// field returns "" beyond the last.
func (r *record) field(col int) []byte {
	if col < len(r.fields) {
		return r.fields[col]
	}
	return nil
}

// kind returns absent beyond the last field.
func (r *record) kind(col int) kind {
	if col < len(r.kinds) {
		return r.kinds[col]
	}
	return absent
}

func (r record) filled() (n int) {
	for _, field := range r.fields {
		if hasText(field) {
			n++
		}
	}
	return n
}

// isTitle reports whether r has text in one field only.
func (r record) isTitle() bool { return r.filled() == 1 && r.err == nil }

// fitted returns r with exactly so many fields, and with the texts that mean NULL left out.
func (r record) fitted(width int, nulls []string) record {
	if len(r.fields) == width && len(nulls) == 0 {
		return r
	}
	fields, kinds := make([][]byte, width), make([]kind, width)
	for col := range fields {
		if !slices.Contains(nulls, string(r.field(col))) {
			fields[col], kinds[col] = r.field(col), r.kind(col)
		}
	}
	r.fields, r.kinds = fields, kinds
	return r
}

// extent is the number of fields up to the last with text.
func (r record) extent() int {
	n := len(r.fields)
	for n > 0 && len(r.fields[n-1]) == 0 {
		n--
	}
	return n
}

func (r record) isComment() bool {
	first := r.fields[0]
	return bytes.HasPrefix(first, []byte("# ")) || bytes.HasPrefix(first, []byte("//")) || bytes.HasPrefix(first, []byte("```"))
}

// usualWidth returns the commonest number of fields, the larger in a tie, and how many records have it.
// A short table below an empty line counts for more than a longer preamble.
func usualWidth(records []record) (width, count int) {
	counts := map[int]int{}
	for _, r := range records {
		if len(records) > 1 && (r.isComment() || len(r.fields) == 1 && bytes.HasPrefix(r.fields[0], []byte{'#'})) {
			continue
		}
		n := len(r.fields)
		if counts[n]++; counts[n] > count || counts[n] == count && n > width {
			width, count = n, counts[n]
		}
	}
	if last := lastBlock(records); len(last) > 1 && len(last[0].fields) > width {
		isValue := func(field []byte) bool { return kindOf(field).isValue() }
		isOtherWidth := func(r record) bool { return len(r.fields) != len(last[0].fields) }
		if slices.ContainsFunc(last[1].fields, isValue) && !slices.ContainsFunc(last, isOtherWidth) {
			return len(last[0].fields), len(last)
		}
	}
	return width, count
}

// lastBlock returns the records below the last empty line.
func lastBlock(records []record) []record {
	at := len(records) - 1
	for at > 0 && !records[at].afterGap {
		at--
	}
	return records[max(at, 0):]
}

// isDoubleSpaced reports whether an empty line follows every row, so that it parts nothing.
func isDoubleSpaced(records []record) bool {
	const fewest = 3
	return len(records) >= fewest && !slices.ContainsFunc(records[1:], func(r record) bool { return !r.afterGap })
}

package decode

import (
	"errors"
	"fmt"
	"io"
	"math/bits"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/parquet-go/parquet-go/format"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/format/columnar"
)

// stepRows is how many rows are decoded at a time, so that scratch data stays in the cache.
const stepRows = 8192

// cursor decodes one column chunk, a batch at a time.
type cursor struct {
	field      *field
	want       arrow.DataType // nil if only the levels are wanted
	options    columnar.Options
	width      int // of a decoded value; see [element.width]
	pages      pageReader
	dictionary *dictionary
	group      *rowGroup
	done       int64     // rows that fill has delivered
	counted    int64     // what the group knows it to hold
	spilled    io.Reader // the remaining rows, once they are in a spill file

	budget       int // a batch ends early once its byte arrays, or all of a nested leaf, take this much
	textPerRow   int // a guess, to size the next batch's buffer
	levelsPerRow int // the same for a nested leaf
	slotSize     int // about what a nested leaf takes for a pair of levels, with its value but for any text
	excess       int // what it takes beyond the budget, to finish a row
	allExcess    *atomic.Int64

	page        *page
	left        int // values in page, NULLs and empty lists included
	longest     int // no value of the page is longer; 0 if all of them together fit budget
	repetitions hybrid
	definitions hybrid
	encoded     []byte  // the page's values
	decoder     decoder // nil until needed: a page of NULLs may have no values section
	decodedRows int64   // of a nested leaf

	pending         arrow.Array
	consumed        int    // slots of pending
	ready           int    // rows of pending that are not consumed
	levels, untaken levels // of pending, and of those rows
}

func newCursor(leaf *node, pages pageReader, group *rowGroup, limits limits) *cursor {
	c := &cursor{field: leaf.field, want: leaf.want, width: leaf.field.width(), pages: pages, group: group}
	c.textPerRow = int(min(pages.chunk.decodedSize()/group.rows, limits.batch)) + 1
	if c.want == nil {
		c.width = 1
	}
	if c.isNested() {
		c.slotSize = 2 + max(c.width, column.Width(c.want), 4) + leaf.nullBytes
		c.levelsPerRow = int(min((pages.chunk.values-1)/group.rows, limits.batch/int64(c.slotSize))) + 1
	}
	return c
}

func (c *cursor) isNested() bool { return c.field.parent != nil }

// rowSize is a guess at what a row takes of the budget.
func (c *cursor) rowSize() int {
	if !c.isNested() {
		return c.textPerRow
	}
	size := c.levelsPerRow * c.slotSize
	if c.width == 0 {
		size += c.textPerRow
	}
	return size
}

// fill decodes from 1 to rows rows, to be handed out by take.
func (c *cursor) fill(rows int) (err error) {
	defer c.explain(&err)
	defer ErrCorrupt.Recover(&err)
	c.levels.release()
	var out *values
	if c.spilled != nil {
		out, err = readValues(c.spilled, c.width)
	} else {
		out, err = c.decode(rows)
	}
	if err != nil {
		return err
	}
	c.levels, c.untaken = out.levels, out.levels
	if c.want != nil {
		if c.pending, err = c.field.toArray(out, c.want, c.options); err != nil {
			return c.levels.locate(err, c.field)
		}
	}
	c.ready = out.rows
	c.done += int64(out.rows)
	return nil
}

func (c *cursor) explain(err *error) {
	if *err != nil {
		*err = explain(c.field.locate(*err), c.field.column(), c.group.firstRow+c.done)
	}
}

// explain adds the column, and the row if it is known, to the error of some rows that start at first.
func explain(err error, in *field, first int64) error {
	if rowErr, ok := errors.AsType[*column.RowError](err); ok {
		return fmt.Errorf("row %d, column %s: %w", first+int64(rowErr.Row)+1, in.Name, rowErr.Err)
	}
	return fmt.Errorf("column %s: %w", in.Name, err)
}

// take hands over the next rows. Their levels are lent until the next fill.
func (c *cursor) take(rows int) (arr arrow.Array, taken levels) {
	c.ready -= rows
	slots := rows
	switch {
	case c.ready == 0:
		taken = c.untaken
	case c.isNested():
		taken, c.untaken = c.untaken.cut(rows)
		slots = taken.count(c.field.present, c.field.defined+1)
	}
	switch {
	case c.pending == nil:
	case c.ready > 0:
		arr = array.NewSlice(c.pending, int64(c.consumed), int64(c.consumed+slots))
		c.consumed += slots
	case c.consumed > 0:
		arr = array.NewSlice(c.pending, int64(c.consumed), int64(c.pending.Len()))
		c.pending.Release()
		c.pending, c.consumed = nil, 0
	default:
		arr, c.pending = c.pending, nil
	}
	return arr, taken
}

func (c *cursor) decode(rows int) (*values, error) {
	if c.isNested() {
		return c.decodeNested(rows)
	}
	out := newValues(c.width, rows, min(rows*c.textPerRow, c.budget))
	if c.field.defined > 0 {
		out.valid = allocate((rows + 7) / 8)
	}
	done := 0
	for done < rows && (out.width > 0 || len(out.data) < c.budget) {
		for c.left == 0 {
			if err := c.nextPage(); err != nil {
				return nil, err
			}
		}
		n := min(rows-done, c.left, c.safeStep(c.budget-len(out.data)))
		if err := c.decodeStep(out, done, n); err != nil {
			return nil, err
		}
		done, c.left = done+n, c.left-n
	}
	out.spread(done)
	out.rows = done
	c.textPerRow = len(out.data)/done + 1
	return out, nil
}

// safeStep is how many rows are sure to fit in room bytes, plus one.
func (c *cursor) safeStep(room int) int {
	if c.longest == 0 {
		return stepRows
	}
	return min(stepRows, room/c.longest+1)
}

// findLongest sets c.longest for a new page.
func (c *cursor) findLongest() error {
	c.longest = 0
	note := func(size int) { c.longest = max(c.longest, size) }
	switch p := c.page; {
	case c.width > 0:
	case usesDictionary(p.encoding) && c.dictionary != nil:
		note(c.dictionary.longest)
	case p.encoding == format.DeltaByteArray:
		note(len(c.encoded))
	case p.file != nil:
		return p.largeValues().eachSize(p.count, note)
	case len(c.encoded) <= c.budget:
	case p.encoding == format.Plain:
		note(longestPlain(c.encoded))
	case p.encoding == format.DeltaLengthByteArray:
		note(longestDeltaLength(c.encoded))
	}
	return nil
}

func usesDictionary(encoding format.Encoding) bool {
	return encoding == format.RLEDictionary || encoding == plainDictionary
}

func (c *cursor) decodeStep(out *values, at, n int) error {
	if out.valid != nil {
		if err := c.definitions.readBits(out.valid, at, n); err != nil {
			return err
		}
		if n = bitutil.CountSetBits(out.valid, at, n); n == 0 {
			return nil
		}
	}
	return c.decodeValues(out, n)
}

// decodeValues adds the page's next n values that are not NULL.
func (c *cursor) decodeValues(out *values, n int) (err error) {
	switch {
	case c.decoder != nil:
	case c.page.file != nil:
		c.decoder = c.page.largeValues()
	case usesDictionary(c.page.encoding):
		c.decoder, err = newIndexes(c.dictionary, c.encoded)
	default:
		c.decoder, err = newDecoder(c.field.element, c.page.encoding, c.encoded)
	}
	if err != nil {
		return err
	}
	return c.decoder.decode(out, n)
}

func (c *cursor) nextPage() (err error) {
	c.page.release()
	if c.page, err = c.pages.next(); err != nil {
		return err
	}
	switch p := c.page; {
	case p.kind == format.DictionaryPage && c.dictionary != nil:
		return corruptf("it has two dictionaries")
	case p.kind == format.DictionaryPage && c.want != nil:
		c.dictionary, err = newDictionary(c.field.element, p)
		if err == nil && !c.isNested() && arrow.IsBaseBinary(c.field.Stored.ID()) {
			err = c.dictionary.share(c.group.rows, c.pages.chunk.decodedSize())
		}
	case p.holdsRows() && p.count > 0:
		c.left, c.decoder = p.count, nil
		if err = c.splitLevels(p); err == nil {
			err = c.findLongest()
		}
	}
	return err
}

// splitLevels separates the page's levels from its values.
func (c *cursor) splitLevels(p *page) (err error) {
	repetitionWidth, definitionWidth := bits.Len8(c.field.lists), bits.Len8(c.field.defined)
	if p.file != nil {
		if err := p.loadLevels(repetitionWidth, definitionWidth); err != nil {
			return err
		}
	}
	if p.kind == format.DataPageV2 {
		end := p.repetitionSize + p.definitionSize
		c.repetitions = hybrid{width: repetitionWidth, data: p.body[:p.repetitionSize]}
		c.definitions = hybrid{width: definitionWidth, data: p.body[p.repetitionSize:end]}
		c.encoded = p.body[end:]
		return nil
	}
	if c.repetitions, c.encoded, err = p.cutLevels(p.body, p.repetitionEncoding, repetitionWidth); err != nil {
		return err
	}
	c.definitions, c.encoded, err = p.cutLevels(c.encoded, p.definitionEncoding, definitionWidth)
	return err
}

// cutLevels splits one kind of levels off the start of data, in a version 1 page. Those of width 0 are not stored.
func (p *page) cutLevels(data []byte, encoding format.Encoding, width int) (levels hybrid, rest []byte, err error) {
	levels.width = width
	switch size := (p.count*width + 7) / 8; {
	case width == 0:
		return levels, data, nil
	case encoding == format.RLE:
		levels.data, rest, err = cutSized(data)
		return levels, rest, err
	case encoding == format.BitPacked && size <= len(data):
		// This retired encoding starts with the top bit, both of a byte and of a value.
		levels.packed, levels.left = make([]byte, size, size+padding), p.count
		for i := range p.count * width {
			bitutil.SetBitTo(levels.packed, i+width-1-2*(i%width), bit(data, i^7) == 1)
		}
		return levels, data[size:], nil
	default:
		return levels, nil, corruptf("the page at byte %d has malformed levels", p.offset)
	}
}

// held is the bytes of the column's pages and dictionary that are in memory.
func (c *cursor) held() int64 {
	size := c.pages.held(c.page)
	if c.dictionary != nil {
		size += int64(len(c.dictionary.data) + 4*len(c.dictionary.offsets))
		if shared := c.dictionary.shared; shared != nil {
			size += column.ArraySize(shared)
		}
	}
	return size
}

func (c *cursor) releasePages() {
	c.page.release()
	c.dictionary.release()
	c.pages.close()
	c.page, c.dictionary = nil, nil
	c.repetitions, c.definitions, c.encoded, c.decoder = hybrid{}, hybrid{}, nil, nil // they point into the page
}

func (c *cursor) close() {
	if c.pending != nil {
		c.pending.Release()
	}
	c.levels.release()
	c.releasePages()
}

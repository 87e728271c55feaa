package dataset

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/format/delimited"
	"github.com/skeplake/skep/internal/format/jsonrows"
	"github.com/skeplake/skep/internal/format/spelling"
	"github.com/skeplake/skep/internal/format/unpack"
	"github.com/skeplake/skep/internal/source"
)

// grammar is how CSV or JSON is cut into chunks and split into fields.
type grammar interface {
	Cut(data []byte, first bool) int
	Parse(chunk *cells.Chunk, maxRows int, use func(*cells.Grid) error) error
}

// textLayout is what the top of a text file says about the rest.
type textLayout struct {
	grammar
	offset, lines int64       // above the first row
	titles        cells.Tally // with the line of the header
	delimiter     byte
}

// sampleText finds the layout, and profiles the first chunk.
func (f *file) sampleText(content io.Reader, size int) error {
	text := unpack.UTF8(content, f.encoding)
	room := f.pool.Allocate(size + bytes.MinRead)
	defer f.pool.Free(room)
	head := bytes.NewBuffer(room[:0])
	for want := size; ; want = min(4*want, cells.MaxFieldSize+size) {
		if _, err := head.ReadFrom(io.LimitReader(text, int64(want-head.Len()))); err != nil {
			return err
		}
		err := f.detect(head.Bytes(), head.Len() < want)
		if err == nil {
			break
		}
		if !errors.Is(err, delimited.ErrShortHead) && !errors.Is(err, jsonrows.ErrShortHead) {
			return err
		}
		if want > cells.MaxFieldSize {
			return &cells.Error{Place: cells.Place{File: f.Name, Line: 1}, Err: fmt.Errorf("%w within %d MiB", err, cells.MaxFieldSize>>20)}
		}
	}
	chunks, err := f.split(io.MultiReader(head, text), size)
	if err != nil {
		return err
	}
	chunk, err := chunks.Next()
	if err != nil {
		return err
	}
	f.surveyed = chunk.Last
	found, err := f.profile(chunk)
	if err != nil {
		return err
	}
	return f.absorb(found)
}

func (f *file) detect(head []byte, whole bool) error {
	if f.format == 0 {
		if err := unpack.RefuseDocument(head); err != nil {
			return err
		}
	}
	if f.format == formatJSON || f.format == 0 && f.seemsJSON(head) {
		return f.detectJSON(head, whole)
	}
	f.format = formatCSV
	layout, err := f.detectCSV(head, whole)
	if err != nil {
		return err
	}
	f.text = textLayout{
		grammar: layout, offset: int64(layout.Offset), lines: cells.CountLines(head[:layout.Offset]),
		titles: cells.Tally{Count: int64(layout.Titles), FirstLine: layout.Header}, delimiter: layout.Delimiter(),
	}
	for _, header := range layout.Names {
		f.columns = append(f.columns, &fileColumn{header: header, line: layout.Header})
	}
	return nil
}

// seemsJSON also knows JSON under the name of CSV, which is often a server's error message.
func (f *file) seemsJSON(head []byte) bool {
	named := f.namedFormat()
	if named == formatJSON || !jsonrows.Is(head) {
		return named == formatJSON
	}
	line, _, _ := bytes.Cut(bytes.TrimSpace(head), []byte{'\n'})
	return named == 0 || json.Valid(line) || json.Valid(head)
}

func (f *file) detectJSON(head []byte, whole bool) error {
	f.format, f.text.grammar, f.byHeader = formatJSON, jsonrows.Detect(head), map[string]int{}
	switch {
	case f.isUnwrapped():
		f.text.grammar = jsonrows.Detect([]byte("[")) // as [jsonrows.RowsAt] gives the rows
	case f.rowsAt == "" && f.extension() != "jsonl" && f.extension() != "ndjson": // whose names say that each line is a row
		return jsonrows.RefuseEnvelope(head, whole, f.isColumn)
	}
	return nil
}

// isColumn reports whether the table that the rows are for has a column for a key.
func (d *Dataset) isColumn(key string) bool {
	return slices.ContainsFunc(d.tableColumns, func(name string) bool { return looseName(name) == looseName(key) })
}

// isUnwrapped reports whether the rows are taken out of an envelope.
func (f *file) isUnwrapped() bool { return f.format == formatJSON && f.rowsAt != "" && f.rowsAt != "." }

func (f *file) detectCSV(head []byte, whole bool) (*delimited.Layout, error) {
	if f.continues == nil {
		return delimited.Detect(f.Name, head, whole, f.csv)
	}
	first, _ := f.continues.csvLayout()
	if layout, ok := first.NextPart(head, whole); ok {
		return layout, nil
	}
	return nil, fmt.Errorf("%w; nor are its columns those of %s", f.noHeader, cells.Printable(f.continues.Name))
}

// split cuts the rows of the decoded text into chunks.
func (f *file) split(text io.Reader, size int) (*cells.Splitter, error) {
	if _, err := io.CopyN(io.Discard, text, f.text.offset); err != nil {
		return nil, err
	}
	if f.isUnwrapped() {
		text = jsonrows.RowsAt(text, f.rowsAt)
	}
	return &cells.Splitter{File: f.Name, Reader: text, Cut: f.text.Cut, Size: size, Pool: f.pool, Lines: f.text.lines}, nil
}

// chunks reads the file from its first row. The caller calls done afterwards.
func (f *file) chunks(data *source.File) (_ *cells.Splitter, done func(), err error) {
	content, err := unpack.Decompress(f.Name, data.Stream(source.WholeFile))
	if err != nil {
		return nil, nil, data.Fault(err)
	}
	// Wide rows get larger chunks, so that a batch is still worth its columns.
	size := min(max(cells.ChunkSize, len(f.columns)<<10), 4*cells.ChunkSize)
	chunks, err := f.split(unpack.UTF8(content, f.encoding), size)
	if err != nil {
		content.Close()
		return nil, nil, data.Fault(err)
	}
	return chunks, content.Close, nil
}

// tokenFootprint is about what the objects and arrays within the rows of a chunk take while they are read.
func (f *file) tokenFootprint(chunk *cells.Chunk) int64 {
	if !slices.ContainsFunc(f.columns, (*fileColumn).isNested) {
		return 0
	}
	return 3 * int64(len(chunk.Data))
}

// parse passes on the grids of a chunk, which it releases. The rows will have width columns.
func (f *file) parse(chunk *cells.Chunk, width int, use func(*cells.Grid) error) error {
	defer chunk.Release()
	if f.maxErrors > 0 && chunk.SetAside == nil { // the stream will come to them
		chunk.SetAside = func([]byte, *cells.Error) error { return nil }
	}
	if f.encoding != nil {
		// A decoder puts this for bytes that the encoding does not have.
		if at := bytes.Index(chunk.Data, []byte("\ufffd")); at >= 0 {
			return chunk.Errorf(at, "the line is not valid in the encoding that --encoding names")
		}
	} else if chunk.Last && bytes.HasSuffix(chunk.Data, []byte("\ufffd")) {
		return chunk.Errorf(len(chunk.Data), "the last character is broken; is the file cut short?")
	}
	return f.text.Parse(chunk, cells.RowLimit(width), func(g *cells.Grid) error {
		f.clearNulls(g)
		if err := f.checkGrid(g); err != nil {
			return err
		}
		return use(g)
	})
}

func (f *file) clearNulls(g *cells.Grid) {
	if len(f.nulls) == 0 {
		return
	}
	for col, spans := range g.Columns {
		for row, span := range spans[:g.Rows] {
			if slices.Contains(f.nulls, string(g.Field(span))) {
				spans[row] = cells.Span{}
			}
		}
		if g.Strings != nil && g.Strings[col] {
			g.Strings[col] = jsonrows.HasStrings(g, col)
		}
	}
}

// profile returns what a chunk shows of its columns, in the order of its grids.
func (f *file) profile(chunk *cells.Chunk) (found []*fileColumn, err error) {
	width := 0
	if layout, ok := f.text.grammar.(*delimited.Layout); ok {
		width = len(layout.Names)
	}
	err = f.parse(chunk, width, func(g *cells.Grid) error {
		if g.Rows > 0 {
			f.hasRows.Store(true)
		}
		for col, header := range g.Names {
			if col == len(found) {
				found = append(found, &fileColumn{header: header, line: g.Place(max(g.FirstValue(col), 0), col).Line})
			}
			f.observeColumn(found[col], g, col)
			found[col].hasTwin = found[col].hasTwin || g.HasTwin(col)
		}
		return nil
	})
	f.skipped.add(chunk)
	return found, err
}

func (f *file) observeColumn(c *fileColumn, g *cells.Grid, col int) {
	if f.pins == nil && !g.HasNested(col) {
		c.profile.Observe(g, col)
		return
	}
	pin := f.pinOf(col, c.header)
	if _, holdsJSON := f.pins[pin]; holdsJSON && f.format == formatCSV {
		g, _ = jsonrows.FromText(g, col, func(*cells.Error) error { return nil }) // the stream will come to the fault
		col = 0
		defer g.Release()
	}
	f.observe(c, g, col, pin, 0)
}

// absorb adds the findings of the next chunk.
func (f *file) absorb(found []*fileColumn) error {
	for col, c := range found {
		if f.format == formatJSON {
			var known bool
			if col, known = f.byHeader[c.header]; !known {
				if len(f.columns) == cells.MaxColumns {
					return &cells.Error{Place: f.place(c), Err: cells.ErrTooWide}
				}
				col, f.columns = len(f.columns), append(f.columns, &fileColumn{header: c.header, line: c.line})
				f.byHeader[c.header] = col
			}
		}
		f.columns[col].absorb(c)
		if c.isNested() {
			f.prune(f.columns[col], f.pinOf(col, c.header))
		}
	}
	return nil
}

func (f *file) place(c *fileColumn) cells.Place {
	return cells.Place{File: f.Name, Line: c.line, Column: c.header}
}

// survey profiles every chunk of a text file that is larger than its sample.
func (f *file) survey(ctx context.Context, turns turns) error {
	if f.surveyed {
		return nil
	}
	data, err := f.open(ctx)
	if err != nil {
		return err
	}
	defer data.Close()
	chunks, done, err := f.chunks(data)
	if err != nil {
		return err
	}
	defer done()
	for _, c := range f.columns {
		c.profile, c.nesting = spelling.Profile{}, nesting{}
	}
	f.skipped.Skipped = cells.Skipped{}
	err = f.profileAll(ctx, chunks, turns)
	f.surveyed = err == nil
	if errors.Is(err, blobstore.ErrChanged) {
		return data.Fault(err)
	}
	return err
}

// profileAll profiles chunks in parallel, each in its turn, and absorbs the findings in order.
func (f *file) profileAll(ctx context.Context, chunks *cells.Splitter, turns turns) error {
	width := len(f.columns) // read now, because absorb adds to those of JSON
	var failed atomic.Bool
	previous := make(chan error, 1)
	previous <- nil
	for more := true; more && !failed.Load(); {
		turns.cores <- struct{}{}
		chunk, err := chunks.Next()
		var size int64
		if err == nil {
			size = chunk.Footprint(width)
			err = turns.memory.Acquire(ctx, size)
		}
		more = err == nil && !chunk.Last
		before, after := previous, make(chan error, 1)
		previous = after
		go func() {
			defer func() { <-turns.cores }()
			var found []*fileColumn
			if err == nil {
				found, err = f.profile(chunk)
				turns.memory.Release(size)
			}
			if err = cmp.Or(<-before, err, context.Cause(ctx)); err == nil {
				err = f.absorb(found)
			}
			failed.Store(err != nil)
			after <- err
		}()
	}
	return <-previous
}

package hivetext

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/format/javaregex"
	"github.com/skeplake/skep/internal/format/unpack"
)

const (
	waysOut   = "; skep load reads headers, quotes and other formats, and SET skep.lenient=true gives NULL as Hive does"
	orLenient = "; check the table's ROW FORMAT, or SET skep.lenient=true to read it as Hive does"
)

// Read streams a file, which may be compressed, as rows of schema. Fields go to
// columns by position, and the keys of JSON by name. A field that is missing, surplus or not of its column's
// type is an error that names the file, line and column; if lenient, it is NULL
// or dropped as in Hive. The caller closes r after releasing the stream.
func Read(ctx context.Context, name string, r io.Reader, format Format, schema *arrow.Schema, lenient bool) array.RecordReader {
	f := &file{Format: format, name: name, source: r, schema: schema, lenient: lenient}
	// A scan reads many files at once, each in a task, and the stream below always has one chunk under way.
	column.Reserve(ctx, unpack.Footprint+cells.UsualFootprint(schema.NumFields()))
	return column.Ordered(ctx, schema, column.OrderedOptions{Stop: f.close}, f.nextTask)
}

// pool serves all files, since a small one would not pay for a chunk of fresh memory.
var pool column.Pool

type file struct {
	Format
	name    string
	source  io.Reader
	schema  *arrow.Schema
	lenient bool
	nested  []bool // by column

	content *unpack.Content
	chunks  *cells.Splitter
}

func (f *file) close() {
	if f.content != nil {
		f.content.Close()
	}
}

// findNested notes which columns are nested, and refuses those that the format cannot hold.
func (f *file) findNested() error {
	for _, field := range f.schema.Fields() {
		t := column.TypeOf(field)
		if err := f.checkNesting(t); err != nil {
			return &cells.Error{Place: cells.Place{File: f.name, Column: field.Name}, Err: err}
		}
		f.nested = append(f.nested, t.IsNested())
	}
	return nil
}

// open starts to unpack the file, unless it is in a format that skep does not read.
func (f *file) open() (err error) {
	if f.serde == Regex {
		if err := f.checkGroups(); err != nil {
			return err
		}
	}
	source := bufio.NewReader(f.source)
	head, err := source.Peek(unpack.ForeignSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if err := unpack.RefuseForeign(f.name, head); err != nil && !unpack.Compressed(head) {
		return err
	}
	f.content, err = unpack.Decompress(f.name, source)
	return err
}

func (f *file) nextTask(ctx context.Context) (column.Task, error) {
	if f.chunks == nil {
		if err := f.findNested(); err != nil {
			return nil, err
		}
		if err := f.open(); err != nil {
			return nil, &cells.Error{Place: cells.Place{File: f.name}, Err: err}
		}
		f.chunks = &cells.Splitter{
			File: f.name, Reader: unpack.UTF8(f.content, f.encoding), Cut: f.cut, Size: cells.ChunkSize, Pool: &pool,
		}
	}
	chunk, err := f.chunks.Next()
	if err != nil {
		return nil, err
	}
	column.Reserve(ctx, chunk.Footprint(f.schema.NumFields()))
	return func(_ context.Context, emit func(arrow.Record) error) error {
		defer chunk.Release()
		return f.parse(chunk, func(g *cells.Grid) error {
			rec, err := f.record(g)
			if err != nil {
				return err
			}
			return emit(rec)
		})
	}, nil
}

func (f *file) record(g *cells.Grid) (arrow.Record, error) {
	if f.json != nil {
		return f.jsonRecord(g)
	}
	return g.Record(f.schema, func(col int) (arrow.Array, error) {
		arr, err := f.convert(g, col, f.schema.Field(col))
		return arr, g.Locate(col, err)
	})
}

// cut keeps back the lines that may turn out to be the footer.
func (f *file) cut(data []byte, _ bool) int {
	return dropLines(data[:cells.CutLines(data, false)], f.footer)
}

// dropLines returns the length of data without its last n lines.
func dropLines(data []byte, n int) int {
	for ; n > 0 && len(data) > 0; n-- {
		data = bytes.TrimSuffix(bytes.TrimSuffix(data, []byte{'\n'}), []byte{'\r'})
		data = data[:bytes.LastIndexAny(data, "\r\n")+1]
	}
	return len(data)
}

func (f *file) parse(chunk *cells.Chunk, use func(*cells.Grid) error) error {
	data := chunk.Data
	if chunk.Last {
		data = data[:dropLines(data, f.footer)]
	}
	names := column.Names(f.schema)
	if f.json != nil {
		names = []string{""} // the whole line
	}
	g := cells.NewGrid(chunk, names, min(cells.RowLimit(f.schema.NumFields()), len(data)))
	defer g.Release()
	s := splitter{Format: f.Format, grid: g, nested: f.nested}
	s.isPlain = f.json == nil && f.pattern == nil && f.serde != OpenCSV && len(f.delimiter) == 1 && len(names) > 0
	line := chunk.Line
	for start, end := range cells.Lines(data) {
		isHeader := line <= int64(f.header)
		line++
		if isHeader || f.json != nil && len(bytes.TrimSpace(data[start:end])) == 0 {
			continue
		}
		if err := f.addRow(&s, start, end); err != nil {
			return g.FlushBefore(err, use)
		}
		if g.Rows == len(g.Starts) {
			if err := g.Flush(use); err != nil {
				return err
			}
		}
	}
	return g.Flush(use)
}

func (f *file) addRow(s *splitter, start, end int) error {
	g := s.grid
	g.Starts[g.Rows], g.Ends[g.Rows] = int32(start), int32(end)
	if s.isPlain && s.storePlain(start, end) {
		g.Rows++
		return nil
	}
	if err := s.split(start, end); err != nil {
		if !f.lenient || errors.Is(err, javaregex.ErrTooCostly) {
			return g.Chunk.Errorf(start, "%w", err)
		}
		s.fields = nil
	}
	if len(s.fields) != len(g.Columns) && !f.lenient {
		return f.raggedRow(g, start, len(s.fields))
	}
	for col, spans := range g.Columns {
		spans[g.Rows] = cells.Span{}
		if col < len(s.fields) {
			spans[g.Rows] = s.fields[col]
		}
	}
	g.Rows++
	return nil
}

func (f *file) raggedRow(g *cells.Grid, start, fields int) error {
	problem := fmt.Sprintf("the line has more than the table's %d fields", len(g.Names))
	if fields < len(g.Names) {
		problem = fmt.Sprintf("the line ends after %d of the table's %d fields", fields, len(g.Names))
	}
	err := g.Chunk.Errorf(start, "%s, separated by %q%s", problem, f.delimiter, waysOut)
	if len(g.Names) > 0 {
		err.Column = g.Names[min(fields, len(g.Names)-1)]
	}
	return err
}

package dataset

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/conform"
	"github.com/skeplake/skep/internal/data/scalar"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/format/spelling"
)

// converter makes batches of the plan's schema from the rows of one file.
type converter struct {
	*Plan
	file    *filePlan
	sources []int // for each field, its feed in the file or -1
}

func (c *converter) findSources() {
	for field := range c.sources {
		c.sources[field] = -1
	}
	for i, f := range c.file.feeds {
		if f.output != nil {
			c.sources[f.output.field] = i
		}
	}
}

func (c *converter) fromGrid(g *cells.Grid) (arrow.Record, error) {
	columns := slices.Repeat([]int{-1}, len(c.file.feeds)) // for each feed, its column in the grid
	for col, header := range g.Names {
		i, known := col, true
		if c.file.format == formatJSON {
			i, known = c.file.byHeader[header]
		}
		if !known || c.file.feeds[i].output == nil && !c.file.feeds[i].holds(g, col) {
			return nil, ErrRevise
		}
		columns[i] = col
	}
	nulls := map[arrow.DataType]arrow.Array{} // shared, because most columns of sparse rows have no value
	return g.Record(c.schema, func(field int) (arrow.Array, error) {
		switch i := c.sources[field]; {
		case i >= 0 && columns[i] >= 0 && g.FirstValue(columns[i]) >= 0:
			return c.file.feeds[i].convert(g, columns[i])
		case i >= 0 && c.file.feeds[i].folder != nil:
			return c.file.feeds[i].repeatFolder(g.Rows)
		}
		dt := c.schema.Field(field).Type
		if arr, ok := nulls[dt]; ok {
			arr.Retain()
			return arr, nil
		}
		nulls[dt] = column.Nulls(dt, g.Rows)
		return nulls[dt], nil
	})
}

// convert parses a column of text. Only if it is not all plainly of its type can it contradict the plan.
func (f *feed) convert(g *cells.Grid, col int) (arrow.Array, error) {
	t, style := f.output.t, f.verdict.Style
	surprising := f.needsWatching(g, col)
	arr, err := g.Array(col, cells.Conversion{Type: t, Point: style.Mark, Parse: func(text []byte) (scalar.Value, error) {
		value, routine, err := spelling.Parse(text, t, style)
		surprising = surprising || !routine
		return value, err
	}})
	err = withEncodingHint(err)
	if surprising && !f.file.surveyed && !f.holds(g, col) {
		err = ErrRevise
	}
	if err != nil && arr != nil {
		arr.Release()
	}
	return arr, g.Locate(col, err)
}

// needsWatching reports whether even plain values could contradict the inferred type.
func (f *feed) needsWatching(g *cells.Grid, col int) bool {
	o := f.output
	hasStrings := g.Strings != nil && g.Strings[col]
	return !o.fixed && (o.t.IsText() && !o.settled || hasStrings && (o.t.IsNumeric() || o.t.Kind == types.Boolean))
}

func withEncodingHint(err error) error {
	inRow, isInRow := errors.AsType[*column.RowError](err)
	if refusal, ok := errors.AsType[*scalar.Refusal](err); !isInRow || !ok || refusal.Reason != scalar.NotUTF8 {
		return err
	}
	err = fmt.Errorf("%w; name the file's encoding, as in --encoding windows-1252", inRow.Err)
	return &column.RowError{Row: inRow.Row, Err: err}
}

// repeatFolder returns the value of a feed that is a folder, for some rows.
func (f *feed) repeatFolder(rows int) (arrow.Array, error) {
	value, err := f.convert(f.file.folderGrid(f.fileColumn), 0)
	if err != nil {
		return nil, err
	}
	defer value.Release()
	return column.Repeat(value, 0, rows)
}

// forBatches returns what conforms a batch of Parquet or Arrow, given the number of its first row in the file.
func (c *converter) forBatches(given *arrow.Schema) (func(arrow.Record, int64) (arrow.Record, error), error) {
	columns := conform.Columns(c.fields)
	var names []string
	for _, f := range c.file.feeds {
		if f.folder == nil {
			names = append(names, f.output.name)
			continue
		}
		var err error
		if columns[f.output.field].Constant, err = f.repeatFolder(1); err != nil {
			return nil, err
		}
	}
	conformer, err := conform.New(given, columns, conform.Options{Names: names})
	if err != nil {
		return nil, err
	}
	return func(batch arrow.Record, first int64) (arrow.Record, error) {
		for i, arr := range batch.Columns() {
			if err := checkSizes(arr); err != nil {
				return nil, conform.Locate(err, names[i], first)
			}
		}
		return conformer.Batch(batch, first)
	}, nil
}

// checkSizes holds text and bytes to the limit on a field.
func checkSizes(arr arrow.Array) error {
	if id := arr.DataType().ID(); id != arrow.STRING && id != arrow.BINARY {
		return nil
	}
	s := column.StringsOf(arr)
	if len(s.Data) <= cells.MaxFieldSize {
		return nil
	}
	for row := range len(s.Offsets) - 1 {
		if len(s.At(row)) > cells.MaxFieldSize {
			return &column.RowError{Row: row, Err: cells.ErrFieldSize}
		}
	}
	return nil
}

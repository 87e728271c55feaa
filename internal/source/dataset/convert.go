package dataset

import (
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/conform"
	"github.com/skeplake/skep/internal/data/scalar"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/data/zone"
	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/format/spelling"
)

// converter makes batches of the columns that the plan reads from the rows of one file.
type converter struct {
	*Plan
	file      *filePlan
	sources   []*feed        // for each column that is read; nil if the file lacks it
	constants []arrow.Array  // for each column that is read, its one value if that is a folder's or fixed
	fixed     map[int]string // by slot, the values of keys that rows of JSON may leave out
	stored    []*feed        // the columns of the batches of a Parquet or Arrow file
}

func (p *Plan) converterFor(fp *filePlan) (_ *converter, err error) {
	c := &converter{Plan: p, file: fp, sources: make([]*feed, len(p.read)), constants: make([]arrow.Array, len(p.read))}
	for _, f := range fp.feeds {
		if f.output == nil || !f.output.isRead() {
			continue
		}
		if f.folder != nil {
			if c.constants[f.output.slot], err = c.parse(f, fp.folderGrid(f.fileColumn), 0); err != nil {
				return nil, err
			}
			continue
		}
		c.sources[f.output.slot] = f
		if !fp.isText() {
			c.stored = append(c.stored, f)
		}
	}
	return c, c.addFixed()
}

// addFixed prepares the target's fixed values for the rows that lack a column which others have.
func (c *converter) addFixed() error {
	c.fixed = map[int]string{}
	for name, text := range c.target.Fixed {
		out, _ := c.find(name)
		if out == nil || !out.isRead() || text == "" || c.constants[out.slot] != nil {
			continue
		}
		if c.sources[out.slot] != nil {
			if c.file.format != formatJSON {
				continue
			}
			c.fixed[out.slot] = text
		}
		value, err := column.FromKeys(types.Of(types.String), []string{text})
		if err == nil {
			c.constants[out.slot], err = conform.Values(value, out.Type, cast.Exact)
		}
		if err != nil {
			return fmt.Errorf("--partition %s: %w", out.Name, err)
		}
	}
	return nil
}

// filler gives the columns for which a batch has no values.
type filler struct {
	*converter
	rows  int
	nulls map[nullsKey]arrow.Array // shared, because most columns of sparse rows have no value
}

type nullsKey struct {
	dt   arrow.DataType
	rows int
}

// fill returns an array that the caller releases.
func (f *filler) fill(slot int) (arrow.Array, error) {
	if value := f.constants[slot]; value != nil {
		return column.Repeat(value, 0, f.rows)
	}
	return f.nullsOf(f.readSchema.Field(slot).Type, f.rows), nil
}

func (f *filler) nullsOf(dt arrow.DataType, rows int) arrow.Array {
	key := nullsKey{dt, rows}
	if f.nulls[key] == nil {
		if f.nulls == nil {
			f.nulls = map[nullsKey]arrow.Array{}
		}
		f.nulls[key] = column.Nulls(dt, rows)
	}
	f.nulls[key].Retain()
	return f.nulls[key]
}

// gridColumns finds, for each column that is read, its column in a grid, or -1. It merges those of one feed.
func (c *converter) gridColumns(g *cells.Grid) ([]int, error) {
	columns := slices.Repeat([]int{-1}, len(c.read))
	for col, header := range g.Names {
		i, known := col, true
		if c.file.format == formatJSON {
			i, known = c.file.byHeader[header]
		}
		if !known {
			return nil, ErrRevise
		}
		switch f := c.file.feeds[c.file.feedOf[i]]; {
		case f.output == nil && !f.holds(g, col), f.spelled > 1 && g.HasTwin(col):
			return nil, ErrRevise
		case f.output == nil || !f.output.isRead():
		case columns[f.output.slot] >= 0:
			g.Merge(columns[f.output.slot], col)
		default:
			columns[f.output.slot] = col
		}
	}
	for slot, text := range c.fixed {
		if columns[slot] >= 0 {
			g.FillLacking(columns[slot], text)
		}
	}
	return columns, nil
}

// fromGrid converts rows of text, whose columns [converter.gridColumns] has found.
func (c *converter) fromGrid(g *cells.Grid, columns []int) (arrow.Record, error) {
	batch := assembler{filler: &filler{converter: c, rows: g.Rows}}
	return g.Record(c.readSchema, func(slot int) (arrow.Array, error) {
		switch col, dt := columns[slot], c.readSchema.Field(slot).Type; {
		case col < 0:
			return batch.fill(slot)
		case g.FirstValue(col) < 0:
			return batch.nullsOf(dt, g.Rows), nil
		default:
			return batch.column(c.sources[slot], g, col, dt)
		}
	})
}

// parse converts a column of text. Only if it is not all plainly of its type can it contradict the plan.
func (c *converter) parse(f *feed, g *cells.Grid, col int) (arrow.Array, error) {
	t, style := f.output.Type, f.verdict.Style
	if f.output.isInferred() && !f.output.hasNested && g.HasNested(col) {
		return nil, ErrRevise
	}
	if t.Kind == types.Binary && style.Canonical {
		arr, err := g.Base64(col, cast.Exact)
		return arr, g.Locate(col, err)
	}
	surprising := f.needsWatching(g, col)
	arr, err := g.Array(col, cells.Conversion{Type: t, Point: style.Mark, Zone: style.Zone, Parse: func(text []byte) (scalar.Value, error) {
		value, routine, err := spelling.Parse(text, t, style)
		surprising = surprising || !routine
		return value, err
	}})
	if surprising && !f.file.surveyed && !f.holds(g, col) {
		err = ErrRevise
	}
	if err != nil && arr != nil {
		arr.Release()
	}
	return arr, g.Locate(col, c.explain(f.output, err))
}

// needsWatching reports whether even plain values could contradict the inferred type.
func (f *feed) needsWatching(g *cells.Grid, col int) bool {
	o := f.output
	hasStrings := g.Strings != nil && g.Strings[col]
	return o.isInferred() && (!o.settled && (o.Type.IsText() || o.Type.Kind == types.Null) ||
		hasStrings && (o.Type.IsNumeric() || o.Type.Kind == types.Boolean))
}

// fromBatch converts rows of Parquet or Arrow. A fault in a row is a [*conform.Error].
func (c *converter) fromBatch(batch arrow.Record) (_ arrow.Record, err error) {
	arrays := make([]arrow.Array, len(c.read))
	for i, f := range c.stored {
		slot := f.output.slot
		if arrays[slot], err = c.fitStored(f, batch.Column(i), c.readSchema.Field(slot).Type); err != nil {
			return nil, locate(err, f.output.Name)
		}
	}
	absent := filler{converter: c, rows: int(batch.NumRows())}
	for slot := range arrays {
		if arrays[slot] == nil {
			if arrays[slot], err = absent.fill(slot); err != nil {
				return nil, err
			}
		}
	}
	return array.NewRecord(c.readSchema, arrays, batch.NumRows()), nil
}

// fitStored converts a column of Parquet or Arrow, or a part of one. The result is arr itself or needs no Release.
func (c *converter) fitStored(f *feed, arr arrow.Array, dt arrow.DataType) (arrow.Array, error) {
	if f.stored.IsNested() {
		return c.fitNested(f, arr, dt)
	}
	arr, err := f.fit(arr)
	return arr, c.explain(f.output, err)
}

// fit is [converter.fitStored] for a flat column.
func (f *feed) fit(arr arrow.Array) (arrow.Array, error) {
	if err := checkSizes(arr); err != nil {
		return nil, err
	}
	t, style, policy := f.output.Type, f.verdict.Style, cast.Exact
	if style.Rounds && t.IsFloat() && f.stored.IsNumeric() {
		policy = cast.Strict
	}
	isLocal := style.Zone != nil && t.Kind == types.Timestamp
	if f.stored.IsText() && (isLocal || t.IsTimestamp() && style.CutNanoseconds || t.IsNumeric() && style.Guessed) {
		return parseStrings(arr, t, style)
	}
	arr, err := conform.Values(arr, t, policy)
	if err == nil && isLocal && (f.stored.Kind == types.TimestampNTZ || f.stored.Kind == types.Date) {
		return fromLocalTimes(arr, style.Zone)
	}
	return arr, err
}

// parseStrings reads strings as the text of a file is read.
func parseStrings(arr arrow.Array, t types.Type, style spelling.Style) (arrow.Array, error) {
	arr, err := column.Normalize(arr)
	if err != nil {
		return nil, err
	}
	texts := column.StringsOf(arr)
	return column.Build(t, arr.Len(), func(row int) (scalar.Value, error) {
		if arr.IsNull(row) {
			return scalar.Value{Null: true}, nil
		}
		value, _, err := spelling.Parse(texts.At(row), t, style)
		if err != nil {
			return value, &column.RowError{Row: row, Err: err}
		}
		return value, nil
	})
}

// fromLocalTimes returns the instants at which the clocks of a zone show some times.
func fromLocalTimes(arr arrow.Array, clocks *time.Location) (arrow.Array, error) {
	instants := slices.Clone(column.Values[int64](arr))
	for row, wall := range instants {
		instants[row] = zone.ToUTC(wall, clocks)
	}
	arr = column.FromValues(arr.DataType(), instants, column.Validity(arr))
	return arr, column.Validate(arr)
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

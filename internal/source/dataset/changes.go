package dataset

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/conform"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/cells"
)

// The stream of a [Target] with Changes may end with these columns, whose names only a table with column mapping can have.
const (
	// DeleteColumn is true in the rows that meet [Options.DeleteWhen].
	DeleteColumn = "(delete)"
	// LacksColumn lists the columns that a row's file, or its object of JSON, does not have. A comma follows each.
	LacksColumn = "(lacks)"
)

// HasColumn reports whether the stream has a column.
func (p *Plan) HasColumn(name string) bool { return p.streamSchema.HasField(name) }

// checkByKey refuses a file that lacks a column by which rows are compared.
func (p *Plan) checkByKey() error {
	for _, name := range p.target.ByKey {
		if p.findExcluded(name) != nil {
			return fmt.Errorf("--exclude: rows are compared with the stored ones by %s, so the table needs it", cells.Printable(name))
		}
		if err := p.require(name, "by which rows are compared with the stored ones"); err != nil {
			return err
		}
	}
	return nil
}

// someRowMayLack reports whether the stream needs a [LacksColumn].
func (p *Plan) someRowMayLack() bool {
	return p.target.Changes && (slices.ContainsFunc(p.files, func(fp *filePlan) bool { return fp.format == formatJSON }) ||
		slices.ContainsFunc(p.read, func(out *output) bool { return !out.hidden && len(p.filesWithout(out)) > 0 }))
}

// lackingInFile gives the [LacksColumn] of rows that all have the columns of their file.
func (c *converter) lackingInFile(rows int) (arrow.Array, error) {
	return c.listLacking(rows, func(_ int, has []bool) {
		for slot, f := range c.sources {
			has[slot] = f != nil
		}
	})
}

// lackingInGrid gives the [LacksColumn] of rows of text, whose columns [converter.gridColumns] has found.
func (c *converter) lackingInGrid(g *cells.Grid, columns []int) (arrow.Array, error) {
	if c.file.format != formatJSON {
		return c.lackingInFile(g.Rows)
	}
	nulls := g.StatedNulls
	return c.listLacking(g.Rows, func(row int, has []bool) {
		for slot, col := range columns {
			has[slot] = col >= 0 && !g.Columns[col][row].IsNull()
		}
		for ; len(nulls) > 0 && nulls[0].RowStart <= g.Starts[row]; nulls = nulls[1:] {
			out := c.file.feeds[c.file.feedOf[c.file.byHeader[g.Names[nulls[0].Column]]]].output
			if nulls[0].RowStart == g.Starts[row] && out != nil && out.isRead() {
				has[out.slot] = true
			}
		}
	})
}

// listLacking makes a [LacksColumn]. For each row in turn, find says which of the columns that are read it has.
func (c *converter) listLacking(rows int, find func(row int, has []bool)) (arrow.Array, error) {
	lists, has := column.Strings{Offsets: make([]int32, rows+1)}, make([]bool, len(c.read))
	names := make([]string, len(c.read))
	for slot, out := range c.read {
		names[slot] = listedName(out.Name)
	}
	for row := range rows {
		find(row, has)
		for slot, out := range c.read {
			if !has[slot] && !out.hidden && c.constants[slot] == nil {
				lists.Data = append(append(lists.Data, names[slot]...), ',')
			}
		}
		lists.Offsets[row+1] = int32(len(lists.Data))
	}
	return column.FromStrings(arrow.BinaryTypes.String, lists, nil)
}

// listedName is how a [LacksColumn] spells a name, which under column mapping may have commas and blanks.
func listedName(name string) string {
	if strings.ContainsAny(name, ",`") || strings.TrimSpace(name) != name {
		return types.QuoteName(name)
	}
	return name
}

// withLacks takes over a batch of the rows from from up to to, and appends their [LacksColumn].
func (s *shaping) withLacks(batch arrow.Record, rows rawRows, from, to int) (arrow.Record, error) {
	defer batch.Release()
	lacks, err := rows.lacking(from, to)
	if err != nil {
		return nil, err
	}
	return s.lacks.withColumn(batch, LacksColumn, lacks), nil
}

// addSignal appends a column to the stream that says what to do with a row.
func (s *scope) addSignal(name string, kind types.Kind, index int) {
	s.streamSchema = arrow.NewSchema(append(s.streamSchema.Fields(), column.Field(name, types.Of(kind))), nil)
	s.shaping.results = append(s.shaping.results, index)
}

// checkNulls holds column i of a batch of the stream to NOT NULL, but for the rows that delete or lack the column.
func (p *Plan) checkNulls(rec arrow.Record, i int) error {
	out, arr := p.results[i], rec.Column(i)
	rules := conform.Column{Field: out.Field, IsKey: out.isKey}
	err := rules.CheckNulls(arr)
	if err == nil || !p.target.Changes {
		return err
	}
	for row := range arr.Len() {
		if column.IsNull(arr, row) && !needsNoValue(rec, row, out.Name) {
			return conform.Locate(rules.CheckNulls(column.Nulls(arr.DataType(), 1)), out.Name, int64(row))
		}
	}
	return nil
}

func needsNoValue(rec arrow.Record, row int, name string) bool {
	for _, i := range rec.Schema().FieldIndices(DeleteColumn) {
		if deletes, ok := rec.Column(i).(*array.Boolean); ok && deletes.IsValid(row) && deletes.Value(row) {
			return true
		}
	}
	for _, i := range rec.Schema().FieldIndices(LacksColumn) {
		for lacking := range types.SplitList(column.StringsOf(rec.Column(i)).At(row)) {
			if string(lacking) == listedName(name) {
				return true
			}
		}
	}
	return false
}

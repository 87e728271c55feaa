package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/partition"
	"github.com/skeplake/skep/internal/data/scalar"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/format/spelling"
)

// folderKey is what a key=value folder says of the rows below it. An empty value is NULL.
type folderKey struct {
	name, value string
	above       bool // the path that was named
}

func (k folderKey) names(header string) bool { return SnakeCase(header) == SnakeCase(k.name) }

// readFolders decodes the key=value folders above the file.
func (f *file) readFolders() error {
	for _, folder := range f.Keys {
		key := folderKey{partition.Unescape(folder.Key), partition.Unescape(folder.Value), folder.Above}
		if key.value == partition.NullName || slices.Contains(f.nulls, key.value) {
			key.value = ""
		}
		switch outer := slices.IndexFunc(f.folders, func(k folderKey) bool { return k.names(key.name) }); {
		case outer < 0:
			f.folders = append(f.folders, key)
		case f.folders[outer].value != key.value:
			place := cells.Place{File: f.Name, Column: key.name}
			return &cells.Error{Place: place, Err: errors.New("two folders give it different values")}
		}
	}
	return nil
}

// allColumns returns the file's own columns, and then one for each key=value
// folder above it, because partitioned data keeps its keys nowhere else.
func (f *file) allColumns() []*fileColumn {
	columns := slices.Clip(f.columns)
	for _, key := range f.folders {
		if len(f.columns) > 0 && !f.hasColumn(key) {
			c := &fileColumn{header: key.name, folder: &key}
			c.profile.Observe(f.folderGrid(c), 0)
			columns = append(columns, c)
		}
	}
	return columns
}

func (f *file) hasColumn(key folderKey) bool {
	return slices.ContainsFunc(f.columns, func(c *fileColumn) bool { return key.names(c.header) })
}

// folderGrid holds a folder's value as its only field.
func (f *file) folderGrid(c *fileColumn) *cells.Grid {
	return cells.Single(f.Name, c.header, c.folder.value, f.pool)
}

func (f *file) excludes(key folderKey) bool { return slices.ContainsFunc(f.shape.excluded, key.names) }

// checkGrid refuses a row of text that contradicts a folder above its file.
func (f *file) checkGrid(g *cells.Grid) error {
	for _, key := range f.folders {
		col := slices.IndexFunc(g.Names, key.names)
		if col < 0 || f.excludes(key) {
			continue
		}
		if row, err := key.check(g.Rows, func(row int) []byte { return g.Field(g.Columns[col][row]) }); err != nil {
			return &cells.Error{Place: g.Place(row, col), Err: err}
		}
	}
	return nil
}

// checkBatches is [file.checkGrid] for Parquet and Arrow. It takes over rows.
func (f *file) checkBatches(rows array.RecordReader) array.RecordReader {
	if !slices.ContainsFunc(f.folders, f.hasColumn) {
		return rows
	}
	var first int64
	return column.NewReader(rows.Schema(), func() (arrow.Record, error) {
		rec, err := column.Pull(rows)
		if err != nil {
			return nil, err
		}
		if err := f.checkBatch(rec, first); err != nil {
			rec.Release()
			return nil, err
		}
		first += rec.NumRows()
		return rec, nil
	}, rows.Release)
}

func (f *file) checkBatch(rec arrow.Record, first int64) error {
	var text []byte
	for _, key := range f.folders {
		col := slices.IndexFunc(column.Names(rec.Schema()), key.names)
		if col < 0 || f.excludes(key) {
			continue
		}
		values := rec.Column(col)
		row, err := key.check(values.Len(), func(row int) []byte {
			if text = text[:0]; !column.IsNull(values, row) {
				text = column.AppendText(text, values, row)
			}
			return text
		})
		if err != nil {
			place := cells.Place{File: f.Name, Row: first + int64(row) + 1, Column: rec.ColumnName(col)}
			return &cells.Error{Place: place, Err: err}
		}
	}
	return nil
}

// check returns the first of some rows whose text is not the folder's value.
func (k folderKey) check(rows int, textOf func(row int) []byte) (int, error) {
	agreed := k.value
	for row := range rows {
		text := textOf(row)
		if string(text) == agreed {
			continue
		}
		if !sameValue(text, []byte(k.value)) {
			return row, fmt.Errorf("the row has %s, but its folder says %s; "+
				"move the file, or copy the column with --set and leave it out with --exclude",
				scalar.Quote(text), scalar.Quote([]byte(k.value)))
		}
		agreed = string(text)
	}
	return 0, nil
}

// sameValue reports whether two texts can be one value, as 3 and 03 are.
func sameValue(own, folder []byte) bool {
	if bytes.Equal(bytes.TrimSpace(own), bytes.TrimSpace(folder)) {
		return true
	}
	const scale = 18
	for _, t := range []types.Type{types.DecimalOf(types.MaxPrecision, scale), types.Of(types.Timestamp), types.Of(types.Boolean)} {
		for _, style := range []spelling.Style{{Mark: '.', Order: spelling.MDY}, {Mark: ',', Order: spelling.DMY}} {
			a, _, errA := spelling.Parse(own, t, style)
			b, _, errB := spelling.Parse(folder, t, spelling.Style{Mark: '.', Order: style.Order})
			if errA == nil && errB == nil && a == b {
				return true
			}
		}
	}
	return false
}

// folderNote tells of the first folder above the paths that were named, and whether it gives a column.
func (p *Plan) folderNote() (note string, ok bool) {
	for _, fp := range p.files {
		for _, f := range fp.feeds {
			if f.folder == nil || !f.folder.above || fp.excludes(*f.folder) {
				continue
			}
			outcome := "counts as a column"
			if f.output == nil {
				outcome = "is left out, since the table has no such column; --add-columns adds it"
			}
			name := cells.Printable(f.folder.name + "=" + f.folder.value)
			return fmt.Sprintf("%s: the folder %s %s", cells.Printable(fp.Name), name, outcome), true
		}
	}
	return "", false
}

package dataset

import (
	"cmp"
	"errors"
	"sort"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/conform"
	"github.com/skeplake/skep/internal/format/cells"
)

// rawRows are consecutive rows of a file, as its reader gave them.
type rawRows interface {
	count() int
	// convert makes a batch of the rows from from up to to. A fault in a row is a
	// [*cells.Error], or a [*conform.Error] that counts from from.
	convert(from, to int) (arrow.Record, error)
	// lacking gives the [LacksColumn] of such rows.
	lacking(from, to int) (arrow.Array, error)
	place(row int) cells.Place
	// show returns a row for the file of rejects.
	show(row int) any
}

type textRows struct {
	*converter
	grid    *cells.Grid
	columns []int
}

func (r textRows) count() int { return r.grid.Rows }

func (r textRows) convert(from, to int) (arrow.Record, error) {
	if to-from == r.grid.Rows {
		return r.fromGrid(r.grid, r.columns)
	}
	return r.fromGrid(r.grid.Slice(from, to), r.columns)
}

func (r textRows) lacking(from, to int) (arrow.Array, error) {
	return r.lackingInGrid(r.grid.Slice(from, to), r.columns)
}

func (r textRows) place(row int) cells.Place {
	return cells.Place{File: r.file.Name, Line: r.grid.Chunk.LineAt(int(r.grid.Starts[row]))}
}

func (r textRows) show(row int) any { return r.grid.RowText(row) }

type storedRows struct {
	*converter
	batch arrow.Record
	first int64 // how many rows of the file come before
}

func (r storedRows) count() int { return int(r.batch.NumRows()) }

func (r storedRows) convert(from, to int) (arrow.Record, error) {
	if to-from == r.count() {
		return r.fromBatch(r.batch)
	}
	part := r.batch.NewSlice(int64(from), int64(to))
	defer part.Release()
	return r.fromBatch(part)
}

func (r storedRows) lacking(from, to int) (arrow.Array, error) { return r.lackingInFile(to - from) }

func (r storedRows) place(row int) cells.Place {
	return cells.Place{File: r.file.Name, Row: r.first + int64(row) + 1}
}

func (r storedRows) show(row int) any {
	values := make(map[string]any, len(r.stored))
	for i, f := range r.stored {
		values[f.header] = r.batch.Column(i).GetOneForMarshal(row)
	}
	return values
}

// delivery takes one task's rows from a file to the stream.
type delivery struct {
	*converter
	emit  func(rec arrow.Record, place func(row int) cells.Place) error
	aside *rejectedRows // nil unless bad rows are set aside
}

// deliver converts and shapes rows. If bad ones are to be set aside, it tries
// the rows above each fault by themselves, and more again after a success.
func (d delivery) deliver(rows rawRows) error {
	suspect := rows.count() // the next row that is to be tried alone
	for from, size := 0, rows.count(); from < rows.count(); {
		to := min(from+size, max(suspect, from+1))
		rec, place, err := d.attempt(rows, from, to)
		fault, inRow := errors.AsType[*cells.Error](err)
		switch {
		case err == nil:
			d.file.rows.Add(rec.NumRows())
			d.file.filtered.Add(int64(to-from) - rec.NumRows())
			from, size, err = to, max(size, 2*(to-from)), d.emit(rec, place)
		case errors.Is(err, errTooManyRows):
			size, err = (to-from)/2, nil
		case !inRow || d.aside == nil:
		case to-from > 1:
			suspect = rowOf(fault, rows, from, to)
			size, err = max(2*(suspect-from), 1), nil
		default:
			from, err = to, d.aside.add(rows.show(from), fault)
		}
		if err != nil {
			return err
		}
		if from > suspect {
			suspect = rows.count()
		}
	}
	return nil
}

// rowOf returns the row, among those from from up to to, that a fault names. If its line has several, it is the middle one.
func rowOf(fault *cells.Error, rows rawRows, from, to int) int {
	firstAt := func(line int64) int {
		return from + sort.Search(to-from, func(i int) bool {
			place := rows.place(from + i)
			return cmp.Or(place.Line, place.Row) >= line
		})
	}
	first, end := firstAt(lineOf(fault)), firstAt(lineOf(fault)+1)
	if first == end {
		return (from + to) / 2
	}
	return (first + end) / 2
}

// attempt returns the batch that some rows make, and where each of its rows is from. A fault in a row is a [*cells.Error].
func (d delivery) attempt(rows rawRows, from, to int) (rec arrow.Record, place func(row int) cells.Place, err error) {
	var kept []int32
	if rec, err = rows.convert(from, to); err == nil && d.listsLacking {
		rec, err = d.shaping.withLacks(rec, rows, from, to)
	}
	if err == nil && d.shaping != nil {
		defer rec.Release()
		rec, kept, err = d.apply(rec, d.file.Name)
	}
	if fault, ok := errors.AsType[*conform.Error](err); ok {
		located := &cells.Error{Place: rows.place(from + int(fault.Row)), Err: fault.Err}
		located.Column = fault.Column
		return nil, nil, located
	}
	return rec, func(row int) cells.Place {
		if kept != nil {
			row = int(kept[row])
		}
		return rows.place(from + row)
	}, err
}

package extsort

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/rowkey"
	"github.com/skeplake/skep/internal/data/rowstore"
)

// piece is the rows of a batch from from up to, but without, to.
type piece struct {
	batch    arrow.Record
	from, to int
	run      int
}

// first returns up to wanted rows of a piece without copying them. schema may leave out the keys.
func (p piece) first(schema *arrow.Schema, wanted int64) arrow.Record {
	n := min(int64(p.to-p.from), wanted)
	rows := p.batch.NewSlice(int64(p.from), int64(p.from)+n)
	defer rows.Release()
	return array.NewRecord(schema, rows.Columns()[:schema.NumFields()], n)
}

// copies has the memory of batches whose life the sorter knows, or that it only lends.
var copies column.Pool

func keysOf(rec arrow.Record) column.Strings {
	return column.StringsOf(rec.Column(int(rec.NumCols()) - 1))
}

// order returns the places of the first wanted rows of pieces, by key. chunk gives each piece's number in them.
func order(pieces []piece, wanted int64, chunk func(piece int) int) []column.Place {
	keys, firsts := make([]column.Strings, len(pieces)), make([]column.Place, len(pieces))
	for i, p := range pieces {
		keys[i], firsts[i] = keysOf(p.batch), column.PlaceOf(chunk(i), p.from)
		keys[i].Offsets = keys[i].Offsets[p.from : p.to+1]
	}
	places := rowkey.Sort(keys)
	places = places[:min(int64(len(places)), wanted)]
	for i, at := range places {
		places[i] = firsts[at.Chunk()] + column.Place(at.Row())
	}
	return places
}

// sortPieces copies the first wanted rows of pieces, by key, into one batch. schema may leave out the keys.
func sortPieces(pool *column.Pool, schema *arrow.Schema, pieces []piece, wanted int64) (arrow.Record, error) {
	batches := make([]arrow.Record, len(pieces))
	for i, p := range pieces {
		batches[i] = p.batch
	}
	return rowstore.ColumnsOf(schema, batches...).Gather(pool, order(pieces, wanted, func(i int) int { return i }))
}

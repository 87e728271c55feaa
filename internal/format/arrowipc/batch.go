package arrowipc

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
)

// open locates the buffers of the wanted columns, decompressed. The batch borrows from m.
func (m *message) open(ctx context.Context, stored []*field, plan plan, pool *column.Pool) (*batch, error) {
	limits := limitsOf(ctx, len(plan.fields))
	if m.body.size <= limits.resident {
		if err := m.body.makeResident(pool); err != nil {
			return nil, err
		}
	}
	b := &batch{plan: plan, rows: m.rows, pool: pool, limits: limits, buffers: make([]region, m.buffers.len()/2)}
	for i := range b.buffers {
		offset, size := m.buffers.at(2*i), m.buffers.at(2*i+1)
		if offset < 0 || size < 0 || size > m.body.size-offset {
			return nil, corruptf("a buffer lies outside its batch")
		}
		b.buffers[i] = m.body.part(offset, size)
	}
	if err := b.assign(stored, m); err != nil {
		return nil, err
	}
	if m.codec != uncompressed {
		if err := b.decompress(ctx, m.codec); err != nil {
			b.release()
			return nil, err
		}
	}
	return b, nil
}

// batch is the buffers of one message.
type batch struct {
	plan         plan
	rows         int
	columns      []fieldData // all that are stored
	buffers      []region    // empty, if they are not wanted
	pool         *column.Pool
	limits       limits
	dictionaries dictionaryMap
	firstRow     int64

	// What decompression has made.
	owned    []region
	expanded int // the size of owned
	spool    *spool
}

// fieldData is what a batch has of one field.
type fieldData struct {
	length, nulls int
	buffers       []region // validity first
	children      []fieldData
}

var errShape = corruptf("a batch does not match the schema")

// assign deals the buffers out to the columns.
func (b *batch) assign(columns []*field, m *message) error {
	isWanted := make([]bool, len(columns))
	for _, i := range b.plan.indexes {
		isWanted[i] = true
	}
	d := dealer{nodes: m.nodes, variadic: m.variadic, buffers: b.buffers}
	b.columns = make([]fieldData, len(columns))
	for i, f := range columns {
		before := d.buffers
		if b.columns[i] = d.deal(f); d.broken || b.columns[i].length != b.rows {
			return errShape
		}
		if !isWanted[i] {
			clear(before[:len(before)-len(d.buffers)])
		}
	}
	if len(d.nodes) > 0 || len(d.buffers) > 0 {
		return errShape
	}
	return nil
}

// dealer holds the nodes and buffers of a message that no field has taken yet. They come depth first.
type dealer struct {
	nodes, variadic words
	buffers         []region
	broken          bool
}

func (d *dealer) deal(f *field) fieldData {
	data := d.take(d.bufferCount(f.encoding()))
	if f.indexes != nil { // its children are in its dictionary
		return data
	}
	if f.Nesting == types.Map {
		entries := d.take(1)
		d.broken = d.broken || entries.nulls > 0
	}
	for _, child := range f.children {
		data.children = append(data.children, d.deal(child))
	}
	return data
}

func (d *dealer) bufferCount(e encoding) int {
	switch e.layout {
	case noBuffers:
		return 0
	case structFields, listFixed:
		return 1
	case withOffsets, listViews:
		return 3
	case unreadable:
		return e.width
	case withViews:
		if d.variadic.len() == 0 || d.variadic.at(0) < 0 || d.variadic.at(0) > len(d.buffers) {
			d.broken = true
			return 0
		}
		count := 2 + d.variadic.at(0)
		d.variadic = d.variadic[8:]
		return count
	default:
		return 2
	}
}

// maxLength keeps the size of a field's values, however wide, within an int.
const maxLength = 1 << 36

// take returns the next node, with so many buffers.
func (d *dealer) take(buffers int) fieldData {
	if d.nodes.len() < 2 || buffers > len(d.buffers) {
		d.broken = true
		return fieldData{}
	}
	data := fieldData{length: d.nodes.at(0), nulls: d.nodes.at(1), buffers: d.buffers[:buffers]}
	d.nodes, d.buffers = d.nodes[16:], d.buffers[buffers:]
	d.broken = d.broken || data.nulls < 0 || data.nulls > data.length || data.length > maxLength
	return data
}

// errSplit asks for a slice with fewer rows.
var errSplit = errors.New("too much for one slice")

// slices lends the batch's rows to each, a bounded number at a time.
func (b *batch) slices(each func(arrays []arrow.Array, rows int) error) error {
	most := b.mostRows()
	for from, step := 0, most; from < b.rows; {
		rows := min(step, b.rows-from)
		arrays, err := b.slice(from, rows)
		if err == nil {
			err = each(arrays, rows)
		}
		column.ReleaseAll(arrays)
		switch {
		case errors.Is(err, errSplit):
			step = rows / 2
		case err != nil:
			return err
		default:
			from, step = from+rows, min(step+step/4+1, most)
		}
	}
	return nil
}

// mostRows is how many rows a slice may have, going by the size of an average row.
func (b *batch) mostRows() int {
	stored, width := 0, 1
	for _, buffer := range b.buffers {
		stored += buffer.size
	}
	for _, c := range b.plan.columns {
		width += c.slotSize() // more than is stored, if the values are in a dictionary
	}
	most := min(b.rows, 2*sliceRows, b.limits.maxSlice/width+1)
	if stored > b.limits.maxSlice {
		most = min(most, sliceRows, b.limits.slice/(stored/(b.rows+1)+1)+1)
	}
	return most
}

func (b *batch) slice(from, rows int) ([]arrow.Array, error) {
	room := &room{left: b.limits.maxSlice, canSplit: rows > 1}
	arrays := make([]arrow.Array, len(b.plan.columns))
	for i, c := range b.plan.columns {
		var err error
		s := columnSlice{wanted: c, fieldData: b.columns[b.plan.indexes[i]], batch: b, room: room, from: from, rows: rows}
		arrays[i], err = s.readColumn()
		if rowErr, ok := errors.AsType[*column.RowError](err); ok {
			row := b.firstRow + int64(from+rowErr.Row)
			return arrays, fmt.Errorf("row %d, column %s: %w", row+1, c.columnName, rowErr.Err)
		} else if err != nil {
			return arrays, fmt.Errorf("column %s, after row %d: %w", c.columnName, b.firstRow+int64(from), err)
		}
	}
	return arrays, nil
}

func (b *batch) release() {
	for _, r := range b.owned {
		r.release()
	}
	b.spool.discard()
}

package structs

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/conform"
	"github.com/skeplake/skep/internal/data/suggest"
)

// decodeRows is how many structs are made at a time. A pointer to one keeps them all alive.
const decodeRows = 512

// Match returns the position in schema of each field's column, found by name ignoring case.
func (l *Layout[T]) Match(schema *arrow.Schema) ([]int, error) {
	return matchFields(l.fields, schema.Fields(), "")
}

// matchFields finds some fields among the columns, or among the parts of the column at a path.
func matchFields(fields []*field, columns []arrow.Field, prefix string) ([]int, error) {
	names, positions := make([]string, len(columns)), make([]int, len(fields))
	for i, col := range columns {
		names[i] = col.Name
	}
	for i, f := range fields {
		matches := func(name string) bool { return strings.EqualFold(name, f.name) }
		at := slices.IndexFunc(names, matches)
		if at < 0 {
			return nil, fmt.Errorf("field %s: there is no column %s%s", f.path, prefix+f.name, suggest.Hint(f.name, names))
		}
		if slices.ContainsFunc(names[at+1:], matches) {
			return nil, fmt.Errorf("field %s: there are several columns %s", f.path, prefix+f.name)
		}
		switch stored, err := column.TypeFor(columns[at].Type); {
		case err != nil:
			return nil, fmt.Errorf("field %s: %w", f.path, err)
		case stored.IsNested() && stored.Kind == f.typ.Kind:
			if _, err := matchFields(f.codec.parts, column.ArrowFields(stored.Fields), prefix+f.name+"."); err != nil {
				return nil, err
			}
		case !cast.CanLossless(stored, f.typ):
			return nil, fmt.Errorf("field %s: it cannot hold the %s column %s", f.path, stored, prefix+f.name)
		}
		positions[i] = at
	}
	return positions, nil
}

// Each passes the rows of r, which it borrows, to yield until that returns false.
// NULL is an error for a field that cannot tell it from a value, except that a
// string field reads it as "" in the columns named by keys, where the two are one value.
func (l *Layout[T]) Each(r array.RecordReader, keys []string, yield func(T) bool) error {
	positions, err := l.Match(r.Schema())
	if err != nil {
		return err
	}
	d := decoder[T]{Layout: l, arrays: make([]arrow.Array, len(positions)), emptyIfNull: make([]bool, len(positions))}
	for i, f := range l.fields {
		d.emptyIfNull[i] = f.typ.IsText() && slices.ContainsFunc(keys, func(key string) bool { return strings.EqualFold(key, f.name) })
	}
	for r.Next() {
		if err := d.convert(r.Record(), positions); err != nil {
			return err
		}
		for from, count := 0, int(r.Record().NumRows()); from < count; from += decodeRows {
			rows, err := d.decode(from, min(decodeRows, count-from))
			if err != nil {
				return err
			}
			for _, row := range rows {
				if !yield(row) {
					return nil
				}
			}
		}
	}
	return r.Err()
}

type decoder[T any] struct {
	*Layout[T]
	emptyIfNull []bool
	arrays      []arrow.Array // the current batch, as the codecs want it
	done        int64
	rows        []T
	addresses   [decodeRows]unsafe.Pointer
}

func (d *decoder[T]) convert(rec arrow.Record, positions []int) error {
	for i, f := range d.fields {
		arr, err := column.Normalize(rec.Column(positions[i]))
		if err == nil {
			arr, err = f.convert(arr)
		}
		if err != nil {
			return conform.Locate(err, f.name, d.done)
		}
		d.arrays[i] = arr
	}
	return nil
}

// convert returns a canonical array as the field's codec takes it. It leaves out the members that a Go struct lacks.
func (f *field) convert(arr arrow.Array) (arrow.Array, error) {
	if !column.IsNested(arr.DataType()) {
		return cast.Lossless(arr, f.codec.typ)
	}
	positions, err := matchFields(f.codec.parts, column.ChildFields(arr.DataType()), "")
	if err != nil {
		return nil, err
	}
	nested, children := column.Unpack(arr), make([]arrow.Array, len(positions))
	for i, part := range f.codec.parts {
		if children[i], err = part.convert(nested.Children[positions[i]]); err != nil {
			return nil, nested.Locate(err, part.name)
		}
	}
	return nested.Replace(column.ArrowType(f.codec.typ), children)
}

// decode returns n rows of the batch, valid until the next call.
func (d *decoder[T]) decode(from, n int) ([]T, error) {
	d.rows = slices.Grow(d.rows[:0], n)[:n]
	clear(d.rows)
	if d.indirect {
		structs := newBlock(d.row, n)
		for i := range d.rows {
			*(*unsafe.Pointer)(unsafe.Pointer(&d.rows[i])) = structs.at(i)
		}
	}
	for i := range d.rows {
		d.addresses[i] = d.address(&d.rows[i])
	}
	for i, f := range d.fields {
		arr := array.NewSlice(d.arrays[i], int64(from), int64(from+n))
		err := f.decode(arr, d.addresses[:n], d.emptyIfNull[i])
		arr.Release()
		if err != nil {
			return nil, conform.Locate(err, f.name, d.done)
		}
	}
	d.done += int64(n)
	return d.rows, nil
}

// addressPool lends slices that are all nil.
var addressPool = sync.Pool{New: func() any { return new([]unsafe.Pointer) }}

// decode stores each value of arr in the field of its holder. A nil holder stands for a NULL struct.
func (f *field) decode(arr arrow.Array, holders []unsafe.Pointer, emptyIfNull bool) error {
	var pointees block
	if f.pointee != nil {
		pointees = newBlock(f.pointee, len(holders))
	}
	room := addressPool.Get().(*[]unsafe.Pointer)
	defer addressPool.Put(room)
	*room = slices.Grow((*room)[:0], len(holders))[:len(holders)]
	values := *room
	defer clear(values)
	if arr.NullN() == 0 && f.pointee == nil && f.validOffset == 0 {
		f.locate(values, holders)
		return f.codec.decode(arr, values)
	}
	holdsNull, valid := f.holdsNull() || emptyIfNull, column.Validity(arr)
	for i, holder := range holders {
		if holder == nil {
			continue
		}
		p := unsafe.Add(holder, f.offset)
		switch {
		case valid != nil && !bitutil.BitIsSet(valid, i):
			if p = nil; !holdsNull {
				return &column.RowError{Row: i, Err: errors.New("NULL does not fit the field " + f.path + "; make it a pointer")}
			}
		case f.pointee != nil:
			*(*unsafe.Pointer)(p), p = pointees.at(i), pointees.at(i)
		case f.validOffset != 0:
			*(*bool)(unsafe.Add(p, f.validOffset)) = true
		}
		values[i] = p
	}
	return f.codec.decode(arr, values)
}

// locate sets the address of the field in each holder that is not nil.
func (f *field) locate(addresses, holders []unsafe.Pointer) {
	addresses = addresses[:len(holders)]
	for i, holder := range holders {
		if holder != nil {
			addresses[i] = unsafe.Add(holder, f.offset)
		}
	}
}

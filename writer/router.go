package writer

import (
	"math"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/flat"
	"github.com/skeplake/skep/internal/data/intern"
)

// directory numbers the partitions in the order of their first rows. Routers use it in turns.
type directory struct {
	spec       partitionSpec
	limit      int
	partitions []*partition
	byKey      map[string]int32
}

// resolve returns the partition of a row by the text of its key, and creates it if need be.
func (d *directory) resolve(arrays []arrow.Array, row int) (int32, error) {
	var key Key
	for _, arr := range arrays {
		key = append(key, column.KeyText(arr, row))
	}
	if id, ok := d.byKey[key.ID()]; ok {
		return id, nil
	}
	if len(d.partitions) == d.limit {
		return 0, &TooManyPartitionsError{Limit: d.limit}
	}
	dir, err := d.spec.Dir(key)
	if err != nil {
		return 0, &column.RowError{Row: row, Err: err}
	}
	id := int32(len(d.partitions))
	d.partitions = append(d.partitions, &partition{key: key, dir: dir})
	d.byKey[key.ID()] = id
	return id, nil
}

// router finds each row's partition. It numbers the distinct bit patterns of each key column, and then the distinct
// pairs of those numbers. Only a pattern that is new to this router is turned into text and looked up in the directory.
type router struct {
	columns []keyColumn
	// idOf maps a combination of patterns to its partition. Several may share one, as NULL and the empty string do.
	idOf []int32

	ids, codes []int32
	pairs      []uint64
}

// unresolved is in idOf for a combination that no row has had yet.
const unresolved = math.MaxInt32

// keyColumn numbers the values of one partition column.
type keyColumn struct {
	values   intern.Table
	combined intern.Numbers // pairs of the outer columns' number and this one's
	cleaned  flat.Vector
}

func newRouter(spec partitionSpec) *router {
	r := &router{columns: make([]keyColumn, len(spec))}
	for i := range r.columns {
		r.columns[i].values.Reset(flat.Width(column.ArrowType(spec[i].Type)), 1<<10)
		r.columns[i].combined.Reset(1 << 10)
	}
	return r
}

// footprint is about how many bytes of memory r keeps.
func (r *router) footprint() int {
	bytes := 4*(cap(r.idOf)+cap(r.ids)+cap(r.codes)) + 8*cap(r.pairs)
	for i := range r.columns {
		bytes += r.columns[i].values.Footprint() + r.columns[i].cleaned.Footprint()
	}
	return bytes
}

// route returns the partition ids of some rows, given their partition columns. The ids last until the next call.
// It calls resolve for a row whose key is new to it.
func (r *router) route(keys []flat.Vector, rows int, resolve func(row int) (int32, error)) ([]int32, error) {
	r.ids = flat.Resize(r.ids, rows)
	for i := range keys {
		if !keys[i].IsConstant() {
			r.number(r.ids, keys)
			return r.ids, r.lookUp(r.ids, resolve)
		}
	}
	r.number(r.ids[:1], keys)
	err := r.lookUp(r.ids[:1], resolve)
	flat.Fill(r.ids, r.ids[0])
	return r.ids, err
}

// lookUp replaces the numbers of combinations with the ids of their partitions.
func (r *router) lookUp(ids []int32, resolve func(row int) (int32, error)) error {
	idOf := r.idOf
	for i, code := range ids {
		if int(code) >= len(idOf) || idOf[code] == unresolved {
			id, err := resolve(i)
			if err != nil {
				return err
			}
			for int(code) >= len(idOf) {
				idOf = append(idOf, unresolved)
			}
			idOf[code], r.idOf = id, idOf
		}
		ids[i] = idOf[code]
	}
	return nil
}

// number gives equal numbers to rows whose keys have equal bits.
func (r *router) number(ids []int32, keys []flat.Vector) {
	if len(r.columns) == 0 {
		clear(ids)
		return
	}
	r.columns[0].number(ids, &keys[0])
	for i := 1; i < len(r.columns); i++ {
		r.codes, r.pairs = flat.Resize(r.codes, len(ids)), flat.Resize(r.pairs, len(ids))
		r.columns[i].number(r.codes, &keys[i])
		for row, outer := range ids {
			r.pairs[row] = uint64(outer)<<32 | uint64(r.codes[row])
		}
		intern.AddNumbers(&r.columns[i].combined, r.pairs, ids, math.MaxInt)
	}
}

// number numbers the first values of v: NULL is 0, and the others count from 1.
func (k *keyColumn) number(ids []int32, v *flat.Vector) {
	valid, found := v.Valid, ids
	if len(valid) > 0 { // the slots of NULLs hold anything, which must not fill the table
		k.cleaned.Reset(v.Width)
		k.cleaned.Append(v, 0, v.Rows)
		k.cleaned.DropNulls()
		v, found = &k.cleaned, ids[:k.cleaned.Rows]
	}
	k.values.Add(v, found, math.MaxInt)
	if len(valid) == 0 {
		for row := range ids {
			ids[row]++
		}
		return
	}
	for row, next := len(ids)-1, len(found)-1; row >= 0; row-- {
		ids[row] = (ids[max(next, 0)] + 1) * int32(valid[row])
		next -= int(valid[row])
	}
}

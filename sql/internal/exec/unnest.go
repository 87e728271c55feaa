package exec

import (
	"context"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/rowstore"
	"github.com/skeplake/skep/internal/lang/expr"
	"github.com/skeplake/skep/sql/internal/plan"
)

// unnesting is an Unnest. Its input has the columns that are repeated, and then the arrays or maps.
// Its batches have columns of [expr.Repeat], which any operator reads through an expression, and so makes canonical.
type unnesting struct {
	op     *plan.Unnest
	output []*plan.Column
	input  map[*plan.Column]int
	parts  map[*plan.Column]int
}

func (c *compiler) unnest(n *plan.Node, op *plan.Unnest) stream {
	repeated := carried(n.Inputs[0].Output, n.Output, nil)
	u := &unnesting{op: op, output: n.Output, input: indexOf(repeated), parts: indexOf(op.Parts)}
	values := append(refs(repeated), op.Value)
	return c.project(c.node(n.Inputs[0]), values, schemaFor(values)).then(n.Output, true, u.apply)
}

// unnested are the rows of one batch of the result.
type unnested struct {
	rows  []int32 // of the input
	slots []int32 // among all elements or entries, or none for a row that has none
}

// apply ends a batch wherever it is full, which may be within the elements of one row.
func (u *unnesting) apply(ctx context.Context, rec arrow.Record, emit sink) error {
	lists := rec.Column(len(u.input))
	offsets, sizeOf, limit := column.RawOffsets(lists), u.rowSizes(rec), batchBytes(ctx)
	most := min(int(offsets[lists.Len()]-offsets[0])+lists.Len(), rowstore.BatchRows)
	rows, slots, hasNulls := make([]int32, most), make([]int32, most), lists.NullN() > 0
	n, room := 0, limit
	for row := range lists.Len() {
		slot, end := offsets[row], offsets[row+1]
		if slot == end || hasNulls && lists.IsNull(row) {
			if !u.op.Outer {
				continue
			}
			slot, end = none, none+1
		}
		for size := sizeOf(row); slot < end; slot++ {
			rows[n], slots[n] = int32(row), slot
			n++
			if room -= size; room > 0 && n < most {
				continue
			}
			if err := u.emit(ctx, rec, unnested{rows[:n], slots[:n]}, emit); err != nil {
				return err
			}
			n, room = 0, limit
		}
	}
	return u.emit(ctx, rec, unnested{rows[:n], slots[:n]}, emit)
}

// rowSizes returns how many bytes each result row takes that comes from a row of rec. An element counts
// as an average one: unlike the other columns, the elements cannot come to more than they are in rec.
func (u *unnesting) rowSizes(rec arrow.Record) func(row int) int64 {
	lists := rec.Column(len(u.input))
	offsets := column.RawOffsets(lists)
	mostRows := int64(offsets[lists.Len()]-offsets[0]) + int64(lists.Len())
	fixed := rowstore.FieldBytes*int64(len(u.output)) + column.ArraySize(lists)/mostRows
	var varying [][]int32
	for _, arr := range rec.Columns()[:len(u.input)] {
		if arr.DataType().ID() == arrow.LIST { // which is not copied
			continue
		}
		if bounds := column.ValueBounds(arr); bounds != nil {
			varying = append(varying, bounds)
		}
	}
	return func(row int) int64 {
		size := fixed
		for _, bounds := range varying {
			size += int64(bounds[row+1] - bounds[row])
		}
		return size
	}
}

func (u *unnesting) emit(ctx context.Context, rec arrow.Record, out unnested, emit sink) (err error) {
	if err := context.Cause(ctx); err != nil || len(out.rows) == 0 {
		return err
	}
	lists, arrays := rec.Column(len(u.input)), make([]arrow.Array, len(u.output))
	for i, c := range u.output {
		part, isPart := u.parts[c]
		switch {
		case c == u.op.Position:
			arrays[i] = out.positions(column.RawOffsets(lists))
		case !isPart:
			arrays[i], err = expr.Repeat(&copies, rec.Column(u.input[c]), out.rows)
		case isRun(out.slots):
			first := int64(out.slots[0])
			arrays[i] = array.NewSlice(column.RawChildren(lists)[part], first, first+int64(len(out.slots)))
		default:
			arrays[i], err = copies.Take(column.RawChildren(lists)[part], out.slots)
		}
		if err != nil {
			return err
		}
		defer arrays[i].Release()
	}
	return emit.columns(schemaOfArrays(arrays), arrays, len(out.rows))
}

func (out unnested) positions(offsets []int32) arrow.Array {
	positions, valid := make([]int32, len(out.slots)), []byte(nil)
	for i, slot := range out.slots {
		if positions[i] = slot - offsets[out.rows[i]]; slot == none {
			valid = setNull(valid, i, len(positions))
		}
	}
	return column.FromValues(arrow.PrimitiveTypes.Int32, positions, valid)
}

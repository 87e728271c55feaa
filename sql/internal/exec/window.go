package exec

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/extsort"
	"github.com/skeplake/skep/internal/lang/syntax"
	"github.com/skeplake/skep/sql/internal/plan"
)

// windowLayout places a window's sorted rows: the columns that pass through, the arguments of each call, the keys
// of each bound that goes by distance, the length of the partition's key, and that key followed by the sort key.
type windowLayout struct {
	op     *plan.Window
	passed int
	args   []int               // where each call's arguments start
	edges  map[*plan.Bound]int // where the key of a bound is, and after it its edge
	stored *arrow.Schema
	schema *arrow.Schema
}

func (c *compiler) window(n *plan.Node, op *plan.Window) stream {
	columns := carried(n.Inputs[0].Output, n.Output, nil)
	values := refs(columns)
	w := &windowLayout{op: op, passed: len(columns), edges: map[*plan.Bound]int{}}
	for _, call := range op.Calls {
		w.args = append(w.args, len(values))
		columns, values = append(columns, call.Column), append(values, call.Args...)
	}
	var keys []keySpec
	for _, call := range op.Calls {
		for _, bound := range []*plan.Bound{&call.Frame.Start, &call.Frame.End} {
			if bound.Key != nil {
				w.edges[bound] = len(values) + len(keys)
				orders := sortSpec(op.OrderBy).orders
				keys = append(keys,
					keySpec{values: []*plan.Scalar{bound.Key}, orders: orders},
					keySpec{values: []*plan.Scalar{bound.Edge}, orders: orders})
			}
		}
	}
	keys = append(keys, keySpec{values: op.PartitionBy}, sortSpec(op.OrderBy))
	fields := withKeys(values, len(keys)).Fields()
	fields[len(fields)-2].Type = arrow.PrimitiveTypes.Int32
	w.stored, w.schema = arrow.NewSchema(fields, nil), schemaOf(columns)
	in := c.keyed(c.node(n.Inputs[0]), values, keys...)
	if op.FirstOnly {
		rows := coalesce(in.each, withKeys(values, len(keys)))
		return newStream(columns, func(ctx context.Context, emit sink) error { return w.firstRows(ctx, rows, emit) })
	}
	rows := coalesce(in.then(nil, true, w.prefixPartition).each, w.stored)
	return newStream(columns, func(ctx context.Context, emit sink) error {
		sorter := extsort.NewSorter(ctx, w.stored)
		defer sorter.Close()
		if err := rows(ctx, sorter.Add); err != nil {
			return err
		}
		return w.runSorted(ctx, sorter, emit)
	})
}

// runSorted computes the functions, once a sorter has all rows.
func (w *windowLayout) runSorted(ctx context.Context, sorter *extsort.Sorter, emit sink) error {
	rows, mem := newTape(ctx, sorter.Finish()), openAccount(ctx)
	defer rows.batches.Close()
	defer mem.Close()
	return newWindow(w, rows, mem).run(emit)
}

// prefixPartition puts the partition's key before the sort key, and leaves only its length.
func (w *windowLayout) prefixPartition(_ context.Context, rec arrow.Record, emit sink) error {
	partitions, orders, n := keysAt(rec, 2), keysAt(rec, 1), int(rec.NumRows())
	both := column.Strings{Offsets: make([]int32, 1, n+1), Data: make([]byte, 0, len(partitions.Data)+len(orders.Data))}
	lengths := make([]int32, n)
	for row := range n {
		lengths[row] = int32(len(partitions.At(row)))
		both.Data = append(append(both.Data, partitions.At(row)...), orders.At(row)...)
		both.Offsets = append(both.Offsets, int32(len(both.Data)))
	}
	keys, err := column.FromStrings(arrow.BinaryTypes.Binary, both, nil)
	if err != nil {
		return err
	}
	return emit.columns(w.stored, append(slices.Clone(rec.Columns()[:rec.NumCols()-2]), int32Array(lengths), keys), n)
}

// window computes functions over a tape.
type window struct {
	*windowLayout
	tape      *tape
	mem       *account
	functions []windowFunction

	partitions, peers scout
	// How many rows past the current one the functions need to know the ends of its partition and of its peers.
	partitionReach, peersReach int64
	last                       standing
}

// standing is where a row is: among which positions its partition and its peers are.
// Their ends are cut off where no function looks any more.
type standing struct {
	at               int64
	partition, peers positions
	peerGroup        int64 // in the partition, from 1
}

// windowFunction computes one call for the rows in their order.
type windowFunction interface {
	// next returns the results for one or more of the first rows. It stops early to keep text within a batch's size.
	next(rows []standing) (arrow.Array, error)
	// oldest is the first position that it may still read, other than those of later rows.
	oldest() int64
}

func newWindow(layout *windowLayout, rows *tape, mem *account) *window {
	w := &window{windowLayout: layout, tape: rows, mem: mem}
	w.partitions = scout{cursor: cursor{tape: rows}, start: newPartition}
	w.peers = scout{cursor: cursor{tape: rows}, start: newPeers}
	for i, call := range w.op.Calls {
		w.functions = append(w.functions, w.function(call, w.args[i]))
	}
	return w
}

// function also extends the window's reach to what the call needs.
func (w *window) function(call *plan.Call, args int) windowFunction {
	switch call.Function {
	case plan.RowNumber, plan.Rank, plan.DenseRank:
		return ranking{call}
	case plan.Ntile, plan.PercentRank, plan.CumeDist:
		w.partitionReach, w.peersReach = syntax.Unbounded, syntax.Unbounded
		return ranking{call}
	case plan.Percentile, plan.PercentileApprox:
		w.partitionReach = syntax.Unbounded
		return newPartitionPercentiles(w, call, args)
	}
	w.partitionReach = max(w.partitionReach, call.Frame.Start.Rows, call.Frame.End.Rows)
	if call.Frame.End.Peers {
		w.peersReach = syntax.Unbounded
	}
	switch call.Function {
	case plan.FirstValue, plan.LastValue, plan.FirstNotNull, plan.LastNotNull:
		return newEdgeValue(w, call, args)
	default:
		return newSlider(w, call, args)
	}
}

func (w *window) run(emit sink) error {
	var standings []standing
	for rows := (cursor{tape: w.tape}); rows.seek(rows.to); {
		standings = w.stand(standings[:0], &rows)
		if err := w.emitBatch(rows.rec.Columns()[:w.passed], standings, emit); err != nil {
			return err
		}
		oldest := rows.to
		for _, function := range w.functions {
			oldest = min(oldest, function.oldest())
		}
		w.tape.forgetBefore(oldest)
	}
	return w.tape.err
}

// stand appends the standings of a batch's rows.
func (w *window) stand(standings []standing, rows *cursor) []standing {
	s := &w.last
	for row, start := range rows.starts {
		s.at = rows.from + int64(row)
		if start == newPartition {
			s.partition.from, s.peerGroup = s.at, 0
		}
		if start >= newPeers {
			s.peers.from, s.peerGroup = s.at, s.peerGroup+1
		}
		s.partition.to = w.partitions.end(s.at, w.partitionReach)
		s.peers.to = w.peers.end(s.at, w.peersReach)
		standings = append(standings, *s)
	}
	return standings
}

// emitBatch gives the columns that pass through with the results beside them, cut wherever a function stops early.
func (w *window) emitBatch(passed []arrow.Array, standings []standing, emit sink) error {
	pending := make([]arrow.Array, len(w.functions)) // the results from from on
	for from := 0; from < len(standings); {
		n := len(standings) - from
		for i, function := range w.functions {
			if pending[i] == nil || pending[i].Len() == 0 {
				var err error
				if pending[i], err = function.next(standings[from:]); err != nil || w.tape.err != nil {
					return cmp.Or(w.tape.err, err)
				}
			}
			n = min(n, pending[i].Len())
		}
		if err := emit.columns(w.schema, append(sliceAll(passed, from, from+n), sliceAll(pending, 0, n)...), n); err != nil {
			return err
		}
		for i, results := range pending {
			pending[i] = array.NewSlice(results, int64(n), int64(results.Len()))
		}
		from += n
	}
	return nil
}

package exec

import (
	"context"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/sql/internal/plan"
)

// grouping is an Aggregate. Its input has the keys' values, the arguments of each call, and a row key.
type grouping struct {
	op     *plan.Aggregate
	keys   *arrow.Schema
	schema *arrow.Schema
}

func (c *compiler) aggregate(n *plan.Node, op *plan.Aggregate) stream {
	var columns []*plan.Column
	var values []*plan.Scalar
	for _, key := range op.Keys {
		columns, values = append(columns, key.Column), append(values, key.Value)
	}
	keys := slices.Clone(columns)
	for _, call := range op.Calls {
		columns, values = append(columns, call.Column), append(values, call.Args...)
	}
	// The row key is made from the computed values, so that each is computed once.
	in := c.project(c.node(n.Inputs[0]), values, schemaFor(values))
	for i, value := range values {
		in.columns = append(in.columns, &plan.Column{Type: value.Type()})
		values[i] = plan.Ref(in.columns[i])
	}
	rows := source(in.each)
	if len(keys) > 0 {
		rows = coalesce(c.keyed(in, values, keySpec{values: values[:len(keys)], short: true}).each, withKeys(values, 1))
	}
	g := &grouping{op: op, keys: schemaOf(keys), schema: schemaOf(columns)}
	return newStream(columns, func(ctx context.Context, emit sink) error {
		switch {
		case len(keys) == 0:
			return g.total(ctx, rows, emit)
		case len(op.Calls) == 0:
			return distinct(true).run(ctx, rows, 0, emit)
		default:
			job := keyedJob{divisible: !slices.ContainsFunc(op.Calls, spillsByItself)}
			job.newUser = func(mem *account) keyUser { return g.newGroups(ctx, mem) }
			return job.run(ctx, rows, 0, emit)
		}
	})
}

// total emits the one group of a grouping with no keys.
func (g *grouping) total(ctx context.Context, in source, emit sink) error {
	mem := openAccount(ctx)
	defer mem.Close()
	group := g.newGroups(ctx, mem)
	defer group.close()
	if err := group.open(nil, []int32{0}); err != nil {
		return err
	}
	err := in(ctx, func(rec arrow.Record) error { return group.feed(ctx, make([]int32, rec.NumRows()), rec.Columns()) })
	if err != nil {
		return err
	}
	return group.finish(ctx, emit)
}

// groups are the groups of one key table.
type groups struct {
	*grouping
	mem *account
	// values has the values of the groups' keys: for each batch that started groups, an array of each key.
	values []keyValues
	count  int
	calls  []*aggregator
}

type keyValues struct {
	arrays []arrow.Array
	rows   int
	size   int64
}

func (g *grouping) newGroups(ctx context.Context, mem *account) *groups {
	all := &groups{grouping: g, mem: mem}
	for _, call := range g.op.Calls {
		all.calls = append(all.calls, newAggregator(ctx, call, mem))
	}
	return all
}

func (g *groups) add(ctx context.Context, rec arrow.Record, ids, fresh []int32, _ sink) error {
	keys, args := rec.Columns()[:len(g.op.Keys)], rec.Columns()[len(g.op.Keys):]
	if err := g.open(keys, fresh); err != nil {
		return err
	}
	return g.feed(ctx, ids, args)
}

func (g *groups) finish(ctx context.Context, emit sink) error {
	for _, call := range g.calls {
		if err := call.finish(ctx); err != nil {
			return err
		}
	}
	first := 0
	for _, keys := range g.values {
		if err := g.emit(ctx, first, keys, emit); err != nil {
			return err
		}
		first += keys.rows
		release(keys.arrays)
		g.mem.Add(-keys.size)
	}
	for _, call := range g.calls {
		call.reset(0, g.count)
	}
	g.values, g.count = nil, 0
	return nil
}

func (g *groups) close() {
	for _, call := range g.calls {
		call.close()
	}
}

// feed gives each call its arguments.
func (g *groups) feed(ctx context.Context, ids []int32, args []arrow.Array) error {
	return spreadOver(args, len(ids), len(g.calls), func(i int) error {
		rest := args
		for _, earlier := range g.calls[:i] {
			rest = rest[len(earlier.call.Args):]
		}
		return g.calls[i].feed(ctx, ids, rest[:len(g.calls[i].call.Args)])
	})
}

// open starts a group for each of some rows of keys.
func (g *groups) open(keys []arrow.Array, rows []int32) (err error) {
	if len(rows) == 0 {
		return nil
	}
	values := make([]arrow.Array, len(keys))
	for i, key := range keys {
		if values[i], err = copies.Take(key, rows); err != nil {
			return err
		}
	}
	rec := array.NewRecord(g.keys, values, int64(len(rows)))
	defer rec.Release()
	size := column.Footprint(rec)
	g.mem.Add(size)
	g.values = append(g.values, keyValues{values, len(rows), size})
	g.count += len(rows)
	for _, call := range g.calls {
		call.grow(g.count)
	}
	return nil
}

// emit gives the groups from first on that have the given keys.
func (g *groups) emit(ctx context.Context, first int, keys keyValues, emit sink) (err error) {
	for from, end := first, first+keys.rows; from < end; {
		to := end
		for _, call := range g.calls {
			if to, err = call.prepare(ctx, from, to); err != nil {
				return err
			}
		}
		arrays := sliceAll(keys.arrays, from-first, to-first)
		for _, call := range g.calls {
			results, err := call.takeResults(from, to)
			if err != nil {
				return err
			}
			arrays = append(arrays, results)
		}
		err = emit.columns(g.schema, arrays, to-from)
		release(arrays[:len(keys.arrays)])
		if err != nil {
			return err
		}
		from = to
	}
	return nil
}

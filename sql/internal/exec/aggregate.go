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
		rows = coalesce(c.keyed(in, values, keySpec{values: values[:len(keys)]}).each, withKeys(values, 1))
	}
	g := &grouping{op: op, keys: schemaOf(keys), schema: schemaOf(columns)}
	return newStream(columns, func(ctx context.Context, emit sink) error {
		if len(op.Calls) == 0 && len(keys) > 0 {
			return distinct(ctx, rows, 0, emit)
		}
		return g.run(ctx, rows, 0, emit)
	})
}

// run emits the groups that fit into memory, and then those of each partition of the rest.
func (g *grouping) run(ctx context.Context, in source, depth int, emit sink) error {
	table := newKeyTable(openAccount(ctx), depth)
	defer table.close()
	if err := g.pass(ctx, in, table, emit); err != nil {
		return err
	}
	return table.finish(func(rows source, depth int) error { return g.run(ctx, rows, depth, emit) })
}

// groups are the groups of one pass.
type groups struct {
	*grouping
	table *keyTable
	// values has the values of the groups' keys: for each batch that started groups, an array of each key.
	values []keyValues
	count  int
	calls  []*aggregator
}

type keyValues struct {
	arrays []arrow.Array
	rows   int
}

func (g *grouping) pass(ctx context.Context, in source, table *keyTable, emit sink) error {
	all := &groups{grouping: g, table: table}
	for _, call := range g.op.Calls {
		a := newAggregator(ctx, call, table.keys.mem)
		defer a.close()
		all.calls = append(all.calls, a)
	}
	if len(g.op.Keys) == 0 {
		if err := all.open(nil, []int32{0}); err != nil {
			return err
		}
	}
	if err := in(ctx, func(rec arrow.Record) error { return all.add(ctx, rec) }); err != nil {
		return err
	}
	for _, call := range all.calls {
		if err := call.finish(ctx); err != nil {
			return err
		}
	}
	first := 0
	for _, keys := range all.values {
		if err := all.emit(ctx, first, keys, emit); err != nil {
			return err
		}
		first += keys.rows
	}
	return nil
}

func (g *groups) add(ctx context.Context, rec arrow.Record) error {
	keys, args := rec.Columns()[:len(g.op.Keys)], rec.Columns()[len(g.op.Keys):]
	var ids, fresh []int32
	var err error
	if len(keys) == 0 {
		ids = make([]int32, rec.NumRows())
	} else if ids, fresh, err = g.table.number(ctx, rec); err != nil {
		return err
	}
	if err := g.open(keys, fresh); err != nil {
		return err
	}
	return g.feed(ctx, ids, args)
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
func (g *groups) open(keys []arrow.Array, rows []int32) error {
	if len(rows) == 0 {
		return nil
	}
	values, err := take(keys, rows)
	if err != nil {
		return err
	}
	g.table.keys.mem.Add(column.Footprint(array.NewRecord(g.keys, values, int64(len(rows)))))
	g.values = append(g.values, keyValues{values, len(rows)})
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
		if err := emit.columns(g.schema, arrays, to-from); err != nil {
			return err
		}
		from = to
	}
	return nil
}

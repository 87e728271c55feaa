package exec

import (
	"context"

	"github.com/skeplake/skep/internal/data/extsort"
	"github.com/skeplake/skep/internal/data/rowkey"
	"github.com/skeplake/skep/sql/internal/plan"
)

func sortSpec(keys []plan.SortKey) keySpec {
	spec := keySpec{values: plan.SortValues(keys)}
	for _, key := range keys {
		spec.orders = append(spec.orders, rowkey.Order{Descending: key.Descending, NullsLast: key.NullsLast})
	}
	return spec
}

func (c *compiler) sort(n *plan.Node, op *plan.Sort) stream {
	schema := withKeys(refs(n.Output), 1)
	in := coalesce(c.keyed(c.node(n.Inputs[0]), refs(n.Output), sortSpec(op.Keys)).each, schema)
	return newStream(n.Output, func(ctx context.Context, emit sink) error {
		sorter := extsort.NewSorter(ctx, schema)
		defer sorter.Close()
		sorter.DropKeys()
		if op.Top > 0 {
			sorter.KeepFirst(op.Top)
		}
		if err := in(ctx, sorter.Add); err != nil {
			return err
		}
		return drain(ctx, sorter.Finish(), emit)
	})
}

package exec

import (
	"math"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/sql/internal/plan"
)

// collector is collect_list and collect_set.
type collector struct {
	states[collection]
	values heldValues
	dt     arrow.DataType
}

type collection struct {
	places []column.Place
	bytes  int // of the values
}

const placeBytes = 8

func newCollector(call *plan.Call, mem *account) *collector {
	return &collector{
		states: states[collection]{mem: mem},
		values: heldValues{mem: mem, dt: column.ArrowType(call.Args[0].Type())},
		dt:     column.ArrowType(call.Column.Type),
	}
}

func (c *collector) add(groups []int32, args []arrow.Array) {
	rows := rowsWithGroups(groups)
	if len(rows) == 0 {
		return
	}
	at, growth := c.values.hold(args[0], rows), 0
	for _, row := range rows {
		list := &c.of[groups[row]]
		growth -= cap(list.places)
		list.places = append(list.places, at)
		list.bytes += c.values.size(at)
		growth += cap(list.places)
		at++
	}
	c.mem.Add(placeBytes * int64(growth))
}

func (c *collector) merge(into, from int) {
	list, other := &c.of[into], c.of[from]
	for _, at := range other.places {
		c.values.use(at)
	}
	room := cap(list.places)
	list.places = append(list.places, other.places...)
	list.bytes += other.bytes
	if growth := cap(list.places) - room; growth > 0 {
		c.mem.Add(placeBytes * int64(growth))
	}
}

func (c *collector) reset(from, to int) {
	freed := 0
	for _, list := range c.of[from:to] {
		freed += cap(list.places)
		for _, at := range list.places {
			c.values.drop(at)
		}
	}
	c.mem.Add(-placeBytes * int64(freed))
	clear(c.of[from:to])
}

func (c *collector) resultBytes(group int) int { return c.of[group].bytes }

func (c *collector) results(from, to int) (arrow.Array, error) {
	offsets, total := make([]int32, to-from+1), 0
	for i, list := range c.of[from:to] {
		if total += len(list.places); total > math.MaxInt32 {
			return nil, column.ErrTooLarge
		}
		offsets[i+1] = int32(total)
	}
	places := make([]column.Place, 0, total)
	for _, list := range c.of[from:to] {
		places = append(places, list.places...)
	}
	elements, err := c.values.gather(places)
	if err != nil {
		return nil, err
	}
	return column.Nested{Len: to - from, Offsets: offsets, Children: []arrow.Array{elements}}.Pack(c.dt)
}

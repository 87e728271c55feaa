package decode

import (
	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/columnar"
)

// A nested column is read in two steps. The cursor of each leaf decodes whole rows into an array of its slots,
// and keeps their levels. Then assemble builds the lists, maps and structs above the leaves from those levels.

// decodeNested is decode for a leaf of a nested column.
func (c *cursor) decodeNested(rows int) (*values, error) {
	expected := min(rows*c.levelsPerRow, c.budget/c.slotSize)
	out := newValues(c.width, expected, min(rows*c.textPerRow, c.budget))
	out.levels.definition = allocate(expected)[:0]
	if c.field.lists > 0 {
		out.levels.repetition = allocate(expected)[:0]
	}
	// In a list, only the start of the next row shows that a row has ended, which may be pages later.
	for (out.rows < rows || c.field.lists > 0) && !c.atEnd() {
		if c.left == 0 {
			if err := c.nextPage(); err != nil {
				return nil, err
			}
			continue
		}
		size := len(out.levels.definition)*c.slotSize + len(out.data)*one(c.width == 0)
		if err := c.noteExcess(max(size-c.budget, 0)); err != nil {
			return nil, err
		}
		if size >= c.budget {
			rows = out.rows
		}
		room := max(c.budget-size, c.budget/4)
		n, err := c.readRows(out, rows, min(c.left, c.safeStep(room), room/c.slotSize+1))
		if err != nil {
			return nil, err
		} else if n == 0 {
			break
		}
		if err := c.decodeLevels(out, n); err != nil {
			return nil, err
		}
	}
	c.decodedRows += int64(out.rows)
	if c.atEnd() != (c.decodedRows == c.group.rows) {
		return nil, corruptf("it does not have the %d rows of its row group", c.group.rows)
	}
	if c.want != nil {
		var slots int
		slots, out.valid = out.levels.validity(c.field, allocate)
		out.reserve(slots)
		out.spread(slots)
	}
	c.textPerRow = len(out.data)/out.rows + 1
	return out, nil
}

// noteExcess holds all leaves together to the limit on a row.
func (c *cursor) noteExcess(excess int) error {
	all := c.allExcess.Add(int64(excess - c.excess))
	c.excess = excess
	if all > columnar.MaxRowBytes {
		return columnar.ErrRowTooLarge
	}
	return nil
}

func (c *cursor) atEnd() bool {
	return c.left == 0 && len(c.pages.queue) == 0 && c.pages.values == c.pages.chunk.values
}

// readRows adds up to n repetition levels, as long as out has at most so many rows. It returns how many it added.
func (c *cursor) readRows(out *values, rows, n int) (int, error) {
	if c.field.lists == 0 {
		n = min(n, rows-out.rows)
		out.rows += n
		return n, nil
	}
	before, known := c.repetitions, len(out.levels.repetition)
	added := grow(&out.levels.repetition, n)
	if err := c.repetitions.readLevels(added, c.field.lists); err != nil {
		return 0, err
	}
	if known == 0 && added[0] != 0 {
		return 0, errLevels
	}
	if started := occurrences(added, 0); out.rows+started <= rows {
		out.rows += started
		return n, nil
	}
	// The rest is for the next batch, so go back and read only as far as this one ends.
	n = rowsEnd(added, rows-out.rows)
	c.repetitions, out.rows = before, rows
	out.levels.repetition = out.levels.repetition[:known+n]
	return n, c.repetitions.readLevels(added[:n], c.field.lists)
}

// decodeLevels adds the page's next n definition levels, and the values among them.
func (c *cursor) decodeLevels(out *values, n int) error {
	added := grow(&out.levels.definition, n)
	if err := c.definitions.readLevels(added, c.field.defined); err != nil {
		return err
	}
	c.left -= n
	count := occurrences(added, c.field.defined)
	if count == 0 || c.want == nil {
		return nil
	}
	if c.width == 0 {
		out.reserve(out.count + count)
	}
	return c.decodeValues(out, count)
}

// assemble returns the next rows of a stored field, for the caller to release, and their levels as its parent sees
// them. The array is nil if only the levels are wanted. A [*column.RowError] has the row, not the field's slot.
func (g *groupReader) assemble(n *node, rows int) (_ arrow.Array, shape levels, err error) {
	f := n.field
	if f.parts == nil {
		arr, shape := g.leaves[n.leaf].take(rows)
		return arr, shape, nil
	}
	out := column.Nested{Children: make([]arrow.Array, len(n.parts))}
	defer column.ReleaseAll(out.Children)
	if shape, err = g.assembleParts(n, rows, out.Children); err != nil {
		return nil, shape, err
	}
	if f.Nesting != types.Struct {
		if out.Offsets, err = shape.leave(f); err != nil {
			return nil, shape, f.locate(err)
		}
	}
	if n.want == nil {
		return nil, shape, nil
	}
	out.Len, out.Valid = shape.validity(f, func(size int) []byte { return make([]byte, size) })
	for i, part := range n.parts {
		if part.field == nil {
			out.Children[i] = column.Nulls(part.want, out.Slots())
		}
	}
	arr, err := out.Pack(n.want)
	if err != nil {
		return nil, shape, f.locate(shape.locate(err, f))
	}
	return arr, shape, nil
}

// assembleParts fills in the arrays of the parts that are stored, and returns the levels on which they agree.
func (g *groupReader) assembleParts(n *node, rows int, arrays []arrow.Array) (shape levels, err error) {
	if n.witness != nil {
		_, shape, err = g.assemble(n.witness, rows)
		return shape, err
	}
	shared := n.field.inside().defined
	for i, part := range n.parts {
		if part.field == nil {
			continue
		}
		var own levels
		if arrays[i], own, err = g.assemble(part, rows); err != nil {
			return shape, err
		}
		if shape.definition == nil {
			shape = own
		} else if !shape.agree(own, shared) {
			return shape, part.field.locate(errLevels)
		}
	}
	return shape, nil
}

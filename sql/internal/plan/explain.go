package plan

import (
	"fmt"
	"strings"
)

// Explain describes the plan, a line for each step, with its inputs indented below it.
func (p *Plan) Explain() []string { return explain(nil, p.Root, "") }

func explain(lines []string, n *Node, indent string) []string {
	lines = append(lines, indent+n.Op.describe())
	if scan, ok := n.Op.(*Scan); ok {
		for _, line := range scan.extent() {
			lines = append(lines, indent+"  "+line)
		}
	}
	for _, input := range n.Inputs {
		lines = explain(lines, input, indent+"  ")
	}
	return lines
}

// maxListed is how many partitions of a scan are named.
const maxListed = 100

func (op *Scan) extent() (lines []string) {
	extent, spec := op.Table.Extent(op.Where), op.Table.PartitionSpec()
	if read := len(extent.Partitions); len(spec) > 0 {
		lines = append(lines, fmt.Sprintf("reads %d of %d partitions", read, len(op.Table.Keys())))
		for _, key := range extent.Partitions[:min(read, maxListed)] {
			lines = append(lines, "  "+spec.Name(key))
		}
		if read > maxListed {
			lines = append(lines, fmt.Sprintf("  and %d more", read-maxListed))
		}
	}
	if extent.Skipped > 0 {
		lines = append(lines, fmt.Sprintf("reads %d of %d files; statistics rule out the others", extent.Files, extent.Files+extent.Skipped))
	}
	return lines
}

func (op *Values) describe() string { return fmt.Sprintf("Values: %d row(s)", op.Len()) }
func (op *Filter) describe() string { return "Filter: " + join(op.uses(), " AND ") }
func (op *Expand) describe() string {
	return fmt.Sprintf("Repeat for %d grouping sets", len(op.Sources))
}
func (*Union) describe() string { return "Union all" }

func (op *Compute) describe() string {
	return "Compute: " + strings.Join(each(op.Assignments, func(a Assignment) string { return a.Value.String() + " AS " + a.Column.Name }), ", ")
}

func (op *Join) describe() string {
	kind := [...]string{Inner: "inner", Left: "left outer", Full: "full outer", Single: "single-row", Mark: "existence"}[op.Kind]
	keys := each(op.Keys, func(key JoinKey) string {
		if key.NullsMatch {
			return join(key.Sides[:], " <=> ")
		}
		return join(key.Sides[:], " = ")
	})
	if op.In != nil {
		keys = append(keys, join(op.In.Sides[:], " IN "))
	}
	text := "Cross join (" + kind + ")"
	if len(keys) > 0 {
		text = "Hash join (" + kind + ") on " + strings.Join(keys, " AND ")
	}
	if len(op.Residual) > 0 {
		text += " where " + join(scalars(op.Residual), " AND ")
	}
	return text
}

func (op *Aggregate) describe() string {
	switch keys := join(values(op.Keys), ", "); {
	case len(op.Calls) == 0 && len(op.Keys) > 0:
		return "Distinct: " + keys
	case len(op.Keys) == 0:
		return "Aggregate: " + describeCalls(op.Calls)
	default:
		return "Aggregate: " + describeCalls(op.Calls) + " by " + keys
	}
}

func (op *Window) describe() string {
	if op.FirstOnly {
		return "First rows: " + describeCalls(op.Calls)
	}
	return "Window: " + describeCalls(op.Calls)
}

func describeCalls(calls []*Call) string { return join(each(results(calls), Ref), ", ") }

func (op *Sort) describe() string {
	text := "Sort: "
	if op.Top > 0 {
		text = fmt.Sprintf("Top %d: ", op.Top)
	}
	return text + strings.Join(each(op.Keys, SortKey.describe), ", ")
}

func (key SortKey) describe() string {
	text := key.Value.String()
	if key.Descending {
		text += " DESC"
	}
	switch {
	case key.NullsLast && !key.Descending:
		text += " NULLS LAST"
	case !key.NullsLast && key.Descending:
		text += " NULLS FIRST"
	}
	return text
}

func (op *Limit) describe() string {
	if op.Offset > 0 {
		return fmt.Sprintf("Limit: %d after %d", op.Count, op.Offset)
	}
	return fmt.Sprintf("Limit: %d", op.Count)
}

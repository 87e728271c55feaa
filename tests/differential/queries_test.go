package differential_test

import (
	"fmt"
	"slices"
	"strings"
)

// query is the text of a query and the names and kinds of its columns.
type query struct {
	text    string
	columns []attribute
}

func texts(list []attribute) []string {
	var all []string
	for _, a := range list {
		all = append(all, a.text)
	}
	return all
}

func list(items []string) string { return strings.Join(items, ", ") }

// Every table has these columns. Its last two are keys where it is partitioned.
var tableColumns = []attribute{
	{"i", integer}, {"big", integer}, {"f", double}, {"m", decimal}, {"s", text}, {"d", date}, {"ts", timestamp}, {"b", boolean},
	{"a", array}, {"r", record}, {"k", integer}, {"p", text},
}

var dataColumns = "i int, big bigint, f double, m decimal(6,2), s string, d date, ts timestamp, b boolean, " +
	"a " + typeNames[array] + ", r " + typeNames[record]

const keyColumns = "k int, p string"

var tables = []struct {
	name        string
	rows        int
	partitioned bool
}{{"plain", 24, false}, {"keyed", 16, true}, {"tiny", 4, false}, {"nothing_in", 0, true}}

// setup returns the statements that make and fill the tables.
func (g *generator) setup() (statements []string) {
	for _, table := range tables {
		between := ", "
		if table.partitioned {
			between = "«) partitioned by (¦, »"
		}
		statements = append(statements, "create table "+table.name+" ("+dataColumns+between+keyColumns+")")
		// Two inserts make two files, and so two batches.
		for rows := range slices.Chunk(make([]string, table.rows), table.rows/2+1) {
			for i := range rows {
				values := make([]string, len(tableColumns))
				for c, column := range tableColumns {
					values[c] = g.literal(column.kind)
				}
				values[len(values)-1] = oneOf(g, "'a'", "'b'", "'ab'", "null") // '' would be read back as NULL
				rows[i] = "(" + list(values) + ")"
			}
			statements = append(statements, "insert into "+table.name+" values "+list(rows))
		}
	}
	return statements
}

// source returns one item of FROM.
func (g *generator) source(depth int) query {
	from := query{text: oneOf(g, "plain", "plain", "plain", "keyed", "keyed", "keyed", "tiny", "tiny", "nothing_in"), columns: tableColumns}
	if depth > 0 && g.oneIn(2) {
		from = g.query(g.someKinds(2+g.IntN(4)), depth-1)
		from.text = "(" + from.text + ")"
	}
	alias := g.name("t")
	source := query{text: from.text + " " + alias}
	for _, c := range from.columns {
		source.columns = append(source.columns, attribute{alias + "." + c.text, c.kind})
	}
	if g.oneIn(6) {
		return g.exploded(source)
	}
	return source
}

// exploded returns a source with one more column, which has the elements of an array.
func (g *generator) exploded(from query) query {
	elements := oneOf(g, g.expression(array, from.columns, g.IntN(2)), g.fill("«array(¦[»$i, $I«)¦]»", from.columns, 1))
	view := oneOf(g, "«lateral view explode¦join unnest»", "«lateral view outer explode¦left join unnest»")
	alias, items := g.name("t"), []string{}
	var result query
	for i, c := range append(from.columns, attribute{"v.e", integer}) {
		items = append(items, fmt.Sprintf("%s as c%d", c.text, i))
		result.columns = append(result.columns, attribute{fmt.Sprintf("%s.c%d", alias, i), c.kind})
	}
	result.text = "(select " + list(items) + " from " + from.text + " " + view + "(" + elements + ") v «as e¦(e) on true») " + alias
	return result
}

func (g *generator) someKinds(n int) []kind {
	some := make([]kind, n)
	for i := range some {
		some[i] = oneOf(g, kinds...)
	}
	return some
}

// tie returns a condition between two sets of columns, most often an equality.
func (g *generator) tie(left, right []attribute) string {
	k := oneOf(g, right...).kind
	op := oneOf(g, "=", "=", "=", "=", "=", "«<=>¦is not distinct from»", "<", "<>")
	if g.oneIn(8) {
		return g.column(integer, left) + " = " + g.column(oneOf(g, double, decimal), right)
	}
	if g.oneIn(4) {
		return "(" + g.expression(k, left, 1) + " " + op + " " + g.expression(k, right, 1) + ")"
	}
	return "(" + g.column(k, left) + " " + op + " " + g.column(k, right) + ")"
}

// from returns a FROM clause, and conditions that it wants in WHERE.
func (g *generator) from(depth int) (from query, where []string) {
	from = g.source(depth)
	commas := g.oneIn(5) // which bind differently in the two dialects, and so are not mixed with JOIN
	for range oneOf(g, 0, 0, 1, 1, 2) {
		right := g.source(depth - 1)
		both, on := slices.Concat(from.columns, right.columns), g.tie(from.columns, right.columns)
		for g.oneIn(3) {
			on += oneOf(g, " and ", " and ", " or ") + oneOf(g, g.tie(from.columns, right.columns), g.expression(boolean, oneOf(g, both, from.columns, right.columns), 1))
		}
		if commas {
			from, where = query{from.text + ", " + right.text, both}, append(where, "("+on+")")
			continue
		}
		join := oneOf(g, "join", "join", "left join", "left join", "right join", "full join", "«left ¦»semi join", "«left ¦»anti join")
		if from.text += " " + join + " " + right.text + " on " + on; !strings.Contains(join, "«") {
			from.columns = both
		}
	}
	return from, where
}

// subquery returns a condition that uses one, which may refer to scope.
func (g *generator) subquery(scope []attribute, depth int) string {
	from, k := g.source(depth-1), oneOf(g, kinds...)
	value, rest := g.expression(k, from.columns, g.IntN(2)), " from "+from.text+" where "+g.expression(boolean, from.columns, 1)
	if g.oneIn(4) {
		if g.oneIn(2) {
			shared := oneOf(g, from.columns...)
			if outer := g.column(shared.kind, scope); strings.HasPrefix(outer, "t") {
				rest += " and " + outer + " = " + shared.text
			}
		}
		return oneOf(g, g.column(k, scope)+" >= (select min("+value+")"+rest+")", g.column(integer, scope)+" < (select count(*)"+rest+")")
	}
	for g.oneIn(2) {
		rest += " and " + g.tie(scope, from.columns)
	}
	return oneOf(g, "exists (select 1", "not exists (select 1", g.column(k, scope)+" in (select "+value, g.column(k, scope)+" not in (select "+value) + rest + ")"
}

// aggregates has forms for each kind of result.
var aggregates = map[kind][]string{
	integer: {"count(*)", "count($X)", "count(distinct $X)", "cast(sum($I) % 1000 as bigint)", "cast(sum(distinct $I) % 1000 as bigint)"},
	double:  {"(sum($F) % 64)"},
	decimal: {"cast(sum($M) % 100 as decimal(12,2))"},
	array: {
		"«sort_array(collect_list(¦coalesce(list_sort(list(»coalesce($I, 0)))«¦, [])»",
		"«sort_array(collect_set(¦coalesce(list_sort(list(distinct »coalesce($I, 0)))«¦, [])»",
	},
	inexact: {"avg($I)", "avg($F)", "avg(distinct $I)", "var_pop($F)", "coalesce(var_samp($I), 0)", "stddev_pop($I)", "coalesce(stddev_samp($F), 0)", "covar_pop($I, $F)"},
}

func aggregatesOf(k kind) []string {
	if k == inexact {
		return aggregates[k]
	}
	return append([]string{"min($" + string(k) + ")", "max($" + string(k) + ")"}, aggregates[k]...)
}

// groupBy returns a GROUP BY clause, and what the clauses after it can use.
func (g *generator) groupBy(scope []attribute, wanted []kind) (clause string, grouped []attribute) {
	var keys []string
	for range g.IntN(3) {
		key := oneOf(g, scope...)
		if g.oneIn(3) {
			key.text = "coalesce(" + key.text + ", " + g.expression(key.kind, scope, 1) + ")"
		}
		if !slices.Contains(keys, key.text) {
			keys, grouped = append(keys, key.text), append(grouped, key)
		}
	}
	for _, k := range wanted {
		grouped = append(grouped, attribute{g.fill(oneOf(g, aggregatesOf(k)...), scope, 2), k})
	}
	switch {
	case len(keys) == 0:
		clause = " having count(*) >= 0"
	case g.oneIn(6):
		// Of no rows, only DuckDB makes a grand total.
		clause = " group by " + oneOf(g, "rollup", "cube") + " (" + list(keys) + ") having count(*) > 0"
	default:
		clause = " group by " + list(keys) + " having true"
	}
	if g.oneIn(3) {
		clause += " and " + g.expression(boolean, grouped, 2)
	}
	return clause, grouped
}

func (g *generator) order(values []string) string {
	keys := make([]string, len(values))
	for i, place := range g.Perm(len(values)) {
		keys[i] = values[place] + oneOf(g, "", "", " desc", " nulls last", " desc nulls first")
	}
	return "order by " + list(keys)
}

// window returns a window function that does not depend on the order of ties.
func (g *generator) window(k kind, scope []attribute) string {
	over := "over (" + oneOf(g, "", "partition by "+oneOf(g, scope...).text+" ")
	byOne, byAll := g.order([]string{oneOf(g, scope...).text}), g.order(texts(scope))
	value := g.column(k, scope)
	frame := " between " + oneOf(g, "unbounded preceding and current row", "2 preceding and 1 following", "3 preceding and 1 preceding",
		"current row and unbounded following", "1 following and 2 following") + ")"
	extreme := oneOf(g, "min(", "max(") + value + ") "
	choices := []string{extreme + over + ")", extreme + over + byOne + ")"}
	if k == integer {
		choices = append(choices, oneOf(g, "rank() ", "dense_rank() ")+over+byOne+")", "count(distinct "+value+") "+over+")",
			"cast(sum("+value+") "+over+g.order([]string{"cast(" + g.column(integer, scope) + " + 0 as bigint)"})+" range"+frame+" % 1000 as bigint)")
	}
	// Rows that tie on every column are alike, so it does not matter which gets which result,
	// as long as a query has only one such function. See selectList.
	choices = append(choices, extreme+over+byAll+" rows"+frame, oneOf(g, "first_value(", "last_value(")+value+") "+over+byAll+" rows"+frame,
		oneOf(g, "lag(", "lead(")+value+oneOf(g, "", ", 2", ", 1, "+value)+") "+over+byAll+")")
	if k == integer {
		choices = append(choices, oneOf(g, "row_number() ", "ntile(3) ")+over+byAll+")")
	}
	return oneOf(g, choices...)
}

func (g *generator) selectList(wanted []kind, scope []attribute, grouped bool, depth int) (items []string) {
	window := g.IntN(5 * len(wanted))
	for i, k := range wanted {
		var item string
		switch {
		case k == inexact && grouped:
			item = g.column(k, scope)
		case k != inexact && i == window && !slices.Contains(wanted, inexact):
			item = g.window(k, scope)
		case k == boolean && !grouped && depth > 0 && g.oneIn(3):
			item = "(" + g.subquery(scope, depth) + ")"
		default:
			item = g.expression(k, scope, oneOf(g, 0, 0, 1, 2, 4))
		}
		items = append(items, fmt.Sprintf("%s as c%d", item, i))
	}
	return items
}

func (g *generator) selectBlock(wanted []kind, depth int) string {
	from, where := g.from(depth)
	for g.oneIn(3) {
		where = append(where, g.expression(boolean, from.columns, 1+g.IntN(3)))
	}
	if depth > 0 && g.oneIn(4) {
		where = append(where, "("+g.subquery(from.columns, depth)+oneOf(g, "", "", " or "+g.expression(boolean, from.columns, 1))+")")
	}
	rest, scope, grouped := " from "+from.text, from.columns, g.oneIn(3)
	if len(where) > 0 {
		rest += " where " + strings.Join(where, " and ")
	}
	if grouped {
		var clause string
		clause, scope = g.groupBy(scope, wanted)
		rest += clause
	}
	distinct := ""
	if g.oneIn(6) && !slices.Contains(wanted, inexact) {
		distinct = "distinct "
	}
	return "select " + distinct + list(g.selectList(wanted, scope, grouped, depth)) + rest
}

// query returns a query with columns of the wanted kinds, whose rows do not depend on how it is run.
func (g *generator) query(wanted []kind, depth int) query {
	q := query{text: g.selectBlock(wanted, depth)}
	for i, k := range wanted {
		q.columns = append(q.columns, attribute{fmt.Sprint("c", i), k})
	}
	if slices.Contains(wanted, inexact) {
		return q
	}
	switch g.IntN(8) {
	case 0:
		q.text += oneOf(g, " union all ", " union all ", " union ", " intersect ", " except ", " intersect all ", " except all ") + g.selectBlock(wanted, depth-1)
	case 1:
		name := g.name("w")
		q.text = fmt.Sprintf("with %s as (%s) select * from %[1]s where %[3]s union all select * from %[1]s", name, q.text, g.expression(boolean, q.columns, 2))
	}
	if g.oneIn(6) {
		q.text += fmt.Sprintf(" %s limit %d offset %d", g.order(texts(q.columns)), 1+g.IntN(12), g.IntN(3))
	}
	return q
}

// statement returns a query to compare, and whether the order of its rows counts.
func (g *generator) statement() (text string, ordered bool) {
	wanted := g.someKinds(1 + g.IntN(5))
	if g.oneIn(5) {
		return g.query(append(wanted, inexact), g.IntN(3)).text, false
	}
	q := g.query(wanted, g.IntN(3))
	if g.oneIn(4) {
		return "select * from (" + q.text + ") result " + g.order(texts(q.columns)), true
	}
	return q.text, false
}

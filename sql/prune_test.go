package sql_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/skeplake/skep/internal/testkit/testenv"
)

// prunedColumns have their values in rising order, with the edges that statistics get wrong.
var prunedColumns = []struct {
	name, kind string
	values     []string
}{
	{"i", "int", []string{"-2147483648", "-1", "0", "1", "2", "16777217", "2147483647"}},
	{"l", "bigint", []string{"-9223372036854775807", "0", "3", "9007199254740992", "9007199254740993"}},
	{"d", "decimal(22,2)", []string{"-1.50", "0", "1.50", "2", "12345678901234567890.01", "12345678901234567890.02"}},
	{"f", "float", []string{"-1", "0.1", "0.5", "16777216", "cast('NaN' as float)"}},
	{"x", "double", []string{"cast('-Infinity' as double)", "-0.0D", "0.0D", "0.1D", "1.5D", "1e300", "cast('NaN' as double)"}},
	{"s", "string", []string{"''", "'a'", "'ab'", "'b'", "repeat('m', 32)", "concat(repeat('m', 32), 'z')", "repeat('m', 300)", "'😀'"}},
	{"c", "char(3)", []string{"'a'", "'a '", "'b'"}},
	{"b", "boolean", []string{"false", "true"}},
	{"dt", "date", []string{"date '1000-01-01'", "date '2026-03-01'", "date '2026-03-02'", "date '9999-12-31'"}},
	{"ts", "timestamp", []string{
		"timestamp '1969-12-31 23:59:59.9995'", "timestamp '2026-03-01 00:00:00'", "timestamp '2026-03-01 23:59:59.999999'",
		"timestamp '2026-03-02 00:00:00'", "timestamp '2026-04-01 00:00:00.000001'",
	}},
}

// comparable lists the columns whose values each can be compared with.
var comparable = [][]int{{0, 1, 2, 3, 4}, {5, 6}, {7}, {8, 9}}

type conditions struct{ *rand.Rand }

func (g conditions) of(list []string) string { return list[g.IntN(len(list))] }

func (g conditions) next(depth int) string {
	if depth > 0 && g.IntN(3) > 0 {
		return fmt.Sprintf(g.of([]string{"(%s and %s)", "(%s or %s)", "not (%s and %s)", "(not %s or %s)"}), g.next(depth-1), g.next(depth-1))
	}
	kin := comparable[g.IntN(len(comparable))]
	col := prunedColumns[kin[g.IntN(len(kin))]]
	value := func() string {
		if g.IntN(20) == 0 {
			return "null"
		}
		return g.of(prunedColumns[kin[g.IntN(len(kin))]].values)
	}
	name := col.name
	if g.IntN(6) == 0 {
		name = fmt.Sprintf("try_cast(%s as %s)", name, prunedColumns[kin[g.IntN(len(kin))]].kind)
	}
	switch operator := g.of([]string{"=", "<>", "<", "<=", ">", ">=", "<=>"}); g.IntN(8) {
	case 0:
		return fmt.Sprintf("(%s is %s null)", name, g.of([]string{"", "not"}))
	case 1:
		return fmt.Sprintf("(%s %s between %s and %s)", name, g.of([]string{"", "not"}), value(), value())
	case 2:
		list := []string{value()}
		for range g.IntN(7) {
			list = append(list, value())
		}
		return fmt.Sprintf("(%s %s in (%s))", name, g.of([]string{"", "not"}), strings.Join(list, ", "))
	case 3:
		return fmt.Sprintf("(%s %s %s)", value(), operator, name)
	default:
		return fmt.Sprintf("(%s %s %s)", name, operator, value())
	}
}

// fill inserts small files, each with values that lie close together. layout makes a row of its id and its values.
func (g conditions) fill(s session, layout string) {
	for file := range 12 {
		var rows []string
		starts := make([]int, len(prunedColumns))
		for i, col := range prunedColumns {
			starts[i] = g.IntN(len(col.values))
		}
		for row := range 1 + g.IntN(3) {
			var values []string
			for i, col := range prunedColumns {
				value := col.values[min(starts[i]+g.IntN(2), len(col.values)-1)]
				if g.IntN(5) == 0 {
					value = "null"
				}
				values = append(values, value)
			}
			rows = append(rows, fmt.Sprintf(layout, 10*file+row, strings.Join(values, ", ")))
		}
		s.run("insert into t values " + strings.Join(rows, ", "))
	}
}

func TestPruningNeverChangesTheRowsOfAQuery(t *testing.T) {
	columns := "id int"
	for _, col := range prunedColumns {
		columns += ", " + col.name + " " + col.kind
	}
	// Without statistics in the log, only derived keys and footers can prune.
	const noStatistics = " tblproperties ('delta.dataSkippingNumIndexedCols'='0')"
	for seed, layout := range []string{
		"", "", noStatistics,
		"partitioned by (day date generated always as (to_date(ts)), k string generated always as (substr(s, 1, 1)))" + noStatistics,
		"partitioned by (m string generated always as (date_format(ts, 'yyyy-MM')), y string generated always as (year(dt)))" + noStatistics,
		"partitioned by (k int generated always as (pmod(i, 3)), m string generated always as (date_format(ts, 'dd-MM')))",
	} {
		s, g := newSession(t), conditions{rand.New(rand.NewPCG(uint64(seed), 0))}
		s.run(fmt.Sprintf("create table t (%s) %s", columns, layout))
		g.fill(s, "(%d, %s)")
		pruned := 0
		for range 150 {
			condition := g.next(2)
			// No statistics can see into an IF.
			want := s.lines("select id from t where if(" + condition + ", true, false) order by id")
			if got := s.lines("select id from t where " + condition + " order by id"); !slices.Equal(got, want) {
				t.Fatalf("seed %d: %s\n got %q\nwant %q", seed, condition, got, want)
			}
			if plan := strings.Join(s.lines("explain select id from t where "+condition), "\n"); readsPart(plan) {
				pruned++
			}
		}
		if pruned < 5 && layout != noStatistics {
			t.Errorf("seed %d: only %d conditions pruned", seed, pruned)
		}
	}
}

func TestConditionsOnFieldsPruneAsThoseOnColumns(t *testing.T) {
	var fields, columns []string
	for _, col := range prunedColumns {
		fields, columns = append(fields, col.name+":"+col.kind), append(columns, "r.inner."+col.name)
	}
	s, g := newSession(t), conditions{rand.New(rand.NewPCG(7, 0))}
	s.run("create table t (id int, r struct<inner:struct<" + strings.Join(fields, ",") + ">>)")
	g.fill(s, "(%d, struct(struct(%s)))")
	s.run("insert into t values (200, null); insert into t values (201, struct(null))")
	query, pruned := "select id from (select id, "+strings.Join(columns, ", ")+" from t) flat where ", 0
	for range 150 {
		condition := g.next(2)
		want := s.lines(query + "if(" + condition + ", true, false) order by id")
		if got := s.lines(query + condition + " order by id"); !slices.Equal(got, want) {
			t.Fatalf("%s\n got %q\nwant %q", condition, got, want)
		}
		if readsPart(strings.Join(s.lines("explain "+query+condition), "\n")) {
			pruned++
		}
	}
	if pruned < 50 {
		t.Errorf("only %d conditions pruned", pruned)
	}
}

func TestAScanReadsOnlyTheFieldsThatAreUsed(t *testing.T) {
	s := newSession(t)
	s.run(`create table t (s struct<a:int,b:struct<c:int,d:int>>, l array<struct<a:int,b:int>>, m map<int,struct<a:int,b:int>>);
		insert into t values (struct(1, struct(2, 3)), array(struct(4, 5)), map(1, struct(6, 7)))`)
	for query, want := range map[string][2]string{
		"select s.b.d from t where s is not null":              {"s struct<a:int,b:struct<d:int>>", "3"},
		"select b.c from (select s.b from t limit 1) x":        {"s struct<b:struct<c:int>>", "2"},
		"select l[0].b, m[s.a].b from t":                       {"s struct<a:int>, l array<struct<b:int>>, m map<int,struct<b:int>>", "5\t7"},
		"select b from t lateral view inline(l) i":             {"l array<struct<b:int>>", "5"},
		"select key from t lateral view explode(m) e":          {"m map<int,struct<a:int>>", "1"},
		"select max(s.b).c, sort_array(l).a from t group by l": {"s struct<b:struct<c:int,d:int>>, l array<struct<a:int,b:int>>", "2\t[4]"},
	} {
		if plan := strings.Join(s.lines("explain "+query), "\n") + "\n"; !strings.Contains(plan, "Scan t: "+want[0]+"\n") {
			t.Errorf("%s does not read just %s:\n%s", query, want[0], plan)
		}
		s.want(query, want[1])
	}
}

func readsPart(plan string) bool {
	return slices.ContainsFunc(regexp.MustCompile(`reads (\d+) of (\d+)`).FindAllStringSubmatch(plan, -1), func(m []string) bool { return m[1] != m[2] })
}

func TestAConditionOnAColumnPrunesTheKeyDerivedFromIt(t *testing.T) {
	s := newSession(t)
	s.run(`create table t (ts timestamp) partitioned by (day date generated always as (to_date(ts)))
			tblproperties ('delta.dataSkippingNumIndexedCols'='0');
		insert into t values ('2026-03-01 23:59:59.999999'), ('2026-03-02 00:00:00'), ('2026-03-03 00:00:00'), (null)`)
	for condition, want := range map[string]string{
		"ts >= '2026-03-02' and ts < '2026-03-03'": "day=2026-03-02",
		"ts = '2026-03-01 12:00:00'":               "day=2026-03-01",
		"ts > '2026-03-02 23:59:59.999999'":        "day=2026-03-03",
	} {
		plan := strings.Join(s.lines("explain select * from t where "+condition), "\n")
		if !strings.Contains(plan, "reads 1 of 4 partitions") || !strings.Contains(plan, want) {
			t.Errorf("%s does not read just %s:\n%s", condition, want, plan)
		}
	}
}

func TestCountsComeFromTheLog(t *testing.T) {
	s := newSession(t)
	s.run("create table t (n int) partitioned by (k string); insert into t values (1, 'a'), (2, 'a'), (3, 'b'); insert into t values (4, 'b')")
	files, err := filepath.Glob(filepath.Join(s.dir, "t", "k=*", "*.parquet"))
	testenv.Check(t, err)
	for _, file := range files {
		testenv.Check(t, os.Remove(file))
	}
	s.want("select count(*) from t", "4")
	s.want("select k, count(*) from t where k >= 'a' group by k order by k", "a\t2", "b\t2")
	s.want("select count(*) from t where n > 4", "0")
}

package exec_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/internal/testkit/columntest"
	"github.com/skeplake/skep/sql/internal/querytest"
)

// randomTables defines a and b. Each has a unique id, a key k with many values, a key g with few, a key hot that
// is mostly 0, text s and a number x. All but id have NULLs.
func randomTables(t *testing.T, random *rand.Rand) *querytest.DB {
	db := querytest.New(t)
	db.Numbers("numbers", 6000)
	for _, name := range []string{"a", "b"} {
		mixed := func(values int) string {
			return fmt.Sprintf("nullif(pmod(crc32('%d-' || n), %d), 1)", random.Int(), values)
		}
		db.Define(name, 0, fmt.Sprintf(`select n id, nullif(%s, if(n %% 50 = 0, %[1]s, -1)) k, %s g, if(n %% 4 > 0, 0, %s) hot,
			repeat('v' || %s, 1 + cast(n %% 3 as int)) s, %s / 7 x from numbers where n < %d`,
			mixed(5000), mixed(6), mixed(3000), mixed(4000), mixed(1000), 4000+random.IntN(2000)))
	}
	return db
}

// spillingQueries need more than a tiny budget. Those that end in ORDER BY are compared in their order.
func spillingQueries() []string {
	queries := []string{
		"select * from a order by g desc, s nulls last",
		"select * from a order by x, s limit 1500, 1000",

		"select * from a qualify row_number() over (partition by k order by x desc) = 1",
		"select id from a qualify row_number() over (partition by s, g order by repeat(s, 3), hot) <= 1",

		"select distinct k, s from a",
		"select k, count(*), sum(x), avg(id), min(s), max(x), stddev(x), corr(x, id), count(distinct g) from a group by k",
		"select g, count(distinct s), sum(distinct x * id), avg(distinct k), count(distinct k, s) from a group by g",
		"select count(distinct s), concat_ws(',', collect_set(s)) from a",
		"select g, concat_ws(',', collect_list(s || id)), concat_ws(',', collect_set(k || s)), max(s) from a group by g",
		"select k, concat_ws(',', collect_list(s)), concat_ws(',', collect_set('' || g)) from a group by k",
		"select id % 300, max(repeat(s, cast(id / 100 as int))), min(s) from a group by 1",
		"select k, collect_list(struct(s, array(x))), collect_set(map('g', g)), max(struct(x, s)), min(array(s)) from a group by k",
		"select id % 300, max(array(repeat(s, cast(id / 100 as int)), id)) from a group by 1",
		"select struct(k, array(s)), count(*) from a group by 1",
		"select id, collect_list(array(s)) over w, max(struct(x, s)) over w from a window w as (order by x, id rows 3 preceding)",
		"select k, g, grouping__id, sum(x) from a group by k, g with cube",

		"select k, s from a union select k, s from b",
		"select k, g from a intersect select k, g from b",
		"select k, g from a except select k, g from b",
		"select hot, g from a except all select hot, g from b",
		"select k from a intersect all select k from b",

		"select id, k in (select k from b) from a",
		"select id, k in (select k from b where k > 0) from a",
		"select id, k in (select k from b where b.g = a.g) from a",
		"select id, g in (select g from b where b.k = a.k) from a",
		"select id, k in (select k from b where b.hot = a.hot) from a",
		"select id, g in (select g from b where b.k = a.k and b.x < a.x) from a",
		"select id, k in (select k from b where b.id < a.id) from a where id % 40 = 0",
		"select id, exists (select 1 from b where b.s <=> a.s) from a",
		"select id, exists (select 1 from b where b.hot = a.hot and b.id > a.id * 30) from a where id < 300",
		"select id, (select s from b where b.id = a.k) from a",
		"select id, (select s from b where b.id >= a.k and b.id <= a.k) from a where id < 100",
		"select id, (select count(*) from b where b.k = a.k) from a",
		"select a.id, count(*), max(c.s) from a join b on a.k = b.k left join a c on b.s = c.s group by a.id order by 2, 1",
	}
	for _, join := range []string{"join", "left join", "right join", "full join", "left semi join", "left anti join"} {
		columns := "a.*, b.id, b.s"
		if strings.Contains(join, "semi") || strings.Contains(join, "anti") {
			columns = "a.*"
		}
		for _, on := range []string{"a.k = b.k", "a.s <=> b.s and a.x < b.x", "a.hot * 3 = b.id"} {
			queries = append(queries, fmt.Sprintf("select %s from a %s b on %s", columns, join, on))
		}
		// Both sides are too large, and no partitioning can part them.
		wide := "(select id, hot, k, repeat(s, 40) s from %s where id < 400) %[1]s"
		for _, on := range []string{"a.hot = b.hot and a.k < b.k - 3000 and a.s <> b.s", "a.id > b.k * 2 and a.s < b.s"} {
			queries = append(queries, fmt.Sprintf("select %s from %s %s %s on %s",
				columns, fmt.Sprintf(wide, "a"), join, fmt.Sprintf(wide, "b"), on))
		}
	}
	for _, over := range []string{"partition by k order by x, id", "partition by g order by x", "order by k desc"} {
		calls := []string{"id"}
		for _, call := range []string{
			"row_number() over (%s)", "rank() over (%s)", "dense_rank() over (%s)", "ntile(7) over (%s)",
			"percent_rank() over (%s)", "cume_dist() over (%s)", "lag(s, 2, '-') over (%s)", "lead(s, 900) over (%s)",
			"sum(x) over (%s)", "count(distinct hot) over (%s)", "last_value(s, true) over (%s)", "first_value(s) over (%s)",
			"avg(x) over (%s rows between unbounded preceding and unbounded following)",
			"min(s) over (%s rows between 500 preceding and 3 following)",
			"sum(id) over (%s rows between 2 following and unbounded following)",
			"first_value(hot, true) over (%s rows between 3 preceding and 1 preceding)",
		} {
			calls = append(calls, fmt.Sprintf(call, over))
		}
		queries = append(queries, "select "+strings.Join(calls, ", ")+" from a")
	}
	return append(queries,
		"select id, row_number() over (order by x), lag(s) over (order by x) from a",
		"select id, sum(x) over (partition by g order by k range between 700 preceding and 20 following) from a")
}

// rowsWithin runs a query on a budget, and checks that it gives all memory back.
func rowsWithin(t *testing.T, db *querytest.DB, query string, budget *memory.Budget) (rows []string) {
	t.Helper()
	err := db.Each(memory.With(t.Context(), budget), query, func(rec arrow.Record) {
		rows = append(rows, columntest.BatchLines(rec, " ")...)
	})
	if err != nil || budget.Held() != 0 {
		t.Fatalf("%s\non %d bytes: error %v, and %d bytes are still held", query, budget.Limit(), err, budget.Held())
	}
	if !strings.Contains(query[strings.LastIndex(query, "from"):], "order by") {
		slices.Sort(rows)
	}
	return rows
}

func TestATinyBudgetNeverChangesTheRows(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			db := randomTables(t, random)
			for _, query := range spillingQueries() {
				ample, tiny := memory.New(1<<30), memory.New(8<<10+random.Int64N(56<<10))
				want, got := rowsWithin(t, db, query, ample), rowsWithin(t, db, query, tiny)
				if len(want) == 0 || !slices.Equal(got, want) {
					t.Errorf("%s\ngives %d rows on %d bytes that differ from the %d in memory", query, len(got), tiny.Limit(), len(want))
				}
				if ample.Spilled() > 0 || tiny.Spilled() == 0 {
					t.Errorf("%s\nspilled %d bytes on an ample budget, and %d on a tiny one", query, ample.Spilled(), tiny.Spilled())
				}
			}
		})
	}
}

func TestOperatorsStayWithinTheBudget(t *testing.T) {
	db := querytest.New(t)
	db.Numbers("big", 200_000)
	for query, want := range map[string]string{
		"select count(*), max(n) from (select n from big order by -n) s":                                               "200000 199999",
		"select count(*) from (select distinct n from big) s":                                                          "200000",
		"select count(*), max(c) from (select n % 100000, count(*) c from big group by 1) s":                           "100000 2",
		"select count(distinct n) from big":                                                                            "200000",
		"select sum(size(l)) from (select collect_list('value ' || n) l from big group by n % 100) s":                  "200000",
		"select count(*) from big a join big b on a.n = b.n + 100000":                                                  "100000",
		"select count(*) from big where n * 2 not in (select n from big)":                                              "100000",
		"select count(*) from big a where exists (select 1 from big b where b.n > a.n % 5)":                            "200000",
		"select max(r), sum(l) from (select rank() over w r, n - lag(n) over w l from big window w as (order by n)) s": "200000 199999",
		"select min(t), max(r) from (select sum(n) over () t, count(*) over (order by n) r from big) s":                "19999900000 200000",
	} {
		budget := memory.New(2 << 20)
		if got := rowsWithin(t, db, query, budget); !slices.Equal(got, []string{want}) {
			t.Errorf("%s\n got: %v\nwant: %s", query, got, want)
		}
		if budget.Spilled() == 0 || budget.Peak() > budget.Limit()*5/4 {
			t.Errorf("%s\nheld %d bytes of %d, and spilled %d", query, budget.Peak(), budget.Limit(), budget.Spilled())
		}
	}
}

func TestWhatCannotSpillIsAnErrorThatNamesTheSetting(t *testing.T) {
	db := tight(t)
	for query, text := range map[string]string{
		"select size(collect_list('value ' || n)) from big":                                         "the values of one group",
		"select count(distinct n) over () from big":                                                 "the values of one frame",
		"select sum(n) over (order by n rows between current row and unbounded following) from big": "the values of one frame",
	} {
		wantError(t, db, query, text+" must be in memory at once, which takes more than the budget of 1.0 MiB; raise it with SET skep.memory")
	}
	wantError(t, db, "select (select b.n from big b where b.n % 199999 = a.n) from big a", "more than one row")
}

// openFilesIn counts this process's open files in dir, which have no names there. It is 0 where the system does not tell.
func openFilesIn(dir string) (n int) {
	links, _ := filepath.Glob("/proc/self/fd/*")
	for _, link := range links {
		if target, _ := os.Readlink(link); strings.HasPrefix(target, dir) {
			n++
		}
	}
	return n
}

func TestSpillFilesAreGoneHoweverAQueryEnds(t *testing.T) {
	db, dir := querytest.New(t), t.TempDir()
	db.Numbers("big", 40_000)
	for _, query := range []string{
		"select n from (select n from big order by -n) s",
		"select max(n) n from big group by n",
		"select distinct n from big",
		"select a.n from big a join big b on a.n = b.n",
		"select n from big where n in (select n from big)",
		"select n - count(*) over () + 40000 n from big",
		"select size(collect_set('value ' || n)) * 0 + max(n) n from big group by n % 10000",
	} {
		end := func(how, query, want string, visit func(cancel func())) {
			budget := memory.New(128 << 10)
			ctx, cancel := context.WithCancel(memory.With(t.Context(), budget))
			defer cancel()
			err := db.Each(ctx, query, func(arrow.Record) {
				if budget.Spilled() > 0 {
					visit(cancel)
				}
			})
			if !strings.Contains(fmt.Sprint(err), want) || how != "no disk" && budget.Spilled() == 0 {
				t.Errorf("%s, %s: spilled %d bytes, error %v", query, how, budget.Spilled(), err)
			}
			names, err := os.ReadDir(dir)
			if err != nil && !errors.Is(err, os.ErrNotExist) || len(names)+openFilesIn(dir) > 0 || budget.Held() != 0 {
				t.Errorf("%s, %s: left %d files and %d bytes", query, how, len(names)+openFilesIn(dir), budget.Held())
			}
		}
		t.Setenv("TMPDIR", dir)
		end("cancelled", query, "context canceled", func(cancel func()) { cancel() })
		end("limited", "select * from ("+query+") q limit 9000", "<nil>", func(func()) {})
		end("failed", "select 1 / (n - 39000) from ("+query+") q", "division by zero", func(func()) {})
		end("failed in its input", "with big as (select n + 0 * (1 div (n - 39000)) n from default.big) "+query, "division by zero", func(func()) {})
		t.Setenv("TMPDIR", filepath.Join(dir, "missing"))
		end("no disk", query, "missing (TMPDIR)", func(func()) {})
	}
}

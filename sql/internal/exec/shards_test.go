package exec_test

import (
	"slices"
	"testing"

	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/sql/internal/exec"
	"github.com/skeplake/skep/sql/internal/querytest"
)

// On the smaller budgets, rows cannot wait for long and shards overflow.
func TestDividingTheKeysNeverChangesTheRows(t *testing.T) {
	db := querytest.New(t)
	db.Numbers("numbers", 20_000)
	// One key is in every fifth row, and the others are in a few rows each, far apart or close together.
	db.Define("t", 0, `select n id, if(n % 5 = 0, 7, nullif(if(n < 16000, n * 7919 % 12007, -n div 9), 11)) k,
		nullif(n % 97, 3) / 7e0 * pow(10, n % 13) x from numbers`)
	const text = "repeat('k', cast(abs(k) % 4 * 30 as int)) || k"
	want := map[string][]string{}
	for _, query := range []string{
		"select k, sum(x), count(x), min(id), max(x), stddev(x), avg(id) from t group by k",
		"select " + text + ", sum(x), count(*) from t group by 1",
		"select struct(k, array(k)), sum(x), max(id) from t group by 1",
		"select k, collect_list(id), min('' || x), count(distinct x) from t group by k",
		"select distinct " + text + ", k, k > 5 from t",
		"select id % 3, count(distinct " + text + "), sum(distinct k), sum(distinct x + k) from t group by 1",
	} {
		want[query] = rowsWithin(t, db, query, memory.New(1<<30))
	}
	exec.DivideEarly(t)
	for query, want := range want {
		for _, limit := range []int64{1 << 20, 2 << 20, 1 << 30} {
			budget := memory.New(limit)
			if got := rowsWithin(t, db, query, budget); !slices.Equal(got, want) {
				t.Errorf("%s\ngives %d rows on %d bytes that differ from the %d of one table", query, len(got), limit, len(want))
			}
			if budget.Peak() > limit*5/4 {
				t.Errorf("%s\nheld %d bytes of %d", query, budget.Peak(), limit)
			}
		}
	}
}

func TestADividedGroupingCanEndEarly(t *testing.T) {
	db := querytest.New(t)
	db.Numbers("big", 20_000)
	exec.DivideEarly(t)
	for _, groups := range []string{"select max(n) n from big group by n", "select distinct n from big"} {
		query := "select count(*) from (" + groups + " limit 10000) q"
		if got := rowsWithin(t, db, query, memory.New(1<<30)); !slices.Equal(got, []string{"10000"}) {
			t.Errorf("%s\ngives %v", query, got)
		}
	}
	wantError(t, db, "select sum(if(n > 19000, 9223372036854775807, 0)) from big group by n div 2", "out of range")
}

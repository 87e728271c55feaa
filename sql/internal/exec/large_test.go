package exec_test

import (
	"slices"
	"testing"

	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/sql/internal/querytest"
)

// These inputs have batches and keys enough for the steps that use several cores.
func TestQuickWaysGiveTheRowsOfPlainOnes(t *testing.T) {
	db := querytest.New(t)
	db.Numbers("numbers", 40_000)
	db.Define("t", 0, `select n id, nullif(n * 7 % 15013, 5) k, repeat('k', cast(n % 3 * 12 as int)) || n % 4001 s,
		nullif(n * 31 % 101, 7) x from numbers order by n % 1000, n`)
	db.Define("lists", 0, `select n id, if(n % 7 = 0, null, split(repeat(n || ',', cast(n % 5 as int)), ',')) a,
		array(n, null, -n) b from numbers where n < 3000`)
	// A second function keeps a window from being run as a de-duplication.
	firstRows := func(over string) [2]string {
		return [2]string{
			"select * from t qualify row_number() over (" + over + ") = 1",
			"select * from t qualify row_number() over (" + over + ") * sign(rank() over (" + over + ")) = 1",
		}
	}
	for _, pair := range [][2]string{
		firstRows("partition by k order by x desc"),
		firstRows("partition by s order by repeat('-', 20) || x"),
		firstRows("partition by id % 30000"),
		firstRows("order by x nulls last"),
		{
			"select k, count(*), min(x), max(x), min(s), max(s) from t group by k",
			`select k, count(*) over w, cast(min(x + 0.0) over w as bigint), cast(max(x + 0.0) over w as bigint),
			 (min(array(s)) over w)[0], (max(array(s)) over w)[0] from t window w as (partition by k)
			 qualify rank() over (partition by k order by id) = 1`,
		},
		{"select distinct s from t", "select s from t qualify rank() over (partition by s order by id) = 1"},
		{
			"select a.id, count(b.id) from t a left join t b on a.s = b.s and a.k = b.k group by a.id",
			"select id, count(k) over (partition by s, k) from t",
		},
		{
			"select a.id, b.id from t a left join t b on a.id * 2 = b.id",
			"select id, if(id < 20000, id * 2, null) from t",
		},
		{
			"select id, a[i], size(a), a, b[i] from lists lateral view posexplode(b) e as i, v where size(a) <> 2 and i <> 1",
			`select id, a[i], size(a), a, b[i] from lists cross join (select 0 i union all select 2) e where size(a) <> 2`,
		},
	} {
		got, want := rowsWithin(t, db, pair[0], memory.New(1<<30)), rowsWithin(t, db, pair[1], memory.New(1<<30))
		slices.Sort(got)
		slices.Sort(want)
		if len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("%s\ngives %d rows that differ from the %d of\n%s", pair[0], len(got), len(want), pair[1])
		}
	}
}

func TestAnArrayIsNotCopiedForEachOfItsElements(t *testing.T) {
	db := querytest.New(t)
	// Copies would come to a terabyte.
	const query = `select count(*), sum(size(a)) from (select split(space(499999), ' ') a) t
		lateral view posexplode(a) e as i, v where a[i] = v`
	if got := rowsWithin(t, db, query, memory.New(1<<30)); !slices.Equal(got, []string{"500000 250000000000"}) {
		t.Errorf("got %v", got)
	}
}

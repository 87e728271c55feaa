package sql_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skeplake/skep/internal/testkit/testenv"
	"github.com/skeplake/skep/sql"
	"github.com/skeplake/skep/table"
)

// ranges has a file for each of the ids 10 to 11, 20 to 21 and 30 to 31, and each of two partitions.
func ranges(t *testing.T) session {
	s := newSession(t)
	s.run("create table t (id bigint, v int, at struct<n:int>) partitioned by (k string)")
	for _, id := range []int{10, 20, 30} {
		s.run(fmt.Sprintf("insert into t select id, 0, named_struct('n', id), k from (values (%d), (%d)) i (id), (values ('a'), ('b')) p (k)", id, id+1))
	}
	return s
}

// spoil makes the data files unreadable, but for those that a predicate picks.
func (s session) spoil(except table.Predicate) {
	tbl, err := table.Open(s.t.Context(), filepath.Join(s.dir, "t"))
	testenv.Check(s.t, err)
	snapshot, err := tbl.Snapshot(s.t.Context())
	testenv.Check(s.t, err)
	spared, err := snapshot.FilesWhere(except)
	testenv.Check(s.t, err)
	for _, file := range snapshot.Files() {
		if !slices.ContainsFunc(spared, func(other table.File) bool { return other.Path == file.Path }) {
			testenv.Check(s.t, os.WriteFile(file.Location, []byte("junk"), 0o600))
		}
	}
}

func TestAChangeOpensOnlyTheFilesThatItMust(t *testing.T) {
	twenties := table.In("id", 20, 21)
	for statement, want := range map[string]struct {
		opens  table.Predicate
		counts table.RowCounts
	}{
		"delete from t where upper(k) = 'A'":  {table.Or(), table.RowCounts{RowsDeleted: 6}},
		"delete from t where id = 20":         {twenties, table.RowCounts{RowsDeleted: 2}},
		"update t set v = 1 where at.n = 21":  {twenties, table.RowCounts{RowsUpdated: 2}},
		"update t set v = 1 where k in ('b')": {table.In("k", "b"), table.RowCounts{RowsUpdated: 6}},
		"merge into t using (values (21, 'a'), (5, 'a'), (99, 'a'), (null, 'a')) s (id, k) on t.id = s.id and s.k = t.k " +
			"when matched then update set v = 1 when not matched then insert (id, k) values (id, k)": {
			table.And(twenties, table.In("k", "a")), table.RowCounts{RowsInserted: 3, RowsUpdated: 1},
		},
		"merge into t using (select 20 n) s on t.at.n = s.n when matched then delete when not matched by source and id > 30 then delete": {
			table.Compare("id", ">=", 20), table.RowCounts{RowsDeleted: 4},
		},
	} {
		t.Run(statement, func(t *testing.T) {
			s := ranges(t)
			s.spoil(want.opens)
			if got := s.run(statement)[0]; got.RowCounts != want.counts || got.Version != 4 {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestAChangeOfNothingCommitsNothing(t *testing.T) {
	s := ranges(t)
	before := s.contents()
	s.run(`delete from t where id = 15 or v = null; delete from t where k = 'c'; update t set v = 0, at.n = id;
		merge into t using t s on t.id = s.id and t.k = s.k when matched then update set * when not matched then insert *`)
	if !maps.Equal(s.contents(), before) {
		t.Error("the warehouse changed")
	}
	if got := s.run("update t set v = id div 31")[0]; got.RowsUpdated != 2 || got.FilesRemoved != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestAChangeTakesParametersAndHasADryRun(t *testing.T) {
	s := ranges(t)
	before, dry := s.contents(), openSession(t, s.dir, sql.Options{DryRun: true})
	result, err := dry.Exec(t.Context(), "merge into t using (values (?)) s (id) on t.id = s.id when matched and k = ? then update set v = ?", 10, "b", 7)
	if err != nil || result.Writes[0].RowsUpdated != 1 || !maps.Equal(s.contents(), before) {
		t.Fatalf("got %+v, %v, or the warehouse changed", result, err)
	}
	dry.want("select id, k from t where v = 7", "10\tb")
}

func TestRacingChangesActAsIfOneCameFirst(t *testing.T) {
	merge := func(id int, k string) string {
		return fmt.Sprintf("merge into t using (select %d id) s on t.id = s.id "+
			"when matched then update set v = v + 1 when not matched then insert (id, k) values (id, '%s')", id, k)
	}
	for _, c := range []struct {
		statement, rival string
		conflicts        bool
	}{
		{merge(50, "a"), merge(50, "c"), true},
		{merge(50, "a"), merge(60, "a"), false},
		{merge(10, "a"), "delete from t where id = 11", true},
		{merge(10, "a"), "delete from t where id = 21", false},
		{"update t set v = 1 where id < 11", "insert into t (id, k) values (1, 'c')", true},
		{"update t set v = (select count(*) from t where k = 'b') where k = 'a'", "delete from t where k = 'b'", true},
		{"update t set v = 1 where k = 'a'", "delete from t where k = 'b'", false},
	} {
		s := ranges(t)
		_, err := s.interrupted(func() { s.run(c.rival) }).Exec(t.Context(), c.statement)
		if _, conflict := errors.AsType[*table.ConflictError](err); conflict != c.conflicts || err != nil && !conflict {
			t.Errorf("%s beside %s: %v", c.statement, c.rival, err)
		}
	}
}

func TestAMergeSpills(t *testing.T) {
	s := numbered(t)
	s.run(`create table wide partitioned by (k) as select n, repeat('x', 100) pad, 0 v, n % 7 k from numbers; set skep.memory=1MiB`)
	const merge = `merge into wide t using (select n + 5000 n, repeat('y', 100) pad, n % 5 k from numbers %s) s on t.n = s.n
		when matched and s.n % 2 = 0 then update set v = length(t.pad || s.pad), k = s.k when matched then delete
		when not matched then insert values (n, pad, 1, k) when not matched by source then update set v = 2`
	_, err := s.Exec(t.Context(), strings.Replace(merge, "%s", "union all select 12345, '', 0", 1))
	if err == nil || !strings.Contains(err.Error(), "n=12345") {
		t.Errorf("got %v", err)
	}
	s.run(strings.Replace(merge, "%s", "", 1))
	s.want("select v, count(distinct n), count(*), min(n), max(k) from wide group by v order by v",
		"1\t5000\t5000\t20000\t4", "2\t5000\t5000\t0\t6", "200\t7500\t7500\t5000\t4")
}

func TestARandomConditionIsAskedOnceForEachRow(t *testing.T) {
	s := numbered(t)
	updated := s.run("update numbers set n = -1 - n where rand() < 0.5")[0].RowsUpdated
	s.want("select count(distinct if(n < 0, -1 - n, n)), count(*), sum(if(n < 0, 1, 0)) from numbers", fmt.Sprint("20000\t20000\t", updated))
}

func TestAnErasedValueIsNowhere(t *testing.T) {
	s := newSession(t)
	s.run(`create table t (id int, email string) partitioned by (login string)
			tblproperties ('parquet.compression'='none', 'delta.logRetentionDuration'='0 hours');
		insert into t values (1, 'ann@example.com', 'ann@'), (2, 'bob@example.com', 'bob@'), (3, 'ann@example.com', 'bob@');
		delete from t where email = 'ann@example.com'; vacuum t retain 0 hours`)
	for path, content := range s.contents() {
		if strings.Contains(path+content, "ann@") || strings.Contains(path+content, "ann%") {
			t.Errorf("it is still in %s", path)
		}
	}
	s.want("select id from t", "2")
}

func TestExplainShowsWhatAChangeReads(t *testing.T) {
	s := ranges(t)
	for statement, want := range map[string][]string{
		"delete from t where k = 'a'":          {"Remove whole files, unread", "reads 1 of 2 partitions"},
		"update t set v = v + 1 where id = 10": {"Scan t: (row), id, v\n", "reads 2 of 6 files"},
		"update t set k = 'c' where id = 10":   {"Find the rows", "Scan t: (row), id\n", "reads 2 of 6 files"},
		"merge into t using (select 1 id, 2 unused) s on t.id = s.id when matched then update set v = 1": {
			"the files that may have the source's id", "Scan t: (row), id\n", "Scan the source: id\n",
		},
	} {
		got := strings.Join(s.lines("explain "+statement), "\n")
		for _, part := range want {
			if !strings.Contains(got, part) {
				t.Errorf("%q is not in\n%s", part, got)
			}
		}
	}
}

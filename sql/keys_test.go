package sql_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skeplake/skep/internal/testkit/testenv"
)

func TestUnsetVariableIsNoPartitionValue(t *testing.T) {
	s := newSession(t)
	s.run("create table t (id int) partitioned by (dt string); insert into t values (1, 'a'); set hivevar:d=${day}")
	for _, statement := range []string{
		"insert overwrite table t partition (dt='${day}') values (1)",
		"insert into t partition (dt='${d}') values (1)",
		"insert into t select 1, substr('${day}', 1, 4)",
		"alter table t add partition (dt='${day}')",
		"alter table t drop partition (dt > '${day}')",
		"create table u partitioned by (dt) as select 1 id, '${day}' dt",
	} {
		if _, err := s.Exec(t.Context(), statement); err == nil || !strings.Contains(err.Error(), "the variable day is not set") {
			t.Errorf("%s: got %v", statement, err)
		}
	}
	s.run("set hivevar:blank=")
	if _, err := s.Exec(t.Context(), "insert overwrite table t partition (dt='${blank}') values (2)"); !strings.Contains(fmt.Sprint(err), "blank is empty") {
		t.Errorf("an empty variable gave %v", err)
	}
	s.run("set hive.variable.substitute=false; insert into t partition (dt='${day}') values (2)")
	if got := s.lines("select dt from t order by id"); !slices.Equal(got, []string{"a", "${day}"}) {
		t.Errorf("the keys are %q", got)
	}
}

func TestPaddedCharKeyIsTheSameKey(t *testing.T) {
	s := newSession(t)
	old := t.TempDir()
	s.run("create table plain (id int); insert into plain values (1)")
	written, _ := filepath.Glob(filepath.Join(s.dir, "plain", "*.parquet"))
	testenv.Check(t, os.Mkdir(filepath.Join(old, "c=ab  "), 0o700))
	testenv.Check(t, os.Rename(written[0], filepath.Join(old, "c=ab  ", "part-0.parquet")))
	s.run("create external table t (id int) partitioned by (c char(4)) stored as parquet location '" + filepath.ToSlash(old) + "';" +
		"convert to delta t; insert overwrite table t partition (c='ab') values (2)")
	if got := s.lines("select id from t"); !slices.Equal(got, []string{"2"}) {
		t.Errorf("the rows are %q", got)
	}
}

package sql_test

import (
	"strings"
	"testing"

	"github.com/skeplake/skep/sql"
)

// A WHERE makes the statement look at every row before it chooses types, so the two tables must be the same.
func TestATableFromFilesHasTheTypesOfRowsBeyondTheSample(t *testing.T) {
	padding := strings.Repeat("x", 1000)
	csv := "n,pad\n" + strings.Repeat("1,"+padding+"\n", 1500)
	json := strings.Repeat(`{"n":1,"s":{"a":1},"pad":"`+padding+"\"}\n", 1500)
	for _, c := range []struct{ file, content, keys string }{
		{"fraction.csv", csv + "1.5,y\n", ""},
		{"code.csv", csv + "007,y\n", "PARTITIONED BY (n)"},
		{"first-value.csv", strings.ReplaceAll(csv, "1,", ",") + "2026-01-02,y\n", ""},
		{"same.jsonl", json + `{"n":2,"pad":"y"}`, ""},
		{"new-field.jsonl", json + `{"n":2,"s":{"b":"c"},"pad":"y"}`, ""},
		{"new-column.jsonl", json + `{"n":2,"late":true,"pad":"y"}`, ""},
		{"new-key.jsonl", json + `{"n":2,"late":"k","pad":"y"}`, "PARTITIONED BY (late)"},
	} {
		t.Run(c.file, func(t *testing.T) {
			s := sandbox(t, sql.Options{})
			s.put(c.file, c.content)
			query := c.keys + " AS SELECT * FROM read_files('" + c.file + "')"
			s.run("CREATE TABLE surveyed " + query + " WHERE pad <> ''")
			for _, create := range []string{"CREATE TABLE t ", "CREATE OR REPLACE TABLE t "} {
				if writes := s.run(create + query); len(writes) != 1 {
					t.Errorf("%d commits; want 1", len(writes))
				}
				s.want("DESCRIBE t", s.lines("DESCRIBE surveyed")...)
				s.want("SELECT * FROM t WHERE pad = 'y'", s.lines("SELECT * FROM surveyed WHERE pad = 'y'")...)
				s.want("SELECT count(*) FROM t", "1501")
			}
		})
	}
}

func TestALateBadRowMakesNoTableFromFiles(t *testing.T) {
	s := sandbox(t, sql.Options{})
	s.put("in.csv", "n,pad\n"+strings.Repeat("1,"+strings.Repeat("x", 1000)+"\n", 1500)+"2,y,z\n")
	s.wantError("CREATE TABLE t AS SELECT * FROM read_files('in.csv')", "1502")
	s.want("SHOW TABLES")
}

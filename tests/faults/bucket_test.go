package faults

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/internal/testkit/emulator"
	"github.com/skeplake/skep/internal/testkit/loopback"
	"github.com/skeplake/skep/internal/testkit/slt"
	"github.com/skeplake/skep/internal/testkit/storetest"
	tt "github.com/skeplake/skep/internal/testkit/tabletest"
	"github.com/skeplake/skep/internal/testkit/testenv"
	"github.com/skeplake/skep/table"
)

func TestTutorialsRunInABucket(t *testing.T) {
	for _, kind := range []emulator.Kind{emulator.FakeS3, emulator.FakeGCS, emulator.Azurite, emulator.SeaweedFS} {
		t.Run(string(kind), func(t *testing.T) {
			if kind == emulator.SeaweedFS && !testenv.Full() {
				t.Skip("slow to start")
			}
			store := openBucket(t, kind)
			slt.Run(t, filepath.Join(testenv.Root(t), "testdata", "hive", "tutorial_*.slt"), store.Location())
			if kind != emulator.FakeGCS {
				t.Run("deltalake reads it", func(t *testing.T) { deltalakeReads(t, store.Sub("interop")) })
			}
		})
	}
}

// deltalakeReads loads a file from the bucket itself, with keys that need escaping, and crosses a checkpoint.
func deltalakeReads(t *testing.T, store blobstore.Store) {
	python := testenv.Python(t)
	testenv.Check(t, store.Put(t.Context(), "_input/rows.csv", []byte(csv("2|New York", "3|a/b", "4|é..", "5|100%", "6|old"))))
	tt.Must(skep(t, store, "", "load", "t", blobstore.Join(store.Location(), "_input/*.csv"), "--partition-by", "k"))(t)
	tt.Must(skep(t, store, "", "-e", strings.Repeat("INSERT OVERWRITE TABLE t PARTITION (k='old') VALUES (7);", 11)))(t)

	const script = `import os, sys, deltalake
azure = {name: os.environ[name] for name in ("AZURE_STORAGE_ENDPOINT", "AZURE_STORAGE_ACCOUNT_KEY", "AZURE_ALLOW_HTTP")}
table = deltalake.DeltaTable(sys.argv[1], storage_options=azure if sys.argv[1].startswith("abfss:") else None)
rows = deltalake.QueryBuilder().register("t", table).execute("SELECT n, k FROM t ORDER BY n").read_all()
print(table.version(), rows["n"].to_pylist(), ascii(rows["k"].to_pylist()))`
	out, err := exec.CommandContext(t.Context(), python, "-c", script, store.Sub("t").Location()).CombinedOutput()
	if want := `11 [2, 3, 4, 5, 7] ['New York', 'a/b', '\xe9..', '100%', 'old']`; err != nil || strings.TrimSpace(string(out)) != want {
		t.Errorf("deltalake gave %v, %s; want %s", err, out, want)
	}
}

func behindProxy(t *testing.T, test func(*testing.T, blobstore.Store, *emulator.Proxy)) {
	for _, kind := range []emulator.Kind{emulator.FakeS3, emulator.FakeGCS, emulator.Azurite} {
		t.Run(string(kind), func(t *testing.T) {
			server := emulator.ForTest(t, kind)
			proxy := server.Proxy(t)
			test(t, tt.Must(blobstore.Open(t.Context(), server.URL))(t), proxy)
		})
	}
}

func isCommit(r *http.Request) bool {
	return emulator.IsConditional(r) && strings.Contains(r.URL.String(), ".json")
}

func TestCommitWhoseReplyIsLostOnTheWireLandsOnce(t *testing.T) {
	behindProxy(t, func(t *testing.T, store blobstore.Store, proxy *emulator.Proxy) {
		tbl := newTable(t, store)
		for row, lose := range map[string]emulator.Meddler{"1|a": emulator.ApplyThenFail, "2|a": emulator.ApplyThenHangUp} {
			fired := proxy.MeddleOnce(isCommit, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				lose(w, r, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					next.ServeHTTP(w, r)
					if err := insert(row + "rival")(newLake(t, store)); err != nil {
						t.Error(err)
					}
				}))
			})
			if _, err := skep(t, store, csv(row), "load", "t", "-"); err != nil || !fired.Load() {
				t.Errorf("error %v, reply lost: %t", err, fired.Load())
			}
		}
		tt.WantRows(t, tbl, "1|a", "1|arival", "2|a", "2|arival")
	})
}

func TestWriteRidesOutThrottling(t *testing.T) {
	behindProxy(t, func(t *testing.T, store blobstore.Store, proxy *emulator.Proxy) {
		tbl := newTable(t, store, "1|a")
		// Of every three requests, the store takes one.
		var requests atomic.Int32
		proxy.Meddle(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			switch requests.Add(1) % 3 {
			case 1:
				emulator.Reply(http.StatusTooManyRequests, "")(w, r, next)
			case 2:
				emulator.Reply(http.StatusServiceUnavailable, "<Error><Code>SlowDown</Code></Error>")(w, r, next)
			default:
				next.ServeHTTP(w, r)
			}
		})
		tt.Must(skep(t, store, csv("2|b"), "load", "t", "-"))(t)
		proxy.Meddle(nil)
		tt.WantRows(t, tbl, "1|a", "2|b")
	})
}

func TestStoreThatTakesOneWriteASecondToAKeyIsWritten(t *testing.T) {
	server := emulator.ForTest(t, emulator.FakeS3)
	server.Proxy(t).Meddle(emulator.OneWriteEach(time.Second))
	store := tt.Must(blobstore.Open(t.Context(), server.URL))(t)
	tt.Must(skep(t, store, csv("1|a"), "load", "t", "-", "--partition-by", "k"))(t)
	tt.WantRows(t, table.New(store.Sub("t")), "1|a")
}

func TestAppendCommitsAfterEntriesThatListingsDoNotShowYet(t *testing.T) {
	// The listings give the entries after version 1 another name, which is that of no entry.
	late := regexp.MustCompile(`0{19}[2-9]\.json`)
	lag := emulator.EditReply(func(listing []byte) []byte { return late.ReplaceAll(listing, []byte(".hidden")) })
	behindProxy(t, func(t *testing.T, store blobstore.Store, proxy *emulator.Proxy) {
		newTable(t, store, "0|a")
		proxy.Meddle(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if emulator.IsListing(r) {
				lag(w, r, next)
			} else {
				next.ServeHTTP(w, r)
			}
		})
		for version := 1; version <= 4; version++ {
			result := tt.Must(skep(t, store, csv(fmt.Sprint(version, "|a")), "load", "t", "-", "--format", "json"))(t)
			if want := fmt.Sprintf(`"version":%d,`, version); !strings.Contains(result, want) {
				t.Errorf("the result is %s, want %s", result, want)
			}
		}
		if listed := strings.Join(storetest.Keys(t, store, "t", blobstore.ListOptions{}), " "); strings.Count(listed, ".json") != 2 {
			t.Errorf("the listing does not lag: %s", listed)
		}
		proxy.Meddle(nil)
		tt.WantRows(t, table.New(store.Sub("t")), "0|a", "1|a", "2|a", "3|a", "4|a")
	})
}

func TestKeyThatXMLCannotHoldStopsNeitherVacuumNorDrop(t *testing.T) {
	behindProxy(t, func(t *testing.T, store blobstore.Store, proxy *emulator.Proxy) {
		if strings.HasPrefix(store.Location(), "s3:") {
			proxy.Meddle(emulator.ListAsAmazon)
		}
		if strings.HasPrefix(store.Location(), "abfss:") {
			t.Skip("Azurite fails to list such a key; blobstore/azure tests how Azure encodes it")
		}
		newTable(t, store, "1|a\uffff")
		tt.Must(skep(t, store, csv("2|a\uffff"), "load", "t", "-", "--overwrite"))(t)
		// skep escapes the character, and release 0.1.0 did not.
		const unescaped = "t/k=a\uffff/skep-00000000-0000-4000-8000-000000000000.parquet"
		testenv.Check(t, store.Put(t.Context(), unescaped, []byte("left by a crash")))
		tt.Must(skep(t, store, "", "-e", "VACUUM t RETAIN 0 HOURS"))(t)
		if files := dataFiles(t, store); len(files) != 1 || !strings.Contains(files[0], "k=a%EF%BF%BF/") {
			t.Errorf("the vacuum left %q", files)
		}
		tt.Must(skep(t, store, "", "-e", "DROP TABLE t"))(t)
		if left := storetest.Keys(t, store, "t", blobstore.ListOptions{}); len(left) > 0 {
			t.Errorf("the drop left %q", left)
		}
	})
}

func TestStoreThatIgnoresPutIfAbsentIsReadButNotWritten(t *testing.T) {
	behindProxy(t, func(t *testing.T, store blobstore.Store, proxy *emulator.Proxy) {
		newTable(t, store, "1|a")
		before := tt.Keys(t, store, "")
		proxy.Meddle(emulator.DropCondition)
		for _, statement := range []string{
			"INSERT INTO t PARTITION (k='a') VALUES (2)",
			"CREATE TABLE u (n INT)", "CREATE TABLE u AS SELECT 1 AS n", "CREATE DATABASE d", "DROP TABLE t",
		} {
			_, err := skep(t, store, "", "-e", statement)
			tt.WantError(t, err, "ignores put-if-absent")
		}
		if rows := tt.Must(skep(t, store, "", "-e", "SELECT * FROM t"))(t); rows != "1\ta\n" {
			t.Errorf("the table has %q", rows)
		}
		if after := tt.Keys(t, store, ""); !rowSet(after).equal(before) {
			t.Errorf("the bucket went from %q to %q", before, after)
		}
	})
}

func TestDeniedBucketIsNotTakenForAnEmptyOne(t *testing.T) {
	behindProxy(t, func(t *testing.T, store blobstore.Store, proxy *emulator.Proxy) {
		newTable(t, store, "1|a")
		proxy.Meddle(emulator.Reply(http.StatusForbidden, ""))
		for _, statement := range []string{"SHOW TABLES", "SELECT * FROM t", "DROP TABLE IF EXISTS t", "CREATE TABLE IF NOT EXISTS t (n INT)"} {
			_, err := skep(t, store, "", "-e", statement)
			tt.WantError(t, err, "403", store.Location())
		}
	})
}

func TestCredentialsAreNeverStored(t *testing.T) {
	store := openBucket(t, emulator.FakeS3)
	testenv.Check(t, store.Put(t.Context(), "_input/rows.txt", []byte("1\n")))
	tt.Must(skep(t, store, "", "-e", "CREATE EXTERNAL TABLE t (n INT) LOCATION 's3://skep/warehouse/elsewhere';"+
		"LOAD DATA INPATH 's3://skep/warehouse/_input/rows.txt' INTO TABLE t"))(t)
	_, err := skep(t, store, "", "-e", "CREATE EXTERNAL TABLE u (n INT) LOCATION 's3://a:"+loopback.SecretKey+"@skep/u'")
	tt.WantError(t, err, "from the environment")
	for _, key := range tt.Keys(t, store, "") {
		if content := string(tt.Must(store.Get(t.Context(), key))(t)); strings.Contains(content, loopback.AccessKey) || strings.Contains(content, loopback.SecretKey) {
			t.Errorf("%s holds a credential", key)
		}
	}
}

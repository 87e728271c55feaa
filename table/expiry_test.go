package table_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/internal/testkit/faultstore"
	"github.com/skeplake/skep/internal/testkit/memstore"
	tt "github.com/skeplake/skep/internal/testkit/tabletest"
	"github.com/skeplake/skep/internal/testkit/testenv"
	"github.com/skeplake/skep/table"
)

// expiring has the versions 0 to 2: the table, its rows, and the log's retention.
func expiring(t *testing.T, store blobstore.Store, retention string, rows ...string) fixture {
	f := fixtureOn(t, store, rows...)
	f.alter(func(tx *table.Tx) error {
		return tx.SetProperties(map[string]string{"delta.logRetentionDuration": retention, "delta.checkpointInterval": "2"})
	})
	return f
}

func (f fixture) dropPartition(k string) {
	f.alter(func(tx *table.Tx) error { tx.DropPartitions(only(k)); return nil })
}

// age moves the commits up to a version two days back, and returns a new handle.
func (f fixture) age(last int64) fixture {
	times := regexp.MustCompile(`imestamp":\d+`)
	for version := range last + 1 {
		then := fmt.Appendf(nil, `imestamp":%d`, time.Now().Add(-48*time.Hour).UnixMilli()+version)
		entry := tt.Must(f.store.Get(f.t.Context(), entryKey(version)))(f.t)
		testenv.Check(f.t, f.store.Put(f.t.Context(), entryKey(version), times.ReplaceAll(entry, then)))
	}
	f.Table = table.New(f.store)
	return f
}

// traces lists the files that have a text in their path or their content, which in Parquet may be compressed.
func (f fixture) traces(text string) (keys []string) {
	for _, key := range tt.Keys(f.t, f.store, "") {
		content := tt.Must(f.store.Get(f.t.Context(), key))(f.t)
		if strings.HasSuffix(key, ".parquet") {
			content = fmt.Append(content, tt.Must(parquet.Read[any](bytes.NewReader(content), int64(len(content))))(f.t))
		}
		if strings.Contains(key, text) || bytes.Contains(content, []byte(text)) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (f fixture) versions() (versions []int64) {
	for _, commit := range tt.Must(f.History(f.t.Context(), nil))(f.t) {
		versions = append(versions, commit.Version)
	}
	return versions
}

func (f fixture) wantSound() {
	f.t.Helper()
	if report := tt.Must(table.New(f.store).Verify(f.t.Context()))(f.t); len(report.Problems)+len(report.Notes) > 0 {
		f.t.Errorf("verify says %q and %q", report.Problems, report.Notes)
	}
}

func TestVacuumLeavesNoTraceOfARemovedRow(t *testing.T) {
	f := expiring(t, tt.Local(t), "0 hours", "1|a", "7654321|secret")
	file := f.snapshot().Files()[1].Path
	for _, key := range []string{
		"_delta_log/00000000000000000001.crc", "_delta_log/.00000000000000000001.json.crc",
		"_delta_log/00000000000000000001.00000000000000000002.compacted.json", "k=secret/." + filepath.Base(file) + ".crc",
	} {
		testenv.Check(t, f.store.Put(t.Context(), key, []byte("secret")))
	}
	f.append("2|a")
	f.dropPartition("secret")

	before := tt.Keys(t, f.store, "")
	preview := tt.Must(f.Vacuum(t.Context(), table.VacuumOptions{Retain: new(time.Duration), DryRun: true}))(t)
	if !slices.Equal(tt.Keys(t, f.store, ""), before) {
		t.Error("a dry run changed the store")
	}
	if got := f.vacuumAll(); !reflect.DeepEqual(got, preview) {
		t.Errorf("the vacuum deleted %q, and its preview said %q", got.Files, preview.Files)
	}
	f.append("3|a") // this handle still has the tombstone, and writes a checkpoint
	if traces := append(f.traces("secret"), f.traces("7654321")...); len(traces) > 0 {
		t.Errorf("the row is still in %q", traces)
	}
	if _, err := os.Stat(filepath.Join(f.Location(), "k=secret")); err == nil {
		t.Error("its folder is left")
	}
	f.want("1|a", "2|a", "3|a")
	f.wantSound()
	testenv.Check(t, f.Drop(t.Context()))
	if left := tt.Keys(t, f.store, ""); len(left) > 0 {
		t.Errorf("%q is left", left)
	}
}

func TestVacuumLeavesNoTraceOfAnEmptyPartition(t *testing.T) {
	f := expiring(t, memstore.New(), "0 hours", "1|a")
	f.alter(func(tx *table.Tx) error { return tx.AddPartition(table.Key{"secret"}) })
	f.dropPartition("secret")
	f.vacuumAll()
	if traces := f.traces("secret"); len(traces) > 0 {
		t.Errorf("its key is still in %q", traces)
	}
}

func TestTheOriginalsOfAConversionAreNoStraysOnceItsEntryExpires(t *testing.T) {
	store := memstore.New()
	testenv.Check(t, store.Put(t.Context(), "k=a/000000_0", []byte("1\n")))
	f := adopt(t, store, keyed)
	tt.Must(f.Convert(t.Context()))(t)
	f.alter(func(tx *table.Tx) error {
		return tx.SetProperties(map[string]string{"delta.logRetentionDuration": "0 hours"})
	})
	if got := f.vacuumAll(); !slices.Equal(got.Files, []string{entryKey(0)}) {
		t.Errorf("the vacuum deleted %q", got.Files)
	}
	f.want("1|a")
	f.wantSound()
}

func TestExpiryKeepsTheVersionsOfTheRetention(t *testing.T) {
	f := expiring(t, memstore.New(), "1 day", "1|a", "2|secret")
	f.dropPartition("secret") // version 3
	f.append("3|a")
	f.append("4|a")
	f.append("5|a")
	if got := tt.Must(f.Vacuum(t.Context(), table.VacuumOptions{}))(t); len(got.Files) > 0 {
		t.Errorf("the vacuum deleted %q", got.Files)
	}
	f = f.age(3)
	for _, version := range []int{4, 6} { // their tombstones would be as old as the entry's
		testenv.Check(t, f.store.Delete(t.Context(), fmt.Sprintf("_delta_log/%020d.checkpoint.parquet", version)))
	}
	f.append("6|a")
	f.append("7|a") // version 8, whose checkpoint has the tombstone
	f.vacuumAll()

	if traces := f.traces("secret"); len(traces) > 0 {
		t.Errorf("the key is still in %q", traces)
	}
	if got := f.versions(); !slices.Equal(got, []int64{9, 8, 7, 6, 5, 4}) {
		t.Errorf("the history has the versions %d", got)
	}
	_, err := f.SnapshotAt(t.Context(), 2)
	tt.WantError(t, err, "version 2 is no longer in the log: the oldest is 3")
	_, err = f.Restore(t.Context(), 2, nil)
	tt.WantError(t, err, "the oldest is 3")
	_, err = f.SnapshotAsOf(t.Context(), time.Now().Add(-50*time.Hour))
	tt.WantError(t, err, "before the oldest version")
	if got := f.vacuumAll(); len(got.Files) > 0 {
		t.Errorf("a second vacuum deleted %q", got.Files)
	}
	tt.Must(f.Restore(t.Context(), 3, nil))(t)
	f.want("1|a")
	f.wantSound()
}

func TestAnExpiredLogRemembersTheFilesThatAreKept(t *testing.T) {
	f := adopt(t, tt.Local(t), keyed, "k=secret/data_0.parquet", "k=b/data_0.parquet")
	tt.Must(f.Convert(t.Context()))(t)
	f.alter(func(tx *table.Tx) error {
		return tx.SetProperties(map[string]string{"delta.logRetentionDuration": "0 hours", "delta.deletedFileRetentionDuration": "0 hours"})
	})
	f.dropPartition("secret")
	for range 3 {
		tt.Must(f.Vacuum(t.Context(), table.VacuumOptions{Retain: new(time.Hour)}))(t)
	}
	f.wantDataFiles(2)
	f.wantSound()
	if got := f.vacuumAll(); !slices.Contains(got.Files, "k=secret/data_0.parquet") || len(f.traces("secret")) > 0 {
		t.Errorf("the vacuum deleted %q, and left %q", got.Files, f.traces("secret"))
	}
}

func TestWritesStayRepeatableAfterTheirEntriesExpire(t *testing.T) {
	f := expiring(t, memstore.New(), "0 hours", "1|a")
	write := func(version int64) table.Result {
		opts := table.WriteOptions{Txn: table.Txn{AppID: "job", Version: version, Exact: true}}
		return tt.Must(f.Append(t.Context(), tt.Rows(t, keyed, fmt.Sprint(version, "|b")), opts))(t)
	}
	fragment := tt.Must(f.Stage(t.Context(), tt.Rows(t, keyed, "9|c"), table.WriteOptions{}))(t)
	tt.Must(f.CommitFragments(t.Context(), []*table.Fragment{fragment}, table.Append))(t)
	write(2)
	write(3)
	f.alter(func(tx *table.Tx) error { return tx.RecordInputs(table.Input{Name: "a.csv", Stamp: 5}) })
	f.append("4|a")
	f.vacuumAll()

	f.Table = table.New(f.store)
	if !write(2).Skipped || f.snapshot().InputStamp("a.csv") != 5 {
		t.Error("the table has forgotten a write or an input")
	}
	_, err := f.CommitFragments(t.Context(), []*table.Fragment{fragment}, table.Append)
	tt.WantError(t, err, "cannot tell whether the fragments are committed")
	f.want("1|a", "2|b", "3|b", "4|a", "9|c")
}

// beforePut runs something just before the store's first put of a key.
func beforePut(store blobstore.Store, key string, run func()) blobstore.Store {
	return faultstore.Wrap(store, func(op faultstore.Op) faultstore.Fault {
		if op.Method == "PutIfAbsent" && op.Key == key {
			key = ""
			run()
		}
		return faultstore.None
	})
}

func TestASlowWriterNeverCommitsIntoTheExpiredLog(t *testing.T) {
	for _, commits := range []int{1, 3} {
		f := expiring(t, memstore.New(), "0 hours", "1|a")
		slow := table.New(beforePut(f.store, entryKey(3), func() {
			for range commits {
				f.overwrite("2|a")
			}
			tt.Must(f.Vacuum(t.Context(), table.VacuumOptions{}))(t)
		}))
		_, err := slow.Append(t.Context(), tt.Rows(t, keyed, "3|b"), table.WriteOptions{})
		wantConflict(t, err, "")
		tt.WantError(t, err, "a VACUUM has expired version 2")
		if slices.Contains(tt.Keys(t, f.store, ""), entryKey(3)) {
			t.Error("its entry is left")
		}
		f.want("2|a")
	}
}

func TestASlowCreationFindsATableWhoseFirstVersionHasExpired(t *testing.T) {
	store := memstore.New()
	slow := table.New(beforePut(store, entryKey(0), func() { expiring(t, store, "0 hours", "1|a").vacuumAll() }))
	tx := tt.Must(slow.BeginCreate(t.Context(), table.Definition{Schema: tt.Schema(t, keyed)}))(t)
	if _, err := tx.Commit(t.Context()); !errors.Is(err, table.ErrExists) {
		t.Errorf("got %v", err)
	}
	tt.WantRows(t, table.New(store), "1|a")
}

func TestAnExpiredEntryThatComesBackIsDeletedAgain(t *testing.T) {
	f := expiring(t, memstore.New(), "0 hours", "1|a")
	entry := tt.Must(f.store.Get(t.Context(), entryKey(0)))(t)
	f.append("2|a")
	f.vacuumAll()
	testenv.Check(t, f.store.Put(t.Context(), entryKey(0), entry))
	f.wantSound()
	if got := f.versions(); !slices.Equal(got, []int64{3}) {
		t.Errorf("the history has the versions %d", got)
	}
	if got := f.vacuumAll(); !slices.Equal(got.Files, []string{entryKey(0)}) {
		t.Errorf("the vacuum deleted %q", got.Files)
	}
}

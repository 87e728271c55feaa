package table_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	tt "github.com/skeplake/skep/internal/testkit/tabletest"
	"github.com/skeplake/skep/internal/testkit/testenv"
	"github.com/skeplake/skep/table"
)

func entryKey(version int64) string { return fmt.Sprintf("_delta_log/%020d.json", version) }

func (f fixture) loading(row string, inputs ...table.Input) *table.Tx {
	f.t.Helper()
	tx := f.pending(table.Append, row)
	testenv.Check(f.t, tx.RecordInputs(inputs...))
	return tx
}

// forgetEntries deletes the entries before a checkpoint, as other engines do, and returns a new handle.
func (f fixture) forgetEntries(checkpoint int64) fixture {
	f.t.Helper()
	for version := range checkpoint {
		testenv.Check(f.t, f.store.Delete(f.t.Context(), entryKey(version)))
	}
	return fixture{table.New(f.store), f.t, f.store}
}

func TestEntryDoesNotRepeatTheRecordedInputs(t *testing.T) {
	f := newFixture(t, "1|a")
	inputs := make([]table.Input, 100_000)
	for i := range inputs {
		inputs[i] = table.Input{Name: fmt.Sprintf("/landing/%06d.csv", i), Stamp: 1<<62 + int64(i)}
	}
	tt.Must(f.loading("2|a", inputs...).Commit(t.Context()))(t)
	last := tt.Must(f.loading("3|a", append(inputs, table.Input{Name: "/landing/new.csv", Stamp: 7})...).Commit(t.Context()))(t)
	if entry := tt.Must(f.store.Get(t.Context(), entryKey(last.Version)))(t); len(entry) > 2000 {
		t.Errorf("the entry has %d bytes", len(entry))
	}
	snapshot := f.forgetEntries(last.Version).snapshot() // so long a backlog brings a checkpoint
	for _, input := range inputs {
		if got := snapshot.InputStamp(input.Name); got != input.Stamp {
			t.Fatalf("%s has the stamp %d; want %d", input.Name, got, input.Stamp)
		}
	}
}

func TestOnlyAnInputThatIsLoadedOnceConflicts(t *testing.T) {
	f := newFixture(t, "1|a")
	plain, once := table.Input{Name: "x", Stamp: 1}, table.Input{Name: "x", Stamp: 1, Once: true}
	second, loser, other := f.loading("2|a", plain), f.loading("3|a", once), f.loading("4|a", table.Input{Name: "y", Stamp: 1, Once: true})
	tt.Must(f.loading("5|a", plain).Commit(t.Context()))(t)
	tt.Must(second.Commit(t.Context()))(t)
	tt.Must(other.Commit(t.Context()))(t)
	_, err := loser.Commit(t.Context())
	wantConflict(t, err, "")
	f.want("1|a", "2|a", "4|a", "5|a")
}

func (f fixture) appendAs(txn table.Txn, row string) (table.Result, error) {
	return f.Append(f.t.Context(), tt.Rows(f.t, keyed, row), table.WriteOptions{Txn: txn})
}

func exact(version int64) table.Txn { return table.Txn{AppID: "job", Version: version, Exact: true} }

func (f fixture) wantOnlyCommitted(newest int64, committed ...int64) {
	f.t.Helper()
	for version := range newest + 1 {
		result, err := f.appendAs(exact(version), "0|again")
		stale, isStale := errors.AsType[*table.StaleTxnError](err)
		if want := slices.Contains(committed, version); result.Skipped != want || isStale == want || isStale && stale.Newest != newest {
			f.t.Errorf("version %d: skipped is %t, with the error %v", version, result.Skipped, err)
		}
	}
}

func TestExactTxnSurvivesTheLossOfEntries(t *testing.T) {
	f := newFixture(t, "1|a")
	committed := []int64{2, 4, 5, 8, 9, 11, 12, 13, 17, 20}
	for _, version := range committed {
		tt.Must(f.appendAs(exact(version), "2|a"))(t)
	}
	f.forgetEntries(10).wantOnlyCommitted(20, committed...)
}

func TestExactTxnFindsWritesThatLeftNoReceipt(t *testing.T) {
	f := newFixture(t, "1|a")
	for _, version := range []int64{1, 3, 4} {
		tt.Must(f.appendAs(table.Txn{AppID: "job", Version: version}, "2|a"))(t)
	}
	tt.Must(f.Restore(t.Context(), 2, nil))(t)
	if result := tt.Must(f.appendAs(table.Txn{AppID: "job", Version: 4}, "2|a"))(t); result.Skipped {
		t.Error("a write that a restore undid was skipped")
	}
	f.wantOnlyCommitted(4, 1, 4)
}

func TestExactTxnThatIsOvertakenIsNotCalledCommitted(t *testing.T) {
	f := newFixture(t, "1|a")
	twin, older := f.begin(), f.begin()
	testenv.Check(t, twin.Write(t.Context(), tt.Rows(t, keyed, "2|a"), table.WriteOptions{Txn: exact(6)}))
	testenv.Check(t, older.Write(t.Context(), tt.Rows(t, keyed, "3|a"), table.WriteOptions{Txn: exact(5)}))
	tt.Must(f.appendAs(exact(6), "4|a"))(t)
	tt.Must(f.appendAs(exact(7), "5|a"))(t)
	if !tt.Must(twin.Commit(t.Context()))(t).Skipped {
		t.Error("the same version was committed twice")
	}
	if _, err := older.Commit(t.Context()); !errors.As(err, new(*table.StaleTxnError)) {
		t.Errorf("the older version gave %v", err)
	}
	f.want("1|a", "4|a", "5|a")
}

func TestEntryThatHasLostALineIsDamage(t *testing.T) {
	f := newFixture(t, "1|a")
	tx := f.begin()
	testenv.Check(t, tx.SetProperties(map[string]string{"owner": "ops"}))
	testenv.Check(t, tx.Write(t.Context(), tt.Rows(t, keyed, "2|a"), table.WriteOptions{Mode: table.OverwriteTouched, Txn: exact(1)}))
	key := entryKey(tt.Must(tx.Commit(t.Context()))(t).Version)
	lines := slices.Collect(bytes.Lines(tt.Must(f.store.Get(t.Context(), key))(t)))
	if len(lines) != 6 {
		t.Fatalf("the entry is %s; want commitInfo, metaData, two txn, a remove and an add", lines)
	}
	for lost := 1; lost < len(lines); lost++ {
		testenv.Check(t, f.store.Put(t.Context(), key, bytes.Join(slices.Delete(slices.Clone(lines), lost, lost+1), nil)))
		_, readErr := table.New(f.store).Snapshot(t.Context())
		_, vacuumErr := f.Vacuum(t.Context(), table.VacuumOptions{}) // through a handle that knows the version already
		report := tt.Must(table.New(f.store).Verify(t.Context()))(t)
		if !errors.Is(readErr, table.ErrDamaged) || !errors.Is(vacuumErr, table.ErrDamaged) || len(report.Problems) != 1 {
			t.Errorf("without %s: a read gives %v, a vacuum %v, and verify %q", lines[lost], readErr, vacuumErr, report.Problems)
		}
	}
}

package keymatch

import (
	"bytes"
	"math"
	"math/bits"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/flat"
	"github.com/skeplake/skep/internal/data/intern"
)

// winners has the change that counts for each key, by the key's id.
type winners struct {
	Matcher
	keys     intern.Strings
	changes  []winner
	versions [][]byte // if they are versioned
	// These have a bitmap for each key: the columns that its winner lacks, and those that all its changes lack.
	lacks, allLack []byte
	versionBytes   int

	ids      []int32 // of the batch at hand
	outcomes []Outcome
}

type winner struct {
	number  int64
	deletes bool
	matched bool // some stored row has its key
	wins    bool // over such a row
}

func newWinners(m Matcher) *winners {
	t := &winners{Matcher: m, changes: make([]winner, 0, m.Changes)}
	t.keys.Reset(int(m.Changes))
	t.keys.Reserve(int(m.Changes), 0)
	return t
}

// perKey is about how many bytes the table takes for a key, beside its own.
const perKey = 192

// size is about how many bytes t has, with the room that it needs to grow.
func (t *winners) size() int64 {
	return int64(perKey*max(len(t.changes), int(t.Changes)) + 2*(len(t.keys.Values.Data)+2*len(t.lacks)+t.versionBytes))
}

// keysOf also makes room for their ids.
func (t *winners) keysOf(rec arrow.Record) *flat.Vector {
	keys := column.StringsOf(rec.Column(keyColumn))
	t.ids = flat.Resize(t.ids, int(rec.NumRows()))
	return &flat.Vector{Rows: len(t.ids), Offsets: keys.Offsets, Data: keys.Data}
}

// add takes a batch of changes.
func (t *winners) add(rec arrow.Record) error {
	keys := t.keysOf(rec)
	t.keys.Add(keys, t.ids, math.MaxInt32)
	versions, lacks := column.StringsOf(rec.Column(versionColumn)), column.StringsOf(rec.Column(lacksColumn))
	numbers, deletes := column.Values[int64](rec.Column(numberColumn)), rec.Column(deletesColumn).(*array.Boolean)
	for row, id := range t.ids {
		change, version, lacking := winner{number: numbers[row], deletes: deletes.Value(row)}, versions.At(row), lacks.At(row)
		switch {
		case int(id) == len(t.changes):
			t.changes, t.lacks = append(t.changes, change), append(t.lacks, lacking...)
			for range lacking {
				t.allLack = append(t.allLack, 0xff)
			}
			if t.Versioned {
				t.versions = append(t.versions, bytes.Clone(version))
				t.versionBytes += 24 + len(version)
			}
		case !t.Versioned:
			return &RepeatError{First: t.changes[id].number, Second: change.number}
		case bytes.Compare(version, t.versions[id]) >= 0:
			t.changes[id], t.versions[id] = change, append(t.versions[id][:0], version...)
			copy(t.lacks[int(id)*len(lacking):], lacking)
		}
		for i := 0; i < len(lacking) && !change.deletes; i++ {
			t.allLack[int(id)*len(lacking)+i] &= lacking[i]
		}
	}
	return nil
}

// probe reports what becomes of a batch of stored rows.
func (t *winners) probe(rec arrow.Record) error {
	keys := t.keysOf(rec)
	t.keys.Find(keys, t.ids)
	for _, id := range t.ids { // in a loop of its own, the cache misses overlap
		if id != intern.Absent {
			t.changes[id].matched = true
		}
	}
	versions := column.StringsOf(rec.Column(versionColumn))
	files, positions := column.Values[int32](rec.Column(fileColumn)), column.Values[int64](rec.Column(positionColumn))
	for row, id := range t.ids {
		if id == intern.Absent {
			continue
		}
		change := &t.changes[id]
		outcome := Outcome{Action: Replace, File: files[row], Position: positions[row], Change: change.number}
		if t.Versioned && bytes.Compare(t.versions[id], versions.At(row)) < 0 {
			outcome.Action = Stale
		} else if change.deletes {
			outcome.Action = Delete
		}
		change.wins = change.wins || outcome.Action != Stale
		if err := t.report(outcome); err != nil {
			return err
		}
	}
	return nil
}

// finish reports the keys that no stored row has.
func (t *winners) finish() error {
	for id, change := range t.changes {
		if change.deletes || change.matched && !change.wins {
			continue
		}
		width := len(t.lacks) / len(t.changes)
		for i := range width {
			if lost := t.lacks[id*width+i] &^ t.allLack[id*width+i]; lost != 0 {
				return &PartialError{Change: change.number, Column: 8*i + bits.TrailingZeros8(lost)}
			}
		}
		if change.matched {
			continue
		}
		if err := t.report(Outcome{Action: Insert, Change: change.number}); err != nil {
			return err
		}
	}
	return t.Report(t.outcomes)
}

func (t *winners) report(outcome Outcome) error {
	const batchRows = 8192
	if t.outcomes = append(t.outcomes, outcome); len(t.outcomes) < batchRows {
		return nil
	}
	defer func() { t.outcomes = t.outcomes[:0] }()
	return t.Report(t.outcomes)
}

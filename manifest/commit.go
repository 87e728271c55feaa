package manifest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/internal/storage/waiting"
	"github.com/skeplake/skep/internal/storage/winddown"
)

const (
	// putAttempts bounds retries of a put that fails without anyone winning.
	putAttempts = 4
	// strayAttempts bounds the wait for another table's writer to take its entry back.
	strayAttempts = 40
)

// Outcome is what a commit did. If it had nothing to do, After is Before.
type Outcome struct {
	Before, After *Snapshot // Before is nil for a new table
	// Skipped says that the table already had the change's Txn.
	Skipped bool
	// CheckpointErr is why a checkpoint that was due is missing. The commit stands.
	CheckpointErr error
}

// CheckStore refuses a store that does not honour put-if-absent.
func (l *Log) CheckStore(ctx context.Context) error {
	if l.checked.Load() {
		return nil
	}
	err := l.offerHint(ctx)
	if err == nil {
		err = l.store.CheckPutIfAbsent(ctx, Dir)
	}
	l.checked.Store(err == nil)
	return err
}

// offerHint tests an unproven store in one request, where its own test takes three. The hint is there already,
// so a put-if-absent of it must be refused, and a store that takes it all the same has lost nothing.
func (l *Log) offerHint(ctx context.Context) error {
	known := l.latest.Load()
	if store, ok := l.store.(blobstore.Provable); !ok || store.IsProven() || known == nil || !known.canSummarize() {
		return nil
	}
	hint := plainHint(known.checkpointed, known.file)
	err := l.store.PutIfAbsent(ctx, lastCheckpointKey, hint)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	l.retractHint(ctx, known, anchor{lastCheckpointKey, hint})
	return err
}

// Claim puts an empty object under a fresh key, and is [Log.CheckStore] too: a second put of that key is the test.
func (l *Log) Claim(ctx context.Context, key string) error {
	err := l.store.Put(ctx, key, nil)
	if store, ok := l.store.(blobstore.Provable); ok && err == nil && !store.IsProven() {
		err = l.store.PutIfAbsent(ctx, key, nil)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return l.CheckStore(ctx)
}

// Commit publishes a change that was made against base, or creates the table if
// base is nil. The change's files must be durable. After an error nothing was
// published, unless it is [ErrOutcomeUnknown].
func (l *Log) Commit(ctx context.Context, base *Snapshot, c *Change) (Outcome, error) {
	if err := l.CheckStore(ctx); err != nil {
		return Outcome{}, err
	}
	if base == nil {
		return l.create(ctx, c)
	}
	rules, turns := newReferee(base, c), l.newContender(c)
	defer turns.leave(ctx)
	for head, attempt, stuck := base, 0, 0; ; attempt++ {
		if err := turns.backOff(ctx, attempt, stuck); err != nil {
			return Outcome{}, err
		}
		previous, began := head, time.Now()
		list := l.listToCommit // the put itself shows whether this missed an entry
		if attempt > 0 {
			list = l.probeOr(l.listToEnd)
		} else if c.isSmallAppend() && l.latest.Load() == base && !blobstore.IsLocal(l.store) {
			list = func(context.Context, int64) (listing, error) { return listing{}, nil }
		}
		var err error
		if head, err = l.advance(ctx, previous, list, rules.visit); errors.Is(err, errReplaced) {
			return Outcome{}, l.explainReplaced(ctx, previous)
		}
		if err == nil && c.Txn != nil {
			if due, err := l.Admit(ctx, head, *c.Txn); err != nil {
				return Outcome{}, err
			} else if !due {
				return Outcome{Before: head, After: head, Skipped: true}, nil
			}
		}
		if err := cmp.Or(rules.verdict(head), err); err != nil {
			return Outcome{}, l.explain(ctx, base, err)
		}
		if err := l.checkVacuum(ctx, c, previous, head); err != nil {
			return Outcome{}, err
		}
		if stuck++; head.Version > previous.Version {
			stuck = 0
		} else if stuck > strayAttempts {
			return Outcome{}, damaged("%s was left by a writer of a table that has been dropped; delete that file", entryKey(head.Version+1))
		}
		if turns.giveWay(ctx) {
			continue
		}
		if outcome, done, err := l.try(ctx, head, c); done || err != nil {
			return outcome, err
		}
		turns.lost(ctx, time.Since(began))
	}
}

// isSmallAppend reports a change whose entry is as cheap to put in vain as the log is to list,
// and whose outcome nothing but that put decides.
func (c *Change) isSmallAppend() bool {
	return len(c.Adds) > 0 && len(c.Adds) <= fewActions && len(c.Removes) == 0 && c.Txn == nil && len(c.Moves) == 0
}

// explainReplaced says why the entry that known was built on is gone.
func (l *Log) explainReplaced(ctx context.Context, known *Snapshot) error {
	switch now, err := l.outlived(ctx, known); {
	case err != nil:
		return err
	case now != nil:
		return expiredUnder(known, now)
	}
	return tableGone()
}

// outlived returns the newest version if the log is still that of known's table, and has gone on since.
func (l *Log) outlived(ctx context.Context, known *Snapshot) (*Snapshot, error) {
	// Only a log with a checkpoint expires. Asking for the newest version of one that has gone takes a while,
	// during which the late writer's own entry makes the name look damaged to others.
	if _, err := l.store.Stat(ctx, lastCheckpointKey); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	now, err := l.Latest(ctx)
	isGone := errors.Is(err, ErrNotFound) || errors.Is(err, ErrDamaged)
	if isGone || err == nil && (now.ID() != known.ID() || now.Version <= known.Version) {
		return nil, nil
	}
	return now, err
}

// explain tells a damaged log from one that a drop, a rename or a vacuum has taken from under known.
func (l *Log) explain(ctx context.Context, known *Snapshot, err error) error {
	if !errors.Is(err, ErrDamaged) {
		return err
	}
	if errors.Is(err, errReplaced) {
		return l.explainReplaced(ctx, known)
	}
	now, nowErr := l.Latest(ctx)
	if errors.Is(nowErr, ErrNotFound) || nowErr == nil && !sameTable(known.metadata, now.metadata) {
		return tableGone()
	}
	return err
}

func (l *Log) create(ctx context.Context, c *Change) (Outcome, error) {
	// Version 0 may be free in a table whose early entries have been cleaned up.
	absent, err := l.IsAbsent(ctx)
	if err != nil {
		return Outcome{}, err
	}
	if absent {
		if outcome, done, err := l.try(ctx, nil, c); done || err != nil {
			return outcome, err
		}
	}
	return Outcome{}, ErrExists
}

// try competes once for the version after head.
func (l *Log) try(ctx context.Context, head *Snapshot, c *Change) (outcome Outcome, done bool, err error) {
	timed, err := l.timedByStore(ctx, head, c)
	if err != nil {
		return Outcome{}, false, err
	}
	e, err := c.entryOn(timed)
	if e == nil {
		return Outcome{Before: head, After: head}, true, err
	}
	data, err := e.encode()
	if err != nil {
		return Outcome{}, false, err
	}
	if !blobstore.IsLocal(l.store) {
		e.md5 = fmt.Sprintf("%x", md5.Sum(data))
	}
	b := newBuilder(head)
	b.apply(e)
	after, err := b.finish()
	if err := cmp.Or(err, context.Cause(ctx)); err != nil {
		return Outcome{}, false, err
	}
	// Abandoning a put halfway leaves its outcome unknown, so it gets a moment to end.
	settling, cancel := winddown.Context(ctx)
	defer cancel()
	won, err := l.put(settling, entryKey(e.version), data)
	outcome = Outcome{Before: head, After: after}
	checkpoints := checkpointDue(head, after, e) && !e.dropsTable()
	if won && head != nil {
		var hint anchor // put first, so that one look shows that it and the entry are in the right log
		if !checkpoints && !e.dropsTable() && l.summaryDue(after) {
			hint = l.putSummary(ctx, after, e)
		}
		if err = l.confirm(settling, head, after); err != nil && hint.key != "" {
			l.retractHint(settling, head, hint)
		}
	} else if won {
		err = l.confirmCreation(settling, after)
	}
	if errors.Is(err, ErrOutcomeUnknown) && c.Persist != nil && head != nil {
		won, err = l.settle(settling, c, head, after, data, err)
	}
	if !won || err != nil {
		return Outcome{}, false, err
	}
	if checkpoints {
		outcome.CheckpointErr = l.writeCheckpoint(ctx, after, e)
	}
	if !e.dropsTable() {
		l.latest.Store(after)
	}
	return outcome, true, nil
}

// put reports whether data is now under key. A put can land and still fail, so the log decides who won.
func (l *Log) put(ctx context.Context, key string, data []byte) (won bool, err error) {
	isLocal := blobstore.IsLocal(l.store)
	var inFlight bool // a request may yet arrive
	var readErr error
	for attempt := range putAttempts {
		_ = pause(ctx, 3*attempt) // the put reports a context that has ended
		if err = l.store.PutIfAbsent(ctx, key, data); err == nil {
			return true, nil
		}
		refused := errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, waiting.ErrTurnedAway)
		inFlight = inFlight || !isLocal && !refused
		var stored []byte
		switch stored, readErr = l.store.Get(ctx, key); {
		case readErr == nil && !bytes.Equal(stored, data):
			return false, nil
		case readErr == nil && isLocal:
			err := l.syncLinked(ctx, key, data)
			return err == nil, err
		case readErr == nil:
			return true, nil
		case errors.Is(readErr, fs.ErrNotExist):
			readErr = nil
		}
		if errors.Is(err, waiting.ErrGaveUp) {
			break
		}
	}
	if inFlight || readErr != nil && !errors.Is(err, waiting.ErrTurnedAway) {
		return false, fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	}
	return false, err
}

// syncLinked writes again a local entry that is linked, but perhaps not synced. It may take several tries,
// since a vacuum with no retention deletes the temporary file of a put.
func (l *Log) syncLinked(ctx context.Context, key string, data []byte) (err error) {
	for range putAttempts {
		if err = l.store.Put(ctx, key, data); err == nil {
			return nil
		}
	}
	return fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
}

// confirm makes sure that the entry of after landed in the log that head came from. If that log
// was deleted, moved or expired just before the put, it takes the entry back.
func (l *Log) confirm(ctx context.Context, head, after *Snapshot) error {
	var err error
	for attempt := range putAttempts {
		_ = pause(ctx, 3*attempt) // the read reports a context that has ended
		if err = l.checkAnchor(ctx, head.anchor); err == nil || errors.Is(err, errReplaced) || errors.Is(err, waiting.ErrGaveUp) {
			break
		}
	}
	if errors.Is(err, errReplaced) {
		var now *Snapshot
		switch now, err = l.outlived(ctx, head); {
		case err != nil:
		case now != nil:
			return l.confirmAfterExpiry(ctx, head, after, now)
		case l.retract(ctx, after.anchor):
			return tableGone()
		default:
			err = errors.New("the table was dropped or renamed at that moment")
		}
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	}
	return nil
}

// confirmCreation takes version 0 back if its place was free only because another table's has expired.
func (l *Log) confirmCreation(ctx context.Context, created *Snapshot) error {
	if hint, _ := l.hint(ctx); hint == 0 { // a failed look does not undo the commit
		return nil
	}
	if now, err := l.Latest(ctx); err == nil && now.ID() != created.ID() && l.retract(ctx, created.anchor) {
		return ErrExists
	}
	return nil
}

// retract deletes a file that this writer put into a log that is not its table's, and reports whether it did.
func (l *Log) retract(ctx context.Context, own anchor) bool {
	info, err := l.store.Stat(ctx, own.key)
	if found, _ := l.holds(ctx, own); err != nil || !found || l.store.DeleteIfUnchanged(ctx, info) != nil {
		return false
	}
	l.removeDir(ctx)
	return true
}

// removeDir removes the log's directory if it is empty. One left behind does no harm.
func (l *Log) removeDir(ctx context.Context) {
	if dirs, ok := l.store.(blobstore.Directories); ok {
		_ = dirs.RemoveDir(ctx, Dir)
	}
}

package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/internal/storage/roundtrip"
	"github.com/skeplake/skep/internal/storage/tabledir"
	"github.com/skeplake/skep/internal/storage/winddown"
	"github.com/skeplake/skep/manifest"
)

// Tx gathers changes that become visible together, or not at all. Each sees those before it.
// End it with Commit or Abort. It is safe for concurrent use.
type Tx struct {
	table *Table
	base  *Snapshot       // nil while creating the table
	begun context.Context // of Begin, for Abort

	mu      sync.Mutex
	layout  *layout
	change  *manifest.Change // all but the files and partitions, which pending has
	pending pending
	feed    *txFeed // nil until the change data feed needs it
	fields  fieldIDs
	written []*manifest.File // to delete unless they are committed
	claim   string
	logger  *slog.Logger
	failure error
	ended   bool

	skipped     bool // base has the transaction's Txn
	replayed    bool // base has all of the Span of a write
	replacesAll bool // a write has replaced every row of base
	redefines   bool // it has given the table a new definition, and kept none of its rows
	refits      bool // it rewrites files for Iceberg, on behalf of a caller who publishes the metadata
	notes       []string
}

var errEnded = errors.New("the transaction has ended")

// Begin starts a transaction on the newest version.
func (t *Table) Begin(ctx context.Context) (*Tx, error) {
	snapshot, err := t.logged(ctx)
	if err != nil {
		return nil, err
	}
	return snapshot.Begin(ctx)
}

// Begin starts a transaction whose conflicts are counted from this version.
func (s *Snapshot) Begin(ctx context.Context) (*Tx, error) {
	err := s.state.CheckWritable()
	if s.Version() < 0 {
		err = ErrAdopted
	}
	if err == nil {
		err = s.table.log.CheckStore(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Location(), err)
	}
	tx := s.table.newTx(ctx, &manifest.Change{Set: map[string]string{}}, s.layout)
	tx.base, tx.pending.base = s, s.state
	return tx, nil
}

// BeginCreate starts a transaction that creates the table, with any rows that are
// written to it. Either this call or Commit fails with [ErrExists] if there is one.
// The table is external if its directory is not empty, and refused if data lies there.
func (t *Table) BeginCreate(ctx context.Context, def Definition) (*Tx, error) {
	var content tabledir.Content
	var isNew bool
	err := roundtrip.Together(t.store, func() (err error) {
		content, err = tabledir.Survey(ctx, t.store)
		return err
	}, func() (err error) {
		isNew, err = t.log.IsAbsent(ctx)
		return err
	})
	if err == nil && (!isNew || content == tabledir.Data) {
		err = t.checkCreatable(ctx, content)
	}
	if err != nil {
		return nil, fmt.Errorf("create %s: %w", t.Location(), err)
	}
	def.External = def.External || content != tabledir.Vacant
	change, shape, err := def.change()
	if err != nil {
		return nil, err
	}
	return t.newTx(ctx, change, shape), nil
}

// checkCreatable reads the log after the survey, since a rival's files look like anybody's once it has committed.
func (t *Table) checkCreatable(ctx context.Context, content tabledir.Content) error {
	switch _, err := t.log.Latest(ctx); {
	case err == nil:
		return ErrExists
	case !isAbsent(err):
		return err
	case content == tabledir.Data:
		return tabledir.ErrData
	}
	return nil
}

func (t *Table) newTx(ctx context.Context, change *manifest.Change, shape *layout) *Tx {
	change.Started, change.Parameters = time.Now(), map[string]string{}
	return &Tx{
		table: t, begun: ctx, layout: shape, change: change,
		pending: pending{edits: map[string]*partitionEdit{}}, logger: slog.New(slog.DiscardHandler),
	}
}

// Schema lists the columns as the transaction has left them, the partition columns last.
func (tx *Tx) Schema() *arrow.Schema { return tx.currentLayout().schema }

// PartitionBy names the partition columns, outermost first.
func (tx *Tx) PartitionBy() []string { return tx.currentLayout().keyNames() }

// Properties returns the table's properties as the transaction has left them.
func (tx *Tx) Properties() map[string]string { return tx.currentLayout().userProperties() }

// Managed is what [Snapshot.Managed] will report after the commit.
func (tx *Tx) Managed() bool {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	return tx.change.Managed || tx.base != nil && tx.base.Managed() && !slices.Contains(tx.change.Unset, manifest.PropertyManaged)
}

func (tx *Tx) currentLayout() *layout {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	return tx.layout
}

// edit runs f under the lock, unless the transaction has ended.
func (tx *Tx) edit(f func() error) error {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.ended {
		return errEnded
	}
	return f()
}

// fail keeps a transaction that has lost rows from committing, and returns err.
func (tx *Tx) fail(err error) error {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.failure = cmp.Or(tx.failure, err)
	return err
}

// MarkRead makes the commit fail if another writer changes a partition that keep
// accepts (nil: any). Call it when what is written depends on what the table held.
func (tx *Tx) MarkRead(keep func(Key) bool) {
	_ = tx.DependOn(InPartitions(keep)) // it always binds, and Commit reports a transaction that has ended
}

// DependOn is [Tx.MarkRead] for the rows of which a predicate is true. It
// counts another writer's file unless the file's statistics rule the predicate out.
func (tx *Tx) DependOn(rows Predicate) error {
	return tx.edit(func() error {
		bound, err := tx.layout.bind(rows)
		if err == nil {
			tx.pending.read(bound)
		}
		return err
	})
}

// Scan is [Snapshot.Scan] of the table as the transaction has left it so far, and the commit then depends on
// what it picks. Read it to its end before the transaction ends.
func (tx *Tx) Scan(ctx context.Context, opts ScanOptions) (rows array.RecordReader, err error) {
	if err := tx.DependOn(And(InPartitions(opts.Partitions), opts.Where)); err != nil {
		return nil, err
	}
	err = tx.edit(func() (err error) {
		view := tx.view()
		rows, err = view.scan(ctx, tx.pending.partitions(opts.Partitions), opts)
		return err
	})
	return rows, err
}

// own makes files the transaction's to delete, unless they are committed.
func (tx *Tx) own(files []*manifest.File) { tx.written = append(tx.written, files...) }

// disown leaves files that are, or may be, in the table. Those that the transaction has removed again remain its own.
func (tx *Tx) disown(files []*manifest.File) {
	committed := make(map[string]bool, len(files))
	for _, file := range files {
		for _, path := range file.Paths() {
			committed[path] = true
		}
	}
	tx.written = slices.DeleteFunc(tx.written, func(file *manifest.File) bool { return committed[file.Path] })
}

// view reads files in the layout that the transaction has left the table in. It has no state of the log.
func (tx *Tx) view() *Snapshot { return &Snapshot{table: tx.table, layout: tx.layout} }

// Commit publishes the transaction as one version, or none if it changes nothing.
// After an error the table is as it was and the transaction's files are removed,
// unless the error is [ErrOutcomeUnknown].
func (tx *Tx) Commit(ctx context.Context) (result Result, err error) {
	err = tx.edit(func() error {
		tx.ended = true
		change := tx.pending.appliedTo(*tx.change)
		change.ForgetsInputs = change.ForgetsInputs || tx.replacesAll && len(change.Inputs) > 0
		outcome, err := tx.publish(ctx, change)
		if err == nil && !outcome.Skipped || errors.Is(err, ErrOutcomeUnknown) {
			tx.disown(slices.Concat(change.Adds, change.ChangeFiles))
		}
		tx.cleanUp(ctx)
		if err != nil {
			return fmt.Errorf("commit to %s: %w", tx.table.Location(), err)
		}
		result = tx.resultOf(change, outcome)
		tx.syncDirectories(context.WithoutCancel(ctx), change, outcome.After)
		tx.logger.DebugContext(ctx, "committed", "table", tx.table.Location(), "version", result.Version, "rows", result.Rows, "skipped", result.Skipped)
		if outcome.CheckpointErr != nil {
			tx.logger.WarnContext(ctx, "checkpoint not written", "table", tx.table.Location(), "error", outcome.CheckpointErr)
		}
		result.Notes = append(result.Notes, tx.generateAfter(ctx, change, outcome)...)
		return nil
	})
	return result, err
}

func (tx *Tx) publish(ctx context.Context, change *manifest.Change) (manifest.Outcome, error) {
	if tx.failure != nil {
		return manifest.Outcome{}, fmt.Errorf("a write failed: %w", tx.failure)
	}
	if err := tx.completeIceberg(change); err != nil {
		return manifest.Outcome{}, err
	}
	if err := tx.completeFeed(ctx, change); err != nil {
		return manifest.Outcome{}, err
	}
	base := tx.pending.base
	change.WhileManaged = tx.table.trustsLog && base != nil && base.Managed() && base.Properties()[manifest.PropertyRenamedTo] == ""
	if tx.table.guard != nil && !change.WhileManaged {
		if err := tx.table.guard(ctx); err != nil {
			return manifest.Outcome{}, err
		}
	}
	return tx.table.log.Commit(ctx, base, change)
}

// Abort ends the transaction and removes its files. It does nothing after Commit, so it can be deferred.
func (tx *Tx) Abort() {
	_ = tx.edit(func() error {
		tx.ended = true
		tx.cleanUp(tx.begun)
		return nil
	})
}

// cleanUp removes what was not committed. Whatever resists is left for a vacuum.
func (tx *Tx) cleanUp(ctx context.Context) {
	store := tx.table.store
	tx.feed.close()
	tx.table.discard(ctx, tx.written)
	ctx, cancel := winddown.Context(ctx)
	defer cancel()
	if tx.claim != "" {
		_ = store.Delete(ctx, tx.claim)
	}
	// An external table's directory may have been there before, if empty.
	if tx.change.Managed || tx.base != nil && len(tx.written) > 0 {
		tabledir.RemoveRoot(ctx, store)
	} else if tx.claim != "" {
		winddown.RemoveEmpty(ctx, store, manifest.Dir)
	}
}

func (t *Table) discard(ctx context.Context, files []*manifest.File) {
	keys := make([]string, len(files))
	for i, file := range files {
		keys[i] = file.Path
	}
	_ = winddown.Delete(ctx, t.store, keys) // what stays is left for a vacuum
}

// syncDirectories gives empty partitions a folder, as Hive does. Only the log counts, so errors are dropped.
func (tx *Tx) syncDirectories(ctx context.Context, change *manifest.Change, after *manifest.Snapshot) {
	dirs, ok := tx.table.store.(blobstore.Directories)
	if !ok || len(tx.layout.spec) == 0 {
		return
	}
	for _, key := range slices.Concat(change.Drop, change.Keep) {
		if len(key) != len(tx.layout.spec) { // of the partitioning that the commit replaced
			continue
		}
		dir, err := tx.layout.spec.Dir(key)
		switch p, exists := after.Partition(key); {
		case err != nil:
		case !exists:
			winddown.RemoveEmpty(ctx, tx.table.store, dir)
		case len(p.Files) == 0:
			_ = dirs.MakeDir(ctx, path.Clean(dir))
		}
	}
}

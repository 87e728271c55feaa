package manifest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"

	"golang.org/x/sync/errgroup"
)

const (
	// Dir is the log's directory within a table.
	Dir = "_delta_log"

	// openingSize covers the id and the time that tell one entry from another.
	openingSize = 512
	// parallelReads hides the latency of an object store.
	parallelReads = 16
)

func entryKey(version int64) string { return fmt.Sprintf("%s/%020d.json", Dir, version) }

func checkpointKey(version int64) string {
	return fmt.Sprintf("%s/%020d.checkpoint.parquet", Dir, version)
}

// entry is the content of one commit or checkpoint.
type entry struct {
	version     int64
	opening     []byte // the first bytes of a commit; nil for a checkpoint
	size        int64  // of a commit, in bytes
	md5         string // of a commit that this process has put into a bucket, in hexadecimal
	info        commitInfo
	protocol    *protocol
	metadata    *metadata
	txns        []*Txn
	adds        []*File
	removes     []*tombstone
	domains     []*domain
	changeFiles []*File // without their keys, if they were read from the log
}

func (e *entry) include(root string, a action) error {
	if a.CommitInfo != nil {
		e.info = *a.CommitInfo
	}
	if a.Protocol != nil {
		e.protocol = a.Protocol
	}
	if a.Metadata != nil {
		e.metadata = a.Metadata.clone()
	}
	if a.Txn != nil {
		e.txns = append(e.txns, a.Txn)
	}
	if a.Add != nil && a.Add.URI == "" || a.Remove != nil && a.Remove.URI == "" || a.CDC != nil && a.CDC.URI == "" {
		return errors.New("an action has no path")
	}
	if a.Add != nil {
		e.adds = append(e.adds, a.Add.resolve(root))
	}
	if a.CDC != nil {
		e.changeFiles = append(e.changeFiles, a.CDC.file().resolve(root))
	}
	if a.Domain != nil {
		e.domains = append(e.domains, a.Domain)
	}
	if a.Remove != nil {
		a.Remove.path = resolvePath(root, a.Remove.URI)
		a.Remove.DeletionVector.resolve(root)
		e.removes = append(e.removes, a.Remove)
	}
	return nil
}

func (e *entry) actions(yield func(action) bool) {
	more := (e.protocol == nil || yield(action{Protocol: e.protocol})) && (e.metadata == nil || yield(action{Metadata: e.metadata}))
	for i := 0; more && i < len(e.txns); i++ {
		more = yield(action{Txn: e.txns[i]})
	}
	for i := 0; more && i < len(e.domains); i++ {
		more = yield(action{Domain: e.domains[i]})
	}
	for i := 0; more && i < len(e.changeFiles); i++ {
		more = yield(action{CDC: e.changeFiles[i].asChangeFile()})
	}
	for i := 0; more && i < len(e.removes); i++ {
		more = yield(action{Remove: e.removes[i]})
	}
	for i := 0; more && i < len(e.adds); i++ {
		more = yield(action{Add: e.adds[i]})
	}
}

func (e *entry) countActions() (n int) {
	for range e.actions {
		n++
	}
	return n
}

// checkWhole holds an entry against the counts in its first line. Only skep's entries have them, and older ones only of files.
func (e *entry) checkWhole() error {
	if lost := max(e.info.Actions-e.countActions(), e.info.Files-len(e.adds)-len(e.removes)); lost > 0 {
		return damaged("version %d has lost lines: %s lacks %d of its actions; bring that file back from a backup",
			e.version, entryKey(e.version), lost)
	}
	return nil
}

func openingOf(data []byte) []byte { return bytes.Clone(data[:min(len(data), openingSize)]) }

// belongsTo is false for an entry that a writer of a dropped table put into its successor's log.
func (e *entry) belongsTo(m *metadata) bool {
	return m == nil || e.info.TableID == "" || e.info.TableID == m.ID
}

func (e *entry) dropsTable() bool {
	return e.metadata != nil && e.metadata.Configuration[propertyDropped] != ""
}

// readEntry returns nil if the version is absent.
func (l *Log) readEntry(ctx context.Context, version int64) (*entry, error) {
	e, err := l.readActions(ctx, version, func([]byte) bool { return true })
	if e == nil {
		return nil, err
	}
	if err := e.checkWhole(); err != nil {
		return nil, err
	}
	return e, nil
}

// readEntryInfo is readEntry for a caller that needs only the commitInfo.
func (l *Log) readEntryInfo(ctx context.Context, version int64) (*entry, error) {
	return l.readActions(ctx, version, func(line []byte) bool { return bytes.Contains(line, []byte(`"commitInfo"`)) })
}

func (l *Log) readActions(ctx context.Context, version int64, wanted func(line []byte) bool) (*entry, error) {
	data, err := l.store.Get(ctx, entryKey(version))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, damaged("version %d is an empty file", version)
	}
	e, root, number := &entry{version: version, opening: openingOf(data), size: int64(len(data))}, l.store.Location(), 0
	var a action
	for line := range bytes.Lines(data) {
		if number++; len(bytes.TrimSpace(line)) == 0 || !wanted(line) {
			continue
		}
		a = action{}
		if err = json.Unmarshal(line, &a); err == nil {
			err = e.include(root, a)
		}
		if err != nil {
			return nil, damaged("version %d, line %d: %w", version, number, err)
		}
	}
	return e, nil
}

// entries yields the given versions in order, nil for an absent one, and stops after an error.
func (l *Log) entries(ctx context.Context, first, last int64) iter.Seq2[*entry, error] {
	return readEach(ctx, first, last, l.readEntry)
}

func readEach(ctx context.Context, first, last int64, read func(context.Context, int64) (*entry, error)) iter.Seq2[*entry, error] {
	return func(yield func(*entry, error) bool) {
		for start := first; start <= last; start += parallelReads {
			batch := make([]*entry, min(parallelReads, last-start+1))
			var reads errgroup.Group
			for i := range batch {
				reads.Go(func() (err error) {
					batch[i], err = read(ctx, start+int64(i))
					return err
				})
			}
			if err := reads.Wait(); err != nil {
				yield(nil, err)
				return
			}
			for _, e := range batch {
				if !yield(e, nil) {
					return
				}
			}
		}
	}
}

// anchor recognises a log file, and so the table that it belongs to.
type anchor struct {
	key     string
	opening []byte // nil: it only has to exist
}

func (e *entry) anchor() anchor { return anchor{entryKey(e.version), e.opening} }

// holds reports whether the file is still there, unchanged.
func (l *Log) holds(ctx context.Context, a anchor) (bool, error) {
	found, err := l.readOpening(ctx, a)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) {
		return false, nil
	}
	return err == nil && bytes.Equal(found, a.opening), err
}

func (l *Log) readOpening(ctx context.Context, a anchor) ([]byte, error) {
	if a.opening == nil {
		_, err := l.store.Stat(ctx, a.key)
		return nil, err
	}
	object, err := l.store.Open(ctx, a.key)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	found := make([]byte, len(a.opening))
	if n, err := object.ReadAt(found, 0); n < len(found) {
		return nil, err
	}
	return found, nil
}

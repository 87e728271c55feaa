package manifest

import (
	"context"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io/fs"
	"slices"
	"sync"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/internal/storage/roundtrip"
)

// summary returns nil if the hint has none that follows its checkpoint.
func (hint lastCheckpoint) summary() *summary {
	var s summary
	err := json.Unmarshal([]byte(hint.Tags[tagSummary]), &s)
	if err != nil || s.Follows != hint.Version || s.Version < s.Follows || len(s.Opening) == 0 || s.Tag == "" {
		return nil
	}
	return &s
}

// errStaleSummary sends a reader to the checkpoints and entries themselves.
var errStaleSummary = damaged("the summary in %s is not of this log", lastCheckpointKey)

// loadSummarized replays up to version from a summary and its checkpoint.
func (l *Log) loadSummarized(ctx context.Context, s *summary, version int64) (*Snapshot, error) {
	var found listing
	var b *builder
	var startErr error // it counts only if the summary does
	err := roundtrip.Together(l.store, func() (err error) {
		found, err = l.probeOr(l.listToEnd)(ctx, s.Version)
		return err
	}, func() error {
		b, startErr = l.startFromSummarized(ctx, s)
		return nil
	})
	if err == nil && found.firstTag != s.Tag && blobstore.IsLocal(l.store) {
		found, err = l.listToEnd(ctx, s.Version) // an old backup may have been copied over a log that has gone on
	}
	if err != nil {
		return nil, err
	}
	isNewer := func(c checkpoint) bool { return c.version > s.Follows && c.version <= version }
	if !slices.Contains(found.versions, s.Version) || !slices.Contains(found.versions, found.head()) ||
		slices.ContainsFunc(found.checkpoints, isNewer) {
		return nil, errStaleSummary
	}
	if found.firstTag != s.Tag { // which would have saved reading the entry to know it
		if err := l.checkAnchor(ctx, anchor{entryKey(s.Version), s.Opening}); err != nil {
			return nil, err
		}
	}
	if startErr != nil {
		return nil, startErr
	}
	if b.metadata == nil || b.metadata.ID != s.TableID {
		return nil, errStaleSummary
	}
	merged, root := &entry{version: s.Version, opening: s.Opening, size: s.EntryBytes}, l.store.Location()
	merged.info.Timestamp = s.Timestamp
	if s.Version > s.Follows {
		if decodeCheckpoint(s.Actions, func(a action) error { return merged.include(root, a) }) != nil {
			return nil, errStaleSummary
		}
	}
	b.apply(merged)
	if err := l.replay(ctx, b, found, min(version, found.head()), nil); err != nil {
		return nil, err
	}
	return b.finish()
}

// startFromSummarized reads the checkpoint that a summary follows.
func (l *Log) startFromSummarized(ctx context.Context, s *summary) (*builder, error) {
	key := checkpointKey(s.Follows)
	data, err := l.store.Get(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errStaleSummary
	}
	if err != nil {
		return nil, err
	}
	if int64(len(data)) == s.Checkpoint.Bytes && crc32.ChecksumIEEE(data) == s.Checkpoint.CRC {
		return s.startFromOwn(l.store.Location(), data)
	}
	state, err := l.readCheckpoint(ctx, checkpoint{version: s.Follows, parts: []blobstore.Info{{Key: key}}})
	if err != nil {
		return nil, err
	}
	return newBuilderAt(state, checkpointFile{Bytes: int64(len(data)), Rows: s.Checkpoint.Rows}), nil
}

// startFromOwn decodes a checkpoint whose checksum shows that it is as skep wrote it. Only upkeep needs its
// tombstones, which may far outnumber the live files, so those wait until they are asked for.
func (s *summary) startFromOwn(root string, data []byte) (*builder, error) {
	file := s.Checkpoint
	others := file.Rows - file.Tombstones
	state := &entry{version: s.Follows, adds: make([]*File, 0, min(max(others, 0), len(data)))}
	if decodeRows(data, 0, others, func(a action) error { return state.include(root, a) }) != nil {
		return nil, errStaleSummary
	}
	b := newBuilderAt(state, file)
	if file.Tombstones > 0 {
		b.unread = sync.OnceValue(func() map[FileID]*tombstone {
			rest := &entry{}
			_ = decodeRows(data, others, file.Rows, func(a action) error { return rest.include(root, a) })
			byID := make(map[FileID]*tombstone, len(rest.removes))
			for _, removed := range rest.removes {
				byID[removed.id()] = removed
			}
			return byID
		})
	}
	return b, nil
}

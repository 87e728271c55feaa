package blobstore

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"
)

const (
	// parallelSyncs bounds the fsync calls in flight, which the file system
	// merges into few journal commits.
	parallelSyncs = 32
	// fewFiles is the most files of a batch in which each gets an fsync. Only a larger
	// batch syncs the whole file system, and so waits for others' dirty pages.
	fewFiles = 32
	// patience is how long a finished file waits for its fsync, in case the batch turns out to be large.
	patience = 20 * time.Millisecond
	// earlySyncBytes is how much of a batch may pile up before a sync starts in the background. That writes
	// small files together, which is cheaper than one by one, and empties the disk's own cache.
	earlySyncBytes = 8 << 20
	// fileOverhead is about what a file dirties beside its own bytes: a directory block and inodes.
	fileOverhead = 4 << 10
)

// localBatch writes files under their final names, which no reader knows yet.
type localBatch struct {
	store    local
	flushing chan struct{} // holds a token for each sync in flight
	syncing  sync.Mutex    // one Sync or flushWaiting at a time

	mu       sync.Mutex
	created  int
	volume   *volume    // nil while no file relies on it
	noVolume bool       // the file system cannot be synced as a whole
	open     int        // uploads on volume that have not ended
	waiting  []*os.File // those that ended while the batch was small
	dirty    int64      // bytes written since the last early sync began
	early    bool       // that one is still running
	flushed  []string   // files synced singly, whose names are not durable yet
	err      error      // the first failure to sync; a second try would succeed without the data
}

// volume is a file system that one call can sync.
type volume struct {
	// dir is opened before the files that it covers are written, because
	// syncfs reports the write-back errors that came after that moment.
	dir    *os.File
	device uint64
}

func (s local) NewBatch() Batch {
	return &localBatch{store: s, flushing: make(chan struct{}, parallelSyncs)}
}

func (b *localBatch) Create(ctx context.Context, key string) (Upload, error) {
	path, err := b.store.path(ctx, key)
	if err != nil {
		return nil, err
	}
	// Most files of a large batch need a new directory. A create that fails for want of it would wait for
	// the lock on the parent, which costs more than making one in vain. The create deals with any failure.
	if dir := filepath.Dir(path); len(dir) > len(b.store.root) {
		_ = os.Mkdir(dir, 0o777)
	}
	file, err := b.store.create(path)
	if err != nil {
		return nil, err
	}
	return &localUpload{ctx: ctx, batch: b, file: file, onVolume: b.admit(file)}, nil
}

// admit counts a new, empty file, and reports whether a sync of the volume would cover it.
func (b *localBatch) admit(file *os.File) (onVolume bool) {
	device := deviceOf(file)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.created++
	b.dirty += fileOverhead
	if b.volume == nil && !b.noVolume {
		b.volume = openVolume(b.store.root)
		b.noVolume = b.volume == nil
	}
	if b.volume == nil || b.volume.device != device {
		b.releaseVolume()
		return false
	}
	b.open++
	return true
}

// isLarge reports whether the files on the volume are left to its sync. The caller holds mu.
func (b *localBatch) isLarge() bool { return b.volume != nil && b.created > fewFiles }

// releaseVolume closes it unless a file relies on it, since a failed write never calls Sync. The caller holds mu.
func (b *localBatch) releaseVolume() {
	if b.volume != nil && !b.isLarge() && b.open+len(b.waiting) == 0 {
		b.volume.dir.Close()
		b.volume = nil
	}
}

// finish takes over a file that is complete.
func (b *localBatch) finish(file *os.File, onVolume bool) error {
	if !onVolume {
		b.startFlush(file)
		return nil
	}
	b.mu.Lock()
	b.open--
	isLarge := b.isLarge()
	if !isLarge {
		if b.waiting = append(b.waiting, file); len(b.waiting) == 1 {
			time.AfterFunc(patience, func() {
				b.syncing.Lock()
				defer b.syncing.Unlock()
				b.flushWaiting()
			})
		}
	}
	b.mu.Unlock()
	if isLarge {
		return file.Close()
	}
	return nil
}

// abandon notes that an upload on the volume has ended without a file.
func (b *localBatch) abandon() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.open--
	b.releaseVolume()
}

// flushWaiting starts their fsyncs, unless the batch has become large. The caller holds syncing.
func (b *localBatch) flushWaiting() {
	b.mu.Lock()
	files := b.waiting
	b.waiting = nil
	if b.isLarge() {
		for _, file := range files {
			b.err = cmp.Or(b.err, file.Close())
		}
		files = nil
	}
	b.releaseVolume()
	b.mu.Unlock()
	for _, file := range files {
		b.startFlush(file)
	}
}

// startFlush syncs one file through the descriptor that wrote it, the only
// one that is sure to hear of a failed write-back, and then closes it.
func (b *localBatch) startFlush(file *os.File) {
	b.flushing <- struct{}{}
	flushAndClose := func() {
		err := errors.Join(flush(file), file.Close())
		b.mu.Lock()
		b.flushed = append(b.flushed, file.Name())
		b.err = cmp.Or(b.err, err)
		b.mu.Unlock()
		<-b.flushing
	}
	if runtime.GOOS == "windows" {
		flushAndClose() // an open file could not be deleted
	} else {
		go flushAndClose()
	}
}

// noteDirty counts bytes that were written to a file. Once there are enough it starts a sync,
// so that the disk works while later rows are encoded.
func (b *localBatch) noteDirty(file *os.File, bytes int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.dirty += bytes; b.dirty < earlySyncBytes || b.early {
		return
	}
	sync := func() error { return flush(file) }
	if b.isLarge() {
		sync = b.volume.sync
	}
	select {
	case b.flushing <- struct{}{}:
		b.dirty, b.early = 0, true
		go b.syncEarly(sync)
	default:
	}
}

// syncEarly keeps its error, since the kernel reports each only once. The caller holds a token.
func (b *localBatch) syncEarly(sync func() error) {
	err := sync()
	if errors.Is(err, fs.ErrClosed) { // the file has had its own sync, or is abandoned
		err = nil
	}
	b.mu.Lock()
	b.early, b.err = false, cmp.Or(b.err, err)
	b.mu.Unlock()
	<-b.flushing
}

func (b *localBatch) Sync(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	b.syncing.Lock()
	defer b.syncing.Unlock()
	b.flushWaiting()
	b.mu.Lock()
	if b.isLarge() && b.err == nil {
		b.err = b.volume.sync() // beside an early sync, rather than after it
	}
	created, allEnded := b.created, b.open+len(b.waiting) == 0
	b.mu.Unlock()

	for range parallelSyncs {
		b.flushing <- struct{}{}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for range parallelSyncs {
		<-b.flushing
	}
	if allEnded && b.created == created {
		b.created = 0
		b.releaseVolume()
	}
	if b.err != nil || len(b.flushed) == 0 {
		return b.err
	}
	err := b.store.syncNames(ctx, b.flushed...)
	if ctx.Err() == nil {
		b.flushed, b.err = nil, err
	}
	return err
}

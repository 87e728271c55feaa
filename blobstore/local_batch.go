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
)

const (
	// parallelSyncs bounds the fsync calls in flight, which the file system
	// merges into few journal commits.
	parallelSyncs = 32
	// fewFiles is how many files of a batch get an fsync each. Only a larger
	// batch syncs the whole file system, and so waits for others' dirty pages.
	fewFiles = 32
	// writeBackBytes is how much of a file may pile up before the disk is told to start on it.
	writeBackBytes = 1 << 20
	// earlySyncBytes is the same for the small files of a batch together. Telling
	// the disk about each would cost more than writing it, and keep neighbours from merging.
	earlySyncBytes = 16 << 20
	// fileOverhead is about what a file dirties beside its own bytes: a directory block and inodes.
	fileOverhead = 4 << 10
)

// localBatch writes files under their final names, which no reader knows yet.
type localBatch struct {
	store    local
	flushing chan struct{} // holds a token for each sync in flight
	syncing  sync.Mutex    // one Sync at a time

	mu      sync.Mutex
	created int
	volume  *volume  // syncs the files past the first few; nil if there are none or it cannot
	open    int      // uploads that rely on volume and have not ended
	dirty   int64    // bytes left to volume since its last sync began
	early   bool     // a sync of volume is running in the background
	flushed []string // files synced singly, whose names are not durable yet
	err     error    // the first failure to sync; a second try would succeed without the data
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
	return &localUpload{ctx: ctx, batch: b, file: file, bulk: b.admit(file)}, nil
}

// admit reports whether a new, empty file is left to the sync of the whole volume.
func (b *localBatch) admit(file *os.File) bool {
	device := deviceOf(file)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.created++; b.created == fewFiles+1 && b.volume == nil {
		b.volume = openVolume(b.store.root)
	}
	if b.volume == nil || b.volume.device != device {
		return false
	}
	b.open++
	return true
}

// flushAndClose syncs one file through the descriptor that wrote it, the only
// one that is sure to hear of a failed write-back. The caller holds a token.
func (b *localBatch) flushAndClose(file *os.File) {
	err := errors.Join(flush(file), file.Close())
	b.mu.Lock()
	b.flushed = append(b.flushed, file.Name())
	b.err = cmp.Or(b.err, err)
	b.mu.Unlock()
	<-b.flushing
}

// release ends an upload that relies on the volume. Once enough is dirty it
// starts a sync, so that the disk works while later files are encoded.
func (b *localBatch) release(dirty int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.open--
	if b.dirty += dirty; b.dirty < earlySyncBytes || b.early {
		return
	}
	select {
	case b.flushing <- struct{}{}:
		b.dirty, b.early = 0, true
		go b.syncEarly(b.volume)
	default:
	}
}

// syncEarly keeps its error, since the kernel reports each only once. The caller holds a token.
func (b *localBatch) syncEarly(v *volume) {
	err := v.sync()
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
	for range parallelSyncs {
		b.flushing <- struct{}{}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for range parallelSyncs {
		<-b.flushing
	}
	if b.volume != nil && b.err == nil {
		b.err = b.volume.sync()
	}
	if b.volume != nil && b.open == 0 {
		b.volume.dir.Close()
		b.volume, b.created = nil, 0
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

// volume is a file system that one call can sync.
type volume struct {
	// dir is opened before the files that it covers are written, because
	// syncfs reports the write-back errors that came after that moment.
	dir    *os.File
	device uint64
}

type localUpload struct {
	ctx   context.Context
	batch *localBatch
	file  *os.File // nil once ended
	bulk  bool     // the batch's volume syncs it
	err   error

	size, started int64 // bytes written, and those whose write-back has begun
}

func (u *localUpload) Write(p []byte) (int, error) {
	if err := u.check(); err != nil {
		return 0, err
	}
	var n int
	n, u.err = u.file.Write(p)
	u.size += int64(n)
	// Whole blocks only: a write to a page that is under write-back may have to wait.
	if end := u.size - u.size%writeBackBytes; end > u.started {
		startWriteBack(u.file, u.started, end-u.started)
		u.started = end
	}
	return n, u.err
}

func (u *localUpload) check() error {
	if u.file == nil {
		return fs.ErrClosed
	}
	if u.err != nil {
		return u.err
	}
	return u.ctx.Err()
}

func (u *localUpload) Close() error {
	if err := u.check(); err != nil {
		u.Abort()
		return err
	}
	file := u.file
	if u.bulk {
		if err := file.Close(); err != nil {
			u.Abort()
			return err
		}
		u.end()
		return nil
	}
	u.end()
	u.batch.flushing <- struct{}{}
	if runtime.GOOS == "windows" {
		u.batch.flushAndClose(file) // an open file could not be deleted
	} else {
		go u.batch.flushAndClose(file)
	}
	return nil
}

func (u *localUpload) Abort() {
	if u.file == nil {
		return
	}
	u.file.Close()
	_ = os.Remove(u.file.Name()) // what stays is an orphan, which a vacuum removes
	u.end()
}

func (u *localUpload) end() {
	u.file = nil
	if u.bulk {
		u.batch.release(u.size - u.started + fileOverhead)
	}
}

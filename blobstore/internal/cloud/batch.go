package cloud

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/internal/storage/winddown"
)

const (
	// uploadDescriptors bounds the connections and temporary files of the running uploads to one bucket.
	// The budget bounds their memory.
	uploadDescriptors = 64
	// spoolAbove is the size past which an object waits in a temporary file.
	// The SDKs would hold 16 MiB or more for each open upload.
	spoolAbove = 256 << 10
)

// batch collects each object locally and sends it, in the background, once it is closed.
type batch struct {
	store store

	mu      sync.Mutex
	running map[chan struct{}]bool
	err     error // the first failed upload
	// A batch has no Close, so it has a pipeline only while it has uploads that are open or running.
	pipeline *memory.Pipeline
	uploads  int
}

func (s store) NewBatch() blobstore.Batch {
	return &batch{store: s, running: map[chan struct{}]bool{}}
}

func (b *batch) Create(ctx context.Context, key string) (blobstore.Upload, error) {
	if err := b.store.do(ctx, "write", key, func(string) error { return nil }); err != nil {
		return nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err != nil {
		return nil, b.err
	}
	if b.uploads == 0 {
		b.pipeline = memory.From(ctx).Pipeline()
	}
	b.uploads++
	return &upload{ctx: ctx, batch: b, pipeline: b.pipeline, key: key}, nil
}

// forget is called once for each upload, when it has been sent or given up.
func (b *batch) forget() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.uploads--
	if b.uploads == 0 {
		b.pipeline.Close()
	}
}

func (b *batch) Sync(ctx context.Context) error {
	b.mu.Lock()
	running := slices.Collect(maps.Keys(b.running))
	b.mu.Unlock()
	for _, done := range running {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return cmp.Or(b.err, ctx.Err())
}

// send starts the upload as soon as there are memory and connections for it.
func (b *batch) send(u *upload) error {
	s := b.store
	cost := s.provider.PutCost(u.size)
	size, descriptors := int64(cap(u.data))+cost.Memory, cost.Connections
	if u.spool != nil {
		descriptors++
	}
	err := u.pipeline.Acquire(u.ctx, size)
	if err == nil {
		u.held = size
		err = s.uploads.Acquire(u.ctx, descriptors)
	}
	if err != nil {
		u.discard()
		return err
	}
	done := make(chan struct{})
	s.sending.Store(s.prefix+u.key, done)
	b.mu.Lock()
	b.running[done] = true
	b.mu.Unlock()
	go func() {
		ctx, cancel := winddown.After(u.ctx, cancelGrace)
		defer cancel()
		err := s.put(ctx, u.key, u.body(), Condition{})
		u.discard()
		s.uploads.Release(descriptors)
		b.mu.Lock()
		b.err = cmp.Or(b.err, err)
		delete(b.running, done)
		b.mu.Unlock()
		s.sending.Delete(s.prefix + u.key)
		close(done)
	}()
	return nil
}

type upload struct {
	ctx      context.Context
	batch    *batch
	pipeline *memory.Pipeline
	held     int64 // of pipeline
	key      string
	size     int64
	data     []byte           // the object, while it is small
	spool    *memory.TempFile // the object, after that
	ended    bool
	err      error
}

func (u *upload) check() error {
	if u.ended {
		return fs.ErrClosed
	}
	return cmp.Or(u.err, u.ctx.Err())
}

func (u *upload) Write(p []byte) (int, error) {
	if err := u.check(); err != nil {
		return 0, err
	}
	u.size += int64(len(p))
	if u.size <= spoolAbove {
		u.data = append(u.data, p...)
	} else if u.err = u.writeSpool(p); u.err != nil {
		return 0, u.err
	}
	return len(p), nil
}

func (u *upload) writeSpool(p []byte) (err error) {
	if u.spool == nil {
		if u.spool, err = memory.NewTempFile(""); err != nil {
			return err
		}
		_, err = u.spool.Write(u.data)
		u.data = nil
		if err != nil {
			return err
		}
	}
	_, err = u.spool.Write(p)
	return err
}

func (u *upload) body() *io.SectionReader {
	if u.spool == nil {
		return sectionOf(u.data)
	}
	return io.NewSectionReader(u.spool, 0, u.size)
}

func (u *upload) Close() error {
	if err := u.check(); err != nil {
		u.Abort()
		return err
	}
	u.ended = true
	return u.batch.send(u)
}

func (u *upload) Abort() {
	if !u.ended {
		u.ended = true
		u.discard()
	}
}

func (u *upload) discard() {
	u.data = nil
	_ = u.spool.Close()
	u.pipeline.Release(u.held)
	u.batch.forget()
}

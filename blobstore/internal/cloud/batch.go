package cloud

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/internal/memory"
)

const (
	// uploadDescriptors bounds the connections and temporary files of the running uploads to one bucket.
	// The budget bounds their memory.
	uploadDescriptors = 64
	// spoolAbove is the size past which an object waits in a temporary file.
	// The SDKs would hold 16 MiB or more for each open upload.
	spoolAbove = 256 << 10
)

// batch collects each object locally and sends it, in the background, once it is closed or has filled a part.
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

// send starts what is left of the upload as soon as there are memory and connections for it.
func (b *batch) send(u *upload) error {
	s := b.store
	last, err := u.takePart()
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
		err := u.finish(last)
		u.discard()
		b.mu.Lock()
		b.err = cmp.Or(b.err, err)
		delete(b.running, done)
		b.mu.Unlock()
		s.sending.Delete(s.prefix + u.key)
		close(done)
	}()
	return nil
}

package cloud

import (
	"cmp"
	"context"
	"io"
	"io/fs"

	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/internal/storage/winddown"
)

// upload is an object of a batch.
type upload struct {
	ctx      context.Context
	batch    *batch
	pipeline *memory.Pipeline
	key      string
	ended    bool
	err      error

	// The bytes that wait to be sent are in data while they are few, and then in spool.
	waiting int64
	data    []byte
	spool   *memory.TempFile

	stream *partStream // nil until a part has gone
	parts  int         // that have gone
}

func (u *upload) check() error {
	if u.ended {
		return fs.ErrClosed
	}
	return cmp.Or(u.err, u.ctx.Err())
}

func (u *upload) Write(p []byte) (written int, err error) {
	provider, inParts := u.batch.store.provider.(PartsProvider)
	for err = u.check(); err == nil && written < len(p); err = u.err {
		size := int64(len(p) - written)
		if inParts {
			size = min(size, partSize(u.parts+1)-u.waiting)
		}
		if size == 0 {
			u.err = u.sendPart(provider)
		} else if u.err = u.keep(p[written:][:size]); u.err == nil {
			written += int(size)
		}
	}
	return written, err
}

// keep adds to the bytes that wait.
func (u *upload) keep(p []byte) (err error) {
	u.waiting += int64(len(p))
	if u.waiting <= spoolAbove {
		u.data = append(u.data, p...)
		return nil
	}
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

// takePart returns the bytes that wait, as soon as there are memory and a connection to send them.
func (u *upload) takePart() (part, error) {
	s, spool := u.batch.store, u.spool
	body, descriptors := sectionOf(u.data), int64(1)
	if spool != nil {
		body, descriptors = io.NewSectionReader(spool, 0, u.waiting), 2
	}
	size := int64(cap(u.data)) + s.provider.PutMemory(u.waiting)
	if err := u.pipeline.Acquire(u.ctx, size); err != nil {
		return part{}, err
	}
	if err := s.uploads.Acquire(u.ctx, descriptors); err != nil {
		u.pipeline.Release(size)
		return part{}, err
	}
	u.waiting, u.data, u.spool = 0, nil, nil
	return part{body: body, release: func() {
		_ = spool.Close()
		s.uploads.Release(descriptors)
		u.pipeline.Release(size)
	}}, nil
}

func (u *upload) sendPart(provider PartsProvider) error {
	next, err := u.takePart()
	if err != nil {
		return err
	}
	if u.stream == nil {
		u.stream = u.batch.store.newPartStream(u.ctx, provider, u.key)
	}
	u.parts++
	return u.stream.add(next)
}

// finish sends the last part, which may be the whole object, and waits until the store has it all.
func (u *upload) finish(last part) error {
	if u.stream != nil {
		last.isLast = true
		return u.stream.add(last)
	}
	defer last.release()
	ctx, cancel := winddown.After(u.ctx, cancelGrace)
	defer cancel()
	return u.batch.store.put(ctx, u.key, last.body, Condition{})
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
	if u.stream != nil {
		u.stream.stop()
	}
	u.batch.forget()
}

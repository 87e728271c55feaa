package cloud

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"

	"golang.org/x/sync/errgroup"

	"github.com/skeplake/skep/internal/storage/winddown"
)

const (
	parallelParts = 8
	// RequestMemory is for the buffers through which a body is hashed and sent, if the SDK makes no copy of it.
	RequestMemory = 64 << 10
)

// PartsProvider is a [Provider] whose cloud takes a large object in parts, several at a time.
type PartsProvider interface {
	// BeginParts makes one try to start an upload.
	BeginParts(ctx context.Context, key string) (Multipart, error)
}

// Multipart is an upload in parts. Its methods do their own retrying, so that it need not start again from its first byte.
type Multipart interface {
	// Send stores a part. They are numbered from 1, and sent concurrently.
	Send(ctx context.Context, number int, body *io.SectionReader) error
	// Complete makes the object of all parts, which are so many.
	Complete(ctx context.Context, count int) error
	// Abort discards the parts, even if ctx has ended.
	Abort(ctx context.Context)
}

// partSize is the size of a part that is not the last. Some stores want all alike, so it grows only
// where S3's limit of 10,000 parts comes near.
func partSize(number int) int64 {
	if number > 9000 {
		return 4000 << 20 // the most that Azure takes
	}
	return 8 << 20
}

type part struct {
	body    *io.SectionReader
	isLast  bool
	release func() // called once body is no longer needed; may be nil
}

func partsOf(body *io.SectionReader) iter.Seq[part] {
	return func(yield func(part) bool) {
		for number, offset := 1, int64(0); offset < body.Size(); number++ {
			size := min(partSize(number), body.Size()-offset)
			if !yield(part{body: io.NewSectionReader(body, offset, size), isLast: offset+size == body.Size()}) {
				return
			}
			offset += size
		}
	}
}

var errUnfinished = errors.New("the upload was given up before its end")

// putParts stores the parts as one object if they go on to the last, and otherwise nothing.
func (s store) putParts(ctx context.Context, provider PartsProvider, key string, parts iter.Seq[part]) error {
	var upload Multipart
	err := s.policy.Retry(ctx, s.provider.Explain, func() (err error) {
		upload, err = provider.BeginParts(ctx, key)
		return err
	})
	if err != nil {
		return err
	}
	sends, sending := errgroup.WithContext(ctx)
	sends.SetLimit(parallelParts)
	count, isWhole := 0, false
	for p := range parts {
		count++
		number := count
		isWhole = p.isLast
		sends.Go(func() error {
			if p.release != nil {
				defer p.release()
			}
			return upload.Send(sending, number, p.body)
		})
		if isWhole || sending.Err() != nil {
			break
		}
	}
	if err = sends.Wait(); err == nil && !isWhole {
		err = cmp.Or(ctx.Err(), errUnfinished)
	}
	if err == nil {
		err = upload.Complete(ctx, count)
	}
	if err != nil {
		upload.Abort(ctx)
	}
	return err
}

// partStream sends the parts of an object while later ones are still being written.
type partStream struct {
	parts  chan part
	cancel context.CancelFunc
	ended  chan struct{}
	err    error // set before ended is closed
}

func (s store) newPartStream(ctx context.Context, provider PartsProvider, key string) *partStream {
	writing, cancel := context.WithCancel(ctx)
	p := &partStream{parts: make(chan part), cancel: cancel, ended: make(chan struct{})}
	arrivals := func(yield func(part) bool) {
		for more := true; more; {
			select {
			case next := <-p.parts:
				more = yield(next)
			case <-writing.Done():
				more = false
			}
		}
	}
	go func() {
		defer close(p.ended)
		ctx, cancel := winddown.After(writing, cancelGrace)
		defer cancel()
		p.err = s.do(ctx, "write", key, func(key string) error { return s.putParts(ctx, provider, key, arrivals) })
		if errors.Is(p.err, errUnfinished) {
			p.err = writing.Err()
		}
	}()
	return p
}

// add waits until the next part can be sent. After the last, it waits for the object.
func (p *partStream) add(next part) error {
	select {
	case p.parts <- next:
		if !next.isLast {
			return nil
		}
	case <-p.ended:
		if next.release != nil {
			next.release()
		}
	}
	<-p.ended
	return p.err
}

// stop discards the parts, unless they have become the object.
func (p *partStream) stop() {
	p.cancel()
	<-p.ended
}

// FromStart gives each try a reader of its own, since the transport may still be reading that of the last.
func FromStart(body *io.SectionReader) *io.SectionReader {
	return io.NewSectionReader(body, 0, body.Size())
}

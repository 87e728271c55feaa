package cloud

import (
	"context"
	"io"

	"golang.org/x/sync/errgroup"
)

const (
	// partSize is also the most that goes in one request, unless the put has a condition.
	partSize = 8 << 20
	// maxParts is S3's limit. Parts grow to stay within it.
	maxParts      = 10_000
	parallelParts = 8
	// requestMemory is for the buffers through which one request's body is hashed and sent.
	requestMemory = 64 << 10
)

// Parts cuts the body of a put into the sections that go in a request each. A put with a condition stays whole:
// S3's imitators may ignore it otherwise, and on Azure writers that race would discard each other's blocks.
func Parts(body *io.SectionReader, when Condition) []*io.SectionReader {
	if body.Size() <= partSize || when != (Condition{}) {
		return []*io.SectionReader{body}
	}
	var parts []*io.SectionReader
	size := max(partSize, (body.Size()+maxParts-1)/maxParts)
	for offset := int64(0); offset < body.Size(); offset += size {
		parts = append(parts, io.NewSectionReader(body, offset, min(size, body.Size()-offset)))
	}
	return parts
}

// SendParts calls send for each of so many parts, several at a time, until one fails.
func SendParts(ctx context.Context, count int, send func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelParts)
	for i := range count {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return send(ctx, i)
		})
	}
	return group.Wait()
}

// PartsCost is the cost of a put that sends its [Parts] straight from its body.
func PartsCost(size int64) Cost {
	requests := min(max((size+partSize-1)/partSize, 1), parallelParts)
	return Cost{Memory: requests * requestMemory, Connections: requests}
}

// FromStart gives each try a reader of its own, since the transport may still be reading that of the last.
func FromStart(body *io.SectionReader) *io.SectionReader {
	return io.NewSectionReader(body, 0, body.Size())
}

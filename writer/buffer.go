package writer

import (
	"slices"

	"github.com/skeplake/skep/internal/data/flat"
)

// buffer keeps the blocks, and hands out each partition's segments.
type buffer struct {
	blocks []*block
	// bytes is the size of the blocks that still have a segment to hand out.
	bytes int
}

// add gives each segment of a block to its owner, which is an index into partitions.
func (b *buffer) add(blk *block, owners []int32, partitions []*partition) {
	if b.bytes == 0 {
		b.blocks = nil
	}
	b.blocks = append(b.blocks, blk)
	b.bytes += blk.bytes
	for i, owner := range owners {
		p, l := partitions[owner], &blk.links[i]
		l.previous, p.lastSegment = p.lastSegment, linkRef{int32(len(b.blocks)), int32(i)}
		added := amount{rows: int(l.to - l.from), bytes: int(l.bytes)}
		p.waiting.add(added)
		p.inBlocks.add(added)
	}
}

// take returns a partition's segments, oldest first, in the memory of into.
// Pass them to [releaseSegments] once they have been read.
func (b *buffer) take(p *partition, into []segment) []segment {
	segments := into[:0]
	for p.lastSegment.block != 0 {
		blk := b.blocks[p.lastSegment.block-1]
		l := &blk.links[p.lastSegment.index]
		flat.Prefetch(blk.links[p.lastSegment.index:]) // for the partitions that come next
		segments = append(segments, segment{block: blk, from: l.from, to: l.to, bytes: l.bytes, number: p.lastSegment.index})
		p.lastSegment = l.previous
		blk.untaken -= int(l.to - l.from)
		if blk.untaken == 0 {
			b.bytes -= blk.bytes
		}
	}
	slices.Reverse(segments)
	p.inBlocks = amount{}
	return segments
}

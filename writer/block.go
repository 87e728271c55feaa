package writer

import (
	"slices"
	"sync/atomic"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/flat"
)

// block is a batch, sorted by partition. It costs the same however many
// partitions there are, where a buffer for each partition would not.
type block struct {
	// The vectors of a leaf in a list or a map have a string for each segment. The others have an item for each row.
	vectors []flat.Vector
	links   []link // one for each segment
	lease   lease
	bytes   int

	untaken int          // rows that no task has yet
	unread  atomic.Int64 // rows that no task has finished with
}

// link is a segment as its block records it. It is in the arena, and so has no pointer.
type link struct {
	from, to, bytes int32
	previous        linkRef // the partition's segment before this one
}

// linkRef names a link. Blocks count from 1, so the zero value is none.
type linkRef struct{ block, index int32 }

// segment is one partition's rows in a block.
type segment struct {
	block           *block
	from, to, bytes int32
	number          int32 // among the block's
}

func (s *segment) amount() amount { return amount{rows: int(s.to - s.from), bytes: int(s.bytes)} }

// join appends vector number index of some segments to v.
func join(v *flat.Vector, segments []segment, index int) {
	// Short segments lie far apart, and copying them one by one would wait for each in turn.
	// What follows a segment is the next partition's, and so is wanted soon as well.
	for _, s := range segments {
		src := &s.block.vectors[index]
		if len(src.Valid) > 0 {
			flat.Prefetch(src.Valid[s.from:])
		}
		if src.Width == 0 {
			flat.Prefetch(src.Offsets[s.from:])
		}
	}
	rows, bytes := 0, 0
	for _, s := range segments {
		rows += int(s.to - s.from)
		data := s.block.vectors[index].Bytes(int(s.from), int(s.to))
		flat.Prefetch(data[:cap(data)])
		bytes += len(data)
	}
	v.Reserve(rows, bytes)
	for _, s := range segments {
		v.Append(&s.block.vectors[index], int(s.from), int(s.to))
	}
}

// joinCoded is [join] for text that has a codebook. It empties v first, and gives it codes if all segments have those.
func joinCoded(v *flat.Vector, segments []segment, index int, codebook *flat.Vector) (coded bool) {
	hasCodes := func(s segment) bool { return s.block.vectors[index].Width == codeWidth }
	v.Reset(0)
	switch {
	case !slices.ContainsFunc(segments, hasCodes):
		join(v, segments, index)
		return false
	case !slices.ContainsFunc(segments, func(s segment) bool { return !hasCodes(s) }):
		v.Reset(codeWidth)
		join(v, segments, index)
		return true
	}
	var text flat.Vector
	for _, s := range segments {
		src, from, to := &s.block.vectors[index], int(s.from), int(s.to)
		if hasCodes(s) {
			text.Pick(codebook, column.Reinterpret[int32](src.Bytes(from, to)))
			picked := text
			if len(src.Valid) > 0 {
				picked.Valid = src.Valid[from:to]
			}
			src, from, to = &picked, 0, to-from
		}
		v.Append(src, from, to)
	}
	return false
}

// joinRepeated is [join] for the vector of a leaf in a list or a map.
func joinRepeated(v *flat.Vector, segments []segment, index int) {
	bytes := 0
	for _, s := range segments {
		data := s.block.vectors[index].At(int(s.number))
		flat.Prefetch(data[:cap(data)])
		bytes += len(data)
	}
	v.Reserve(len(segments), bytes)
	for _, s := range segments {
		v.Append(&s.block.vectors[index], int(s.number), int(s.number)+1)
	}
}

// releaseSegments notes that some segments have been read, and frees the blocks that have no other rows.
func releaseSegments(segments []segment, a *arena) {
	for _, s := range segments {
		if b := s.block; b.unread.Add(int64(s.from-s.to)) == 0 {
			a.free(b.lease)
			b.vectors, b.links, b.lease = nil, nil, lease{}
		}
	}
}

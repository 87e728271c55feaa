package writer

import (
	"fmt"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/flat"
	"github.com/skeplake/skep/internal/data/types"
)

// sorter makes a block of one piece at a time. Several work side by side.
type sorter struct {
	schema    *schema
	limits    *limits
	arena     *arena
	codebooks []*codebook
	shredder  flat.Shredder
	router    *router

	// The batch at hand.
	ends, owners  []int32 // of each segment: the row before which it ends, and its partition
	counts, order []int32
	vectors       []flat.Vector // with codes in place of text, where that has some
	originals     []int         // of each vector: itself, or an earlier one that is the same

	counted meter
}

func newSorter(s *schema, l *limits, a *arena, codebooks []*codebook) *sorter {
	return &sorter{
		schema: s, limits: l, arena: a, codebooks: codebooks, router: newRouter(s.keyFields),
		originals: make([]int, len(s.widths)), counted: meter{account: a.account},
	}
}

// begin takes back the memory of the last batch.
func (s *sorter) begin() {
	s.shredder.Vectors = s.shredder.Vectors[:0]
	s.shredder.Scratch.Reset(4 * s.limits.blockBytes)
}

// shred returns the vectors of a piece's data columns and of its partition columns. They last until [sorter.rest].
func (s *sorter) shred(p *piece) (data, keys []flat.Vector, err error) {
	s.begin()
	if keys, err = s.shredColumns(s.schema.keyFields, p.keys, p); err != nil {
		return nil, nil, err
	}
	data, err = s.shredColumns(s.schema.dataFields, p.data, p)
	return data, keys, err
}

func (s *sorter) shredColumns(fields []types.Field, arrays []arrow.Array, p *piece) ([]flat.Vector, error) {
	first := len(s.shredder.Vectors)
	for i, arr := range arrays {
		if err := s.shredder.Shred(&fields[i], arr, p.from, p.from+p.rows); err != nil {
			return nil, fmt.Errorf("column %w", err)
		}
	}
	return s.shredder.Vectors[first:], nil
}

// rest lets go of the caller's batch, so that it can be collected, and puts the memory that s keeps on the account.
func (s *sorter) rest() {
	clear(s.shredder.Vectors)
	clear(s.vectors)
	s.counted.set(s.shredder.Scratch.Footprint() + s.router.footprint() + 4*(cap(s.order)+cap(s.counts)))
}

// sortIntoBlock uses up to that many cores. The batch's ids are below partitions.
// The block's segments belong to s.owners.
func (s *sorter) sortIntoBlock(rows *batch, partitions, cores int) (*block, error) {
	rows = s.withCodes(*rows, cores)
	var order []int32
	if !s.findSegments(rows.ids) {
		s.sort(rows.ids, partitions)
		order = s.order
	}
	s.findOriginals(rows.vectors)
	blk, err := s.newBlock(rows, order)
	if err != nil {
		return nil, err
	}
	if order != nil || rows.source == nil {
		forEach(len(blk.vectors), cores, func(i int) { s.fill(blk, rows, order, i) })
	}
	s.measure(blk)
	return blk, nil
}

// withCodes returns the batch with codes in place of the text that has a codebook.
func (s *sorter) withCodes(rows batch, cores int) *batch {
	s.vectors = append(s.vectors[:0], rows.vectors...)
	var open []int
	for i, book := range s.codebooks {
		if book != nil && !book.closed.Load() {
			open = append(open, i)
			codes := s.shredder.Scratch.Bytes(codeWidth * rows.rows)
			s.vectors[i] = flat.Vector{Rows: rows.rows, Width: codeWidth, Valid: rows.vectors[i].Valid, Data: codes}
		}
	}
	forEach(len(open), cores, func(k int) {
		if i := open[k]; !s.code(&rows, i, column.Reinterpret[int32](s.vectors[i].Data)) {
			s.vectors[i] = rows.vectors[i]
		}
	})
	rows.vectors = s.vectors
	return &rows
}

// code stores the codes of vector number i, and reports whether it could.
func (s *sorter) code(rows *batch, i int, codes []int32) bool {
	if rows.arrays != nil {
		if positions, dictionary, ok := column.PositionsOf(rows.arrays[s.schema.columnOf[i]]); ok {
			return s.codebooks[i].translate(dictionary, positions[rows.from:], rows.vectors[i].Valid, codes)
		}
	}
	return s.codebooks[i].code(&rows.vectors[i], codes)
}

// findOriginals fills s.originals. The leaves in one list mostly have the same levels, which a block keeps once.
func (s *sorter) findOriginals(vectors []flat.Vector) {
	repeated := s.schema.repeated
	for i := range vectors {
		s.originals[i] = i
		for k := max(i-flat.MaxVectors, 0); k < i && repeated[i]; k++ {
			if repeated[k] && vectors[k].IsSame(&vectors[i]) {
				s.originals[i] = s.originals[k]
			}
		}
	}
}

func (s *sorter) endSegment(partition, row int32) {
	s.ends, s.owners = append(s.ends, row), append(s.owners, partition)
}

// findSegments fills s.ends if the rows already come in segments so long that sorting would not pay.
func (s *sorter) findSegments(ids []int32) bool {
	const longSegment = 256
	s.ends, s.owners = s.ends[:0], s.owners[:0]
	current := ids[0]
	for i, id := range ids {
		if id != current {
			if len(s.ends) > len(ids)/longSegment {
				return false
			}
			s.endSegment(current, int32(i))
			current = id
		}
	}
	s.endSegment(current, int32(len(ids)))
	return true
}

// sort is a stable counting sort. It fills s.order and s.ends.
func (s *sorter) sort(ids []int32, partitions int) {
	counts, order := flat.Resize(s.counts, partitions), flat.Resize(s.order, len(ids))
	clear(counts)
	for _, id := range ids {
		counts[id]++
	}
	s.ends, s.owners = s.ends[:0], s.owners[:0]
	var next int32
	for id, count := range counts {
		if count > 0 {
			counts[id] = next
			next += count
			s.endSegment(int32(id), next)
		}
	}
	for row, id := range ids {
		order[counts[id]] = int32(row)
		counts[id]++
	}
	s.counts, s.order = counts, order
}

// newBlock has room for the rows in an order, which is nil for their own. It points to rows that keep theirs, if it may.
func (s *sorter) newBlock(rows *batch, order []int32) (_ *block, err error) {
	blk := &block{vectors: make([]flat.Vector, len(rows.vectors)), untaken: rows.rows}
	blk.lease = s.arena.newLease(len(blk.vectors) * int(unsafe.Sizeof(flat.Vector{})))
	blk.unread.Store(int64(rows.rows))
	alloc := func(size int) []byte {
		memory, failure := s.arena.alloc(&blk.lease, forBlocks, size)
		if failure != nil {
			memory, err = make([]byte, size), failure
		}
		return memory
	}
	inPlace := order == nil && rows.source != nil
	if inPlace {
		s.arena.pin(&blk.lease, rows.source)
	}
	for i := range blk.vectors {
		switch src := &rows.vectors[i]; {
		case s.originals[i] != i:
			blk.vectors[i] = blk.vectors[s.originals[i]]
		case inPlace && s.schema.repeated[i]:
			blk.vectors[i] = s.shredder.Scratch.Detach(src.Groups(s.ends, alloc), alloc)
		case inPlace:
			blk.vectors[i] = s.shredder.Scratch.Detach(*src, alloc)
		case s.schema.repeated[i]:
			blk.vectors[i] = flat.LikeGroups(src, len(s.ends), alloc)
		default:
			blk.vectors[i] = flat.Like(src, alloc)
		}
	}
	blk.links = column.Reinterpret[link](alloc(len(s.ends) * int(unsafe.Sizeof(link{}))))
	return blk, err
}

// fill copies vector number i.
func (s *sorter) fill(blk *block, rows *batch, order []int32, i int) {
	switch {
	case s.originals[i] != i:
	case s.schema.repeated[i]:
		blk.vectors[i].GatherGroups(&rows.vectors[i], order, s.ends)
	case order == nil:
		blk.vectors[i].Append(&rows.vectors[i], 0, rows.rows)
	default:
		blk.vectors[i].Gather(&rows.vectors[i], order)
	}
}

// measure gives the block's links their rows and sizes. A code counts as its text, which it may become again.
func (s *sorter) measure(blk *block) {
	type codedText struct {
		codes []int32
		text  *flat.Vector
	}
	var coded []codedText
	rowBytes := 0
	var rowEnds, segmentEnds [][]int32 // of strings
	for i := range blk.vectors {
		v := &blk.vectors[i]
		if s.schema.repeated[i] {
			segmentEnds = append(segmentEnds, v.Offsets)
			continue
		}
		rowBytes += flat.SlotBytes(v.Width)
		if v.Width == 0 {
			rowEnds = append(rowEnds, v.Offsets)
		} else if book := s.codebooks[i]; book != nil {
			coded = append(coded, codedText{column.Reinterpret[int32](v.Data), book.text()})
		}
	}
	var from int32
	for i, end := range s.ends {
		bytes := int(end-from) * rowBytes
		for _, offsets := range rowEnds {
			bytes += int(offsets[end] - offsets[from])
		}
		for _, offsets := range segmentEnds {
			bytes += int(offsets[i+1] - offsets[i])
		}
		for _, c := range coded {
			bytes += c.text.SizeOf(c.codes[from:end])
		}
		blk.links[i] = link{from: from, to: end, bytes: int32(bytes)}
		blk.bytes += bytes
		from = end
	}
}

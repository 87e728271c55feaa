package writer

import (
	"math"
	"slices"

	"github.com/skeplake/skep/internal/format/parquet/encode"
)

// This file decides when rows move on: from blocks to fragments, to the spill file and to row groups.

// store adds a block to the buffer, and starts writing the row groups that are due. owners has each segment's partition.
func (w *Writer) store(blk *block, owners []int32) error {
	w.buffer.add(blk, owners, w.partitions)
	w.blocks++
	if w.grouped {
		if err := w.finishPassed(int(slices.Max(owners))); err != nil {
			return err
		}
	}
	for _, owner := range owners {
		p := w.partitions[owner]
		p.latestBlock = w.blocks
		if !p.wasLarge && p.waiting.reaches(w.limits.smallGroupBytes) {
			p.wasLarge, w.large = true, append(w.large, p)
		}
		if p.waiting.reaches(w.limits.groupBytes) && w.keepOpen(p) {
			if err := w.flush(p, false); err != nil {
				return err
			}
		}
	}
	if err := w.flushLeft(); err != nil {
		return err
	}
	return w.flushEarly(earlyPace * blk.bytes)
}

// flushLeft writes the rows of the large partitions that the newest block has none of. Input that is in key order will
// not come back to them. If it does, the harm is one row group of less than the full size, since each has one chance.
func (w *Writer) flushLeft() error {
	remaining := w.large[:0]
	for _, p := range w.large {
		if p.latestBlock == w.blocks {
			remaining = append(remaining, p)
		} else if p.waiting.rows > 0 && w.keepOpen(p) {
			if err := w.flush(p, false); err != nil {
				return err
			}
		}
	}
	w.large = remaining
	return nil
}

// planEarly picks small row groups to write once much is waiting, or the disk would idle until the end.
// Twice as much must wait before the next time, so the row groups of a long write soon have their full size.
func (w *Writer) planEarly() {
	if len(w.early) > 0 || w.arena.inUse() < w.earlyBytes {
		return
	}
	for _, p := range w.partitions {
		if p.waiting.reaches(w.limits.smallGroupBytes) && w.keepOpen(p) {
			w.early = append(w.early, p)
		}
	}
	if len(w.early) > 0 {
		w.earlyBytes = min(w.earlyBytes, math.MaxInt/2) * 2
	}
}

// earlyPace is how many bytes of early row groups are written for each byte that arrives.
// All at once, they would outrun the disk and leave the cores idle.
const earlyPace = 3

// flushEarly writes the next of those row groups, up to about so many bytes.
func (w *Writer) flushEarly(bytes int) error {
	for ; bytes > 0 && len(w.early) > 0; w.early = w.early[1:] {
		if p := w.early[0]; p.waiting.reaches(w.limits.smallGroupBytes) {
			bytes -= p.waiting.bytes
			if err := w.flush(p, false); err != nil {
				return err
			}
		}
	}
	return nil
}

// keepOpen reports whether a partition's file may stay open between row groups.
func (w *Writer) keepOpen(p *partition) bool {
	if !p.keptOpen && w.openFiles < w.limits.openFiles {
		p.keptOpen = true
		w.openFiles++
	}
	return p.keptOpen
}

// finishPassed writes out the partitions before the current one, since rows come grouped.
func (w *Writer) finishPassed(current int) error {
	for ; w.passed < current; w.passed++ {
		p := w.partitions[w.passed]
		if p.keptOpen {
			p.keptOpen = false
			w.openFiles--
		}
		if err := w.flush(p, true); err != nil {
			return err
		}
	}
	return nil
}

// makeRoom sweeps the blocks into memory if that pays, or into the spill file if the budget has no room for more bytes.
func (w *Writer) makeRoom(bytes int) error {
	arena, partitionBytes := w.arena, len(w.partitions)*w.limits.partitionBytes
	w.overhead.set(w.limits.workerBytes + partitionBytes + footprint(w.intake.joined.vectors))
	defer arena.trim()
	// Packing encodes some columns twice, and would free nothing that the caller holds.
	if !w.held && w.canFillPages() && arena.fits(w.buffer.bytes+bytes) {
		w.planEarly()
		return w.sweep(toMemory)
	}
	// A spill takes time for each partition, so rows get some room even if the partitions
	// or a reader's smallest batches use up the budget.
	if arena.fits(bytes) || arena.inUse()+bytes < max(partitionBytes/4, w.limits.minSpill) {
		return nil
	}
	if err := w.output.wait(); err != nil || arena.fits(bytes) {
		return err
	}
	return w.sweep(toSpill)
}

// canFillPages reports whether a sweep would shrink most of what the blocks hold.
func (w *Writer) canFillPages() bool {
	if w.buffer.bytes < w.limits.minSweep || w.buffer.bytes > w.limits.maxSweep {
		return false
	}
	unshrunk := 0
	for _, p := range w.partitions {
		if p.inBlocks.rows < encode.FewestPageRows*5/4 { // with a margin, since partitions fill unevenly
			unshrunk += p.inBlocks.bytes
		}
	}
	return unshrunk <= w.buffer.bytes/4
}

// sweep packs every partition's segments into fragments. If they go to the spill file, so do those in memory.
func (w *Writer) sweep(to destination) error {
	for _, p := range w.partitions {
		var fragments []fragment
		if to == toSpill {
			fragments, p.fragments = p.fragments, nil
		}
		w.segments = w.buffer.take(p, w.segments)
		if len(fragments)+len(w.segments) == 0 {
			continue
		}
		rows := task{partition: p, to: to, fragments: fragments, segments: w.segments}
		if err := w.submit(rows, w.limits.groupBytes/2+1); err != nil {
			return err
		}
	}
	return w.output.wait()
}

// flush hands all waiting rows of a partition to the output, as row groups. It is the last if no more rows will come.
func (w *Writer) flush(p *partition, last bool) (err error) {
	if w.fragments, err = w.output.spill.take(p, w.fragments); err != nil {
		return err
	}
	w.fragments = append(w.fragments, p.fragments...)
	w.segments = w.buffer.take(p, w.segments)
	p.fragments, p.waiting, p.finished = nil, amount{}, last
	rows := task{partition: p, to: toFile, fragments: w.fragments, segments: w.segments, last: last}
	return w.submit(rows, w.limits.groupBytes)
}

// submit cuts a task into those of about maxBytes each, and queues them.
func (w *Writer) submit(rest task, maxBytes int) error {
	// Small tasks share a job, as long as that leaves enough jobs for all workers.
	tasksPerJob := min(64, len(w.partitions)/(4*w.limits.jobs))
	for {
		t, size := rest.cut(maxBytes)
		if err := w.output.submit(t, size.bytes, tasksPerJob); err != nil || rest.isEmpty() {
			return err
		}
	}
}

package writer

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
)

// This file takes the caller's batches in: it cuts them into pieces, has those sorted on all cores, and stores
// the blocks in the order of the input.

// piece is up to a block's worth of a batch's rows, from when it is cut until it is stored.
type piece struct {
	*given
	from int
	amount
	small  bool // it is to be joined with others, and gets no block of its own
	sorter *sorter

	// Pieces use the directory in turns, so that the partitions' order and the first error do not depend on timing.
	turn   <-chan struct{} // closed when those before it are routed; or nil
	routed chan struct{}

	done       chan struct{} // closed when the rest is set
	batch      batch
	block      *block
	partitions []*partition // all up to its last row
	err        error
}

// intake is the pieces that are being sorted, oldest first.
type intake struct {
	pieces  []*piece
	bytes   int
	counted meter
	idle    []*sorter
	joined  batch // small pieces that are not stored yet
}

func (w *Writer) write(rec arrow.Record) error {
	g, err := w.input.check(rec)
	if err != nil {
		return err
	}
	if w.held {
		g.mayPin = true
	} else if w.retains && int(rec.NumRows()) >= w.blockRows()/4 {
		g.pinBytes = int(column.Underlying(rec))
		g.mayPin = g.pinBytes <= min(w.limits.intakeBytes, 2*int(column.Size(rec)))
	}
	for from, rows := 0, int(rec.NumRows()); from < rows && w.ctx.Err() == nil; {
		p := &piece{given: g, from: from}
		if p.amount, err = g.cut(from, w.blockRows(), w.limits.blockBytes); err != nil {
			return err
		}
		p.small = p.rows < w.blockRows()/4 && p.bytes < w.limits.blockBytes/4
		from += p.rows
		if err := w.start(p, from == rows); err != nil {
			return err
		}
	}
	if w.retains {
		return nil
	}
	return w.storePieces()
}

// blockRows is how many rows to sort at a time. Few stay in the processor's
// cache, but a block costs time for each partition in it.
func (w *Writer) blockRows() int { return min(max(64*len(w.partitions), 16<<10), 128<<10) }

// start has a piece sorted, once there is room for it.
func (w *Writer) start(p *piece, endsBatch bool) error {
	in := &w.intake
	for len(in.pieces) > w.limits.cores || len(in.pieces) > 0 && in.bytes+p.bytes > w.limits.intakeBytes {
		if err := w.storeOldest(); err != nil {
			return err
		}
	}
	if !p.small {
		if err := w.makeRoom(p.bytes); err != nil {
			return err
		}
	}
	p.sorter, p.routed, p.done = w.idleSorter(), make(chan struct{}), make(chan struct{})
	if len(in.pieces) > 0 {
		p.turn = in.pieces[len(in.pieces)-1].routed
	}
	p.record.Retain()
	in.pieces = append(in.pieces, p)
	in.count(p.bytes)

	// No other piece could run beside this one, or it is not worth a goroutine.
	if len(in.pieces) == 1 && (endsBatch && !w.retains || 2*p.bytes > w.limits.intakeBytes || p.small) {
		w.sort(p, w.limits.coresFor(p.bytes))
		return w.storeOldest()
	}
	go w.sort(p, 1)
	return nil
}

func (w *Writer) idleSorter() *sorter {
	if len(w.intake.idle) == 0 {
		return newSorter(w.input.schema, w.limits, w.arena, w.codebooks)
	}
	return pop(&w.intake.idle)
}

// sort runs beside the goroutine that writes, and uses up to that many cores.
func (w *Writer) sort(p *piece, cores int) {
	defer close(p.done)
	if p.err = w.route(p); p.err == nil && !p.small {
		p.block, p.err = p.sorter.sortIntoBlock(&p.batch, len(p.partitions), cores)
	}
}

// route makes the piece's batch.
func (w *Writer) route(p *piece) (err error) {
	awaitTurn := func() {
		if p.turn != nil {
			<-p.turn
			p.turn = nil
		}
	}
	defer func() {
		awaitTurn()
		p.partitions = w.directory.partitions
		close(p.routed)
	}()
	data, keys, err := p.sorter.shred(p)
	if err != nil {
		return err
	}
	p.batch = batch{amount: p.amount, vectors: data, arrays: p.data, from: p.from}
	if p.mayPin {
		p.batch.source = p.given
	}
	p.batch.ids, err = p.sorter.router.route(keys, p.rows, func(row int) (int32, error) {
		awaitTurn()
		return w.directory.resolve(p.keys, p.from+row)
	})
	if rowErr, ok := errors.AsType[*column.RowError](err); ok {
		rowErr.Row += p.before
	}
	return err
}

// storeAll leaves no row outside the blocks.
func (w *Writer) storeAll() error {
	if err := w.storePieces(); err != nil {
		return err
	}
	return w.storeJoined()
}

// storePieces stores all that are being sorted.
func (w *Writer) storePieces() error {
	for len(w.intake.pieces) > 0 {
		if err := w.storeOldest(); err != nil {
			return err
		}
	}
	return context.Cause(w.ctx)
}

func (w *Writer) storeOldest() error {
	p := w.intake.takeOldest()
	defer w.intake.retire(p)
	if p.err != nil {
		return p.err
	}
	w.partitions = p.partitions
	joined := &w.intake.joined
	if !p.small || joined.rows+p.rows > w.blockRows() || joined.bytes+p.bytes > w.limits.blockBytes {
		if err := w.storeJoined(); err != nil {
			return err
		}
	}
	if p.small {
		joined.append(&p.batch)
		return nil
	}
	return w.store(p.block, p.sorter.owners)
}

func (w *Writer) storeJoined() error {
	joined := &w.intake.joined
	if joined.rows == 0 {
		return nil
	}
	defer w.resetJoined()
	if err := w.makeRoom(joined.bytes); err != nil {
		return err
	}
	s := w.idleSorter()
	defer w.intake.keep(s)
	s.begin()
	blk, err := s.sortIntoBlock(joined, len(w.partitions), w.limits.coresFor(joined.bytes))
	if err != nil {
		return err
	}
	return w.store(blk, s.owners)
}

func (w *Writer) resetJoined() {
	// Each vector keeps room for its largest batch, and those need not have been the same one.
	w.intake.joined.reset(w.input.schema.widths, 3*w.limits.blockBytes)
}

// takeOldest waits until that piece is sorted. Pass it to [intake.retire] once it is stored.
func (in *intake) takeOldest() *piece {
	p := in.pieces[0]
	<-p.done
	in.pieces = slices.Delete(in.pieces, 0, 1)
	in.count(-p.bytes)
	return p
}

func (in *intake) count(bytes int) {
	in.bytes += bytes
	in.counted.set(2 * in.bytes) // a piece is held as it came, and as its block
}

func (in *intake) retire(p *piece) {
	p.record.Release()
	in.keep(p.sorter)
}

func (in *intake) keep(s *sorter) {
	s.rest()
	in.idle = append(in.idle, s)
}

// discard ends the pieces without storing them.
func (in *intake) discard() {
	for len(in.pieces) > 0 {
		in.retire(in.takeOldest())
	}
}

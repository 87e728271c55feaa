package exec

import (
	"context"
	"io"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/spill"
	"github.com/skeplake/skep/internal/memory"
)

// A join that does not fit into memory partitions both sides on their keys, and joins each pair
// of partitions by itself. A pair that is still too large is partitioned again. Where that does
// not help, because the rows share a key or the join has none, it is joined in several passes.

// runOnDisk is the whole join. It closes mem, which has what was read ahead, once that is on disk.
func (j *joinLayout) runOnDisk(ctx context.Context, sides [2]source, mem *account, emit sink) error {
	parts, err := j.partition(ctx, sides, 0)
	defer parts.close()
	if err != nil {
		return err
	}
	mem.Close()
	return j.joinPartitions(ctx, parts, emit)
}

// partitioned is both sides of a join, or of a pair of partitions, on disk.
type partitioned struct {
	depth int
	files [2]*spill.Partitions
	runs  [2][]spill.Run
	sizes [2]int64
}

func (p *partitioned) close() {
	for _, file := range p.files {
		if file != nil {
			file.Close()
		}
	}
}

// partition returns something to close even with an error.
func (j *joinLayout) partition(ctx context.Context, sides [2]source, depth int) (_ *partitioned, err error) {
	p, fanOut := &partitioned{depth: depth}, spill.FanOut(memory.From(ctx))
	for _, side := range []int{right, left} {
		router := &joinRouter{joinLayout: j, side: side, depth: depth, fanOut: fanOut}
		p.files[side] = spill.NewPartitions(ctx, j.keyed[side], fanOut+1)
		err := sides[side](ctx, func(rec arrow.Record) error { return p.files[side].Add(rec, router.route(rec)) })
		if err != nil {
			return p, err
		}
		runs, err := p.files[side].Finish()
		if err != nil {
			return p, err
		}
		p.runs[side] = runs[:fanOut]
		for i := range p.runs[side] {
			size, _ := runs[i].Size()
			p.sizes[side] += size
			runs[i].Blocks = slices.Concat(runs[i].Blocks, runs[fanOut].Blocks)
		}
	}
	return p, nil
}

// joinRouter chooses the partitions of one side's rows. The partition after the last is part of every other.
type joinRouter struct {
	*joinLayout
	side, depth, fanOut int
	turn                int
	hasValue, hasNull   bool // whether the partition that is part of all has such a row
}

func (r *joinRouter) route(rec arrow.Record) func(row int) (partition int, keep bool) {
	plain, exact := r.keys(rec, r.side)
	if r.op.In == nil || len(r.op.Keys) > 0 || !r.needsOnlyKeys() {
		return r.byKey(plain)
	}
	// A bare IN has no key but the tested value. Its answer for a value that has no match depends
	// on whether the right side has any row, and any NULL, so every partition gets one of each.
	byValue := r.byKey(exact)
	return func(row int) (int, bool) {
		has := &r.hasValue
		if exact.IsNull(row) {
			has = &r.hasNull
		}
		if r.side == right && !*has {
			*has = true
			return r.fanOut, true
		}
		return byValue(row)
	}
}

func (r *joinRouter) byKey(keys arrow.Array) func(row int) (partition int, keep bool) {
	texts := column.StringsOf(keys)
	return func(row int) (int, bool) {
		if keys.IsValid(row) {
			return partitionOf(texts.At(row), r.depth, r.fanOut), true
		}
		// A NULL key matches nothing, so such rows need not crowd into one partition.
		r.turn = (r.turn + 1) % r.fanOut
		return r.turn, r.preserves(r.side)
	}
}

func (j *joinLayout) joinPartitions(ctx context.Context, parts *partitioned, emit sink) error {
	for i := range parts.runs[left] {
		if err := j.joinPair(ctx, [2]spill.Run{parts.runs[left][i], parts.runs[right][i]}, parts, emit); err != nil {
			return err
		}
	}
	return nil
}

func (j *joinLayout) joinPair(ctx context.Context, pair [2]spill.Run, whole *partitioned, emit sink) error {
	var sizes, rows [2]int64
	for side, run := range pair {
		sizes[side], rows[side] = run.Size()
	}
	stored := right
	if !j.storesRight() && sizes[left] < sizes[right] {
		stored = left
	}
	if rows[1-stored] == 0 && !j.preserves(stored) || rows[stored] == 0 && !j.preserves(1-stored) {
		return nil
	}
	mem := openAccount(ctx)
	room := max(mem.Allowance(), batchBytes(ctx))
	mem.Close()
	fits, shrank := sizes[stored]+indexBytes*rows[stored] <= room, sizes[stored] <= whole.sizes[stored]/4*3
	if fits || !shrank {
		return j.joinInPasses(ctx, pair, stored, emit)
	}
	parts, err := j.partition(ctx, [2]source{fromRun(pair[left]), fromRun(pair[right])}, whole.depth+1)
	defer parts.close()
	if err != nil {
		return err
	}
	return j.joinPartitions(ctx, parts, emit)
}

// passes joins two runs. Each pass holds as much of one as fits, and reads all of the other.
type passes struct {
	*joinLayout
	stored  int
	unread  spill.Run // of the stored side
	probing spill.Run
	// findings has those of all probing rows, if they must last from pass to pass.
	findings []finding
}

func (j *joinLayout) joinInPasses(ctx context.Context, pair [2]spill.Run, stored int, emit sink) error {
	p := &passes{joinLayout: j, stored: stored, unread: pair[stored], probing: pair[1-stored]}
	for {
		if err := p.next(ctx, emit); err != nil || len(p.unread.Blocks) == 0 {
			return err
		}
	}
}

func (p *passes) next(ctx context.Context, emit sink) error {
	mem := openAccount(ctx)
	defer mem.Close()
	var table joinTable = newHashJoin(p.joinLayout, p.stored, mem)
	if p.needsOnlyKeys() {
		table = newMembership(p.joinLayout, mem)
	}
	defer table.release()
	if err := p.fill(ctx, table, mem); err != nil {
		return err
	}
	if len(p.unread.Blocks) > 0 && p.findings == nil && p.preserves(1-p.stored) {
		_, rows := p.probing.Size()
		p.findings = make([]finding, rows)
	}
	mem.Add(int64(len(p.findings)))
	if err := p.probe(ctx, table, emit); err != nil {
		return err
	}
	return table.emitUnmatched(ctx, emit)
}

// fill moves unread rows into the table while it has room, and a batch's worth in any case.
func (p *passes) fill(ctx context.Context, table joinTable, mem *account) error {
	defer table.seal()
	for size := int64(0); len(p.unread.Blocks) > 0 && ctx.Err() == nil; {
		block := p.unread.Blocks[0]
		rec, err := p.unread.File.Read(block)
		if err != nil {
			return err
		}
		if size >= batchBytes(ctx) && !table.hasRoom(rec) {
			break
		}
		if !p.needsOnlyKeys() {
			mem.Add(column.Footprint(rec))
		}
		table.add(rec)
		size += block.Size
		p.unread.Blocks = p.unread.Blocks[1:]
	}
	return context.Cause(ctx)
}

// probe reads and probes the blocks of the probing side on all cores.
func (p *passes) probe(ctx context.Context, table joinTable, emit sink) error {
	blocks, lasting, isLast := p.probing.Blocks, p.findings, len(p.unread.Blocks) == 0
	opts := column.OrderedOptions{Batches: batchesAhead}
	results := column.Ordered(ctx, nil, opts, func(context.Context) (column.Task, error) {
		if len(blocks) == 0 {
			return nil, io.EOF
		}
		block := blocks[0]
		blocks = blocks[1:]
		findings := make([]finding, block.Rows)
		if p.findings != nil {
			findings, lasting = lasting[:block.Rows], lasting[block.Rows:]
		}
		return func(ctx context.Context, give func(arrow.Record) error) error {
			column.Reserve(ctx, 2*block.Size)
			rec, err := p.probing.File.Read(block)
			if err != nil {
				return err
			}
			if err := table.probe(ctx, rec, findings, retaining(give)); err != nil || !isLast {
				return err
			}
			return p.conclude(1-p.stored, rec, findings, retaining(give))
		}, nil
	})
	defer results.Release()
	return drain(ctx, results, emit)
}

package exec

import (
	"context"

	"github.com/apache/arrow/go/v17/arrow"
)

// keyedJob is work on the rows of each key, as in a grouping. The keys are in the last column of its batches.
//
// A pass numbers the first keys in one table. Once that has outgrown the cache, other keys are divided among
// [shards], which all cores work on. Once the account is full, other keys [overflow] to the disk, for later passes.
// Either way, all rows of one key reach the same table, in their order.
type keyedJob struct {
	newUser   func(mem *account) keyUser
	divisible bool // whether a pass may have shards, and so many users at once
}

// keyUser does a job for the keys of one table.
type keyUser interface {
	// add gets the number of each row's key, or none if that is not in the table, and the rows whose keys are new.
	add(ctx context.Context, rec arrow.Record, ids, fresh []int32, emit sink) error
	// finish ends the rows. The user of a divisible job can then start on other keys.
	finish(ctx context.Context, emit sink) error
	// close frees files and accounts, which the user of a divisible job must not have.
	close()
}

// run does the job for rows that have been partitioned on disk depth times.
func (j keyedJob) run(ctx context.Context, in source, depth int, emit sink) error {
	pass := j.newPass(ctx, depth)
	defer pass.close()
	if err := in(ctx, func(rec arrow.Record) error { return pass.add(ctx, rec, emit) }); err != nil {
		return err
	}
	return pass.finish(ctx, emit)
}

// keyPass is one pass of a job.
type keyPass struct {
	keyedJob
	mem      *account
	first    *keyTable
	shards   *shards // nil until the keys are divided
	overflow overflow
}

func (j keyedJob) newPass(ctx context.Context, depth int) *keyPass {
	p := &keyPass{keyedJob: j, mem: openAccount(ctx), overflow: overflow{depth: depth}}
	p.first = p.newTable()
	return p
}

// keyTable numbers keys for a user until it is full. From then on it knows only those keys.
type keyTable struct {
	keys *keySet
	user keyUser
	full bool
}

func (p *keyPass) newTable() *keyTable {
	return &keyTable{keys: newKeySet(p.mem), user: p.newUser(p.mem)}
}

func (p *keyPass) add(ctx context.Context, rec arrow.Record, emit sink) error {
	if p.shards == nil && p.shouldDivide() {
		p.shards = newShards(p, rec.Schema())
	}
	if p.shards == nil {
		return p.addTo(ctx, p.first, rec, emit)
	}
	ids, err := p.shards.add(rec)
	if err != nil {
		return err
	}
	if err := p.first.user.add(ctx, rec, ids, nil, emit); err != nil {
		return err
	}
	return p.shards.feedIfDue(ctx, emit)
}

// shouldDivide is true once the first table has outgrown the cache, if there is room for several more like it.
func (p *keyPass) shouldDivide() bool {
	return p.divisible && !p.first.full && p.first.keys.len() > cachedKeys && p.mem.Held() < p.mem.Allowance()/4
}

// addTo gives rows to a table, or to the overflow. Calls for different tables may run concurrently.
func (p *keyPass) addTo(ctx context.Context, t *keyTable, rec arrow.Record, emit sink) error {
	mustTake := t == p.first && t.keys.len() == 0 // so that each pass finishes some keys
	if t.full = t.full || !mustTake && !t.keys.hasRoom(rec); !t.full {
		ids, fresh := t.keys.add(keysAt(rec, 1))
		return t.user.add(ctx, rec, ids, fresh, emit)
	}
	ids := t.keys.findAll(keysAt(rec, 1))
	if err := p.overflow.add(ctx, rec, ids); err != nil {
		return err
	}
	return t.user.add(ctx, rec, ids, nil, emit)
}

// finish ends the input and this pass, and then runs a pass for each partition of the overflow.
func (p *keyPass) finish(ctx context.Context, emit sink) error {
	if err := p.first.finish(ctx, emit); err != nil {
		return err
	}
	if p.shards != nil {
		if err := p.shards.finish(ctx, emit); err != nil {
			return err
		}
	}
	p.dropTables()
	return p.overflow.each(func(rows source) error { return p.run(ctx, rows, p.overflow.depth+1, emit) })
}

// finish leaves the table empty.
func (t *keyTable) finish(ctx context.Context, emit sink) error {
	t.keys.forget()
	t.full = false
	return t.user.finish(ctx, emit)
}

// dropTables frees their memory. It may be called again.
func (p *keyPass) dropTables() {
	if p.first != nil {
		p.first.user.close()
	}
	if p.shards != nil {
		p.shards.dropWaiting()
	}
	p.first, p.shards = nil, nil
	p.mem.Close()
}

func (p *keyPass) close() {
	p.dropTables()
	p.overflow.close()
}

// distinct is the job that emits the first row with each key. Unless it is divisible, those that do not
// overflow come at once and in their order.
func distinct(divisible bool) keyedJob {
	return keyedJob{newUser: func(*account) keyUser { return freshRows{} }, divisible: divisible}
}

type freshRows struct{}

func (freshRows) add(_ context.Context, rec arrow.Record, _, fresh []int32, emit sink) error {
	return emit.take(rec, fresh)
}

func (freshRows) finish(context.Context, sink) error { return nil }
func (freshRows) close()                             {}

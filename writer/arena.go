package writer

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/skeplake/skep/internal/memory"
)

// arena lends blocks and fragments their memory, from slabs that it reuses. Slabs are outside the
// Go heap where the system allows. Inside it, the collector would let garbage grow to their size,
// and a slab that is given back would stay in the process for a while.
//
// A write of held rows is short, and likely one of many. It has recycled buffers in place of slabs, which
// each such write would have to map anew.
type arena struct {
	recycles    bool
	account     *memory.Account
	slabBytes   int
	prefaulting sync.WaitGroup
	sitOut      atomic.Int32 // slabs to go before huge pages get another try

	mu       sync.Mutex
	mapped   map[*slab]struct{}
	idle     []*slab
	pinned   map[*given]int // how many leases have each
	current  [tenants]*slab
	draining bool
	used     int // bytes in buffers, pinned batches, and slabs that are not idle
}

// tenant is what a slab is used for. A slab is free only when all that it holds is, so
// fragments must not get between the blocks, which go much sooner.
type tenant int

const (
	forBlocks tenant = iota
	forFragments
	tenants
)

type slab struct {
	memory []byte
	taken  int
	leases int
}

// lease is the memory of one block or fragment.
type lease struct {
	slabs     []*slab
	buffers   [][]byte // in place of slabs, if the arena recycles
	pinned    *given   // the batch that its owner points into, if any
	heapBytes int      // what it takes to describe the owner
}

// slabsAhead is how many idle slabs the arena prepares before they are needed.
const slabsAhead = 2

func newArena(account *memory.Account, slabBytes int, recycles bool) *arena {
	return &arena{recycles: recycles, account: account, slabBytes: slabBytes, mapped: map[*slab]struct{}{}, pinned: map[*given]int{}}
}

// newLease puts an owner's bytes on the Go heap on the account, until the lease is freed.
func (a *arena) newLease(heapBytes int) lease {
	a.account.Add(int64(heapBytes))
	return lease{heapBytes: heapBytes}
}

func (a *arena) inUse() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.used
}

// fits reports whether the budget has room for size more bytes.
func (a *arena) fits(size int) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.account.Fits(int64(size + (slabsAhead-len(a.idle))*a.slabBytes))
}

// trim gives idle slabs back to the system until the account is within the budget.
func (a *arena) trim() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for len(a.idle) > 0 && (a.draining || !a.account.Fits(0)) {
		a.prefaulting.Wait()
		a.unmap(pop(&a.idle))
	}
}

// drain says that nothing more will be allocated. Each slab then goes back to the system as soon as it is free,
// which makes room for the last row groups and for the system's cache of the files.
func (a *arena) drain() {
	a.prefaulting.Wait()
	a.mu.Lock()
	a.draining = true
	a.mu.Unlock()
	a.trim()
}

// alloc returns memory with any content, which lasts until the lease is freed.
func (a *arena) alloc(owner *lease, t tenant, size int) ([]byte, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.recycles {
		buffer := memory.Buffer(size)
		owner.buffers = append(owner.buffers, buffer)
		a.countBuffers(cap(buffer))
		return buffer[:size:size], nil
	}
	s := a.current[t]
	if s == nil || s.taken+size > len(s.memory) {
		var err error
		if s, err = a.nextSlab(size); err != nil {
			return nil, fmt.Errorf("allocate memory for rows (a smaller budget may fit): %w", err)
		}
		a.current[t] = s
		a.used += len(s.memory)
	}
	if !slices.Contains(owner.slabs, s) {
		owner.slabs = append(owner.slabs, s)
		s.leases++
	}
	memory := s.memory[s.taken : s.taken+size : s.taken+size]
	s.taken += (size + 15) &^ 15
	return memory, nil
}

// pin keeps a batch until the lease is freed.
func (a *arena) pin(owner *lease, g *given) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.pinned[g] == 0 {
		g.record.Retain()
		a.countBuffers(g.pinBytes)
	}
	a.pinned[g]++
	owner.pinned = g
}

func (a *arena) unpin(g *given) {
	delete(a.pinned, g)
	g.record.Release()
	a.countBuffers(-g.pinBytes)
}

func (a *arena) countBuffers(bytes int) {
	a.used += bytes
	a.account.Add(int64(bytes))
}

func (a *arena) nextSlab(size int) (*slab, error) {
	if size > a.slabBytes || len(a.mapped) == 0 { // a small job pays only for the pages that it touches
		return a.mapSlab(max(size, a.slabBytes))
	}
	// Fresh memory costs more than filling it, so another core prepares a slab ahead.
	for len(a.idle) < slabsAhead {
		s, err := a.mapSlab(a.slabBytes)
		if err != nil {
			return nil, err
		}
		a.idle = append(a.idle, s)
		a.prefaulting.Go(func() {
			const slabsToSitOut = 7
			if prefault(s.memory, a.sitOut.Add(-1) < 0) {
				a.sitOut.Store(slabsToSitOut)
			}
		})
	}
	s := a.idle[0]
	a.idle = slices.Delete(a.idle, 0, 1)
	return s, nil
}

func (a *arena) mapSlab(size int) (*slab, error) {
	mapping, err := mapMemory(size)
	if err != nil {
		return nil, err
	}
	s := &slab{memory: mapping}
	a.mapped[s] = struct{}{}
	a.account.Add(int64(size))
	return s, nil
}

func (a *arena) unmap(s *slab) {
	delete(a.mapped, s)
	unmapMemory(s.memory)
	a.account.Add(-int64(len(s.memory)))
}

// free ends a lease. Nothing may be reading its memory.
func (a *arena) free(l lease) {
	a.account.Add(-int64(l.heapBytes))
	a.mu.Lock()
	defer a.mu.Unlock()
	if l.pinned != nil {
		if a.pinned[l.pinned]--; a.pinned[l.pinned] == 0 {
			a.unpin(l.pinned)
		}
	}
	for _, buffer := range l.buffers {
		a.countBuffers(-cap(buffer))
		memory.Recycle(buffer)
	}
	for _, s := range l.slabs {
		s.leases--
		if s.leases > 0 {
			continue
		}
		if t := slices.Index(a.current[:], s); t >= 0 {
			a.current[t] = nil
		}
		s.taken = 0
		a.used -= len(s.memory)
		if len(s.memory) == a.slabBytes && !a.draining {
			a.idle = append(a.idle, s)
		} else {
			a.unmap(s)
		}
	}
}

// close frees all memory. Nothing may be reading it.
func (a *arena) close() {
	a.prefaulting.Wait()
	for s := range a.mapped {
		a.unmap(s)
	}
	for g := range a.pinned {
		a.unpin(g)
	}
}

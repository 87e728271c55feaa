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
	recycles  bool
	account   *memory.Account
	slabBytes int
	sitOut    atomic.Int32 // slabs to go before huge pages get another try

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
	backed int  // how much of it has been given pages
	huge   bool // it has asked for huge pages
	leases int
}

// lease is the memory of one block or fragment.
type lease struct {
	slabs     []*slab
	buffers   [][]byte // in place of slabs, if the arena recycles
	pinned    *given   // the batch that its owner points into, if any
	heapBytes int      // what it takes to describe the owner
}

// hugePage is the step in which a slab gets its pages.
const hugePage = 2 << 20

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
	return a.account.Fits(int64(size + (1-len(a.idle))*a.slabBytes))
}

// trim gives idle slabs back to the system until the account is within the budget.
func (a *arena) trim() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for len(a.idle) > 0 && (a.draining || !a.account.Fits(0)) {
		a.unmap(pop(&a.idle))
	}
}

// drain says that nothing more will be allocated. Each slab then goes back to the system as soon as it is free,
// which makes room for the last row groups and for the system's cache of the files.
func (a *arena) drain() {
	a.mu.Lock()
	a.draining = true
	a.mu.Unlock()
	a.trim()
}

// alloc returns memory with any content, which lasts until the lease is freed.
func (a *arena) alloc(owner *lease, t tenant, size int) ([]byte, error) {
	if a.recycles {
		return a.allocBuffer(owner, size), nil
	}
	a.mu.Lock()
	s, err := a.slabWithRoom(t, size)
	if err != nil {
		a.mu.Unlock()
		return nil, fmt.Errorf("allocate memory for rows (a smaller budget may fit): %w", err)
	}
	if !slices.Contains(owner.slabs, s) {
		owner.slabs = append(owner.slabs, s)
		s.leases++
	}
	memory, fresh := s.take(size)
	a.mu.Unlock()

	// Pages come cheaper together than by a fault each.
	const slabsToSitOut = 7
	if prefault(s.memory, fresh, s.huge) {
		a.sitOut.Store(slabsToSitOut)
	}
	return memory, nil
}

// take returns the slab's next bytes, and what has to be given pages for them.
func (s *slab) take(size int) (memory, fresh []byte) {
	memory = s.memory[s.taken : s.taken+size : s.taken+size]
	s.taken += (size + 15) &^ 15
	if s.taken > s.backed {
		fresh = s.memory[s.backed:min((s.taken+hugePage-1)/hugePage*hugePage, len(s.memory))]
		s.backed += len(fresh)
	}
	return memory, fresh
}

func (a *arena) allocBuffer(owner *lease, size int) []byte {
	buffer := memory.Buffer(size)
	owner.buffers = append(owner.buffers, buffer)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.countBuffers(cap(buffer))
	return buffer[:size:size]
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

func (a *arena) slabWithRoom(t tenant, size int) (s *slab, err error) {
	if s = a.current[t]; s != nil && s.taken+size <= len(s.memory) {
		return s, nil
	}
	if size <= a.slabBytes && len(a.idle) > 0 {
		s = pop(&a.idle)
	} else if s, err = a.mapSlab(max(size, a.slabBytes)); err != nil {
		return nil, err
	}
	a.current[t] = s
	a.used += len(s.memory)
	return s, nil
}

func (a *arena) mapSlab(size int) (*slab, error) {
	mapping, err := mapMemory(size)
	if err != nil {
		return nil, err
	}
	s := &slab{memory: mapping}
	if len(a.mapped) == 0 { // a small job pays only for the pages that it touches
		s.backed = min(size, 2*hugePage)
	}
	s.huge = a.sitOut.Add(-1) < 0 && askForHugePages(mapping[s.backed:])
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
	for s := range a.mapped {
		a.unmap(s)
	}
	for g := range a.pinned {
		a.unpin(g)
	}
}

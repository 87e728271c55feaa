package intern

import (
	"math/bits"
	"math/rand/v2"

	"github.com/skeplake/skep/internal/data/flat"
)

// index is an open-addressing hash table of ids, each stored plus one. It stays
// sparse, because a second probe is a mispredicted branch.
type index struct {
	slots []int32
	// A key's first slot is key * factor >> shift.
	factor uint64
	shift  uint
}

const (
	slotsPerValue = 4
	// longProbe is a sign that the keys keep step with the factor.
	longProbe = 48
	// golden is the factor under which a range of integers has no collisions.
	golden = 0x9e3779b97f4a7c15
)

// reset empties the index and makes room for n keys.
func (x *index) reset(n int) {
	size := bits.Len(uint(max(n, 32)*slotsPerValue - 1))
	x.slots, x.factor, x.shift = flat.Resize(x.slots, 1<<size), golden, uint(64-size)
	clear(x.slots)
}

// maintain rebuilds an index of count keys if it is full, or if a probe has passed so many slots that they crowd together.
func (x *index) maintain(count int, passed uint64, key func(id int) uint64) {
	switch {
	case count*slotsPerValue > len(x.slots):
		x.reset(4 * (count - 1))
	case passed > longProbe:
		clear(x.slots)
		x.factor = rand.Uint64() | 1
	default:
		return
	}
	for id := range count {
		x.place(key(id), id)
	}
}

// place returns how many slots it had to pass.
func (x *index) place(key uint64, id int) (passed uint64) {
	first, mask := key*x.factor>>x.shift, uint64(len(x.slots)-1)
	for x.slots[(first+passed)&mask] != 0 {
		passed++
	}
	x.slots[(first+passed)&mask] = int32(id + 1)
	return passed
}

func mix(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a, b)
	return hi ^ lo
}

// Hash spreads the bits of v.
func Hash(v uint64) uint64 { return mix(v, golden) * golden }

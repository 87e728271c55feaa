// Package intern numbers distinct values from 0, in the order of their first
// appearance. It serves both partition keys and Parquet dictionaries.
package intern

import "github.com/skeplake/skep/internal/data/flat"

// Integer is the bit pattern of a fixed-width value.
type Integer interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint64
}

// Numbers interns values of up to 64 bits. Call Reset first.
type Numbers struct {
	// Values holds the distinct values by id.
	Values []int64
	index
	warmed uint64 // keeps the compiler from dropping reads that only fill the cache
}

// Reset forgets all values, and makes room for the expected number of them.
func (t *Numbers) Reset(expected int) {
	t.Values = t.Values[:0]
	t.reset(expected)
}

// AddNumbers stores the id of each value in ids. It gives up, and reports
// false, when the table would hold more than limit values.
func AddNumbers[T Integer](t *Numbers, values []T, ids []int32, limit int) bool {
	for i := 0; ; {
		i += findNumbers(t, values[i:], ids[i:])
		if i == len(values) {
			return true
		}
		// Where one value is new, more are likely to be.
		end := min(i+stretch, len(values))
		addStretch(t, values[i:end], ids[i:end])
		if i = end; len(t.Values) > limit {
			return false
		}
	}
}

// keyOf folds the high half into the low one. Unfolded, the bits of decimal fractions such as prices crowd together.
func keyOf[T Integer](v T) uint64 { return uint64(v) ^ uint64(v)>>32 }

// findNumbers looks values up as far as the first new one, and returns its position.
func findNumbers[T Integer](t *Numbers, values []T, ids []int32) int {
	slots, known, factor, shift := t.slots, t.Values, t.factor, t.shift&63
	ids, mask := ids[:len(values)], uint64(len(slots)-1)
	for i, v := range values {
		for slot := keyOf(v) * factor >> shift; ; slot++ {
			id := slots[slot&mask] - 1
			if id < 0 {
				return i
			}
			if known[id] == int64(v) {
				ids[i] = id
				break
			}
		}
	}
	return len(values)
}

// stretch is how many values are added between two looks at the index. The smallest has room for that many more.
const stretch = 64

// addStretch has no branch on whether a value is new, which could not be foreseen.
func addStretch[T Integer](t *Numbers, values []T, ids []int32) {
	count := int32(len(t.Values))
	known := flat.Grow(t.Values, len(values))[:len(t.Values)+len(values)]
	slots, factor, shift := t.slots, t.factor, t.shift&63
	ids, mask := ids[:len(values)], uint64(len(slots)-1)
	if count > cachedValues { // read what the look-ups will, so that the cache misses overlap
		var sum int64
		for _, v := range values {
			id := slots[keyOf(v)*factor>>shift] - 1
			sum += known[id&^(id>>31)]
		}
		t.warmed = uint64(sum)
	}
	var longest uint64
	for i, v := range values {
		known[count] = int64(v) // so an empty slot matches, with the next id
		for first, passed := keyOf(v)*factor>>shift, uint64(0); ; passed++ {
			slot := &slots[(first+passed)&mask]
			isNew := (*slot - 1) >> 31 // all ones or zero
			id := *slot - 1 + (count+1)&isNew
			if known[id] == int64(v) {
				*slot, ids[i] = id+1, id
				count -= isNew
				break
			}
			longest = max(longest, passed+1)
		}
	}
	t.Values = known[:count]
	t.maintain(len(t.Values), longest, func(id int) uint64 { return keyOf(t.Values[id]) })
}

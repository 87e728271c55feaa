// Package deletionvector reads and writes Delta's deletion vectors, which list the rows of a data file that are no
// longer part of the table. A row is named by its position in the file, from 0.
package deletionvector

import (
	"math/bits"

	"github.com/skeplake/skep/internal/data/column"
)

// MaxRows is how many rows of a file a vector can cover.
const MaxRows = 1 << 32

// Vector is a set of positions, with a bit for each row up to the last that it has. The zero value is empty.
type Vector struct{ words []uint64 }

// Has reports whether a position, which is not negative, is in the set.
func (v *Vector) Has(position int64) bool {
	i := position / 64
	return i < int64(len(v.words)) && v.words[i]>>(position%64)&1 != 0
}

// Add puts a position, which is not negative, into the set.
func (v *Vector) Add(position int64) {
	v.grow(int(position/64) + 1)
	v.words[position/64] |= 1 << (position % 64)
}

func (v *Vector) addRange(from, to int64) {
	v.grow(int((to + 63) / 64))
	for from < to {
		n := min(to-from, 64-from%64)
		v.words[from/64] |= ^uint64(0) >> (64 - n) << (from % 64)
		from += n
	}
}

func (v *Vector) grow(words int) {
	if words > len(v.words) {
		v.words = append(v.words, make([]uint64, words-len(v.words))...)
	}
}

// AddAll puts the positions of another set into this one.
func (v *Vector) AddAll(other *Vector) {
	v.grow(len(other.words))
	for i, word := range other.words {
		v.words[i] |= word
	}
}

// AddOthers puts into the set the positions below end that another one lacks.
func (v *Vector) AddOthers(other *Vector, end int64) {
	for from := other.next(0, end, false); from < end; {
		to := other.next(from, end, true)
		v.addRange(from, to)
		from = other.next(to, end, false)
	}
}

// Count is the number of positions in the set.
func (v *Vector) Count() (count int64) {
	for _, word := range v.words {
		count += int64(bits.OnesCount64(word))
	}
	return count
}

// HasAll reports whether the set has every position in [from, to).
func (v *Vector) HasAll(from, to int64) bool { return v.next(from, to, false) == to }

// HasAny reports whether the set has some position in [from, to).
func (v *Vector) HasAny(from, to int64) bool { return v.next(from, to, true) < to }

// Survivors lists the rows of a batch that are not in the set, and counts them.
// The batch has n rows, and starts at the position first.
func (v *Vector) Survivors(first int64, n int) (runs []column.Run, count int) {
	end := first + int64(n)
	for from := v.next(first, end, false); from < end; {
		to := v.next(from, end, true)
		runs = append(runs, column.Run{From: int32(from - first), To: int32(to - first)})
		count += int(to - from)
		from = v.next(to, end, false)
	}
	return runs, count
}

// next returns the first position in [from, end) of which Has is as wanted, or else end.
func (v *Vector) next(from, end int64, wanted bool) int64 {
	for ; from < end && from/64 < int64(len(v.words)); from += 64 - from%64 {
		word := v.words[from/64]
		if !wanted {
			word = ^word
		}
		if word >>= from % 64; word != 0 {
			return min(from+int64(bits.TrailingZeros64(word)), end)
		}
	}
	if wanted {
		return end
	}
	return min(from, end)
}

package keymatch

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/zeebo/xxh3"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/intern"
	"github.com/skeplake/skep/internal/data/rowkey"
)

// sieveBits is the logarithm of a sieve's size, which fits the processor's cache.
const sieveBits = 21

// Sieve has a bit set for the hash of each change's key. While the changes are few, it rules out most
// stored rows from their columns, before their keys are encoded or dealt out. The zero value is empty.
type Sieve struct{ bits [1 << sieveBits / 64]uint64 }

// Add takes the keys in some columns.
func (s *Sieve) Add(key []arrow.Array) {
	hashes := hashesOf(key)
	defer free(hashes)
	for _, hash := range hashes {
		hash >>= 64 - sieveBits
		s.bits[hash/64] |= 1 << (hash % 64)
	}
}

// Pass returns the rows whose keys may have been added. It is safe for concurrent use.
func (s *Sieve) Pass(key []arrow.Array) (rows []int32) {
	hashes := hashesOf(key)
	defer free(hashes)
	for row, hash := range hashes {
		if hash >>= 64 - sieveBits; s.bits[hash/64]&(1<<(hash%64)) != 0 {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

// pool has the memory for hashes, which would otherwise be fresh for each batch of a large table.
var pool column.Pool

func free(words []uint64) { pool.Free(column.Reinterpret[byte](words[:cap(words)])) }

// hashesOf gives equal keys equal hashes.
func hashesOf(key []arrow.Array) (hashes []uint64) {
	for _, arr := range key {
		words, hasNulls := wordsOf(arr), arr.NullN() > 0
		for row := 0; hasNulls && row < len(words); row++ {
			if column.IsNull(arr, row) {
				words[row] = 0
			}
		}
		for row := range hashes {
			words[row] ^= hashes[row]
		}
		for row, word := range words {
			words[row] = intern.Hash(word)
		}
		free(hashes)
		hashes = words
	}
	return hashes
}

// wordsOf gives equal values equal numbers. It does not tell decimals or nested values apart.
func wordsOf(arr arrow.Array) []uint64 {
	id, width := arr.DataType().ID(), column.Width(arr.DataType())
	if width > 0 && width <= 8 && id != arrow.INT64 {
		return rowkey.Words(arr)
	}
	words := column.Reinterpret[uint64](pool.Allocate(8 * arr.Len()))
	switch id {
	case arrow.INT64:
		copy(words, column.Values[uint64](arr))
	case arrow.STRING, arrow.BINARY:
		texts := column.StringsOf(arr)
		for row := range words {
			words[row] = xxh3.Hash(texts.At(row))
		}
	default:
		clear(words)
	}
	return words
}

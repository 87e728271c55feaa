package delimited

import (
	"encoding/binary"
	"strings"

	"github.com/skeplake/skep/internal/format/cells"
)

// sieve passes nearly all rows of data after a glance at their first field, so that only the few
// that it catches pay for [parser.roleOf].
type sieve struct {
	firstBytes [256]bool
	words      wordFilter
}

func (l *Layout) sieve() sieve {
	s := sieve{words: totalsFilter}
	for _, name := range l.Names {
		s.words.add(name)
	}
	for c := range s.firstBytes {
		isWordAmongValues := l.startsWithDigit && (c < '0' || c > '9')
		s.firstBytes[c] = isWordAmongValues || l.totals.found
	}
	for _, c := range []byte("-=:+" + byteOrderMark[:1] + "—"[:1]) {
		s.firstBytes[c] = true
	}
	return s
}

// catches needs four bytes of capacity beyond the field.
func (s *sieve) catches(data []byte, first cells.Span) bool {
	field := data[first.Start:first.End]
	if len(field) == 0 {
		return true
	}
	if s.firstBytes[field[0]] {
		return field[0] != '-' || len(field) == 1 || field[1]-'0' > 9 // a negative number passes
	}
	return s.words.mayHave(field)
}

// wordFilter is a Bloom filter of the first and the last four bytes of words, in any letter case.
type wordFilter [64]uint64

func (f *wordFilter) add(word string) {
	var padded [4]byte
	for _, form := range []string{word, strings.ToUpper(word)} { // the hash folds only ASCII
		for _, end := range []string{form, form[max(len(form)-4, 0):]} {
			bit := hashStart(padded[:copy(padded[:], end)])
			f[bit/64] |= 1 << (bit % 64)
		}
	}
}

// mayHave reports whether a field may start or end with one of the words. It needs four bytes of capacity.
func (f *wordFilter) mayHave(field []byte) bool {
	start, end := hashStart(field), hashStart(field[max(len(field)-4, 0):])
	return (f[start/64]>>(start%64)|f[end/64]>>(end%64))&1 != 0
}

// hashStart returns 12 bits.
func hashStart(field []byte) uint32 {
	const lowerCase, multiplier = 0x20202020, 0x9e3779b1
	start := (binary.LittleEndian.Uint32(field[:4]) | lowerCase) << (8 * (4 - uint(min(len(field), 4))))
	return start * multiplier >> 20
}

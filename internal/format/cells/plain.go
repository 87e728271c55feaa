package cells

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/skeplake/skep/internal/data/types"
)

// This is the fast path of [scalar.Parse]. It reads the commonest forms eight bytes at a time, and loads up to
// [padding] bytes past a field. It refuses nothing: what it does not find plain and exact goes to the parser.

const (
	eachByte = 0x0101010101010101
	zeros    = '0' * eachByte
	highBits = 0x80 * eachByte
)

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// leastOfDigits holds the least number that has so many digits and no leading zero. None has no digits.
var leastOfDigits = func() (least [32]uint64) {
	least[0] = math.MaxUint64
	copy(least[2:], powersOfTen[1:])
	return least
}()

// maxPlainDigits keeps a number's digits within an int64.
const maxPlainDigits = 18

func load(text []byte, at int32) uint64 { return binary.LittleEndian.Uint64(text[at:]) }

// alignDigits returns the digit values of the first n bytes of word, with leading zeros up to eight.
func alignDigits(word uint64, n uint) uint64 { return (word ^ zeros) << ((64 - 8*n) & 63) }

// nonDigits sets the high bit of the first byte that is no digit value, and perhaps of later ones.
func nonDigits(digits uint64) uint64 { return (digits + 0x76*eachByte | digits) & highBits }

func allDigits(digits uint64) bool { return nonDigits(digits) == 0 }

// sumDigits returns the number that eight digit values make.
func sumDigits(digits uint64) uint64 {
	digits = (digits * (10<<8 + 1) >> 8) & 0x00ff00ff00ff00ff
	digits = (digits * (100<<16 + 1) >> 16) & 0x0000ffff0000ffff
	return digits * (10000<<32 + 1) >> 32
}

// bit is 1 for true. Arithmetic on it replaces the branches that signs and roundings would make hard to predict.
func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

// appendDigits extends n by text[at:end], which is not empty, and reports whether that is all digits.
// The result means nothing beyond [maxPlainDigits].
func appendDigits(n uint64, text []byte, at, end int32) (uint64, bool) {
	var faults uint64
	for ; end-at > 8; at += 8 {
		digits := load(text, at) ^ zeros
		n, faults = n*1e8+sumDigits(digits), faults|nonDigits(digits)
	}
	digits := alignDigits(load(text, at), uint(end-at))
	return n*powersOfTen[end-at] + sumDigits(digits), faults|nonDigits(digits) == 0
}

// plainNumber reads a number as digits / 10^scale. Its sign is 1 if it is negative.
func plainNumber(text []byte, span Span, point byte) (digits uint64, scale int32, sign uint64, ok bool) {
	sign = bit(text[span.Start] == '-')
	start := span.Start + int32(sign)
	word := load(text, start) ^ zeros
	whole := min(int32(bits.TrailingZeros64(nonDigits(word))/8), span.End-start)
	startsWithZero := bit(byte(word) == 0)
	if whole <= 0 || startsWithZero&bit(whole > 1) != 0 {
		return 0, 0, 0, false
	}
	digits = sumDigits(word << ((64 - 8*whole) & 63))
	at := start + whole
	for ; whole >= 8 && at < span.End && text[at]-'0' <= 9; at++ {
		digits = 10*digits + uint64(text[at]-'0')
	}
	ok = at == span.End
	if at+1 < span.End && text[at] == point && point != 0 {
		scale = span.End - at - 1
		digits, ok = appendDigits(digits, text, at+1, span.End)
	}
	return digits, scale, sign, ok && at-start-int32(startsWithZero)+scale <= maxPlainDigits
}

func plainDecimal(text []byte, span Span, point byte, precision, scale int) (decimal128.Num, bool) {
	digits, written, sign, ok := plainNumber(text, span, point)
	missing := scale - int(written)
	if !ok || missing < 0 || missing > maxPlainDigits {
		return decimal128.Num{}, false
	}
	room := precision - missing
	high, low := bits.Mul64(digits, powersOfTen[missing])
	value := decimal128.New(int64(high), low)
	if sign != 0 {
		value = value.Negate()
	}
	return value, room > maxPlainDigits || digits < powersOfTen[room]
}

func plainFloat(text []byte, span Span, point byte) (float32, bool) {
	const keptDigits, exactPowers = 6, 10 // of a float32
	digits, scale, sign, ok := plainNumber(text, span, point)
	if !ok || digits >= powersOfTen[keptDigits] || scale > exactPowers {
		return 0, false
	}
	f := float32(digits) / float32(powersOfTen[scale])
	return math.Float32frombits(math.Float32bits(f) | uint32(sign)<<31), true
}

func plainDouble(text []byte, span Span, point byte) (float64, bool) {
	const keptDigits = 15 // of a float64
	digits, scale, sign, ok := plainNumber(text, span, point)
	if !ok {
		return 0, false
	}
	var f float64
	if digits < powersOfTen[keptDigits] {
		f = float64(int64(digits)) / float64(int64(powersOfTen[scale]))
	} else {
		f, ok = divideExactly(digits, powersOfTen[scale])
	}
	return math.Float64frombits(math.Float64bits(f) | sign<<63), ok
}

// divideExactly returns the double nearest to n/d, and whether multiplying it
// by d rounds to n again, which means that no digit of n is lost.
func divideExactly(n, d uint64) (float64, bool) {
	// Scale n so that the quotient has 53 bits.
	shift := 53 - bits.Len64(n) + bits.Len64(d) - int(bit(n<<bits.LeadingZeros64(n) >= d<<bits.LeadingZeros64(d)))
	if shift < 0 || shift > 63 {
		return 0, false
	}
	quotient, off := bits.Div64(n>>(64-shift), n<<shift, d)
	quotient, off = quotient+bit(2*off+quotient&1 > d), min(off, d-off) // a tie rounds to even
	return float64(int64(quotient)) * math.Float64frombits(uint64(1023-shift)<<52), 2*off < 1<<shift
}

const dateSize, dateTimeSize = int32(len("2006-01-02")), int32(len("2006-01-02 15:04:05"))

// calendar reads ISO dates, and remembers the last because neighbours often share it.
type calendar struct {
	head, tail uint64
	days       int32
	valid      bool
}

func (c *calendar) date(text []byte, at int32) (int32, bool) {
	if head, tail := load(text, at), load(text, at+2); head != c.head || tail != c.tail {
		c.head, c.tail = head, tail
		c.read()
	}
	return c.days, c.valid
}

func (c *calendar) read() {
	const dashes, dashMask = '-'<<32 | '-'<<56, 0xff<<32 | 0xff<<56
	digits := (c.head&0xffffffff | c.head>>8&0xffff00000000 | c.tail&0xffff000000000000) ^ zeros
	n := int(sumDigits(digits))
	c.days, c.valid = types.DateOf(n/10000, n/100%100, n%100)
	c.valid = c.valid && allDigits(digits) && c.head&dashMask == dashes
}

// timestamp reads a date with a time to the second or microsecond, and with a Z if zoned.
func (c *calendar) timestamp(text []byte, span Span, zoned bool) (int64, bool) {
	at, end := span.Start+dateTimeSize, span.End
	if end < at {
		return 0, false
	}
	days, ok := c.date(text, span.Start)
	const midnight, colonMask = 0x30303a30303a3030, 0xff<<16 | 0xff<<40 // 00:00:00
	clock := load(text, span.Start+dateSize+1) ^ midnight
	pairs := clock*10 + clock>>8
	hour, minute, second := int64(byte(pairs)), int64(byte(pairs>>24)), int64(byte(pairs>>48))
	between := text[span.Start+dateSize]
	if !ok || !allDigits(clock) || clock&colonMask != 0 || hour > 23 || minute > 59 || second > 59 || between != ' ' && between != 'T' {
		return 0, false
	}
	micros := int64(days)*types.MicrosPerDay + (hour*3600+minute*60+second)*types.MicrosPerSecond
	if zoned && text[end-1] == 'Z' {
		end--
	}
	if at == end {
		return micros, true
	}
	size := uint(end - at - 1)
	fraction := alignDigits(load(text, at+1), size)
	if text[at] != '.' || size-1 >= 6 || !allDigits(fraction) {
		return 0, false
	}
	return micros + int64(sumDigits(fraction)*powersOfTen[6-size]), true
}

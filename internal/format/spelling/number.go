package spelling

import (
	"bytes"

	"github.com/skeplake/skep/internal/data/scalar"
	"github.com/skeplake/skep/internal/data/types"
)

// maxNumberSize is the length beyond which a text is not tried as a number.
const maxNumberSize = 400

// bigIntDigits is how many digits a BIGINT always holds.
const bigIntDigits = 18

// traits is what is worth knowing about how numbers were written.
type traits uint16

const (
	hasMark        traits = 1 << iota // a decimal mark
	hasExponent                       // 1e3
	bareExponent                      // 12E3, with no mark and no sign in the exponent, which may be a code
	signedExponent                    // 1e-5
	grouped                           // 1,234 or 1.234.567
	zeroFraction                      // 1.05, which with a comma is no list of two numbers
	hasDigits                         // not NaN or Infinity
	notFinite                         // NaN or Infinity
	negative                          // a leading minus
	leadingZero                       // 007
	leadingPlus                       // +49, which may be a dialling code
	dressed                           // (1), 1-, 555 123, 555.123.456 or 10.100.100.100, which may be no number at all
	beyondBigInt
	beyondDouble
)

// number is a number in canonical text, with what is known of how it was written.
type number struct {
	text         []byte
	traits       traits
	whole, scale int // the digits that a decimal needs before and after the point
}

// scanNumber reads text with the given decimal mark. The result's text is appended to buf.
func scanNumber(buf, text []byte, mark byte) (n number, ok bool) {
	if len(text) > maxNumberSize {
		return n, false
	}
	text, n.traits, ok = cutSign(text)
	if n.text = buf; ok {
		n.text = append(n.text, '-')
	}
	if len(text) > 0 && text[0] > '9' {
		n.text, n.traits = append(n.text, text...), n.traits&^leadingPlus|notFinite
		return n, isNotFinite(text)
	}
	if n, text, ok = scanWhole(n, text, mark); !ok {
		return n, false
	}
	if len(text) > 0 && text[0] == mark {
		n.scale = digitCount(text[1:])
		n.text, text = append(append(n.text, '.'), text[1:1+n.scale]...), text[1+n.scale:]
		n.traits |= hasMark
		if n.scale > 0 && n.text[len(n.text)-n.scale] == '0' {
			n.traits |= zeroFraction
		}
	}
	n.traits |= hasDigits
	if ok = n.whole+n.scale > 0; !ok || len(text) == 0 {
		return n, ok
	}
	exponent, ok := types.ParseInt(text[1:], 16)
	n.text, n.traits = append(n.text, text...), n.traits|hasExponent
	if len(text) > 1 && digitCount(text[1:]) == 0 {
		n.traits |= signedExponent
	} else if n.traits&hasMark == 0 {
		n.traits |= bareExponent
	}
	n.whole, n.scale = max(n.whole+int(exponent), 0), max(n.scale-int(exponent), 0)
	return n, ok && text[0]|0x20 == 'e'
}

func cutSign(text []byte) (rest []byte, t traits, minus bool) {
	const typographicMinus = "\u2212"
	switch last := len(text) - 1; {
	case last < 1:
	case text[0] == '-':
		return text[1:], negative, true
	case text[0] == '+':
		return text[1:], leadingPlus, false
	case text[0] == '(' && text[last] == ')':
		return text[1:last], dressed, true
	case text[last] == '-':
		return text[:last], dressed, true
	case bytes.HasPrefix(text, []byte(typographicMinus)):
		return text[len(typographicMinus):], negative, true
	}
	return text, 0, false
}

func isNotFinite(text []byte) bool {
	return isOneOf(text, "nan", "inf", "infinity")
}

func isOneOf(text []byte, words ...string) bool {
	for _, word := range words {
		if len(text) == len(word) && bytes.EqualFold(text, []byte(word)) {
			return true
		}
	}
	return false
}

func digitCount(text []byte) int {
	n := 0
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return n
}

// scanWhole reads the digits before the mark, which may come in groups of three.
func scanWhole(n number, text []byte, mark byte) (_ number, rest []byte, ok bool) {
	n.whole = digitCount(text)
	n.text, rest = append(n.text, text[:n.whole]...), text[n.whole:]
	if n.whole > 1 && text[0] == '0' {
		n.traits |= leadingZero
	}
	if len(rest) == 0 || rest[0] == mark {
		return n, rest, true
	}
	for _, separator := range [...]string{",", ".", " ", "'", "\u00a0", "\u202f", "\u2009", "\u2019"} {
		if rest[0] != separator[0] || !bytes.HasPrefix(rest, []byte(separator)) {
			continue
		}
		if n.whole == 0 || n.whole > 3 || text[0] == '0' {
			return n, rest, false
		}
		groups := 0
		for ; bytes.HasPrefix(rest, []byte(separator)); groups++ {
			if rest = rest[len(separator):]; digitCount(rest) != 3 {
				return n, rest, false
			}
			n.text, n.whole, rest = append(n.text, rest[:3]...), n.whole+3, rest[3:]
		}
		likePhone, likeAddress := groups == 2 && n.whole == 9, groups == 3
		if separator == " " || separator == "." && (likePhone || likeAddress) {
			n.traits |= dressed
		} else {
			n.traits |= grouped
		}
		break
	}
	return n, rest, true
}

// mayBeCode reports whether n is spelled as codes are. Some spellings pass among numbers with fractions.
func (n number) mayBeCode(amongFractions bool) bool {
	const shortestPhoneNumber = 7
	switch {
	case n.traits&leadingZero != 0:
		return true
	case n.traits&(leadingPlus|hasMark) == leadingPlus && n.whole >= shortestPhoneNumber:
		return true
	}
	return !amongFractions && n.traits&(dressed|bareExponent) != 0
}

// withRange adds the traits that say which types are too narrow for n.
func (n number) withRange() number {
	if n.whole > bigIntDigits {
		if _, ok := types.ParseInt(n.text, 64); !ok {
			n.traits |= beyondBigInt
		}
	}
	if n.whole+n.scale > scalar.DoubleDigits {
		if f, ok := types.ParseFloat(n.text, 64); !ok || !scalar.KeepsDigits(n.text, f, 64) {
			n.traits |= beyondDouble
		}
	}
	return n
}

// IsMeasure reports whether text is a number with a short unit, as in $5, 12% and 3.5 kg.
func IsMeasure(text []byte) bool {
	const symbols, longestUnit = "$€£¥%°", 3
	if len(text) > 32 {
		return false
	}
	amount, unit, _ := bytes.Cut(text, []byte{' '})
	bare := bytes.Trim(amount, symbols)
	_, ok := scanNumber(nil, bare, '.')
	return ok && len(unit) <= longestUnit && digitCount(unit) == 0 && (len(unit) > 0 || len(bare) < len(amount))
}

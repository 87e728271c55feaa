package jsonrows

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/skeplake/skep/internal/format/cells"
)

// syntaxError is a fault at the scanner's position.
type syntaxError struct{ error }

type scanner struct {
	data []byte
	at   int
	grid *cells.Grid
	keys *knownKeys // nil until there is a nested value

	inField bool // the JSON is the text of a field, where a key may be a number or a word
}

func (s *scanner) skipSpace() { _, s.at = nextByte(s.data, s.at) }

func (s *scanner) accept(c byte) bool {
	if s.skipSpace(); s.at < len(s.data) && s.data[s.at] == c {
		s.at++
		return true
	}
	return false
}

func (s *scanner) expectedAt(at int, what string) error {
	s.at = at
	return s.expected(what)
}

func (s *scanner) expected(what string) error {
	if s.at >= len(s.data) && s.inField {
		return syntaxError{fmt.Errorf("the JSON ends too soon: expected %s", what)}
	} else if s.at >= len(s.data) {
		return syntaxError{fmt.Errorf("the JSON ends too soon: expected %s; is the file cut short?", what)}
	}
	found := s.data[s.at:min(len(s.data), s.at+20)]
	if end := bytes.IndexAny(found, "\r\n"); end > 0 {
		found = found[:end]
	}
	return syntaxError{fmt.Errorf("invalid JSON: expected %s, found %q", what, found)}
}

const eachByte, highBits = 0x0101010101010101, 0x8080808080808080

// plainBytes counts the bytes of a word before its first quote, backslash or control character.
func plainBytes(word uint64) int {
	special := (word ^ '"'*eachByte - eachByte | (word ^ '\\'*eachByte - eachByte) | (word - ' '*eachByte)) &^ word & highBits
	return bits.TrailingZeros64(special) >> 3
}

// plainEnd passes the bytes of a string that need no attention, but for some of the last 16 of data.
func plainEnd(data []byte, at int) int {
	for at+16 <= len(data) {
		// Two words at once spare a branch on the length of most strings, which is hard to predict.
		words := (*[16]byte)(data[at:])
		first := plainBytes(binary.LittleEndian.Uint64(words[:]))
		n := first + -(first>>3)&plainBytes(binary.LittleEndian.Uint64(words[8:]))
		if n < 16 {
			return at + n
		}
		at += 16
	}
	return at
}

// stringEnd returns the offset of the quote or control character that ends the
// string whose content starts at data[at], or len(data).
func stringEnd(data []byte, at int) (end int, escaped bool) {
	for at = plainEnd(data, at); at < len(data); at = plainEnd(data, at+1) {
		switch c := data[at]; {
		case c == '"' || c < ' ':
			return at, escaped
		case c == '\\':
			at, escaped = at+1, true
		}
	}
	return len(data), escaped
}

// string reads what follows an opening quote.
func (s *scanner) string() (cells.Span, error) {
	start := s.at
	end, escaped := stringEnd(s.data, start)
	if s.at = end; end == len(s.data) || s.data[end] != '"' {
		return cells.Span{}, s.expected("a closing quote")
	}
	if s.at++; !escaped {
		return cells.SpanOf(start, end), nil
	}
	text, err := appendUnescaped(append(s.grid.Text, '"'), s.data[start:end]) // for IsQuoted
	span := cells.SpanOf(len(s.grid.Text)+1, len(text))
	s.grid.Text = text
	return span, err
}

// HasStrings works out [cells.Grid.Strings] again for a column that has lost some values.
func HasStrings(g *cells.Grid, col int) bool {
	return slices.ContainsFunc(g.Columns[col][:g.Rows], func(span cells.Span) bool {
		return stringToken(g.Text, span).Next == cells.String && g.IsQuoted(span)
	})
}

func appendUnescaped(dst, text []byte) ([]byte, error) {
	for {
		at := bytes.IndexByte(text, '\\')
		if at < 0 {
			return append(dst, text...), nil
		}
		dst, text = append(dst, text[:at]...), text[at:]
		if i := strings.IndexByte(`"\/bfnrt`, text[1]); i >= 0 {
			dst, text = append(dst, "\"\\/\b\f\n\r\t"[i]), text[2:]
			continue
		}
		r, size := codeUnit(text), len(`\u0000`)
		if utf16.IsSurrogate(r) {
			if r, size = utf16.DecodeRune(r, codeUnit(text[size:])), 2*size; r == utf8.RuneError {
				r = -1
			}
		}
		if r < 0 {
			return dst, syntaxError{fmt.Errorf("invalid JSON: the escape in %q is no character", text[:min(len(text), 6)])}
		}
		dst, text = utf8.AppendRune(dst, r), text[size:]
	}
}

// codeUnit reads \uXXXX, or returns -1.
func codeUnit(text []byte) rune {
	if len(text) >= 6 && text[0] == '\\' && text[1] == 'u' {
		if unit, err := strconv.ParseUint(string(text[2:6]), 16, 16); err == nil {
			return rune(unit)
		}
	}
	return -1
}

// value reads that of a column.
func (s *scanner) value(col int) (span cells.Span, isString bool, err error) {
	var c byte
	switch c, s.at = nextByte(s.data, s.at); c {
	case '"':
		s.at++
		span, err = s.string()
		return span, stringToken(s.grid.Text, span).Next == cells.String, err
	case '{', '[':
		span, err = s.nested(col)
	default:
		span, s.at, err = s.literal(s.at)
	}
	return span, false, err
}

// literal reads the number or word at data[start], and returns the offset after it.
func (s *scanner) literal(start int) (span cells.Span, end int, err error) {
	if end = numberEnd(s.data, start); end > start {
		return cells.Span{Start: int32(start), End: int32(end)}, end, nil
	}
	return s.word(start)
}

// word is literal for what is no number.
func (s *scanner) word(start int) (span cells.Span, end int, err error) {
	// Python writes the last three.
	for _, word := range [...]string{"null", "true", "false", "NaN", "Infinity", "-Infinity"} {
		if bytes.HasPrefix(s.data[start:], []byte(word)) {
			if end = start + len(word); word != "null" {
				span = cells.SpanOf(start, end)
			}
			return span, end, nil
		}
	}
	return span, start, s.expectedAt(start, "a value")
}

// numberEnd returns the offset after the number at data[start], or start if there is none.
func numberEnd(data []byte, start int) int {
	if start+8 > len(data) {
		return anyNumberEnd(data, start)
	}
	// Most numbers end within a word. The next token waits only for that end, and not for the checks of the number.
	word := wordAt(data, start)
	above := word - '-'*eachByte
	others := (above + (0x80-('9'+1-'-'))*eachByte | above) & highBits // than - . / and digits
	if others == 0 {
		return anyNumberEnd(data, start)
	}
	size := uint(bits.TrailingZeros64(others)) &^ 7    // in bits
	marks := ^word & (0x10 * eachByte) & (1<<size - 1) // the bytes that are no digits
	ok := size > 0 && byte(word>>size)|0x20 != 'e'
	if marks != 0 {
		point := uint(bits.TrailingZeros64(marks)) &^ 7
		ok = ok && marks&(marks-1) == 0 && byte(word>>point) == '.' && point > 0 && point+8 < size
	}
	if !ok || byte(word) == '0' && byte(word>>8)-'0' <= 9 {
		return anyNumberEnd(data, start)
	}
	return start + int(size/8)
}

func anyNumberEnd(data []byte, start int) int {
	is := func(at int, a, b byte) bool { return at < len(data) && (data[at] == a || data[at] == b) }
	from := start
	if is(from, '-', '-') {
		from++
	}
	at := digitsEnd(data, from)
	if at > from && data[from] == '0' {
		at = from + 1
	}
	if at > from && is(at, '.', '.') {
		from = at + 1
		at = digitsEnd(data, from)
	}
	if at > from && is(at, 'e', 'E') {
		if from = at + 1; is(from, '+', '-') {
			from++
		}
		at = digitsEnd(data, from)
	}
	if at == from {
		return start
	}
	return at
}

// leadingDigits counts the bytes of a word before its first that is no digit.
func leadingDigits(word uint64) int {
	digits := word ^ '0'*eachByte
	return bits.TrailingZeros64((digits+0x76*eachByte|digits)&highBits) >> 3
}

// digitsEnd looks at words first, since the lengths of numbers are hard to predict.
func digitsEnd(data []byte, at int) int {
	for ; at+8 <= len(data); at += 8 {
		if n := leadingDigits(wordAt(data, at)); n < 8 {
			return at + n
		}
	}
	for at < len(data) && data[at]-'0' <= 9 {
		at++
	}
	return at
}

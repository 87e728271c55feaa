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

// stringEnd returns the offset of the quote or control character that ends the
// string whose content starts at data[at], or len(data).
func stringEnd(data []byte, at int) (end int, escaped bool) {
	const eachByte, highBits = 0x0101010101010101, 0x8080808080808080
	for at < len(data) {
		if at+8 <= len(data) {
			word := binary.LittleEndian.Uint64(data[at:])
			special := (word ^ '"'*eachByte - eachByte | (word ^ '\\'*eachByte - eachByte) | (word - ' '*eachByte)) &^ word & highBits
			if at += bits.TrailingZeros64(special) / 8; special == 0 {
				continue
			}
		}
		switch c := data[at]; {
		case c == '"' || c < ' ':
			return at, escaped
		case c == '\\':
			at, escaped = at+1, true
		}
		at++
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
	text, err := appendUnescaped(append(s.grid.Text, '"'), s.data[start:end]) // for HasStrings
	span := cells.SpanOf(len(s.grid.Text)+1, len(text))
	s.grid.Text = text
	return span, err
}

// HasStrings works out [cells.Grid.Strings] again for a column that has lost some values.
func HasStrings(g *cells.Grid, col int) bool {
	return slices.ContainsFunc(g.Columns[col][:g.Rows], func(span cells.Span) bool {
		return stringToken(g.Text, span).Next == cells.String && g.Text[span.Start-1] == '"'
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

func (s *scanner) value() (span cells.Span, isString bool, err error) {
	var c byte
	switch c, s.at = nextByte(s.data, s.at); c {
	case '"':
		s.at++
		span, err = s.string()
		return span, stringToken(s.grid.Text, span).Next == cells.String, err
	case '{', '[':
		span, err = s.nested()
	default:
		span, s.at, err = s.literal(s.at)
	}
	return span, false, err
}

// literal reads the number or word at data[start], and returns the offset after it.
func (s *scanner) literal(start int) (span cells.Span, end int, err error) {
	rest := s.data[start:]
	if size := numberSize(rest); size > 0 {
		return cells.Span{Start: int32(start), End: int32(start + size)}, start + size, nil
	}
	// Python writes the last three.
	for _, word := range [...]string{"null", "true", "false", "NaN", "Infinity", "-Infinity"} {
		if bytes.HasPrefix(rest, []byte(word)) {
			if end = start + len(word); word != "null" {
				span = cells.SpanOf(start, end)
			}
			return span, end, nil
		}
	}
	return span, start, s.expectedAt(start, "a value")
}

// numberSize returns the length of the number that text starts with, or 0.
func numberSize(text []byte) int {
	at := 0
	skip := func(a, b byte) bool {
		found := at < len(text) && (text[at] == a || text[at] == b)
		if found {
			at++
		}
		return found
	}
	digits := func() bool {
		start := at
		for at < len(text) && text[at]-'0' <= 9 {
			at++
		}
		return at > start
	}
	if skip('-', '-'); !skip('0', '0') && !digits() || skip('.', '.') && !digits() {
		return 0
	}
	if skip('e', 'E') {
		if skip('+', '-'); !digits() {
			return 0
		}
	}
	return at
}

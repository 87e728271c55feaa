package jsonrows

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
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
}

func (s *scanner) skipSpace() {
	for s.at < len(s.data) {
		if c := s.data[s.at]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return
		}
		s.at++
	}
}

func (s *scanner) accept(c byte) bool {
	if s.skipSpace(); s.at < len(s.data) && s.data[s.at] == c {
		s.at++
		return true
	}
	return false
}

func (s *scanner) expected(what string) error {
	if s.at >= len(s.data) {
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
	text, err := appendUnescaped(s.grid.Text, s.data[start:end])
	span := cells.SpanOf(len(s.grid.Text), len(text))
	s.grid.Text = text
	return span, err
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
	if s.accept('"') {
		span, err = s.string()
		return span, span.Start < span.End, err
	}
	start := s.at
	rest := s.data[start:]
	if size := numberSize(rest); size > 0 {
		s.at += size
		return cells.SpanOf(start, s.at), false, nil
	}
	if len(rest) > 0 && (rest[0] == '{' || rest[0] == '[') {
		span, err = s.nested()
		return span, true, err
	}
	// Python writes the last three.
	for _, word := range [...]string{"null", "true", "false", "NaN", "Infinity", "-Infinity"} {
		if bytes.HasPrefix(rest, []byte(word)) {
			if s.at += len(word); word != "null" {
				span = cells.SpanOf(start, s.at)
			}
			return span, false, nil
		}
	}
	return span, false, s.expected("a value")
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

// nested reads an object or array as text with no blanks between its tokens.
func (s *scanner) nested() (cells.Span, error) {
	start := s.at
	end, ok := nestedEnd(s.data, start)
	if !ok {
		return cells.Span{}, syntaxError{errors.New("invalid JSON: the nested value does not end; is the file cut short?")}
	}
	text := bytes.NewBuffer(s.grid.Text)
	if err := json.Compact(text, s.data[start:end]); err != nil {
		return cells.Span{}, syntaxError{fmt.Errorf("invalid JSON in the nested value: %w", err)}
	}
	span := cells.SpanOf(len(s.grid.Text), text.Len())
	s.at, s.grid.Text = end, text.Bytes()
	return span, nil
}

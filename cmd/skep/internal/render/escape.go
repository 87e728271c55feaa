package render

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/skeplake/skep/internal/data/column"
)

// Escape spells out what a terminal would obey or hide: control characters,
// changes of text direction, and bytes that are not UTF-8.
func Escape(text string) string { return escapeExcept(text, "") }

// EscapeLines is [Escape] for text that is laid out with line breaks and tabs.
func EscapeLines(text string) string { return escapeExcept(text, "\n\t") }

func escapeExcept(text, keep string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, column.IsControl) {
		return text
	}
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case column.IsControl(r) && !strings.ContainsRune(keep, r):
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

// A style is the parameter of an ANSI colour sequence.
type style string

const (
	bold style = "1"
	dim  style = "2"
	red  style = "1;31"
)

func (s style) paint(text string, color bool) string {
	if !color {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

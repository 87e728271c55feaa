package cells

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Place is where something stands in a file. Parts that are not known are zero.
type Place struct {
	File   string
	Line   int64 // from 1, in text
	Row    int64 // from 1, in a file that has no lines
	Column string
}

func (p Place) String() string {
	text := Printable(p.File)
	switch {
	case p.Line > 0:
		text += fmt.Sprintf(": line %d", p.Line)
	case p.Row > 0:
		text += fmt.Sprintf(": row %d", p.Row)
	case p.Column != "":
		return text + ": column " + Printable(p.Column)
	}
	if p.Column != "" {
		text += ", column " + Printable(p.Column)
	}
	return text
}

// Error is a fault in a file.
type Error struct {
	Place
	Err error
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %v", e.Place, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

// Printable quotes a name that a terminal would not show as it is.
func Printable(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) || r == unicode.ReplacementChar }) {
		return strconv.Quote(name)
	}
	return name
}

// FirstFew lists up to most names, each [Printable], and counts the rest.
func FirstFew(names []string, most int) string {
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, Printable(name))
	}
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(names)-most)
	}
	return strings.Join(shown, ", ")
}

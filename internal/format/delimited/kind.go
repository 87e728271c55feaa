package delimited

import (
	"bytes"
	"slices"
	"unicode"

	"github.com/skeplake/skep/internal/format/spelling"
)

// kind is what a field, or most of a column, holds. It tells rows from the lines that describe them.
type kind uint8

const (
	absent kind = iota // nothing, dashes, or a word such as NA
	text
	number // or true or false
	date
	figure // digits and signs that have no type, such as 09:30 and $5
	kindCount
)

func (k kind) isValue() bool { return k > text }

func (k kind) isAmount() bool { return k == number || k == figure }

func hasAmount(kinds []kind) bool { return slices.ContainsFunc(kinds, kind.isAmount) }

func kindOf(field []byte) kind {
	switch {
	case len(field) > 0 && !slices.ContainsFunc(field, func(c byte) bool { return !isDigit(c) }):
		return number
	case len(field) == 0 || startsRule[field[0]] && isDashes(field) || isWordForNull(field):
		return absent
	case spelling.IsProse(field):
		return text
	}
	switch isTyped, isDate := spelling.Classify(field); {
	case isDate:
		return date
	case isTyped:
		return number
	case hasDigit(field) && (!bytes.ContainsFunc(field, unicode.IsLetter) || spelling.IsMeasure(field)):
		return figure
	}
	return text
}

const digits = "0123456789"

func hasDigit(field []byte) bool { return slices.ContainsFunc(field, isDigit) }

func appendKinds(kinds []kind, fields [][]byte) []kind {
	for _, field := range fields {
		kinds = append(kinds, kindOf(field))
	}
	return kinds
}

// isDashes knows the rules that Markdown and the clients of databases draw, and a dash for no value.
func isDashes(field []byte) bool {
	return len(bytes.TrimLeft(field, "-=:+ ")) == 0 && bytes.ContainsAny(field, "-=") ||
		string(field) == "–" || string(field) == "—"
}

func isWordForNull(field []byte) bool {
	return len(field) <= len("null") && isWordOf(field, "?", "na", "n/a", "#n/a", "null", "none", `\n`)
}

func isYear(field []byte) bool {
	return len(field) == 4 && string(field) >= "1800" && string(field) < "2200" && kindOf(field) == number
}

// columnKinds returns the commonest kind of value in each column, or text if most of it is text.
func columnKinds(rows []record, width int) []kind {
	kinds, tallies := make([]kind, width), make([][kindCount]int32, width)
	for i := range rows {
		for col, own := range rows[i].kinds[:min(width, len(rows[i].kinds))] {
			tallies[col][own]++
		}
	}
	for col, counts := range tallies {
		switch values := counts[number] + counts[date] + counts[figure]; {
		case counts[text] > values:
			kinds[col] = text
		case values > 0:
			kinds[col] = number + kind(slices.Index(counts[number:], slices.Max(counts[number:])))
		}
	}
	return kinds
}

package hivetext

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/skeplake/skep/internal/data/scalar"
	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/format/javaregex"
)

// RegexKey is the property that holds the pattern of RegexSerDe.
const RegexKey = "input.regex"

// ErrNoRegex reports a table that has RegexSerDe and no pattern.
var ErrNoRegex = errors.New("RegexSerDe needs the property " + RegexKey)

// linePattern compiles a table's pattern, if it has one, to match whole lines. As in Hive, a dot matches any character.
func linePattern(properties map[string]string) (*javaregex.Regexp, error) {
	pattern, given := properties[RegexKey]
	if !given {
		return nil, nil
	}
	if _, err := javaregex.Compile(pattern); err != nil { // alone, so that the error quotes what the user wrote
		return nil, fmt.Errorf("%s: %w", RegexKey, err)
	}
	flags := "(?s)"
	if isTrue(properties["input.regex.case.insensitive"]) {
		flags = "(?si)"
	}
	return javaregex.Compile(flags + `\A(?:` + pattern + `)\z`)
}

// checkGroups refuses a pattern that does not have a group for each column.
func (f *file) checkGroups() error {
	switch {
	case f.pattern == nil:
		return ErrNoRegex
	case f.pattern.Groups() != f.schema.NumFields() && !f.lenient:
		return fmt.Errorf("%s has %d groups, and the table has %d columns", RegexKey, f.pattern.Groups(), f.schema.NumFields())
	}
	return nil
}

// splitByPattern makes a field of each group. One that takes no part in the match is NULL.
func (s *splitter) splitByPattern(line []byte, start int) error {
	text := line[start:]
	match, err := s.pattern.Find(nil, unsafe.String(unsafe.SliceData(text), len(text))) // which keeps no text
	if err != nil {
		return err
	}
	if match == nil {
		return fmt.Errorf("the line %s does not match %s%s", scalar.Quote(text), RegexKey, orLenient)
	}
	for at := 2; at < len(match); at += 2 {
		var span cells.Span
		if match[at] >= 0 {
			span = cells.SpanOf(start+match[at], start+match[at+1])
		}
		s.fields = append(s.fields, span)
	}
	return nil
}

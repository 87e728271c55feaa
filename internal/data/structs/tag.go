package structs

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/skeplake/skep/internal/data/types"
)

// parseTag reads `name,type,json,notnull`, where each part may be left out.
func (f *field) parseTag(tag string) error {
	name, options, _ := strings.Cut(tag, ",")
	if name != "" {
		f.name = name
	}
	for options != "" {
		var option string
		option, options = cutOption(options)
		switch strings.ToLower(strings.ReplaceAll(option, " ", "")) {
		case "notnull":
			f.notNull = true
		case "json":
			f.asJSON = true
		default:
			t, err := types.Parse(option)
			if err == nil && (f.typ.Kind != types.Null || t.Kind == types.Null) {
				err = errors.New("it must give one column type at most")
			}
			if err != nil {
				return fmt.Errorf("the tag %q is not name,type,json,notnull: %w", tag, err)
			}
			f.typ = t
		}
	}
	return nil
}

// cutOption cuts at the first comma that is not in the brackets of a type.
func cutOption(options string) (first, rest string) {
	depth := 0
	for i, c := range options {
		switch {
		case c == '(' || c == '<':
			depth++
		case c == ')' || c == '>':
			depth--
		case c == ',' && depth == 0:
			return options[:i], options[i+1:]
		}
	}
	return options, ""
}

// snakeCase turns UserID into user_id, HTTPStatus into http_status and URLs into urls.
func snakeCase(name string) string {
	letters := []rune(name)
	lowerAt := func(i int) bool { return i < len(letters) && unicode.IsLower(letters[i]) }
	var out strings.Builder
	for i, r := range letters {
		if i > 0 && unicode.IsUpper(r) && letters[i-1] != '_' {
			startsWord := lowerAt(i+1) && (letters[i+1] != 's' || lowerAt(i+2))
			if startsWord || !unicode.IsUpper(letters[i-1]) {
				out.WriteByte('_')
			}
		}
		out.WriteRune(unicode.ToLower(r))
	}
	return out.String()
}

package jsonpath

import (
	"strings"

	"github.com/tidwall/gjson"
)

// scanner checks a document, and in the same pass follows the keys of a path through its objects.
type scanner struct {
	text  string
	depth int
	// The path has led to the value found, which is empty if there is none, and has the steps rest to go.
	found string
	rest  Path
}

const (
	invalid = -1
	deepest = 10_000
)

// scan returns where the path leads before it meets anything but an object, and whether the document is valid.
func scan(document string, path Path) (found string, rest Path, ok bool) {
	s := scanner{text: document}
	end := s.follow(s.space(0), path)
	return s.found, s.rest, end != invalid && s.space(end) == len(document)
}

// at returns a byte of the text, or past its end one that no valid document has.
func (s *scanner) at(i int) byte {
	if uint(i) < uint(len(s.text)) {
		return s.text[i]
	}
	return 0
}

func (s *scanner) space(i int) int {
	for c := s.at(i); c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r'); c = s.at(i) {
		i++
	}
	return i
}

// follow is skip for a value that is on the path. Of equal keys, the last counts.
func (s *scanner) follow(i int, path Path) int {
	if len(path) > 0 && path[0].key != "" && s.at(i) == '{' {
		s.found = ""
		return s.object(i, path)
	}
	end := s.skip(i)
	if end != invalid {
		s.found, s.rest = s.text[i:end], path
	}
	return end
}

// skip returns the end of the value that starts at i, or invalid, as do the methods below.
func (s *scanner) skip(i int) int {
	switch s.at(i) {
	case '"':
		end, _ := s.quoted(i)
		return end
	case '{':
		return s.object(i, nil)
	case '[':
		return s.array(i)
	case 't':
		return s.word(i, "true")
	case 'f':
		return s.word(i, "false")
	case 'n':
		return s.word(i, "null")
	default:
		return s.number(i)
	}
}

func (s *scanner) word(i int, word string) int {
	if !strings.HasPrefix(s.text[i:], word) {
		return invalid
	}
	return i + len(word)
}

func (s *scanner) object(i int, path Path) int {
	if s.depth++; s.depth > deepest {
		return invalid
	}
	i = s.space(i + 1)
	for more := s.at(i) != '}'; more; {
		end, escapes := s.quoted(i)
		if end == invalid {
			return invalid
		}
		key := s.text[i+1 : end-1]
		if escapes && path != nil {
			key = gjson.Parse(s.text[i:end]).Str
		}
		if i = s.space(end); s.at(i) != ':' {
			return invalid
		}
		if i = s.space(i + 1); path != nil && key == path[0].key {
			i = s.follow(i, path[1:])
		} else {
			i = s.skip(i)
		}
		i, more = s.afterMember(i)
	}
	return s.leave(i, '}')
}

func (s *scanner) array(i int) int {
	if s.depth++; s.depth > deepest {
		return invalid
	}
	i = s.space(i + 1)
	for more := s.at(i) != ']'; more; {
		i, more = s.afterMember(s.skip(i))
	}
	return s.leave(i, ']')
}

// afterMember passes a comma, if there is one. It takes invalid too.
func (s *scanner) afterMember(i int) (next int, more bool) {
	if i = s.space(i); s.at(i) != ',' {
		return i, false
	}
	return s.space(i + 1), true
}

func (s *scanner) leave(i int, bracket byte) int {
	if s.depth--; s.at(i) != bracket {
		return invalid
	}
	return i + 1
}

func (s *scanner) quoted(i int) (end int, escapes bool) {
	if s.at(i) != '"' {
		return invalid, false
	}
	for text := s.text; ; {
		for i++; uint(i) < uint(len(text)) && isPlain[text[i]]; {
			i++
		}
		if s.at(i) == '"' {
			return i + 1, escapes
		}
		switch escapes = true; {
		case s.at(i) != '\\':
			return invalid, false
		case strings.IndexByte(`"\/bfnrt`, s.at(i+1)) >= 0:
			i++
		case s.at(i+1) == 'u' && i+6 <= len(text) && strings.Trim(text[i+2:i+6], "0123456789abcdefABCDEF") == "":
			i += 5
		default:
			return invalid, false
		}
	}
}

// isPlain is true of the bytes that stand for themselves in a string.
var isPlain = func() (plain [256]bool) {
	for c := range plain {
		plain[c] = c >= ' ' && c != '"' && c != '\\'
	}
	return plain
}()

func (s *scanner) number(i int) int {
	if s.at(i) == '-' {
		i++
	}
	if s.at(i) == '0' {
		i++
	} else {
		i = s.digits(i)
	}
	if s.at(i) == '.' {
		i = s.digits(i + 1)
	}
	if s.at(i)|0x20 == 'e' {
		if i++; s.at(i) == '+' || s.at(i) == '-' {
			i++
		}
		i = s.digits(i)
	}
	return i
}

// digits wants one at least.
func (s *scanner) digits(i int) int {
	end := i
	for s.at(end)-'0' <= 9 {
		end++
	}
	if end == i {
		return invalid
	}
	return end
}

package expr

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/format/javaregex"
	"github.com/skeplake/skep/internal/lang/expr/jsonpath"
)

func patternFunctions() []definition {
	return []definition{
		{"get_json_object(json, path)", "string", "The value at a path made of $, .key, [n] and [*]; NULL if it is absent or the JSON is not valid.", getJSONObject},
		{"like(str, pattern)", "boolean", "str LIKE pattern.", like},
		{"parse_url(url, part[, key])", "string", "The HOST, PATH, QUERY, REF, PROTOCOL, FILE, AUTHORITY or USERINFO of a URL; with QUERY and a key, that key's value.", parseURL},
		{"regexp_extract(str, regex[, group])", "string", "A group of the first match, by default group 1; '' if nothing matches.", withDefault(3, int32(1), regexpExtract)},
		{"regexp_replace(str, regex, replacement)", "string", "With every match replaced. $1 or ${name} in the replacement stands for a group.", regexpReplace},
		{"rlike|regexp(str, regex)", "boolean", "str RLIKE regex: whether regex matches any part of str.", rlike},
	}
}

func like(s *site) (*node, error) {
	return liftPattern(compileLike, func(matches func(string) bool, str string) (bool, error) { return matches(str), nil })(s.safe())
}

// compileLike reads a pattern in which a backslash escapes % and _, and is otherwise itself.
func compileLike(pattern string) (func(string) bool, error) {
	// Each segment lies between two %, and is literals with one _ between each two.
	segments := [][]string{nil}
	var text []byte
	endLiteral := func() {
		last := &segments[len(segments)-1]
		*last, text = append(*last, string(text)), text[:0]
	}
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\' && i+1 < len(pattern) && (pattern[i+1] == '%' || pattern[i+1] == '_'):
			i++
			text = append(text, pattern[i])
		case c == '%':
			endLiteral()
			segments = append(segments, nil)
		case c == '_':
			endLiteral()
		default:
			text = append(text, c)
		}
	}
	endLiteral()
	return func(str string) bool { return matchLike(segments, str) }, nil
}

// matchLike takes the earliest place for each segment, which never needs undoing.
func matchLike(segments [][]string, str string) bool {
	str, ok := cutSegment(str, segments[0])
	if len(segments) == 1 || !ok {
		return ok && str == ""
	}
	for _, segment := range segments[1 : len(segments)-1] {
		if str, ok = cutThroughSegment(str, segment); !ok {
			return false
		}
	}
	last := segments[len(segments)-1]
	for i := len(last) - 1; i > 0; i-- {
		if str, ok = strings.CutSuffix(str, last[i]); !ok || str == "" {
			return false
		}
		_, size := utf8.DecodeLastRuneInString(str)
		str = str[:len(str)-size]
	}
	return strings.HasSuffix(str, last[0])
}

func cutSegment(str string, segment []string) (rest string, ok bool) {
	str, ok = strings.CutPrefix(str, segment[0])
	for _, text := range segment[1:] {
		if !ok || str == "" {
			return "", false
		}
		_, size := utf8.DecodeRuneInString(str)
		str, ok = strings.CutPrefix(str[size:], text)
	}
	return str, ok
}

func cutThroughSegment(str string, segment []string) (rest string, ok bool) {
	for {
		at := strings.Index(str, segment[0])
		if at < 0 {
			return "", false
		}
		if rest, ok = cutSegment(str[at:], segment); ok || at == len(str) {
			return rest, ok
		}
		_, size := utf8.DecodeRuneInString(str[at:])
		str = str[at+size:]
	}
}

func rlike(s *site) (*node, error) {
	return liftPattern(func(pattern string) (*javaregex.Regexp, error) {
		if pattern == "" { // which matches nothing in Hive
			pattern = `[^\s\S]`
		}
		return javaregex.Compile(pattern)
	}, (*javaregex.Regexp).Match)(s)
}

func regexpExtract(s *site) (*node, error) {
	return patterned(1, javaregex.Compile, stringType, func(f *frame, regexes func(int) (*javaregex.Regexp, error)) (arrow.Array, error) {
		texts, groups := read[string](f.args[0]), read[int32](f.args[2])
		return fill(f, func(row int) (string, error) {
			re, err := regexes(row)
			if err != nil {
				return "", err
			}
			return extractGroup(re, texts(row), int(groups(row)))
		})
	}, stringType, stringType, intType)(s)
}

func extractGroup(re *javaregex.Regexp, text string, group int) (string, error) {
	var room [16]int
	switch m, err := re.Find(room[:], text); {
	case m == nil:
		return "", err
	case group < 0 || group > re.Groups():
		return "", fmt.Errorf("the regular expression has no group %d; group 0 is the whole match", group)
	case m[2*group] < 0:
		return "", errNull
	default:
		return text[m[2*group]:m[2*group+1]], nil
	}
}

func regexpReplace(s *site) (*node, error) {
	return patterned(1, javaregex.Compile, stringType, func(f *frame, regexes func(int) (*javaregex.Regexp, error)) (arrow.Array, error) {
		texts, templates := read[string](f.args[0]), read[string](f.args[2])
		var last struct {
			re          *javaregex.Regexp
			template    string
			replacement javaregex.Replacement
			err         error
		}
		return fillText(f, func(dst []byte, row int) ([]byte, error) {
			re, err := regexes(row)
			if err != nil {
				return nil, err
			}
			if re != last.re || templates(row) != last.template {
				last.re, last.template = re, templates(row)
				last.replacement, last.err = re.ParseReplacement(last.template)
			}
			if last.err != nil { // Java reads a replacement only when it has a match.
				if found, _ := re.Match(texts(row)); found {
					return nil, last.err
				}
			}
			return re.AppendReplaced(dst, texts(row), last.replacement, maxValueBytes)
		})
	}, stringType)(s)
}

func getJSONObject(s *site) (*node, error) {
	compile := func(text string) (jsonpath.Path, error) { return present(jsonpath.Compile(text)) }
	return patterned(1, compile, stringType, func(f *frame, paths func(int) (jsonpath.Path, error)) (arrow.Array, error) {
		documents := read[string](f.args[0])
		return fillText(f, func(dst []byte, row int) ([]byte, error) {
			path, err := paths(row)
			if err != nil {
				return nil, err
			}
			return present(path.Append(dst, documents(row)))
		})
	}, stringType)(s.safe())
}

// present makes NULL of a value that is not there.
func present[T any](value T, ok bool) (T, error) {
	if !ok {
		return value, errNull
	}
	return value, nil
}

// urlSyntax takes apart what java.net.URL accepts. net/url is stricter, and decodes.
var urlSyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?P<PROTOCOL>(?i:https?|ftp|file|mailto)):` +
		`(?://(?P<AUTHORITY>(?:(?P<USERINFO>[^/?#@]*)@)?(?P<HOST>\[[^/?#\]]*\]|[^/?#:]*)(?::\d*)?)(?P<PATH>/[^?#]*|)|(?P<PATH>/?(?:[^/?#][^?#]*)?))` +
		`(?:\?(?P<QUERY>[^#]*))?(?:#(?P<REF>(?s:.*)))?$`)
})

func parseURL(s *site) (*node, error) {
	if len(s.args) == 2 {
		return lift2(urlPart)(s.safe())
	}
	return lift3(queryValue)(s.safe())
}

func queryValue(url, part, key string) (string, error) {
	query, err := urlPart(url, part)
	if err != nil || part != "QUERY" {
		return "", errNull
	}
	for pair := range strings.SplitSeq(query, "&") {
		if name, value, ok := strings.Cut(pair, "="); ok && name == key {
			return value, nil
		}
	}
	return "", errNull
}

func urlPart(url, part string) (string, error) {
	url = strings.TrimSpace(url)
	m := urlSyntax().FindStringSubmatchIndex(url)
	if m == nil || part == "" {
		return "", errNull
	}
	group := func(name string) (string, bool) {
		for i, groupName := range urlSyntax().SubexpNames() {
			if groupName == name && m[2*i] >= 0 {
				return url[m[2*i]:m[2*i+1]], true
			}
		}
		return "", false
	}
	text, found := group(part)
	switch part {
	case "PROTOCOL":
		return strings.ToLower(text), nil
	case "HOST":
		return text, nil
	case "FILE":
		text, _ = group("PATH")
		if query, ok := group("QUERY"); ok {
			text += "?" + query
		}
		return text, nil
	default:
		return present(text, found)
	}
}

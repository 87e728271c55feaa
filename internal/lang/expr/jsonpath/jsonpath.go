// Package jsonpath evaluates the paths of Hive's get_json_object.
package jsonpath

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/skeplake/skep/internal/data/types"
)

// Path is a parsed path such as $.store.book[0].title.
type Path []step

// step is a key or, if that is empty, an index.
type step struct {
	key   string
	index int
}

const everyIndex = -1

// Compile parses a path, or reports that it is none.
func Compile(text string) (path Path, ok bool) {
	text, ok = strings.CutPrefix(text, "$")
	for ok && text != "" {
		var s step
		s, text, ok = cutStep(text)
		path = append(path, s)
	}
	return path, ok
}

func cutStep(text string) (s step, rest string, ok bool) {
	if text[0] == '.' {
		end := strings.IndexAny(text[1:]+".", ".[") + 1
		return step{key: text[1:end]}, text[end:], end > 1
	}
	inside, rest, closed := strings.Cut(text[1:], "]")
	index, err := strconv.ParseUint(inside, 10, 31)
	if s.index = int(index); inside == "*" {
		s.index, err = everyIndex, nil
	}
	return s, rest, text[0] == '[' && closed && err == nil
}

// Append appends what the path finds in document: a string as it is, anything else as
// compact JSON. It finds nothing in a document that is not valid.
func (p Path) Append(dst []byte, document string) (_ []byte, found bool) {
	if !valid(document) {
		return dst, false
	}
	value := gjson.Parse(document)
	if !value.IsObject() && (!value.IsArray() || len(p) > 0 && p[0].key != "") {
		return dst, false
	}
	for rest := p; len(rest) > 0; {
		if rest[0].key != "" {
			value, rest = member(value, rest[0].key), rest[1:]
		} else {
			value, rest = elements(value, rest)
		}
	}
	switch value.Type {
	case gjson.Null:
		return dst, false
	case gjson.String:
		return append(dst, value.Str...), true
	default:
		return appendCompact(dst, value.Raw), true
	}
}

// Members looks for some keys in a JSON object, in one pass. For each that has a value it calls found with its
// index and what [Path.Append] would give.
func Members(document string, keys []string, found func(key int, value string)) {
	object := gjson.Parse(document)
	if !object.IsObject() || !valid(document) {
		return
	}
	values := make([]gjson.Result, len(keys))
	object.ForEach(func(name, value gjson.Result) bool {
		for i, key := range keys {
			if name.Str == key {
				values[i] = value
			}
		}
		return true
	})
	for i, value := range values {
		if value.Type == gjson.String {
			found(i, value.Str)
		} else if value.Type != gjson.Null {
			found(i, string(appendCompact(nil, value.Raw)))
		}
	}
}

func valid(document string) bool {
	// gjson recurses without a limit, while encoding/json stops at this depth.
	const deepest = 10_000
	if len(document) > deepest && strings.Count(document, "[")+strings.Count(document, "{") > deepest {
		return json.Valid([]byte(document))
	}
	return gjson.Valid(document)
}

func list(values []gjson.Result) gjson.Result {
	if len(values) == 0 {
		return gjson.Result{}
	}
	raw := make([]string, len(values))
	for i, value := range values {
		raw[i] = value.Raw
	}
	return gjson.Result{Type: gjson.JSON, Raw: "[" + strings.Join(raw, ",") + "]"}
}

// member returns the last value of a key. Of an array it gathers that of each object, flattening lists.
func member(value gjson.Result, key string) (found gjson.Result) {
	if value.IsObject() {
		value.ForEach(func(name, v gjson.Result) bool {
			if name.Str == key {
				found = v
			}
			return true
		})
	}
	if !value.IsArray() {
		return found
	}
	var gathered []gjson.Result
	for _, element := range value.Array() {
		if element.IsObject() {
			gathered = append(gathered, member(element, key).Array()...)
		}
	}
	return list(gathered)
}

// elements applies the leading indexes of path, and returns the steps after them. One result stands alone.
func elements(value gjson.Result, path Path) (gjson.Result, Path) {
	values := []gjson.Result{value}
	for ; len(path) > 0 && path[0].key == ""; path = path[1:] {
		var next []gjson.Result
		for _, v := range values {
			if !v.IsArray() {
				continue
			}
			if items := v.Array(); path[0].index == everyIndex {
				next = append(next, items...)
			} else if path[0].index < len(items) {
				next = append(next, items[path[0].index])
			}
		}
		values = next
	}
	if len(values) == 1 {
		return values[0], path
	}
	return list(values), path
}

// appendCompact respells valid JSON as Java prints it once parsed.
func appendCompact(dst []byte, raw string) []byte {
	for raw != "" {
		size := 1
		switch c := raw[0]; {
		case c == '"':
			text := gjson.Parse(raw)
			dst, size = appendQuoted(dst, text.Str), len(text.Raw)
		case c == '-' || c-'0' <= 9:
			size = len(raw) - len(strings.TrimLeft(raw, "+-.0123456789eE"))
			dst = appendNumber(dst, raw[:size])
		case c > ' ':
			dst = append(dst, c)
		}
		raw = raw[size:]
	}
	return dst
}

func appendNumber(dst []byte, number string) []byte {
	if f, ok := types.ParseFloat(number, 64); ok && strings.ContainsAny(number, ".eE") {
		return types.AppendFloat(dst, f, 64)
	}
	return append(dst, number...)
}

func appendQuoted(dst []byte, text string) []byte {
	dst = append(dst, '"')
	for _, c := range []byte(text) {
		if i := strings.IndexByte("\"\\\b\f\n\r\t", c); i >= 0 {
			dst = append(dst, '\\', `"\bfnrt`[i])
		} else if c < ' ' {
			dst = fmt.Appendf(dst, `\u%04X`, c)
		} else {
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

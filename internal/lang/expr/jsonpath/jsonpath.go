// Package jsonpath evaluates the paths of Hive's get_json_object.
package jsonpath

import (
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
	raw, rest, ok := scan(document, p)
	if !ok || raw == "" {
		return dst, false
	}
	if len(rest) == len(p) && raw[0] != '{' && (raw[0] != '[' || len(p) > 0 && p[0].key != "") {
		return dst, false
	}
	switch {
	case len(rest) > 0:
	case raw[0] == '"' && strings.IndexByte(raw, '\\') < 0:
		return append(dst, raw[1:len(raw)-1]...), true
	case raw[0] != '"' && raw != "null":
		return appendCompact(dst, raw), true
	}
	value := walk(gjson.Parse(raw), rest)
	switch value.Type {
	case gjson.Null:
		return dst, false
	case gjson.String:
		return append(dst, value.Str...), true
	default:
		return appendCompact(dst, value.Raw), true
	}
}

// walk follows a path through a value that is valid.
func walk(value gjson.Result, path Path) gjson.Result {
	for len(path) > 0 {
		if path[0].key != "" {
			value, path = member(value, path[0].key), path[1:]
		} else {
			value, path = elements(value, path)
		}
	}
	return value
}

// Members looks for some keys in a JSON object, in one pass. For each that has a value it calls found with its
// index and what [Path.Append] would give.
func Members(document string, keys []string, found func(key int, value string)) {
	object := gjson.Parse(document)
	if _, _, valid := scan(document, nil); !valid || !object.IsObject() {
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
			number := scanner{text: raw}
			if size = number.number(0); size == number.digits(1) || size == 1 {
				dst = append(dst, raw[:size]...)
			} else {
				dst = appendFraction(dst, raw[:size])
			}
		case c > ' ':
			dst = append(dst, c)
		}
		raw = raw[size:]
	}
	return dst
}

func appendFraction(dst []byte, number string) []byte {
	if f, ok := types.ParseFloat(number, 64); ok {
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

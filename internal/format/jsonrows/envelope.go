package jsonrows

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrShortHead asks for more of the file.
var ErrShortHead = errors.New("the first object does not end")

// RefuseEnvelope fails if a file that starts with head is a single object that seems to hold the rows,
// as the reply of an API does. It passes an object whose rows would be under a key that isColumn knows,
// and one that has an id of its own.
func RefuseEnvelope(head []byte, whole bool, isColumn func(key string) bool) error {
	const longestRow = 4 << 20 // beyond which the first object is taken for the only one
	head = bytes.TrimLeft(head, space)
	if !bytes.HasPrefix(head, []byte{'{'}) {
		return nil
	}
	end, ends := nestedEnd(head, 0)
	switch {
	case ends && len(bytes.TrimLeft(head[end:], space)) > 0, !ends && whole:
		return nil
	case !whole && len(head) < longestRow:
		return ErrShortHead
	}
	const asOneRow = "--rows-at . loads it as one row"
	found := surveyObject(head)
	switch {
	case isColumn(cmp.Or(found.outerKey, found.firstKey)), ends && found.isRecord():
	case found.size > 0:
		return fmt.Errorf("the file is one object, with an array of objects at %q; --rows-at %s loads those as rows, and %s",
			found.path, shellWord(found.path), asOneRow)
	case found.isEmpty:
		return fmt.Errorf("the file is one object, with an empty array at %q; --rows-at %s takes that for the rows, and %s",
			found.path, shellWord(found.path), asOneRow)
	case found.hasIndex || found.hasGrid || found.members > 1 && found.arrays == found.members:
		return fmt.Errorf("the file is one object that seems to hold whole columns; "+
			"write an object for each row, as pandas does with orient='records', or %s", asOneRow)
	}
	return nil
}

// shellWord shows a path only if it can be typed as it is.
func shellWord(path string) string {
	if strings.ContainsFunc(path, func(r rune) bool { return r > 'z' || r < '.' || strings.ContainsRune(";<>?[\\]^`", r) }) {
		return "PATH"
	}
	return path
}

// envelope is what an object holds that may be rows.
type envelope struct {
	path     string // of the largest array of objects, or else of an empty one with a usual name for rows
	outerKey string // the first step of path
	size     int    // of that array, if it has objects
	isEmpty  bool
	hasGrid  bool // an array of arrays, with a usual name for rows
	firstKey string
	hasIndex bool // as in {"id":{"0":7,"1":8}}

	members, arrays int  // of the outermost object
	hasID           bool // among those, with a string or a number
}

// isRecord reports an order or an event: an object with an id. Replies may have one too, as in JSON-RPC, but then
// their rows lie under a usual name. Only "items" is as usual in a record.
func (e envelope) isRecord() bool {
	key := strings.ToLower(e.outerKey)
	return e.hasID && !e.hasGrid && (key == "items" || !slices.Contains(usualNames, key))
}

// surveyObject looks through an object, which may be cut short, and through the objects within it.
func surveyObject(data []byte) (found envelope) {
	const deepest = 32
	var keys []string // the last in each open object
	for at := 0; at < len(data); at++ {
		switch data[at] {
		case '{':
			if keys = append(keys, ""); len(keys) > deepest {
				return found
			}
		case '}':
			keys = keys[:max(len(keys)-1, 0)]
		case '"':
			end, _ := stringEnd(data, at+1)
			rest := data[min(end+1, len(data)):]
			if len(keys) > 0 && bytes.HasPrefix(bytes.TrimLeft(rest, space), []byte{':'}) {
				key := decodeKey(data[at+1 : end])
				found.hasIndex = found.hasIndex || len(keys) == 2 && keys[1] == "0" && key == "1"
				if len(keys) == 1 {
					found.members++
					found.firstKey = cmp.Or(found.firstKey, key)
					first, _ := nextByte(bytes.TrimLeft(rest, space), 1)
					found.hasID = found.hasID || (key == "id" || key == "_id") && (first == '"' || '0' <= first && first <= '9')
				}
				keys[len(keys)-1] = key
			}
			at = end
		case '[':
			end, _ := nestedEnd(data, at)
			found.addArray(keys, data[at:end])
			at = end - 1
		}
	}
	return found
}

// usualNames are the keys under which APIs put rows. Only they tell an empty page from a row with an empty list.
var usualNames = strings.Fields("data items results result rows records value values features hits entries")

// addArray takes note of the array at a path, which may be cut short.
func (e *envelope) addArray(keys []string, array []byte) {
	if len(keys) == 0 {
		return
	}
	if len(keys) == 1 {
		e.arrays++
	}
	content := bytes.TrimLeft(array[1:], space)
	starts := func(c byte) bool { return len(content) > 0 && content[0] == c }
	isUsual := slices.Contains(usualNames, strings.ToLower(keys[len(keys)-1]))
	switch {
	case starts('{') && len(array) > e.size:
		e.size = len(array)
	case starts(']') && isUsual && e.path == "":
		e.isEmpty = true
	default:
		e.hasGrid = e.hasGrid || starts('[') && isUsual
		return
	}
	e.path, e.outerKey = strings.Join(keys, "."), keys[0]
}

// decodeKey returns a key with a broken escape as it is written.
func decodeKey(content []byte) string {
	key := string(content)
	if bytes.IndexByte(content, '\\') >= 0 {
		_ = json.Unmarshal([]byte(`"`+key+`"`), &key)
	}
	return key
}

// nestedEnd returns the offset after the object or array at data[at], or len(data) and false.
func nestedEnd(data []byte, at int) (end int, ok bool) {
	for depth := 0; at < len(data); at++ {
		switch data[at] {
		case '"':
			at, _ = stringEnd(data, at+1)
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return at + 1, true
			}
		}
	}
	return len(data), false
}

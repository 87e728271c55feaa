package column

import (
	"encoding/base64"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// notation is a way to print values with brackets and quotes.
type notation uint8

const (
	// hiveNotation is how Hive prints nested values. It is JSON, but for what jsonNotation mends.
	hiveNotation notation = iota
	// jsonNotation quotes every map key, NaN and the infinities, and gives bytes in Base64.
	// It also escapes the characters that JSON allows but a terminal would obey.
	jsonNotation
)

// AppendJSON prints row i of a canonical array as JSON. A map is an object.
func AppendJSON(dst []byte, arr arrow.Array, i int) []byte { return jsonNotation.value(dst, arr, i) }

// AppendJSONString prints text as a JSON string.
func AppendJSONString(dst []byte, text string) []byte { return jsonNotation.quote(dst, text) }

func (n notation) value(dst []byte, arr arrow.Array, i int) []byte {
	if IsNull(arr, i) {
		return append(dst, "null"...)
	}
	switch typed := arr.(type) {
	case *array.String:
		return n.quote(dst, typed.Value(i))
	case *array.Date32, *array.Timestamp:
		return appendInQuotes(dst, arr, i)
	case *array.Binary:
		if n == jsonNotation {
			return append(base64.StdEncoding.AppendEncode(append(dst, '"'), typed.Value(i)), '"')
		}
	case *array.Float32, *array.Float64:
		if number := AppendText(dst, arr, i); n == hiveNotation || unicode.IsDigit(rune(number[len(number)-1])) {
			return number
		}
		return appendInQuotes(dst, arr, i)
	case *array.List:
		return n.list(dst, typed, i)
	case *array.Map:
		return n.entries(dst, typed, i)
	case *array.Struct:
		return n.members(dst, typed, i)
	}
	return AppendText(dst, arr, i)
}

// appendInQuotes is for a value whose text needs no escapes.
func appendInQuotes(dst []byte, arr arrow.Array, i int) []byte {
	return append(AppendText(append(dst, '"'), arr, i), '"')
}

func (n notation) list(dst []byte, lists *array.List, i int) []byte {
	dst = append(dst, '[')
	start, end := lists.ValueOffsets(i)
	for slot := start; slot < end; slot++ {
		if slot > start {
			dst = append(dst, ',')
		}
		dst = n.value(dst, lists.ListValues(), int(slot))
	}
	return append(dst, ']')
}

func (n notation) entries(dst []byte, maps *array.Map, i int) []byte {
	dst = append(dst, '{')
	entries := maps.ListValues().(*array.Struct)
	start, end := maps.ValueOffsets(i)
	for slot := start; slot < end; slot++ {
		if slot > start {
			dst = append(dst, ',')
		}
		key := len(dst)
		if dst = n.value(dst, entries.Field(0), int(slot)); n == jsonNotation && dst[key] != '"' {
			dst = n.quote(dst[:key], string(dst[key:]))
		}
		dst = n.value(append(dst, ':'), entries.Field(1), int(slot))
	}
	return append(dst, '}')
}

func (n notation) members(dst []byte, structs *array.Struct, i int) []byte {
	dst = append(dst, '{')
	dt := structs.DataType().(*arrow.StructType)
	for member := range structs.NumField() {
		if member > 0 {
			dst = append(dst, ',')
		}
		dst = n.value(append(n.quote(dst, dt.Field(member).Name), ':'), structs.Field(member), i)
	}
	return append(dst, '}')
}

func (n notation) quote(dst []byte, text string) []byte {
	dst = append(dst, '"')
	for _, r := range text {
		if r >= ' ' && r <= '~' && r != '"' && r != '\\' {
			dst = append(dst, byte(r))
		} else if i := strings.IndexRune("\"\\\b\f\n\r\t", r); i >= 0 {
			dst = append(dst, '\\', `"\bfnrt`[i])
		} else if r < ' ' || n == jsonNotation && IsControl(r) {
			dst = fmt.Appendf(dst, `\u%04x`, r)
		} else {
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}

// IsControl reports a character that a terminal would obey: a control character, a line break or a change of direction.
func IsControl(r rune) bool {
	if r <= unicode.MaxLatin1 {
		return unicode.IsControl(r)
	}
	return unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// JSONText returns each value of a canonical array as a string of JSON. NULL stays NULL.
func JSONText(arr arrow.Array) (arrow.Array, error) {
	texts := Strings{Offsets: make([]int32, arr.Len()+1)}
	for row := range arr.Len() {
		if !IsNull(arr, row) {
			texts.Data = AppendJSON(texts.Data, arr, row)
		}
		texts.Offsets[row+1] = int32(len(texts.Data))
	}
	return FromStrings(arrow.BinaryTypes.String, texts, Validity(arr))
}

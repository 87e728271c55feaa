package delimited

import (
	"bytes"
	"errors"
)

var errLastEscape = errors.New("the file ends in an escape character; is it cut short?")

// escapes reports whether c has lost its meaning after the escape character. Before any other byte,
// the escape character is text, as in C:\new.
func (d dialect) escapes(c byte) bool { return c == d.escape || c == '"' || d.isSeparator(c) }

// afterEscaped returns the offset of the first byte from at on that stop accepts and that is not escaped, or len(data).
func (d dialect) afterEscaped(data []byte, at int, stop func(byte) bool) int {
	for ; at < len(data) && !stop(data[at]); at++ {
		if data[at] == d.escape && at+1 < len(data) && d.escapes(data[at+1]) {
			at++
		}
	}
	return at
}

// isEscapedNull knows the \N of MySQL, Hive and PostgreSQL.
func (d dialect) isEscapedNull(field []byte) bool {
	return d.escape != 0 && len(field) == 2 && field[0] == d.escape && field[1] == 'N'
}

// needsUnescaping reports whether the content of a field differs from its value.
func (d dialect) needsUnescaping(content []byte, quoted bool) bool {
	return quoted && bytes.IndexByte(content, '"') >= 0 || d.escape != 0 && bytes.IndexByte(content, d.escape) >= 0
}

// appendUnescaped appends the value of a field, given its content. Within quotes, "" is a quote.
func (d dialect) appendUnescaped(dst, content []byte, quoted bool) []byte {
	for d.escape == 0 {
		at := bytes.IndexByte(content, '"')
		if at < 0 || !quoted {
			return append(dst, content...)
		}
		dst, content = append(dst, content[:at+1]...), content[at+2:]
	}
	for at := 0; at < len(content); at++ {
		if c := content[at]; at+1 < len(content) && (c == d.escape && d.escapes(content[at+1]) || c == '"' && quoted) {
			at++
		}
		dst = append(dst, content[at])
	}
	return dst
}

// cutEscaped is [dialect.Cut] for data with escapes, which takes a walk over every field.
func (d dialect) cutEscaped(data []byte) (cut int) {
	data = bytes.TrimSuffix(data, []byte{'\r'}) // an LF may follow
	for at := 0; ; {
		end, err := d.fieldEnd(data, at)
		if end == len(data) || errors.Is(err, errOpenQuote) {
			return cut
		}
		if at = end + 1; data[end] != d.delimiter {
			cut = at
		}
	}
}

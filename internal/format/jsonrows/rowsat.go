package jsonrows

import (
	"errors"
	"fmt"
	"io"
	"strings"
)

// RowsAt turns JSON that holds arrays at a path of keys, such as "result.items", into one array of all their elements.
// The path leads through arrays too, and the text may be several envelopes, each of which must have it.
// Every line break stays, so that an element keeps its line. Memory does not grow with the input.
func RowsAt(r io.Reader, path string) io.Reader {
	return &unwrapper{source: r, path: path, in: make([]byte, 32<<10)}
}

// unwrapper follows the nesting of its input, and leaves the grammar of the rows to their parser.
type unwrapper struct {
	source  io.Reader
	path    string
	in, out []byte
	read    int // of out
	err     error

	open              []container // those that lead to the rows, and then the array of rows
	depth             int         // within a row, or within a value that is off the path
	inString, escaped bool
	key               []byte // the start of the last string in the innermost container
	member            string // what remains of the path, if the last key was on it
	onPath            bool   // the next value is that key's
	found             bool   // the current envelope has the path
	started           bool   // the output has its [
	hasRows, joining  bool   // the next element follows those of an earlier array
}

type container struct {
	rest    string // of the path
	isArray bool
}

func (u *unwrapper) Read(p []byte) (int, error) {
	for u.read == len(u.out) {
		if u.err != nil {
			return 0, u.err
		}
		u.out, u.read = u.out[:0], 0
		n, err := u.source.Read(u.in)
		if u.err = u.filter(u.in[:n]); u.err == nil {
			u.err = err
		}
		if u.err == io.EOF { //nolint:errorlint // Only a bare EOF is the end.
			u.err = u.finish()
		}
	}
	n := copy(p, u.out[u.read:])
	u.read += n
	return n, nil
}

func (u *unwrapper) finish() error {
	if len(u.open) > 0 || u.inString {
		return errors.New("the JSON ends too soon; is the file cut short?")
	}
	if !u.started {
		u.out = append(u.out, '[')
	}
	u.out = append(u.out, ']')
	return io.EOF
}

func (u *unwrapper) inRows() bool { return len(u.open) > 0 && u.open[len(u.open)-1].rest == "" }

func (u *unwrapper) filter(data []byte) error {
	for len(data) > 0 {
		size, isRows := 1, u.inRows()
		if u.depth > 0 || u.inString {
			size = u.pass(data)
		} else if err := u.step(data[0]); err != nil {
			return err
		}
		if isRows && u.inRows() {
			u.out = append(u.out, data[:size]...)
		} else {
			u.keepLineBreaks(data[:size])
		}
		data = data[size:]
	}
	return nil
}

func (u *unwrapper) keepLineBreaks(data []byte) {
	for _, c := range data {
		if c == '\n' || c == '\r' {
			u.out = append(u.out, c)
		}
	}
}

// pass goes on through a string or a nested value, and returns how much of data belongs to it.
func (u *unwrapper) pass(data []byte) int {
	mayBeKey, depth, inString, escaped := u.depth == 0, u.depth, u.inString, u.escaped
	at := 0
	for ; at < len(data) && (depth > 0 || inString); at++ {
		switch c := data[at]; {
		case escaped:
			escaped = false
		case c == '"':
			inString = !inString
		case inString:
			escaped = c == '\\'
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	if mayBeKey {
		longest := len(`\u0000`)*len(u.path) + len(`x"`)
		u.key = append(u.key, data[:min(at, longest-len(u.key))]...)
	}
	u.depth, u.inString, u.escaped = depth, inString, escaped
	return at
}

// step takes a byte that stands directly in an open container, or between envelopes.
func (u *unwrapper) step(c byte) error {
	switch {
	case strings.IndexByte(space, c) >= 0:
		return nil
	case len(u.open) == 0 && c != '{' && c != '[':
		return fmt.Errorf("invalid JSON: expected an object that has %q, found %q", u.path, c)
	case len(u.open) == 0:
		u.found = false
		return u.enter(container{rest: u.path, isArray: c == '['})
	case c == '}' || c == ']':
		return u.leave(c)
	}
	inner, onPath := u.open[len(u.open)-1], u.onPath
	u.onPath = false
	if u.inRows() {
		if u.joining {
			u.out = append(u.out, ',')
		}
		u.hasRows, u.joining = true, false
	}
	switch opens := c == '{' || c == '['; {
	case onPath && c == 'n': // null, for no rows
		u.found = true
	case onPath && u.member == "" && c != '[':
		return fmt.Errorf("--rows-at: the value at %q is not an array", u.path)
	case opens && onPath:
		return u.enter(container{rest: u.member, isArray: c == '['})
	case opens && inner.isArray && !u.inRows():
		return u.enter(container{rest: inner.rest, isArray: c == '['})
	case opens:
		u.depth = 1
	case c == '"':
		u.inString, u.key = true, u.key[:0]
	case c == ':' && !inner.isArray && len(u.key) > 0:
		// A key may have dots of its own.
		key := decodeKey(u.key[:len(u.key)-1])
		if u.member, u.onPath = "", inner.rest == key; !u.onPath {
			u.member, u.onPath = strings.CutPrefix(inner.rest, key+".")
		}
	}
	return nil
}

func (u *unwrapper) enter(c container) error {
	const deepest = 1000
	if u.open = append(u.open, c); len(u.open) > deepest {
		return fmt.Errorf("the JSON is nested more than %d deep", deepest)
	}
	if u.inRows() {
		if !u.started {
			u.out = append(u.out, '[')
		}
		u.found, u.started, u.joining = true, true, u.hasRows
	}
	return nil
}

func (u *unwrapper) leave(c byte) error {
	inner := u.open[len(u.open)-1]
	if u.open = u.open[:len(u.open)-1]; inner.isArray != (c == ']') {
		return fmt.Errorf("invalid JSON: %q closes a bracket of the other kind", c)
	}
	if len(u.open) == 0 && !u.found {
		return fmt.Errorf("--rows-at: the JSON has nothing at %q; is it a server's error message?", u.path)
	}
	return nil
}

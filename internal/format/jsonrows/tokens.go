package jsonrows

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/skeplake/skep/internal/format/cells"
)

// deepestText is how deep a value may be nested, even if it is only kept as text.
const deepestText = 10_000

// nested reads an object or an array into the grid's tokens. Those in one place of all rows have the same column.
func (s *scanner) nested(col int) (cells.Span, error) {
	if s.keys == nil {
		s.keys = new(knownKeys)
	}
	first := len(s.grid.Tokens)
	end, err := s.container(s.at, 1, keyID(col))
	if err != nil {
		s.grid.Tokens = s.grid.Tokens[:first]
		return cells.Span{}, err
	}
	s.at = end
	return cells.NestedSpan(first), nil
}

// container reads the object or array at data[start], which lies in the value of a key, and returns the offset after it.
// It is the loop in which nested JSON spends its time, so it keeps its position to itself unless it calls for help.
func (s *scanner) container(start, depth int, parent keyID) (at int, err error) {
	if depth > deepestText {
		s.at = start
		return 0, syntaxError{fmt.Errorf("the value is nested more than %d levels deep", deepestText)}
	}
	g, data, keys := s.grid, s.data, &s.keys.byID
	own, isObject, closer := len(g.Tokens), data[start] == '{', data[start]+2 // as ASCII has the brackets
	// Append grows by a quarter, and would copy the tokens of a huge row five times.
	if 8*own > 7*cap(g.Tokens) {
		g.Tokens = slices.Grow(g.Tokens, own)
	}
	g.Tokens = append(g.Tokens, cells.Token{})
	key, guess := parent, &keys[parent].first
	c, at := nextByte(data, start+1)
	for more := c != closer; more; {
		if isObject {
			k := &keys[*guess]
			if at+headSize <= len(data) && k.headIs((*[headSize]byte)(data[at:])) && (k.isShort() || k.isAt(data, at)) {
				g.Tokens = append(g.Tokens, k.token)
				at += int(k.size)
			} else if *guess, at, err = s.newKey(c, at, parent); err != nil {
				return 0, err
			}
			key = *guess
			guess = &keys[key].next
			c, at = nextByte(data, at)
		}
		switch c {
		case '"':
			if end := plainEnd(data, at+1); end < len(data) && data[end] == '"' {
				g.Tokens = append(g.Tokens, stringToken(data, cells.SpanOf(at+1, end)))
				at = end + 1
			} else if at, err = s.anyString(at); err != nil {
				return 0, err
			}
		case '{', '[':
			if at, err = s.container(at, depth+1, key); err != nil {
				return 0, err
			}
		default:
			end := numberEnd(data, at)
			span := cells.Span{Start: int32(at), End: int32(end)}
			if end == at {
				if span, end, err = s.word(at); err != nil {
					return 0, err
				}
			}
			g.Tokens = append(g.Tokens, cells.Token{Span: span})
			at = end
		}
		c, at = nextByte(data, at)
		if more = c == ','; more {
			c, at = nextByte(data, at+1)
		} else if c != closer {
			return 0, s.expectedAt(at, ", or "+string(closer))
		}
	}
	g.Tokens[own] = cells.Token{Span: cells.Span{Start: int32(start), End: int32(at + 1)}, Next: int32(len(g.Tokens))}
	return at + 1, nil
}

// newKey is anyKey for a key that was not the one expected. It also returns the key's place among those known.
func (s *scanner) newKey(c byte, start int, parent keyID) (key keyID, at int, err error) {
	g, data := s.grid, s.data
	if end := plainEnd(data, start+1); c == '"' && end+1 < len(data) && data[end] == '"' && data[end+1] == ':' {
		g.Tokens = append(g.Tokens, cells.Token{Span: cells.SpanOf(start+1, end)})
		at = end + 2
	} else if at, err = s.anyKey(c, start); err != nil {
		return 0, 0, err
	}
	if s.keys.areMany(parent) {
		return ^parent, at, nil // any entry will do as a parent
	}
	token := &g.Tokens[len(g.Tokens)-1]
	key = s.keys.find(data, start, at, parent, *token)
	*token = s.keys.byID[key].token
	return key, at, nil
}

// anyKey adds the token of the key that starts with c at data[start], and returns the offset after its colon.
func (s *scanner) anyKey(c byte, start int) (at int, err error) {
	switch {
	case c == '"':
		at, err = s.anyString(start)
	case s.inField:
		var span cells.Span
		span, at, err = s.literal(start)
		s.grid.Tokens = append(s.grid.Tokens, cells.Token{Span: span})
	default:
		err = s.expectedAt(start, "a key in double quotes")
	}
	if err != nil {
		return 0, err
	}
	if c, at = nextByte(s.data, at); c != ':' {
		return 0, s.expectedAt(at, ":")
	}
	return at + 1, nil
}

// nextByte returns the first byte from data[at] on that is no blank, or 0 at the end, and its offset.
func nextByte(data []byte, at int) (byte, int) {
	for ; at < len(data); at++ {
		if c := data[at]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c, at
		}
	}
	return 0, at
}

func stringToken(text []byte, span cells.Span) cells.Token {
	if span.Start == span.End || isNotFinite(text[span.Start:span.End]) {
		return cells.Token{Span: span, Next: cells.Literal}
	}
	return cells.Token{Span: span, Next: cells.String}
}

// anyString adds the token of the string at data[start], and returns the offset after it.
// Half of a surrogate pair is no fault until the string is needed, since JSON text can keep it.
func (s *scanner) anyString(start int) (int, error) {
	g := s.grid
	s.at = start + 1
	span, err := s.string()
	switch {
	case err == nil:
		g.Tokens = append(g.Tokens, stringToken(g.Text, span))
	case json.Valid(s.data[start:s.at]):
		g.Tokens = append(g.Tokens, cells.Token{Span: cells.SpanOf(start+1, s.at-1), Next: cells.BrokenString})
		g.HasBrokenStrings = true
	default:
		return 0, err
	}
	return s.at, nil
}

// FromText reads the text of each field of a column as one JSON value, and returns a grid of those, to be released.
// Blank text is NULL. So is text that is no JSON, if refuse returns nil for it. A key need not be in quotes if it
// is a number or a boolean, since Hive prints maps so.
func FromText(g *cells.Grid, col int, refuse func(*cells.Error) error) (*cells.Grid, error) {
	values := g.Part(col, "", g.Rows, func(row int) int { return row })
	size := 0
	for _, span := range g.Columns[col][:g.Rows] {
		size += len(g.Field(span))
	}
	const spare = 1 << 10 // for the parsers' padding, and some unescaped text
	values.Text, values.Tokens = make([]byte, 0, size+spare), nil
	spans := values.Columns[0]
	for row, span := range g.Columns[col][:g.Rows] {
		spans[row] = cells.Span{Start: int32(len(values.Text)), End: int32(len(values.Text) + len(g.Field(span)))}
		values.Text = append(values.Text, g.Field(span)...)
	}
	s, all := scanner{grid: values, inField: true}, values.Text
	for row, span := range spans {
		s.data, s.at = all[:span.End], int(span.Start)
		value, err := s.wholeValue()
		if fault, ok := errors.AsType[syntaxError](err); ok {
			if err := refuse(&cells.Error{Place: values.Place(row, 0), Err: fault.error}); err != nil {
				values.Release()
				return nil, err
			}
			value = cells.Span{}
		}
		spans[row] = value
	}
	return values, nil
}

// wholeValue reads all that is left as one value.
func (s *scanner) wholeValue() (cells.Span, error) {
	if s.skipSpace(); s.at == len(s.data) {
		return cells.Span{}, nil
	}
	value, _, err := s.value(0)
	if s.skipSpace(); err == nil && s.at < len(s.data) {
		err = s.expected("nothing after the value")
	}
	return value, err
}

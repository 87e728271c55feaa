package jsonrows

import (
	"slices"
	"strings"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/cells"
)

// This file takes the objects and arrays of a column apart. Each part is the one column of a grid, so that it is
// typed and converted as a column of a file is. Fields of another shape count as NULL.

// bounds returns the tokens within a field, which are none unless it opens with that bracket.
func bounds(g *cells.Grid, span cells.Span, bracket byte) (first, end int32) {
	if !span.IsNested() || g.Text[g.Tokens[span.Token()].Start] != bracket {
		return 0, 0
	}
	return within(g.Tokens, span)
}

// within is bounds for a field that is known to be NULL or to have the bracket.
func within(tokens []cells.Token, span cells.Span) (first, end int32) {
	if !span.IsNested() {
		return 0, 0
	}
	return span.Token() + 1, tokens[span.Token()].Next
}

// after returns the token that follows a value and all its parts.
func after(tokens []cells.Token, at int32) int32 { return max(tokens[at].Next, at+1) }

// part is the one column of a grid while it is filled with the values of tokens.
type part struct {
	*cells.Grid
	spans []cells.Span
	marks int32 // of its scalars, all in one
}

func newPart(g *cells.Grid) part { return part{Grid: g, spans: g.Columns[0]} }

// put stores the value of a token in a row, and returns the token after it.
func (p *part) put(row int, tokens []cells.Token, at int32) (next int32) {
	token := tokens[at]
	if token.Next > 0 {
		p.spans[row] = cells.NestedSpan(int(at))
		return token.Next
	}
	p.spans[row] = token.Span
	p.marks |= token.Next
	return at + 1
}

// grid returns the first rows, or nil for the zero part.
func (p *part) grid(rows int) *cells.Grid {
	if p.Grid != nil {
		p.Rows, p.Columns[0], p.Strings[0] = rows, p.spans[:rows], p.marks != cells.Literal
	}
	return p.Grid
}

// mostParts is how many elements the arrays of a column may have, or how many keys and values its objects.
func mostParts(g *cells.Grid, col int, bracket byte) (tokens int) {
	for _, span := range g.Columns[col][:g.Rows] {
		first, end := bounds(g, span, bracket)
		tokens += int(end - first)
	}
	return tokens
}

// Elements returns those of the arrays of a column, to be released, and the bounds of each row among them.
func Elements(g *cells.Grid, col int) (_ *cells.Grid, offsets []int32) {
	offsets = make([]int32, g.Rows+1)
	rowOf := column.Nested{Len: g.Rows, Offsets: offsets}.RowOf
	elements := newPart(g.Part(col, types.ElementName, mostParts(g, col, '['), rowOf))
	slot, tokens := 0, g.Tokens
	for row, span := range g.Columns[col][:g.Rows] {
		for at, end := bounds(g, span, '['); at < end; slot++ {
			at = elements.put(slot, tokens, at)
		}
		offsets[row+1] = int32(slot)
	}
	return elements.grid(slot), offsets
}

// Entries is [Elements] for the keys and the values of objects.
func Entries(g *cells.Grid, col int) (_, _ *cells.Grid, offsets []int32) {
	offsets = make([]int32, g.Rows+1)
	rowOf := column.Nested{Len: g.Rows, Offsets: offsets}.RowOf
	keys := newPart(g.Part(col, types.KeyName, mostParts(g, col, '{')/2, rowOf))
	values := newPart(g.Part(col, types.ValueName, keys.Rows, rowOf))
	slot, tokens := 0, g.Tokens
	for row, span := range g.Columns[col][:g.Rows] {
		for at, end := bounds(g, span, '{'); at < end; slot++ {
			at = values.put(slot, tokens, keys.put(slot, tokens, at))
		}
		offsets[row+1] = int32(slot)
	}
	return keys.grid(slot), values.grid(slot), offsets
}

// keyIndex numbers the keys of objects in the order in which they first come.
type keyIndex struct {
	keys    []string
	numbers map[string]int
	// The parser mostly gives one span to all the keys that are the same, so the span is looked up first.
	order  []numberedKey // of the last object, which the next one mostly repeats
	recent [128]numberedKey
}

type numberedKey struct {
	span   cells.Span
	number int32
}

// guess reports whether a key is the one that the last object had at a position, and its number if so.
func (x *keyIndex) guess(position int, key cells.Span) (int, bool) {
	if position >= len(x.order) {
		return 0, false
	}
	return int(x.order[position].number), x.order[position].span == key
}

// number returns that of a key which guess did not know. A new key gets the next.
func (x *keyIndex) number(g *cells.Grid, position int, key cells.Span) int {
	recent := &x.recent[uint32(key.Start)*0x9e3779b1>>16%uint32(len(x.recent))]
	switch text := g.Field(key); {
	case recent.span == key && !key.IsNull(): // as an entry that is not in use has, and a key of null within a field
	case position < len(x.order) && x.keys[x.order[position].number] == string(text):
		*recent = numberedKey{key, x.order[position].number}
	default:
		*recent = numberedKey{key, int32(x.lookUp(text))}
	}
	if position == len(x.order) {
		x.order = append(x.order, numberedKey{})
	}
	x.order[position] = *recent
	return int(recent.number)
}

func (x *keyIndex) lookUp(key []byte) int {
	number, known := x.numbers[string(key)]
	if !known {
		if x.numbers == nil {
			x.numbers = map[string]int{}
		}
		number, x.keys = len(x.keys), append(x.keys, string(key))
		x.numbers[x.keys[number]] = number
	}
	return number
}

// Census is what the fields of a column hold.
type Census struct {
	// FirstObject and FirstArray are rows, or -1.
	FirstObject, FirstArray int
	// Objects counts those that have a key.
	Objects int
	// Members are in the order in which they first come.
	Members []Member
	// TooMany says that there are more keys than were asked for, and that no members are given.
	TooMany bool
}

// Member is a key that some objects have.
type Member struct {
	Key string
	// HasTwin says that some object has the key in another letter case too.
	HasTwin bool

	rows, values []int32
}

// Count is the number of objects that have the key.
func (m Member) Count() int { return len(m.rows) }

// Values returns a grid, to be released, with a row for each object that has the key.
func (m Member) Values(g *cells.Grid, col int) *cells.Grid {
	values := newPart(g.Part(col, m.Key, len(m.rows), func(row int) int { return int(m.rows[row]) }))
	for row, at := range m.values {
		values.put(row, g.Tokens, at)
	}
	return values.grid(len(m.rows))
}

// Survey takes the census of a column, with up to so many keys. Its cost does not depend on how sparse they are.
func Survey(g *cells.Grid, col, mostKeys int) Census {
	spans := g.Columns[col][:g.Rows]
	first := func(bracket byte) int {
		return slices.IndexFunc(spans, func(s cells.Span) bool { return s.IsNested() && g.Field(s)[0] == bracket })
	}
	c := Census{FirstObject: first('{'), FirstArray: first('[')}
	var index keyIndex
	for row, span := range spans {
		at, end := bounds(g, span, '{')
		if at < end {
			c.Objects++
		}
		for position := 0; at < end; position, at = position+1, after(g.Tokens, at+1) {
			key := g.Tokens[at].Span
			number, ok := index.guess(position, key)
			if !ok {
				number = index.number(g, position, key)
			}
			if number == mostKeys {
				c.Members, c.TooMany = nil, true
				return c
			}
			if number == len(c.Members) {
				c.Members = append(c.Members, Member{Key: index.keys[number]})
			}
			m := &c.Members[number]
			m.rows, m.values = append(m.rows, int32(row)), append(m.values, at+1)
		}
	}
	markTwins(c.Members)
	return c
}

func markTwins(members []Member) {
	spellings := make(map[string][]*Member, len(members))
	for i := range members {
		folded := strings.ToLower(members[i].Key)
		spellings[folded] = append(spellings[folded], &members[i])
	}
	for _, alike := range spellings {
		if len(alike) == 1 {
			continue
		}
		var rows []int32
		for _, m := range alike {
			rows = append(rows, slices.Compact(slices.Clone(m.rows))...)
		}
		slices.Sort(rows)
		hasTwins := len(slices.Compact(rows)) < len(rows)
		for _, m := range alike {
			m.HasTwin = hasTwins
		}
	}
}

// brokenString returns the refusal of the first key or scalar, right within a field, that is no text.
func brokenString(g *cells.Grid, span cells.Span) error {
	for at, end := bounds(g, span, g.Field(span)[0]); at < end; at = after(g.Tokens, at) {
		if token := g.Tokens[at]; token.Next == cells.BrokenString {
			_, err := appendUnescaped(nil, g.Field(token.Span))
			return err
		}
	}
	return nil
}

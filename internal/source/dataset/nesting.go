package dataset

import (
	"cmp"
	"slices"

	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/format/jsonrows"
)

// nesting is what has been seen of the objects and arrays in a column of JSON. Their parts are columns in turn.
type nesting struct {
	firstObject, firstArray *cells.Place
	element                 *fileColumn

	objects  int64 // that have a key
	members  []*fileColumn
	byHeader map[string]*fileColumn
	// values takes the place of the members once the keys are known to be data, such as someKey.
	values  *fileColumn
	someKey string

	excess error // the limit that the column would pass if it had a type
}

func (n *nesting) isNested() bool { return n.firstObject != nil || n.firstArray != nil }

// observe adds a column of a grid, which has the key pin among the file's pins, and lies in depth others.
func (f *file) observe(c *fileColumn, g *cells.Grid, col int, pin string, depth int) {
	c.profile.Observe(g, col)
	if !g.HasNested(col) {
		return
	}
	found := jsonrows.Survey(g, col, types.MaxLeaves)
	note := func(first **cells.Place, row int) {
		if *first == nil && row >= 0 {
			*first = new(g.Place(row, col))
		}
	}
	note(&c.firstObject, found.FirstObject)
	note(&c.firstArray, found.FirstArray)
	if depth == types.MaxDepth {
		c.excess = types.ErrTooDeep
		return
	}
	observePart := func(part *fileColumn, values *cells.Grid) {
		defer values.Release()
		if part.line == 0 && values.Rows > 0 {
			part.line = values.Place(0, 0).Line
		}
		f.clearNulls(values)
		f.observe(part, values, 0, pinBelow(pin, part.header), depth+1)
	}
	if found.FirstArray >= 0 {
		elements, _ := jsonrows.Elements(g, col)
		observePart(partOf(&c.element, types.ElementName), elements)
	}
	c.objects += int64(found.Objects)
	keys := census{objects: int64(found.Objects)}
	for _, m := range found.Members {
		keys.add(m.Key, int64(m.Count()))
	}
	if kind := f.pins[pin]; c.values != nil || found.TooMany || kind == types.Map || kind != types.Struct && keys.areSurelyData() {
		c.becomeMap()
		keys, values, _ := jsonrows.Entries(g, col)
		if c.someKey == "" && keys.Rows > 0 {
			c.someKey = string(keys.Field(keys.Columns[0][0]))
		}
		keys.Release()
		observePart(c.values, values)
		return
	}
	for _, m := range found.Members {
		member := c.member(m.Key)
		member.count, member.hasTwin = member.count+int64(m.Count()), member.hasTwin || m.HasTwin
		observePart(member, m.Values(g, col))
	}
}

// partOf returns an element or the values, which it makes if there are none yet.
func partOf(part **fileColumn, name string) *fileColumn {
	if *part == nil {
		*part = &fileColumn{header: name}
	}
	return *part
}

func (n *nesting) member(key string) *fileColumn {
	if n.byHeader[key] == nil {
		if n.byHeader == nil {
			n.byHeader = map[string]*fileColumn{}
		}
		n.byHeader[key] = &fileColumn{header: key}
		n.members = append(n.members, n.byHeader[key])
	}
	return n.byHeader[key]
}

// becomeMap merges the members into the values.
func (n *nesting) becomeMap() {
	partOf(&n.values, types.ValueName)
	for _, member := range n.members {
		n.someKey = cmp.Or(n.someKey, member.header)
		n.values.absorb(member)
	}
	n.members, n.byHeader = nil, nil
}

// absorb adds a copy of what was seen in later rows, or under another key.
func (c *fileColumn) absorb(later *fileColumn) {
	c.profile.Merge(&later.profile)
	c.line, c.hasTwin, c.count = cmp.Or(c.line, later.line), c.hasTwin || later.hasTwin, c.count+later.count
	c.firstObject, c.firstArray = cmp.Or(c.firstObject, later.firstObject), cmp.Or(c.firstArray, later.firstArray)
	c.objects, c.excess = c.objects+later.objects, cmp.Or(c.excess, later.excess)
	if later.element != nil {
		partOf(&c.element, types.ElementName).absorb(later.element)
	}
	if later.values != nil {
		c.becomeMap()
		c.someKey = cmp.Or(c.someKey, later.someKey)
		c.values.absorb(later.values)
	}
	for _, member := range later.members {
		if c.values != nil {
			c.values.absorb(member)
		} else {
			c.member(member.header).absorb(member)
		}
	}
}

// copy returns a column that can absorb others while c stays as it is.
func (c *fileColumn) copy() *fileColumn {
	copied := &fileColumn{header: c.header, stored: c.stored, unreadable: c.unreadable}
	copied.absorb(c)
	return copied
}

// prune keeps a column's tree small, however many keys the file has. It makes maps of the objects whose keys are
// surely data, then if need be of those whose keys may be, and at last of all, which then can only be refused.
func (f *file) prune(c *fileColumn, pin string) {
	if f.makeMaps(c, pin, census.areSurelyData, nil) > types.MaxLeaves &&
		f.makeMaps(c, pin, census.areData, nil) > types.MaxLeaves {
		f.makeMaps(c, pin, func(census) bool { return true }, types.ErrTooManyLeaves)
	}
}

// makeMaps goes from the top down, and returns the number of leaves that remain.
func (f *file) makeMaps(c *fileColumn, pin string, isMap func(census) bool, excess error) (leaves int) {
	if len(c.members) > types.MaxLeaves || len(c.members) > 0 && f.pins[pin] != types.Struct && isMap(censusOf(c)) {
		c.becomeMap()
		c.excess = excess
	}
	for _, part := range append(slices.Clip(c.members), c.element, c.values) {
		if part != nil {
			leaves += f.makeMaps(part, pinBelow(pin, part.header), isMap, excess)
		}
	}
	return max(leaves, 1)
}

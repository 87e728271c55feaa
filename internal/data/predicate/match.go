package predicate

import (
	"slices"

	"github.com/skeplake/skep/internal/data/partition"
	"github.com/skeplake/skep/internal/data/stats"
	"github.com/skeplake/skep/internal/data/types"
)

// Rows is what is known of some rows of one partition without reading them.
type Rows struct {
	Spec partition.Spec
	Key  partition.Key
	// Stats describes each leaf of some data Columns, as [Predicate.Tested] gives them. Nothing is known of the others.
	Columns []types.Field
	Stats   []stats.Column
	// KeysFollow says that derived keys are true to the rows. Other engines do not know how to derive them.
	KeysFollow bool
}

// MayMatch reports whether a bound predicate may be true of any of the rows. It errs only towards true.
func (p Predicate) MayMatch(rows Rows) bool {
	m := matcher{rows: rows, known: make(map[string]knownColumn, len(rows.Columns))}
	m.learn(rows.Columns, "", rows.Stats)
	return m.mayMatch(&p)
}

// MayMatchKey is [Predicate.MayMatch] for any rows that a partition could hold. It is exact for a predicate on keys alone.
func (p Predicate) MayMatchKey(spec partition.Spec, key partition.Key) bool {
	return p.MayMatch(Rows{Spec: spec, Key: key})
}

// matcher looks each column up once, since a predicate may test it thousands of times.
type matcher struct {
	rows  Rows
	known map[string]knownColumn // by path
}

type knownColumn struct {
	stats *stats.Column
	typ   *types.Type
}

// pathSeparator joins the names of a path. A dot would not do, since a name may have one.
const pathSeparator = "\x00"

// learn notes the statistics of the leaves of some fields, and returns those that follow them.
func (m *matcher) learn(fields []types.Field, prefix string, leaves []stats.Column) []stats.Column {
	for i := range fields {
		if field := &fields[i]; field.Type.IsNested() {
			leaves = m.learn(field.Type.Fields, prefix+field.Name+pathSeparator, leaves)
		} else {
			m.known[prefix+field.Name] = knownColumn{&leaves[0], &field.Type}
			leaves = leaves[1:]
		}
	}
	return leaves
}

func (m *matcher) mayMatch(p *Predicate) bool {
	switch p.Op {
	case AllOf, Hint, AnyOf:
		decisive := p.Op == AnyOf
		for i := range p.Operands {
			if m.mayMatch(&p.Operands[i]) == decisive {
				return decisive
			}
		}
		return !decisive
	case KeyIn:
		return p.Accepts(m.rows.Key)
	}
	if p.OfKeys != nil && m.rows.KeysFollow && !m.mayMatch(p.OfKeys) {
		return false
	}
	path := p.Column
	for _, name := range p.Fields {
		path += pathSeparator + name
	}
	switch col, isKnown := m.column(path); {
	case !isKnown:
		return true
	case p.Op == IsNull:
		return col.stats.MayHaveNull()
	case p.Op == NotNull:
		return !col.stats.AllNull
	default:
		return p.mayCompare(col.stats.Cast(*col.typ, p.Type))
	}
}

// column parses a key when it is first tested.
func (m *matcher) column(name string) (col knownColumn, isKnown bool) {
	if col, isKnown = m.known[name]; isKnown {
		return col, true
	}
	for i := range m.rows.Spec {
		if key := &m.rows.Spec[i]; key.Name == name {
			m.known[name] = knownColumn{new(stats.OfKey(key.Type, m.rows.Key[i])), &key.Type}
			return m.known[name], true
		}
	}
	return col, false
}

func (p Predicate) mayCompare(known stats.Column) bool {
	switch p.Op {
	case Less, LessEq:
		return known.MayBeBelow(p.Values[0], p.Op == LessEq)
	case Greater, GreaterEq:
		return known.MayBeAbove(p.Values[0], p.Op == GreaterEq)
	}
	if known.AllNull || known.Min == nil {
		return !known.AllNull
	}
	first, hasMin := slices.BinarySearchFunc(p.Values, known.Min, stats.Compare)
	if p.Op == NotIn {
		return !hasMin || known.MayBeAbove(known.Min, false)
	}
	// The first value from the minimum on is the likeliest. A NaN would be the last.
	return first < len(p.Values) && (known.MayEqual(p.Values[first]) || known.MayEqual(p.Values[len(p.Values)-1]))
}

package expr

import (
	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/predicate"
	"github.com/skeplake/skep/internal/lang/syntax"
)

func not(s *site) (*node, error) {
	n, err := typed(booleanType, func(f *frame) (arrow.Array, error) {
		return booleans(f.rows, f.valid.clone().andNot(f.args[0].bits(f.rows)), f.valid), nil
	}, booleanType)(s.safe())
	if err != nil {
		return nil, err
	}
	n.implies = func(verdict bool, columns []string) predicate.Predicate { return s.args[0].implied(!verdict, columns) }
	return n, nil
}

func negatedIf(negate bool, build builder) builder {
	return func(s *site) (*node, error) {
		n, err := build(s)
		if err != nil || !negate {
			return n, err
		}
		return not(s.with(n))
	}
}

func isNull(s *site) (*node, error) {
	return s.safe().nodeTakingNulls(booleanType, func(f *frame) (arrow.Array, error) {
		return booleans(f.rows, f.valid.clone().andNot(f.args[0].valid(f.rows)), f.valid), nil
	}).testingNull(s.args[0]).readingShape(), nil
}

func and(s *site) (*node, error) {
	return connective(s, false, func(b batch) (matching bitmap, err error) {
		for _, arg := range s.args {
			if b.live, err = arg.holds(b); err != nil {
				return nil, err
			}
		}
		return b.live, nil
	})
}

func or(s *site) (*node, error) {
	return connective(s, true, func(b batch) (bitmap, error) {
		open := b.live.clone()
		for _, arg := range s.args {
			matching, err := arg.holds(b.only(open))
			if err != nil {
				return nil, err
			}
			open.andNot(matching)
		}
		return b.live.clone().andNot(open), nil
	})
}

// connective is AND or OR. An operand sees only the rows that no earlier one has settled with the decisive value.
func connective(s *site, decisive bool, test func(batch) (bitmap, error)) (*node, error) {
	if err := s.expect(booleanType); err != nil {
		return nil, err
	}
	return (&node{typ: booleanType, args: s.args, test: test, implies: connecting(s.args, decisive), run: func(b batch) (vector, error) {
		open, known := b.live.clone(), b.live.clone()
		for _, arg := range s.args {
			v, err := arg.run(b.only(open))
			if err != nil {
				return v, err
			}
			settled := v.valid(b.rows)
			known.and(settled)
			if decisive {
				open.andNot(settled.and(v.bits(b.rows)))
			} else {
				open.andNot(settled.andNot(v.bits(b.rows)))
			}
		}
		values := b.live.clone().andNot(open)
		known.or(values)
		if !decisive {
			values = open
		}
		return vector{Array: booleans(b.rows, values, known)}, nil
	}}).folded(), nil
}

// branches gathers a result whose rows come from different expressions.
type branches struct {
	open    bitmap // the rows that have no value yet
	sources []vector
	which   []int32
	limit   textLimit
}

func newBranches(b batch) *branches {
	return &branches{open: b.live.clone(), which: make([]int32, b.rows), limit: b.textLimit()}
}

func (c *branches) take(v vector, rows bitmap) {
	c.sources = append(c.sources, v)
	for row := range rows.rows {
		c.which[row] = int32(len(c.sources))
	}
	c.open.andNot(rows)
}

func (c *branches) result(dt arrow.DataType) (vector, error) {
	if len(c.sources) == 1 && c.open.count() == 0 {
		return c.sources[0], nil
	}
	arr, err := choose(dt, c.sources, c.which, c.limit)
	return vector{Array: arr}, err
}

// searchedCase takes pairs of a condition and a result, then perhaps the ELSE.
func searchedCase(s *site) (*node, error) {
	if last := len(s.args) - 1; last%2 == 0 {
		s.args = append(s.args[:last:last], literal(true), s.args[last])
	}
	var conditions, results []*node
	for i := 0; i < len(s.args); i += 2 {
		if err := s.convert(i, booleanType); err != nil {
			return nil, err
		}
		conditions, results = append(conditions, s.args[i]), append(results, s.args[i+1])
	}
	t, err := s.unify(results)
	if err != nil {
		return nil, err
	}
	return (&node{typ: t, args: append(conditions[:len(results):len(results)], results...), run: func(b batch) (vector, error) {
		c := newBranches(b)
		for i := 0; i < len(conditions) && c.open.count() > 0; i++ {
			matching, err := conditions[i].holds(b.only(c.open))
			if err != nil {
				return vector{}, err
			}
			if matching.count() == 0 {
				continue
			}
			v, err := results[i].run(b.only(matching))
			if err != nil {
				return v, err
			}
			c.take(v, matching)
		}
		return c.result(column.ArrowType(t))
	}}).folded(), nil
}

// simpleCase takes an operand, then what searchedCase does, with values in place of conditions.
func simpleCase(s *site) (*node, error) {
	return share(s.args[0], func(operand *node) (n *node, err error) {
		args := s.args[1:]
		for i := 0; i+1 < len(args); i += 2 {
			if args[i], err = comparison(syntax.Eq)(s.with(operand, args[i])); err != nil {
				return nil, err
			}
		}
		return searchedCase(s.with(args...))
	})
}

func coalesce(s *site) (*node, error) {
	t, err := s.unify(s.args)
	if err != nil {
		return nil, err
	}
	return (&node{typ: t, args: s.args, run: func(b batch) (vector, error) {
		c := newBranches(b)
		for i := 0; i < len(s.args) && c.open.count() > 0; i++ {
			v, err := s.args[i].run(b.only(c.open))
			if err != nil {
				return v, err
			}
			if rows := v.valid(b.rows).and(c.open); rows.count() > 0 {
				c.take(v, rows)
			}
		}
		return c.result(column.ArrowType(t))
	}}).folded(), nil
}

func nullIf(s *site) (*node, error) {
	return share(s.args[0], func(x *node) (*node, error) {
		same, err := comparison(syntax.Eq)(s.with(x, s.args[1]))
		if err != nil {
			return nil, err
		}
		return searchedCase(s.with(same, null(x.typ), x))
	})
}

func nvl2(s *site) (*node, error) {
	missing, err := isNull(s.with(s.args[0]))
	if err != nil {
		return nil, err
	}
	return searchedCase(s.with(missing, s.args[2], s.args[1]))
}

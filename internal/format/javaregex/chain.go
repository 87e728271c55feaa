package javaregex

import (
	"math"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// chain is a pattern with no choice but how often each class repeats, such as ^(\d+)-([^/]*)/. Most patterns that
// extract text are such, and trying their links in turn is several times faster than an engine.
type chain []link

// link is one step of a chain.
type link struct {
	op   syntax.Op // a literal, a class, a text's beginning or end, or a capture for either bound of a group
	text string
	slot int // of a bound, in a Match

	class       *[256]membership
	least, most int
	lazy        bool
}

type membership uint8

const (
	outside membership = iota
	inside
	undecided // a byte of a longer character
)

// chainOf returns nil for any other pattern.
func chainOf(tree *syntax.Regexp) chain {
	switch tree.Op {
	case syntax.OpBeginText, syntax.OpEndText:
		return chain{{op: tree.Op}}
	case syntax.OpLiteral:
		if text := literalOf(tree); text != "" {
			return chain{{op: tree.Op, text: text}}
		}
		return nil
	case syntax.OpConcat, syntax.OpCapture:
		var links chain
		for _, sub := range tree.Sub {
			more := chainOf(sub)
			if links = append(links, more...); more == nil {
				return nil
			}
		}
		if tree.Op == syntax.OpCapture {
			links = slices.Concat(chain{{op: tree.Op, slot: 2 * tree.Cap}}, links, chain{{op: tree.Op, slot: 2*tree.Cap + 1}})
		}
		return links
	case syntax.OpStar:
		return repeating(tree, tree.Sub[0], 0, -1)
	case syntax.OpPlus:
		return repeating(tree, tree.Sub[0], 1, -1)
	case syntax.OpQuest:
		return repeating(tree, tree.Sub[0], 0, 1)
	case syntax.OpRepeat:
		return repeating(tree, tree.Sub[0], tree.Min, tree.Max)
	default:
		return repeating(tree, tree, 1, 1)
	}
}

// repeating returns nil unless one matches a single character. A negative most is no limit.
func repeating(tree, one *syntax.Regexp, least, most int) chain {
	set := runOf(one)
	switch {
	case one.Op == syntax.OpAnyChar:
		set = runOf(&syntax.Regexp{Op: syntax.OpCharClass, Rune: []rune{0, unicode.MaxRune}})
	case set == nil || set.repeats:
		return nil
	}
	l := link{op: syntax.OpCharClass, class: new([256]membership), least: least, most: most, lazy: tree.Flags&syntax.NonGreedy != 0}
	if most < 0 {
		l.most = math.MaxInt32
	}
	for c := range l.class {
		if c >= utf8.RuneSelf {
			l.class[c] = undecided
		} else if set.ascii[c] {
			l.class[c] = inside
		}
	}
	return chain{l}
}

// attempt is one search of a text.
type attempt struct {
	text  string
	match Match
	steps int // how many more it may take
}

// find fills in the first match. It is not sure, and leaves the text to an engine, once a class has met
// a character beyond ASCII, or it has taken more steps than are linear in the text's length.
func (c chain) find(text string, match Match) (found, sure bool) {
	a := attempt{text: text, match: match, steps: 8*len(text) + 64}
	first := &c[max(slices.IndexFunc(c, func(l link) bool { return l.op != syntax.OpCapture }), 0)]
	for start := 0; start <= len(text) && a.steps > 0; start++ {
		switch {
		case first.op == syntax.OpBeginText && start > 0:
			return false, true
		case first.op == syntax.OpLiteral:
			ahead := strings.Index(text[start:], first.text)
			if start += ahead; ahead < 0 {
				return false, true
			}
		case first.least > 0:
			for start < len(text) && first.class[text[start]] == outside {
				start++
			}
		}
		if match[0] = start; a.follow(c, start) {
			return true, true
		}
	}
	return false, a.steps > 0
}

func (a *attempt) follow(links chain, at int) bool {
	for i := range links {
		a.steps--
		switch l := &links[i]; l.op {
		case syntax.OpCapture:
			a.match[l.slot] = at
		case syntax.OpLiteral:
			if !strings.HasPrefix(a.text[at:], l.text) {
				return false
			}
			at += len(l.text)
		case syntax.OpCharClass:
			return a.repeat(l, links[i+1:], at)
		default:
			if l.op == syntax.OpBeginText && at > 0 || l.op == syntax.OpEndText && at < len(a.text) {
				return false
			}
		}
	}
	a.match[1] = at
	return true
}

// repeat tries the rest of the chain after each stretch that a class can take.
func (a *attempt) repeat(l *link, rest chain, at int) bool {
	text, n := a.text[at:], 0
	text = text[:min(len(text), l.most)]
	for n < len(text) && l.class[text[n]] == inside {
		n++
	}
	if a.steps -= n; n < len(text) && l.class[text[n]] == undecided {
		a.steps = 0
	}
	for tried := 0; tried <= n-l.least && a.steps > 0; tried++ {
		taken := n - tried
		if l.lazy {
			taken = l.least + tried
		}
		if a.follow(rest, at+taken) {
			return true
		}
	}
	return false
}

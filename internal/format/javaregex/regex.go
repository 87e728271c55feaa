// Package javaregex matches regular expressions as java.util.regex does.
//
// Go's linear-time engine runs a pattern wherever it gives Java's answer. Look-around,
// back-references and a few corners take a backtracking engine, with a time limit.
package javaregex

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

const (
	maxPatternBytes = 64 << 10
	matchTimeout    = 5 * time.Second
)

// ErrTooCostly reports a match that needed too much backtracking.
var ErrTooCostly = errors.New("the regular expression backtracks too much on this text; simplify it")

// Regexp is a compiled pattern. It is safe for concurrent use.
type Regexp struct {
	features
	literal      string         // the only text that matches, if there is one
	run          *run           // the one class that matches, if there is one
	chain        chain          // its links, if it has no alternatives
	linear       *regexp.Regexp // nil if the pattern needs backtracking
	matchesEmpty bool
	backtracking *regexp2.Regexp
}

// Compile parses a pattern in Java's syntax.
func Compile(pattern string) (*Regexp, error) {
	if len(pattern) > maxPatternBytes {
		return nil, fmt.Errorf("the regular expression is longer than %d KiB", maxPatternBytes>>10)
	}
	t := translator{rest: pattern}
	err := t.translate()
	re := &Regexp{features: t.features}
	if err == nil {
		re.backtracking, err = regexp2.Compile(t.backtracking.String())
	}
	if err != nil {
		return nil, fmt.Errorf("the regular expression %.60q is not valid: %w", pattern, err)
	}
	re.backtracking.MatchTimeout = matchTimeout
	if tree, err := syntax.Parse(t.linear.String(), syntax.Perl); err == nil && !t.needsBacktracking {
		re.linear, _ = regexp.Compile(t.linear.String()) // it has just parsed
		re.matchesEmpty, re.run = matchesEmpty(tree), runOf(tree)
		re.chain, re.literal = chainOf(tree), literalOf(tree)
	}
	return re, nil
}

// literalOf returns the only bytes that match a pattern, or "". U+FFFD is left to
// the engines, since it is also what a lone surrogate becomes in a string.
func literalOf(tree *syntax.Regexp) string {
	text := string(tree.Rune)
	if tree.Op != syntax.OpLiteral || tree.Flags&syntax.FoldCase != 0 || strings.ContainsRune(text, utf8.RuneError) {
		return ""
	}
	return text
}

func matchesEmpty(re *syntax.Regexp) bool {
	switch re.Op {
	case syntax.OpLiteral, syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL, syntax.OpNoMatch:
		return false
	case syntax.OpAlternate:
		return slices.ContainsFunc(re.Sub, matchesEmpty)
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		return !slices.ContainsFunc(re.Sub, func(sub *syntax.Regexp) bool { return !matchesEmpty(sub) })
	case syntax.OpRepeat:
		return re.Min == 0 || matchesEmpty(re.Sub[0])
	default:
		return true
	}
}

// Groups is the number of capturing groups.
func (re *Regexp) Groups() int { return len(re.groupNames) }

// linearSuits reports whether Go's engine agrees with Java's on text.
func (re *Regexp) linearSuits(text string) bool {
	if re.linear == nil {
		return false
	}
	if re.hasEnd {
		if last, _ := utf8.DecodeLastRuneInString(text); strings.ContainsRune(lineEnds, last) {
			return false
		}
	}
	return !re.hasBoundary || utf8.RuneCountInString(text) == len(text)
}

// Match reports whether the pattern occurs in text.
func (re *Regexp) Match(text string) (bool, error) {
	switch {
	case re.literal != "":
		return strings.Contains(text, re.literal), nil
	case re.linearSuits(text):
		var room [16]int
		if m, sure := re.findByChain(room[:], text); sure {
			return m != nil, nil
		}
		return re.linear.MatchString(text), nil
	}
	found, err := re.backtracking.MatchString(text)
	if err != nil {
		return false, ErrTooCostly
	}
	return found, nil
}

// Match holds the start and end, in bytes, of the whole match and of each group; -1 for a group that took no part.
type Match []int

func (re *Regexp) findByChain(room Match, text string) (first Match, sure bool) {
	if re.chain == nil {
		return nil, false
	}
	size := 2 * (re.Groups() + 1)
	first = slices.Grow(room[:0], size)[:size]
	found, sure := re.chain.find(text, first)
	if !found {
		return nil, sure
	}
	return first, true
}

// Find returns the first match, or nil. It may use the memory of room, which may be nil.
func (re *Regexp) Find(room Match, text string) (Match, error) {
	if re.linearSuits(text) {
		if m, sure := re.findByChain(room, text); sure {
			return m, nil
		}
		return re.linear.FindStringSubmatchIndex(text), nil
	}
	var first Match
	err := re.eachBacktracking(text, func(m Match) bool {
		first = m
		return false
	})
	return first, err
}

// Each passes successive matches to yield, which may not keep them, until it returns false.
func (re *Regexp) Each(text string, yield func(Match) bool) error {
	// Go's engine lists all matches at once, and leaves out an empty one that follows another.
	const longestListed = 1 << 20
	switch {
	case re.literal != "":
		for m := (Match{0, 0}); ; {
			at := strings.Index(text[m[1]:], re.literal)
			m[0], m[1] = m[1]+at, m[1]+at+len(re.literal)
			if at < 0 || !yield(m) {
				return nil
			}
		}
	case re.run != nil:
		re.run.each(text, yield)
		return nil
	case re.linearSuits(text) && !re.matchesEmpty && len(text) <= longestListed:
		for _, m := range re.linear.FindAllStringSubmatchIndex(text, -1) {
			if !yield(m) {
				break
			}
		}
		return nil
	default:
		return re.eachBacktracking(text, yield)
	}
}

func (re *Regexp) eachBacktracking(text string, yield func(Match) bool) error {
	runes := []rune(text)
	byteAt := func(index int) int { return index }
	if len(runes) != len(text) {
		starts := make([]int32, 0, len(runes)+1)
		for start := range text {
			starts = append(starts, int32(start))
		}
		starts = append(starts, int32(len(text)))
		byteAt = func(index int) int { return int(starts[index]) }
	}
	m := make(Match, 2*(re.Groups()+1))
	err := re.backtracking.FindRunesMatches(runes, 0, func(found regexp2.MatchView) bool {
		for group := range len(m) / 2 {
			m[2*group], m[2*group+1] = -1, -1
			if index, length, ok := found.GroupRange(group); ok {
				m[2*group], m[2*group+1] = byteAt(index), byteAt(index+length)
			}
		}
		return yield(m)
	})
	if err != nil {
		return ErrTooCostly
	}
	return nil
}

// Split passes yield the parts of text between matches, empty ones included.
func (re *Regexp) Split(text string, yield func(part string)) error {
	start := 0
	err := re.Each(text, func(m Match) bool {
		if m[1] > 0 { // An empty match at the very start makes no part.
			yield(text[start:m[0]])
			start = m[1]
		}
		return true
	})
	yield(text[start:])
	return err
}

// Cut returns the text before and after the first match at which [Regexp.Split] would cut it.
func (re *Regexp) Cut(text string) (before, after string, found bool, err error) {
	if re.literal != "" {
		before, after, found = strings.Cut(text, re.literal)
		return before, after, found, nil
	}
	before = text
	err = re.Each(text, func(m Match) bool {
		if found = m[1] > 0; found {
			before, after = text[:m[0]], text[m[1]:]
		}
		return !found
	})
	return before, after, found, err
}

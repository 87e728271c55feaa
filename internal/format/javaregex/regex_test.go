package javaregex

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func allMatches(t *testing.T, re *Regexp, text string) (matches []Match) {
	if err := re.Each(text, func(m Match) bool { matches = append(matches, slices.Clone(m)); return true }); err != nil {
		t.Fatal(err)
	}
	return matches
}

func TestBothEnginesAgree(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	join := func(most int, parts ...string) (text string) {
		for range 1 + r.IntN(most) {
			text += parts[r.IntN(len(parts))]
		}
		return text
	}
	for range 3000 {
		pattern := join(5, "a", "b", "é", ".", "^", "$", `\b`, `\w`, `\S`, "[^a]", "(a|b)", "(ab)?", "a*", "a+", `\W+`, "[a-é]+", "b+?", ".{2}", "|",
			"(a*)", "([^b]+?)", "(.*)b", "a?", `(\w{1,2})`, "(?i)A", "(?s)")
		re, err := Compile(pattern)
		if err != nil {
			t.Fatal(err)
		}
		backtracker := &Regexp{features: re.features, backtracking: re.backtracking}
		for range 5 {
			text := join(6, "a", "b", "ab", "é", " ", "\n", "\r", "")
			got, want := allMatches(t, re, text), allMatches(t, backtracker, text)
			first, _ := re.Find(nil, text)
			found, _ := re.Match(text)
			if !reflect.DeepEqual(got, want) || found != (want != nil) || found && !slices.Equal(first, want[0]) {
				t.Fatalf("%q in %q: matches %v, the first %v; backtracking gives %v", pattern, text, got, first, want)
			}
		}
	}
}

func TestRunawayBacktrackingIsAnError(t *testing.T) {
	re, err := Compile(`^(a|aa|a\1)+(?=b)`)
	if err != nil {
		t.Fatal(err)
	}
	re.backtracking.MatchTimeout = time.Millisecond
	if _, err := re.Match(strings.Repeat("a", 200) + "cb"); !errors.Is(err, ErrTooCostly) {
		t.Errorf("got %v", err)
	}
}

func TestHugePatternsAreRefused(t *testing.T) {
	for _, pattern := range []string{strings.Repeat("a", 1<<20), strings.Repeat(`\pL`, 20_000), "[" + strings.Repeat(`\pL`, 20_000) + "]", strings.Repeat("(", 5000), strings.Repeat("[", 5000)} {
		if _, err := Compile(pattern); err == nil {
			t.Errorf("%.20q was accepted", pattern)
		}
	}
}

func FuzzCompile(f *testing.F) {
	f.Add(`(?i)(?<x>[a-c&&[^b]]\p{Lu}++)\k<x>\Q.\E\x{41}\u00e9\012$`, "aÉ.", "${x}$1\\$")
	f.Fuzz(func(_ *testing.T, pattern, text, template string) {
		if re, err := Compile(pattern); err == nil {
			re.backtracking.MatchTimeout = time.Millisecond
			replacement, _ := re.ParseReplacement(template)
			_, _ = re.AppendReplaced(nil, text, replacement, 1<<10)
		}
	})
}

func TestALoneSurrogateIsNotTheReplacementCharacter(t *testing.T) {
	for pattern, want := range map[string]bool{`\uD800`: false, `\d\uD800`: false, `\uFFFD`: true, `\d\uFFFD`: true} {
		re, err := Compile(pattern)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := re.Match("1\ufffd"); got != want || err != nil {
			t.Errorf("%s: got %v, %v; want %v", pattern, got, err, want)
		}
	}
}

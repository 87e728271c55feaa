package dataset

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/skeplake/skep/internal/format/cells"
)

// likeness is how closely a header resembles a column, from the closest.
type likeness int

const (
	sameSource likeness = iota // the header that the column was made from
	sameName
	sameButCase
	sameInSnakeCase
	sameButGaps
	sameButSigns // if the column remembers no header, or this header has no signs
	likenesses
)

// directory finds columns by any form of their names, or of the headers that they were made from.
type directory struct {
	columns []entry
	byForm  map[form][]int
}

type entry struct{ name, source string }

// form is what must be equal for a likeness.
type form struct {
	likeness
	text string
}

// formsOf returns the texts of a header's forms. name stands in for it if it has no letter or digit.
func formsOf(header, name string) [likenesses]string {
	snake, signs := cmp.Or(SnakeCase(header), name), signsOf(header)
	letters := strings.ReplaceAll(snake, "_", "")
	return [...]string{header, cmp.Or(header, name), strings.ToLower(header), snake + signs, letters + signs, letters}
}

// add lists a column, whose index is the next. source is "" if it remembers no header.
func (d *directory) add(name, source string) {
	if d.byForm == nil {
		d.byForm = map[form][]int{}
	}
	index := len(d.columns)
	d.columns = append(d.columns, entry{name, source})
	put := func(l likeness, text string) {
		if key := (form{l, text}); text != "" && !slices.Contains(lastOf(d.byForm[key]), index) {
			d.byForm[key] = append(d.byForm[key], index)
		}
	}
	forms := formsOf(cmp.Or(source, name), name)
	forms[sameSource], forms[sameName] = source, name
	for l, text := range forms {
		put(likeness(l), text)
	}
	if strings.ReplaceAll(name, "_", "") != forms[sameButSigns] {
		put(sameButSigns, formsOf(name, name)[sameButSigns])
	}
}

func lastOf(indexes []int) []int { return indexes[max(len(indexes)-1, 0):] }

// candidates lists the columns that a header, whose forms are given, resembles just so closely.
func (d *directory) candidates(l likeness, forms [likenesses]string) []int {
	found := d.byForm[form{l, forms[l]}]
	if hasSigns := forms[sameButGaps] != forms[sameButSigns]; l == sameButSigns && hasSigns {
		return slices.DeleteFunc(slices.Clone(found), func(i int) bool { return d.columns[i].source != "" })
	}
	return found
}

// knows reports whether a header is the very name or source of a column.
func (d *directory) knows(header string) bool {
	return len(d.byForm[form{sameSource, header}])+len(d.byForm[form{sameName, header}]) > 0
}

// find returns the column that a user means by a name.
func (d *directory) find(name string) (index int, found bool, err error) {
	forms := formsOf(name, "")
	for l := range likenesses {
		switch candidates := d.candidates(l, forms); {
		case len(candidates) == 1, len(candidates) > 1 && l == sameSource:
			return candidates[0], true, nil
		case len(candidates) > 1:
			return 0, false, fmt.Errorf("%s could mean %s", cells.Printable(name), d.either(candidates))
		}
	}
	return 0, false, nil
}

func (d *directory) either(indexes []int) string {
	show := func(e entry) string { return cells.Printable(cmp.Or(e.source, e.name)) }
	return show(d.columns[indexes[0]]) + " or " + show(d.columns[indexes[1]])
}

// unmatched is the match of a header that has no column.
const unmatched = -1

// ambiguity is a header that cannot be matched without a guess.
type ambiguity struct {
	header int
	reason string
}

// match pairs the headers of one file with columns, the closest pairs first. No column is used twice.
// Only headers that are the very same go by their order.
func (d *directory) match(headers []string) ([]int, *ambiguity) {
	names := steadyNames(headers)
	matches, forms := make([]int, len(headers)), make([][likenesses]string, len(headers))
	seen := map[string]bool{}
	for i, header := range headers {
		matches[i], forms[i] = unmatched, formsOf(header, names[i])
		if seen[header] { // a repeat is known by its source or its number
			forms[i] = [likenesses]string{sameSource: header, sameName: names[i]}
		}
		seen[header] = true
	}
	type claim struct {
		header int
		likeness
	}
	claims := map[int]claim{}
	isFree := func(column int) bool { _, claimed := claims[column]; return !claimed }
	for l := range likenesses {
		for i := range headers {
			if matches[i] != unmatched {
				continue
			}
			candidates := d.candidates(l, forms[i])
			free := slices.IndexFunc(candidates, isFree)
			switch {
			case free >= 0 && (len(candidates) == 1 || l == sameSource):
				matches[i], claims[candidates[free]] = candidates[free], claim{i, l}
			case free >= 0:
				return nil, &ambiguity{i, "it could mean " + d.either(candidates)}
			case len(candidates) == 1 && l > sameName && claims[candidates[0]].likeness == l:
				rival := cells.Printable(headers[claims[candidates[0]].header])
				return nil, &ambiguity{i, fmt.Sprintf("it and %s both fit the column %s", rival, d.columns[candidates[0]].name)}
			}
		}
	}
	return matches, d.forgottenTwin(headers, matches, isFree)
}

// forgottenTwin finds a header that went to a column x, though it may belong in an x_2 that has no header in
// the file. Such a pair is made of headers like Margin $ and Margin %, and only its sources say which is which.
func (d *directory) forgottenTwin(headers []string, matches []int, isFree func(column int) bool) *ambiguity {
	spellings := sync.OnceValue(func() map[string][]string { // few tables have such a pair
		byName := map[string][]string{}
		for _, header := range headers {
			name := SnakeCase(header)
			byName[name] = append(byName[name], header)
		}
		return byName
	})
	for i, match := range matches {
		if match == unmatched || d.columns[match].source != "" {
			continue
		}
		name := d.columns[match].name
		twins := d.byForm[form{sameName, name + "_2"}]
		if len(twins) == 0 || d.columns[twins[0]].source != "" || !isFree(twins[0]) {
			continue
		}
		if signsOf(headers[i]) != "" || slices.ContainsFunc(spellings()[name], func(other string) bool { return other != headers[i] }) {
			return &ambiguity{i, fmt.Sprintf("it could mean %s or %[1]s_2", name)}
		}
	}
	return nil
}

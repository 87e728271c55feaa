package dataset

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// SnakeCase turns Flight Date, flightDate and FLIGHT-DATE into flight_date.
func SnakeCase(header string) string {
	if !strings.ContainsFunc(header, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '_' }) {
		return header
	}
	runes := []rune(norm.NFKC.String(header))
	name := make([]rune, 0, len(runes)+4)
	gap := false
	for i, r := range runes {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && !unicode.IsMark(r) {
			gap = gap || r != '\'' && r != '’'
			continue
		}
		if (gap || startsWord(runes, i)) && len(name) > 0 && name[len(name)-1] != '_' && r != '_' {
			name = append(name, '_')
		}
		name, gap = append(name, unicode.ToLower(r)), false
	}
	return string(name)
}

// startsWord finds the capitals that begin a word in userId and HTTPStatus, but not the one in IDs.
func startsWord(runes []rune, i int) bool {
	isLower := func(i int) bool { return i < len(runes) && unicode.IsLower(runes[i]) }
	if i == 0 || !unicode.IsUpper(runes[i]) {
		return false
	}
	return isLower(i-1) || isLower(i+1) && (runes[i+1] != 's' || isLower(i+2))
}

// namesFor gives each header a name in snake case, or one for its position if it has no letter or digit.
// A header whose key an earlier one has gets a number, which no other header's name has.
func namesFor(headers []string, key func(header, name string) string) []string {
	names, taken := make([]string, len(headers)), map[string]bool{}
	for i, header := range headers {
		names[i] = cmp.Or(SnakeCase(header), positionName(i))
		taken[names[i]] = true
	}
	last := map[string]int{} // the last number of each key
	for i, name := range names {
		k := key(headers[i], name)
		if last[k] == 0 {
			last[k] = 1
			continue
		}
		for taken[names[i]] {
			last[k]++
			names[i] = fmt.Sprintf("%s_%d", name, last[k])
		}
		taken[names[i]] = true
	}
	return names
}

// uniqueNames are distinct, and so fit for the columns of a new table.
func uniqueNames(headers []string) []string {
	return namesFor(headers, func(_, name string) string { return name })
}

// steadyNames do not depend on the order of the headers, unless they are the very same. Margin $ and Margin % share one.
func steadyNames(headers []string) []string {
	return namesFor(headers, func(header, name string) string { return header + "\x00" + name })
}

func positionName(index int) string { return fmt.Sprintf("column_%d", index+1) }

// signsOf returns the symbols that tell Margin $ from Margin %, and -1 from +1. Those that only part words are left out.
func signsOf(header string) string {
	header = strings.TrimSpace(norm.NFKC.String(header))
	var signs []rune
	for i, r := range header {
		isMinus := r == '-' && (i == 0 || i == len(header)-1 || strings.HasPrefix(header[i:], "-)"))
		if isMinus || unicode.IsSymbol(r) && r != '`' || strings.ContainsRune("%‰#&*@", r) {
			signs = append(signs, r)
		}
	}
	return string(signs)
}

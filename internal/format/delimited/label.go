package delimited

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// totalsWords are the words with which the label of a row of totals starts or ends.
var totalsWords = strings.Fields(`total totals subtotal subtotals sum summe zwischensumme gesamt gesamtergebnis
	totale totaal summa razem итого Итого 合计 合計 小计 小計`)

// These are labels only as a whole field, and are as often data. pandas calls its totals All.
var (
	wholeWords   = strings.Fields("all overall")
	averageWords = strings.Fields("average averages avg mean median durchschnitt mittelwert moyenne")
)

var totalsFilter = func() (f wordFilter) {
	for _, word := range append([]string{"sum ", " sum", "sum:"}, totalsWords...) {
		f.add(word, eitherEnd)
	}
	for _, word := range slices.Concat(wholeWords, averageWords) {
		f.add(word, wholeField)
		f.add(word+":", wholeField)
	}
	return f
}()

// outerWords returns the word at each end of a field. A colon after the last does not count.
func outerWords(field []byte) (first, last []byte) {
	isLetter := func(c byte) bool { return (c|0x20)-'a' < 26 || c >= utf8.RuneSelf }
	field = withoutColon(field)
	end, start := 0, len(field)
	for end < len(field) && isLetter(field[end]) {
		end++
	}
	for start > 0 && isLetter(field[start-1]) {
		start--
	}
	return field[:end], field[start:]
}

// withoutColon is [bytes.TrimSuffix] without its call of memequal, which would be most of a look at a field.
func withoutColon(field []byte) []byte {
	if last := len(field) - 1; last >= 0 && field[last] == ':' {
		return field[:last]
	}
	return field
}

func isWordOf(word []byte, words ...string) bool {
	for _, w := range words {
		if len(w) == len(word) && w[0]|0x20 == word[0]|0x20 && bytes.EqualFold(word, []byte(w)) {
			return true
		}
	}
	return false
}

// labelSizes has for each first byte, in lower case, a bit for the size of each word of a label that starts with it.
var labelSizes = func() (sizes [256]uint64) {
	for _, word := range slices.Concat(totalsWords, wholeWords, averageWords) {
		sizes[word[0]|0x20] |= 1 << len(word)
	}
	return sizes
}()

func mayBeLabel(word []byte) bool { return len(word) > 0 && labelSizes[word[0]|0x20]>>len(word)&1 != 0 }

func hasTotalsWord(field []byte) bool {
	first, last := outerWords(field)
	if !mayBeLabel(first) && !mayBeLabel(last) {
		return false
	}
	return isWordOf(first, totalsWords...) || len(first) < len(field) && isWordOf(last, totalsWords...) ||
		isWordOf(field, wholeWords...) || isAverageLabel(field)
}

func isAverageLabel(field []byte) bool {
	return isWordOf(withoutColon(field), averageWords...)
}

// findLabel returns the first field that starts or ends with a word for totals. It is bare if it says
// nothing else, unlike "East Total" and "Total Recall".
func findLabel(row [][]byte) (col int, bare, ok bool) {
	if col = slices.IndexFunc(row, hasTotalsWord); col < 0 {
		return 0, false, false
	}
	words := bytes.FieldsFunc(row[col], func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Digit) })
	words = slices.DeleteFunc(words, func(word []byte) bool { return isWordOf(word, "grand", "sub", "general", "général") })
	return col, len(words) == 1 && isWordOf(words[0], totalsWords...), true
}

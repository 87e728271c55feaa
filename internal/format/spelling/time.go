package spelling

import (
	"bytes"
	"strconv"
	"strings"
	"time"

	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/data/zone"
)

// Order is a set of ways to read a date such as 03/04/05.
type Order uint8

// The orders of day, month and year.
const (
	DMY Order = 1 << iota
	MDY
	YMD
	anyOrder = DMY | MDY | YMD
)

// moment is a date, perhaps with a time, whose order may be open.
type moment struct {
	parts     [3]part
	dotted    bool // 31.01.2024
	shortYear bool

	hasClock bool
	hour     int            // of 24
	minutes  []byte         // as written from the colon on, with any seconds
	zone     []byte         // Z, an offset, or nothing
	named    *time.Location // the zone, if the text names one
}

// part is a day, month or year. A month by name has no digits.
type part struct{ value, digits int }

// scanMoment reads text as far as it can without knowing the order. It leaves checking the time to the parser.
func scanMoment(text []byte) (m moment, ok bool) {
	const longest = 100
	if len(text) > longest {
		return m, false
	}
	text = skipWeekday(text)
	var separators [2]byte
	for i := range m.parts {
		if i > 0 {
			separators[i-1], text = cutSeparator(text)
		}
		if m.parts[i], text, ok = cutPart(text); !ok {
			return m, false
		}
	}
	a, b, c := m.parts[0].digits, m.parts[1].digits, m.parts[2].digits
	m.dotted, m.shortYear = separators[0] == '.', a != 4 && c != 4
	if a > 0 && b > 0 {
		// Versions, scores and codes look much like dates in digits.
		mark := separators[0]
		if mark != separators[1] || mark != '/' && (mark != '-' && mark != '.' || m.shortYear && a+b+c != 6) {
			return m, false
		}
	}
	return m, len(text) == 0 || m.scanClock(text)
}

func letterCount(text []byte) int {
	n := 0
	for n < len(text) && text[n]|0x20-'a' < 26 {
		n++
	}
	return n
}

// abbreviates reports whether word is at least the first three letters of name.
func abbreviates(word []byte, name string) bool {
	return len(word) >= 3 && len(word) <= len(name) && word[0]|0x20 == name[0]|0x20 &&
		strings.EqualFold(string(word), name[:len(word)])
}

func skipWeekday(text []byte) []byte {
	word := text[:letterCount(text)]
	for day := time.Sunday; len(word) > 0 && day <= time.Saturday; day++ {
		if abbreviates(word, day.String()) {
			_, text = cutSeparator(text[len(word):])
			break
		}
	}
	return text
}

func cutSeparator(text []byte) (separator byte, rest []byte) {
	if len(text) == 0 || strings.IndexByte("/-., ", text[0]) < 0 {
		return 0, text
	}
	return text[0], bytes.TrimPrefix(text[1:], []byte{' '})
}

func cutPart(text []byte) (p part, rest []byte, ok bool) {
	if p.digits = digitCount(text); p.digits > 0 {
		value, _ := types.ParseInt(text[:p.digits], 16) // the width is checked below
		p.value, rest = int(value), text[p.digits:]
		if p.digits <= 2 && letterCount(rest) == 2 && isOneOf(rest[:2], "st", "nd", "rd", "th") {
			rest = rest[2:]
		}
		return p, rest, p.digits <= 2 || p.digits == 4
	}
	word := text[:letterCount(text)]
	for month := time.January; month <= time.December; month++ {
		if abbreviates(word, month.String()) {
			return part{value: int(month)}, text[len(word):], true
		}
	}
	return p, text, false
}

// scanClock reads what follows the date.
func (m *moment) scanClock(text []byte) bool {
	if strings.IndexByte("T ,:", text[0]) < 0 {
		return false
	}
	text = bytes.TrimPrefix(bytes.TrimLeft(text[1:], " "), []byte("at "))
	hourDigits := digitCount(text)
	hour, ok := types.ParseInt(text[:hourDigits], 8)
	if !ok || hourDigits > 2 {
		return false
	}
	end := hourDigits
	for end < len(text) && (text[end]-'0' <= 9 || text[end] == ':' || text[end] == '.' || text[end] == ',') {
		end++
	}
	m.hasClock = true
	m.hour = int(hour)
	m.minutes = text[hourDigits:end]
	m.zone = bytes.TrimSpace(text[end:])
	if len(m.zone) >= 2 && isOneOf(m.zone[:2], "am", "pm") && !bytes.HasPrefix(m.zone, []byte("America/")) {
		if hour < 1 || hour > 12 {
			return false
		}
		m.hour %= 12
		if m.zone[0]|0x20 == 'p' {
			m.hour += 12
		}
		m.zone = bytes.TrimLeft(m.zone[2:], " ")
	}
	// Java prints the name in brackets, after the offset.
	if offset, name, found := bytes.Cut(m.zone, []byte{'['}); found && bytes.HasSuffix(name, []byte{']'}) {
		m.zone = offset
		if !m.nameZone(name[:len(name)-1]) {
			return false
		}
	} else if bytes.IndexByte(m.zone, '/') > 0 && m.nameZone(m.zone) {
		m.zone = nil
	}
	if bytes.HasPrefix(m.zone, []byte("GMT")) || bytes.HasPrefix(m.zone, []byte("UTC")) {
		m.zone = m.zone[len("UTC"):]
		if len(m.zone) == 0 {
			m.zone = zoneUTC
		}
	}
	// Anything else would run into the time's digits, and 10:0 5 would pass for 10:05.
	return len(m.zone) == 0 || strings.IndexByte("Z+-", m.zone[0]) >= 0
}

func (m *moment) nameZone(name []byte) (ok bool) {
	m.named, ok = zone.Named(string(name))
	return ok
}

var zoneUTC = []byte("Z")

// appendISO appends m, whose date is days, as [types.ParseTimestamp] reads it.
func (m *moment) appendISO(dst []byte, days int32) []byte {
	dst = types.AppendDate(dst, days)
	if !m.hasClock {
		return dst
	}
	dst = strconv.AppendInt(append(dst, 'T'), int64(m.hour), 10)
	for _, c := range m.minutes {
		if c == ',' {
			c = '.'
		}
		dst = append(dst, c)
	}
	return append(dst, m.zone...)
}

// date returns the day that m is in one order, if it is any.
func (m *moment) date(order Order) (int32, bool) {
	day, month, year := m.parts[0], m.parts[1], m.parts[2]
	switch order {
	case MDY:
		day, month = month, day
	case YMD:
		day, year = year, day
	}
	if day.digits == 0 || day.digits == 4 || year.digits < 2 {
		return 0, false
	}
	if year.digits == 2 { // as in POSIX, 1969 to 2068
		year.value = 1969 + (year.value+31)%100
	}
	return types.DateOf(year.value, month.value, day.value)
}

// needsOrder reports whether only the order of a column says which part is which.
func (m *moment) needsOrder() bool {
	return m.shortYear || m.parts[0].digits > 0 && m.parts[0].digits < 4 && m.parts[1].digits > 0
}

// orders returns those in which m is a date, that date, and whether they disagree on it.
func (m *moment) orders() (valid Order, days int32, differ bool) {
	for order := DMY; order <= YMD; order <<= 1 {
		if d, ok := m.date(order); ok {
			differ = differ || valid != 0 && d != days
			valid, days = valid|order, d
		}
	}
	return valid, days, differ
}

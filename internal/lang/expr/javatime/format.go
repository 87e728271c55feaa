// Package javatime prints and reads times with the patterns of java.text.SimpleDateFormat,
// in UTC and American English, and finds time zones by Java's names.
package javatime

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	letters         = "GyYMLwWDdFEuaHkKhmsSzZX"
	maxPatternBytes = 1 << 10
)

// Layout is a parsed pattern.
type Layout []field

// field is a run of one pattern letter or, if letter is 0, literal text.
type field struct {
	letter byte
	count  int
	text   string
}

// Compile parses a pattern.
func Compile(pattern string) (Layout, error) {
	if len(pattern) > maxPatternBytes {
		return nil, fmt.Errorf("the date pattern is longer than %d bytes", maxPatternBytes)
	}
	var layout Layout
	for quoted := false; pattern != "" || quoted; {
		if pattern == "" {
			return nil, errors.New("a quote in the date pattern is not closed")
		}
		c, size := pattern[0], 1
		switch {
		case strings.HasPrefix(pattern, "''"):
			layout, size = append(layout, field{text: "'"}), 2
		case c == '\'':
			quoted = !quoted
		case quoted || (c|0x20)-'a' >= 26:
			layout = append(layout, field{text: pattern[:1]})
		case strings.IndexByte(letters, c) < 0:
			return nil, fmt.Errorf("the letter %c means nothing in a date pattern; put text in single quotes", c)
		default:
			size = len(pattern) - len(strings.TrimLeft(pattern, pattern[:1]))
			if c == 'X' && size > 3 {
				return nil, errors.New("a date pattern takes at most XXX")
			}
			layout = append(layout, field{letter: c, count: size})
		}
		pattern = pattern[size:]
	}
	return layout, nil
}

func (f field) isNumber() bool {
	if f.letter == 'M' || f.letter == 'L' {
		return f.count < 3
	}
	switch f.letter {
	case 0, 'G', 'E', 'a', 'z', 'Z', 'X':
		return false
	default:
		return true
	}
}

// Append prints a time in UTC.
func (l Layout) Append(dst []byte, t time.Time) []byte {
	for _, f := range l {
		switch {
		case f.letter == 0:
			dst = append(dst, f.text...)
		case f.isNumber():
			dst = appendPadded(dst, f.number(t), f.count)
		default:
			dst = append(dst, f.word(t)...)
		}
	}
	return dst
}

func appendPadded(dst []byte, n, width int) []byte {
	if width == 2 && uint(n) < 100 {
		return append(dst, byte('0'+n/10), byte('0'+n%10))
	}
	for rest := n / 10; rest > 0; rest /= 10 {
		width--
	}
	for ; width > 1; width-- {
		dst = append(dst, '0')
	}
	return strconv.AppendInt(dst, int64(n), 10)
}

// saturdayOf returns the last day of t's week. Weeks start on Sunday, and the first of a year holds 1 January.
func saturdayOf(t time.Time) time.Time { return t.AddDate(0, 0, int(time.Saturday-t.Weekday())) }

func (f field) number(t time.Time) int {
	switch f.letter {
	case 'y', 'Y':
		if f.letter == 'Y' {
			t = saturdayOf(t)
		}
		if f.count == 2 {
			return t.Year() % 100
		}
		return t.Year()
	case 'M', 'L':
		return int(t.Month())
	case 'w':
		return (saturdayOf(t).YearDay()-1)/7 + 1
	case 'W':
		return (t.Day()+int(time.Saturday-t.Weekday())-1)/7 + 1
	case 'D':
		return t.YearDay()
	case 'd':
		return t.Day()
	case 'F':
		return (t.Day()-1)/7 + 1
	case 'u':
		return (int(t.Weekday())+6)%7 + 1
	case 'H':
		return t.Hour()
	case 'k':
		return (t.Hour()+23)%24 + 1
	case 'K':
		return t.Hour() % 12
	case 'h':
		return (t.Hour()+11)%12 + 1
	case 'm':
		return t.Minute()
	case 's':
		return t.Second()
	default:
		return t.Nanosecond() / int(time.Millisecond)
	}
}

func (f field) word(t time.Time) string {
	byLength := func(short, long string) string {
		if f.count < 4 {
			return short
		}
		return long
	}
	switch f.letter {
	case 'G':
		return "AD"
	case 'M', 'L':
		return byLength(t.Month().String()[:3], t.Month().String())
	case 'E':
		return byLength(t.Weekday().String()[:3], t.Weekday().String())
	case 'a':
		return [...]string{"AM", "PM"}[t.Hour()/12]
	case 'z':
		return byLength("UTC", "Coordinated Universal Time")
	case 'Z':
		return "+0000"
	default:
		return "Z"
	}
}

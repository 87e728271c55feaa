package expr

import (
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/data/zone"
	"github.com/skeplake/skep/internal/lang/expr/javatime"
)

const defaultPattern = "yyyy-MM-dd HH:mm:ss"

// unreadable is the outcome for text that a date function cannot read. Hive defines it
// as NULL, and scripts rely on that to try one pattern after another.
func (s *site) unreadable(text string) error {
	if s.derivedKey && strings.TrimSpace(text) != "" {
		return dataError("the text is not in a form that this function reads")
	}
	return errNull
}

// readTime reads the site's one text argument for a date function. Like Hive, it takes
// the date and time as written and ignores what follows them, a zone included.
func (s *site) readTime(to types.Type) *node {
	parse := func(text string) (instant, error) {
		text = strings.TrimSpace(text)
		end := span(text, 0, '-', '-')
		if to.IsTimestamp() && end+1 < len(text) && (text[end] == ' ' || text[end] == 'T') && text[end+1]-'0' <= 9 {
			end = span(text, end+1, ':', ':', '.')
		}
		if ts, ok := types.ParseTimestamp(text[:end]); ok {
			return instant(ts.Micros), nil
		}
		return 0, s.unreadable(text)
	}
	if s.infallible = !s.derivedKey; to.IsTimestamp() {
		return s.node(to, map1(parse))
	}
	return s.node(to, map1(func(text string) (date, error) {
		t, err := parse(text)
		return t.date(), err
	}))
}

// span returns the end of the digits from text[i] on, among which the separators may come, in order.
func span(text string, i int, separators ...byte) int {
	for ; i < len(text); i++ {
		if len(separators) > 0 && text[i] == separators[0] {
			separators = separators[1:]
		} else if text[i]-'0' > 9 {
			break
		}
	}
	return i
}

// parseClock reads the time of day, with or without a date before it.
func parseClock(text string) (instant, bool) {
	text = strings.TrimSpace(text)
	if end := span(text, 0); end < len(text) && text[end] == ':' {
		text = "1970-01-01 " + text
	}
	dateEnd := span(text, 0, '-', '-')
	if dateEnd == len(text) {
		return 0, false
	}
	ts, ok := types.ParseTimestamp(text[:span(text, dateEnd+1, ':', ':')])
	return instant(ts.Micros), ok
}

func dateFormat(s *site) (*node, error) {
	return printTimes(s, func(t instant) (instant, error) { return t, nil })
}

func fromUnixTime(s *site) (*node, error) {
	return printTimes(s, func(seconds int64) (instant, error) {
		const lowest, highest = types.MinTimestamp / types.MicrosPerSecond, types.MaxTimestamp / types.MicrosPerSecond
		if seconds < lowest || seconds > highest {
			return 0, dataError("the time is outside the years 0001 to 9999; if it counts milliseconds, use DIV 1000")
		}
		return instant(seconds) * types.MicrosPerSecond, nil
	})
}

func printTimes[T scalar](s *site, timeOf func(T) (instant, error)) (*node, error) {
	return patterned(1, javatime.Compile, stringType, func(f *frame, layouts func(int) (javatime.Layout, error)) (arrow.Array, error) {
		values := read[T](f.args[0])
		return fillText(f, func(dst []byte, row int) ([]byte, error) {
			layout, err := layouts(row)
			if err != nil {
				return nil, err
			}
			t, err := timeOf(values(row))
			return layout.Append(dst, t.time()), err
		})
	}, typeOf[T](), stringType)(s)
}

func unixTimestamp(s *site) (*node, error) {
	if len(s.args) == 0 {
		return situational(func(s *site) (*node, error) { return literal(s.Now.Unix()), nil })(s)
	}
	if s.args[0].typ.IsTime() {
		return total(instant.seconds)(s.with(s.args[0]))
	}
	// Java puts a year of two digits at most 80 years back. A key must not change with the date.
	firstYear := s.Now.Year() - 80
	if s.derivedKey {
		firstYear = 1950
	}
	return withDefault(2, defaultPattern, liftPattern(javatime.Compile, func(layout javatime.Layout, text string) (int64, error) {
		t, ok := layout.Parse(text, firstYear)
		if !ok {
			return 0, s.unreadable(text)
		}
		return t.Unix(), nil
	}))(s)
}

func shiftZone(toUTC bool) builder {
	shift := liftPattern(javatime.Zone, func(clocks *time.Location, t instant) (instant, error) {
		if toUTC {
			return t.plus(zone.ToUTC(int64(t), clocks) - int64(t))
		}
		return t.plus(zone.Offset(int64(t), clocks))
	})
	return func(s *site) (n *node, err error) {
		// These take what CAST does: numbers too, and text with its zone.
		mode := s.castMode()
		if s.args[0].typ.IsText() && !s.derivedKey {
			mode = cast.Try
		}
		if s.args[0], err = s.cast(s.args[0], timestampType, mode); err != nil {
			return nil, err
		}
		return shift(s)
	}
}

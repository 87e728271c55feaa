package expr

import (
	"math"
	"strings"
	"time"

	"github.com/skeplake/skep/internal/data/decimal"
	"github.com/skeplake/skep/internal/data/types"
)

func dateFunctions() []definition {
	return []definition{
		{"add_months(date, n)", "string", "n months later. The last day of a month stays a last day.", asText(lift2(addMonths))},
		{"current_date()", "date", "The date on which the statement began.", situational(currentDate)},
		{"current_timestamp|now()", "timestamp", "The time at which the statement began.", situational(currentTimestamp)},
		{"date_add(date, n)", "date", "n days later.", lift2(func(d date, n int64) (date, error) { return d.plus(n) })},
		{"date_format(timestamp, pattern)", "string", "Printed with a date pattern.", dateFormat},
		{"date_sub(date, n)", "date", "n days earlier.", lift2(func(d date, n int64) (date, error) { return d.plus(-n) })},
		{"datediff(end, start)", "int", "The days from start to end.", total2(func(end, start date) int32 { return int32(end - start) })},
		{"day|dayofmonth(date)", "int", "The day of the month.", datePart(time.Time.Day)},
		{"dayofweek(date)", "int", "1 for Sunday to 7 for Saturday.", datePart(func(t time.Time) int { return int(t.Weekday()) + 1 })},
		{"dayofyear(date)", "int", "The day of the year.", datePart(time.Time.YearDay)},
		{"floor_day(timestamp)", "timestamp", "The start of the day.", floorTo(types.MicrosPerDay)},
		{"floor_hour(timestamp)", "timestamp", "The start of the hour.", floorTo(microsPerHour)},
		{"floor_minute(timestamp)", "timestamp", "The start of the minute.", floorTo(microsPerMinute)},
		{"floor_month(timestamp)", "timestamp", "The start of the month.", floorToMonths(1)},
		{"floor_quarter(timestamp)", "timestamp", "The start of the quarter.", floorToMonths(3)},
		{"floor_second(timestamp)", "timestamp", "The start of the second.", floorTo(types.MicrosPerSecond)},
		{"floor_week(timestamp)", "timestamp", "The start of the week, on Monday.", floorTo(7 * types.MicrosPerDay)},
		{"floor_year(timestamp)", "timestamp", "The start of the year.", floorToMonths(12)},
		{"from_unixtime(seconds[, pattern])", "string", "Seconds since 1970, printed with a date pattern: by default 'yyyy-MM-dd HH:mm:ss'.", withDefault(2, defaultPattern, fromUnixTime)},
		{"from_utc_timestamp(timestamp, zone)", "timestamp", "What clocks in a zone show at a UTC time.", shiftZone(false)},
		{"hour(timestamp)", "int", "The hour. Also reads 'HH:mm:ss'; NULL for a date alone.", clockPart(microsPerHour, 24)},
		{"last_day(date)", "string", "The last day of the month.", asText(total(lastDay))},
		{"minute(timestamp)", "int", "The minute, read as for hour.", clockPart(microsPerMinute, 60)},
		{"month(date)", "int", "The month, from 1.", datePart(func(t time.Time) int { return int(t.Month()) })},
		{"months_between(end, start)", "double", "Whole months if both are the same day of the month, or last days; else with a fraction of 31 days, to 8 places.", total2(monthsBetween)},
		{"next_day(date, weekday)", "string", "The first later date that is a weekday such as 'MO', 'TUE' or 'Friday'.", asText(liftPattern(parseWeekday, nextDay))},
		{"quarter(date)", "int", "The quarter, from 1.", datePart(func(t time.Time) int { return (int(t.Month()) + 2) / 3 })},
		{"second(timestamp)", "int", "The second, read as for hour.", clockPart(types.MicrosPerSecond, 60)},
		{"timestamp_micros(n)", "timestamp", "The time n microseconds after 1970.", sinceEpoch(1)},
		{"timestamp_millis(n)", "timestamp", "The time n milliseconds after 1970.", sinceEpoch(1000)},
		{"timestamp_seconds(n)", "timestamp", "The time n seconds after 1970. n may have a fraction.", timestampSeconds},
		{"to_date(timestamp)", "date", "The date.", toDate},
		{"to_unix_timestamp(time[, pattern])", "bigint", "unix_timestamp, with an argument.", unixTimestamp},
		{"to_utc_timestamp(timestamp, zone)", "timestamp", "The UTC time at which clocks in a zone show timestamp.", shiftZone(true)},
		{"trunc(x[, unit])", "string", "The first day of the month ('MM', 'MON', 'MONTH'), quarter ('Q', 'QUARTER') or year ('YY', 'YYYY', 'YEAR'). " +
			"A number is cut to unit places instead, and keeps its type.", trunc},
		{"unix_timestamp([time[, pattern]])", "bigint", "Seconds since 1970 of a date, a timestamp, text in a date pattern " +
			"(by default 'yyyy-MM-dd HH:mm:ss') or the start of the statement.", unixTimestamp},
		{"weekofyear(date)", "int", "The ISO week.", datePart(func(t time.Time) int { _, week := t.ISOWeek(); return week })},
		{"year(date)", "int", "The year.", datePart(time.Time.Year)},
	}
}

const (
	microsPerMinute = 60 * types.MicrosPerSecond
	microsPerHour   = 60 * microsPerMinute
)

func (d date) time() time.Time     { return d.instant().time() }
func (d date) instant() instant    { return instant(d) * types.MicrosPerDay }
func (t instant) time() time.Time  { return time.UnixMicro(int64(t)).UTC() }
func (t instant) date() date       { return date(types.DayOf(int64(t))) }
func (t instant) inDay() instant   { return t - t.date().instant() }
func (t instant) seconds() int64   { return t.time().Unix() }
func dateOf(t time.Time) date      { return instant(t.UnixMicro()).date() }
func (d date) dayOfMonth() int     { return d.time().Day() }
func (d date) isLastOfMonth() bool { return (d + 1).dayOfMonth() == 1 }

func (d date) plus(days int64) (date, error) {
	return checked(d+date(days), days >= types.MinDate-int64(d) && days <= types.MaxDate-int64(d))
}

func (t instant) plus(micros int64) (instant, error) {
	return checked(t+instant(micros), micros >= types.MinTimestamp-int64(t) && micros <= types.MaxTimestamp-int64(t))
}

// months counts from January of the year 0.
func (d date) months() int {
	year, month, _ := d.time().Date()
	return year*12 + int(month) - 1
}

// plusMonths keeps the day of the month, as far as the new month has it.
func (d date) plusMonths(n int64) (date, error) {
	months := d.months() + int(int32(n))
	first, ok := types.DateOf(months/12, months%12+1, 1)
	return checked(min(date(first)+date(d.dayOfMonth()-1), lastDay(date(first))), ok && n == int64(int32(n)))
}

// startOf returns the first day of the span of so many months that d is in.
func (d date) startOf(months int) date {
	start := d.months() / months * months
	first, _ := types.DateOf(start/12, start%12+1, 1)
	return date(first)
}

func lastDay(d date) date {
	year, month, _ := d.time().Date()
	return dateOf(time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC))
}

func addMonths(d date, n int64) (date, error) {
	later, err := d.plusMonths(n)
	if d.isLastOfMonth() {
		later = lastDay(later)
	}
	return later, err
}

// asText gives a result as a STRING, which is what Hive's older date functions return.
func asText(build builder) builder {
	return func(s *site) (*node, error) {
		n, err := build(s)
		if err != nil {
			return nil, err
		}
		return s.cast(n, stringType, s.castMode())
	}
}

// keepingZone gives a TIMESTAMP_NTZ back for one.
func keepingZone(build builder) builder {
	return func(s *site) (*node, error) {
		given := s.args[0].typ
		n, err := build(s)
		if err != nil || given.Kind != types.TimestampNTZ {
			return n, err
		}
		return s.cast(n, given, s.castMode())
	}
}

func toDate(s *site) (*node, error) {
	err := s.expect(dateType)
	return s.args[0], err
}

func currentDate(s *site) (*node, error)      { return literal(dateOf(s.Now)), nil }
func currentTimestamp(s *site) (*node, error) { return literal(instant(s.Now.UnixMicro())), nil }

func datePart(part func(time.Time) int) builder {
	return total(func(d date) int32 { return int32(part(d.time())) })
}

func clockPart(unit, count instant) builder {
	part := func(t instant) int32 { return int32(t.inDay() / unit % count) }
	return func(s *site) (*node, error) {
		if !s.args[0].typ.IsText() && s.args[0].typ.Kind != types.Date {
			return total(part)(s)
		}
		return lift1(func(text string) (int32, error) {
			t, ok := parseClock(text)
			if !ok {
				return 0, s.unreadable(text)
			}
			return part(t), nil
		})(s)
	}
}

func floorTo(unit instant) builder {
	// The first day of the calendar is a Monday.
	return keepingZone(total(func(t instant) instant { return t - (t-types.MinTimestamp)%unit }))
}

func floorToMonths(months int) builder {
	return keepingZone(total(func(d date) instant { return d.startOf(months).instant() }))
}

// sinceEpoch reads a count of units, each of so many microseconds.
func sinceEpoch(unit int64) builder {
	return lift1(func(n int64) (instant, error) {
		micros, err := multiply(n, unit)
		if err != nil {
			return 0, err
		}
		return instant(0).plus(micros)
	})
}

func timestampSeconds(s *site) (*node, error) {
	if s.args[0].typ.IsInteger() {
		return sinceEpoch(types.MicrosPerSecond)(s)
	}
	return addInterval("second", false)(s.with(literal(instant(0)), s.args[0]))
}

func monthsBetween(end, start instant) float64 {
	a, b := end.date(), start.date()
	months := float64(a.months() - b.months())
	if a.dayOfMonth() == b.dayOfMonth() || a.isLastOfMonth() && b.isLastOfMonth() {
		return months
	}
	seconds := int64(a.dayOfMonth()-b.dayOfMonth())*86_400 + end.inDay().seconds() - start.inDay().seconds()
	return decimal.RoundFloat(months+float64(seconds)/(31*86_400), 64, 8, decimal.HalfUp)
}

func parseWeekday(name string) (time.Weekday, error) {
	for day := range time.Weekday(7) {
		if full := day.String(); strings.EqualFold(name, full) || strings.EqualFold(name, full[:2]) || strings.EqualFold(name, full[:3]) {
			return day, nil
		}
	}
	return 0, errNull
}

func nextDay(day time.Weekday, d date) (date, error) {
	return d.plus(int64(day-d.time().Weekday()+6)%7 + 1)
}

func trunc(s *site) (*node, error) {
	if s.args[0].typ.IsNumeric() {
		return rounder(decimal.Down)(s)
	}
	if len(s.args) == 1 {
		return nil, s.wrongType(0, "a number, unless a unit follows")
	}
	return asText(liftPattern(func(unit string) (int, error) {
		switch unit {
		case "MM", "MON", "MONTH":
			return 1, nil
		case "Q", "QUARTER":
			return 3, nil
		case "YY", "YYYY", "YEAR":
			return 12, nil
		}
		return 0, s.unreadable(unit)
	}, func(months int, d date) (date, error) { return d.startOf(months), nil }))(s)
}

// addInterval adds so many units, its second argument, to its first.
func addInterval(unit string, subtract bool) builder {
	sign := 1 - 2*int64(bit(subtract))
	months := map[string]int64{"year": 12, "month": 1}[unit]
	micros := map[string]int64{"day": types.MicrosPerDay, "hour": microsPerHour, "minute": microsPerMinute, "second": types.MicrosPerSecond}[unit]
	return keepingZone(func(s *site) (*node, error) {
		switch {
		case unit == "second":
			return lift2(func(t instant, n float64) (instant, error) {
				if micros, err := floatToBigint(math.Round(n * float64(sign*micros))); err == nil {
					return t.plus(micros)
				}
				return 0, ErrOverflow
			})(s)
		case months == 0:
			return lift2(func(t instant, n int32) (instant, error) {
				if micros, err := multiply(int64(n), sign*micros); err == nil {
					return t.plus(micros)
				}
				return 0, ErrOverflow
			})(s)
		case s.args[0].typ.Kind == types.Date:
			return lift2(func(d date, n int32) (date, error) { return d.plusMonths(sign * months * int64(n)) })(s)
		default:
			return lift2(func(t instant, n int32) (instant, error) {
				d, err := t.date().plusMonths(sign * months * int64(n))
				return d.instant() + t.inDay(), err
			})(s)
		}
	})
}

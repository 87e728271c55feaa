// Package doors sends the same values through every way into a table.
package doors

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	tt "github.com/skeplake/skep/internal/testkit/tabletest"
)

// The reasons for a refusal, in the words that follow the value. TYPE stands for the column's type.
const (
	invalid     = "is not a valid TYPE"
	outOfRange  = "does not fit TYPE"
	tooLong     = "is too long for TYPE"
	notUTF8     = "is not valid UTF-8"
	losesDigits = "would lose digits as TYPE"
	losesTime   = "would lose its time of day as TYPE"
	losesZone   = "would lose its time zone as TYPE"
	losesNanos  = "has nanoseconds, and tables keep microseconds"
)

// outcome is what a column holds afterwards, or why it refused the value.
type outcome struct{ stored, reason string }

func holds(value string) outcome    { return outcome{stored: value} }
func refuses(reason string) outcome { return outcome{reason: reason} }

// trial is a value for a column, and the outcome under each policy.
type trial struct {
	typ                    string
	value                  any
	exact, strict, lenient outcome
	// tidied, if set, is the outcome from CSV and JSON, whose readers know more ways to write a number.
	tidied    outcome
	onlyInCSV bool // as a spreadsheet's form of a number is
}

// kept is a value that every policy stores.
func kept(typ string, value any, stored string) trial {
	return trial{typ: typ, value: value, exact: holds(stored), strict: holds(stored), lenient: holds(stored)}
}

// changed is a value that a cast changes.
func changed(typ string, value any, reason, stored string) trial {
	return trial{typ: typ, value: value, exact: refuses(reason), strict: holds(stored), lenient: holds(stored)}
}

// cut is a value that only the lenient policy stores a part of.
func cut(typ string, value any, reason, stored string) trial {
	return trial{typ: typ, value: value, exact: refuses(reason), strict: refuses(reason), lenient: holds(stored)}
}

// bad is a value that no policy stores.
func bad(typ string, value any, reason string) trial { return cut(typ, value, reason, "NULL") }

func (c trial) tidiedTo(stored string) trial {
	c.tidied = holds(stored)
	return c
}

func (c trial) tidiedInCSVTo(stored string) trial {
	c.onlyInCSV = true
	return c.tidiedTo(stored)
}

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

var trials = []trial{
	kept("boolean", "TRUE", "true"),
	kept("boolean", "yes", "true"),
	kept("boolean", "0", "false"),
	bad("boolean", "2", invalid),

	kept("int", "+007", "7"),
	kept("int", "12.0", "12"),
	kept("int", "1.", "1"),
	kept("int", ".0", "0"),
	kept("int", 3.0, "3"),
	changed("int", 3.7, losesDigits, "3"),
	cut("int", "12.5", losesDigits, "12"),
	cut("int", "-.5", losesDigits, "0"),
	bad("int", "2147483648", outOfRange),
	bad("int", "99999999999999999999.5", outOfRange),
	bad("int", int64(1)<<31, outOfRange),
	bad("int", 1e10, outOfRange),
	bad("int", "0x10", invalid),
	bad("int", "NaN", invalid),
	bad("int", " 1", invalid).tidiedTo("1"),
	bad("int", "1e3", invalid).tidiedTo("1000"),

	kept("float", "0.1", "0.1"),
	kept("float", "-Infinity", "-Infinity"),
	kept("float", 0.5, "0.5"),
	changed("float", "40.7127753", losesDigits, "40.712776"),
	changed("float", "16777217", losesDigits, "1.6777216E7"),
	changed("float", "1e-50", losesDigits, "0.0"),
	changed("float", 0.1, losesDigits, "0.1"),
	bad("float", "1e39", outOfRange),
	bad("float", 1e39, outOfRange),

	kept("double", " 1.5 ", "1.5"),
	kept("double", "0.10000000000000001", "0.1"),
	changed("double", "3.14159265358979323846", losesDigits, "3.141592653589793"),
	changed("double", "9007199254740993", losesDigits, "9.007199254740992E15"),
	changed("double", int64(1)<<53+1, losesDigits, "9.007199254740992E15"),
	bad("double", "1e999", outOfRange),
	bad("double", "7.2.5", invalid),
	bad("double", "1,234.5", invalid).tidiedInCSVTo("1234.5"),

	kept("decimal(4,2)", "1.500", "1.50"),
	kept("decimal(4,2)", "1e1", "10.00"),
	kept("decimal(4,2)", 0.1, "0.10"),
	changed("decimal(4,2)", "1.555", losesDigits, "1.56"),
	changed("decimal(4,2)", 2.675, losesDigits, "2.68"),
	bad("decimal(4,2)", "100", outOfRange),
	bad("decimal(4,2)", int64(100), outOfRange),
	bad("decimal(4,2)", "NaN", invalid),

	kept("date", "2026-3-1", "2026-03-01"),
	kept("date", "2026-03-01 00:00", "2026-03-01"),
	kept("date", "2026-03-01T00:00:00Z", "2026-03-01"),
	changed("date", "2026-03-01 12:00:00", losesTime, "2026-03-01"),
	changed("date", "2026-03-01 02:00+02:00", losesTime, "2026-03-01"),
	changed("date", "2026-03-01 00:00+02:00", losesZone, "2026-02-28"),
	changed("date", noon, losesTime, "2026-03-01"),
	bad("date", "2026-02-30", invalid),
	bad("date", "2026-03-01T", invalid),
	bad("date", "1 Mar 2026", invalid).tidiedTo("2026-03-01"),

	kept("timestamp", "2026-03-01", "2026-03-01 00:00:00"),
	kept("timestamp", "2026-03-01T12:00:00+02:00", "2026-03-01 10:00:00"),
	kept("timestamp", "2026-03-01 12:00:00.123456000", "2026-03-01 12:00:00.123456"),
	changed("timestamp", "2026-03-01 12:00:00.123456789", losesNanos, "2026-03-01 12:00:00.123456"),
	bad("timestamp", "2026-03-01 24:00:00", invalid),
	bad("timestamp", "2026-03-01 10:0 5", invalid),
	bad("timestamp", "2026-03-01 10:00:00.1 5", invalid),
	bad("timestamp", "2026-03-01 12:30 AM GMT", invalid).tidiedTo("2026-03-01 00:30:00"),
	bad("timestamp", "0001-01-01 00:00+01", invalid),

	kept("timestamp_ntz", "2026-03-01 12:00:00", "2026-03-01 12:00:00"),
	changed("timestamp_ntz", "2026-03-01T12:00:00+02:00", losesZone, "2026-03-01 10:00:00"),
	changed("timestamp_ntz", "2026-03-01T12:00:00Z", losesZone, "2026-03-01 12:00:00"),

	kept("varchar(2)", "東京", "東京"),
	cut("varchar(2)", "東京都", tooLong, "東京"),
	cut("varchar(2)", int64(123), tooLong, "12"),
	kept("char(2)", "ab  ", "ab"),
	cut("char(2)", "abc", tooLong, "ab"),

	kept("string", "007", "007"),
	kept("string", 1.5, "1.5"),
	{typ: "string", value: true, exact: holds("true"), strict: holds("TRUE"), lenient: holds("TRUE")},
	bad("string", []byte("\xff"), notUTF8),
}

func (c trial) outcomeAt(d door) outcome {
	isNumber := c.typ == "float" || c.typ == "double" || strings.HasPrefix(c.typ, "decimal")
	switch {
	case d.policy == lenient:
		return c.lenient
	case d.policy == strict, d.name == loadDataOfText && isNumber: // which rounds, as Hive does
		return c.strict
	case d.tidies && (d.name != loadOfJSON || !c.onlyInCSV):
		return cmp.Or(c.tidied, c.exact)
	default:
		return c.exact
	}
}

func TestDoorsWithTheSamePolicyAcceptOrRefuseAValueForTheSameReason(t *testing.T) {
	for _, c := range trials {
		t.Run(fmt.Sprintf("%T %v as %s", c.value, c.value, c.typ), func(t *testing.T) {
			for _, d := range doorsForAny(t, c.value) {
				want := c.outcomeAt(d)
				stored, err := d.try(t, c.typ)
				if want.reason == "" {
					if err != nil || stored != want.stored {
						t.Errorf("%s: got %q, %v; want %q", d.name, stored, err, want.stored)
					}
					continue
				}
				reason := strings.ReplaceAll(want.reason, "TYPE", c.typ)
				if _, rest, _ := strings.Cut(fmt.Sprint(err), d.place); !strings.Contains(rest, reason) {
					t.Errorf("%s: got %q, %v; want an error at %q that says it %s", d.name, stored, err, d.place, reason)
				}
			}
		})
	}
}

func TestOnlyACastChangesTheKindOfAValue(t *testing.T) {
	for _, c := range []struct {
		from  string
		value any
		to    string
		cast  string
	}{
		{"bigint", int64(1), "boolean", "true"},
		{"boolean", true, "int", "1"},
		{"bigint", int64(1000), "timestamp", "1970-01-01 00:00:01"},
	} {
		for _, d := range doorsForAny(t, c.value) {
			stored, err := d.try(t, c.to)
			if d.policy == exact {
				tt.WantError(t, err, fmt.Sprintf("column v: cannot convert %s to %s", c.from, c.to))
			} else if err != nil || stored != c.cast {
				t.Errorf("%s: %v as %s gave %q, %v; want %s", d.name, c.value, c.to, stored, err, c.cast)
			}
		}
	}
}

// A reader of files checks its values and the table then trusts it, so each has to find these itself.
func TestEveryExactDoorRefusesADamagedValueOfTheRightType(t *testing.T) {
	for _, d := range doorsFor(t, "a\xffb") {
		if d.policy == exact && d.name != loadOfJSON && !d.isKey {
			_, err := d.try(t, "string")
			tt.WantError(t, err, d.place+`"a\xffb" `+notUTF8)
		}
	}
}

func doorsForAny(t *testing.T, value any) []door {
	switch value := value.(type) {
	case bool:
		return doorsFor(t, value)
	case int64:
		return doorsFor(t, value)
	case float64:
		return doorsFor(t, value)
	case time.Time:
		return doorsFor(t, value)
	case []byte:
		return doorsFor(t, value)
	default:
		return doorsFor(t, value.(string))
	}
}

// A time.Time has a zone whether or not it means one, and so has a batch that is made from it. A file's column says which.
func TestOnlyFilesSayThatATimeHasAZoneToLose(t *testing.T) {
	for _, d := range doorsForAny(t, noon) {
		stored, err := d.try(t, "timestamp_ntz")
		if isFile := strings.HasSuffix(d.name, "of Parquet") || strings.HasSuffix(d.name, "of Arrow"); isFile && d.policy == exact {
			if !strings.Contains(fmt.Sprint(err), "column v: its timestamps have a time zone") {
				t.Errorf("%s: got %q, %v; want a refusal that names the zone", d.name, stored, err)
			}
		} else if err != nil || stored != "2026-03-01 12:00:00" {
			t.Errorf("%s: got %q, %v", d.name, stored, err)
		}
	}
}

package decode

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/parquet-go/parquet-go/format"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/data/zone"
)

// Keys of the footer with which Spark and Hive say how they stored dates and times.
const (
	sparkVersion     = "org.apache.spark.version"
	sparkSchema      = "org.apache.spark.sql.parquet.row.metadata" // older than the version key
	sparkLegacy      = "org.apache.spark.legacyDateTime"
	sparkLegacyInt96 = "org.apache.spark.legacyINT96"
	sparkZone        = "org.apache.spark.timeZone"
	hiveZone         = "writer.time.zone"
	hiveProleptic    = "writer.date.proleptic"
)

func isCalendarKey(key string) bool {
	switch key {
	case sparkVersion, sparkSchema, sparkLegacy, sparkLegacyInt96, sparkZone, hiveZone, hiveProleptic:
		return true
	}
	return false
}

const (
	// gregorianStart is 1582-10-15. Java's hybrid calendar is the Julian one before that day.
	gregorianStart = -141_427
	// zonesStart is 1900-01-01. Before that day, Java's old and new time classes give a zone different offsets.
	zonesStart = -25_567
)

// legacy describes a column of dates or timestamps that Spark or Hive did not store as Parquet defines them.
type legacy struct {
	hybrid   bool // the calendar is known to be the hybrid one; otherwise it only may be
	byHive   bool // a timestamp is then a reading of the zone's clocks, stored as UTC
	zoneName string
	zone     *time.Location // of the writer; nil if it is not known
}

// legacyOf returns nil for a column that needs no correction.
func legacyOf(f *field, keys map[string]string) *legacy {
	_, hasVersion := keys[sparkVersion]
	_, hasSchema := keys[sparkSchema]
	switch {
	case !f.Type.IsTime():
		return nil
	case hasVersion || hasSchema:
		return sparkLegacyOf(f, keys)
	default:
		return hiveLegacyOf(f, keys)
	}
}

func sparkLegacyOf(f *field, keys map[string]string) *legacy {
	version, hasVersion := keys[sparkVersion]
	majorText, _, _ := strings.Cut(version, ".")
	major, err := strconv.Atoi(majorText)
	isOld := err == nil && major < 3
	_, marked := keys[sparkLegacy]
	if f.physical == format.Int96 {
		_, marked = keys[sparkLegacyInt96]
		isOld = isOld || strings.HasPrefix(version, "3.0.")
	} else if f.Type.Kind == types.TimestampNTZ {
		return nil // Spark has never stored these in the hybrid calendar
	}
	if hasVersion && !isOld && !marked {
		return nil
	}
	return &legacy{hybrid: isOld || marked, zoneName: keys[sparkZone], zone: javaZone(keys[sparkZone])}
}

func hiveLegacyOf(f *field, keys map[string]string) *legacy {
	zoneName, hasZone := keys[hiveZone]
	proleptic, saysCalendar := keys[hiveProleptic]
	switch {
	case f.physical == format.Int96 && hasZone:
		return &legacy{byHive: true, zoneName: zoneName, zone: javaZone(zoneName)}
	case f.Type.Kind == types.Date && (hasZone || saysCalendar) && proleptic != "true":
		return &legacy{byHive: true, hybrid: saysCalendar}
	}
	return nil
}

// IgnoreHive reads the file as Delta's readers do, to which Hive's keys in a footer mean nothing.
// Call it before any read.
func (f *File) IgnoreHive() {
	for _, leaf := range f.leaves {
		if leaf.isByHive() {
			leaf.legacy = nil
		}
	}
}

func (f *field) isByHive() bool { return f.legacy != nil && f.legacy.byHive }

// javaZone finds a zone such as Europe/Paris, GMT+08:00 or Z, or returns nil.
func javaZone(name string) *time.Location {
	offsetText := strings.TrimPrefix(strings.TrimPrefix(name, "GMT"), "UTC")
	if parsed, err := time.Parse("Z07:00", offsetText); err == nil {
		_, offset := parsed.Zone()
		return time.FixedZone(name, offset)
	}
	found, _ := zone.Named(name)
	return found
}

// inUTC reports whether the writer's clocks have shown UTC at all times.
func (l *legacy) inUTC() bool {
	if l.zone == nil {
		return false
	}
	epoch := time.Unix(0, 0).In(l.zone)
	start, end := epoch.ZoneBounds()
	_, offset := epoch.Zone()
	return offset == 0 && start.IsZero() && end.IsZero()
}

// correct turns the stored values of a canonical array, in place, into those that the writer was given.
func (l *legacy) correct(arr arrow.Array) error {
	if arr.DataType().ID() == arrow.DATE32 {
		return correctEach(arr, l.date)
	}
	return correctEach(arr, l.timestamp)
}

func correctEach[T int32 | int64](arr arrow.Array, correct func(T) (T, error)) error {
	values := column.Values[T](arr)
	for row, stored := range values {
		if arr.IsNull(row) {
			continue
		}
		value, err := correct(stored)
		if err != nil {
			return &column.RowError{Row: row, Err: err}
		}
		values[row] = value
	}
	return nil
}

const rewriteHint = "write the file again with Spark 3.1 or later in its CORRECTED rebase mode, or export it as text"

func (l *legacy) date(day int32) (int32, error) {
	switch {
	case day >= gregorianStart:
		return day, nil
	case !l.hybrid:
		return 0, fmt.Errorf("a value is before 1582-10-15, and the file does not say which calendar it has; %s", rewriteHint)
	}
	return fromJulian(day), nil
}

func (l *legacy) timestamp(micros int64) (int64, error) {
	if l.byHive && l.zone == nil {
		return 0, fmt.Errorf("the file's %s is %.60q, which is no known zone", hiveZone, l.zoneName)
	}
	if day := types.DayOf(micros); day < zonesStart {
		if !l.inUTC() {
			return 0, fmt.Errorf("a time is before 1900, where the old calendar of Spark and Hive is exact only in UTC; %s", rewriteHint)
		}
		corrected, err := l.date(day)
		return micros + int64(corrected-day)*types.MicrosPerDay, err
	}
	if l.byHive {
		_, offset := time.UnixMicro(micros).In(l.zone).Zone()
		micros += int64(offset) * types.MicrosPerSecond
	}
	return micros, nil
}

// fromJulian returns the Gregorian date with the year, month and day that day has in the Julian calendar.
// As in Spark and Hive, a 29 February that only the Julian calendar has becomes 1 March.
func fromJulian(day int32) int32 {
	const marchOfYear0, daysIn4Years = -719_470, 4*365 + 1
	if day < marchOfYear0 {
		return day // out of range in either calendar
	}
	// Years that start in March have their leap day last.
	year := (4*int(day-marchOfYear0) + 3) / daysIn4Years
	dayOfYear := int(day-marchOfYear0) - daysIn4Years*year/4
	return types.DayOf(time.Date(year, time.March, 1+dayOfYear, 0, 0, 0, 0, time.UTC).UnixMicro())
}

package decode_test

import (
	"encoding/binary"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"

	"github.com/skeplake/skep/internal/testkit/testenv"
)

// Rows of one column, v, in each way of storing time.
type (
	dateRow struct {
		V int32 `parquet:"v,date"`
	}
	microsRow struct {
		V int64 `parquet:"v,timestamp(microsecond)"`
	}
	millisRow struct {
		V int64 `parquet:"v,timestamp(millisecond)"`
	}
	localRow struct {
		V int64 `parquet:"v,timestamp(microsecond:local)"`
	}
	int96Row struct {
		V deprecated.Int96 `parquet:"v"`
	}
)

// timeFile stores one value, given as a reader that ignores the footer's keys would show it.
func timeFile(t *testing.T, kind, stored, keys string) []byte {
	t.Helper()
	var options []parquet.WriterOption
	for pair := range strings.FieldsSeq(keys) {
		key, value, _ := strings.Cut(pair, "=")
		options = append(options, parquet.KeyValueMetadata(strings.Replace(key, "spark.", "org.apache.spark.", 1), value))
	}
	at, err := time.Parse(time.DateTime[:len(stored)], stored)
	testenv.Check(t, err)
	midnight := at.Truncate(24 * time.Hour)
	day := midnight.Unix() / 86_400
	switch kind {
	case "date":
		return write(t, []dateRow{{int32(day)}}, options...)
	case "micros":
		return write(t, []microsRow{{at.UnixMicro()}}, options...)
	case "millis":
		return write(t, []millisRow{{at.UnixMilli()}}, options...)
	case "local":
		return write(t, []localRow{{at.UnixMicro()}}, options...)
	}
	nanos := binary.LittleEndian.AppendUint64(nil, uint64(at.Sub(midnight)))
	value := deprecated.Int96{binary.LittleEndian.Uint32(nanos), binary.LittleEndian.Uint32(nanos[4:]), uint32(day + 2_440_588)}
	return write(t, []int96Row{{value}}, options...)
}

const (
	legacyDates = "spark.version=3.5.5 spark.legacyDateTime= "
	legacyInt96 = "spark.version=3.5.5 spark.legacyINT96= "
	inUTC       = "spark.timeZone=Etc/UTC"
	inNewYork   = "writer.time.zone=America/New_York"
)

func TestTimesOfSparkAndHiveAreReadAsTheyWereGivenOrRefused(t *testing.T) {
	for _, c := range []struct{ kind, keys, stored, want string }{
		{"date", "", "1000-01-06", "1000-01-06"},
		{"date", "spark.version=3.0.0", "1000-01-06", "1000-01-06"},
		{"date", "spark.version=10.0.0", "1000-01-06", "1000-01-06"},
		{"date", legacyInt96, "1000-01-06", "1000-01-06"},
		{"date", legacyDates, "1000-01-06", "1000-01-01"},
		{"date", legacyDates, "0000-12-30", "0001-01-01"},
		{"date", legacyDates, "1000-03-06", "1000-03-01"}, // 29 February
		{"date", legacyDates, "1000-03-07", "1000-03-01"},
		{"date", legacyDates, "1200-03-07", "1200-02-29"},
		{"date", legacyDates, "1582-10-14", "1582-10-04"},
		{"date", legacyDates, "1582-10-15", "1582-10-15"},
		{"date", "spark.version=2.4.8", "1000-01-06", "1000-01-01"},
		{"date", "spark.sql.parquet.row.metadata={}", "1000-01-06", "which calendar"},
		{"date", "spark.sql.parquet.row.metadata={}", "1600-01-06", "1600-01-06"},
		{"date", "writer.date.proleptic=false", "1000-01-06", "1000-01-01"},
		{"date", "writer.date.proleptic=true " + inNewYork, "1000-01-06", "1000-01-06"},
		{"date", inNewYork, "1000-01-06", "which calendar"},
		{"date", inNewYork, "2024-01-01", "2024-01-01"},

		{"micros", legacyDates, "1900-01-01 00:00:00", "1900-01-01 00:00:00"},
		{"micros", legacyDates, "1899-12-31 23:59:59", "before 1900"},
		{"micros", legacyDates + "spark.timeZone=Europe/London", "1800-01-01 00:00:00", "before 1900"},
		{"micros", legacyDates + inUTC, "1800-01-01 00:00:00", "1800-01-01 00:00:00"},
		{"micros", legacyDates + inUTC, "1000-01-06 10:30:00", "1000-01-01 10:30:00"},
		{"millis", legacyDates + inUTC, "1000-01-06 10:30:00", "1000-01-01 10:30:00"},
		{"local", legacyDates + inUTC, "1000-01-06 10:30:00", "1000-01-06 10:30:00"},
		{"local", inNewYork, "2024-01-01 17:00:00", "2024-01-01 17:00:00"},

		{"int96", legacyDates + inUTC, "1000-01-06 10:30:00", "1000-01-06 10:30:00"},
		{"int96", legacyInt96 + inUTC, "1000-01-06 10:30:00", "1000-01-01 10:30:00"},
		{"int96", "spark.version=3.0.3", "1000-01-06 10:30:00", "before 1900"},
		{"int96", "spark.version=3.1.0", "1000-01-06 10:30:00", "1000-01-06 10:30:00"},
		{"int96", inNewYork, "2024-01-01 17:00:00", "2024-01-01 12:00:00"},
		{"int96", inNewYork, "2024-07-01 17:00:00", "2024-07-01 13:00:00"},
		{"int96", inNewYork, "1850-01-01 17:00:00", "before 1900"},
		{"int96", "writer.time.zone=GMT+08:00", "2024-01-01 17:00:00", "2024-01-02 01:00:00"},
		{"int96", "writer.time.zone=Z", "1850-01-01 17:00:00", "1850-01-01 17:00:00"},
		{"int96", "writer.time.zone=UTC", "1000-01-06 10:30:00", "which calendar"},
		{"int96", "writer.time.zone=Local", "2024-01-01 17:00:00", "no known zone"},
	} {
		_, got, err := readAll(t.Context(), timeFile(t, c.kind, c.stored, c.keys))
		if err == nil && got[0][0] != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %s with %s: got %q, %v; want %s", c.kind, c.stored, c.keys, got, err, c.want)
		}
	}
}

func TestDeltaReadersHeedSparksKeysAndNotHives(t *testing.T) {
	for keys, want := range map[string]string{inNewYork: "1000-01-06 10:30:00", legacyInt96 + inUTC: "1000-01-01 10:30:00"} {
		f := open(t, timeFile(t, "int96", "1000-01-06 10:30:00", keys))
		f.IgnoreHive()
		got, err := cells(f.Read(t.Context(), schemaOf(t, "v timestamp")))
		testenv.Check(t, err)
		sameCells(t, got, [][]string{{want}})
	}
}

func TestIgnoringHiveInOneFileLeavesAnotherAsItIs(t *testing.T) {
	data := timeFile(t, "int96", "2024-01-01 17:00:00", inNewYork)
	open(t, data).IgnoreHive()
	_, got, err := readAll(t.Context(), data)
	testenv.Check(t, err)
	sameCells(t, got, [][]string{{"2024-01-01 12:00:00"}})
}

func TestTimesAreExactOnlyIfEveryReaderAgreesOnThem(t *testing.T) {
	for _, c := range []struct {
		kind, keys, stored, as string
		want                   bool
	}{
		{"date", "", "1000-01-06", "date", false},
		{"date", "spark.version=3.5.5", "1000-01-06", "date", true},
		{"date", legacyDates, "2024-01-01", "date", true},
		{"date", legacyDates, "1582-10-14", "date", false},
		{"micros", "", "2024-01-01", "timestamp", true},
		{"micros", "", "2024-01-01", "timestamp_ntz", false},
		{"micros", legacyDates + inUTC, "1000-01-06", "timestamp", false},
		{"millis", "", "2024-01-01", "timestamp", false},
		{"local", "", "2024-01-01", "timestamp", false},
		{"local", "", "2024-01-01", "timestamp_ntz", true},
		{"int96", "spark.version=3.5.5", "2024-01-01", "timestamp", true},
		{"int96", "spark.version=3.5.5", "9999-12-31", "timestamp", false},
		{"int96", "spark.version=3.5.5", "2024-01-01", "timestamp_ntz", false},
		{"int96", "writer.time.zone=UTC", "2024-01-01", "timestamp", true},
		{"int96", inNewYork, "2024-01-01", "timestamp", false},
	} {
		got, err := open(t, timeFile(t, c.kind, c.stored, c.keys)).Exact(t.Context(), schemaOf(t, "v "+c.as))
		if got != c.want || err != nil {
			t.Errorf("%s %s with %q is exact as %s: %t, %v", c.kind, c.stored, c.keys, c.as, got, err)
		}
	}
}

func TestOldDatesAreCorrectedBeforeTheyAreWidened(t *testing.T) {
	f := open(t, timeFile(t, "date", "1000-01-06", legacyDates))
	got, err := cells(f.Read(t.Context(), schemaOf(t, "v timestamp_ntz")))
	testenv.Check(t, err)
	sameCells(t, got, [][]string{{"1000-01-01 00:00:00"}})
}

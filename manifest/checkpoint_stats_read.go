package manifest

import (
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/parquet-go/parquet-go"
	parquetformat "github.com/parquet-go/parquet-go/format"
	"github.com/tidwall/gjson"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
)

// A checkpoint may hold a file's statistics and partition values as structs of typed columns, in these fields of add.
// The partition values are always there as text too.
const (
	parsedStats = "stats_parsed"
	parsedKey   = "partitionValues_parsed"
)

// statsText is the JSON of one file's statistics, which grows column by column.
type statsText struct {
	text      []byte
	object    statsObject
	unbounded bool // a bound has no JSON form
}

// readParsedStats gives the files that lack statistics as JSON those that the row group has as structs.
func (r *checkpointRows) readParsedStats(schema *parquet.Schema, group parquet.RowGroup) error {
	lacksStats := func(a action) bool { return a.Add != nil && a.Add.Stats == "" }
	if !slices.ContainsFunc(r.actions, lacksStats) {
		return nil
	}
	texts := make([]statsText, len(r.actions))
	for i, path := range schema.Columns() {
		leaf, _ := schema.Lookup(path...)
		if len(path) < 3 || path[0] != "add" || path[1] != parsedStats || leaf.MaxRepetitionLevel > 0 {
			continue
		}
		appendValue := jsonAppender(leaf.Node.Type(), path[2] == "maxValues")
		if appendValue == nil {
			continue
		}
		col := statsColumn{path: path[2:]}
		for _, name := range col.path {
			col.quoted = append(col.quoted, append(column.AppendJSONString(nil, name), ':'))
		}
		err := readColumn(group.ColumnChunks()[i], group.NumRows(), func(row, _ int, v parquet.Value) {
			if row < len(texts) && lacksStats(r.actions[row]) {
				texts[row].add(col, v, appendValue)
			}
		})
		if err != nil {
			return err
		}
	}
	for row := range texts {
		if texts[row].text != nil {
			r.actions[row].Add.Stats = texts[row].finish()
		}
	}
	return nil
}

func (s *statsText) add(col statsColumn, v parquet.Value, appendValue valueAppender) {
	if s.text == nil {
		s.text = []byte{'{'}
	}
	named := s.object.appendName(s.text, col)
	var ok bool
	if s.text, ok = appendValue(named, v); !ok {
		named = append(named, "null"...)
		s.text, s.unbounded = named, true
	}
}

// finish keeps all bounds or none, for the reason that [StatsFormat.Text] gives.
func (s *statsText) finish() string {
	text := string(s.object.appendEnd(s.text))
	if s.unbounded {
		return gjson.Get(text, "{numRecords,nullCount,tightBounds}").Raw
	}
	return text
}

// valueAppender spells a value as the log's statistics do, or reports that they cannot hold it.
type valueAppender func(dst []byte, v parquet.Value) ([]byte, bool)

// jsonAppender returns nil for a column of plain bytes, which have no bounds in JSON. upper is true of a maximum.
func jsonAppender(stored parquet.Type, upper bool) valueAppender {
	var logical parquetformat.LogicalTypeValue
	if annotation := stored.LogicalType(); annotation != nil {
		logical = annotation.Value
	}
	switch logical := logical.(type) {
	case *parquetformat.StringType:
		return func(dst []byte, v parquet.Value) ([]byte, bool) {
			return column.AppendJSONString(dst, string(v.ByteArray())), utf8.Valid(v.ByteArray())
		}
	case *parquetformat.DecimalType:
		return func(dst []byte, v parquet.Value) ([]byte, bool) {
			return types.AppendDecimal(dst, unscaled(v), int(logical.Scale)), true
		}
	case *parquetformat.DateType:
		return func(dst []byte, v parquet.Value) ([]byte, bool) {
			return appendBound(dst, types.Of(types.Date), ColumnStats{Min: int64(v.Int32())}, false)
		}
	case *parquetformat.TimestampType:
		t := types.Of(types.TimestampNTZ)
		if logical.IsAdjustedToUTC {
			t = types.Of(types.Timestamp)
		}
		return func(dst []byte, v parquet.Value) ([]byte, bool) {
			return appendTimeBound(dst, t, toMicros(v.Int64(), logical.Unit), upper)
		}
	}
	return physicalAppender(stored.Kind(), upper)
}

func physicalAppender(kind parquet.Kind, upper bool) valueAppender {
	if kind == parquet.ByteArray || kind == parquet.FixedLenByteArray {
		return nil
	}
	return func(dst []byte, v parquet.Value) ([]byte, bool) {
		switch kind {
		case parquet.Boolean:
			return strconv.AppendBool(dst, v.Boolean()), true
		case parquet.Int96: // the nanoseconds of a day, and its Julian number
			const epochDay, microsPerDay = 2_440_588, 86_400_000_000
			parts := v.Int96()
			micros := (int64(parts[2])-epochDay)*microsPerDay + (int64(parts[1])<<32|int64(parts[0]))/1000
			return appendTimeBound(dst, types.Of(types.Timestamp), micros, upper)
		case parquet.Float:
			return appendFinite(dst, float64(v.Float()))
		case parquet.Double:
			return appendFinite(dst, v.Double())
		default:
			return strconv.AppendInt(dst, integerOf(v), 10), true
		}
	}
}

func appendFinite(dst []byte, f float64) ([]byte, bool) {
	return types.AppendFloat(dst, f, 64), !math.IsInf(f, 0) && !math.IsNaN(f)
}

func integerOf(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

// unscaled returns a decimal's digits, which Parquet stores as an integer or as big-endian bytes.
func unscaled(v parquet.Value) decimal128.Num {
	if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
		return decimal128.FromI64(integerOf(v))
	}
	var high int64
	var low uint64
	if digits := v.ByteArray(); len(digits) > 0 && int8(digits[0]) < 0 {
		high, low = -1, math.MaxUint64
	}
	for _, b := range v.ByteArray() {
		high, low = high<<8|int64(low>>56), low<<8|uint64(b)
	}
	return decimal128.New(high, low)
}

func toMicros(count int64, unit parquetformat.TimeUnit) int64 {
	switch unit.Value.(type) {
	case *parquetformat.MilliSeconds:
		return count * 1000
	case *parquetformat.NanoSeconds:
		return count / 1000
	default:
		return count
	}
}

package manifest

import (
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/stats"
	"github.com/skeplake/skep/internal/data/types"
)

// ColumnStats is what is known of one column in a file.
type ColumnStats = stats.Column

// boundLength is the most characters in a string bound.
const boundLength = 32

// StatsFormat spells the statistics of a table's files for the log.
type StatsFormat struct{ columns []statsColumn }

// NewStatsFormat is for files that hold some data columns, in a table that has the given properties.
func NewStatsFormat(columns []Field, properties map[string]string) StatsFormat {
	return StatsFormat{statsColumns(columns, properties)}
}

// Text takes the statistics of each leaf of the columns, depth first, and leaves out those in lists and maps.
// It gives bounds for every column that should have them or for none, because
// deltalake finds no rows in a file whose bounds lack the column that it filters on.
func (f StatsFormat) Text(rows int64, leaves []ColumnStats) string {
	out := strconv.AppendInt(append(make([]byte, 0, 128*len(f.columns)), `{"numRecords":`...), rows, 10)
	withBounds, ok := f.appendBounds(append(out, `,"minValues":{`...), leaves, false)
	if ok {
		withBounds, ok = f.appendBounds(append(withBounds, `,"maxValues":{`...), leaves, true)
	}
	if ok {
		out = withBounds
	}
	out = append(out, `,"nullCount":{`...)
	var object statsObject
	for _, col := range f.columns {
		if known := leaves[col.leaf]; known.Counted && col.counted {
			out = strconv.AppendInt(object.appendName(out, col), known.Nulls, 10)
		}
	}
	return string(append(object.appendEnd(out), '}'))
}

// statsObject writes the names in an object of statistics, and the objects of structs around them.
type statsObject struct {
	open []string // the path of the struct that the last column is in
}

func (o *statsObject) appendName(dst []byte, col statsColumn) []byte {
	parents, shared := col.path[:len(col.path)-1], 0
	for shared < min(len(parents), len(o.open)) && parents[shared] == o.open[shared] {
		shared++
	}
	dst = append(dst, strings.Repeat("}", len(o.open)-shared)...)
	if dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	for _, name := range col.quoted[shared:len(parents)] {
		dst = append(append(dst, name...), '{')
	}
	o.open = parents
	return append(dst, col.quoted[len(parents)]...)
}

func (o *statsObject) appendEnd(dst []byte) []byte {
	return append(dst, strings.Repeat("}", len(o.open)+1)...)
}

// appendBounds fails if a bound is missing, or if there is none to give.
func (f StatsFormat) appendBounds(dst []byte, leaves []ColumnStats, upper bool) (_ []byte, ok bool) {
	var object statsObject
	for _, col := range f.columns {
		known := leaves[col.leaf]
		if !col.bounded || known.AllNull {
			continue
		}
		if dst, ok = appendBound(object.appendName(dst, col), col.typ, known, upper); !ok {
			return dst, false
		}
	}
	return object.appendEnd(dst), ok
}

func appendBound(dst []byte, t Type, known ColumnStats, upper bool) ([]byte, bool) {
	bound := known.Min
	if upper {
		bound = known.Max
	}
	switch v := bound.(type) {
	case string:
		text := cutString(v, boundLength)
		ok := utf8.ValidString(text)
		if ok && upper && (known.MaxIsCut || text != v) {
			text, ok = raise(text)
		}
		return column.AppendJSONString(dst, text), ok
	case float64:
		return types.AppendFloat(dst, v, 64), !math.IsInf(v, 0) && !math.IsNaN(v) && !known.MaybeNaN
	case decimal128.Num:
		return types.AppendDecimal(dst, v, t.Scale), true
	case int64:
		switch {
		case t.Kind == types.Date:
			return append(types.AppendDate(append(dst, '"'), int32(v)), '"'), v >= types.MinDate && v <= types.MaxDate
		case t.IsTimestamp():
			return appendTimeBound(dst, t, v, upper)
		}
		return strconv.AppendInt(dst, v, 10), true
	}
	return dst, false
}

// appendTimeBound rounds to milliseconds outwards. The protocol rounds both bounds down, and Polars then misses rows.
func appendTimeBound(dst []byte, t Type, micros int64, upper bool) ([]byte, bool) {
	if upper {
		micros = min(micros, types.MaxTimestamp) + 999
	}
	layout := `"2006-01-02T15:04:05.000Z"`
	if t.Kind == types.TimestampNTZ {
		layout = `"2006-01-02T15:04:05.000"`
	}
	return time.UnixMicro(micros).UTC().AppendFormat(dst, layout), micros >= types.MinTimestamp && micros <= types.MaxTimestamp
}

// cutString keeps the first characters.
func cutString(text string, length int) string {
	count := 0
	for end := range text {
		if count++; count > length {
			return text[:end]
		}
	}
	return text
}

// raise returns a string that is above all which start with prefix, by raising its last character that can be raised.
func raise(prefix string) (string, bool) {
	for prefix != "" {
		last, size := utf8.DecodeLastRuneInString(prefix)
		if prefix = prefix[:len(prefix)-size]; last < unicode.MaxRune {
			const afterSurrogates = 0xE000
			if last++; !utf8.ValidRune(last) {
				last = afterSurrogates
			}
			return prefix + string(last), true
		}
	}
	return "", false
}

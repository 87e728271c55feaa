package expr

import (
	"database/sql/driver"
	"encoding"
	"fmt"
	"math"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/decimal"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/lang/syntax"
)

func literal[T scalar](value T) *node { return literalAs(typeOf[T](), value) }

func literalAs[T any](t types.Type, value T) *node {
	dt := column.ArrowType(t)
	var arr arrow.Array
	switch value := any(value).(type) {
	case string:
		arr = oneText(dt, value)
	case []byte:
		arr = oneText(dt, string(value))
	case bool:
		arr = booleans(1, bitmap{bit(value)}, allRows(1))
	default:
		arr = column.FromValues(dt, []T{value.(T)}, nil)
	}
	return constant(arr, t)
}

// oneText takes text that is known to be far below the 2 GiB that an array holds.
func oneText(dt arrow.DataType, text string) arrow.Array {
	arr, _ := column.FromStrings(dt, column.Strings{Offsets: []int32{0, int32(len(text))}, Data: []byte(text)}, nil)
	return arr
}

// constantOf returns the value of a constant that is not NULL.
func constantOf[T any](n *node) (value T, ok bool) {
	if n.value == nil || n.isNull() {
		return value, false
	}
	return read[T](vector{Array: n.value})(0), true
}

func bindLiteral(e *syntax.Literal) (*node, error) {
	switch e.Kind {
	case syntax.BoolLiteral:
		return literal(e.Text == "true"), nil
	case syntax.StringLiteral:
		return literal(e.Text), nil
	case syntax.NumberLiteral:
		if n, ok := numberLiteral(e.Text, e.Suffix); ok {
			return n, nil
		}
		return nil, syntax.Errorf(e.Pos, "the number %.60s%s does not fit its type", e.Text, e.Suffix)
	case syntax.DateLiteral:
		if days, ok := types.ParseDate(e.Text); ok {
			return literal(date(days)), nil
		}
		return nil, syntax.Errorf(e.Pos, "%.60q is not a date; write yyyy-mm-dd", e.Text)
	case syntax.TimestampLiteral:
		if ts, ok := types.ParseTimestamp(e.Text); ok {
			return literal(instant(ts.Micros)), nil
		}
		return nil, syntax.Errorf(e.Pos, "%.60q is not a timestamp; write yyyy-mm-dd hh:mm:ss", e.Text)
	default:
		return null(types.Type{}), nil
	}
}

func numberLiteral(text, suffix string) (*node, bool) {
	n, whole := types.ParseInt(text, 64)
	switch {
	case suffix == "Y":
		return literalAs(types.Of(types.TinyInt), int8(n)), whole && n == int64(int8(n))
	case suffix == "S":
		return literalAs(types.Of(types.SmallInt), int16(n)), whole && n == int64(int16(n))
	case suffix == "L":
		return literal(n), whole
	case suffix == "BD":
		return decimalLiteral(text)
	case suffix == "F":
		f, ok := types.ParseFloat(text, 32)
		return literalAs(types.Of(types.Float), float32(f)), ok
	case suffix == "" && whole:
		return integerLiteral(n), true
	case suffix == "" && !strings.ContainsAny(text, "eE"):
		if exact, ok := decimalLiteral(text); ok {
			return exact, true
		}
	}
	f, ok := types.ParseFloat(text, 64)
	return literal(f), ok
}

func integerLiteral(n int64) *node {
	if n == int64(int32(n)) {
		return literal(int32(n))
	}
	return literal(n)
}

// decimalLiteral keeps the fraction digits as they are written.
func decimalLiteral(text string) (*node, bool) {
	mantissa, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	_, fraction, _ := strings.Cut(mantissa, ".")
	shift, _ := types.ParseInt(exponent, 16)
	scale := min(max(len(fraction)-int(shift), 0), types.MaxPrecision)
	v, exact, ok := types.ParseDecimal(text, types.MaxPrecision, scale)
	n := narrowestDecimal(v, scale)
	n.written = true
	return n, ok && exact
}

func narrowestDecimal(v decimal.Num, scale int) *node {
	precision := max(scale, 1)
	for precision < types.MaxPrecision && !decimal.Fits(v, precision) {
		precision++
	}
	return literalAs(types.DecimalOf(precision, scale), v)
}

// Value returns the constant for a Go value that fills a ? placeholder: nil, a boolean,
// number, string, []byte, time.Time, arrow.Date32 or driver.Valuer, or a pointer to one.
func Value(v any) (Expr, error) {
	switch v := v.(type) {
	case arrow.Date32:
		return timeValue(v.ToTime(), literal(date(v)))
	case time.Time:
		return timeValue(v, literal(instant(v.UnixMicro())))
	case float32:
		return literalAs(types.Of(types.Float), v), nil
	case *arrow.Date32:
		if v != nil {
			return Value(*v)
		}
	case *time.Time, driver.Valuer: // not as text, though they may have a form of it
	case encoding.TextMarshaler:
		if r := reflect.ValueOf(v); r.Kind() != reflect.Pointer || !r.IsNil() {
			return marshalledValue(v)
		}
	}
	if r := reflect.ValueOf(v); r.CanUint() && r.Uint() > math.MaxInt64 {
		return narrowestDecimal(decimal128.FromU64(r.Uint()), 0), nil
	}
	plain, err := driver.DefaultParameterConverter.ConvertValue(v)
	if err != nil {
		return nil, fmt.Errorf("a %T cannot be a parameter: %w", v, err)
	}
	return plainValue(plain)
}

// marshalledValue gives the text that a struct's field of the same type is stored as.
func marshalledValue(v encoding.TextMarshaler) (Expr, error) {
	text, err := v.MarshalText()
	if err != nil {
		return nil, fmt.Errorf("marshal a %T: %w", v, err)
	}
	return plainValue(string(text))
}

func plainValue(v driver.Value) (Expr, error) {
	switch v := v.(type) {
	case bool:
		return literal(v), nil
	case int64:
		return integerLiteral(v), nil
	case float64:
		return literal(v), nil
	case time.Time:
		return Value(v)
	case string:
		if !utf8.ValidString(v) {
			return nil, fmt.Errorf("the parameter %.40q is not valid UTF-8; pass binary data as []byte", v)
		}
		return textValue(v)
	case []byte:
		if v == nil {
			return null(binaryType), nil
		}
		return textValue(v)
	case nil:
		return null(types.Type{}), nil
	default:
		return nil, fmt.Errorf("a %T cannot be a parameter", v)
	}
}

func textValue[S string | []byte](text S) (Expr, error) {
	if len(text) > maxValueBytes {
		return nil, fmt.Errorf("a parameter is longer than %d MiB", maxValueBytes>>20)
	}
	return literal(text), nil
}

func timeValue(t time.Time, value *node) (Expr, error) {
	if year := t.UTC().Year(); year < 1 || year > 9999 {
		return nil, fmt.Errorf("the parameter %s is outside the years 0001 to 9999", t)
	}
	return value, nil
}

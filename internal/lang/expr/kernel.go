package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/lang/syntax"
)

// Limits on the text that an expression makes.
const (
	maxValueBytes = 64 << 20
	MaxBatchBytes = 512 << 20
)

// dataError is a fault for which Hive, and skep.lenient, give NULL.
type dataError string

func (e dataError) Error() string { return string(e) }

// The faults of a row, which callers can tell apart with errors.Is.
const (
	ErrOverflow     = dataError("the result is out of range")
	ErrDivideByZero = dataError("division by zero")
)

var (
	// ErrTooLong reports text past the limits, whatever skep.lenient says.
	ErrTooLong = fmt.Errorf("the result is longer than %d MiB, or %d MiB for a batch of rows", maxValueBytes>>20, MaxBatchBytes>>20)

	// errNull is how a function says that its result is NULL.
	errNull = errors.New("NULL")
)

// kernel computes the rows of f.valid.
type kernel func(f *frame) (arrow.Array, error)

// frame is one run of a kernel.
type frame struct {
	site  *site // nil when values are only being copied
	dt    arrow.DataType
	rows  int
	args  []vector
	valid bitmap // the rows to compute; a kernel removes those that turn out NULL
	limit textLimit
}

// node returns the site's result, which is NULL wherever an argument is.
func (s *site) node(t types.Type, k kernel) *node {
	return s.nodeTakingNulls(t, func(f *frame) (arrow.Array, error) {
		for _, arg := range f.args {
			if arg.NullN() > 0 {
				f.valid.and(arg.valid(f.rows))
			}
		}
		return k(f)
	})
}

// nodeTakingNulls returns the site's result for a kernel that also sees NULL arguments.
func (s *site) nodeTakingNulls(t types.Type, k kernel) *node {
	n := &node{typ: t, args: s.args, volatile: s.volatile, fallible: !s.infallible}
	dt := column.ArrowType(t)
	n.run = func(b batch) (v vector, err error) {
		f := &frame{site: s, dt: dt, rows: b.rows, args: make([]vector, len(n.args)), valid: b.live.clone(), limit: b.textLimit()}
		for i, arg := range n.args {
			if f.args[i], err = arg.run(b); err != nil {
				return v, err
			}
		}
		v.Array, err = k(f)
		return v, err
	}
	return n.folded()
}

// forgives reports whether a kernel's error stands for NULL.
func (s *site) forgives(err error) bool {
	_, inData := err.(dataError)                 //nolint:errorlint // Kernels return these bare, and this runs per row.
	return err == errNull || inData && s.Lenient //nolint:errorlint // Likewise.
}

// fail deals with a row that has no value: it becomes NULL, or the result is an error.
func (f *frame) fail(row int, err error) error {
	switch {
	case f.site.forgives(err):
		f.valid.remove(row)
		return nil
	case f.site == nil || errors.Is(err, ErrTooManyRows):
		return err
	case errors.Is(err, ErrOverflow):
		t, _ := column.TypeFor(f.dt)
		err = fmt.Errorf("%w for %s", err, t)
	}
	return syntax.Errorf(f.site.pos, "%w", &column.RowError{Row: row, Err: fmt.Errorf("%s: %w", f.describe(row), err)})
}

// describe spells the call with the values of one row.
func (f *frame) describe(row int) string {
	const most = 6
	var values []string
	for i, arg := range f.args {
		if i == most {
			values = append(values, "...")
			break
		}
		values = append(values, column.Show(arg.Array, row&arg.mask()))
	}
	if f.site.operator && len(values) == 2 {
		return values[0] + " " + f.site.name + " " + values[1]
	}
	return f.site.name + "(" + strings.Join(values, ", ") + ")"
}

// fill builds the result from the value of each row. Strings and byte slices are copied.
func fill[T any](f *frame, value func(row int) (T, error)) (arrow.Array, error) {
	switch value := any(value).(type) {
	case func(int) (string, error):
		return copyText(f, value)
	case func(int) ([]byte, error):
		return copyText(f, value)
	case func(int) (bool, error):
		return fillBooleans(f, value)
	}
	values := make([]T, f.rows)
	for row := range f.valid.rows {
		if v, err := value(row); err == nil {
			values[row] = v
		} else if err = f.fail(row, err); err != nil {
			return nil, err
		}
	}
	return column.FromValues(f.dt, values, f.valid.validity(f.rows)), nil
}

func fillBooleans(f *frame, value func(row int) (bool, error)) (arrow.Array, error) {
	values := noRows(f.rows)
	for row := range f.valid.rows {
		if v, err := value(row); err != nil {
			if err = f.fail(row, err); err != nil {
				return nil, err
			}
		} else if v {
			values.add(row)
		}
	}
	return booleans(f.rows, values, f.valid), nil
}

func copyText[S types.Text](f *frame, value func(row int) (S, error)) (arrow.Array, error) {
	return fillText(f, func(dst []byte, row int) ([]byte, error) {
		text, err := value(row)
		return append(dst, text...), err
	})
}

// fillText builds a string or binary result from what each row appends.
func fillText(f *frame, appendRow func(dst []byte, row int) ([]byte, error)) (arrow.Array, error) {
	const sampleRows, mostAhead = 128, 4 << 20
	out := column.Strings{Offsets: make([]int32, f.rows+1), Data: make([]byte, 0, 8*min(f.rows, sampleRows))}
	for row := range f.rows {
		if row == sampleRows { // growing by steps would copy the text several times
			out.Data = slices.Grow(out.Data, min(len(out.Data)*9/8*f.rows/sampleRows, mostAhead))
		}
		if f.valid.has(row) {
			grown, err := appendRow(out.Data, row)
			if err == nil && len(grown)-len(out.Data) > maxValueBytes {
				err = ErrTooLong
			} else if err == nil {
				err = f.limit.check(len(grown))
			}
			if err == nil {
				out.Data = grown
			} else if err = f.fail(row, err); err != nil {
				return nil, err
			}
		}
		out.Offsets[row+1] = int32(len(out.Data))
	}
	return column.FromStrings(f.dt, out, f.valid.validity(f.rows))
}

// Package cast converts canonical arrays between column types.
//
// A result is either the argument itself or shares no memory with it.
package cast

import (
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/bitutil"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/scalar"
	"github.com/skeplake/skep/internal/data/types"
)

// Policy says what becomes of a value that the new type cannot hold.
type Policy = scalar.Policy

// The policies, as package scalar defines them.
const (
	Exact   = scalar.Exact
	Strict  = scalar.Strict
	Try     = scalar.Try
	Lenient = scalar.Lenient
)

// To converts arr. Under any policy but Exact it is SQL's CAST, where numbers truncate to integers and round to
// decimals. A value that the policy refuses is a [*column.RowError] that holds a [*scalar.Refusal].
// The result has the Arrow type of to, but the parts of a nested one that are NOT NULL are not checked.
func To(arr arrow.Array, to types.Type, policy Policy) (arrow.Array, error) {
	from := column.TypeOfArray(arr)
	if err := Check(from, to, policy); err != nil {
		return nil, err
	}
	return (&conversion{arr: arr, from: from, to: to, policy: policy}).run()
}

// Lossless is [To] under the exact policy.
func Lossless(arr arrow.Array, to types.Type) (arrow.Array, error) { return To(arr, to, Exact) }

// Check refuses a pair of types that a policy does not convert at all.
func Check(from, to types.Type, policy Policy) error {
	switch {
	case from.IsNested() && from.Kind == to.Kind:
		return checkNested(from, to, policy)
	case converts(from, to, policy):
		return nil
	}
	return fmt.Errorf("cannot convert %s to %s", from, to)
}

func converts(from, to types.Type, policy Policy) bool {
	switch {
	case from.Kind == types.Null || from.Kind == to.Kind:
		return true
	case to.Kind == types.Null || from.IsNested() || to.IsNested():
		return false
	case from.IsText() || to.IsText() || from.IsNumeric() && to.IsNumeric() || from.IsTime() && to.IsTime():
		return true
	}
	convertsToNumbers := func(t types.Type) bool { return t.Kind == types.Boolean || t.IsTimestamp() }
	return policy != Exact && (from.IsNumeric() && convertsToNumbers(to) || to.IsNumeric() && convertsToNumbers(from))
}

// CanLossless reports whether [Lossless] accepts the pair of types at all.
func CanLossless(from, to types.Type) bool { return Check(from, to, Exact) == nil }

// Can reports whether SQL's CAST accepts the pair of types at all.
func Can(from, to types.Type) bool { return Check(from, to, Strict) == nil }

// conversion is one cast of one array.
type conversion struct {
	arr      arrow.Array
	from, to types.Type
	policy   Policy
	valid    []byte
}

func (c *conversion) run() (arrow.Array, error) {
	switch {
	case c.from.IsNested():
		return c.toNested()
	case c.from.Equal(c.to):
		return c.arr, nil
	case c.from.Kind == types.Null:
		return column.Nulls(column.ArrowType(c.to), c.arr.Len()), nil
	}
	c.valid = column.Validity(c.arr)
	switch {
	case c.to.IsText() || c.to.Kind == types.Binary:
		return c.toText()
	case c.from.IsText():
		return c.parse()
	case c.to.IsTime():
		return c.toTime()
	default:
		return c.toNumber()
	}
}

// judge returns the reason to refuse a number, given whether it is in range and whether it kept all its digits.
func (c *conversion) judge(fits, keptDigits bool) scalar.Reason {
	if !fits {
		return scalar.OutOfRange
	}
	return c.policy.Allow(scalar.LosesDigits.Unless(keptDigits))
}

// reject makes a row NULL or an error, as the policy says.
func (c *conversion) reject(row int, reason scalar.Reason) error {
	switch {
	case c.arr.IsNull(row):
		return nil
	case !c.policy.GivesNull():
		return column.Refuse(c.arr, row, c.to, reason)
	}
	if c.valid == nil {
		c.valid = column.NewBitmap(c.arr.Len())
		bitutil.SetBitsTo(c.valid, 0, int64(c.arr.Len()), true)
	}
	bitutil.ClearBit(c.valid, row)
	return nil
}

// fill builds a fixed-width result. value is also asked for NULL rows, whose slots hold anything.
func fill[T any](c *conversion, value func(row int) (T, scalar.Reason)) (arrow.Array, error) {
	values := make([]T, c.arr.Len())
	for row := range values {
		if v, reason := value(row); reason == scalar.OK {
			values[row] = v
		} else if err := c.reject(row, reason); err != nil {
			return nil, err
		}
	}
	return column.FromValues(column.ArrowType(c.to), values, c.valid), nil
}

func (c *conversion) fillBooleans(value func(row int) bool) (arrow.Array, error) {
	bits := column.NewBitmap(c.arr.Len())
	for row := range c.arr.Len() {
		bitutil.SetBitTo(bits, row, value(row))
	}
	return column.FromBits(c.arr.Len(), bits, c.valid), nil
}

func (c *conversion) fillIntegers(value func(row int) (int64, scalar.Reason)) (arrow.Array, error) {
	switch c.to.Kind {
	case types.TinyInt:
		return fillNarrow[int8](c, value)
	case types.SmallInt:
		return fillNarrow[int16](c, value)
	case types.Int:
		return fillNarrow[int32](c, value)
	default:
		return fill(c, value)
	}
}

func fillNarrow[T int8 | int16 | int32](c *conversion, value func(row int) (int64, scalar.Reason)) (arrow.Array, error) {
	return fill(c, func(row int) (T, scalar.Reason) {
		v, reason := value(row)
		if int64(T(v)) != v && reason != scalar.Invalid {
			reason = scalar.OutOfRange
		}
		return T(v), reason
	})
}

// fillFloats takes values that are already rounded to the result's width.
func (c *conversion) fillFloats(value func(row int) (float64, scalar.Reason)) (arrow.Array, error) {
	if c.to.Kind == types.Double {
		return fill(c, value)
	}
	return fill(c, func(row int) (float32, scalar.Reason) {
		v, reason := value(row)
		return float32(v), reason
	})
}

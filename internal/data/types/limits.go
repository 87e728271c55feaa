package types

import "fmt"

// Limits on nested types.
const (
	// MaxDepth is how many arrays, maps and structs may enclose a value.
	MaxDepth = 100
	// MaxMapDepth is how many of those may be maps. Arrow's library builds a map's values twice,
	// so each map within a map doubles the cost of a batch.
	MaxMapDepth = 10
	// MaxLeaves is how many leaves the nested columns of a schema may have together.
	MaxLeaves = 10_000
)

// The errors for a type past a limit.
var (
	ErrTooDeep       = fmt.Errorf("the type is nested more than %d levels deep", MaxDepth)
	ErrTooManyMaps   = fmt.Errorf("the type has more than %d maps within each other", MaxMapDepth)
	ErrTooManyLeaves = fmt.Errorf("nested columns have more than %d leaves", MaxLeaves)
)

// Check reports parameters that are out of range, and a nested type past a limit.
func (t Type) Check() error {
	var leaves int
	return t.check(0, 0, &leaves)
}

// CheckColumns is [Type.Check] for the columns of a schema, which share [MaxLeaves].
func CheckColumns(columns []Field) error {
	var leaves int
	for _, col := range columns {
		if err := col.Type.check(0, 0, &leaves); err != nil {
			return fmt.Errorf("column %s: %w", col.Name, err)
		}
	}
	return nil
}

// check is told how many types enclose t, and how many of them are maps. It adds the nested leaves to a count.
func (t Type) check(depth, maps int, leaves *int) error {
	if t.Kind == Map {
		maps++
	}
	if len(t.Fields) == 0 && depth > 0 {
		*leaves++
	}
	switch {
	case depth > MaxDepth:
		return ErrTooDeep
	case maps > MaxMapDepth:
		return ErrTooManyMaps
	case *leaves > MaxLeaves:
		return ErrTooManyLeaves
	}
	for _, field := range t.Fields {
		if err := field.Type.check(depth+1, maps, leaves); err != nil {
			return err
		}
	}
	return t.checkParameters()
}

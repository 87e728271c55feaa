package columnar

import (
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
)

// Field is a column, or a part of a nested one, as a file stores it.
type Field struct {
	Name string
	ID   int32 // 0 if there is none
	// Err, if not nil, is why the field cannot be read.
	Err error

	// Nesting is [types.Array], [types.Map] or [types.Struct] if the field has Children.
	Nesting  types.Kind
	Children []*Field

	// Stored is what the values of any other field mean. It need not be a canonical type.
	Stored arrow.DataType
	// IsUUID marks 16 bytes that are a UUID.
	IsUUID bool
	// ZoneUnstated marks a timestamp that some writers use for instants and others for clock readings: INT96.
	ZoneUnstated bool
}

// Unsupported returns the error for a type that skep cannot read.
func Unsupported(name string) error { return fmt.Errorf("the type %s is not supported", name) }

// The errors for a target that would lose a part of every value.
var (
	ErrZone = errors.New("its timestamps have a time zone, which timestamp_ntz would lose")
	ErrUnit = errors.New("a duration loads as a string, such as PT1.5S")
)

// TypeFor returns the type in which to read the field, if its values are then cast to target.
//
// For most fields that is one type, whatever the target. The others are read in the form that suits it, or are
// refused if the cast would drop a zone or a unit. The zero Type is no target, and gives a new table's type.
func (f *Field) TypeFor(target types.Type) (types.Type, error) {
	t, err := f.typeFor(target)
	if err == nil && t.IsNested() {
		err = t.Check()
	}
	if err != nil {
		return types.Type{}, err
	}
	return t, nil
}

func (f *Field) typeFor(target types.Type) (t types.Type, err error) {
	switch {
	case f.Err != nil:
		return t, f.Err
	case f.Children == nil:
		return f.flatTypeFor(target)
	}
	t = types.Type{Kind: f.Nesting, Fields: make([]types.Field, len(f.Children))}
	targets := f.childTargets(target)
	for i, child := range f.Children {
		isKey := f.Nesting == types.Map && i == 0
		t.Fields[i] = types.Field{Name: child.Name, ID: child.ID, Nullable: !isKey}
		if t.Fields[i].Type, err = child.typeFor(targets[i]); errors.Is(err, types.ErrTooDeep) {
			return t, err // without a path of a hundred names
		} else if err != nil {
			return t, column.InField(err, child.Name)
		}
	}
	return t, nil
}

// childTargets returns the part of target that each child feeds, if any.
func (f *Field) childTargets(target types.Type) []types.Type {
	targets := make([]types.Type, len(f.Children))
	if target.Kind != f.Nesting {
		return targets
	}
	byName := make(map[string]types.Type, len(target.Fields))
	for _, field := range target.Fields {
		byName[strings.ToLower(field.Name)] = field.Type
		if field.SourceName != "" {
			byName[strings.ToLower(field.SourceName)] = field.Type
		}
	}
	for i, child := range f.Children {
		targets[i] = byName[strings.ToLower(child.Name)]
	}
	return targets
}

func (f *Field) flatTypeFor(target types.Type) (types.Type, error) {
	text := types.Of(types.String)
	switch stored := f.Stored.(type) {
	case *arrow.Time32Type, *arrow.Time64Type:
		return text, nil
	case *arrow.DurationType:
		if target.Kind != types.Null && !target.IsText() {
			return text, fmt.Errorf("%w, since %s would lose its unit (%s)", ErrUnit, target, stored.Unit)
		}
		return text, nil
	case *arrow.TimestampType:
		if stored.TimeZone != "" && !f.ZoneUnstated && target.Kind == types.TimestampNTZ {
			return target, ErrZone
		}
	case *arrow.Decimal256Type:
		if isWide(stored) {
			return wideTypeFor(stored, target), nil
		}
	}
	if f.IsUUID && target.Kind != types.Binary {
		return text, nil
	}
	return column.TypeFor(f.Stored)
}

// MaxWidePrecision is the most digits that a stored decimal may have.
const MaxWidePrecision = 76

// isWide reports a valid decimal type with more digits than a table's.
func isWide(dt *arrow.Decimal256Type) bool {
	return dt.Precision > types.MaxPrecision && dt.Precision <= MaxWidePrecision &&
		dt.Scale >= 0 && dt.Scale <= dt.Precision
}

func wideTypeFor(stored *arrow.Decimal256Type, target types.Type) types.Type {
	if target.Kind != types.Null {
		return types.Of(types.String) // it holds every value, and the cast reads it
	}
	// The digits that are too many come off the fraction while it has more than 18, and then off the whole part.
	const fraction = 18
	excess := int(stored.Precision) - types.MaxPrecision
	return types.DecimalOf(types.MaxPrecision, min(int(stored.Scale), max(int(stored.Scale)-excess, fraction)))
}

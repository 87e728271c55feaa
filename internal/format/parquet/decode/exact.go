package decode

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/parquet-go/parquet-go/format"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
)

// nanosEnd is 2262-04-11, where the nanoseconds end in which Arrow's readers hold an INT96.
const nanosEnd = 106_751

var errInexact = errors.New("a value is not stored exactly")

// Exact reports whether the file stores the columns of want so that a reader needs no conversion
// to get the right values. Where that depends on the values, it reads them.
func (f *File) Exact(ctx context.Context, want *arrow.Schema) (bool, error) {
	p, err := f.match(want)
	if err != nil {
		return false, err
	}
	columns, _ := column.FieldsOf(want.Fields()) // match has read them
	var doubted []types.Field
	for i, wanted := range columns {
		switch f.judge(p.columns[i], wanted, f.fields) {
		case inexact:
			return false, nil
		case dependsOnValues:
			doubted = append(doubted, wanted)
		}
	}
	if len(doubted) == 0 {
		return true, nil
	}
	return f.exactValues(ctx, column.ArrowSchema(doubted))
}

// exactness is what a schema tells of [File.Exact], from the best to the worst.
type exactness int

const (
	exact exactness = iota
	dependsOnValues
	inexact
)

// judge looks at one wanted field, which was looked for among some stored ones.
func (f *File) judge(n *node, wanted types.Field, among []*field) (worst exactness) {
	stored, t := n.field, wanted.Type
	switch {
	case stored == nil && lacks(among, wanted.StoredName()):
		return exact
	case stored == nil, stored.unusual, stored.isRecast, n.witness != nil: // the first is stored with the null type
		return inexact
	case stored.parts != nil:
		for i, part := range n.parts {
			worst = max(worst, f.judge(part, t.Fields[i], stored.parts))
		}
		return worst
	case !stored.hasType(t):
		return inexact
	case stored.legacy != nil, stored.physical == format.Int96, t.Kind == types.Varchar, t.Kind == types.Char,
		f.mayTroubleSpark(stored, t):
		return dependsOnValues
	}
	return exact
}

// mayTroubleSpark reports a column that may have old dates or times in a file that names no calendar. Spark 3 refuses those.
func (f *File) mayTroubleSpark(field *field, t types.Type) bool {
	if _, named := f.calendarKeys[sparkVersion]; named || !t.IsTime() {
		return false
	}
	earliest := int64(gregorianStart)
	if t.IsTimestamp() {
		earliest = int64(zonesStart) * types.MicrosPerDay
	}
	return slices.ContainsFunc(f.groups, func(group rowGroup) bool {
		return f.chunkBounds(group, field, column.ArrowType(t)).MayBeBelow(earliest, false)
	})
}

func lacks(fields []*field, name string) bool {
	return !slices.ContainsFunc(fields, func(field *field) bool { return strings.EqualFold(field.Name, name) })
}

// hasType reports whether every reader takes the column for one of type t.
func (f *field) hasType(t types.Type) bool {
	switch {
	case f.physical == format.Int96:
		return t.Kind == types.Timestamp && (f.legacy == nil || !f.legacy.byHive || f.legacy.inUTC())
	case t.IsText():
		return f.physical == format.ByteArray && f.logical == logicalString
	case t.Kind == types.Binary:
		return f.physical == format.ByteArray && f.logical == 0
	}
	return arrow.TypeEqual(f.Stored, column.ArrowType(t))
}

func (f *File) exactValues(ctx context.Context, columns *arrow.Schema) (bool, error) {
	check := func(rec arrow.Record) error {
		defer rec.Release()
		for i, arr := range rec.Columns() {
			if !readAlike(arr, column.TypeOf(columns.Field(i))) {
				return errInexact
			}
		}
		return nil
	}
	for group := range f.groups {
		if err := f.ReadGroup(ctx, group, columns, check); errors.Is(err, errInexact) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	return true, nil
}

// readAlike reports whether arr has no time that readers disagree on, and no text that is too long for t or padded.
func readAlike(arr arrow.Array, t types.Type) bool {
	switch {
	case t.IsNested():
		for i, child := range column.Unpack(arr).Children {
			if !readAlike(child, t.Fields[i].Type) {
				return false
			}
		}
		return true
	case t.Kind == types.Date:
		return allValues(arr, func(day int32) bool { return day >= gregorianStart })
	case t.IsTimestamp():
		return allValues(arr, func(micros int64) bool { return types.DayOf(micros) >= zonesStart && types.DayOf(micros) < nanosEnd })
	}
	fitted, err := cast.Lossless(arr, t)
	return err == nil && array.Equal(arr, fitted)
}

func allValues[T int32 | int64](arr arrow.Array, accept func(T) bool) bool {
	for row, value := range column.Values[T](arr) {
		if !accept(value) && arr.IsValid(row) {
			return false
		}
	}
	return true
}

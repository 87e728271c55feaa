package dataset

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/scalar"
	"github.com/skeplake/skep/internal/data/types"
)

// outgrown is the table's columns that have refused a value while they were free to widen.
// Only a value can tell: 5.0 is a whole number, and an int64 of Parquet may well fit an INT.
type outgrown struct {
	mu      sync.Mutex
	columns map[string]bool
	planned int // how many of them the last revision knew
}

func (o *outgrown) add(name string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.columns == nil {
		o.columns = map[string]bool{}
	}
	o.columns[name] = true
}

// has and any are for planning, when no rows are being read.
func (o *outgrown) has(name string) bool { return o.columns[name] }
func (o *outgrown) any() bool            { return len(o.columns) > 0 }

func (p *Plan) mayWiden(o *output) bool {
	return p.target.Widen && !o.chosen && o.before != nil && !o.isInferred() && !o.Type.IsNested()
}

// widen gives a column of the table a type that holds the input's values too, if there is one.
// A declared type stays within its kind. A guess may turn out to have been text all along.
func (o *output) widen() {
	o.widened = true
	needed, _ := o.typeFor(o.summary)
	from, to := o.Type, wider(o.Type, needed)
	switch {
	case from.IsNumeric() && to.IsNumeric(), from.IsText() && to.IsText(), from.Kind == types.Date && to.IsTime():
		o.Type = to
	case o.Guess == types.Guessed && to.IsText():
		o.Type, o.Guess = to, ""
	}
}

// explain adds to the refusal of a value the flag that settles it. If the column is free to widen,
// it asks for a new plan instead.
func (p *Plan) explain(o *output, err error) error {
	inRow, isInRow := errors.AsType[*column.RowError](err)
	refusal, isRefusal := errors.AsType[*scalar.Refusal](err)
	if !isInRow || !isRefusal {
		return err
	}
	if p.mayWiden(o) && !o.widened && refusal.Reason != scalar.NotUTF8 {
		p.outgrown.add(o.path())
		return ErrRevise
	}
	if hint := o.hint(refusal.Reason); hint != "" {
		return &column.RowError{Row: inRow.Row, Err: fmt.Errorf("%w; %s", inRow.Err, hint)}
	}
	return err
}

const nanosecondsHint = "--cut-nanoseconds drops them"

func (o *output) hint(reason scalar.Reason) string {
	switch {
	case reason == scalar.NotUTF8 && len(o.feeds) > 0 && o.feeds[0].file.isText():
		return "name the file's encoding, as in --encoding windows-1252"
	case reason == scalar.LosesNanoseconds:
		return nanosecondsHint
	case o.before == nil && o.stored.Kind == types.Decimal:
		return fmt.Sprintf("--type %s=TYPE chooses another decimal type, or string", o.path())
	case reason == scalar.LosesZone:
		return fmt.Sprintf("--set '%s=cast(%[1]s as %s)' takes the time in UTC", o.path(), o.Type)
	case o.before == nil, o.chosen, reason == scalar.NotUTF8:
		return ""
	case reason == scalar.LosesSpelling:
		return fmt.Sprintf("--widen makes the column a string, and --type %s=%s says that it is a number", o.path(), o.Type)
	case reason == scalar.LosesDigits && o.Type.IsFloat():
		return fmt.Sprintf("--widen changes the column's type, and --type %s=%s rounds the value", o.path(), o.Type)
	case o.widened:
		return fmt.Sprintf("with --widen, --type %s=TYPE chooses the column's new type", o.path())
	case reason != scalar.Invalid:
		return "--widen changes the column's type"
	case o.Guess == types.Guessed:
		return "--null names text that means no value, and --widen makes the column a string"
	}
	return "--null names text that means no value, and --rejects sets bad rows aside"
}

// Changed returns the table's columns whose types must change before it takes the stream.
// They do not have the new fields of structs, which the write adds.
func (p *Plan) Changed() []types.Field {
	var fields []types.Field
	for _, out := range p.outputs {
		// --type can also change a column that the input lacks, such as a derived key.
		if out.before == nil || !out.chosen && len(out.feeds) == 0 && !out.computed {
			continue
		}
		if field := out.retyped(); !isStoredAs(field, *out.before) {
			fields = append(fields, field)
		}
	}
	return fields
}

// retyped returns what becomes of a column or a part that the table has.
func (o *output) retyped() types.Field {
	switch {
	case o.Type.Kind == types.Null:
		return *o.before
	case o.chosen || o.isInferred() || len(o.parts.outputs) == 0:
		return o.Field
	}
	parts := make([]types.Field, len(o.before.Type.Fields))
	for i := range parts {
		parts[i] = o.parts.outputs[i].retyped()
	}
	return o.before.WithParts(parts)
}

// isStoredAs reports whether a table's field has the types and guesses of one in which void stands for waiting.
func isStoredAs(planned, stored types.Field) bool {
	switch {
	case planned.Type.Kind == types.Null:
		return true
	case planned.Name != stored.Name || planned.Guess != stored.Guess:
		return false
	case planned.Type.IsNested():
		return planned.Type.Kind == stored.Type.Kind && slices.EqualFunc(planned.Parts(), stored.Parts(), isStoredAs)
	}
	return planned.Type.Equal(stored.Type)
}

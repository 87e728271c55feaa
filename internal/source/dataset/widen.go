package dataset

import (
	"errors"
	"fmt"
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

func (p *Plan) mayWiden(o *output) bool { return p.target.Widen && !o.chosen && !o.isInferred() }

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
		p.outgrown.add(o.Name)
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
		return fmt.Sprintf("--type %s=TYPE chooses another decimal type, or string", o.Name)
	case o.before == nil, o.chosen, reason == scalar.NotUTF8, reason == scalar.LosesZone:
		return ""
	case reason == scalar.LosesSpelling:
		return fmt.Sprintf("--widen makes the column a string, and --type %s=%s says that it is a number", o.Name, o.Type)
	case reason == scalar.LosesDigits && o.Type.IsFloat():
		return fmt.Sprintf("--widen changes the column's type, and --type %s=%s rounds the value", o.Name, o.Type)
	case o.widened:
		return fmt.Sprintf("with --widen, --type %s=TYPE chooses the column's new type", o.Name)
	case reason != scalar.Invalid:
		return "--widen changes the column's type"
	case o.Guess == types.Guessed:
		return "--null names text that means no value, and --widen makes the column a string"
	}
	return "--null names text that means no value, and --rejects sets bad rows aside"
}

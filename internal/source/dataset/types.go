package dataset

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/format/spelling"
)

// settleTypes chooses the columns to read, and their types.
func (p *Plan) settleTypes() error {
	for _, out := range slices.Concat(p.outputs, p.excluded) {
		if out == nil {
			continue
		}
		if out = cmp.Or(out.input, out); out.isRead() {
			out.slot, p.read = len(p.read), append(p.read, out)
		}
	}
	var err error
	for _, out := range p.read {
		if err = p.branch(out); err != nil {
			break
		}
	}
	if slices.ContainsFunc(p.files, func(fp *filePlan) bool { return fp.isStale }) {
		return errUnsettled
	} else if err != nil {
		return err
	}
	p.judge()
	for _, out := range p.read {
		if err := p.settle(out); err != nil {
			return err
		}
	}
	p.readSchema = schemaOf(p.read)
	return nil
}

// judge settles the style of each column of text: by its own values, else by
// the other columns of its file, else by the other files.
func (p *Plan) judge() {
	var everywhere spelling.Evidence
	nearby := make([]spelling.Evidence, len(p.files))
	for i, fp := range p.files {
		for _, f := range slices.Concat(fp.feeds, fp.parts) {
			// JSON within CSV says nothing of how the other columns are written.
			isNative := f.output != nil && (fp.format != formatCSV || f.parent == nil && !f.holdsJSONText())
			if isNative && (f.output.isInferred() || !f.output.Type.IsText()) {
				nearby[i].Add(&f.profile)
				everywhere.Add(&f.profile)
			}
		}
	}
	for i, fp := range p.files {
		for _, f := range slices.Concat(fp.feeds, fp.parts) {
			f.context = spelling.Context{Given: p.styleOf(f), Evidence: nearby[i].Or(everywhere), Delimiter: fp.text.delimiter}
			f.context.Inferring = f.output != nil && f.output.isInferred()
			f.verdict = f.profile.Judge(f.context)
		}
	}
}

// styleOf returns what is known of how to read a feed before looking at its values.
func (p *Plan) styleOf(f *feed) spelling.Style {
	style := p.style
	isCSV := f.file.format == formatCSV && f.parent == nil
	if !isCSV || f.folder != nil {
		style.Mark = '.'
	}
	style.Canonical = !isCSV && f.folder == nil
	if o := f.output; o != nil {
		style.Guessed = !o.chosen && o.before != nil && o.before.Guess == types.Guessed
		style.Rounds = o.chosen
		// A column that has fractions already can be the key of an upsert, and takes more of them.
		style.IsKey = o.isKey && (o.before == nil || !o.before.Type.IsFloat() && o.before.Type.Scale == 0)
	}
	return style
}

// settle chooses the type of an output, and checks that each file can feed it.
func (p *Plan) settle(o *output) error {
	if len(o.parts.outputs) > 0 {
		return p.settleParts(o)
	}
	for _, f := range o.feeds {
		if f.unreadable != nil {
			return f.refuseUnreadable()
		}
		o.summary, o.stored = o.summary.Merge(f.verdict.Summary), wider(o.stored, f.stored)
		o.isKey = o.isKey || f.folder != nil
	}
	if o.stored.Kind == types.TimestampNTZ && p.style.Zone != nil && o.isInferred() {
		o.stored = types.Of(types.Timestamp)
	}
	switch {
	case o.isInferred():
		o.Type, o.settled = o.typeFor(o.summary)
		o.Guess = o.guess()
	case p.mayWiden(o) && (p.outgrown.has(o.path()) || cast.Check(o.stored, o.Type, cast.Exact) != nil):
		o.widen()
	}
	if o.computed {
		return cast.Check(o.stored, o.Type, cast.Exact)
	}
	for _, f := range o.feeds {
		if err := f.verdict.Doubt(o.Type); err != nil && p.Surveyed() {
			return err
		} else if err != nil {
			return errUnsettled
		}
		if f.stored.IsNested() && o.Type.IsText() {
			continue // as JSON
		}
		if err := cast.Check(f.stored, o.Type, cast.Exact); err != nil {
			return &cells.Error{Place: f.place(), Err: err}
		}
	}
	return nil
}

func (f *feed) refuseUnreadable() error {
	return &cells.Error{Place: f.place(), Err: fmt.Errorf("%w; --exclude leaves the column out", f.unreadable)}
}

// typeFor returns the type for an output's stored values and for text with a summary. It is void if there are none.
func (o *output) typeFor(summary spelling.Summary) (t types.Type, settled bool) {
	if o.hasNested {
		return types.Of(types.String), true
	}
	t, settled = summary.Type()
	if exact, ok := summary.Decimal(); ok && (o.stored.Kind == types.Decimal || o.before != nil && o.before.Type.Kind == types.Decimal) {
		t = exact
	}
	if o.isKey && (t.IsFloat() || t.Scale > 0) { // as numbers, 1.1 and 1.10 would be one key
		t = types.Of(types.String)
	}
	if t = wider(t, o.stored); t.Kind == types.Null && summary.HasBlanks() {
		t = types.Of(types.String)
	}
	return t, settled
}

// guess says how far an inferred type can be relied on.
func (o *output) guess() string {
	switch {
	case o.Type.Kind == types.Null:
		return types.Waiting
	case o.stored.Kind == types.Null && !o.Type.IsText():
		return types.Guessed
	}
	return ""
}

// wider returns a type for the values of both a and b. Nested types that differ are widened leaf by leaf instead.
func wider(a, b types.Type) types.Type {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a.Equal(b), a.Kind == types.Null, a.IsInteger() && b.IsInteger(), a.Kind == types.Date:
		return b
	case a.Kind == types.Timestamp:
		return a
	case a.IsNumeric() && b.IsFloat() && a.Kind != types.Decimal:
		return types.Of(types.Double)
	case a.IsNumeric() && b.Kind == types.Decimal:
		whole := a.Precision - a.Scale
		if a.IsInteger() {
			whole = len(fmt.Sprint(uint64(1) << (a.Bits() - 1)))
		}
		scale := max(a.Scale, b.Scale)
		return types.DecimalOf(min(max(whole, b.Precision-b.Scale)+scale, types.MaxPrecision), scale)
	case a.Kind == types.Binary, b.Kind == types.Binary && a.IsText():
		return types.Of(types.Binary)
	}
	return types.Of(types.String)
}

// holds reports whether the plan is still right for a feed once it has seen a column of a grid.
func (f *feed) holds(g *cells.Grid, col int) bool {
	profile := f.profile
	profile.Observe(g, col)
	o := f.output
	if o == nil {
		return profile.Empty()
	}
	verdict := profile.Judge(f.context)
	if o.isInferred() {
		if t, _ := o.typeFor(o.summary.Merge(verdict.Summary)); !t.Equal(o.Type) {
			return false
		}
	}
	sameStyle := (verdict.Style.Mark == f.verdict.Style.Mark || !o.Type.IsNumeric()) &&
		(verdict.Style.Order == f.verdict.Style.Order || !o.Type.IsTime())
	return sameStyle && verdict.Doubt(o.Type) == nil
}

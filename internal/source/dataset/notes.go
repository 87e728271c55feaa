package dataset

import (
	"fmt"
	"maps"
	"slices"

	"github.com/skeplake/skep/internal/data/scalar"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/format/spelling"
)

// Notes tells what the user might not expect: rows that were left out, columns that the input lacks,
// and columns that became text.
func (p *Plan) Notes() []string {
	var remarks []string
	for _, out := range withParts(p.results) {
		if remark := out.remark(); remark != "" {
			remarks = append(remarks, remark)
		}
	}
	return slices.Concat(firstFew(p.inputNotes()), p.filterNote(), firstFew(p.gapNotes()), firstFew(remarks))
}

func firstFew(notes []string) []string {
	const most = 10
	if len(notes) > most {
		return append(notes[:most], fmt.Sprintf("and %d more such notes", len(notes)-most))
	}
	return notes
}

func (p *Plan) filterNote() []string {
	var filtered int64
	for _, fp := range p.files {
		filtered += fp.filtered.Load()
	}
	if filtered == 0 {
		return nil
	}
	return []string{fmt.Sprintf("rows left out by --where: %d", filtered)}
}

// gapNotes name the columns that are NULL because the input, or one of its files, does not have them.
func (p *Plan) gapNotes() (notes []string) {
	if p.isEmpty() {
		return nil
	}
	expected := map[*output]bool{}
	for _, name := range slices.Concat(p.target.Supplied, slices.Collect(maps.Keys(p.target.Fixed)), p.shape.excluded) {
		if out, err := p.find(name); err == nil {
			expected[out] = true
		}
	}
	var absent, kept []string
	for _, out := range p.outputs {
		switch {
		case out.computed || expected[out]:
		case p.target.Changes:
			if len(out.feeds) == 0 || len(p.filesWithout(out)) > 0 {
				kept = append(kept, out.Name)
			}
		case len(out.feeds) == 0:
			absent = append(absent, out.Name)
		case len(out.feeds) < len(p.files):
			if note := gapNote(out.Name, p.filesWithout(out)); note != "" {
				notes = append(notes, note)
			}
		}
	}
	for _, out := range withParts(p.results) {
		if out.parent == nil || out.parent.Type.Kind != types.Struct {
			continue
		}
		switch missing := out.filesWithoutField(); {
		case len(missing) == 0:
		case len(out.feeds) == 0:
			absent = append(absent, out.path())
		default:
			notes = append(notes, gapNote(out.path(), missing))
		}
	}
	return slices.Concat(
		namesNote("columns that a file lacks keep their values, and are NULL for a new key: ", kept),
		namesNote("columns that the input lacks are NULL: ", absent), notes)
}

// namesNote returns a note that ends with some names, or none if there are none.
func namesNote(text string, names []string) []string {
	const mostNames = 20
	if len(names) == 0 {
		return nil
	}
	return []string{text + cells.FirstFew(names, mostNames)}
}

// filesWithoutField lists the files that have the struct which an output is a field of, but not that field.
func (o *output) filesWithoutField() (missing []*filePlan) {
	for _, f := range o.parent.feeds {
		if (f.firstObject != nil || f.stored.IsNested()) && f.byField[o.index] == nil {
			missing = append(missing, f.file)
		}
	}
	return missing
}

func gapNote(name string, files []*filePlan) string {
	switch len(files) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("%s lacks the column %s, which is NULL in its rows", cells.Printable(files[0].Name), name)
	}
	return fmt.Sprintf("%s and %d more lack the column %s, which is NULL in their rows", cells.Printable(files[0].Name), len(files)-1, name)
}

// remark says why a new column is a string or a map, if one would not expect it.
func (o *output) remark() string {
	switch {
	case !o.isInferred():
		return ""
	case o.someKey != "":
		return fmt.Sprintf("column %s: its keys, such as %s, look like data, so it is a map; --type can make it a struct, or string",
			o.path(), scalar.Quote([]byte(o.someKey)))
	case !o.Type.IsText():
		return ""
	case o.hasNested:
		return o.mixtureRemark()
	}
	var all spelling.Profile
	for _, f := range o.feeds {
		all.Merge(&f.profile)
	}
	return all.Remark(o.path())
}

// mixtureRemark names the first object or array of a column that has values of other kinds too.
func (o *output) mixtureRemark() string {
	const outcome = "beside values of another kind, so the column keeps them as JSON text"
	for _, f := range o.feeds {
		switch {
		case f.firstObject != nil || f.stored.IsNested() && f.stored.Kind != types.Array:
			return fmt.Sprintf("%s: it has objects %s", f.firstNested(), outcome)
		case f.firstArray != nil || f.stored.IsNested():
			return fmt.Sprintf("%s: it has arrays %s", f.firstNested(), outcome)
		}
	}
	return fmt.Sprintf("column %s: it has empty objects %s", o.path(), outcome)
}

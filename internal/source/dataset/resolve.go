package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/skeplake/skep/internal/data/suggest"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/cells"
)

// resolveNames finds the columns that the flags and the target name.
func (p *Plan) resolveNames() error {
	if p.isEmpty() {
		return nil
	}
	if err := errors.Join(p.checkShapeNames(), p.addComputed()); err != nil {
		return err
	}
	for _, name := range p.target.Keys {
		if out, err := p.find(name); err == nil {
			out.isKey = true
		}
	}
	if p.target.Only != nil {
		for _, out := range p.outputs {
			out.hidden = !slices.Contains(p.target.Only, out.Name)
		}
	}
	return errors.Join(p.applyTypes(), p.checkRequired(), p.checkByKey())
}

// refuseNewColumns holds the input to a closed table.
func (p *Plan) refuseNewColumns() error {
	if !p.target.Closed || len(p.outputs) == len(p.target.Fields) {
		return nil
	}
	out := p.outputs[len(p.target.Fields)]
	hint := cmp.Or(suggest.Hint(out.Name, namesOf(p.outputs[:len(p.target.Fields)])), ";")
	if out.computed {
		return fmt.Errorf("--set: the table has no column %s%s --add-columns adds it", out.Name, hint)
	}
	if i, found, _ := p.names.find(SnakeCase(out.SourceName)); found && p.outputs[i] != out && p.outputs[i].SourceName != "" {
		hint = fmt.Sprintf(", and %s is from %s; --rename chooses a column, and", p.outputs[i].Name, cells.Printable(p.outputs[i].SourceName))
	}
	err := fmt.Errorf("the table has no column %s%s --add-columns adds it, or --exclude leaves it out", out.Name, hint)
	return &cells.Error{Place: out.feeds[0].place(), Err: err}
}

func namesOf(outputs []*output) []string {
	names := make([]string, len(outputs))
	for i, out := range outputs {
		names[i] = out.Name
	}
	return names
}

// find returns the output that a user means by a name.
func (p *Plan) find(name string) (*output, error) {
	index, found, err := p.names.find(name)
	if found {
		return p.outputs[index], nil
	}
	hint := suggest.Hint(SnakeCase(name), namesOf(p.outputs))
	return nil, cmp.Or(err, fmt.Errorf("the input has no column %s%s", cells.Printable(name), hint))
}

// Column returns the name that a column has in the table, given any header that matches it.
func (p *Plan) Column(header string) (string, error) {
	out, err := p.find(header)
	if err != nil {
		return "", err
	}
	return out.Name, nil
}

func (p *Plan) applyTypes() error {
	for _, choice := range p.types {
		if out, field := p.nestedColumnAt(choice.column); out != nil {
			out.choices = append(out.choices, typeChoice{field, choice.t})
			continue
		}
		out, err := p.findInput(choice.column)
		if err != nil {
			return fmt.Errorf("--type: %w", err)
		}
		if err := p.choose(out, choice.t); err != nil {
			return err
		}
	}
	return nil
}

// choose gives an output the type that --type names.
func (p *Plan) choose(out *output, t types.Type) error {
	if !out.isInferred() && !out.Type.Equal(t) && (out.chosen || !p.target.Widen) {
		return fmt.Errorf("--type: the column %s is %s already; --widen changes it", out.path(), out.Type)
	}
	if out.isInferred() || !out.Type.Equal(t) {
		out.Type, out.Guess = t, ""
	}
	out.chosen = true
	return nil
}

func (p *Plan) checkRequired() error {
	for _, name := range p.target.Required {
		_, err := p.find(name)
		if nested, field := p.nestedColumnAt(name); err != nil && nested != nil {
			return fmt.Errorf("partition key: one that comes from a field needs a name, as in %s", cells.Printable(SnakeCase(field)+"="+name))
		}
		if err != nil {
			return fmt.Errorf("partition key: %w", err)
		}
		if err := p.require(name, "which the table is partitioned by"); err != nil {
			return err
		}
	}
	return nil
}

// require refuses a file that lacks a column, and says why it is needed.
func (p *Plan) require(name, reason string) error {
	out, err := p.find(name)
	if err != nil {
		return err
	}
	if missing := p.filesWithout(out); len(missing) > 0 && !out.computed {
		place := cells.Place{File: missing[0].Name, Line: missing[0].feeds[0].line}
		return &cells.Error{Place: place, Err: fmt.Errorf("there is no column %s, %s", out.Name, reason)}
	}
	return nil
}

// filesWithout lists the files that have columns, but none for an output.
func (p *Plan) filesWithout(out *output) (missing []*filePlan) {
	feeds := out.feeds // in the order of the files
	for _, fp := range p.files {
		if len(feeds) > 0 && feeds[0].file == fp {
			feeds = feeds[1:]
		} else if len(fp.feeds) > 0 {
			missing = append(missing, fp)
		}
	}
	return missing
}

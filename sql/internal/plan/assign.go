package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/suggest"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/lang/syntax"
)

// steps plans the new rows of each clause.
func (b *changeBuilder) steps() error {
	for _, written := range b.stmt.Clauses {
		step := b.addStep(written)
		if written.Verb == syntax.DeleteRows {
			continue
		}
		if err := b.planFedStep(step); err != nil {
			return err
		}
	}
	return nil
}

func (b *changeBuilder) addStep(written *syntax.ChangeClause) *Step {
	step := &Step{ChangeClause: written, IsPartial: b.isPartial(written)}
	b.change.Steps = append(b.change.Steps, step)
	return step
}

// isPartial reports whether a clause is an update that needs only the columns which it assigns.
func (b *changeBuilder) isPartial(written *syntax.ChangeClause) bool {
	if written.Verb != syntax.UpdateRows || written.Star || b.table.CanSet == nil {
		return false
	}
	return b.table.CanSet(each(written.Assignments, func(item syntax.Assignment) string { return b.pathOf(item)[0].Text })...)
}

// pathOf returns what an assignment is to, without the name of the target.
func (b *changeBuilder) pathOf(item syntax.Assignment) []syntax.Name {
	path, columns := item.Path, b.target.fields[1:]
	if len(path) > 1 && path[0].Text == columns[0].table &&
		slices.ContainsFunc(columns, func(f field) bool { return strings.EqualFold(f.name, path[1].Text) }) {
		return path[1:]
	}
	return path
}

// planStep computes the new rows of a step from those of a node, which has the fields of the target and the source.
func (b *changeBuilder) planStep(step *Step, rows *Node, target, source []field) error {
	a := &assigner{changeBuilder: b, columns: target[1:], inserts: step.Verb == syntax.InsertRows}
	a.scope = b.clause("SET", rows, visible(step.Match, target, source))
	if a.inserts {
		a.scope.name = "VALUES"
	}
	assigned, err := a.assignAll(step.ChangeClause, source)
	if err != nil {
		return err
	}
	root, result, err := a.newRows(step, assigned)
	if err != nil {
		return err
	}
	if !a.inserts {
		result = append(target[:1:1], result...)
	}
	step.Plan, err = b.finish(root, result)
	return err
}

// planFedStep plans a step for the rows that Find gives it.
func (b *changeBuilder) planFedStep(step *Step) error {
	var rows relation
	rows, step.Rows = fed("the rows found", slices.Concat(b.target.fields, b.source.fields))
	feed, target, source := rows.node.Op.(*Scan), rows.fields[:len(b.target.fields)], rows.fields[len(b.target.fields):]
	if err := b.planStep(step, rows.node, target, source); err != nil {
		return err
	}
	for _, i := range stillRead(feed, target) {
		step.Stored = append(step.Stored, target[i].name)
	}
	for _, i := range stillRead(feed, source) {
		f := b.source.fields[i]
		if !slices.Contains(b.carried, f) {
			b.carried = append(b.carried, f)
		}
		step.Carried = append(step.Carried, FoundStep+1+slices.Index(b.carried, f))
	}
	return nil
}

// assigner binds the values of one clause.
type assigner struct {
	*changeBuilder
	scope   *clause
	columns []field // the table's
	inserts bool
}

// assignment is what a clause gives a column or a field: a value, or values for some of its fields.
type assignment struct {
	pos    syntax.Pos
	value  *Scalar
	fields map[string]*assignment
}

// assignAll returns the assignments to the table's columns as those to the fields of one.
func (a *assigner) assignAll(written *syntax.ChangeClause, source []field) (*assignment, error) {
	list, err := a.spellOut(written, source)
	if err != nil {
		return nil, err
	}
	row := &assignment{pos: written.Pos}
	t := types.Type{Kind: types.Struct}
	for _, f := range a.columns {
		t.Fields = append(t.Fields, types.Field{Name: f.name, Type: f.column.Type})
	}
	for _, item := range list {
		if err := a.assign(row, t, item); err != nil {
			return nil, err
		}
	}
	return row, nil
}

// spellOut names the columns of a * and of an INSERT that lists none.
func (a *assigner) spellOut(written *syntax.ChangeClause, source []field) (list []syntax.Assignment, err error) {
	if !written.Star && written.Assignments[0].Path != nil {
		return written.Assignments, nil
	}
	given := slices.DeleteFunc(slices.Clone(a.columns), func(f field) bool { return a.table.Derived[f.name] })
	if !written.Star && len(given) != len(written.Assignments) {
		return nil, syntax.Errorf(written.Pos, "the insert into %s takes %d values, but has %d; list the columns that it gives",
			a.table.Name(), len(given), len(written.Assignments)).WithCode(syntax.CodeColumnCount)
	}
	sourceScope := newScope(source, nil)
	for i, f := range given {
		item := syntax.Assignment{Path: []syntax.Name{{Pos: written.Pos, Text: f.name}}}
		switch namesakes := sourceScope.byName[strings.ToLower(f.name)]; {
		case !written.Star:
			item.Value = written.Assignments[i].Value
		case len(namesakes) == 1:
			item.Value = a.scope.scope.pin(namesakes[0], written.Pos)
		default:
			return nil, syntax.Errorf(written.Pos, "* needs one column %s in the source, which has %d; list the columns instead",
				f.name, len(namesakes)).WithCode(syntax.CodeInvalidColumn)
		}
		list = append(list, item)
	}
	return list, nil
}

// assign adds one value to a row of the type t.
func (a *assigner) assign(row *assignment, t types.Type, item syntax.Assignment) error {
	path := a.pathOf(item)
	place, names := row, []string{}
	for _, name := range path {
		i := fieldNamed(t, name.Text)
		if i < 0 {
			return a.noSuchField(name, names, t)
		}
		f := t.Fields[i]
		if place == row && a.table.Derived[f.Name] {
			return syntax.Errorf(name.Pos, "%s derives %s from its other columns, so it takes no value", a.table.Name(), f.Name)
		}
		if place.value != nil {
			break
		}
		if place.fields == nil {
			place.fields = map[string]*assignment{}
		}
		place.fields[f.Name] = cmp.Or(place.fields[f.Name], &assignment{pos: name.Pos})
		place, names, t = place.fields[f.Name], append(names, f.Name), f.Type
	}
	if place.value != nil || place.fields != nil {
		return syntax.Errorf(path[0].Pos, "%s is given a value twice", strings.Join(names, "."))
	}
	var err error
	place.value, err = a.valueFor(item.Value, strings.Join(names, "."), t)
	return err
}

func fieldNamed(t types.Type, name string) int {
	if t.Kind != types.Struct {
		return -1
	}
	return types.Index(t.Fields, name)
}

func (a *assigner) noSuchField(name syntax.Name, within []string, t types.Type) error {
	hint := suggest.Hint(name.Text, each(t.Fields, func(f types.Field) string { return f.Name }))
	switch owner := strings.Join(within, "."); {
	case owner == "":
		return syntax.Errorf(name.Pos, "%s has no column %s%s", a.table.Name(), name.Text, hint).WithCode(syntax.CodeInvalidColumn)
	case t.Kind != types.Struct:
		return syntax.Errorf(name.Pos, "%s is %s, and only a struct's fields can be set one by one", owner, t)
	default:
		return syntax.Errorf(name.Pos, "%s has no field %s%s", owner, name.Text, hint).WithCode(syntax.CodeInvalidColumn)
	}
}

// valueFor binds a value and casts it, as INSERT would.
func (a *assigner) valueFor(e syntax.Expr, name string, t types.Type) (*Scalar, error) {
	value, err := a.scope.value(asInserted(e, t))
	if err != nil {
		return nil, err
	}
	if !cast.Can(value.Type(), t) {
		return nil, syntax.Errorf(e.Position(), "the value is %s, which cannot go into %s %s", value.Type(), name, t).
			WithCode(syntax.CodeColumnCount)
	}
	return a.cast(value, t.Plain(), e.Position())
}

// newRows computes the columns of a step. In an update the stored values of the assigned ones follow.
func (a *assigner) newRows(step *Step, row *assignment) (root *Node, result []field, err error) {
	op := &Compute{}
	var stored []field
	for _, f := range a.columns {
		to := row.fields[f.name]
		if a.table.Derived[f.name] || step.IsPartial && to == nil {
			continue
		}
		old := Ref(f.column)
		if a.inserts {
			if old, err = a.constant(syntax.NullLiteral, "", f.column.Type.Plain()); err != nil {
				return nil, nil, err
			}
		}
		value, err := a.applied(to, old)
		if err != nil {
			return nil, nil, err
		}
		result = append(result, field{name: f.name, column: op.add(f.name, value)})
		if !a.inserts && to != nil {
			step.Assigned, stored = append(step.Assigned, len(result)), append(stored, f) // the row's id will come first
		}
	}
	return a.push(computed(a.scope.node, op), nil), append(result, stored...), nil
}

// applied returns a value after an assignment, which may be nil. A NULL struct that gets a field has NULL in the others.
func (a *assigner) applied(to *assignment, old *Scalar) (*Scalar, error) {
	if to == nil {
		return old, nil
	}
	if to.value != nil {
		return to.value, nil
	}
	var args []*Scalar
	for _, f := range old.Type().Fields {
		name, err := a.constant(syntax.StringLiteral, f.Name, types.Of(types.String))
		if err != nil {
			return nil, err
		}
		value, err := a.member(old, f.Name)
		if err == nil {
			value, err = a.applied(to.fields[f.Name], value)
		}
		if err != nil {
			return nil, err
		}
		args = append(args, name, value)
	}
	made, err := a.call("named_struct", to.pos, args...)
	if err != nil {
		return nil, err
	}
	return a.cast(made, old.Type().Plain(), to.pos)
}

package dataset

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/conform"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/lang/expr"
	"github.com/skeplake/skep/internal/lang/syntax"
)

// FileNameFunction gives the name of a row's file.
const FileNameFunction = "input_file_name"

// shaping makes the stream's batches of those that are read. It works on the columns
// that are read, followed by one for each step, and then picks the results among them.
type shaping struct {
	lacks   appender // of the LacksColumn, which comes before the steps
	steps   []step
	where   expr.Expr
	results []int       // for each of the plan's
	derived []expr.Expr // over the results; they are computed only to find the rows that would fail
}

// step computes one more column.
type step struct {
	name  string
	value expr.Expr // nil for the file's name
	*appender
	unused bool
}

// scope binds the user's expressions to the columns that there are so far.
type scope struct {
	*Plan
	*shaping
	binder  expr.Binder
	columns map[*output]int
	types   []types.Type
}

// compileShape settles the columns of the stream, and how they are made.
func (p *Plan) compileShape() error {
	s := &scope{Plan: p, shaping: new(shaping), columns: map[*output]int{}}
	s.binder = expr.Binder{Options: expr.Options{Now: p.now}, Resolve: s.resolve}
	for _, out := range p.read {
		s.columns[out], s.types = out.slot, append(s.types, out.Type)
	}
	if p.listsLacking = p.someRowMayLack(); p.listsLacking {
		s.types = append(s.types, types.Of(types.String))
	}
	if err := s.bind(); err != nil {
		return p.unlessUnsettled(err)
	}
	for _, out := range p.outputs {
		if index, ok := s.columns[out]; ok && !out.hidden {
			p.results, s.shaping.results = append(p.results, out), append(s.shaping.results, index)
		}
	}
	p.schema = schemaOf(p.results)
	p.streamSchema = p.schema
	if p.listsLacking {
		s.addSignal(LacksColumn, types.String, len(p.read))
	}
	if p.shape.deleteWhen != nil && !s.isEmpty() {
		deletes, err := s.condition(p.shape.deleteWhen)
		if err != nil {
			return fmt.Errorf("--delete-when: %w", err)
		}
		s.addSignal(DeleteColumn, types.Boolean, s.add(step{value: deletes}, deletes.Type()))
	}
	for _, text := range p.target.Derived {
		if err := s.addDerived(text); err != nil {
			return err
		}
	}
	if p.maxErrors > 0 || len(s.steps) > 0 || s.where != nil || len(p.read) > len(p.results) || p.listsLacking {
		s.markUnusedSteps(len(s.types))
		p.shaping = s.shaping
	}
	return nil
}

// markUnusedSteps finds those that cannot fail and lead to no result, such as a file's name that a query does not select.
func (s *shaping) markUnusedSteps(columns int) {
	used := make([]bool, columns)
	use := func(index int, _ expr.Path) { used[index] = true }
	for _, index := range s.results {
		use(index, nil)
	}
	if s.where != nil {
		expr.Reads(s.where, nil, use)
	}
	for i, next := range slices.Backward(s.steps) {
		switch isUsed := used[columns-len(s.steps)+i]; {
		case !isUsed && (next.value == nil || !expr.CanFail(next.value)):
			s.steps[i].unused = true
		case next.value != nil:
			expr.Reads(next.value, nil, use)
		}
	}
}

// addDerived tries the expression of a partition key. The table reports most of its faults.
func (s *scope) addDerived(text string) error {
	e, err := syntax.ParseExpr(text)
	if err != nil || s.isEmpty() || s.Resolve(e) != nil {
		return nil //nolint:nilerr // See above.
	}
	derived, err := expr.Compile(syntax.Format(e), s.schema)
	if err != nil {
		return s.unlessUnsettled(nil)
	}
	if out := s.outputOf(e); out != nil && len(out.feeds) > 0 && derived.Type().IsNested() {
		return out.feeds[0].refuseKey()
	}
	if s.maxErrors > 0 {
		s.derived = append(s.derived, derived)
	}
	return nil
}

func (s *scope) bind() error {
	if s.isEmpty() {
		return nil
	}
	for i, a := range s.shape.assignments {
		value, err := s.binder.Bind(a.value)
		if err != nil {
			return fmt.Errorf("--set %s: %w", s.computed[i].Name, err)
		}
		if constant, ok := a.value.(*syntax.Literal); ok && s.computed[i].isKey && strings.Contains(constant.Text, "${") {
			return fmt.Errorf("--set %s: %s is no value for a key; is a variable unset?", s.computed[i].Name, cells.Printable(constant.Text))
		}
		s.columns[s.computed[i]] = s.add(step{name: s.computed[i].Name, value: value}, value.Type())
		s.computed[i].stored = value.Type()
	}
	if condition := s.shape.where; condition != nil {
		var err error
		if s.where, err = s.condition(condition); err != nil {
			return fmt.Errorf("--where: %w", err)
		}
	}
	for _, out := range s.computed {
		if err := s.settle(out); err != nil {
			return fmt.Errorf("--set %s: %w", out.Name, err)
		}
	}
	return nil
}

func (s *scope) condition(e syntax.Expr) (expr.Expr, error) {
	bound, err := s.binder.Bind(e)
	if err != nil {
		return nil, err
	}
	return s.binder.Condition(bound, e.Position())
}

// add appends a step, and returns the index of its column.
func (s *scope) add(next step, t types.Type) int {
	next.appender = new(appender)
	s.steps, s.types = append(s.steps, next), append(s.types, t)
	return len(s.types) - 1
}

func (s *scope) resolve(e syntax.Expr) (expr.Expr, error) {
	s.resolveField(e)
	switch e := e.(type) {
	case *syntax.Call:
		if e.Name == FileNameFunction && len(e.Args) == 0 {
			text := types.Of(types.String)
			return expr.Column(s.add(step{name: e.Name}, text), text), nil
		}
	case *syntax.ColumnRef:
		return s.column(e.Name, e.Pos)
	}
	return nil, nil
}

// column returns the values that a column has at this step. They are NULL if only the table has it.
func (s *scope) column(name string, pos syntax.Pos) (expr.Expr, error) {
	out, err := s.findAny(name)
	if err != nil {
		return nil, err
	}
	for _, version := range []*output{out, out.input} {
		if index, ok := s.columns[version]; ok {
			return expr.Column(index, s.types[index]), nil
		}
	}
	if out.before == nil {
		return nil, syntax.Errorf(pos, "the input has no column %s", out.Name)
	}
	null, _ := expr.Value(nil) // nil is always a value
	return s.binder.Cast(null, out.before.Type, pos)
}

// apply shapes a batch that was read from a file, which it borrows. It also returns the rows that
// it has kept, or nil for all. A fault in a row is a [*conform.Error].
func (p *Plan) apply(batch arrow.Record, file string) (_ arrow.Record, kept []int32, err error) {
	if batch, err = p.shaping.compute(batch, file); err != nil {
		return nil, nil, err
	}
	defer batch.Release()
	if kept, err = p.shaping.filter(batch); err != nil {
		return nil, nil, locate(err, "")
	}
	rec, err := p.finish(batch, kept)
	if fault, ok := errors.AsType[*conform.Error](err); ok && kept != nil {
		fault.Row = int64(kept[fault.Row])
	}
	return rec, kept, err
}

// compute returns a batch with a column more for each step.
func (s *shaping) compute(batch arrow.Record, file string) (arrow.Record, error) {
	batch.Retain()
	for _, step := range s.steps {
		values, err := step.eval(batch, file)
		if err != nil {
			batch.Release()
			return nil, locate(err, step.name)
		}
		grown := step.withColumn(batch, step.name, values)
		batch.Release()
		batch = grown
	}
	return batch, nil
}

// appender adds a column to batches that all have one schema, and makes their new schema only once.
type appender struct{ schema atomic.Pointer[arrow.Schema] }

// withColumn returns a batch with one more column. It borrows batch.
func (a *appender) withColumn(batch arrow.Record, name string, values arrow.Array) arrow.Record {
	schema := a.schema.Load()
	if schema == nil || !arrow.TypeEqual(schema.Field(int(batch.NumCols())).Type, values.DataType()) {
		schema = arrow.NewSchema(append(batch.Schema().Fields(), arrow.Field{Name: name, Type: values.DataType()}), nil)
		a.schema.Store(schema)
	}
	return array.NewRecord(schema, append(slices.Clip(batch.Columns()), values), batch.NumRows())
}

func (s step) eval(batch arrow.Record, file string) (arrow.Array, error) {
	if s.unused {
		return array.NewNull(int(batch.NumRows())), nil
	}
	if s.value != nil {
		return s.value.Eval(batch)
	}
	name, err := column.FromKeys(types.Of(types.String), []string{strings.ToValidUTF8(file, "\ufffd")})
	if err != nil {
		return nil, err
	}
	return column.Repeat(name, 0, int(batch.NumRows()))
}

// filter returns the rows that meet the condition, or nil if all do.
func (s *shaping) filter(batch arrow.Record) ([]int32, error) {
	if s.where == nil {
		return nil, nil
	}
	kept, err := expr.Matches(s.where, batch)
	if err != nil || len(kept) == int(batch.NumRows()) {
		return nil, err
	}
	return kept, nil
}

// finish picks the results of the kept rows, and holds them to the table's rules.
func (p *Plan) finish(batch arrow.Record, kept []int32) (_ arrow.Record, err error) {
	rows := batch.NumRows()
	if kept != nil {
		rows = int64(len(kept))
	}
	arrays := make([]arrow.Array, len(p.shaping.results))
	for i, index := range p.shaping.results {
		arrays[i] = batch.Column(index)
		isComputed := i < len(p.results) && p.results[i].computed
		if kept != nil {
			pool := &keptRows
			if isComputed { // its conversion may share memory without retaining it
				pool = nil
			}
			if arrays[i], err = pool.Take(arrays[i], kept); err == nil && pool != nil {
				defer arrays[i].Release()
			}
		}
		if err == nil && isComputed {
			arrays[i], err = conform.Values(arrays[i], p.results[i].Type, cast.Exact)
			err = p.explain(p.results[i], err)
		}
		if err != nil {
			return nil, locate(err, p.streamSchema.Field(i).Name)
		}
	}
	rec := array.NewRecord(p.streamSchema, arrays, rows)
	for i, out := range p.results {
		if err := p.checkNulls(rec, i); err != nil {
			rec.Release()
			return nil, locate(err, out.Name)
		}
	}
	for _, derived := range p.shaping.derived {
		if _, err := derived.Eval(rec); err != nil {
			rec.Release()
			return nil, locate(err, "")
		}
	}
	if err := p.checkRows(rec); err != nil {
		rec.Release()
		return nil, err
	}
	return rec, nil
}

// keptRows has the memory of the rows that a condition keeps.
var keptRows column.Pool

// locate makes a [*conform.Error] of a fault in a row, and leaves other errors as they are.
func locate(err error, name string) error {
	if _, inRow := errors.AsType[*column.RowError](err); inRow {
		return conform.Locate(err, name, 0)
	}
	return err
}

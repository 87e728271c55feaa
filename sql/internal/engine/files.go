package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/spf13/pflag"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/partition"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/lang/syntax"
	"github.com/skeplake/skep/internal/source"
	"github.com/skeplake/skep/internal/source/dataset"
	"github.com/skeplake/skep/sql/internal/keys"
	"github.com/skeplake/skep/sql/internal/plan"
	"github.com/skeplake/skep/table"
)

// fileTable is read_files(path, flag, …): files as skep load reads them for a new table. It is a plan.Table.
type fileTable struct {
	path  string
	data  *dataset.Dataset
	notes []string // on the choice of files
	// sampled says that a row which is yet to be read may contradict the columns.
	sampled bool

	mu   sync.Mutex // a dataset makes one plan at a time
	last *dataset.Plan
	all  *arrow.Schema
}

// readFiles opens the files once, however often the statement is planned.
func (r *run) readFiles(ref *syntax.TableRef) (plan.Table, error) {
	if t := r.files[ref]; t != nil {
		return t, nil
	}
	args := make([]string, len(ref.Args))
	for i, arg := range ref.Args {
		value, err := keys.Constant(arg, r.expr)
		if err != nil {
			return nil, at(arg.Position(), err)
		}
		if !column.TypeOfArray(value).IsText() || value.IsNull(0) {
			return nil, syntax.Errorf(arg.Position(), "read_files takes strings: a path, and then flags of skep load")
		}
		args[i] = string(column.StringsOf(value).At(0))
	}
	t := &fileTable{path: args[0]}
	if r.files == nil {
		r.files = map[*syntax.TableRef]*fileTable{}
	}
	r.files[ref] = t
	return t, at(ref.Pos, t.open(r.ctx, args[1:], ref == r.copied))
}

// open takes the types from a sample if the statement can start again; see [run.createFromFiles].
func (t *fileTable) open(ctx context.Context, args []string, canStartAgain bool) error {
	opts, err := readingOptions(args)
	if err != nil {
		return fmt.Errorf("read_files: %w", err)
	}
	opts.Set = append(opts.Set, plan.FileNameColumn+"=input_file_name()")
	inputs, err := expandPath(ctx, t.path)
	if err != nil {
		return err
	}
	if inputs, t.notes, err = source.Sift(inputs, opts.Format != ""); err != nil {
		return err
	}
	if t.data, err = dataset.Open(ctx, inputs, opts, dataset.Use{}); err != nil {
		return err
	}
	if canStartAgain && t.findColumns(ctx) == nil {
		t.sampled = !t.data.Surveyed()
		return nil
	}
	return t.survey(ctx)
}

// survey sees every row, so that none can change a type later.
func (t *fileTable) survey(ctx context.Context) error {
	t.sampled = false
	if err := t.data.Survey(ctx); err != nil {
		return err
	}
	return t.findColumns(ctx)
}

func (t *fileTable) findColumns(ctx context.Context) (err error) {
	if t.last, err = t.data.Plan(ctx, dataset.Target{}); err != nil {
		return err
	}
	if t.all = t.last.Schema(); t.all.NumFields() == 0 {
		return fmt.Errorf("%s is empty, so it has no columns", t.path)
	}
	return nil
}

func readingOptions(args []string) (opts dataset.Options, err error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	opts.AddReadingFlags(flags)
	opts.AddShapingFlags(flags)
	if err = flags.Parse(args); err == nil && flags.NArg() > 0 {
		err = errors.New("only flags such as '--date-order=dmy' follow the path; a pattern names more files")
	}
	return opts, err
}

// finishFiles adds the notes on the files that the statement read, and closes them once its rows, if any, are released.
func (r *run) finishFiles(rows array.RecordReader) array.RecordReader {
	for _, t := range r.files {
		t.mu.Lock()
		if r.notes = append(r.notes, t.notes...); t.last != nil {
			r.notes = append(r.notes, t.last.Notes()...)
		}
		t.mu.Unlock()
	}
	closeAll := func() {
		for _, t := range r.files {
			if t.data != nil {
				t.data.Close()
			}
		}
	}
	if rows == nil || len(r.files) == 0 {
		closeAll()
		return rows
	}
	return column.NewReader(rows.Schema(), func() (arrow.Record, error) { return column.Pull(rows) }, func() {
		rows.Release()
		closeAll()
	})
}

func (t *fileTable) Name() string                       { return "the files " + t.path }
func (t *fileTable) Schema() *arrow.Schema              { return t.all }
func (t *fileTable) PartitionSpec() partition.Spec      { return nil }
func (t *fileTable) Keys() []partition.Key              { return []partition.Key{nil} }
func (t *fileTable) Extent(table.Predicate) plan.Extent { return plan.Extent{} }

func (t *fileTable) Scan(ctx context.Context, columns []types.Field, _ table.Predicate) (array.RecordReader, error) {
	target := dataset.Target{Only: []string{}}
	for _, col := range columns {
		target.Only = append(target.Only, col.Name)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	narrowed, err := t.data.Plan(ctx, target)
	if err != nil {
		return nil, err
	}
	if t.sampled && t.data.Surveyed() { // for this plan, so its types may be others
		narrowed.Close()
		return nil, dataset.ErrRevise
	}
	t.last = narrowed
	return narrowed.Read(ctx, nil), nil
}

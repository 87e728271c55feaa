package load

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/lang/syntax"
	"github.com/skeplake/skep/internal/source/dataset"
	"github.com/skeplake/skep/table"
)

// This file has the loads that change single rows: --upsert and --replace-where.

// maxRaces is how often such a load starts again because another writer has changed its rows.
const maxRaces = 50

func (o *Options) upserts() bool { return len(o.Write.Upsert.Key) > 0 }

// replaces reports whether the load takes rows away that its own do not name.
func (o *Options) replaces() bool { return o.Write.Mode != table.Append || o.Write.ReplaceWhere != "" }

func (o *Options) changesRows() bool { return o.upserts() || o.Write.ReplaceWhere != "" }

// askForChanges says what an upsert asks of the input, in place of the columns that each new row needs.
// The table checks those, since only it knows which rows are new.
func (l *loader) askForChanges(target *dataset.Target) {
	if !l.upserts() {
		return
	}
	target.Changes, target.Keys = true, slices.Concat(target.Keys, l.Write.Upsert.Key)
	if l.snapshot != nil {
		target.Required = nil
	}
	for _, name := range slices.Concat(l.Write.Upsert.Key, l.Write.Upsert.LatestBy) {
		isSupplied := slices.ContainsFunc(target.Supplied, func(supplied string) bool { return sameName(supplied, name) })
		if !isSupplied && l.fixedKey(name) == nil {
			target.ByKey = append(target.ByKey, name)
		}
	}
}

// writeOptions puts the flags that name columns and files into the table's terms.
func (l *loader) writeOptions() (opts table.WriteOptions, err error) {
	opts = l.Write
	if opts.ReplaceWhere != "" {
		opts.ReplaceWhere, err = l.forEachFile(opts.ReplaceWhere)
	}
	if !l.upserts() {
		return opts, err
	}
	opts.Upsert = table.Upsert{Key: l.columnsFor(opts.Upsert.Key), LatestBy: l.columnsFor(opts.Upsert.LatestBy)}
	if l.plan.HasColumn(dataset.DeleteColumn) {
		opts.Upsert.DeleteFlag = dataset.DeleteColumn
	}
	if l.plan.HasColumn(dataset.LacksColumn) {
		opts.Upsert.Unchanged = dataset.LacksColumn
	}
	return opts, err
}

// columnsFor returns the table's names for some headers. A key that the table computes is not among the input's.
func (l *loader) columnsFor(headers []string) []string {
	names := slices.Clone(headers)
	for i, header := range headers {
		if name, err := l.plan.Column(header); err == nil {
			names[i] = name
		}
	}
	return names
}

// forEachFile returns a condition that is true if the given one is with input_file_name() as any of the load's files.
func (l *loader) forEachFile(condition string) (string, error) {
	parsed, err := syntax.ParseExpr(condition)
	if err != nil {
		return "", fmt.Errorf("--replace-where: %w", err)
	}
	if len(fileNameCalls(parsed)) == 0 {
		return condition, nil
	}
	names := make([]syntax.Expr, len(l.chosen))
	for i, f := range l.chosen {
		if names[i], err = syntax.ParseExpr(syntax.QuoteString(strings.ToValidUTF8(f.Name, "\ufffd"))); err != nil {
			return "", err
		}
	}
	return forAnyName(parsed, names), nil
}

// forAnyName formats a condition that is true if e is for some file name. It repeats as little of e as it can,
// and makes an IN of an equality, since an OR of thousands of names takes that many comparisons for each row.
func forAnyName(e syntax.Expr, names []syntax.Expr) string {
	if len(names) == 0 {
		return "false"
	}
	if b, ok := e.(*syntax.Binary); ok {
		fixed, varying := b.Left, b.Right
		if len(fileNameCalls(fixed)) > 0 {
			fixed, varying = varying, fixed
		}
		switch {
		case len(fileNameCalls(fixed)) > 0:
		case b.Op == syntax.And, b.Op == syntax.Or:
			return fmt.Sprintf("(%s) %s (%s)", syntax.Format(fixed), b.Op, forAnyName(varying, names))
		case b.Op == syntax.Eq:
			return fmt.Sprintf("(%s) IN (%s)", syntax.Format(fixed), strings.Join(withEachName(varying, names), ", "))
		}
	}
	return "(" + strings.Join(withEachName(e, names), ") OR (") + ")"
}

// withEachName formats e once for each file name. It changes e.
func withEachName(e syntax.Expr, names []syntax.Expr) (texts []string) {
	calls := fileNameCalls(e)
	for _, name := range names {
		for _, call := range calls {
			call.Name, call.Args = "concat", []syntax.Expr{name} // a call cannot become a literal in place
		}
		texts = append(texts, syntax.Format(e))
	}
	return texts
}

func fileNameCalls(e syntax.Expr) (calls []*syntax.Call) {
	syntax.Walk(e, func(e syntax.Expr) bool {
		if call, ok := e.(*syntax.Call); ok && call.Name == dataset.FileNameFunction && len(call.Args) == 0 {
			calls = append(calls, call)
		}
		return true
	})
	return calls
}

// explainRepeat says where the two rows of a key came from.
func (l *loader) explainRepeat(ctx context.Context, repeat *table.RepeatedKeyError) error {
	first, _ := l.plan.Locate(ctx, repeat.First)
	second, _ := l.plan.Locate(ctx, repeat.Second)
	return &cells.Error{Place: second, Err: fmt.Errorf(
		"the key %s is also at %s; --latest-by COLUMN says which row wins", repeat.Key, first)}
}

// lostRows reports whether another writer has changed the rows that the load changes, and it can start again.
// That shows as a conflict, or as a missing file if a vacuum has followed.
func (l *loader) lostRows(ctx context.Context, err error) bool {
	_, isConflict := errors.AsType[*table.ConflictError](err)
	if !isConflict && !errors.Is(err, fs.ErrNotExist) || !l.changesRows() || l.races == maxRaces {
		return false
	}
	l.races++
	planned := l.snapshot
	return l.canStartAgain(ctx) && l.snapshot.Version() > planned.Version()
}

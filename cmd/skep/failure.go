package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/cmd/skep/internal/render"
	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/load"
	"github.com/skeplake/skep/internal/storage/waiting"
	"github.com/skeplake/skep/internal/storage/winddown"
	"github.com/skeplake/skep/internal/warehouse"
	"github.com/skeplake/skep/sql"
	"github.com/skeplake/skep/table"
)

// statusTryAgain is EX_TEMPFAIL: nothing was committed, and running the command again may work.
const statusTryAgain = 75

// The kinds of error that decide more than a word in the JSON.
const (
	kindCancelled   = "cancelled"
	kindConflict    = "conflict"
	kindUnavailable = "unavailable"
)

func isA[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// kindOf sorts the error of work that ran under ctx, for programs. docs/cli.md lists the kinds.
func kindOf(ctx context.Context, err error) string {
	switch {
	case errors.Is(err, table.ErrOutcomeUnknown): // even if it was cancelled, the commit may have landed
		return "outcome_unknown"
	case ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))):
		return kindCancelled
	case isA[*table.ConflictError](err):
		return kindConflict
	case errors.Is(err, waiting.ErrGaveUp):
		return kindUnavailable
	case isA[misuse](err):
		return "usage"
	case errors.Is(err, table.ErrDamaged):
		return "damaged"
	case errors.Is(err, load.ErrEmpty):
		return "empty_input"
	case isA[*table.ShrinkError](err):
		return "shrink"
	case isA[*table.StaleTxnError](err):
		return "stale_txn"
	case errors.Is(err, load.ErrInputChanged), errors.Is(err, blobstore.ErrChanged):
		return "changed_input"
	case errors.Is(err, table.ErrNotFound), errors.Is(err, warehouse.ErrNoDatabase), errors.Is(err, fs.ErrNotExist):
		return "not_found"
	case errors.Is(err, table.ErrExists):
		return "exists"
	case errors.Is(err, fs.ErrPermission):
		return "denied"
	case errors.Is(err, errors.ErrUnsupported):
		return "unsupported"
	case isA[*cells.Error](err), isA[*table.ValueError](err):
		return "bad_input"
	case isA[*sql.Error](err):
		return "sql"
	}
	return "other"
}

// fail reports the error of work that ran under ctx.
func (c *console) fail(ctx context.Context, err error) {
	c.progress.Stop()
	if kindOf(ctx, err) == kindCancelled {
		fmt.Fprintln(os.Stderr, "cancelled")
		return
	}
	fmt.Fprint(os.Stderr, render.Failure(err, c.color))
	if at, ok := errors.AsType[*sql.Error](err); ok && at.Source != "" {
		fmt.Fprint(os.Stderr, render.Excerpt(at.Source, at.Line, at.Column, c.color))
	}
}

// errorReport is what --format json prints for the error that ends the command.
type errorReport struct {
	Error  string `json:"error"`
	Kind   string `json:"kind"`
	Status int    `json:"status"`
	File   string `json:"file,omitempty"`
	Line   int64  `json:"line,omitempty"`
	Column string `json:"column,omitempty"`
}

// end reports the error that ends the command, and returns the exit status.
func (c *console) end(ctx context.Context, err error) int {
	c.fail(ctx, err)
	report := errorReport{Error: err.Error(), Kind: kindOf(ctx, err), Status: 1}
	if caught, ok := errors.AsType[signalError](context.Cause(ctx)); ok {
		report.Status = signalStatus(caught.signal)
	} else if (report.Kind == kindConflict || report.Kind == kindUnavailable) && !c.wrote {
		report.Status = statusTryAgain
	}
	if at, ok := errors.AsType[*cells.Error](err); ok {
		report.File, report.Line, report.Column = at.File, at.Line, at.Column
	} else if at, ok := errors.AsType[*sql.Error](err); ok {
		report.File, report.Line = at.File, int64(at.Line)
	}
	if c.rowOptions.Format == render.JSON {
		ctx, cancel := winddown.After(ctx, lastWordsLimit) // after a signal, c.stdout takes nothing more
		defer cancel()
		_ = printJSON(cancellable(ctx, os.Stdout), report) // standard error has the message
	}
	return report.Status
}

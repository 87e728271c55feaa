package load

import (
	"context"
	"errors"
	"fmt"

	"github.com/skeplake/skep/table"
)

// ErrEmpty stops a write without rows that would replace something or use up a transaction id.
var ErrEmpty = errors.New("the input has no rows")

// Allowances lift the checks that keep a job which failed upstream from costing a table rows.
type Allowances struct {
	// AllowEmpty lets an input without rows overwrite, use up a transaction id and count as loaded.
	AllowEmpty bool
	// AllowShrink lets an overwrite from a pipe leave a partition with fewer rows.
	AllowShrink bool
}

func (a Allowances) checkEmpty(rows int64, replaces bool, txn table.Txn) error {
	switch {
	case rows > 0 || a.AllowEmpty:
		return nil
	case replaces:
		return fmt.Errorf("%w, so nothing was replaced; if it is meant to be empty, add --allow-empty", ErrEmpty)
	case txn.AppID != "":
		return fmt.Errorf("%w, so %s:%d stays free; if it is meant to be empty, add --allow-empty", ErrEmpty, txn.AppID, txn.Version)
	}
	return nil
}

// mayShrink spares an input without rows a second flag.
func (a Allowances) mayShrink(rows int64) bool { return a.AllowShrink || a.AllowEmpty && rows == 0 }

// explainShrink adds to a [*table.ShrinkError] why the rows are in doubt, and the flag.
func explainShrink(err error, origin string) error {
	if _, ok := errors.AsType[*table.ShrinkError](err); ok {
		return fmt.Errorf("%w, and %s a pipe that may have ended early; if the rows are complete, add --allow-shrink", err, origin)
	}
	return err
}

// Commit commits what [Stage] has written, with the checks that [Run] makes.
func Commit(ctx context.Context, t *table.Table, fragments []*table.Fragment, mode table.Mode, allow Allowances) (Result, error) {
	var rows int64
	inputs := map[string]int{} // by fragment, since one may be given twice
	for _, fragment := range fragments {
		rows += fragment.Rows
		inputs[fragment.ID] = len(fragment.Inputs)
	}
	if err := allow.checkEmpty(rows, mode != table.Append, table.Txn{}); err != nil {
		return Result{}, err
	}
	checked := make([]*table.Fragment, len(fragments))
	for i, fragment := range fragments {
		checked[i] = new(*fragment)
		checked[i].OpenEnded = fragment.OpenEnded && !allow.mayShrink(rows)
	}
	commit, err := t.CommitFragments(ctx, checked, mode)
	if err != nil {
		return Result{}, explainShrink(err, "a fragment came from")
	}
	result := Result{Result: commit}
	if !commit.Skipped {
		for _, n := range inputs {
			result.FilesRead += n
		}
	}
	return result, nil
}

package sql

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/skeplake/skep/internal/lang/syntax"
)

// maxSourceDepth stops a script that runs itself.
const maxSourceDepth = 32

var errExit = errors.New("exit")

// Run runs a script, each statement as soon as it has been read, up to its end, an EXIT or the first error.
// name is for errors. After every statement Run calls handle, unless that is nil, and then releases
// the result's Rows.
func (s *Session) Run(ctx context.Context, name string, script io.Reader, handle func(Result) error) error {
	if handle == nil {
		handle = discard
	}
	err := (&scriptRun{session: s, handle: handle}).script(ctx, name, script)
	if errors.Is(err, errExit) {
		return nil
	}
	return err
}

// discard reads a result to its end, so that a query that fails stops the script.
func discard(result Result) error {
	for result.Rows != nil && result.Rows.Next() { //nolint:revive // Reading is all there is to do.
	}
	return nil
}

type scriptRun struct {
	session *Session
	handle  func(Result) error
	depth   int // of SOURCE
}

func (r *scriptRun) script(ctx context.Context, name string, text io.Reader) error {
	script := syntax.NewScript(text)
	for {
		source, err := script.Next()
		at := place{name, source}
		switch _, placed := errors.AsType[*syntax.Error](err); {
		case err == nil:
			err = r.statement(ctx, at)
		case errors.Is(err, io.EOF):
			return nil
		case !placed:
			return fmt.Errorf("read the script: %w", err)
		}
		if err != nil {
			return at.locate(err)
		}
	}
}

func (r *scriptRun) statement(ctx context.Context, at place) error {
	stmt, err := r.session.parse(at, nil)
	if err != nil {
		return err
	}
	switch stmt := stmt.statement.(type) {
	case *syntax.Exit:
		return errExit
	case *syntax.Include:
		return r.include(ctx, stmt.Path)
	}
	result, err := r.session.execute(ctx, at, stmt, nil)
	if err != nil {
		if len(result.Writes) > 0 { // an insert into several tables failed between its commits
			_ = r.handle(result) // the statement's error comes first
		}
		return err
	}
	if result.Rows == nil {
		return r.handle(result)
	}
	defer result.Rows.Release()
	if err := r.handle(result); err != nil {
		return err
	}
	return result.Rows.Err()
}

func (r *scriptRun) include(ctx context.Context, path string) error {
	if r.depth == maxSourceDepth {
		return fmt.Errorf("SOURCE is nested more than %d scripts deep", maxSourceDepth)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return (&scriptRun{r.session, r.handle, r.depth + 1}).script(ctx, path, file)
}

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/skeplake/skep/internal/load"
	"github.com/skeplake/skep/internal/warehouse"
	"github.com/skeplake/skep/table"
)

func (a *app) commitCommand() *cobra.Command {
	var replace replaceFlags
	cmd := &cobra.Command{
		Use:   "commit TABLE FRAGMENT...",
		Short: "Commit staged fragments as one version",
		Long: `Commit the fragments that skep load --stage printed, as one version. Committing one again adds nothing.

FRAGMENT is a file of one or more fragments; - is standard input.`,
		Example: `  skep load orders part-1.csv --stage > 1.json
  skep load orders part-2.csv --stage > 2.json
  skep commit orders --overwrite 1.json 2.json`,
		Args:              takes("TABLE", "FRAGMENT..."),
		ValidArgsFunction: a.completeTable,
		RunE: func(cmd *cobra.Command, args []string) error {
			mode, err := replace.mode()
			if err != nil {
				return usageError(cmd, "%v", err)
			}
			return a.runCommit(cmd.Context(), args[0], args[1:], mode, replace.Allowances)
		},
	}
	replace.add(cmd.Flags())
	return cmd
}

func (a *app) runCommit(ctx context.Context, name string, paths []string, mode table.Mode, allow load.Allowances) error {
	var fragments []*table.Fragment
	for _, path := range paths {
		more, err := readFragments(ctx, path)
		if err != nil {
			return err
		}
		fragments = append(fragments, more...)
	}
	out := a.console()
	out.progress.Start()
	defer out.progress.Stop()
	return a.withTable(ctx, name, func(t *warehouse.Table) error {
		result, err := load.Commit(ctx, t.Table, fragments, mode, allow)
		if err != nil {
			return err
		}
		return out.reportWrite(name, result)
	})
}

func readFragments(ctx context.Context, path string) (fragments []*table.Fragment, err error) {
	input, name, err := openInput(ctx, path)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	for decoder := json.NewDecoder(input); ; {
		fragment := new(table.Fragment)
		err := decoder.Decode(fragment)
		switch {
		case err == nil:
			fragments = append(fragments, fragment)
		case !errors.Is(err, io.EOF):
			return nil, fmt.Errorf("%s: fragment %d is not what skep load --stage prints: %w", name, len(fragments)+1, err)
		case len(fragments) == 0:
			// A worker that failed leaves an empty file, and committing the rest would lose its rows.
			return nil, fmt.Errorf("%s holds no fragment; did its skep load --stage fail?", name)
		default:
			return fragments, nil
		}
	}
}

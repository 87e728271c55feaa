package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skeplake/skep/blobstore"
)

// prepareUpsert loads the orders into the table that each run starts from, makes the changes the
// case's input, and takes the digest of the rows that they should leave.
func (t *trial) prepareUpsert(ctx context.Context) (err error) {
	orders, result := t.input, filepath.Join(t.work, "result.arrow")
	t.input = filepath.Join(t.work, "changes.parquet")
	if _, err := t.runSkep(ctx, t.source, "load", "orders", orders, "--partition-by", t.keys); err != nil {
		return err
	}
	if _, err := t.runScript(ctx, "upsert.py", "changes", orders, t.input); err != nil {
		return err
	}
	if _, err := t.runScript(ctx, "upsert.py", "result", orders, t.input, result); err != nil {
		return err
	}
	t.want, err = digestInput(result, strings.Split(t.keys, ","))
	return err
}

func (t *trial) upsertContenders() []contender {
	orders := filepath.Join(t.source, "orders")
	all := []contender{{"skep", func(ctx context.Context, out string) (outcome, error) {
		if err := os.CopyFS(out, os.DirFS(orders)); err != nil {
			return outcome{}, err
		}
		settle() // or the upsert's sync would pay for the copy
		warehouse, table := blobstore.Split(out)
		return t.runSkep(ctx, warehouse, "load", table, t.input, "--upsert", "order_id")
	}}}
	for _, peer := range t.rivals {
		if peer != "pyarrow" {
			all = append(all, contender{peer, func(ctx context.Context, out string) (outcome, error) {
				return t.runTimed(ctx, "upsert.py", peer, orders, t.input, out)
			}})
		}
	}
	return all
}

// liveFiles leaves out those of a table's files that its log has removed.
func (t *trial) liveFiles(ctx context.Context, location string, files []blobstore.Info) ([]blobstore.Info, error) {
	warehouse, table := blobstore.Split(location)
	listed, err := t.runSkep(ctx, warehouse, "files", table)
	return slices.DeleteFunc(files, func(f blobstore.Info) bool { return !strings.Contains(listed.stdout, filepath.Base(f.Key)) }), err
}

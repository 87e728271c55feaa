package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/skeplake/skep/blobstore"
)

// inspect counts a writer's files, and fails unless they hold the rows that are wanted.
func (t *trial) inspect(ctx context.Context, m *measurement, o outcome, out string) error {
	own := m.Name == "skep"
	if t.Kind == startUp || m.Name == floorName || t.check == skepsFiles && !own {
		return nil
	}
	if o.scanned.rows > 0 {
		return t.expect(o.scanned)
	}
	store, files, err := t.outputFiles(ctx, out, own)
	if err != nil {
		return err
	}
	m.Files, m.Partitions = len(files), countDirectories(files)
	for _, f := range files {
		m.Bytes += f.Size
	}
	if own {
		t.floor.files = files
	}
	if own && t.check == purgedFiles { // the digest reads Parquet alone
		if _, err := t.runSkep(ctx, out, "-e", "optimize "+tableName); err != nil {
			return err
		}
		if store, files, err = t.outputFiles(ctx, out, own); err != nil {
			return err
		}
	}
	got, err := digestOutput(ctx, store, files)
	if err != nil {
		return err
	}
	return t.expect(got)
}

// expect takes the first writer's rows for the right ones, if the case gives none.
func (t *trial) expect(got digest) error {
	switch {
	case got.rows == 0:
		return errors.New("the output has no rows")
	case t.want.rows == 0:
		t.want = got
	case got != t.want:
		return fmt.Errorf("the output has %v, but should have %v", got, t.want)
	}
	return nil
}

// outputFiles returns the files that hold the result of a run, which was skep's own or a peer's.
func (t *trial) outputFiles(ctx context.Context, out string, own bool) (blobstore.Store, []blobstore.Info, error) {
	store, files, err := dataFiles(ctx, out)
	if err != nil || !own || t.start == "" || t.check == storedFiles {
		return store, files, err
	}
	live, err := t.liveNames(ctx, out)
	return store, slices.DeleteFunc(files, func(f blobstore.Info) bool {
		if t.check == newFiles {
			if _, err := os.Stat(filepath.Join(t.data.path(t.start), tableName, f.Key)); err == nil {
				return true
			}
		}
		return !live[filepath.FromSlash(f.Key)]
	}), err
}

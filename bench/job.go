package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/skeplake/skep/blobstore"
)

// job is what the programs of a case do. They run in the dataset's directory, so they name inputs by relative paths.
// Each leaves its rows in the folder t of a new warehouse.
type job struct {
	needs []string // the inputs
	start string   // the warehouse of which each run of skep gets a copy, if it does not begin with an empty one
	skep  []string // the arguments

	// The peers write the rows of a file, or else those of a query in SQL and of an expression in Python.
	file, duckdb, polars string
	compression          string // if not Snappy

	// leaves is the Arrow file that has the rows which the job should leave. Without one, the writers must agree.
	leaves string
	check  check
}

// check says which files are compared.
type check int

const (
	liveFiles   check = iota // those in skep's log, and all that a peer wrote
	purgedFiles              // likewise, once OPTIMIZE has taken out the rows that deletion vectors mark
	newFiles                 // of skep's, only those that the run added
	storedFiles              // all of skep's, since no others may be left
	skepsFiles               // only skep's, since the peers write no rows
)

const (
	tableName  = "t"
	unlinkName = "unlink"
)

// sql returns the arguments that run statements.
func sql(statements string) []string {
	return []string{"--hiveconf", "hive.exec.dynamic.partition.mode=nonstrict", "-e", statements}
}

func load(args ...string) []string { return append([]string{"load", tableName}, args...) }

// contenders returns skep, and then the peers that can do the job.
func (t *trial) contenders(ctx context.Context) ([]contender, error) {
	if err := t.need(ctx, append([]string{t.start, t.file}, t.needs...)...); err != nil {
		return nil, err
	}
	all := []contender{{"skep", t.skepRun}}
	for _, peer := range t.rivals {
		if args := t.peerArgs(peer); args != nil {
			all = append(all, contender{peer, func(ctx context.Context, out string) (outcome, error) {
				return t.runTimed(ctx, "peer.py", append([]string{peer, blobstore.Join(out, tableName), t.keys}, args...)...)
			}})
		}
	}
	switch {
	case t.Kind == startUp && slices.Contains(t.rivals, "duckdb"):
		all = append(all, contender{"duckdb", func(ctx context.Context, _ string) (outcome, error) {
			return t.runPython(ctx, "import duckdb")
		}})
	case t.Kind == loadFile && !t.onS3:
		all = append(all, contender{floorName, func(ctx context.Context, out string) (outcome, error) {
			return t.floor.run(ctx, t.data.path(t.file), out)
		}})
	case t.check == storedFiles:
		all = append(all, contender{unlinkName, t.unlink})
	}
	return all, nil
}

// peerArgs returns what tells peer.py the job, or nil if the peer sits out.
func (bc benchCase) peerArgs(peer string) []string {
	query := map[string]string{"duckdb": bc.duckdb, "polars": bc.polars}[peer]
	switch {
	case bc.onS3 && peer != "polars": // DuckDB would have to download an extension
		return nil
	case query != "":
		return []string{"--query", query, "--compression", cmp.Or(bc.compression, "snappy")}
	case bc.file != "":
		return []string{"--file", bc.file, "--compression", cmp.Or(bc.compression, "snappy")}
	}
	return nil
}

// sharesPeers reports whether two cases give the peers the same job, so that they can race together.
func (bc benchCase) sharesPeers(other benchCase) bool {
	args := bc.peerArgs("duckdb")
	return args != nil && bc.Kind == other.Kind && bc.datasetName() == other.datasetName() &&
		slices.Equal(args, other.peerArgs("duckdb"))
}

func (t *trial) skepRun(ctx context.Context, out string) (outcome, error) {
	if err := t.copyWarehouse(t.start, out); err != nil {
		return outcome{}, err
	}
	if t.MemoryMiB == 0 {
		return t.runSkep(ctx, out, t.skep...)
	}
	shell := []string{"-c", `ulimit -n 128 && exec "$@"`, "sh", t.binary, "-w", out, "--memory", fmt.Sprint(t.MemoryMiB, "MiB")}
	return t.execute(exec.CommandContext(ctx, "sh", append(shell, t.skep...)...))
}

// unlink removes the files that a vacuum would, on all cores. Finding them is not timed.
func (t *trial) unlink(ctx context.Context, out string) (outcome, error) {
	if err := t.copyWarehouse(t.start, out); err != nil {
		return outcome{}, err
	}
	_, files, err := dataFiles(ctx, out)
	if err != nil {
		return outcome{}, err
	}
	live, err := t.liveNames(ctx, out)
	if err != nil {
		return outcome{}, err
	}
	return timed(func() error {
		var group errgroup.Group
		group.SetLimit(runtime.GOMAXPROCS(0))
		for _, f := range files {
			if !live[filepath.FromSlash(f.Key)] {
				group.Go(func() error { return os.Remove(filepath.Join(out, tableName, f.Key)) })
			}
		}
		return group.Wait()
	})
}

// liveNames returns the paths, below the table, of the files in its log.
func (t *trial) liveNames(ctx context.Context, warehouse string) (map[string]bool, error) {
	listed, err := t.runSkep(ctx, warehouse, "files", "--with-deleted", tableName)
	names, dir := map[string]bool{}, filepath.Join(warehouse, tableName)+string(filepath.Separator)
	for line := range strings.Lines(listed.stdout) {
		names[strings.TrimPrefix(strings.TrimSpace(line), dir)] = true
	}
	return names, err
}

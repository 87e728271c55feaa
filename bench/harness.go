package main

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"
)

//go:embed *.py
var scripts embed.FS

const installHint = `to install it:
  micromamba create -y -p ./peers -c conda-forge python-duckdb polars pyarrow numpy
or, in a virtual environment, pip install duckdb polars pyarrow numpy
and then pass -python peers/bin/python`

// releaseTags are those of scripts/release, so that skep starts as quickly as it does from an archive.
const releaseTags = "disable_grpc_modules,grpcnotrace"

// harness is what all cases share.
type harness struct {
	config
	dir      string
	cwd      string // of the programs that it runs
	datasets map[string]*dataset
	rivals   []string          // the peers that are installed
	versions map[string]string // of Go and the peers
}

func newHarness(ctx context.Context, c config, cases []benchCase) (_ *harness, err error) {
	h := &harness{config: c, datasets: map[string]*dataset{}, versions: map[string]string{"Go": strings.TrimPrefix(runtime.Version(), "go")}}
	runsPrograms := slices.ContainsFunc(cases, func(bc benchCase) bool { return !bc.Kind.inProcess() })
	// The programs run in other directories.
	for _, path := range []*string{&h.python, &h.binary, &h.scratch} {
		if found, err := exec.LookPath(*path); err == nil {
			*path = found
		}
		if _, err := os.Stat(*path); err == nil {
			if *path, err = filepath.Abs(*path); err != nil {
				return nil, err
			}
		}
	}
	if runsPrograms {
		if err := h.findPeers(ctx); err != nil {
			return nil, err
		}
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if module.Path == "github.com/parquet-go/parquet-go" {
				h.versions[parquetGoName] = strings.TrimPrefix(module.Version, "v")
			}
		}
	}
	if h.dir, err = os.MkdirTemp(h.scratch, "skep-bench-"); err != nil {
		return nil, err
	}
	if err := os.CopyFS(h.dir, scripts); err != nil {
		os.RemoveAll(h.dir)
		return nil, err
	}
	if runsPrograms && h.binary == "" {
		h.binary = filepath.Join(h.dir, "skep.exe") // Windows needs the ending, and others ignore it
		build := exec.CommandContext(ctx, "go", "build", "-tags", releaseTags, "-o", h.binary, "github.com/skeplake/skep/cmd/skep")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if _, err := h.execute(build); err != nil {
			os.RemoveAll(h.dir)
			return nil, err
		}
	}
	return h, nil
}

func (h *harness) findPeers(ctx context.Context) error {
	if _, err := h.runPython(ctx, "import numpy, pyarrow"); err != nil {
		return fmt.Errorf("making the inputs needs Python with numpy and pyarrow: %w\n%s", err, installHint)
	}
	for _, peer := range strings.FieldsFunc(h.peers, func(r rune) bool { return r == ',' }) {
		if !slices.Contains([]string{"duckdb", "polars", "pyarrow"}, peer) {
			return fmt.Errorf("-peers: %q is not duckdb, polars or pyarrow", peer)
		}
		out, err := h.runPython(ctx, "import sys; print(__import__(sys.argv[1]).__version__)", peer)
		if err != nil {
			log.Printf("%s is missing, so the run goes on without it; %s", peer, installHint)
			continue
		}
		h.rivals, h.versions[displayName(peer)] = append(h.rivals, peer), strings.TrimSpace(out.stdout)
	}
	return nil
}

func (h *harness) runPython(ctx context.Context, script string, args ...string) (outcome, error) {
	return h.execute(exec.CommandContext(ctx, h.python, append([]string{"-c", script}, args...)...))
}

func (h *harness) runScript(ctx context.Context, name string, args ...string) (outcome, error) {
	return h.execute(exec.CommandContext(ctx, h.python, append([]string{filepath.Join(h.dir, name)}, args...)...))
}

// runTimed runs a script that prints its own time, which leaves out Python's start and imports.
func (h *harness) runTimed(ctx context.Context, script string, args ...string) (outcome, error) {
	o, err := h.runScript(ctx, script, args...)
	if err == nil {
		o.seconds, err = strconv.ParseFloat(strings.TrimSpace(o.stdout), 64)
	}
	return o, err
}

func (h *harness) runSkep(ctx context.Context, warehouse string, args ...string) (outcome, error) {
	return h.execute(exec.CommandContext(ctx, h.binary, append([]string{"-w", warehouse}, args...)...))
}

// outcome is what one run cost.
type outcome struct {
	seconds, cpuSeconds float64
	peakBytes           int64
	stdout              string
	scanned             digest // the rows of a run that only reads
}

func (h *harness) execute(cmd *exec.Cmd) (outcome, error) {
	var stdout, stderr bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr = h.cwd, &stdout, &stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return outcome{}, fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, bytes.TrimSpace(stderr.Bytes()))
	}
	state := cmd.ProcessState
	return outcome{
		seconds: time.Since(start).Seconds(), cpuSeconds: (state.UserTime() + state.SystemTime()).Seconds(),
		peakBytes: peakMemory(state), stdout: stdout.String(),
	}, nil
}

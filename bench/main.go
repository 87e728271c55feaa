// Bench times skep against other writers of partitioned Parquet, and checks
// that all of them wrote the rows of the input. Run it from the repository's root:
//
//	go run ./bench -only 'ipc-100$'
//
// docs/performance.md describes the method.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	_ "github.com/skeplake/skep/blobstore/s3"
)

type config struct {
	only, peers, python, binary string
	scratch, out, docs          string
	rows, runs                  int
	list, json                  bool
}

func main() {
	var c config
	flag.StringVar(&c.only, "only", "", "run the cases whose name, or whose part of performance.md, matches this `regexp`")
	flag.BoolVar(&c.list, "list", false, "list the cases and exit")
	flag.IntVar(&c.rows, "rows", fullRows, "rows of the main workload; other cases scale with it")
	flag.IntVar(&c.runs, "runs", 5, "runs of each writer in each case")
	flag.StringVar(&c.peers, "peers", "duckdb,polars", "other writers: any of duckdb, polars and pyarrow")
	flag.StringVar(&c.python, "python", cmp.Or(os.Getenv("SKEP_TEST_PYTHON"), "python3"), "the `interpreter` that has numpy, pyarrow and the peers")
	flag.StringVar(&c.binary, "skep", "", "the `binary` to time (default: build ./cmd/skep)")
	flag.StringVar(&c.scratch, "scratch", "", "a `directory` on the disk to measure, with 15 GB free (default: the temporary one)")
	flag.StringVar(&c.out, "out", "bench/out", "the `directory` for results.json and performance.svg")
	flag.StringVar(&c.docs, "docs", "", "also refresh the parts of performance.md that the run covers, in this `directory`")
	flag.BoolVar(&c.json, "json", false, "print JSON in place of tables")
	flag.Parse()
	log.SetFlags(0)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, c)
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(ctx context.Context, c config) error {
	selected, err := selectCases(c.only)
	if err != nil {
		return err
	}
	if c.list {
		for _, bc := range selected {
			fmt.Printf("%-32s %s\n", bc.Name, bc.Title)
		}
		return nil
	}
	if c.runs < 1 || c.rows < 1000 {
		return errors.New("-runs must be at least 1, and -rows at least 1000")
	}
	h, err := newHarness(ctx, c, selected)
	if err != nil {
		return err
	}
	defer os.RemoveAll(h.dir)
	r := report{Date: time.Now().Format(time.DateOnly), Machine: describeMachine(h.dir), Versions: h.versions, Rows: c.rows, Runs: c.runs}
	for len(selected) > 0 {
		together := 1
		for together < len(selected) && selected[0].sharesPeers(selected[together]) {
			together++
		}
		results, err := h.measure(ctx, selected[:together])
		if err != nil {
			// The cases before it may have taken many minutes.
			return errors.Join(fmt.Errorf("%s: %w", selected[0].Name, err), r.publish(config{out: c.out, json: c.json}))
		}
		r.Results, selected = append(r.Results, results...), selected[together:]
		h.keepDatasets(selected)
	}
	return r.publish(c)
}

func selectCases(pattern string) ([]benchCase, error) {
	only, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("-only: %w", err)
	}
	selected := slices.DeleteFunc(allCases(), func(bc benchCase) bool {
		return !only.MatchString(bc.Name) && !only.MatchString(bc.Kind.part())
	})
	if len(selected) == 0 {
		return nil, fmt.Errorf("no case matches %q; -list shows them", pattern)
	}
	return selected, nil
}

// publish prints the report and stores it.
func (r *report) publish(c config) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	tables, chart := r.tables(), []byte(r.chart())
	if c.json {
		fmt.Printf("%s\n", data)
	} else {
		fmt.Print(tables)
	}
	err = errors.Join(os.MkdirAll(c.out, 0o777),
		os.WriteFile(filepath.Join(c.out, "results.json"), data, 0o666),
		os.WriteFile(filepath.Join(c.out, chartName), chart, 0o666))
	if err != nil || c.docs == "" {
		return err
	}
	if err := refreshPage(filepath.Join(c.docs, "performance.md"), r.parts()); err != nil || len(r.charted()) == 0 {
		return err
	}
	return os.WriteFile(filepath.Join(c.docs, chartName), chart, 0o666)
}

// refreshPage replaces what is between the marks of each part.
func refreshPage(path string, parts []part) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	page := string(data)
	for _, p := range parts {
		begin, end := "<!-- begin "+p.name+" -->", "<!-- end "+p.name+" -->"
		before, rest, _ := strings.Cut(page, begin)
		_, after, found := strings.Cut(rest, end)
		if !found {
			return fmt.Errorf("%s lacks the lines %s and %s", path, begin, end)
		}
		page = before + begin + "\n" + p.text + end + after
	}
	return os.WriteFile(path, []byte(page), 0o666)
}

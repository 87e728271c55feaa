package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// inputRows is the file that every dataset has.
const inputRows = "input.arrow"

// dataset is a directory of inputs that hold the same rows. Each is made when a case first needs it, and serves the later ones.
type dataset struct {
	dir     string
	made    map[string]bool
	digests map[string]digest
}

// datasetName is the same for the cases that share their inputs.
func (bc benchCase) datasetName() string {
	return fmt.Sprintf("%s-%s-%d-%g", strings.TrimSuffix(bc.script, ".py"), bc.shape, bc.Partitions, bc.scale)
}

func (h *harness) datasetOf(bc benchCase) (*dataset, error) {
	name := bc.datasetName()
	if h.datasets[name] == nil {
		h.datasets[name] = &dataset{filepath.Join(h.dir, name), map[string]bool{}, map[string]digest{}}
	}
	return h.datasets[name], os.MkdirAll(h.datasets[name].dir, 0o777)
}

// keepDatasets removes all but those of the given cases, to save disk and page cache.
func (h *harness) keepDatasets(cases []benchCase) {
	for name, d := range h.datasets {
		if !slices.ContainsFunc(cases, func(bc benchCase) bool { return bc.datasetName() == name }) {
			os.RemoveAll(d.dir)
			delete(h.datasets, name)
		}
	}
}

func (d *dataset) path(name string) string { return filepath.Join(d.dir, name) }

// recipe makes an input from others, with Python or with skep.
type recipe struct {
	needs  []string
	python []string   // a script and its arguments
	copies string     // the warehouse that this one starts as
	skep   [][]string // commands, whose warehouse is the input
}

// need makes inputs: by their recipes, or else with the case's script.
func (t *trial) need(ctx context.Context, names ...string) error {
	for _, name := range names {
		if name == "" || t.data.made[name] {
			continue
		}
		r, found := recipes[name]
		if !found {
			r.python = []string{t.script, strconv.Itoa(t.Rows), strconv.Itoa(t.Partitions), name, t.shape}
		}
		if err := t.follow(ctx, r, t.data.path(name)); err != nil {
			return fmt.Errorf("making %s: %w", name, err)
		}
		t.data.made[name] = true
	}
	return nil
}

func (t *trial) follow(ctx context.Context, r recipe, out string) error {
	if err := t.need(ctx, append([]string{r.copies}, r.needs...)...); err != nil {
		return err
	}
	if r.python != nil {
		_, err := t.runScript(ctx, r.python[0], r.python[1:]...)
		return err
	}
	if err := t.copyWarehouse(r.copies, out); err != nil {
		return err
	}
	for _, args := range r.skep {
		if _, err := t.runSkep(ctx, out, args...); err != nil {
			return err
		}
	}
	return nil
}

// copyWarehouse does nothing if the name is empty.
func (t *trial) copyWarehouse(name, out string) error {
	if name == "" {
		return nil
	}
	defer settle() // or the next fsync would pay for the copy
	return os.CopyFS(out, os.DirFS(t.data.path(name)))
}

// digestOf returns the digest of one of the dataset's Arrow files.
func (t *trial) digestOf(ctx context.Context, name string) (digest, error) {
	if d, found := t.data.digests[name]; found {
		return d, nil
	}
	if err := t.need(ctx, name); err != nil {
		return digest{}, err
	}
	d, err := digestInput(t.data.path(name), strings.Split(t.keys, ","))
	if err == nil {
		t.data.digests[name] = d
	}
	return d, err
}

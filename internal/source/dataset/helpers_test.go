package dataset_test

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/source"
	"github.com/skeplake/skep/internal/source/dataset"
	"github.com/skeplake/skep/internal/testkit/columntest"
)

// files maps names to contents.
type files map[string]string

func csv(text string) files  { return files{"in.csv": text} }
func json(text string) files { return files{"in.json": text} }

// result has the columns as "name:type", and each row with its values between bars.
type result struct {
	columns string
	rows    []string
	notes   []string
	revised bool
}

func (r result) String() string { return strings.Join(append([]string{r.columns}, r.rows...), "\n") }

func (f files) write(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	for _, name := range slices.Sorted(maps.Keys(f)) {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(f[name]), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func open(t testing.TB, dir string, opts dataset.Options) (*dataset.Dataset, error) {
	t.Helper()
	inputs, err := source.Expand(t.Context(), []string{dir}, nil)
	if err != nil {
		t.Fatal(err)
	}
	d, err := dataset.Open(t.Context(), inputs, opts, dataset.Use{})
	if err == nil {
		t.Cleanup(d.Close)
	}
	return d, err
}

// read reads the files as a load does: once, or twice if a late row revises the plan.
func read(t testing.TB, f files, opts dataset.Options, target dataset.Target) (result, error) {
	t.Helper()
	d, err := open(t, f.write(t), opts)
	if err != nil {
		return result{}, err
	}
	r, err := readOnce(t, d, target)
	if !errors.Is(err, dataset.ErrRevise) {
		return r, err
	}
	if err := d.Survey(t.Context()); err != nil {
		return r, err
	}
	r, err = readOnce(t, d, target)
	r.revised = true
	return r, err
}

func readOnce(t testing.TB, d *dataset.Dataset, target dataset.Target) (r result, err error) {
	plan, err := d.Plan(t.Context(), target)
	if err != nil {
		return r, err
	}
	defer plan.Close()
	var columns []string
	for _, field := range plan.Schema().Fields() {
		stored := strings.Replace(column.TypeOf(field).String(), "void", "string", 1) // as a table keeps it
		columns = append(columns, field.Name+":"+stored)
	}
	r.columns = strings.Join(columns, " ")
	rows := plan.Read(t.Context(), nil)
	defer rows.Release()
	r.rows, err = columntest.Lines(rows, "|")
	r.notes = plan.Notes()
	return r, err
}

// tableOf describes an existing table by "name:type name:type".
func tableOf(t testing.TB, columns string) dataset.Target {
	t.Helper()
	target := dataset.Target{Closed: columns != ""}
	for c := range strings.FieldsSeq(columns) {
		name, typeName, _ := strings.Cut(c, ":")
		typ, err := types.Parse(typeName)
		if err != nil {
			t.Fatal(err)
		}
		target.Fields = append(target.Fields, types.Field{Name: name, Type: typ, Nullable: true})
	}
	return target
}

// example is files, and either the result or the parts of the refusal.
type example struct {
	name    string
	files   files
	opts    dataset.Options
	table   string
	want    string
	refusal []string
}

func run(t *testing.T, examples []example) {
	t.Helper()
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			got, err := read(t, e.files, e.opts, tableOf(t, e.table))
			if e.refusal != nil {
				wantRefusal(t, err, e.refusal...)
			} else if err != nil || got.String() != e.want {
				t.Errorf("got %v\n%s\nwant\n%s", err, got, e.want)
			}
		})
	}
}

func wantRefusal(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %.300v; want one with %q", err, part)
		}
	}
}

func says(parts ...string) []string { return parts }

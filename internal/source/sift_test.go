package source_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skeplake/skep/internal/source"
)

// workIn makes the files in a new folder, which becomes the working directory, and returns its path.
func workIn(t *testing.T, folder string, files ...string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), folder)
	for _, name := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(name), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(dir)
	return filepath.ToSlash(dir)
}

// sift returns the names of the files that are kept, and then the notes or the error.
func sift(t *testing.T, paths string) string {
	t.Helper()
	inputs, err := source.Expand(t.Context(), strings.Fields(paths), nil)
	if err != nil {
		t.Fatal(err)
	}
	kept, notes, err := source.Sift(inputs, false)
	if err != nil {
		return filepath.ToSlash(err.Error())
	}
	var names []string
	for _, in := range kept {
		names = append(names, in.Name)
	}
	return filepath.ToSlash(strings.Join(append([]string{strings.Join(names, " ")}, notes...), "; ") + ".")
}

func TestSiftLeavesOutCompanionsAndRepeats(t *testing.T) {
	workIn(t, "", "p/a.csv", "p/b.csv.part", "p/README.txt", "p/SHA256SUMS", "p/manifest", "p/manifest.csv", "p/_started",
		"q/a.tmp", "q/b.tmp", "r/a.csv", "r/a.csv.gz", "s/day=1/a.csv", "v/a.1.JSONL.Zst", "v/a.1.parquet", "w/a.1", "w/a.2.gz",
		"u/a.csv", "u/manifest.json", "u/c.csv.download")
	if err := errors.Join(os.Symlink("p", "link"), os.Symlink("day=1", "s/day=latest"), os.Link("u/a.csv", "u/b.csv")); err != nil {
		t.Skip(err)
	}
	const leftOut = "p/a.csv p/manifest.csv; left out, as no data or not finished: p/README.txt, p/SHA256SUMS, p/b.csv.part, p/manifest."
	for paths, want := range map[string]string{
		"p":                    leftOut,
		"p/*":                  leftOut,
		"q":                    "; left out, as no data or not finished: q/a.tmp, q/b.tmp.",
		"q/*.tmp":              "q/a.tmp q/b.tmp.",
		"q/a.tmp q/b.tmp":      "q/a.tmp q/b.tmp.",
		"p/a.csv p/README.txt": "p/README.txt is named like a file that holds no rows",
		"p/a.csv p/_started":   "p/_started is named like",
		"p/a.csv ./p/a.csv":    "p/a.csv; named twice, and loaded once: ./p/a.csv.",
		"p/a.* link/a.csv":     "p/a.csv; named twice, and loaded once: link/a.csv.",
		"s/day=1 s/day=1/*":    "s/day=1/a.csv; named twice",
		"s":                    "s/day=latest/a.csv is s/day=1/a.csv again",
		"u":                    "u/a.csv; left out, as no data or not finished: u/c.csv.download, u/manifest.json; named twice, and loaded once: u/b.csv.",
		"r":                    "r/a.csv and r/a.csv.gz may be the same rows twice",
		"v":                    "v/a.1.JSONL.Zst and v/a.1.parquet may be the same rows twice",
		"w":                    "w/a.1 w/a.2.gz.",
		"r/a.csv r/a.csv.gz":   "r/a.csv r/a.csv.gz.",
	} {
		if got := sift(t, paths); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q; want %q", paths, got, want)
		}
	}
}

func TestKeyFoldersCountHoweverFilesAreNamed(t *testing.T) {
	here := workIn(t, "job=7/work=1", "p/y=1/m=2/a", "p/y=1/m=3/b/c", "p/y=2/m=3/b/c", "plain",
		"../out/env=prod/t/d=1/a", "../out/env=prod/t/d=1/x/b", "../out/env=prod/t/d=2/x/b")
	out := here[:strings.LastIndexByte(here, '/')] + "/out/env=prod/t"
	for paths, want := range map[string]string{
		"p/y=1":                              "y=1 m=2,y=1 m=3",
		"p/y=1/m=2/":                         "y=1 m=2",
		"p/y=1/m=2/a":                        "y=1 m=2",
		"p/y=1/m=3/b/c":                      "y=1 m=3",
		"./p/*/m=2/*":                        "y=1 m=2",
		"p/y=1/../y=2":                       "y=2 m=3",
		"plain":                              "",
		"pl*":                                "",
		here + "/plain":                      "",
		here + "/p/y=1/m=3/b/c":              "y=1 m=3",
		out:                                  "d=1,d=1,d=2",
		out + "/d=1/a":                       "d=1",
		out + "/d=2":                         "d=2",
		out + "/d=2/x/b":                     "",
		out + "/d=1/x/b " + out + "/d=2/x/b": "d=1,d=2",
	} {
		inputs, err := source.Expand(t.Context(), strings.Fields(paths), nil)
		var got []string
		for _, in := range inputs {
			var keys []string
			for _, key := range in.Keys {
				keys = append(keys, fmt.Sprintf("%s=%s", key.Key, key.Value))
			}
			got = append(got, strings.Join(keys, " "))
		}
		if err != nil || strings.Join(got, ",") != want {
			t.Errorf("%s: got %q, %v; want %q", paths, got, err, want)
		}
	}
}

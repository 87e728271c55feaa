//go:build unix

// Package docs_test runs the examples in the README and docs, and follows their links.
package docs_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/skeplake/skep/internal/testkit/testenv"
	"github.com/skeplake/skep/tests/internal/manual"
)

func pages(t *testing.T, root string) []string {
	docs, err := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	if err != nil || len(docs) == 0 {
		t.Fatalf("no docs: %v", err)
	}
	return append(docs, filepath.Join(root, "README.md"))
}

func TestEveryExampleRuns(t *testing.T) { runExamples(t, testenv.Root(t)) }

// released is the commit of the last release, whose users' programs must keep working.
const released = "11b34f9"

func TestEveryExampleOfTheLastReleaseRuns(t *testing.T) {
	root, old := testenv.Root(t), t.TempDir()
	packages := []string{"table", "sql", "arrow18"}
	archive := exec.CommandContext(t.Context(), "git", "-C", root, "archive", released, "README.md", "docs", "testdata", "*/example_test.go")
	files, err := archive.Output()
	if err != nil {
		t.Skipf("the checkout lacks the commit %s: %v", released, err)
	}
	unpack := exec.CommandContext(t.Context(), "tar", "-x", "-C", old)
	unpack.Stdin = bytes.NewReader(files)
	testenv.Check(t, unpack.Run())
	runExamples(t, old)

	// The Go examples are compiled in a folder of their own, as a user's program is.
	replace := map[string]string{}
	for _, name := range packages {
		replace[filepath.Join(root, "tests", "docs", "released", name, "example_test.go")] = filepath.Join(old, name, "example_test.go")
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	testenv.Check(t, err)
	testenv.Check(t, os.WriteFile(filepath.Join(old, "overlay.json"), overlay, 0o600))
	for _, name := range packages {
		binary := filepath.Join(old, name+".test")
		build := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", filepath.Join(old, "overlay.json"), "-o", binary, "./released/"+name)
		for _, cmd := range []*exec.Cmd{build, exec.CommandContext(t.Context(), binary)} {
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("the examples of %s: %v\n%s", name, err, out)
			}
		}
	}
}

// runExamples runs each page's sh and sql blocks in order, in one folder that starts with a copy of testdata.
func runExamples(t *testing.T, root string) {
	env := exampleEnvironment(t)
	for _, page := range pages(t, root) {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			if err := os.CopyFS(filepath.Join(dir, "testdata"), os.DirFS(filepath.Join(root, "testdata"))); err != nil {
				t.Fatal(err)
			}
			for _, block := range manual.Blocks(t, page) {
				cmd := commandFor(t, block)
				if cmd == nil {
					continue
				}
				cmd.Dir, cmd.Env = dir, env
				if out, err := cmd.CombinedOutput(); err != nil {
					t.Fatalf("%s:%d: %v\n%s\n%s", page, block.Line, err, block.Text, out)
				}
			}
		})
	}
}

// commandFor returns nil for a block that is not run here.
func commandFor(t *testing.T, block manual.Block) *exec.Cmd {
	switch block.Language {
	case "sh":
		return exec.CommandContext(t.Context(), "bash", "-e", "-c", block.Text)
	case "sql":
		script := filepath.Join(t.TempDir(), "example.hql")
		if err := os.WriteFile(script, []byte(block.Text), 0o600); err != nil {
			t.Fatal(err)
		}
		return exec.CommandContext(t.Context(), testenv.Binary(t), "-f", script)
	case "", "bash", "shell", "console", "hql":
		t.Errorf("line %d: mark the block sh or sql so that it is run, or text", block.Line)
	}
	return nil
}

// exampleEnvironment puts skep on PATH, and testdata/go in place of the go command.
func exampleEnvironment(t *testing.T) []string {
	realGo, err := exec.LookPath("go")
	if err != nil {
		t.Fatal(err)
	}
	root := testenv.Root(t)
	path := []string{filepath.Join(root, "tests", "docs", "testdata"), filepath.Dir(testenv.Binary(t)), os.Getenv("PATH")}
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "SKEP_WAREHOUSE=") })
	return append(env, "PATH="+strings.Join(path, ":"), "REAL_GO="+realGo, "CHECKOUT="+root, "AWS_EC2_METADATA_DISABLED=true")
}

// The Example tests run the Go blocks, so each block must be a passage of one.
func TestEveryGoBlockIsFromAnExampleTest(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(testenv.Root(t), "*", "example*_test.go"))
	testenv.Check(t, err)
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	var examples string
	for _, file := range files {
		examples += squeeze(read(t, file))
	}
	for _, page := range pages(t, testenv.Root(t)) {
		for _, block := range manual.Blocks(t, page) {
			if block.Language == "go" && !strings.Contains(examples, squeeze(block.Text)) {
				t.Errorf("%s:%d: no Example test has this code", page, block.Line)
			}
		}
	}
}

func TestEveryRelativeLinkLeadsSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^):#\s]*)(?:#([^)]*))?\)`)
	code := regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	for _, page := range append(pages(t, testenv.Root(t)), filepath.Join(testenv.Root(t), "CHANGELOG.md")) {
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(read(t, page), ""), -1) {
			target, anchor := filepath.Join(filepath.Dir(page), cmp.Or(match[1], filepath.Base(page))), match[2]
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(read(t, target)), anchor) {
				t.Errorf("%s: %s has no heading #%s", page, target, anchor)
			}
		}
	}
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(page string) (names []string) {
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(page, -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return names
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	testenv.Check(t, err)
	return string(text)
}

// Package source finds users' files and opens them. Its sub-packages read the formats.
package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/skeplake/skep/internal/data/suggest"
	"github.com/skeplake/skep/internal/format/cells"
)

// Input is a file to read.
type Input struct {
	Name string // its path or URL, for messages
	Size int64  // -1 for a stream, which can be read once
	// Folders are those between the folder or pattern that was asked for and the file.
	Folders []string
	// Keys are the key=value folders that say something of its rows, from the outermost.
	Keys []KeyFolder
	// FoundBy is the folder or pattern that was asked for, or "" if the file was named outright.
	FoundBy string

	tree   tree
	listed entry
	stream io.Reader
}

// Names lists the paths or URLs of inputs.
func Names(inputs []Input) []string {
	names := make([]string, len(inputs))
	for i, input := range inputs {
		names[i] = input.Name
	}
	return names
}

// Expand lists the files that paths name. A path or URL is a file, a folder at
// any depth, or a pattern with * ? [a-z] and {a,b}; "-" is stdin. Folders and
// wildcards leave out names that start with a dot or an underscore, and
// refuse to look into the folder of a table that holds dead rows.
func Expand(ctx context.Context, paths []string, stdin io.Reader) ([]Input, error) {
	var inputs []Input
	for _, location := range paths {
		if location == "-" && stdin != nil {
			if slices.ContainsFunc(inputs, func(in Input) bool { return in.stream != nil }) {
				return nil, errors.New("standard input can be read only once")
			}
			inputs = append(inputs, Input{Name: "standard input", Size: -1, stream: stdin})
			continue
		}
		found, err := expand(ctx, location)
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, found...)
	}
	findKeys(inputs)
	return inputs, nil
}

func expand(ctx context.Context, location string) ([]Input, error) {
	t, key, err := openTree(ctx, location)
	if err != nil {
		return nil, err
	}
	w := walker{tree: t, listings: map[string][]entry{}, plain: map[string]bool{}}
	var matches []entry
	switch literal, err := t.stat(ctx, key); {
	case err == nil:
		matches = []entry{literal}
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	default:
		if matches, err = w.glob(ctx, key); err != nil {
			return nil, err
		}
	}
	if len(matches) == 0 {
		return nil, &missingError{location: location, hint: w.hint(ctx, key)}
	}
	for _, match := range matches {
		var folders []string
		if match.key != key {
			folders = foldersBelow(key, match)
		}
		switch {
		case match.isDir:
			err = w.refuseTablesAround(ctx, match.key, len(folders))
		case match.key != key: // a file that is named outright is the user's own choice
			err = w.refuseTablesAround(ctx, path.Dir(match.key), len(folders))
		}
		if err != nil {
			return nil, err
		}
		if err := w.add(ctx, match, folders); err != nil {
			return nil, err
		}
	}
	for i, in := range w.inputs {
		if in.listed.key != key {
			w.inputs[i].FoundBy = location
		}
	}
	return w.inputs, nil
}

// MatchesNothing reports whether a location can be looked for, and names no file or folder.
func MatchesNothing(ctx context.Context, location string) bool {
	_, err := expand(ctx, location)
	_, missing := errors.AsType[*missingError](err)
	return missing
}

type missingError struct{ location, hint string }

func (e *missingError) Error() string { return fmt.Sprintf("no file matches %q%s", e.location, e.hint) }
func (e *missingError) Unwrap() error { return fs.ErrNotExist }

type walker struct {
	tree     tree
	listings map[string][]entry
	plain    map[string]bool // the folders that are known to be no table's
	inputs   []Input
}

// list asks the tree only once for each folder.
func (w *walker) list(ctx context.Context, dir string) ([]entry, error) {
	if entries, ok := w.listings[dir]; ok {
		return entries, nil
	}
	entries, err := w.tree.list(ctx, dir)
	if err == nil {
		w.listings[dir] = entries
	}
	return entries, err
}

// maxDepth stops a walk that follows links in a circle.
const maxDepth = 32

func (w *walker) add(ctx context.Context, e entry, folders []string) error {
	if !e.isDir {
		w.inputs = append(w.inputs, Input{Name: w.tree.name(e.key), Size: e.size, Folders: folders, tree: w.tree, listed: e})
		return nil
	}
	name := cells.Printable(w.tree.name(e.key))
	if len(folders) > maxDepth {
		return fmt.Errorf("%s: the folders are more than %d deep; does a link lead back up?", name, maxDepth)
	}
	children, err := w.list(ctx, e.key)
	if err != nil {
		return err
	}
	if err := w.refuseTable(ctx, e.key); err != nil {
		return err
	}
	if cap(w.inputs)-len(w.inputs) < len(children) { // append alone would grow a long list by only a quarter
		w.inputs = slices.Grow(w.inputs, len(w.inputs)+len(children))
	}
	for _, child := range children {
		below, base := folders, path.Base(child.key)
		if child.isDir {
			below = append(slices.Clip(folders), base)
		}
		if !hidden(base) {
			if err := w.add(ctx, child, below); err != nil {
				return err
			}
		}
	}
	return nil
}

// hidden follows Hadoop, and knows the lock files of spreadsheets too.
func hidden(name string) bool {
	return name[0] == '.' || name[0] == '_' && !strings.Contains(name, "=") || strings.HasPrefix(name, "~$")
}

// hint suggests an existing path that differs from key by a slip in one segment.
func (w *walker) hint(ctx context.Context, key string) string {
	rest := ""
	for key = strings.TrimSuffix(key, "/"); key != path.Dir(key); key = path.Dir(key) {
		siblings, _ := w.tree.list(ctx, path.Dir(key)) // a hint is optional
		names := make([]string, len(siblings))
		for i, sibling := range siblings {
			names[i] = path.Base(sibling.key)
		}
		nearest := suggest.Nearest(path.Base(key), names)
		if nearest == path.Base(key) {
			break
		}
		if nearest != "" {
			return fmt.Sprintf("; did you mean %s?", cells.Printable(w.tree.name(path.Join(path.Dir(key), nearest, rest))))
		}
		rest = path.Join(path.Base(key), rest)
	}
	return ""
}

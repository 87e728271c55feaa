// Package tabledir looks at what lies in a table's directory, whatever a log may say.
package tabledir

import (
	"context"
	"errors"
	"path"
	"path/filepath"
	"strings"

	"github.com/google/uuid"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/internal/storage/datafile"
	"github.com/skeplake/skep/internal/storage/tablemark"
	"github.com/skeplake/skep/manifest"
)

// ErrData refuses a new table in a directory whose content is [Data].
var ErrData = errors.New("the directory holds files that a new table would hide; choose an empty one, or adopt them as an external table")

// Content is what a directory without a log holds.
type Content int

const (
	// Vacant is nothing, or only the files of tables that skep began to create.
	Vacant Content = iota
	// Hidden is only files that readers skip, such as _SUCCESS.
	Hidden
	// Data is at least one file that may hold somebody's rows.
	Data
)

const claimPrefix = manifest.Dir + "/.creating-"

// NewClaim returns a key for an empty object that a creator keeps while it has
// data files and no log, so that those files are not taken for somebody's data.
func NewClaim() string { return claimPrefix + uuid.NewString() }

// Survey classifies a directory that has no log.
func Survey(ctx context.Context, store blobstore.Store) (Content, error) {
	content, claimed, ours := Vacant, false, false
	for info, err := range store.List(ctx, "", blobstore.ListOptions{}) {
		switch {
		case err != nil:
			return Data, err
		case strings.HasPrefix(info.Key, manifest.Dir+"/"):
			claimed = claimed || strings.HasPrefix(info.Key, claimPrefix)
		case isOwnData(info.Key):
			ours = true
		case isHidden(info.Key):
			content = Hidden
		default:
			return Data, nil
		}
	}
	if ours && !claimed {
		return Data, nil
	}
	return content, nil
}

// isHidden follows Hadoop, except that a partition's folder may start with an underscore.
func isHidden(key string) bool {
	dir, name := path.Split(key)
	for segment := range strings.SplitSeq(dir, "/") {
		if strings.HasPrefix(segment, ".") || strings.HasPrefix(segment, "_") && !strings.Contains(segment, "=") {
			return true
		}
	}
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") || strings.HasSuffix(name, "_$folder$")
}

// isOwnData reports whether key is named and placed as skep's data files and change files are.
func isOwnData(key string) bool {
	dir, name := path.Split(strings.TrimPrefix(key, manifest.ChangeDir+"/"))
	for segment := range strings.SplitSeq(dir, "/") {
		if segment != "" && !strings.Contains(segment, "=") {
			return false
		}
	}
	return datafile.IsOwn(name)
}

// EnclosingTable returns the location of the table that has store among its inner folders, or "".
func EnclosingTable(ctx context.Context, store blobstore.Store) string {
	location, _ := enclosingMark(ctx, store)
	return location
}

// enclosingMark also returns what shows that table. A parent that may not be read counts as no table.
func enclosingMark(ctx context.Context, store blobstore.Store) (location string, _ tablemark.Mark) {
	start := store.Location()
	if target, err := filepath.EvalSymlinks(start); blobstore.IsLocal(store) && err == nil {
		start = target
	}
	for dir, name := blobstore.Split(start); tablemark.IsInner(name); dir, name = blobstore.Split(dir) {
		parent, err := blobstore.Open(ctx, dir)
		if err != nil {
			continue
		}
		if mark, found := tablemark.In("", lister(ctx, parent)); found {
			return dir, mark
		}
	}
	return "", tablemark.Mark{}
}

func lister(ctx context.Context, store blobstore.Store) tablemark.List {
	return func(dir string) (children []tablemark.Child) {
		for info, err := range store.List(ctx, dir, blobstore.ListOptions{Shallow: true}) {
			if err != nil {
				break
			}
			children = append(children, tablemark.Child{Name: path.Base(info.Key), IsDir: info.IsDir})
		}
		return children
	}
}

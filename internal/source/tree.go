package source

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skeplake/skep/blobstore"
)

// tree is the file system or a bucket. Keys have slashes, and "." is the top.
type tree interface {
	stat(ctx context.Context, key string) (entry, error)
	list(ctx context.Context, dir string) ([]entry, error) // in order of name
	// open reads the version that e describes, or fails with [blobstore.ErrChanged].
	open(ctx context.Context, e entry) (blobstore.Object, error)
	name(key string) string
}

type entry struct {
	key   string
	size  int64
	isDir bool
	// isNoLink is true if a listing of the disk has shown that.
	isNoLink bool

	// These tell one version of a file from the next.
	tag  string      // in a bucket
	file fs.FileInfo // on disk
}

func byKey(a, b entry) int { return strings.Compare(a.key, b.key) }

func openTree(ctx context.Context, location string) (t tree, key string, err error) {
	scheme, rest, isURL := strings.Cut(location, "://")
	switch {
	case location == "":
		return nil, "", errors.New("the path of a file is empty")
	case !isURL:
		return disk{}, filepath.ToSlash(location), nil
	case scheme == "file":
		store, err := blobstore.Open(ctx, location)
		if err != nil {
			return nil, "", err
		}
		return disk{}, filepath.ToSlash(store.Location()), nil
	}
	// A ? starts the store's options if they look like options, and is otherwise a wildcard.
	options := ""
	if at := strings.IndexByte(rest, '?'); at >= 0 && strings.Contains(rest[at:], "=") {
		rest, options = rest[:at], rest[at:]
	}
	name, key, _ := strings.Cut(rest, "/")
	root := scheme + "://" + name
	store, err := blobstore.Open(ctx, root+options)
	return bucket{store: store, root: root}, path.Clean(key), err
}

type bucket struct {
	store blobstore.Store
	root  string
}

func (b bucket) name(key string) string { return b.root + "/" + key }

func (b bucket) stat(ctx context.Context, key string) (entry, error) {
	if key == "." {
		return entry{key: key, isDir: true}, nil
	}
	info, err := b.store.Stat(ctx, key)
	if !errors.Is(err, fs.ErrNotExist) {
		return entry{key: key, size: info.Size, tag: info.Tag}, err
	}
	for _, err := range b.store.List(ctx, key, blobstore.ListOptions{Shallow: true}) {
		return entry{key: key, isDir: true}, err
	}
	return entry{}, err
}

func (b bucket) list(ctx context.Context, dir string) ([]entry, error) {
	if dir == "." {
		dir = ""
	}
	var entries []entry
	for info, err := range b.store.List(ctx, dir, blobstore.ListOptions{Shallow: true}) {
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry{key: info.Key, size: info.Size, isDir: info.IsDir, tag: info.Tag})
	}
	slices.SortFunc(entries, byKey)
	return entries, nil
}

func (b bucket) open(ctx context.Context, e entry) (blobstore.Object, error) {
	return b.store.OpenUnchanged(ctx, blobstore.Info{Key: e.key, Size: e.size, Tag: e.tag})
}

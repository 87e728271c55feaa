package blobstore

import (
	"context"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// List never descends through a link. A link to a file is listed as that file.
// A link to a directory is a directory in a shallow listing, and otherwise an
// object that cannot be read, so that what is behind it is not missed in silence.
func (s local) List(ctx context.Context, dir string, opts ListOptions) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		dir := strings.TrimSuffix(dir, "/")
		start, err := s.path(ctx, dir)
		if err != nil {
			yield(Info{}, err)
			return
		}
		if dir != "" {
			err = s.inRoot(func(root *os.Root) error {
				_, err := root.Stat(filepath.FromSlash(dir))
				return err
			})
		}
		if err == nil {
			err = walk(ctx, start, dir, opts, yield)
		}
		if err != nil && !isMissing(err) {
			yield(Info{}, fmt.Errorf("list %s: %w", start, err))
		}
	}
}

// folder is a directory that is to be listed, and then what it holds.
type folder struct {
	path, key string
	objects   []Info
	below     []*folder
	err       error
}

// walk lists the directory dirPath, whose key is dirKey, until yield wants no more.
func walk(ctx context.Context, dirPath, dirKey string, opts ListOptions, yield func(Info, error) bool) error {
	entries, err := readDir(dirPath)
	if err != nil {
		return err
	}
	top, more := &folder{path: dirPath, key: dirKey}, true
	err = top.sortOut(ctx, entries, opts, func(info Info) bool {
		more = yield(info, nil)
		return more
	})
	// The folders are read on all cores, few at first, since the caller may want only one object.
	const mostAtOnce = 256
	for waiting, atOnce := top.below, 1; err == nil && more && len(waiting) > 0; atOnce = min(2*atOnce, mostAtOnce) {
		rest := max(len(waiting)-atOnce, 0)
		next := slices.Clone(waiting[rest:])
		clear(waiting[rest:])
		waiting = waiting[:rest]
		readFolders(ctx, next, opts)
		for _, f := range next {
			for _, info := range f.objects {
				if err := ctx.Err(); err != nil || !yield(info, nil) {
					return err
				}
			}
			if f.err != nil && !isMissing(f.err) { // it may have been deleted since its name was read
				return f.err
			}
			waiting = append(waiting, f.below...)
		}
	}
	return err
}

func readFolders(ctx context.Context, folders []*folder, opts ListOptions) {
	var taken atomic.Int64
	var readers sync.WaitGroup
	for range min(len(folders), runtime.GOMAXPROCS(0)) {
		readers.Go(func() {
			for i := taken.Add(1) - 1; i < int64(len(folders)); i = taken.Add(1) - 1 {
				folders[i].read(ctx, opts)
			}
		})
	}
	readers.Wait()
}

func (f *folder) read(ctx context.Context, opts ListOptions) {
	var entries []fs.DirEntry
	if entries, f.err = os.ReadDir(f.path); f.err == nil {
		f.err = f.sortOut(ctx, entries, opts, func(info Info) bool {
			f.objects = append(f.objects, info)
			return true
		})
	}
}

// sortOut passes the wanted objects among the folder's entries to keep, while that returns true, and notes the
// folders to descend into. It looks at the name first, so that the old entries of a long log cost no stat each.
func (f *folder) sortOut(ctx context.Context, entries []fs.DirEntry, opts ListOptions, keep func(Info) bool) error {
	prefix := f.key
	if prefix != "" {
		prefix += "/"
	}
	for _, entry := range entries {
		descends := entry.IsDir() && !opts.Shallow
		if !descends && prefix+entry.Name() <= opts.After {
			continue
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		entryPath, key := filepath.Join(f.path, entry.Name()), path.Join(f.key, entry.Name())
		if descends {
			if key != opts.Skip {
				f.below = append(f.below, &folder{path: entryPath, key: key})
			}
			continue
		}
		switch info, err := describe(entryPath, key, opts.Shallow); {
		case isMissing(err): // it has been deleted since its name was read
		case err != nil || !keep(info):
			return err
		}
	}
	return nil
}

// readDir does not sort the entries, of which a log may have very many.
func readDir(dirPath string) ([]fs.DirEntry, error) {
	// With the final dot, a file or a pipe fails as ENOTDIR.
	dir, err := os.Open(dirPath + string(filepath.Separator) + ".")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.ReadDir(-1)
}

func describe(entryPath, key string, shallow bool) (Info, error) {
	stat, err := os.Lstat(entryPath)
	if err != nil {
		return Info{}, err
	}
	if stat.Mode()&fs.ModeSymlink != 0 {
		if target, err := os.Stat(entryPath); err == nil && (shallow || !target.IsDir()) {
			stat = target
		}
	}
	if stat.IsDir() {
		return Info{Key: key, ModTime: stat.ModTime(), IsDir: true}, nil
	}
	return fileInfo(key, stat), nil
}

package source

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/internal/data/blocking"
	"github.com/skeplake/skep/internal/data/column"
)

// disk is the file system. It is not read through the local store, which knows no pipes and follows no links.
type disk struct{}

func (disk) name(key string) string { return filepath.FromSlash(key) }

func (disk) stat(_ context.Context, key string) (entry, error) {
	info, err := os.Stat(key)
	switch {
	case errors.Is(err, syscall.ENOTDIR), err != nil && strings.ContainsAny(key, "*?"): // invalid names on Windows
		return entry{}, fs.ErrNotExist
	case err != nil:
		return entry{}, err
	case info.Mode().IsRegular():
		return entry{key: key, size: info.Size(), file: info}, nil
	}
	return entry{key: key, size: -1, isDir: info.IsDir()}, nil
}

func (d disk) list(ctx context.Context, dir string) ([]entry, error) {
	children, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	entries := make([]entry, len(children))
	const atOnce = 64 // for each task
	tasks := (len(children) + atOnce - 1) / atOnce
	statSome := func(ctx context.Context, task int) error {
		for i := task * atOnce; i < min((task+1)*atOnce, len(children)); i++ {
			entries[i] = d.statChild(ctx, dir, children[i])
		}
		return ctx.Err()
	}
	if tasks <= 1 {
		return entries, statSome(ctx, 0)
	}
	return entries, column.Each(ctx, tasks, runtime.GOMAXPROCS(0), statSome)
}

func (d disk) statChild(ctx context.Context, dir string, child fs.DirEntry) entry {
	key := path.Join(dir, child.Name())
	e, err := d.stat(ctx, key)
	if err != nil {
		return entry{key: key} // a broken link is reported if it is opened
	}
	e.isNoLink = child.Type().IsRegular()
	return e
}

func (disk) open(ctx context.Context, e entry) (blobstore.Object, error) {
	if e.size < 0 {
		return openPipe(ctx, e.key)
	}
	// Without O_NONBLOCK, a FIFO that has taken the file's place would block the open.
	file, err := os.OpenFile(e.key, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	object := unchanged{file: file, listed: e.file}
	if err := object.check(); err != nil {
		file.Close()
		return nil, err
	}
	return object, nil
}

// openPipe is [os.Open] until ctx ends. Opening a FIFO waits for its writer, and cannot be interrupted.
func openPipe(ctx context.Context, name string) (blobstore.Object, error) {
	return blocking.Call(ctx, func() (*os.File, error) { return os.Open(name) }, func(file *os.File) { file.Close() })
}

// unchanged reads a regular file for as long as it is the version that was listed.
type unchanged struct {
	file   *os.File
	listed fs.FileInfo
}

// ReadAt checks after it reads: a write moves the modification time before it changes a byte.
func (u unchanged) ReadAt(p []byte, offset int64) (int, error) {
	n, err := u.file.ReadAt(p, offset)
	if changed := u.check(); changed != nil {
		return 0, changed
	}
	return n, err
}

func (u unchanged) Close() error { return u.file.Close() }

func (u unchanged) check() error {
	now, err := u.file.Stat()
	if err != nil {
		return err
	}
	if !os.SameFile(now, u.listed) || now.Size() != u.listed.Size() || !now.ModTime().Equal(u.listed.ModTime()) {
		return blobstore.ErrChanged
	}
	return nil
}

package table

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/internal/format/parquet/decode"
	"github.com/skeplake/skep/manifest"
)

// missingError says that a file which the log names is gone.
type missingError struct{ what string }

func (e *missingError) Error() string {
	return fmt.Sprintf("%s is missing, perhaps deleted by VACUUM: %v", e.what, fs.ErrNotExist)
}

func (e *missingError) Unwrap() error { return fs.ErrNotExist }

// inFile names a data file in an error of reading it, if there is one.
func (t *Table) inFile(ctx context.Context, file *manifest.File, err error) error {
	_, isOfVector := errors.AsType[*missingError](err)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !isOfVector && !file.IsListed():
		return &missingError{t.locate(file)}
	case err != nil && ctx.Err() == nil:
		return fmt.Errorf("%s: %w", t.locate(file), err)
	}
	return err
}

// withParquet opens a data file for use, and names it in any error. The file has its deleted rows too.
func (t *Table) withParquet(ctx context.Context, file *manifest.File, use func(*decode.File) error) error {
	return t.withParquetFrom(ctx, file, decode.Open, use)
}

// withFooter is withParquet for a use that seldom reads rows.
func (t *Table) withFooter(ctx context.Context, file *manifest.File, use func(*decode.File) error) error {
	if !blobstore.IsLocal(t.store) { // where a second request would cost more than the bytes
		return t.withParquet(ctx, file, use)
	}
	return t.withParquetFrom(ctx, file, decode.OpenForFooter, use)
}

func (t *Table) withParquetFrom(
	ctx context.Context, file *manifest.File, open func(io.ReaderAt, int64) (*decode.File, error), use func(*decode.File) error,
) (err error) {
	defer func() { err = t.inFile(ctx, file, err) }()
	object, err := t.open(ctx, file)
	if err != nil {
		return err
	}
	defer object.Close()
	parquet, err := open(object, file.Size)
	if err != nil {
		return err
	}
	if blobstore.IsLocal(t.store) && !manifest.IsOutside(file.Path) {
		parquet.MarkLocal()
	}
	if !file.IsListed() { // a logged file reads as it does in Delta's other readers
		parquet.IgnoreHive()
	}
	if logged, known := file.StoredRows(); known && logged != parquet.Rows() {
		return fmt.Errorf("it has %d rows, and the log says %d", parquet.Rows(), logged)
	}
	return use(parquet)
}

// open reads a data file. One in an adopted directory is read as it was listed, since anyone may rewrite it.
func (t *Table) open(ctx context.Context, file *manifest.File) (blobstore.Object, error) {
	if file.IsListed() {
		return t.store.OpenUnchanged(ctx, blobstore.Info{Key: file.Path, Size: file.Size, ModTime: time.UnixMilli(file.ModTime), Tag: file.Tag})
	}
	return t.openPath(ctx, file.Path)
}

// openPath reads one of the [manifest.File.Paths].
func (t *Table) openPath(ctx context.Context, path string) (blobstore.Object, error) {
	store, key, err := t.storeOf(ctx, path)
	if err != nil {
		return nil, err
	}
	return store.Open(ctx, key)
}

func (t *Table) locate(file *manifest.File) string { return t.locatePath(file.Path) }

func (t *Table) locatePath(path string) string {
	if manifest.IsOutside(path) {
		return path
	}
	return blobstore.Join(t.Location(), path)
}

func (t *Table) storeOf(ctx context.Context, path string) (blobstore.Store, string, error) {
	if !manifest.IsOutside(path) {
		return t.store, path, nil
	}
	dir, name := blobstore.Split(path)
	store, err := blobstore.Open(ctx, dir)
	if err == nil && blobstore.IsLocal(store) && !blobstore.IsLocal(t.store) {
		return nil, "", fmt.Errorf("a table in a bucket cannot have a local file: %w", fs.ErrPermission)
	}
	return store, name, err
}

// checkInside refuses a file that the log names outside the table's directory, by its path or through a link.
// Upkeep must not copy such a file in: whoever wrote the log may not be allowed to read it.
func (t *Table) checkInside(file *manifest.File) error {
	for _, path := range file.Paths() {
		if !t.contains(path) {
			return fmt.Errorf("%s lies outside the table, and upkeep copies only the table's own files; "+
				"to take its rows in, use INSERT OVERWRITE … SELECT", t.locatePath(path))
		}
	}
	return nil
}

func (t *Table) contains(path string) bool {
	inside := !manifest.IsOutside(path)
	if inside && blobstore.IsLocal(t.store) && t.mayLeadElsewhere(path) {
		root, rootErr := filepath.EvalSymlinks(t.Location())
		if target, err := filepath.EvalSymlinks(t.locatePath(path)); rootErr == nil && err == nil { // else reading it fails
			below, err := filepath.Rel(root, target)
			inside = err == nil && filepath.IsLocal(below)
		}
	}
	return inside
}

// mayLeadElsewhere reports whether a local path is more than plain folders and a file, which is quicker to find out than where it leads.
func (t *Table) mayLeadElsewhere(path string) bool {
	if path = filepath.FromSlash(path); !filepath.IsLocal(path) || path != filepath.Clean(path) {
		return true
	}
	for ; path != "."; path = filepath.Dir(path) {
		if info, err := os.Lstat(filepath.Join(t.Location(), path)); err != nil || info.Mode().Type()&^fs.ModeDir != 0 {
			return true
		}
	}
	return false
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/partition"
	"github.com/skeplake/skep/internal/format/parquet/decode"
)

// digest stands for a set of rows in any order: it adds up a hash of each row,
// which takes in every value and its column's name.
type digest struct{ rows, sum uint64 }

func (d digest) String() string { return fmt.Sprintf("%d rows with digest %016x", d.rows, d.sum) }

func (d *digest) add(other digest) { d.rows, d.sum = d.rows+other.rows, d.sum+other.sum }

// digestBatch hashes the columns named in keys as text, which is how directories
// hold them. dir is the sum of such hashes for keys that the batch lacks.
func digestBatch(rec arrow.Record, keys []string, dir uint64) digest {
	hashes := make([]uint64, rec.NumRows())
	for col, arr := range rec.Columns() {
		name, value := rec.ColumnName(col), valueBytes(arr)
		if slices.Contains(keys, name) {
			value = func(row int) []byte { return []byte(column.KeyText(arr, row)) }
		}
		seed := xxh3.HashString(name)
		for row := range hashes {
			if arr.IsValid(row) {
				hashes[row] += xxh3.HashSeed(value(row), seed)
			}
		}
	}
	d := digest{rows: uint64(len(hashes))}
	for _, hash := range hashes {
		d.sum += xxh3.Hash(column.Reinterpret[byte]([]uint64{hash + dir}))
	}
	return d
}

// valueBytes widens 32-bit integers, since a writer that reads CSV may choose either width.
// A nested value counts as its text, but differs from a string with that text.
func valueBytes(arr arrow.Array) func(row int) []byte {
	scratch, width := make([]int64, 1), column.Width(arr.DataType())
	switch arr := arr.(type) {
	case *array.Int32:
		return func(row int) []byte {
			scratch[0] = int64(arr.Value(row))
			return column.Reinterpret[byte](scratch)
		}
	case *array.Boolean:
		return func(row int) []byte { return column.AppendText(column.Reinterpret[byte](scratch)[:0], arr, row) }
	case *array.String:
		return column.StringsOf(arr).At
	case *array.List, *array.Map, *array.Struct:
		text := []byte{0xff} // no string starts so
		return func(row int) []byte {
			text = column.AppendText(text[:1], arr, row)
			return text
		}
	}
	data := arr.Data().Buffers()[1].Bytes()[arr.Data().Offset()*width:]
	return func(row int) []byte { return data[row*width:][:width] }
}

// digestInput takes the digest of an Arrow file, on all cores.
func digestInput(path string, keys []string) (total digest, err error) {
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	err = eachBatch(path, func(rec arrow.Record) {
		group.Go(func() error {
			defer rec.Release()
			d := digestBatch(rec, keys, 0)
			mu.Lock()
			defer mu.Unlock()
			total.add(d)
			return nil
		})
	})
	err = errors.Join(err, group.Wait())
	return total, err
}

// eachBatch reads with Arrow's own reader, so the expected rows owe nothing to skep. The batches belong to take.
func eachBatch(path string, take func(arrow.Record)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	reader, err := ipc.NewFileReader(file)
	if err != nil {
		return err
	}
	for i := range reader.NumRecords() {
		rec, err := reader.RecordAt(i)
		if err != nil {
			return err
		}
		take(rec)
	}
	return nil
}

// dataFiles lists the Parquet files of a warehouse's table.
func dataFiles(ctx context.Context, warehouse string) (store blobstore.Store, files []blobstore.Info, err error) {
	if store, err = blobstore.Open(ctx, blobstore.Join(warehouse, tableName)); err != nil {
		return nil, nil, err
	}
	for info, err := range store.List(ctx, "", blobstore.ListOptions{}) {
		if err != nil {
			return nil, nil, err
		}
		if strings.HasSuffix(info.Key, ".parquet") && !strings.HasPrefix(info.Key, "_") {
			files = append(files, info)
		}
	}
	return store, files, nil
}

func countDirectories(files []blobstore.Info) int {
	dirs := map[string]bool{}
	for _, f := range files {
		dirs[path.Dir(f.Key)] = true
	}
	return len(dirs)
}

func digestOutput(ctx context.Context, store blobstore.Store, files []blobstore.Info) (total digest, err error) {
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, info := range files {
		group.Go(func() error {
			d, err := digestFile(ctx, store, info)
			mu.Lock()
			defer mu.Unlock()
			total.add(d)
			if err != nil {
				return fmt.Errorf("%s: %w", info.Key, err)
			}
			return nil
		})
	}
	err = group.Wait()
	return total, err
}

func digestFile(ctx context.Context, store blobstore.Store, info blobstore.Info) (d digest, err error) {
	var dir uint64
	var keys []string
	for segment := range strings.SplitSeq(path.Dir(info.Key), "/") {
		if name, value, isKey := strings.Cut(segment, "="); isKey {
			dir += xxh3.HashStringSeed(partition.Unescape(value), xxh3.HashString(name))
			keys = append(keys, name)
		}
	}
	object, err := store.Open(ctx, info.Key)
	if err != nil {
		return d, err
	}
	defer object.Close()
	file, err := decode.Open(object, info.Size)
	if err != nil {
		return d, err
	}
	schema, err := file.Schema()
	if err == nil && slices.ContainsFunc(keys, schema.HasField) { // the file has its keys too
		dir = 0
	}
	for group := 0; group < file.RowGroups() && err == nil; group++ {
		err = file.ReadGroup(ctx, group, schema, func(rec arrow.Record) error {
			defer rec.Release()
			d.add(digestBatch(rec, keys, dir))
			return nil
		})
	}
	return d, err
}

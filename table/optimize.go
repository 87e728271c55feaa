package table

import (
	"context"
	"slices"

	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/manifest"
)

// OptimizeOptions adjusts [Table.Optimize].
type OptimizeOptions struct {
	// Partitions, if not nil, accepts the partitions to work on.
	Partitions func(Key) bool
	// Full rewrites every file by the table's present properties, whatever its size.
	Full bool
	// Memory, Compression, V1Encodings and V2Encodings are as in [WriteOptions].
	Memory                   int64
	Compression              string
	V1Encodings, V2Encodings bool
}

// Optimize merges each partition's small files, and rewrites those with deletion vectors without their deleted rows,
// in one commit that changes no row. Appends go on beside it; a change to the rows of the same files conflicts with it.
func (t *Table) Optimize(ctx context.Context, opts OptimizeOptions) (Result, error) {
	return t.optimize(ctx, opts, func(tx *Tx, files []*manifest.File) ([]*manifest.File, error) {
		return tx.filesToMerge(files, opts.Full)
	})
}

// optimize merges the files that choose picks among those of each partition.
func (t *Table) optimize(
	ctx context.Context, opts OptimizeOptions, choose func(*Tx, []*manifest.File) ([]*manifest.File, error),
) (Result, error) {
	write := WriteOptions{Memory: opts.Memory, Compression: opts.Compression, V1Encodings: opts.V1Encodings, V2Encodings: opts.V2Encodings}
	write.encodesAll = opts.Full
	if err := write.check(); err != nil {
		return Result{}, err
	}
	ctx, _ = memory.Ensure(ctx, opts.Memory)
	tx, err := t.Begin(ctx)
	if err != nil {
		return Result{}, err
	}
	defer tx.Abort()
	tx.change.Operation, tx.change.Rearranges = "OPTIMIZE", true

	from := *tx.base
	from.layout = tx.layout.clustered()
	tx.layout = from.layout

	var merging [][]*manifest.File
	for _, p := range tx.base.state.Partitions(opts.Partitions) {
		files, err := choose(tx, p.Files)
		if err != nil {
			return Result{}, err
		}
		merging = append(merging, files)
	}
	if err := tx.rewrite(ctx, &from, merging, write, nil); err != nil {
		return Result{}, err
	}
	return tx.Commit(ctx)
}

// filesToMerge picks among the files of one partition: all, or else those that have a deletion vector
// and those under half the target size. A small file is not rewritten alone, nor one that another engine has clustered.
func (tx *Tx) filesToMerge(files []*manifest.File, all bool) ([]*manifest.File, error) {
	if all {
		return files, nil
	}
	target := tx.layout.writerOptions(WriteOptions{}).TargetFileSize
	picked := slices.DeleteFunc(slices.Clone(files), func(file *manifest.File) bool {
		isSmall := len(files) > 1 && file.Size < target/2 && file.ClusteringProvider == ""
		return !isSmall && file.DeletionVector == nil || tx.table.checkInside(file) != nil
	})
	if len(picked) == 1 && picked[0].DeletionVector == nil {
		return nil, nil
	}
	return picked, nil
}

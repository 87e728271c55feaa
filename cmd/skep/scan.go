package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/spf13/cobra"

	"github.com/skeplake/skep/cmd/skep/internal/render"
	"github.com/skeplake/skep/internal/warehouse"
	"github.com/skeplake/skep/table"
)

type scanFlags struct {
	version *int64 // nil: the newest
	columns []string
	files   string
}

func (a *app) scanCommand() *cobra.Command {
	var f scanFlags
	var version int64
	cmd := &cobra.Command{
		Use:   "scan TABLE",
		Short: "Write a table's rows to standard output as an Arrow stream",
		Long: `Write a table's rows to standard output as an Arrow IPC stream, partition keys included.
With --format they print as those of a query do.

Workers can share a table out by giving each the same --version and its own part of the list from skep files.`,
		Example: `  skep scan orders --columns order_id,shop > orders.arrows
  skep scan orders | skep -w s3://lake/warehouse load orders - --partition-by shop
  skep files orders | head -n 10 | skep scan orders --files - > sample.arrows`,
		Args:              takes("TABLE"),
		ValidArgsFunction: a.completeTable,
		RunE: func(cmd *cobra.Command, args []string) error {
			if a.format == "" && isTerminal(os.Stdout) {
				return usageError(cmd, "an Arrow stream is binary: redirect it, or see rows with --format table")
			}
			if cmd.Flags().Changed("version") {
				f.version = &version
			}
			return a.withTable(cmd.Context(), args[0], func(t *warehouse.Table) error { return a.scan(cmd.Context(), t, f) })
		},
	}
	cmd.Flags().Int64Var(&version, "version", 0, "read version `N` (default: the newest)")
	cmd.Flags().StringSliceVar(&f.columns, "columns", nil, "read only these `NAMES`, with commas between")
	cmd.Flags().StringVar(&f.files, "files", "", "read only the data files that `LIST` names, one a line; - is standard input")
	return cmd
}

func (a *app) scan(ctx context.Context, t *warehouse.Table, f scanFlags) (err error) {
	var snapshot *table.Snapshot
	if f.version != nil {
		snapshot, err = t.SnapshotAt(ctx, *f.version)
	} else {
		snapshot, err = t.AsOpened(ctx)
	}
	if err != nil {
		return err
	}
	opts := table.ScanOptions{Columns: f.columns}
	if f.files != "" {
		if opts.Files, err = listedFiles(ctx, f.files, snapshot); err != nil {
			return err
		}
	}
	rows, err := snapshot.Scan(ctx, opts)
	if err != nil {
		return err
	}
	defer rows.Release()
	if a.format != "" {
		_, err = render.Rows(a.stdout, rows, a.console().rowOptions)
		return err
	}
	return writeStream(a.stdout, rows)
}

// listedFiles returns a filter for the files named in a list, all of which must be in the snapshot.
func listedFiles(ctx context.Context, path string, snapshot *table.Snapshot) (func(table.File) bool, error) {
	list, name, err := openInput(ctx, path)
	if err != nil {
		return nil, err
	}
	defer list.Close()
	listed := map[string]bool{}
	lines := bufio.NewScanner(list)
	for lines.Scan() {
		listed[lines.Text()] = true
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	delete(listed, "")
	unknown := maps.Clone(listed)
	for _, file := range snapshot.Files() {
		delete(unknown, file.Location)
	}
	if len(unknown) > 0 {
		return nil, fmt.Errorf("%s: %s is not a data file of version %d", name, slices.Min(slices.Collect(maps.Keys(unknown))), snapshot.Version())
	}
	return func(file table.File) bool { return listed[file.Location] }, nil
}

// streamDepth is the most levels that Arrow's libraries put into a stream.
const streamDepth = 64

// depthOf counts the levels of a type as they do: a value is one, and a map adds two.
func depthOf(dt arrow.DataType) (depth int) {
	if nested, ok := dt.(arrow.NestedType); ok {
		for _, field := range nested.Fields() {
			depth = max(depth, depthOf(field.Type))
		}
	}
	return depth + 1
}

func writeStream(out io.Writer, rows array.RecordReader) error {
	for _, field := range rows.Schema().Fields() {
		if depthOf(field.Type) > streamDepth {
			return fmt.Errorf("column %s is deeper than the %d levels of an Arrow stream; leave it out with --columns, or read it with SELECT",
				field.Name, streamDepth)
		}
	}
	stream := ipc.NewWriter(out, ipc.WithSchema(rows.Schema()))
	for rows.Next() {
		if err := stream.Write(rows.Record()); err != nil {
			return err
		}
	}
	if err := rows.Err(); err != nil {
		// Readers take a stream that stops between batches for a whole one, so stop inside one.
		_, _ = io.WriteString(out, "\xff\xff\xff\xff\x08\x00\x00\x00\x00")
		return err
	}
	return stream.Close()
}

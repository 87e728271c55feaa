package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/skeplake/skep/internal/load"
	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/internal/warehouse"
	"github.com/skeplake/skep/table"
)

type loadFlags struct {
	options     load.Options
	replace     replaceFlags
	stage       bool
	txn, memory string
	properties  []string

	replaceWhere, deleteWhen []string
}

func (a *app) loadCommand() *cobra.Command {
	var f loadFlags
	cmd := &cobra.Command{
		Use:   "load TABLE FILE...",
		Short: "Load files into a table, in one commit",
		Long: `Load CSV, TSV, JSON, Parquet or Arrow files into a table, in one commit. The table is created if it is absent.

FILE is a file, folder, glob or URL, plain or compressed with gzip, zstd or bzip2; - is standard input.`,
		Example: `  skep load orders orders.csv --partition-by shop
  skep load events 'logs/*.jsonl.gz' --partition-by 'day=to_date(seen_at)'
  skep load orders landing/ --incremental
  skep load orders corrected.parquet --overwrite --partition shop=north --dry-run
  skep load customers changes.jsonl --upsert id --latest-by updated_at
  export-orders | skep load orders - --txn nightly:42`,
		Args:              takes("TABLE", "FILE..."),
		ValidArgsFunction: a.completeTable,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.resolve(cmd.Flags()); err != nil {
				return usageError(cmd, "%v", err)
			}
			err := a.runLoad(cmd.Context(), args[0], args[1:], f)
			if _, ok := errors.AsType[*table.TooManyPartitionsError](err); ok {
				return fmt.Errorf("%w; choose a coarser key, or raise --max-partitions", err)
			}
			if _, ok := errors.AsType[*table.StaleTxnError](err); ok {
				return fmt.Errorf("%w; for a backfill, use another name than that APP, or leave --txn out", err)
			}
			return err
		},
	}
	addFlagGroups(cmd,
		flagGroup{"Which files", f.addFileFlags},
		flagGroup{"Reading", f.addReadFlags},
		flagGroup{"Shaping, applied in this order", f.options.AddShapingFlags},
		flagGroup{"What is replaced", f.addReplaceFlags},
		flagGroup{"Changes by key", f.addUpsertFlags},
		flagGroup{"The table", f.addTableFlags},
		flagGroup{"The commit", f.addCommitFlags},
		flagGroup{"Writing", f.addWriteFlags},
	)
	completeFlag(cmd, "compression", "snappy", "zstd", "gzip", "none")
	completeReadFlags(cmd)
	return cmd
}

func (f *loadFlags) addFileFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&f.options.Incremental, "incremental", false, "load only the files that the table does not have")
}

func (f *loadFlags) addCommitFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.txn, "txn", "", "skip the load if `APP:VERSION` is already committed")
	flags.BoolVar(&f.stage, "stage", false, "write the files, commit nothing, and print a fragment for skep commit")
}

func (f *loadFlags) addWriteFlags(flags *pflag.FlagSet) {
	write := &f.options.Write
	flags.StringVar(&f.memory, "memory", "", "`SIZE` of the memory budget; rows past it spill to disk (default: 1GiB, or half of a container's limit)")
	flags.StringVar(&write.Compression, "compression", "", "`CODEC` of the data files: snappy, zstd, gzip or none (default: the table's)")
	flags.IntVar(&write.MaxPartitions, "max-partitions", 0, "refuse rows of more than `N` partitions (default: 100000)")
}

// resolve fills in the options that are not plain copies of a flag.
func (f *loadFlags) resolve(flags *pflag.FlagSet) (err error) {
	write := &f.options.Write
	for _, name := range []string{"overwrite", "overwrite-all", "allow-empty", "allow-shrink", "incremental", "txn", "add-columns", "widen", "dry-run"} {
		if f.stage && flags.Changed(name) {
			return fmt.Errorf("--stage commits nothing, so --%s has no meaning with it", name)
		}
	}
	if err := cmp.Or(f.resolveReplacing(flags), f.resolveRowChanges(flags)); err != nil {
		return err
	}
	if err := f.resolveRejects(flags); err != nil {
		return err
	}
	if flags.Changed("max-partitions") && write.MaxPartitions < 1 {
		return fmt.Errorf("--max-partitions must be at least 1, not %d", write.MaxPartitions)
	}
	if flags.Changed("txn") {
		if write.Txn, err = parseTxn(f.txn); err != nil {
			return err
		}
	}
	write.Memory = memory.Default()
	if flags.Changed("memory") {
		if write.Memory, err = parseMemory(f.memory); err != nil {
			return err
		}
	}
	f.options.Properties, err = parsePairs("--property", f.properties)
	return err
}

func parseTxn(text string) (table.Txn, error) {
	colon := strings.LastIndexByte(text, ':')
	version, err := strconv.ParseInt(text[colon+1:], 10, 64)
	if colon < 1 || err != nil || version < 0 {
		return table.Txn{}, fmt.Errorf("--txn takes APP:VERSION, such as nightly:42, not %q", text)
	}
	return table.Txn{AppID: text[:colon], Version: version, Exact: true}, nil
}

func (a *app) runLoad(ctx context.Context, tableName string, paths []string, f loadFlags) error {
	out := a.console()
	opts := f.options
	opts.Stdin = cancellable(ctx, os.Stdin)
	opts.Progress = out.progress.SetInput
	opts.Write.Progress = out.trackRows
	limitMemory(opts.Write.Memory)

	out.progress.Start()
	defer out.progress.Stop()
	return a.withWarehouse(ctx, tableName, func(w *warehouse.Warehouse, name warehouse.Name) error {
		if f.stage {
			fragment, result, err := load.Stage(ctx, w, name, paths, opts)
			if err != nil {
				return err
			}
			out.progress.Stop()
			for _, note := range result.Notes {
				out.note(note)
			}
			return json.NewEncoder(a.stdout).Encode(fragment)
		}
		result, err := load.Run(ctx, w, name, paths, opts)
		if err != nil {
			return err
		}
		return out.reportWrite(tableName, result)
	})
}

package table

import (
	"context"
	"io"
	"runtime"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/deletionvector"
	"github.com/skeplake/skep/internal/format/hivetext"
	"github.com/skeplake/skep/internal/format/parquet/decode"
	"github.com/skeplake/skep/internal/lang/expr"
	"github.com/skeplake/skep/manifest"
)

// ScanOptions narrows a scan. The zero value reads everything.
type ScanOptions struct {
	// Columns names the columns to read, in the order wanted. Nil means all; an empty
	// slice gives batches that only count rows. It may include [FileColumn] and [PositionColumn].
	//
	// Paths such as "buyer.id" and "buyer.address.city" read only those fields of a struct. Together they give
	// one column, buyer, in the place of the first, whose fields are in the table's order. A path may lead
	// through an array, as "items.element.price" does, or through a map, as "stock.value.count" does.
	Columns []string
	// Where picks the rows. Files and row groups whose statistics rule it out are not read.
	Where Predicate
	// Condition, if not empty, is one in SQL that the rows must meet too, such as "price > 10 AND year(day) = 2026".
	// It skips partitions, files and row groups as a WHERE does.
	Condition string
	// Partitions, if not nil, accepts the partitions to read.
	Partitions func(Key) bool
	// Files, if not nil, accepts the files to read, so that workers can share a scan.
	Files func(File) bool
	// Lenient reads bad fields in an adopted directory of text as NULL, as Hive does.
	Lenient bool
}

// A scan gives these two columns if they are named. No column of a table can have such a name.
const (
	// FileColumn is the [File.Path] of each row's file.
	FileColumn = "(file)"
	// PositionColumn is the number of each row in its file, from 0.
	PositionColumn = "(position)"
)

// Scan streams rows on all cores, partition by partition and oldest first. Check
// the reader's Err when Next returns false, and release it.
func (s *Snapshot) Scan(ctx context.Context, opts ScanOptions) (array.RecordReader, error) {
	return s.scan(ctx, s.state.Partitions(opts.Partitions), opts)
}

// scan reads some partitions that have the snapshot's columns.
func (s *Snapshot) scan(ctx context.Context, partitions []manifest.Partition, opts ScanOptions) (array.RecordReader, error) {
	condition, err := s.layout.parseScanCondition(opts.Condition)
	if err != nil {
		return nil, err
	}
	files, bound, err := s.layout.selectFiles(condition.prune(partitions), And(opts.Where, condition.hint))
	if err != nil {
		return nil, err
	}
	if opts.Files != nil {
		files = slices.DeleteFunc(files, func(file *manifest.File) bool { return !opts.Files(s.describe(file)) })
	}
	sc, err := s.newScanMeeting(opts, condition)
	if err != nil {
		return nil, err
	}
	sc.pruneBy(bound)
	// An earlier version's files may have been vacuumed, and reading it has to say so.
	sc.countFromLog = s.isNewest
	return sc.stream(ctx, sc.mergeCounted(files)), nil
}

// scan reads some columns from any file of a snapshot. It reads the stored columns that it needs,
// tests the rows, and picks the wanted columns among those and the keys.
type scan struct {
	*Snapshot
	schema *arrow.Schema // of the result
	stored *arrow.Schema // what to read from a file
	whole  *arrow.Schema // stored, and then the keys
	// sources has the index in whole of each column of the result. The file and the position follow its last.
	sources []int
	filters []expr.Expr // over whole; a row must meet them all

	where        Predicate     // bound; it rules out row groups
	tested       []types.Field // the data columns in where
	countFromLog bool          // a file is not opened just to count its rows
	// inspect, if not nil, sees each Parquet file before it is read, and may refuse it.
	inspect func(*decode.File) error
	// only, if not nil, narrows the rows of each Parquet file.
	only rowChooser

	lenient bool
	format  hivetext.Format
}

// rowChooser returns the positions to read in a file that stores so many rows.
type rowChooser func(ctx context.Context, file *manifest.File, storedRows int64) (*deletionvector.Vector, error)

func (s *Snapshot) newScan(opts ScanOptions) (*scan, error) {
	condition, err := s.layout.parseScanCondition(opts.Condition)
	if err != nil {
		return nil, err
	}
	return s.newScanMeeting(opts, condition)
}

// newScanMeeting takes opts.Condition parsed.
func (s *Snapshot) newScanMeeting(opts ScanOptions, condition scanCondition) (_ *scan, err error) {
	l, sc := s.layout, &scan{Snapshot: s, lenient: opts.Lenient}
	if opts.Columns == nil {
		opts.Columns = column.Names(l.schema)
	}
	if s.isText {
		if sc.format, err = hivetext.FormatOf(l.properties); err != nil {
			return nil, err
		}
	}
	needed := slices.Concat(opts.Columns, condition.names)
	if opts.Where.NeedsRowTest() {
		needed = slices.Concat(needed, opts.Where.Columns())
	}
	stored := l.columns[:l.dataColumns()]
	if !s.isText { // which goes by position, and so is read whole
		stored = l.fieldSet(needed).pick(stored)
	}
	whole := slices.Concat(stored, l.spec)
	sc.stored, sc.whole = column.ArrowSchema(stored), l.publicSchema(whole)
	if opts.Where.NeedsRowTest() {
		filter, _, err := expr.BindPredicate(opts.Where, sc.whole, len(l.spec))
		if err != nil {
			return nil, err
		}
		sc.filters = append(sc.filters, filter)
	}
	if condition.parsed != nil {
		filter, err := condition.over(l, whole)
		if err != nil {
			return nil, err
		}
		sc.filters = append(sc.filters, filter)
	}
	return sc, sc.choose(opts.Columns, whole)
}

// pruneBy leaves out the row groups whose statistics rule a bound predicate out.
func (sc *scan) pruneBy(bound Predicate) {
	sc.where, sc.tested = bound, bound.Tested(sc.layout.columns[:sc.layout.dataColumns()])
}

// choose finds the columns of the result among those of sc.whole.
func (sc *scan) choose(names []string, whole []types.Field) error {
	whole = append(whole,
		types.Field{Name: FileColumn, Type: types.Of(types.String)},
		types.Field{Name: PositionColumn, Type: types.Of(types.BigInt)})
	indexes := make(map[string]int, len(whole))
	for i, col := range whole {
		indexes[strings.ToLower(col.Name)] = i
	}
	var wanted []types.Field
	set, inParts := sc.layout.fieldSet(names), map[string]bool{}
	for _, name := range names {
		path := sc.layout.findPath(name)
		if path != nil {
			name = path[0].Name
			inParts[name] = inParts[name] || len(path) > 1
		}
		i, found := indexes[strings.ToLower(name)]
		if !found {
			_, err := sc.layout.index(name)
			return err
		}
		if inParts[name] && slices.Contains(sc.sources, i) {
			continue
		}
		wanted, sc.sources = append(wanted, set[name].narrow(whole[i])), append(sc.sources, i)
	}
	sc.schema = sc.layout.publicSchema(wanted)
	return nil
}

// remoteReads is how many files a scan reads at once to hide a bucket's latency.
const remoteReads = 32

func (sc *scan) order() column.OrderedOptions {
	order := column.OrderedOptions{Batches: 2}
	if !blobstore.IsLocal(sc.table.store) {
		order.Tasks = max(remoteReads, runtime.GOMAXPROCS(0)+1)
	}
	return order
}

func (sc *scan) stream(ctx context.Context, files []*manifest.File) array.RecordReader {
	return sc.transform(ctx, files, sc.schema, nil)
}

// batchFunc borrows a batch, and returns another for a stream, or nil for none.
type batchFunc func(arrow.Record) (arrow.Record, error)

// transform is stream with each batch passed, on all cores, through a function that gives batches of some
// schema. funcFor, if not nil, returns that of each file, and is asked in their order.
func (sc *scan) transform(
	ctx context.Context, files []*manifest.File, schema *arrow.Schema, funcFor func(*manifest.File) (batchFunc, error),
) array.RecordReader {
	return column.Ordered(ctx, schema, sc.order(), func(context.Context) (column.Task, error) {
		if len(files) == 0 {
			return nil, io.EOF
		}
		file := files[0]
		files = files[1:]
		if funcFor == nil {
			return func(ctx context.Context, emit func(arrow.Record) error) error { return sc.read(ctx, file, emit) }, nil
		}
		f, err := funcFor(file)
		return func(ctx context.Context, emit func(arrow.Record) error) error {
			return sc.read(ctx, file, func(rec arrow.Record) error {
				defer rec.Release()
				result, err := f(rec)
				if result == nil || err != nil {
					return err
				}
				return emit(result)
			})
		}, err
	})
}

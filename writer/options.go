package writer

// Defaults for the zero [Options].
const (
	DefaultTargetFileSize = 512 << 20
	DefaultMaxPartitions  = 100_000
)

// Options configures a [Writer]. The zero value writes one unpartitioned file.
type Options struct {
	// PartitionBy names the columns that become directories, outermost first.
	PartitionBy []string
	// KeysInFiles stores those columns in the files as well, where they count as data columns.
	KeysInFiles bool
	// SortedBy is the order in which the caller promises to write each partition's rows. The writer only records it in
	// the files, for their readers: it neither sorts nor checks. A partition column has no effect here.
	SortedBy []SortColumn
	// Grouped says that each partition's rows come together. Its file is then finished when the next partition
	// begins, which takes less memory and time. Rows that break the promise go into another file.
	Grouped bool
	// Held says that the caller holds all the rows in memory anyway, and leaves that memory as it is until the write
	// has ended. Rows that need no sorting are then encoded from where they are, and count against no budget here.
	Held bool
	// Retains lets the writer retain a batch, and go on reading it after Write has returned. That keeps more cores
	// busy. A fault in the batch may then be reported by a later call.
	Retains bool
	// Memory is the budget, in bytes, for all that the write holds. Rows beyond it wait in SpillDir.
	// A write that is part of a larger operation of skep shares that one's budget instead.
	Memory int64
	// TargetFileSize is the size, in bytes, at which a partition goes on in a new file.
	TargetFileSize int64
	// MaxPartitions is the most partitions that the rows may touch.
	MaxPartitions int
	// Compression is "snappy" (the default), "zstd", "gzip" or "none".
	Compression string
	// V2Encodings allows Parquet's delta encodings. Files are smaller, but Spark 3 and fastparquet
	// read wrong values from them.
	V2Encodings bool
	// SpillDir is a local directory. The default is [os.TempDir].
	SpillDir string
	// Workers is the most cores to use. The default is all.
	Workers int
}

// SortColumn is one key of a sort order. It names a top-level column that is not nested.
type SortColumn struct {
	Name       string
	Descending bool
	// NullsFirst puts NULLs before the values, in either direction.
	NullsFirst bool
}

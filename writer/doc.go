// Package writer turns Arrow batches into one Parquet file per partition, whatever the order of
// the rows, within one memory budget. Rows keep their order within a partition. It knows no log:
// package table commits the files that it returns. A [Stream] writes one file to an [io.Writer] instead.
//
// # Types
//
// The writer converts nothing. A column has one of these Arrow types: null, boolean, int8, int16,
// int32, int64, float32, float64, decimal128, string, binary, date32, or a timestamp in microseconds
// that is in "UTC" or has no zone. Or it is a list, map or struct of such types, at any depth.
//
// # How rows move
//
// Batch, row group, chunk, page, leaf and level mean what they do in Arrow and Parquet. The source
// has these words of its own:
//
//   - A piece is some thousands of consecutive input rows. Several are sorted by partition at a time, on all cores.
//   - A block is a piece once it is sorted: a copy, or a view of a batch that needed no sorting and may be kept.
//   - A codebook numbers the text of a leaf, so that blocks can have codes in its place.
//   - A segment is one partition's rows in a block.
//   - A fragment is several segments of one partition, packed: as far as can be, already
//     encoded and compressed. It lies in memory or in the spill file.
//   - A sweep turns the segments of all partitions into fragments, and so frees the blocks.
//
// A partition that has a row group's worth of rows, or that the input seems to have left behind, is written to its file
// at once, if it is among those whose files may stay open. Once a sixth of the budget is waiting, smaller row groups
// go to a local disk too. All other rows wait for [Writer.Close]. Meanwhile they are swept into memory when
// the partitions have enough rows to fill pages, and into the spill file when the budget runs out.
package writer

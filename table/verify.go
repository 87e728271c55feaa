package table

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/format/parquet/decode"
	"github.com/skeplake/skep/manifest"
)

// filesAtOnce is how many files Verify and Convert check at once, if the budget allows.
const filesAtOnce = 16

// Report is what [Table.Verify] found. The table is sound if there are no Problems.
type Report struct {
	Version  int64 // -1 if the log does not load
	Files    int
	Rows     int64
	Problems []string
	// Notes say what is sound, yet may trouble other readers.
	Notes []string
}

// Verify checks that the log is whole, and that every live file has its recorded
// size and row count, and decodes with good page checksums.
func (t *Table) Verify(ctx context.Context) (Report, error) {
	report := Report{Version: -1}
	snapshot, err := t.Snapshot(ctx)
	if err != nil && !errors.Is(err, manifest.ErrDamaged) {
		return report, err
	}
	faults, checkErr := t.log.Check(ctx)
	if report.Problems = faults; checkErr != nil {
		return report, checkErr
	}
	if err != nil {
		if len(faults) == 0 {
			report.Problems = []string{err.Error()}
		}
		return report, nil
	}
	scan, err := snapshot.newScan(ScanOptions{Columns: snapshot.layout.dataNames()})
	if err != nil {
		return report, err
	}
	var deltaEncoded atomic.Int64
	scan.inspect = func(file *decode.File) error {
		if file.HasDeltaEncodings() {
			deltaEncoded.Add(1)
		}
		return nil
	}
	files := snapshot.files(nil)
	rows, problems := make([]int64, len(files)), make([]string, len(files))
	err = column.Each(ctx, len(files), filesAtOnce, func(ctx context.Context, i int) error {
		err := t.checkSize(ctx, files[i])
		if err == nil {
			err = scan.read(ctx, files[i], func(rec arrow.Record) error {
				rows[i] += rec.NumRows()
				rec.Release()
				return nil
			})
		}
		if err != nil {
			problems[i] = err.Error()
		}
		return nil
	})
	report.Version, report.Files = snapshot.Version(), len(files)
	for _, count := range rows {
		report.Rows += count
	}
	report.Problems = append(report.Problems, slices.DeleteFunc(problems, func(problem string) bool { return problem == "" })...)
	if count := deltaEncoded.Load(); count > 0 {
		report.Notes = append(report.Notes, snapshot.noteOnEncodings(count))
	}
	if err != nil {
		return report, err
	}
	strays, err := snapshot.Strays(ctx, nil)
	if len(strays) > 0 {
		report.Notes = append(report.Notes, fmt.Sprintf("files in the directory that are no part of the table: %d, such as %s",
			len(strays), strays[0].Path))
	}
	if errors.Is(err, ErrDamaged) { // it is among the problems
		return report, nil
	}
	return report, err
}

func (s *Snapshot) noteOnEncodings(files int64) string {
	note := fmt.Sprintf("%d files have", files)
	if files == 1 {
		note = "1 file has"
	}
	note += " Parquet's delta encodings, from which Spark 3.4 to 4.0.0 and fastparquet read wrong values; "
	switch {
	case s.Version() < 0:
		return note + "after CONVERT TO DELTA, OPTIMIZE … FULL rewrites them"
	case s.layout.writerOptions(WriteOptions{}).V2Encodings:
		return note + "the table asks for them with " + versionProperty
	default:
		return note + "OPTIMIZE … FULL rewrites them"
	}
}

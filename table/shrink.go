package table

import (
	"context"
	"fmt"

	"github.com/skeplake/skep/manifest"
)

// ShrinkError reports a partition that a transaction would leave with fewer rows than it has.
type ShrinkError struct {
	Partition             string // as SHOW PARTITIONS prints it; "" in an unpartitioned table
	RowsBefore, RowsAfter int64
}

func (e *ShrinkError) Error() string {
	subject := "the table"
	if e.Partition != "" {
		subject = "partition " + e.Partition
	}
	return fmt.Sprintf("%s would shrink from %d to %d rows", subject, e.RowsBefore, e.RowsAfter)
}

// RefuseShrink returns a [*ShrinkError] if a commit would leave a partition with fewer rows.
// Call it after an overwrite whose rows may have ended early with no error, as those of a pipe can.
func (tx *Tx) RefuseShrink(ctx context.Context) error {
	changes, err := tx.Changes()
	if err != nil {
		return err
	}
	for _, change := range changes {
		if !change.Replaced && !change.Dropped && !change.Edited {
			continue
		}
		if change.RowsBefore < 0 { // another writer left the count out of the log
			before, _ := tx.base.state.Partition(change.Key)
			if change.RowsBefore, err = tx.base.countRows(ctx, before.Files...); err != nil {
				return err
			}
		}
		if change.RowsAfter < change.RowsBefore {
			return &ShrinkError{Partition: change.Name, RowsBefore: change.RowsBefore, RowsAfter: change.RowsAfter}
		}
	}
	return nil
}

// countRows counts the rows of files, in their footers if the log does not say.
func (s *Snapshot) countRows(ctx context.Context, files ...*manifest.File) (count int64, err error) {
	if logged, known := manifest.CountRows(files); known {
		return logged, nil
	}
	scan, err := s.newScan(ScanOptions{Columns: []string{}})
	if err != nil {
		return 0, err
	}
	rows := scan.stream(ctx, files)
	defer rows.Release()
	for rows.Next() {
		count += rows.Record().NumRows()
	}
	return count, rows.Err()
}

package extsort

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/spill"
)

// spill moves the rows in memory to a new run.
func (s *Sorter) spill() error {
	if s.rows == 0 {
		return nil
	}
	merged, err := s.mergeHeld(s.schema)
	if err != nil {
		return err
	}
	defer s.account.Set(0)
	return s.writeRun(merged)
}

// writeRun takes over sorted rows. It cuts them into small blocks, because a merge holds one of every run.
func (s *Sorter) writeRun(rows array.RecordReader) error {
	defer rows.Release()
	run, blockBytes := spill.Run{File: s.file}, s.batchBytes()/4
	for rows.Next() {
		rec := rows.Record()
		if err := inParts(rec, column.Size(rec)/blockBytes+1, run.Append); err != nil {
			return err
		}
		s.noteSorted(rec, run)
	}
	s.runs = append(s.runs, run)
	return rows.Err()
}

// noteSorted sets the cutoff if rec has brought a run to the number of rows that is wanted.
func (s *Sorter) noteSorted(rec arrow.Record, run spill.Run) {
	if s.keepsAll() {
		return
	}
	if _, rows := run.Size(); rows == s.wanted {
		s.cutOffAfter(rec)
	}
}

// mergeAll streams the rows of all runs in order. If the budget cannot hold
// a block of each, it first merges neighbouring runs into longer ones.
func (s *Sorter) mergeAll() (array.RecordReader, error) {
	s.giveUpShare()
	for s.mergeable(s.runs) < len(s.runs) {
		if err := s.mergePass(); err != nil {
			return nil, err
		}
	}
	return s.mergeRuns(s.result, s.runs), nil
}

// giveUpShare ends the claim that was made for sorting, since reading runs needs little.
func (s *Sorter) giveUpShare() {
	s.account.Close()
	s.account = s.account.Budget().Account()
}

func (s *Sorter) mergePass() error {
	rest, old := s.runs, s.file
	defer old.Close()
	s.runs, s.file = nil, spill.NewFile(s.ctx, s.schema)
	for len(rest) > 0 {
		n := s.mergeable(rest)
		if err := s.writeRun(s.mergeRuns(s.schema, rest[:n])); err != nil {
			return err
		}
		rest = rest[n:]
	}
	return nil
}

// mergeable returns how many of the first runs can be merged at once. That is two at least.
func (s *Sorter) mergeable(runs []spill.Run) int {
	room := s.account.Budget().Limit() / 4
	for n, run := range runs {
		if room -= largestBlock(run); room < 0 && n >= 2 {
			return n
		}
	}
	return len(runs)
}

func largestBlock(run spill.Run) (size int64) {
	for _, block := range run.Blocks {
		size = max(size, block.Size)
	}
	return size
}

func (s *Sorter) mergeRuns(schema *arrow.Schema, runs []spill.Run) array.RecordReader {
	cursors, size := make([]*cursor, len(runs)), int64(0)
	for i, run := range runs {
		cursors[i] = &cursor{rest: run}
		size += largestBlock(run)
	}
	s.account.Set(size)
	return s.merge(schema, cursors, nil)
}

// spillUnread gives the sorter's memory to a later step that needs it, such as the writer of the sorted rows.
func (s *Sorter) spillUnread() error {
	unread := s.output
	s.output, s.inMemory = nil, false
	s.file = spill.NewFile(s.ctx, s.result) // none has been written to
	run := spill.Run{File: s.file}
	if err := run.AppendAll(unread); err != nil {
		return err
	}
	s.giveUpShare()
	s.output = run.Reader(s.ctx)
	return nil
}

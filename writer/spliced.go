package writer

import (
	"errors"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/format/parquet/splice"
)

// writeSpliced adds a row group that is encoded already, after the rows that its partition has had.
func (w *Writer) writeSpliced(group *splice.Group) error {
	s := w.output.schema
	if !w.grouped || !s.format.Matches(group.Format) {
		return errors.New("a copied row group does not fit the files that are being written")
	}
	if err := w.storeAll(); err != nil {
		return err
	}
	keys := make([]arrow.Array, len(s.keyIndexes))
	for i, index := range s.keyIndexes {
		keys[i] = group.Column(index)
	}
	id, err := w.directory.resolve(keys, 0)
	if err != nil {
		return err
	}
	w.partitions = w.directory.partitions
	if err := w.finishPassed(int(id)); err != nil {
		return err
	}
	p := w.partitions[id]
	if p.waiting.rows > 0 {
		if err := w.flush(p, false); err != nil {
			return err
		}
	}
	p.finished = false
	group.Retain()
	return w.output.submit(task{partition: p, to: toFile, spliced: group}, int(group.Footprint()), 1)
}

package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/conform"
	"github.com/skeplake/skep/manifest"
)

// CanSet reports whether [RowEdit.Set] can change some columns, which is so unless the change takes whole rows:
// in a table with deletion vectors, the change data feed, row tracking, constraints or generated columns,
// and for a partition column or one from which a key is derived.
func (s *Snapshot) CanSet(columns ...string) bool {
	l := s.layout
	for _, feature := range []manifest.Feature{manifest.DeletionVectors, manifest.ChangeDataFeed, manifest.RowTracking} {
		if feature.UsedBy(l.properties, l.stored) {
			return false
		}
	}
	return len(l.rules()) == 0 && !slices.ContainsFunc(columns, func(name string) bool {
		i, found := l.lookUp(name)
		return !found || i >= l.dataColumns() || l.derivesFrom([]arrow.Field{l.schema.Field(i)})
	})
}

// Set gives the stored rows that a batch names the values in its other columns, and leaves their other values
// as they are, so that nobody has to read them. It fails unless [Snapshot.CanSet] accepts those columns.
func (e *RowEdit) Set(rows arrow.Record) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	runs, err := e.marks.named(rows)
	if err != nil {
		return err
	}
	return e.set(runs, rows)
}

func (e *RowEdit) canSet(names []string) bool {
	return len(names) > 0 && e.patches != nil && e.feed == nil && e.view.CanSet(names...)
}

// set is Set for stored rows that are named apart from their new values.
func (e *RowEdit) set(runs []namedRows, rows arrow.Record) error {
	s, err := e.setterFor(rows.Schema())
	if err != nil {
		return err
	}
	conformed, err := s.Batch(rows, 0)
	if err != nil {
		return asValueError(err)
	}
	defer conformed.Release()
	e.counts.RowsUpdated += rows.NumRows()
	e.report(conformed)
	return e.patches.add(runs, s.columns, conformed.Columns())
}

// setter fits the batches of one schema to some data columns.
type setter struct {
	*conform.Conformer
	columns []int
}

func (e *RowEdit) setterFor(schema *arrow.Schema) (s setter, err error) {
	for _, known := range e.setters {
		if known.Given().Equal(schema) {
			return known, nil
		}
	}
	names := slices.DeleteFunc(column.Names(schema), isPlaceColumn)
	var targets []conform.Column
	for _, name := range names {
		i, err := e.view.layout.index(name)
		if err != nil {
			return s, err
		}
		s.columns, targets = append(s.columns, i), append(targets, e.columns[i])
	}
	if !e.canSet(names) {
		return s, fmt.Errorf("the columns (%s) cannot be set alone; give whole rows to Update", strings.Join(names, ", "))
	}
	if s.Conformer, err = e.newConformer(schema, targets); err == nil {
		e.setters = append(e.setters, s)
	}
	return s, err
}

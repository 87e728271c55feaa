package warehouse

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skeplake/skep/internal/format/hivetext"
	"github.com/skeplake/skep/table"
)

// An external table has no log until skep first writes to it. Its pointer holds its definition, and it reads the files
// that land in its directory. Several such tables may share a directory, but only one of them can put a log there.

// AdoptedByProperty says in a log which declaration it was made for: the adoption's fingerprint, and its ID.
const AdoptedByProperty = "skep.adoptedBy"

// needsLog reports a definition that promises something of its rows or of its log, which landed files would not keep.
func needsLog(def table.Definition) bool {
	for name := range def.Properties {
		if strings.HasPrefix(name, "delta.") {
			return true
		}
	}
	isDerived := func(key string) bool { return strings.Contains(key, "=") }
	return def.Schema == nil || len(def.Generated) > 0 || slices.ContainsFunc(def.PartitionBy, isDerived)
}

// fingerprint is equal for definitions that read the same rows from the same files.
func fingerprint(def table.Definition) string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q", strings.ToLower(signature(def)), hivetext.SerdeOf(def.Properties))
	for _, name := range slices.Sorted(maps.Keys(def.Properties)) {
		if hivetext.IsFormatProperty(name) && name != hivetext.SerdeKey && name != hivetext.StoredAsKey {
			fmt.Fprintf(hash, " %q=%q", name, def.Properties[name])
		}
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}

// openAdopted opens a table whose pointer has its definition. It follows a log that has appeared, unless that is another table's.
func (w *Warehouse) openAdopted(ctx context.Context, s *site) error {
	a := s.pointer.Adopted
	def, err := a.definition()
	if err != nil {
		return fmt.Errorf("%s: %w", pointerKey(s.name), err)
	}
	own := fingerprint(def)
	def.Properties = map[string]string{AdoptedByProperty: own + " " + a.ID}
	maps.Copy(def.Properties, a.Properties)
	landing := table.Landing{Added: a.Added, Dropped: a.Dropped}
	handle := table.Adopt(s.store, def).WithLanding(landing).Guarded(w.stillDeclared(s))
	s.opened = &Table{Table: handle, Name: s.name, External: true, Landing: landing}
	logged := w.handles.at(s.store).Guarded(w.stillLeadsTo(s))
	snapshot, err := logged.Snapshot(ctx)
	if err == nil {
		s.opened.Table = logged
	} else if errors.Is(err, table.ErrNotFound) && !s.listsLater {
		snapshot, err = handle.Snapshot(ctx)
	}
	if err != nil {
		return nil //nolint:nilerr // The table says why when it is used, and can still be altered or dropped.
	}
	theirs, id, isMarked := strings.Cut(snapshot.Definition().Properties[AdoptedByProperty], " ")
	if snapshot.Managed() || isMarked && theirs != own && (id != a.ID || id == "") {
		landing.BesideLog = true
		s.opened.Table, s.opened.Landing = handle.WithLanding(landing), landing
	} else {
		s.opened.opened = snapshot
	}
	return nil
}

// Convert gives an adopted Hive directory a log; see [table.Table.Convert].
func (w *Warehouse) Convert(ctx context.Context, name Name, lenient bool) (table.Result, error) {
	s, err := w.newSite(ctx, name)
	if err != nil {
		return table.Result{}, err
	}
	s.listsLater = true
	t, err := w.tableAt(ctx, s)
	if err != nil {
		return table.Result{}, err
	}
	t.Landing.Lenient = lenient
	return t.WithLanding(t.Landing).Convert(ctx)
}

// convertUnasked is for a write. Nobody has handed the directory's files over, so a vacuum is to keep them.
func (t *Table) convertUnasked(ctx context.Context, lenient bool) (table.Result, error) {
	landing := t.Landing
	landing.Lenient, landing.KeepsFiles = lenient, true
	return t.WithLanding(landing).Convert(ctx)
}

// Writable gives a log to a table that has none, with the rows that it has, and opens it again. The notes are for the user.
func (w *Warehouse) Writable(ctx context.Context, t *Table, lenient bool) (_ *Table, notes []string, _ error) {
	result, convertErr := t.convertUnasked(ctx, lenient)
	opened, err := w.Table(ctx, t.Name)
	if err != nil {
		return nil, nil, cmp.Or(convertErr, err)
	}
	if opened.Location() != t.Location() {
		return nil, nil, errRedeclared
	}
	// Losing the race to another first writer does no harm.
	if opened.opened == nil || opened.opened.Version() < 0 {
		if convertErr == nil {
			_, convertErr = opened.convertUnasked(ctx, lenient) // which says why
		}
		return nil, nil, fmt.Errorf("give %s a log for its first write: %w", t.Name, cmp.Or(convertErr, error(errRedeclared)))
	}
	notes = result.Notes
	if convertErr == nil && result.Rows > 0 {
		notes = append(notes, fmt.Sprintf("%s now has a Delta log, with the rows of the files that lay in its folder; "+
			"bring later files in with LOAD DATA or skep load", t.Name))
	}
	return opened, notes, nil
}

package warehouse

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/internal/data/suggest"
	"github.com/skeplake/skep/internal/storage/tabledir"
	"github.com/skeplake/skep/manifest"
	"github.com/skeplake/skep/table"
)

// Table is a table and its name. Its commits fail once it has lost that name.
type Table struct {
	*table.Table
	Name Name
	// External says that dropping the name keeps the data.
	External bool
	// Landing is for a table that was declared without a log.
	Landing table.Landing

	opened *table.Snapshot // nil unless opening the table read its log
}

// AsOpened returns the version that was the newest when the table was opened, without reading the log again.
func (t *Table) AsOpened(ctx context.Context) (*table.Snapshot, error) {
	if t.opened != nil {
		return t.opened, nil
	}
	return t.Snapshot(ctx)
}

// site is where a name leads.
type site struct {
	name    Name
	folder  folder
	pointer *pointer // nil if the name has none
	hidden  *hidden  // not nil if the table in the name's directory has lost the name
	place   place
	store   blobstore.Store
	hasLog  bool
	// siblings are the folders beside the name's own, if looking for it has listed them.
	siblings map[string]string
	// isBare says that the place was seen to have no folder at all.
	isBare bool

	// opens asks for the log to be read at once, which saves the requests that only find out whether it is there.
	opens  bool
	opened *Table
	// listsLater says that the caller will list an adopted directory itself, so opening need not.
	listsLater bool
}

func (s *site) log() *manifest.Log { return manifest.New(s.store) }

// hasTable is also true while the table is being dropped.
func (s *site) hasTable() bool {
	return s.hasLog && s.hidden == nil || s.pointer != nil && s.pointer.Adopted != nil
}

// isAtHome reports whether the table lies in the directory of its name.
func (s *site) isAtHome() bool {
	return s.pointer == nil || strings.EqualFold(string(s.place), string(s.folder.place.join(s.name.Table)))
}

// mayOwn reports whether this name owns the table, provided that its log says managed.
func (s *site) mayOwn() bool {
	if s.pointer != nil {
		return !s.pointer.External && !isLink(s.store)
	}
	return !s.folder.isLocated && !isLink(s.store)
}

// isLink reports a local directory that is a symbolic link. Like a LOCATION, it may lead to anybody's tables.
func isLink(store blobstore.Store) bool {
	info, err := os.Lstat(store.Location())
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}

func (w *Warehouse) find(ctx context.Context, name Name) (*site, error) {
	s, err := w.newSite(ctx, name)
	if err != nil {
		return nil, err
	}
	return s, w.follow(ctx, s)
}

func (w *Warehouse) newSite(ctx context.Context, name Name) (*site, error) {
	name, err := name.canonical()
	if err != nil {
		return nil, err
	}
	f, err := w.folderOf(ctx, name.Database)
	return &site{name: name, folder: f}, err
}

// follow finds where the name of a new site leads. It fails with [ErrIsView] for a view.
func (w *Warehouse) follow(ctx context.Context, s *site) (err error) {
	if s.pointer, err = readEntry[pointer](ctx, w.root, pointerKey(s.name)); err != nil {
		return err
	}
	if s.pointer == nil {
		return w.visitHome(ctx, s)
	}
	if s.pointer.View {
		return isView(s.name)
	}
	return w.visit(ctx, s, s.pointer.Location)
}

func (w *Warehouse) visit(ctx context.Context, s *site, p place) (err error) {
	if s.store, err = w.storeAt(ctx, p); err != nil {
		return err
	}
	s.place, s.isBare = p, false
	if s.opens {
		return w.open(ctx, s)
	}
	s.hasLog, err = s.log().Exists(ctx)
	return err
}

// open reads the log at a site, if it has one that can be read.
func (w *Warehouse) open(ctx context.Context, s *site) error {
	if s.pointer != nil && s.pointer.Adopted != nil {
		return w.openAdopted(ctx, s)
	}
	s.opened = &Table{Table: w.handles.at(s.store).Guarded(w.stillLeadsTo(s)), Name: s.name}
	if s.mayOwn() {
		s.opened.Table = s.opened.Owned()
	}
	snapshot, err := s.opened.Snapshot(ctx)
	s.opened.opened = snapshot
	s.opened.External = err != nil || !s.mayOwn() || !snapshot.Managed()
	s.hasLog = err == nil || isUnreadable(err)
	if isUnreadable(err) || errors.Is(err, table.ErrNotFound) && !errors.Is(err, manifest.ErrDropped) {
		return nil
	}
	return err
}

// visitHome looks at the directory that has the table's name.
func (w *Warehouse) visitHome(ctx context.Context, s *site) error {
	name, f := s.name, s.folder
	err := w.visit(ctx, s, f.place.join(name.Table))
	if err != nil {
		return err
	}
	if !s.hasLog {
		if s.siblings, err = w.tableFolders(ctx, f); err != nil {
			return err
		}
		if spelt := s.siblings[name.Table]; spelt != "" && spelt != name.Table {
			if err := w.visit(ctx, s, f.place.join(spelt)); err != nil {
				return err
			}
		}
	}
	if !s.hasLog {
		return nil
	}
	entry, err := readEntry[hidden](ctx, w.root, hiddenKey(name))
	if entry == nil {
		return err
	}
	id, err := tableID(ctx, s.log())
	if id == entry.TableID || id == "" || entry.TableID == "" { // otherwise a new table has taken its place
		s.hidden = entry
	}
	return err
}

func (w *Warehouse) tableFolders(ctx context.Context, f folder) (map[string]string, error) {
	if f.listed != nil {
		return f.listed, nil
	}
	store, err := w.storeAt(ctx, f.place)
	if err != nil {
		return nil, err
	}
	return folderNames(ctx, store, "")
}

// tableID is "" for a table that skep cannot read.
func tableID(ctx context.Context, log *manifest.Log) (string, error) {
	state, err := log.Latest(ctx)
	switch {
	case err == nil:
		return state.ID(), nil
	case isUnreadable(err) || errors.Is(err, table.ErrNotFound):
		return "", nil
	}
	return "", err
}

func isUnreadable(err error) bool {
	return errors.Is(err, manifest.ErrDamaged) || errors.Is(err, errors.ErrUnsupported)
}

// Table opens a table, or fails with [table.ErrNotFound]. One whose log skep cannot
// read is opened all the same, and says why when it is used.
func (w *Warehouse) Table(ctx context.Context, name Name) (*Table, error) {
	s, err := w.newSite(ctx, name)
	if err != nil {
		return nil, err
	}
	return w.tableAt(ctx, s)
}

// tableAt opens the table that the name of a new site leads to.
func (w *Warehouse) tableAt(ctx context.Context, s *site) (*Table, error) {
	s.opens = true
	// Most names lead to their own directory.
	if home := s.folder.place.join(s.name.Table); home.isInside() && !blobstore.IsLocal(w.root) {
		if store, err := w.storeAt(ctx, home); err == nil && !w.handles.has(store) {
			ctx = manifest.ReadAhead(ctx, store)
		}
	}
	if err := w.follow(ctx, s); err != nil {
		return nil, err
	}
	if !s.hasTable() {
		return nil, w.notFound(ctx, s)
	}
	return s.opened, nil
}

// stillLeadsTo catches the drops and renames that change only entries, and so leave no mark in the log.
func (w *Warehouse) stillLeadsTo(s *site) func(context.Context) error {
	return func(ctx context.Context) error {
		now, err := w.find(ctx, s.name)
		if errors.Is(err, ErrIsView) || err == nil && (now.place != s.place || !now.hasTable()) {
			return &table.ConflictError{Version: -1, Reason: "the table was dropped or renamed during the write"}
		}
		return err
	}
}

func (w *Warehouse) notFound(ctx context.Context, s *site) error {
	var hint string
	if s.pointer != nil {
		hint = "; there is none at its location, " + s.store.Location()
	} else {
		if s.siblings == nil {
			s.siblings, _ = w.tableFolders(ctx, s.folder) // a hint is not worth another error
		}
		delete(s.siblings, s.name.Table)
		hint = suggest.Hint(s.name.Table, slices.Sorted(maps.Keys(s.siblings)))
	}
	return &nameError{fmt.Sprintf("table %s not found%s", s.name, hint), table.ErrNotFound}
}

func exists(name Name) error {
	return &nameError{fmt.Sprintf("table %s already exists", name), table.ErrExists}
}

// nameError gives one of package table's errors the table's name.
type nameError struct {
	text string
	kind error
}

func (e *nameError) Error() string { return e.text }
func (e *nameError) Unwrap() error { return e.kind }

// Tables lists the tables and views of a database by name.
func (w *Warehouse) Tables(ctx context.Context, database string) ([]string, error) {
	database, err := canonicalName("database", database)
	if err != nil {
		return nil, err
	}
	f, err := w.existingFolder(ctx, database)
	if err != nil {
		return nil, err
	}
	return w.tablesIn(ctx, database, f, false)
}

// tablesIn can include the remains of drops that were interrupted.
func (w *Warehouse) tablesIn(ctx context.Context, database string, f folder, withRemains bool) ([]string, error) {
	names, err := w.entryNames(ctx, pointersDir(database))
	if err != nil {
		return nil, err
	}
	if f.listed, err = w.tableFolders(ctx, f); err != nil {
		return nil, err
	}
	names = slices.AppendSeq(names, maps.Keys(f.listed))
	slices.Sort(names)
	names = slices.Compact(names)
	err = tabledir.Each(ctx, len(names), func(ctx context.Context, i int) error {
		s := &site{name: Name{database, names[i]}, folder: f}
		err := w.follow(ctx, s)
		if errors.Is(err, ErrIsView) {
			return nil
		}
		if err != nil || withRemains && (s.hasTable() || s.pointer != nil) {
			return err
		}
		live, err := s.isLive(ctx)
		if !live {
			names[i] = ""
		}
		return err
	})
	return slices.DeleteFunc(names, func(name string) bool { return name == "" }), err
}

// isLive reports a table that is not being dropped.
func (s *site) isLive(ctx context.Context) (bool, error) {
	if !s.hasTable() {
		return false, nil
	}
	dropping, err := s.log().Dropping(ctx)
	return !dropping, err
}

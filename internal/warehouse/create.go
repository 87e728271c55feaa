package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/google/uuid"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/internal/storage/roundtrip"
	"github.com/skeplake/skep/internal/storage/tabledir"
	"github.com/skeplake/skep/internal/storage/winddown"
	"github.com/skeplake/skep/manifest"
	"github.com/skeplake/skep/table"
)

// Creation is a table in the making. End it with Commit or Abort.
type Creation struct {
	// Tx is nil if the name is given to data that is already there, and nothing in it changes.
	*table.Tx
	warehouse *Warehouse
	site      *site    // where the table will lie
	pointer   *pointer // nil if its directory is enough to find it
	attaches  bool
	rowless   bool // nothing will be written before Commit
}

// BeginCreate starts to create a table, at location if that is not "". This call
// or Commit fails with [table.ErrExists] if the name is taken. An external table
// takes on the Delta table or the Hive directory that it finds; for a Delta table
// def.Schema may be nil.
func (w *Warehouse) BeginCreate(ctx context.Context, name Name, def table.Definition, location string) (*Creation, error) {
	return w.beginCreate(ctx, name, def, location, false)
}

// Declare creates a table that has no rows of its own yet. If it is external it gets no log, and reads the files that
// arrive in its directory until [Warehouse.Writable] is called. Otherwise it is as with [Warehouse.BeginCreate].
func (w *Warehouse) Declare(ctx context.Context, name Name, def table.Definition, location string) (table.Result, error) {
	c, err := w.beginCreate(ctx, name, def, location, true)
	if err != nil {
		return table.Result{}, err
	}
	return c.Commit(ctx)
}

func (w *Warehouse) beginCreate(ctx context.Context, name Name, def table.Definition, location string, rowless bool) (*Creation, error) {
	s, err := w.vacate(ctx, name)
	if err != nil {
		return nil, err
	}
	var p place
	if location != "" {
		p, err = w.ownPlace(ctx, location)
	} else if def.External {
		p, err = w.formerPlace(ctx, s.name)
	}
	c := &Creation{warehouse: w, site: s, rowless: rowless}
	if err == nil && p != "" {
		def.External, s.hidden = true, nil
		err = c.pointTo(ctx, p, true)
	}
	if err == nil {
		err = c.begin(ctx, def)
	}
	if err != nil {
		return nil, c.named(err)
	}
	if location != "" {
		c.pointer.Given = true
	}
	return c, nil
}

// formerPlace returns where the external table that last had this name still lies, if an entry says so, or "".
func (w *Warehouse) formerPlace(ctx context.Context, name Name) (place, error) {
	entry, err := readEntry[dropped](ctx, w.root, droppedKey(name))
	if entry == nil {
		return "", err
	}
	store, err := w.storeAt(ctx, entry.Location)
	if err != nil {
		return "", err
	}
	if id, err := tableID(ctx, manifest.New(store)); id == "" || id != entry.TableID {
		return "", err
	}
	return entry.Location, nil
}

// vacate makes sure that a name is free, and returns the site of its directory.
func (w *Warehouse) vacate(ctx context.Context, name Name) (*site, error) {
	s, err := w.newSite(ctx, name)
	if err != nil {
		return nil, err
	}
	if !blobstore.IsLocal(w.root) {
		if unused, err := w.isUnused(ctx, s); unused || err != nil {
			return s, err
		}
	}
	err = w.follow(ctx, s)
	if errors.Is(err, ErrIsView) {
		return nil, &nameError{fmt.Sprintf("view %s already exists", name), table.ErrExists}
	}
	if err != nil {
		return nil, err
	}
	if _, err := w.existingFolder(ctx, s.name.Database); err != nil {
		return nil, err
	}
	if live, err := s.isLive(ctx); live || err != nil {
		return nil, cmp.Or(err, exists(s.name))
	}
	if s.pointer != nil { // it leads nowhere
		if err := w.deletePointer(ctx, s); err != nil {
			return nil, err
		}
		return w.vacate(ctx, name)
	}
	stale, err := readEntry[hidden](ctx, w.root, hiddenKey(s.name))
	if stale != nil && !s.hasLog { // the table that it hid is gone
		err = w.deleteEntry(ctx, hiddenKey(s.name))
	}
	return s, err
}

// isUnused finds in one round trip that a name of an existing database has left no trace. If so, s is its directory.
func (w *Warehouse) isUnused(ctx context.Context, s *site) (unused bool, err error) {
	s.place = s.folder.place.join(s.name.Table)
	if s.store, err = w.storeAt(ctx, s.place); err != nil {
		return false, err
	}
	var pointed *pointer
	var hiding *hidden
	var folders map[string]string
	var lacksLog bool
	err = roundtrip.Together(w.root, func() (err error) {
		pointed, err = readEntry[pointer](ctx, w.root, pointerKey(s.name))
		return err
	}, func() (err error) {
		hiding, err = readEntry[hidden](ctx, w.root, hiddenKey(s.name))
		return err
	}, func() (err error) {
		folders, err = w.tableFolders(ctx, s.folder)
		return err
	}, func() (err error) {
		lacksLog, err = s.log().IsAbsent(ctx)
		return err
	})
	hasDatabase := s.folder.entry != nil || s.name.Database == DefaultDatabase
	s.isBare = err == nil && hasDatabase && pointed == nil && hiding == nil && folders[s.name.Table] == "" && lacksLog
	return s.isBare, err
}

func (c *Creation) pointTo(ctx context.Context, p place, external bool) error {
	c.pointer = &pointer{header: newHeader(), Location: p, External: external}
	return c.warehouse.visit(ctx, c.site, p)
}

func (c *Creation) begin(ctx context.Context, def table.Definition) error {
	err := c.surveyAndBegin(ctx, def)
	// A late writer to a dropped table may have put a file into the directory just after it was found empty.
	if !def.External && (errors.Is(err, tabledir.ErrData) || err == nil && !c.Managed()) {
		c.Abort()
		c.site.isBare = false
		return c.surveyAndBegin(ctx, def)
	}
	return err
}

func (c *Creation) surveyAndBegin(ctx context.Context, def table.Definition) (err error) {
	s, content := c.site, tabledir.Vacant
	if !s.isBare {
		if content, err = tabledir.Survey(ctx, s.store); err != nil {
			return err
		}
	}
	// A racing creator's files can look like anybody's, once it has committed and withdrawn its claim.
	if !s.hasLog && content != tabledir.Vacant {
		if s.hasLog, err = s.log().Exists(ctx); err != nil || s.hasLog && c.pointer == nil {
			return cmp.Or(err, table.ErrExists)
		}
	}
	switch isFree := !s.hasLog && content == tabledir.Vacant; {
	case def.External && s.hasLog && (c.pointer != nil || s.hidden != nil && !s.hidden.Renamed):
		return c.attach(ctx, def)
	case def.External && !s.hasLog && (content == tabledir.Data || c.rowless && !needsLog(def)):
		return c.adopt(ctx, def)
	case s.hasLog || !isFree && !def.External:
		// The dot keeps the directory from being any table's by name.
		err = c.pointTo(ctx, s.folder.place.join(s.name.Table+"."+uuid.NewString()[:8]), def.External)
	case c.pointer == nil && s.folder.isLocated:
		err = c.pointTo(ctx, s.place, def.External)
	}
	if err == nil {
		c.Tx, err = table.New(s.store).BeginCreate(ctx, def)
	}
	return err
}

// named puts the table's name into a failure to create it.
func (c *Creation) named(err error) error {
	if errors.Is(err, table.ErrExists) {
		return exists(c.site.name)
	}
	return err
}

// Write adds the table's first rows.
func (c *Creation) Write(ctx context.Context, rows array.RecordReader, opts table.WriteOptions) error {
	if c.attaches {
		return fmt.Errorf("%s already holds data, so a new table cannot be filled there", c.site.store.Location())
	}
	return c.Tx.Write(ctx, rows, opts)
}

// Abort gives the creation up. It does nothing after Commit, so it can be deferred.
func (c *Creation) Abort() {
	if c.Tx != nil {
		c.Tx.Abort()
	}
}

// Commit makes the table, and then its name.
func (c *Creation) Commit(ctx context.Context) (result table.Result, err error) {
	defer c.Abort()
	w, s := c.warehouse, c.site
	if _, err := w.existingFolder(ctx, s.name.Database); err != nil {
		return result, err
	}
	if c.Tx != nil {
		if result, err = c.Tx.Commit(ctx); err != nil {
			return result, c.named(err)
		}
	}
	ctx, cancel := winddown.Context(ctx)
	defer cancel()
	if c.pointer != nil {
		err = w.claimName(ctx, s.name, s.folder, c.pointer)
	} else {
		err = w.confirmHome(ctx, s)
	}
	if err != nil && !errors.Is(err, table.ErrOutcomeUnknown) && !c.attaches {
		_ = table.New(s.store).Drop(ctx) // it refuses an external table, which stays
	}
	if err != nil {
		return table.Result{}, err
	}
	return result, nil
}

// A name can be taken by a pointer or by a log in its directory. Each taker acts
// first and looks for the other afterwards, so two can never both succeed.

// claimName points a name at a table.
func (w *Warehouse) claimName(ctx context.Context, name Name, f folder, p *pointer) error {
	if won, err := w.claimEntry(ctx, pointerKey(name), p); !won {
		return cmp.Or(err, exists(name))
	}
	return settle(func() error {
		home := &site{name: name, folder: f}
		err := w.visitHome(ctx, home)
		if err != nil || home.place == p.Location {
			return err
		}
		if rival, err := home.isLive(ctx); !rival || err != nil {
			return err
		}
		return cmp.Or(w.deleteEntry(ctx, pointerKey(name)), exists(name))
	})
}

// confirmHome makes sure that a name leads to the table that has just arrived in its directory.
func (w *Warehouse) confirmHome(ctx context.Context, s *site) error {
	return settle(func() error {
		rival, err := readEntry[pointer](ctx, w.root, pointerKey(s.name))
		if rival != nil && !strings.EqualFold(string(rival.Location), string(s.place)) {
			return exists(s.name)
		}
		return err
	})
}

// settle repeats a look for a rival until it succeeds or finds one. The name is
// in use by then, so a plain error would wrongly say that nothing has changed.
func settle(look func() error) (err error) {
	for range settleAttempts {
		if err = look(); err == nil || errors.Is(err, table.ErrExists) {
			return err
		}
	}
	return fmt.Errorf("%w: %w", table.ErrOutcomeUnknown, err)
}

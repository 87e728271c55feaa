package table

import (
	"maps"
	"slices"

	"github.com/skeplake/skep/manifest"
)

// pending is a table as a transaction has left it so far. Every kind of change is made of three steps: add a
// file, remove a file, and note what was read. Beside those, a partition without files is kept or dropped.
type pending struct {
	base   *manifest.Snapshot        // nil while creating the table
	edits  map[string]*partitionEdit // by key ID
	reads  []Predicate               // bound
	counts RowCounts                 // of the edits of single rows
}

// partitionEdit is what a transaction has done to one partition.
type partitionEdit struct {
	key     Key
	moved   []*manifest.File // with rows that the table had, in other files or under another key
	added   []*manifest.File
	removed map[manifest.FileID]*manifest.File // of those that the table had
	newRows int64                              // in added, and new to the table
	// replaced says that the partition's earlier rows went as a whole, so no other writer may have changed it.
	replaced bool
	// edited says that single rows of it were changed.
	edited bool
	// kept and dropped say whether the partition exists if it ends without files. At most one is true.
	kept, dropped bool
}

func (p *pending) editOf(key Key) *partitionEdit {
	e := p.edits[key.ID()]
	if e == nil {
		e = &partitionEdit{key: key}
		p.edits[key.ID()] = e
	}
	return e
}

func (p *pending) add(files ...*manifest.File) {
	for _, file := range files {
		e := p.editOf(file.Key)
		e.added = append(e.added, file)
	}
}

// addNew adds files whose rows are new to the table.
func (p *pending) addNew(files ...*manifest.File) {
	p.add(files...)
	for _, file := range files {
		rows, _ := file.Rows() // skep has counted them
		p.editOf(file.Key).newRows += rows
	}
}

// addRewritten adds files whose rows the table had, so that an overwrite still replaces them.
func (p *pending) addRewritten(files ...*manifest.File) {
	for _, file := range files {
		e := p.editOf(file.Key)
		e.moved = append(e.moved, file)
	}
}

// remove takes out files that the table had, or that the transaction has added.
func (p *pending) remove(files ...*manifest.File) {
	for _, file := range files {
		e := p.editOf(file.Key)
		if cut(&e.added, file) || cut(&e.moved, file) {
			continue
		}
		if e.removed == nil {
			e.removed = map[manifest.FileID]*manifest.File{}
		}
		e.removed[file.ID()] = file
	}
}

// cut takes a file out of a list, and reports whether it was there.
func cut(files *[]*manifest.File, file *manifest.File) bool {
	i := slices.Index(*files, file)
	if i >= 0 {
		*files = slices.Delete(slices.Clone(*files), i, i+1)
	}
	return i >= 0
}

// hasAll reports whether every file of some partitions is still there.
func (p *pending) hasAll(partitions []manifest.Partition) bool {
	return !slices.ContainsFunc(partitions, func(before manifest.Partition) bool {
		if p.edits[before.Key.ID()] == nil {
			return false
		}
		now, _ := p.partition(before.Key)
		return len(now.Files) < len(before.Files) || !slices.Equal(now.Files[:len(before.Files)], before.Files)
	})
}

func (p *pending) count(more RowCounts) {
	p.counts.RowsInserted += more.RowsInserted
	p.counts.RowsUpdated += more.RowsUpdated
	p.counts.RowsDeleted += more.RowsDeleted
}

// read makes the commit fail if another writer changes rows of which a bound predicate is true.
func (p *pending) read(where Predicate) { p.reads = append(p.reads, where) }

// rename moves a partition to a vacant key. copies has a file there for each of its files, in order.
func (p *pending) rename(from, to Key, copies []*manifest.File) {
	source, target := p.editOf(from), p.replace(to)
	earlier := len(copies) - len(source.added) // a partition lists the added files last
	target.moved, target.added, target.newRows = copies[:earlier], copies[earlier:], source.newRows
	if len(copies) == 0 {
		target.keep()
	}
	p.clear(from).drop()
}

// earlierKeys lists the partitions that keep accepts which the table had, or to which its rows were moved.
func (p *pending) earlierKeys(keep func(Key) bool) (keys []Key) {
	for _, old := range p.basePartitions(keep) {
		keys = append(keys, old.Key)
	}
	for _, e := range p.edits {
		if len(e.moved) > 0 && keep(e.key) {
			keys = append(keys, e.key)
		}
	}
	return keys
}

// replace removes the rows of a partition that the table had before the transaction, under this key or another.
func (p *pending) replace(key Key) *partitionEdit {
	e := p.editOf(key)
	e.moved = nil
	if p.base != nil && !e.replaced {
		e.replaced = true
		old, _ := p.base.Partition(key)
		p.remove(old.Files...)
	}
	return e
}

// clear removes all that a partition has, the transaction's own files too.
func (p *pending) clear(key Key) *partitionEdit {
	e := p.replace(key)
	e.added, e.newRows = nil, 0
	return e
}

func (e *partitionEdit) keep() { e.kept, e.dropped = true, false }
func (e *partitionEdit) drop() { e.kept, e.dropped = false, true }

// partition looks up a partition, which exists if it has files or is kept without.
func (p *pending) partition(key Key) (found manifest.Partition, exists bool) {
	found.Key = key
	if p.base != nil {
		found, exists = p.base.Partition(key)
	}
	e := p.edits[key.ID()]
	if e == nil {
		return found, exists
	}
	wasEmpty := exists && len(found.Files) == 0
	found.Files = slices.DeleteFunc(slices.Clone(found.Files), func(file *manifest.File) bool { return e.removed[file.ID()] != nil })
	found.Files = slices.Concat(found.Files, e.moved, e.added)
	return found, len(found.Files) > 0 || e.kept || wasEmpty && !e.dropped
}

// basePartitions lists the partitions that keep accepts (nil: all) as they were before the transaction.
func (p *pending) basePartitions(keep func(Key) bool) []manifest.Partition {
	if p.base == nil {
		return nil
	}
	return p.base.Partitions(keep)
}

// partitions lists the partitions that keep accepts (nil: all), in the order of their keys' text.
func (p *pending) partitions(keep func(Key) bool) []manifest.Partition {
	all := slices.DeleteFunc(p.basePartitions(keep), func(old manifest.Partition) bool { return p.edits[old.Key.ID()] != nil })
	for _, e := range p.edits {
		if keep != nil && !keep(e.key) {
			continue
		}
		if found, exists := p.partition(e.key); exists {
			all = append(all, found)
		}
	}
	slices.SortFunc(all, func(a, b manifest.Partition) int { return slices.Compare(a.Key, b.Key) })
	return all
}

// appliedTo returns a change to the table's definition with the changes to its files.
func (p *pending) appliedTo(change manifest.Change) *manifest.Change {
	change.Reads = slices.Clone(p.reads)
	change.Counts = p.counts
	replaces := false
	for _, id := range slices.Sorted(maps.Keys(p.edits)) {
		e := p.edits[id]
		change.Adds = append(append(change.Adds, e.moved...), e.added...)
		for _, id := range slices.Sorted(maps.Keys(e.removed)) {
			change.Removes = append(change.Removes, e.removed[id])
		}
		if e.kept {
			change.Keep = append(change.Keep, e.key)
		} else if e.dropped {
			change.Drop = append(change.Drop, e.key)
		}
		if p.counts != (RowCounts{}) { // writes beside the edits insert too
			change.Counts.RowsInserted += e.newRows
		}
		replaces = replaces || e.replaced
	}
	if replaces {
		change.Reads = append(change.Reads, InPartitions(func(key Key) bool {
			e := p.edits[key.ID()]
			return e != nil && e.replaced
		}))
	}
	return &change
}

package decode

import (
	"bytes"
	"maps"
	"slices"
	"sync/atomic"
)

// The files of a table or an export mostly have one schema, and making its tree takes as long as reading a small
// file. So the latest tree is kept, for the next file whose footer describes it in the same bytes.

// largestKeptSchema limits, in encoded bytes, what stays in memory after the last file.
const largestKeptSchema = 256 << 10

// tree is the fields of a file. Files may share one.
type tree struct {
	elements []element
	fields   []*field // the top-level columns
	leaves   []*field // but for those that lie below a field which cannot be read
}

// keptTree is a tree with all of the footer that it was made from.
type keptTree struct {
	tree
	schema, arrowSchema []byte
	calendarKeys        map[string]string
}

var latestTree atomic.Pointer[keptTree]

// findTree sets f.tree from the footer.
func (f *File) findTree() (err error) {
	if kept := latestTree.Load(); kept != nil && bytes.Equal(kept.schema, f.schema) &&
		bytes.Equal(kept.arrowSchema, f.arrowSchema) && maps.Equal(kept.calendarKeys, f.calendarKeys) {
		f.tree = kept.tree
		return nil
	}
	if f.elements, err = parseElements(f.schema); err != nil {
		return err
	}
	if err := link(f.elements); err != nil {
		return err
	}
	f.findFields()
	// [File.IgnoreHive] changes the leaves that Hive wrote, so those stay the file's own.
	if len(f.schema)+len(f.arrowSchema) <= largestKeptSchema && !slices.ContainsFunc(f.leaves, (*field).isByHive) {
		latestTree.Store(&keptTree{f.tree, bytes.Clone(f.schema), bytes.Clone(f.arrowSchema), f.calendarKeys})
	}
	return nil
}

package warehouse

import (
	"slices"
	"sync"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/table"
)

// keptHandles bounds the memory of a session that goes through many tables.
const keptHandles = 8

// handles keeps the tables that were opened last, so that opening one again reads only the new entries of its log.
// They are kept by location: names are looked up anew each time, and a handle notices by itself if its log was replaced.
type handles struct {
	mu     sync.Mutex
	recent []*table.Table // the last used comes last
}

func (h *handles) at(store blobstore.Store) *table.Table {
	h.mu.Lock()
	defer h.mu.Unlock()
	handle := table.New(store)
	if i := h.index(store); i >= 0 {
		handle = h.recent[i]
		h.recent = slices.Delete(h.recent, i, i+1)
	} else if len(h.recent) == keptHandles {
		h.recent = slices.Delete(h.recent, 0, 1)
	}
	h.recent = append(h.recent, handle)
	return handle
}

func (h *handles) has(store blobstore.Store) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.index(store) >= 0
}

func (h *handles) index(store blobstore.Store) int {
	return slices.IndexFunc(h.recent, func(t *table.Table) bool { return t.Location() == store.Location() })
}

package manifest

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/skeplake/skep/internal/testkit/memstore"
	"github.com/skeplake/skep/internal/testkit/testenv"
)

func TestAnEntryKeepsTheOrderOfItsActionsOnAnyNumberOfCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, cores := range []int{1, 3} {
		runtime.GOMAXPROCS(cores)
		for _, count := range []int{0, actionsPerTask - 1, actionsPerTask, 3*actionsPerTask - 1, 4*actionsPerTask + 1} {
			e, log := &entry{}, New(memstore.New())
			for i := range count {
				e.adds = append(e.adds, fileIn("a\"\\\n<\u2028é", fmt.Sprint(i)))
			}
			data, err := e.encode()
			testenv.Check(t, err)
			testenv.Check(t, log.store.Put(t.Context(), entryKey(0), data))
			read, err := log.readEntry(t.Context(), 0)
			testenv.Check(t, err)
			if len(read.adds) != count {
				t.Fatalf("%d cores wrote %d of %d files", cores, len(read.adds), count)
			}
			for i, file := range read.adds {
				if want := e.adds[i]; file.URI != want.URI || file.PartitionValues[0] != want.PartitionValues[0] {
					t.Fatalf("with %d cores, file %d of %d is %v, want %v", cores, i, count, file, want)
				}
			}
		}
	}
}

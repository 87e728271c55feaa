package exec

import (
	"cmp"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
)

// spread calls work for 0 to n-1, on whichever cores are free. It is for the parts of a step that must see
// batches in order. The caller takes parts too, so it never waits for a goroutine that has yet to start.
func spread(n int, work func(i int)) {
	var next atomic.Int64
	var parts sync.WaitGroup
	parts.Add(n)
	run := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			work(i)
			parts.Done()
		}
	}
	for range min(runtime.GOMAXPROCS(0), n) - 1 {
		go run()
	}
	run()
	parts.Wait()
}

// spreadOver is spread for work on some rows of arrays, if those are enough. It returns the first error.
func spreadOver(arrays []arrow.Array, rows, n int, work func(i int) error) error {
	const fewRows = 4096
	alone := rows < fewRows
	// An array counts its NULLs when first asked, which two goroutines must not do at once.
	for _, arr := range arrays {
		arr.NullN()
		alone = alone || column.IsNested(arr.DataType())
	}
	errs := make([]error, n)
	if alone {
		for i := range errs {
			errs[i] = work(i)
		}
	} else {
		spread(n, func(i int) { errs[i] = work(i) })
	}
	return cmp.Or(errs...)
}

// Package roundtrip spares a caller the wait for one request after another.
package roundtrip

import (
	"cmp"
	"sync"

	"github.com/skeplake/skep/blobstore"
)

// Together runs calls that do not depend on each other, and returns the error of the first in the list that failed.
// On a bucket they run at the same time. A local directory answers sooner than a goroutine starts.
func Together(store blobstore.Store, calls ...func() error) error {
	errs := make([]error, len(calls))
	var running sync.WaitGroup
	for i, call := range calls {
		if i == len(calls)-1 || blobstore.IsLocal(store) {
			errs[i] = call()
		} else {
			running.Go(func() { errs[i] = call() })
		}
	}
	running.Wait()
	return cmp.Or(errs...)
}

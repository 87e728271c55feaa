package roundtrip

import (
	"errors"
	"testing"

	"github.com/skeplake/skep/internal/testkit/memstore"
)

func TestCallsToABucketOverlapAndTheFirstInTheListNamesTheError(t *testing.T) {
	first, second := errors.New("first"), errors.New("second")
	secondEnds := make(chan struct{})
	err := Together(memstore.New(), func() error {
		<-secondEnds
		return first
	}, func() error {
		defer close(secondEnds)
		return second
	})
	if !errors.Is(err, first) {
		t.Errorf("the error is %v", err)
	}
}

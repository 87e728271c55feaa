package source_test

import (
	"context"
	"errors"
	"io"
	"strconv"
	"sync"
	"testing"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/internal/source"
	"github.com/skeplake/skep/internal/testkit/memstore"
	"github.com/skeplake/skep/internal/testkit/testenv"
)

// together opens no object until a number of them have been asked for.
type together struct {
	blobstore.Store
	asked *sync.WaitGroup
}

func (s together) OpenUnchanged(ctx context.Context, info blobstore.Info) (blobstore.Object, error) {
	s.asked.Done()
	s.asked.Wait()
	return s.Store.OpenUnchanged(ctx, info)
}

var gated together

func init() {
	blobstore.Register("gated", func(context.Context, string) (blobstore.Store, error) { return gated, nil })
}

func TestQueueFetchesSmallFilesTogetherAndReportsThemInOrder(t *testing.T) {
	const files, lost = 5, 3
	gated = together{memstore.New(), new(sync.WaitGroup)}
	gated.asked.Add(files)
	for i := range files {
		if err := gated.Put(t.Context(), "in/"+strconv.Itoa(i), []byte(strconv.Itoa(i))); err != nil {
			t.Fatal(err)
		}
	}
	inputs, err := source.Expand(t.Context(), []string{"gated://bucket/in"}, nil)
	if err = errors.Join(err, gated.Delete(t.Context(), "in/"+strconv.Itoa(lost))); err != nil {
		t.Fatal(err)
	}
	queue := source.NewQueue(t.Context(), inputs)
	defer queue.Close()
	for i := range lost {
		file, err := queue.Next()
		if err != nil {
			t.Fatal(err)
		}
		if text, err := io.ReadAll(file.Stream(source.WholeFile)); string(text) != strconv.Itoa(i) || err != nil {
			t.Errorf("file %d holds %q, %v", i, text, err)
		}
	}
	if _, err := queue.Next(); !errors.Is(err, blobstore.ErrChanged) {
		t.Errorf("the lost file gave %v", err)
	}
}

func TestQueueFetchesNoMoreThanItsShareOfTheBudget(t *testing.T) {
	const files, size = 20, 1 << 20
	store, budget := memstore.New(), memory.New(16*size)
	for i := range files {
		testenv.Check(t, store.Put(t.Context(), strconv.Itoa(i), make([]byte, size)))
	}
	inputs, err := source.Expand(t.Context(), []string{store.Location()}, nil)
	testenv.Check(t, err)
	queue := source.NewQueue(memory.With(t.Context(), budget), inputs)
	for range files {
		_, err := queue.Next()
		testenv.Check(t, err)
	}
	queue.Close()
	if budget.Peak() != 4*size || budget.Held() != 0 {
		t.Errorf("the queue held up to %d bytes, and still has %d", budget.Peak(), budget.Held())
	}
}

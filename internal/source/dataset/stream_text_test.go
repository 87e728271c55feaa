package dataset_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/internal/source/dataset"
)

func packed(t *testing.T, text []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	if _, err := w.Write(text); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// numberedFiles returns files of many sizes, some compressed, whose rows count up from 0.
func numberedFiles(t *testing.T) (_ files, want []string) {
	all := files{}
	for i := range 300 {
		rows := i % 7
		if i == 100 || i == 201 {
			rows = 70_000 // more than a chunk
		}
		name, text := fmt.Sprintf("%03d.csv", i), []byte("id,name\n")
		for range rows {
			text = fmt.Appendf(text, "%d,some words\n", len(want))
			want = append(want, fmt.Sprintf("%d|some words", len(want)))
		}
		if i%3 == 0 {
			name, text = name+".gz", packed(t, text)
		}
		all[name] = string(text)
	}
	return all, want
}

func TestManyFilesKeepTheirOrder(t *testing.T) {
	all, want := numberedFiles(t)
	got, err := read(t, all, dataset.Options{}, dataset.Target{})
	if err != nil || !slices.Equal(got.rows, want) {
		t.Errorf("got %d rows, %v; want %d in order", len(got.rows), err, len(want))
	}
}

func TestFirstFaultAmongManyFilesIsReported(t *testing.T) {
	all, _ := numberedFiles(t)
	for _, name := range []string{"250.csv", "251.csv", "299.csv"} {
		all[name] = strings.Replace(all[name], ",some", "x,some", 1)
	}
	_, err := read(t, all, dataset.Options{}, tableOf(t, "id:bigint name:string"))
	wantRefusal(t, err, "250.csv: line 2")
}

// A task that kept bad rows until the end of its file would hold them all, and here come to the cut first.
func TestBadRowsOfASmallFileArePassedOnAsTheyCome(t *testing.T) {
	row := "1," + strings.Repeat("words ", 100) + "\n"
	long := packed(t, []byte("id,name\n"+strings.Repeat(row, 2000)+"x,a\ny,b\n"+strings.Repeat(row, 6000)))
	all := files{"a.csv.gz": string(long[:len(long)-10]), "b.csv": "id,name\n2,c\n"}
	_, err := read(t, all, dataset.Options{MaxErrors: 1}, tableOf(t, "id:bigint name:string"))
	wantRefusal(t, err, "a.csv.gz: line 2003", "--max-errors 1")
}

func TestSmallFilesOfABucketAreFetchedOnce(t *testing.T) {
	ctx, location := t.Context(), "mem://fetched-once"
	store, err := blobstore.Open(ctx, location)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(store.Put(ctx, "a.csv", []byte("id\n1\n")), store.Put(ctx, "b.csv", []byte("id\n2\n"))); err != nil {
		t.Fatal(err)
	}
	d, err := open(t, location, dataset.Options{})
	if err := errors.Join(err, store.Delete(ctx, "a.csv"), store.Delete(ctx, "b.csv")); err != nil {
		t.Fatal(err)
	}
	if got, err := readOnce(t, d, dataset.Target{}); err != nil || !slices.Equal(got.rows, []string{"1", "2"}) {
		t.Errorf("got %v, %v; want the rows that were sampled", got.rows, err)
	}
}

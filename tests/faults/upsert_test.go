package faults

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/internal/load"
)

// loadByKey is skep load --upsert n, of lines of CSV on standard input.
func loadByKey(lines ...string) statement {
	return func(l lake) error {
		opts := load.Options{PartitionBy: []string{"k"}, Write: byN()}
		opts.Types, opts.Stdin = []string{"n=int"}, strings.NewReader("n,k\n"+strings.Join(lines, "\n")+"\n")
		_, err := load.Run(l.ctx, l.Warehouse, l.name("t"), []string{"-"}, opts)
		return err
	}
}

// One load is paused before each of its operations while the other runs, on a table that exists or not.
// A vacuum after the other may delete a file that the paused one is about to read.
func TestLoadsThatUpsertOneNewKeyBothSucceedAndLeaveOneRow(t *testing.T) {
	t.Parallel()
	paused, other := loadByKey("1,x", "50,x"), loadByKey("1,y", "50,y", "60,y")
	for name, c := range map[string]struct{ setUp, intruder statement }{
		"absent": {all(), other}, "used": {usedTable(), other}, "vacuumed": {usedTable(), all(other, vacuum())},
	} {
		setUp, intruder := c.setUp, c.intruder
		t.Run(name, func(t *testing.T) {
			onBothKinds(t, func(t *testing.T, start blobstore.Store) {
				newLake(t, start).must(setUp)
				first, second := outcome(t, start, paused, intruder)[0], outcome(t, start, intruder, paused)[0]
				for i, op := range trace(t, clone(t, start), paused) {
					if !sampled(start, op, i) {
						continue
					}
					t.Run(fmt.Sprint("at ", op.Number, " ", op.Method), func(t *testing.T) {
						store := clone(t, start)
						if pausedErr, intruderErr := runAround(t, store, op.Number, paused, intruder); pausedErr != nil || intruderErr != nil {
							t.Fatalf("the errors are %v and %v", pausedErr, intruderErr)
						}
						if got := look(t, store); got != first && got != second {
							t.Fatalf("the warehouse is\n%s\nwant\n%s\nor\n%s", got, first, second)
						}
					})
				}
			})
		})
	}
}

package predicate_test

import (
	"strings"
	"testing"

	"github.com/skeplake/skep/internal/data/predicate"
	"github.com/skeplake/skep/internal/data/stats"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/testkit/testenv"
)

func TestACoverKeepsOnlyTheRangeOfLongValues(t *testing.T) {
	for length, want := range map[int]predicate.Op{10: predicate.In, 1 << 20: predicate.AllOf} {
		field := types.Field{Name: "k", Type: types.Of(types.String)}
		cover := predicate.NewCover(field)
		for _, letter := range []string{"b", "a", "d", "c"} {
			testenv.Check(t, cover.Add(stats.ArrayOf(field.Type, strings.Repeat(letter, length))))
		}
		if got := cover.Predicate().Op; got != want {
			t.Errorf("values of %d bytes gave the operator %d, want %d", length, got, want)
		}
	}
}

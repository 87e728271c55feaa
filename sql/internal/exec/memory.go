package exec

import (
	"context"
	"sync/atomic"
	"unsafe"

	"github.com/dustin/go-humanize"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/lang/syntax"
	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/sql/internal/plan"
)

// batchBytes is the size at which operators end the batches that they make.
func batchBytes(ctx context.Context) int64 { return column.BatchBytes(memory.From(ctx)) }

// account is what one operator holds of the budget.
type account struct {
	*memory.Account
	growing atomic.Int64 // the part that is in slices of extend
}

func openAccount(ctx context.Context) *account { return &account{Account: memory.From(ctx).Account()} }

// hasRoom reports whether the operator may take size bytes more, and its slices grow once again.
func (a *account) hasRoom(size int64) bool { return a.Fits(size + a.growing.Load()/2) }

// checkUnspillable refuses size bytes that a call needs in memory all at once, if no spilling could make room for them.
func (a *account) checkUnspillable(size int64, call *plan.Call, what string) error {
	const alwaysAllowed = 1 << 20
	limit := a.Budget().Limit()
	if size <= max(limit, alwaysAllowed) {
		return nil
	}
	return syntax.Errorf(call.Pos, "%s: %s must be in memory at once, which takes more than the budget of %s; "+
		"raise it with SET skep.memory=<size>", call.Column.Name, what, humanize.IBytes(uint64(limit)))
}

// extend lengthens s to at least n elements, and charges mem for what it allocates.
func extend[T any](mem *account, s []T, n int) []T {
	grown := lengthen(s, n)
	if size := int64(cap(grown)-cap(s)) * int64(unsafe.Sizeof(s[0])); size > 0 {
		mem.Add(size)
		mem.growing.Add(size)
	}
	return grown
}

// lengthen makes s at least n elements long. If it needs more room, it takes half as much again.
func lengthen[T any](s []T, n int) []T {
	if n <= cap(s) {
		return s[:max(n, len(s))]
	}
	grown := make([]T, n, max(n, cap(s)+cap(s)/2))
	copy(grown, s)
	return grown
}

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
	grown := zeros[T](max(n, cap(s)+cap(s)/2))[:n]
	copy(grown, s)
	return grown
}

// zeros is make for a large slice that is read before it is written. A fresh page that is
// first read is mapped twice, and the second time interrupts every core.
func zeros[T any](n int) []T {
	const pageBytes, shareBytes = 4 << 10, 2 << 20
	s := make([]T, n)
	size := int(unsafe.Sizeof(s[0]))
	if n*size < 4*pageBytes {
		return s
	}
	step, share := max(pageBytes/size, 1), shareBytes/size
	spread((n+share-1)/share, func(part int) {
		var zero T
		for i := part * share; i < min((part+1)*share, n); i += step {
			s[i] = zero
		}
	})
	return s
}

// warm reads some elements of s, unless all of it is likely to be in the cache. With no
// branch between the reads, their waits overlap. It returns something so that they are not dropped.
//
//go:noinline
func warm[T any](s []T, places []int32) (sum byte) {
	const cachedBytes = 256 << 10
	size := int(unsafe.Sizeof(s[0]))
	if len(s)*size <= cachedBytes {
		return 0
	}
	for _, at := range places {
		sum += *(*byte)(unsafe.Pointer(&s[max(at, 0)]))
	}
	return sum
}

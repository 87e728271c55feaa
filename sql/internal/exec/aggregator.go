package exec

import (
	"context"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/extsort"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/sql/internal/plan"
)

// aggregator computes one call of a grouping. Two things can outgrow the budget even when the
// number of groups does not: the values that DISTINCT has seen, and states that are text or nested.
type aggregator struct {
	accumulator
	call *plan.Call
	mem  *account // the grouping's

	// With DISTINCT. Its rows have the group, the arguments, the row's number in the input, and a key.
	seen       *keyPass
	seenSchema *arrow.Schema
	rowsSeen   int64

	// Once such states have filled the account, the rows wait here. They have the group, the argument and a key.
	postponed *extsort.Sorter
	sorted    array.RecordReader
	complete  int // the groups below this have all their postponed rows
}

func newAggregator(ctx context.Context, call *plan.Call, mem *account) *aggregator {
	a := &aggregator{accumulator: newAccumulator(call, mem), call: call, mem: mem}
	if countsValuesOnce(call) {
		a.seen = distinct(!dependsOnOrder(call)).newPass(ctx, 0)
	}
	return a
}

func countsValuesOnce(call *plan.Call) bool {
	return call.Distinct && call.Function != plan.Min && call.Function != plan.Max
}

func variesInSize(call *plan.Call) bool {
	t := call.Column.Type
	return t.IsText() || t.Kind == types.Binary || t.IsNested() || call.Function.IsPercentile()
}

// spillsByItself is true of the calls that may need files and accounts of their own.
func spillsByItself(call *plan.Call) bool { return countsValuesOnce(call) || variesInSize(call) }

func (a *aggregator) close() {
	if a.seen != nil {
		a.seen.close()
	}
	if a.postponed != nil {
		a.postponed.Close()
	}
}

// feed gives each row to its group, unless that is none.
func (a *aggregator) feed(ctx context.Context, groups []int32, args []arrow.Array) error {
	if a.seen != nil {
		return a.feedDistinct(ctx, groups, args)
	}
	return a.accumulate(ctx, groups, args)
}

// feedDistinct is feed for the first row with each value. Some of those come only in later calls, or in finish.
func (a *aggregator) feedDistinct(ctx context.Context, groups []int32, args []arrow.Array) (err error) {
	arrays := append([]arrow.Array{int32Array(groups)}, args...)
	rows := rowsWithGroups(groups)
	if len(rows) < len(groups) {
		if arrays, err = take(arrays, rows); err != nil {
			return err
		}
	}
	keys, err := keyArray(arrays...)
	if err != nil {
		return err
	}
	numbers := make([]int64, len(rows))
	for i := range numbers {
		numbers[i] = a.rowsSeen + int64(i)
	}
	a.rowsSeen += int64(len(rows))
	rec := recordOf(append(arrays, column.FromValues(arrow.PrimitiveTypes.Int64, numbers, nil), keys)...)
	defer rec.Release()
	a.seenSchema = rec.Schema()
	return a.seen.add(ctx, rec, a.accumulating(ctx))
}

// accumulating is the sink for the rows that come out of seen.
func (a *aggregator) accumulating(ctx context.Context) sink {
	return func(rec arrow.Record) error {
		return a.accumulate(ctx, column.Values[int32](rec.Column(0)), rec.Columns()[1:][:len(a.call.Args)])
	}
}

func rowsWithGroups(groups []int32) []int32 {
	rows := make([]int32, 0, len(groups))
	for row, group := range groups {
		if group != none {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

// onlyRows returns groups with none for all but the given rows.
func onlyRows(groups, rows []int32) []int32 {
	kept := slices.Repeat([]int32{none}, len(groups))
	for _, row := range rows {
		kept[row] = groups[row]
	}
	return kept
}

func (a *aggregator) accumulate(ctx context.Context, groups []int32, args []arrow.Array) error {
	if a.postponed == nil && (!variesInSize(a.call) || a.mem.Fits(0)) {
		addUnlessNull(a.accumulator, groups, args)
		return nil
	}
	arrays, err := take([]arrow.Array{int32Array(groups), args[0]}, rowsWithGroups(groups))
	if err != nil {
		return err
	}
	keys, err := keyArray(arrays[0])
	if err != nil {
		return err
	}
	rec := recordOf(append(arrays, keys)...)
	defer rec.Release()
	if a.postponed == nil {
		a.postponed = extsort.NewSorter(ctx, rec.Schema())
	}
	return a.postponed.Add(rec)
}

// finish ends the input, and feeds the values that DISTINCT has kept back.
func (a *aggregator) finish(ctx context.Context) error {
	if a.seen == nil {
		return nil
	}
	values := source(a.seen.finish)
	if a.seen.overflow.parts != nil && dependsOnOrder(a.call) {
		values = sortedBy(values, a.seenSchema, 1+len(a.call.Args))
	}
	return values(ctx, a.accumulating(ctx))
}

// dependsOnOrder is true of collecting, and of floating point for its rounding.
func dependsOnOrder(call *plan.Call) bool {
	return call.Function != plan.Count && (variesInSize(call) || call.Args[0].Type().IsFloat())
}

func sortedBy(in source, schema *arrow.Schema, col int) source {
	return func(ctx context.Context, emit sink) error {
		rows := extsort.Sort(ctx, reader(ctx, schema, in), []extsort.Key{{Column: col}})
		defer rows.Release()
		return drain(ctx, rows, emit)
	}
}

// prepare completes the groups from from on, until their results fill a batch or to is reached,
// and returns where it stopped. Groups must be prepared in order.
func (a *aggregator) prepare(ctx context.Context, from, to int) (int, error) {
	if !variesInSize(a.call) {
		return to, nil
	}
	for room := batchBytes(ctx); from < to && room > 0; from++ {
		if err := a.addPostponed(from); err != nil {
			return 0, err
		}
		room -= int64(a.resultBytes(from))
	}
	return from, nil
}

// addPostponed reads the postponed rows up to the last of a group.
func (a *aggregator) addPostponed(group int) error {
	if a.postponed == nil {
		return nil
	}
	if a.sorted == nil {
		a.sorted = a.postponed.Finish()
	}
	for a.complete <= group && a.sorted.Next() {
		rec := a.sorted.Record()
		groups := column.Values[int32](rec.Column(0))
		addUnlessNull(a.accumulator, groups, rec.Columns()[1:2])
		a.complete = int(groups[len(groups)-1])
		if err := a.mem.checkUnspillable(int64(a.resultBytes(group)), a.call, "the values of one group"); err != nil {
			return err
		}
	}
	return a.sorted.Err()
}

// takeResults returns the results of prepared groups, and frees their values.
func (a *aggregator) takeResults(from, to int) (arrow.Array, error) {
	results, err := a.results(from, to)
	if variesInSize(a.call) {
		a.reset(from, to)
	}
	return results, err
}

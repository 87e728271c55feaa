package exec

import (
	"math"
	"math/big"
	"math/bits"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/decimal"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/lang/expr"
	"github.com/skeplake/skep/internal/lang/syntax"
	"github.com/skeplake/skep/sql/internal/plan"
)

// accumulator computes one aggregate for numbered groups.
type accumulator interface {
	// grow adds empty groups, up to n.
	grow(n int)
	// add gives each row to its group, unless that is none. No other row has a NULL.
	add(groups []int32, args []arrow.Array)
	// merge gives one group the rows of another too.
	merge(into, from int)
	// reset empties a range of groups.
	reset(from, to int)
	// remove deletes a range of empty groups, and renumbers those after it.
	remove(from, to int)
	// resultBytes is the size of a group's result if that is text or nested, and else 0.
	resultBytes(group int) int
	results(from, to int) (arrow.Array, error)
}

// addUnlessNull gives each row to its group, unless that is none or the row has a NULL.
func addUnlessNull(a accumulator, groups []int32, args []arrow.Array) {
	for _, arg := range args {
		switch arg.NullN() {
		case len(groups):
			return
		case 0:
			continue
		}
		groups = slices.Clone(groups)
		valid, offset := arg.NullBitmapBytes(), arg.Data().Offset()
		for row := range groups {
			if bitutil.BitIsNotSet(valid, offset+row) {
				groups[row] = none
			}
		}
	}
	a.add(groups, args)
}

func newAccumulator(call *plan.Call, mem *account) accumulator {
	switch call.Function {
	case plan.Count:
		return &counter{states[int64]{mem: mem}}
	case plan.CollectList, plan.CollectSet:
		return newCollector(call, mem)
	case plan.Percentile, plan.PercentileApprox:
		return &percentiles{states: states[[]float64]{mem: mem}, call: call}
	case plan.Min, plan.Max:
		return newExtreme(call, mem)
	case plan.Sum, plan.Avg:
		if call.Args[0].Type().IsFloat() {
			return &floatSum{states: states[floatTotal]{mem: mem}, average: call.Function == plan.Avg}
		}
		return &exactSum{states: states[exactTotal]{mem: mem}, call: call}
	default:
		return &statistic{states: states[moments]{mem: mem}, function: call.Function}
	}
}

// states holds a state for each group. The zero state has seen no rows.
type states[S any] struct {
	mem *account
	of  []S
}

func (s *states[S]) grow(n int)          { s.of = extend(s.mem, s.of, n) }
func (s *states[S]) reset(from, to int)  { clear(s.of[from:to]) }
func (s *states[S]) remove(from, to int) { s.of = slices.Delete(s.of, from, to) }
func (*states[S]) resultBytes(int) int   { return 0 }

// warmAhead brings the states of the next rows into the cache, now and then, for a loop that branches on them.
func (s *states[S]) warmAhead(groups []int32, row int) {
	if row%blockKeys == 0 {
		warm(s.of, groups[row:min(row+blockKeys, len(groups))])
	}
}

// collect makes an array of the result of each state, which is NULL unless ok.
func collect[S, T any](dt arrow.DataType, states []S, result func(*S) (value T, ok bool)) arrow.Array {
	values, valid := make([]T, len(states)), []byte(nil)
	for i := range states {
		var ok bool
		if values[i], ok = result(&states[i]); !ok {
			valid = setNull(valid, i, len(states))
		}
	}
	return column.FromValues(dt, values, valid)
}

type counter struct{ states[int64] }

func (c *counter) add(groups []int32, _ []arrow.Array) {
	for _, group := range groups {
		if group != none {
			c.of[group]++
		}
	}
}

func (c *counter) merge(into, from int) { c.of[into] += c.of[from] }

func (c *counter) results(from, to int) (arrow.Array, error) {
	return collect(arrow.PrimitiveTypes.Int64, c.of[from:to], func(n *int64) (int64, bool) { return *n, true }), nil
}

type floatTotal struct {
	sum   float64
	count int64
}

type floatSum struct {
	states[floatTotal]
	average bool
}

func (s *floatSum) add(groups []int32, args []arrow.Array) {
	for row, value := range column.Values[float64](args[0]) {
		if group := groups[row]; group != none {
			s.of[group].sum += value
			s.of[group].count++
		}
	}
}

func (s *floatSum) merge(into, from int) {
	s.of[into].sum += s.of[from].sum
	s.of[into].count += s.of[from].count
}

func (s *floatSum) results(from, to int) (arrow.Array, error) {
	return collect(arrow.PrimitiveTypes.Float64, s.of[from:to], func(t *floatTotal) (float64, bool) {
		if s.average {
			return t.sum / float64(t.count), t.count > 0
		}
		return t.sum, t.count > 0
	}), nil
}

// exactTotal is a sum in 192 bits, so that only the result can overflow, whatever the order of the rows.
type exactTotal struct {
	low, middle, high uint64
	count             int64
}

func (t *exactTotal) add(other exactTotal) {
	var carry uint64
	t.low, carry = bits.Add64(t.low, other.low, 0)
	t.middle, carry = bits.Add64(t.middle, other.middle, carry)
	t.high, _ = bits.Add64(t.high, other.high, carry)
	t.count += other.count
}

// narrow returns the sum if it has 128 bits.
func (t *exactTotal) narrow() (decimal128.Num, bool) {
	return decimal128.New(int64(t.middle), t.low), int64(t.high) == int64(t.middle)>>63
}

func (t *exactTotal) bigInt() *big.Int {
	sum := big.NewInt(int64(t.high))
	for _, word := range []uint64{t.middle, t.low} {
		sum.Add(sum.Lsh(sum, 64), new(big.Int).SetUint64(word))
	}
	return sum
}

// exactSum is sum or avg of BIGINT or DECIMAL.
type exactSum struct {
	states[exactTotal]
	call *plan.Call
}

func (s *exactSum) add(groups []int32, args []arrow.Array) {
	if args[0].DataType().ID() == arrow.INT64 {
		for row, v := range column.Values[int64](args[0]) {
			if group := groups[row]; group != none {
				s.of[group].add(exactTotal{uint64(v), uint64(v >> 63), uint64(v >> 63), 1})
			}
		}
		return
	}
	for row, v := range column.Values[decimal128.Num](args[0]) {
		if group := groups[row]; group != none {
			s.of[group].add(exactTotal{v.LowBits(), uint64(v.HighBits()), uint64(v.HighBits() >> 63), 1})
		}
	}
}

func (s *exactSum) merge(into, from int) { s.of[into].add(s.of[from]) }

func (s *exactSum) results(from, to int) (arrow.Array, error) {
	result, totals, overflow := s.call.Column.Type, s.of[from:to], false
	var arr arrow.Array
	switch dt := column.ArrowType(result); {
	case result.Kind == types.Double:
		arr = collect(dt, totals, func(t *exactTotal) (float64, bool) {
			sum, _ := t.narrow() // no count of 64-bit values passes 128 bits
			return decimal.Float(sum, 0, 64) / float64(t.count), t.count > 0
		})
	case result.Kind == types.BigInt:
		arr = collect(dt, totals, func(t *exactTotal) (int64, bool) {
			sum, _ := t.narrow()
			value, fits := decimal.Int64(sum)
			overflow = overflow || !fits
			return value, fits && t.count > 0
		})
	case s.call.Function == plan.Avg:
		scale := decimal.Power(result.Scale - s.call.Args[0].Type().Scale).BigInt()
		arr = collect(dt, totals, func(t *exactTotal) (decimal128.Num, bool) { return t.average(scale) })
	default:
		arr = collect(dt, totals, func(t *exactTotal) (decimal128.Num, bool) {
			sum, fits := t.narrow()
			fits = fits && decimal.Fits(sum, result.Precision)
			overflow = overflow || !fits
			return sum, fits && t.count > 0
		})
	}
	if overflow && !s.call.Lenient {
		return nil, syntax.Errorf(s.call.Pos, "%s: %w for %s; CAST its argument to a wider type", s.call.Column.Name, expr.ErrOverflow, result)
	}
	return arr, nil
}

// average multiplies the mean by scale and rounds it half away from zero.
func (t *exactTotal) average(scale *big.Int) (decimal128.Num, bool) {
	if t.count == 0 {
		return decimal128.Num{}, false
	}
	sum := t.bigInt()
	half := big.NewInt(int64(sum.Sign()) * (t.count / 2))
	sum.Add(sum.Mul(sum, scale), half)
	return decimal128.FromBigInt(sum.Quo(sum, big.NewInt(t.count))), true
}

// moments are the means of x and y and the sums of products of their deviations,
// which lose far less to rounding than sums of squares do.
type moments struct{ n, meanX, meanY, xx, yy, xy float64 }

func (m *moments) add(other moments) {
	if m.n == 0 {
		*m = other
		return
	}
	if other.n == 0 {
		return
	}
	dx, dy := other.meanX-m.meanX, other.meanY-m.meanY
	share := other.n / (m.n + other.n)
	weight := m.n * share
	m.xx += other.xx + dx*dx*weight
	m.yy += other.yy + dy*dy*weight
	m.xy += other.xy + dx*dy*weight
	m.n, m.meanX, m.meanY = m.n+other.n, m.meanX+dx*share, m.meanY+dy*share
}

// statistic is the variance family. A variance is the covariance of a value with itself.
type statistic struct {
	states[moments]
	function plan.Function
}

func (s *statistic) add(groups []int32, args []arrow.Array) {
	y := column.Values[float64](args[len(args)-1])
	for row, x := range column.Values[float64](args[0]) {
		if group := groups[row]; group != none {
			s.of[group].add(moments{n: 1, meanX: x, meanY: y[row]})
		}
	}
}

func (s *statistic) merge(into, from int) { s.of[into].add(s.of[from]) }

func (s *statistic) results(from, to int) (arrow.Array, error) {
	return collect(arrow.PrimitiveTypes.Float64, s.of[from:to], func(m *moments) (float64, bool) {
		switch s.function {
		case plan.VarPop, plan.CovarPop:
			return m.xy / m.n, m.n > 0
		case plan.VarSamp: // of one value it is 0 in Hive 2.3
			return m.xx / max(m.n-1, 1), m.n > 0
		case plan.CovarSamp:
			return m.xy / (m.n - 1), m.n > 1
		case plan.StddevPop:
			return math.Sqrt(m.xx / m.n), m.n > 0
		case plan.StddevSamp:
			return math.Sqrt(m.xx / max(m.n-1, 1)), m.n > 0
		default:
			return m.xy / math.Sqrt(m.xx) / math.Sqrt(m.yy), m.xx != 0 && m.yy != 0
		}
	}), nil
}

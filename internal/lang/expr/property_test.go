package expr_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/lang/expr"
	"github.com/skeplake/skep/internal/testkit/testenv"
)

const seed = 20260301

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// awkwardRows has the columns of sampleRow, filled with NULLs and with values at the edges of their types.
func awkwardRows(t testing.TB, rows int) arrow.Record {
	r := rand.New(rand.NewPCG(seed, 0))
	texts := []string{"", " ", "12", "-3.5", "né 東京", "a,b,,c", "2024-02-29", "2023-12-31 23:59:59.5", `{"a":[1]}`, "a%", "http://h/p?k=v"}
	floats := []string{"0", "-0.0", "0.1", "-2.5", "1e30", "NaN", "-Infinity"}
	choices := map[string][]string{
		"tinyint": {"0", "-7", "-128", "127"}, "smallint": {"1", "300", "-32768"}, "int": {"0", "1", "-1", "7", "-2147483648", "2147483647"},
		"bigint": {"0", "-1", "3000000000", "-9223372036854775808", "9223372036854775807"}, "float": floats, "double": floats,
		"decimal(6,2)": {"0", "-10.25", "9999.99", "0.05"}, "decimal(38,10)": {"1", "-9999999999999999999999999999.9999999999"},
		"decimal(38,30)": {"0", "1e-30", "-99999999.5"}, "string": texts, "date": {"0001-01-01", "2024-02-29", "9999-12-31"},
		"timestamp": {"0001-01-01", "1969-12-31 23:59:59.999999", "9999-12-31 23:59:59"}, "boolean": {"true", "false"},
	}
	var inputs []input
	for _, field := range sampleRow(t).Schema().Fields() {
		in := input{name: field.Name, typ: column.TypeOf(field).String()}
		for range rows {
			in.values = append(in.values, pick(r, append(choices[in.typ], null)...))
		}
		inputs = append(inputs, in)
	}
	return record(t, inputs...)
}

// checkRowsAreIndependent compares a batch, sliced at an odd offset, with its rows taken one by one.
func checkRowsAreIndependent(t *testing.T, text string, rec arrow.Record) {
	e, err := bind(text, rec.Schema(), expr.Options{Lenient: true})
	if err != nil || !expr.Deterministic(e) {
		return
	}
	if _, err := evaluate(e, rec.NewSlice(1, 1)); err != nil {
		t.Errorf("%s fails on no rows: %v", text, err)
	}
	rec = rec.NewSlice(3, rec.NumRows())
	together, batchErr := evaluate(e, rec)
	if batchErr != nil && !expr.CanFail(e) {
		t.Errorf("%s cannot fail, but did: %v", text, batchErr)
	}
	for row := range rec.NumRows() {
		alone, err := evaluate(e, rec.NewSlice(row, row+1))
		if err != nil && batchErr != nil {
			return
		}
		if err != nil || batchErr == nil && alone[0] != together[row] {
			t.Fatalf("%s: row %d is %v, %v alone, but in its batch one of %v", text, row, alone, err, together)
		}
	}
	if batchErr != nil {
		t.Errorf("%s fails only in a batch: %v", text, batchErr)
	}
}

func TestRowsDoNotAffectEachOther(t *testing.T) {
	rec := awkwardRows(t, 75)
	for _, e := range slices.Concat(examples(t, "hive/*.txt"), examples(t, "departures.txt"), examples(t, "faults.txt"), examples(t, "nested.txt")) {
		checkRowsAreIndependent(t, e.text, rec)
		checkRowsAreIndependent(t, fmt.Sprintf("if(ok, %s, null)", e.text), rec.NewSlice(0, 12))
	}
}

func TestEveryFunctionCopesWithEveryKindOfArgument(t *testing.T) {
	r, rec := rand.New(rand.NewPCG(seed, 1)), awkwardRows(t, 12)
	operands := append(column.Names(rec.Schema()), "null", "2", "'a'", "1.50", "binary(s)", "split(s, ',')", "split('1,2', ',')", "array(null)", "array(i, 1)",
		"cast(s as char(3))", "if(ok, 'x', 'x')", "cast(ts as timestamp_ntz)", "array()", "map()", "str_to_map(s)", "map(coalesce(i, 0), array(s))",
		"if(ok, struct(i, s), null)", "array(named_struct('a', d), null)")
	forms := []string{"%s + %s", "%s / %s", "%s div %s", "%s %% %s", "%s & %s", "%s < %s", "%s <=> %s", "%s or %s", "%s[%s]", "%s like %s",
		"%s in (%s, 1, 2, 3, 4)", "%s in (%s, '1', '2', '3', null)", "case %s when %s then 1 end", "%s + interval (%s) month"}
	for _, form := range forms {
		for _, a := range operands {
			for _, b := range operands {
				checkRowsAreIndependent(t, fmt.Sprintf(form, a, b), rec)
			}
		}
	}
	calls := 60
	if testenv.Full() {
		calls = 1000
	}
	for _, f := range expr.Functions() {
		for range calls {
			args := make([]string, 1+r.IntN(3))
			for i := range args {
				args[i] = pick(r, operands...)
			}
			checkRowsAreIndependent(t, f.Name+"("+strings.Join(args, ", ")+")", rec)
		}
	}
}

func TestIntegerArithmeticIsExactOrNull(t *testing.T) {
	r := rand.New(rand.NewPCG(seed, 2))
	operations := map[string]func(z, x, y *big.Int) *big.Int{
		"+": (*big.Int).Add, "-": (*big.Int).Sub, "*": (*big.Int).Mul, "%": (*big.Int).Rem, "div": (*big.Int).Quo,
	}
	for typ, bits := range map[string]int{"tinyint": 8, "smallint": 16, "int": 32, "bigint": 64} {
		inputs := []input{{name: "a", typ: typ}, {name: "b", typ: typ}}
		for i := range 4000 {
			n := pick(r, math.MinInt64, math.MaxInt64, -1, int64(r.Uint64()), int64(r.Uint64())>>r.IntN(bits)) >> (64 - bits)
			inputs[i%2].values = append(inputs[i%2].values, fmt.Sprint(n))
		}
		rec := record(t, inputs...)
		for op, exact := range operations {
			e := mustBind(t, "a "+op+" b", rec.Schema(), expr.Options{Lenient: true})
			got, err := evaluate(e, rec)
			if err != nil {
				t.Fatal(err)
			}
			for row := range got {
				x, _ := new(big.Int).SetString(inputs[0].values[row], 10)
				y, _ := new(big.Int).SetString(inputs[1].values[row], 10)
				want := "NULL"
				if y.Sign() != 0 || op != "%" && op != "div" {
					if z := exact(new(big.Int), x, y); z.IsInt64() && z.Int64()>>(e.Type().Bits()-1) == z.Int64()>>63 {
						want = z.String()
					}
				}
				if got[row] != want {
					t.Fatalf("%s: %s %s %s = %s; want %s", typ, x, op, y, got[row], want)
				}
			}
		}
	}
}

func TestLikeAgreesWithARegularExpression(t *testing.T) {
	r := rand.New(rand.NewPCG(seed, 3))
	word := func(letters ...string) (text string) {
		for range r.IntN(7) {
			text += pick(r, letters...)
		}
		return text
	}
	texts, patterns := input{name: "s", typ: "string"}, input{name: "p", typ: "string"}
	for range 5000 {
		texts.values, patterns.values = append(texts.values, word("a", "a", "é", "%")), append(patterns.values, word("a", "é", "%", "%", "_", `\%`))
	}
	rec := record(t, texts, patterns)
	got, err := evaluate(mustBind(t, "s like p", rec.Schema(), options), rec)
	if err != nil {
		t.Fatal(err)
	}
	asRegexp := strings.NewReplacer(`\%`, "%", "%", ".*", "_", ".")
	for row, pattern := range patterns.values {
		if want := regexp.MustCompile("^" + asRegexp.Replace(pattern) + "$").MatchString(texts.values[row]); got[row] != fmt.Sprint(want) {
			t.Fatalf("%q like %q = %s", texts.values[row], pattern, got[row])
		}
	}
}

func TestPrintedTimesReadBack(t *testing.T) {
	r := rand.New(rand.NewPCG(seed, 4))
	seconds := input{name: "n", typ: "bigint"}
	for range 2000 {
		seconds.values = append(seconds.values, fmt.Sprint(r.Int64N(300e9)-60e9))
	}
	rec := record(t, seconds)
	for _, pattern := range []string{"yyyyMMddHHmmss", "EEEE, MMMM d yyyy h:m:s a Z", "yyyy DDD k m s", "YYYY w u KK a mm ss", "yyyy MMM W E H m s", "yyyy M F E H m s"} {
		e := mustBind(t, fmt.Sprintf("unix_timestamp(from_unixtime(n, '%s'), '%[1]s')", pattern), rec.Schema(), options)
		if got, err := evaluate(e, rec); err != nil || !slices.Equal(got, seconds.values) {
			t.Errorf("%s: some times changed (%v)", pattern, err)
		}
	}
}

func FuzzExpressions(f *testing.F) {
	for i, e := range examples(f, "hive/*.txt") {
		if i%16 == 0 {
			f.Add(e.text)
		}
	}
	for _, e := range examples(f, "nested.txt") {
		f.Add(e.text)
	}
	rec := awkwardRows(f, 8)
	f.Fuzz(func(t *testing.T, text string) { checkRowsAreIndependent(t, text, rec) })
}

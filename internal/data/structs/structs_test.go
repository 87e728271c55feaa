package structs_test

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/google/uuid"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/conform"
	"github.com/skeplake/skep/internal/data/structs"
)

type audit struct {
	CreatedAt time.Time
	hidden    int
}

type color string

type everything struct {
	audit
	UserID     int64 `skep:",notnull"`
	HTTPStatus int16
	URLs       int
	Tiny       int8
	Int        int32
	U8         uint8
	U16        uint16
	U32        uint32
	U64        uint64
	Single     float32
	Double     *float64
	Flag       bool
	Maybe      *bool
	Color      color `skep:"shade,varchar(9)"`
	Note       *string
	Raw        []byte
	Hash       [2]byte
	Day        time.Time      `skep:",date"`
	Wall       *time.Time     `skep:",timestamp_ntz"`
	Exact      decimal128.Num `skep:",decimal(30,2)"`
	Price      string         `skep:",decimal(10, 2),notnull"`
	Cost       float64        `skep:",decimal(10,2)"`
	Token      uuid.UUID
	Address    *netip.Addr
	Count      sql.Null[int32]
	Seen       sql.NullTime
	Body       json.RawMessage
	Skipped    chan int `skep:"-"`
}

func layout[T any](t testing.TB) *structs.Layout[T] {
	t.Helper()
	l, err := structs.LayoutOf[T]()
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// through writes rows as From and reads them as To.
func through[To, From any](t testing.TB, rows []From, keys ...string) (out []To, _ error) {
	r := layout[From](t).FromSlice(rows)
	defer r.Release()
	err := layout[To](t).Each(r, keys, func(row To) bool {
		out = append(out, row)
		return true
	})
	return out, err
}

func TestSchemaFollowsFieldsAndTags(t *testing.T) {
	var columns []string
	for _, f := range layout[everything](t).Schema().Fields() {
		columns = append(columns, f.Name+" "+column.TypeOf(f).String()+map[bool]string{false: "!"}[f.Nullable])
	}
	want := "created_at timestamp, user_id bigint!, http_status smallint, urls bigint, tiny tinyint, int int, " +
		"u8 smallint, u16 int, u32 bigint, u64 decimal(20,0), single float, double double, flag boolean, maybe boolean, " +
		"shade varchar(9), note string, raw binary, hash binary, day date, wall timestamp_ntz, exact decimal(30,2), " +
		"price decimal(10,2)!, cost decimal(10,2), token string, address string, count int, seen timestamp, body string"
	if got := strings.Join(columns, ", "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func examples(n int) []everything {
	at := time.Date(1969, 3, 1, 2, 3, 4, 5000, time.UTC)
	rows := make([]everything, n)
	for i := range rows {
		rows[i] = everything{UserID: int64(i), Price: "0.00"}
		if i%3 == 0 {
			rows[i] = everything{
				audit{at, 0}, int64(i), -404, math.MinInt, -8, 32, 255, 65535, math.MaxUint32, math.MaxUint64, 1.5, new(float64(i)), true, new(i%2 == 0),
				"red", new(""), []byte{}, [2]byte{1, 2}, at.Truncate(24 * time.Hour), &at, decimal128.New(-2, 5), "19.99", 19.99,
				uuid.UUID{byte(i)}, new(netip.MustParseAddr("192.0.2.1")), sql.Null[int32]{Valid: true}, sql.NullTime{Time: at, Valid: true}, json.RawMessage(`{"a":1}`), nil,
			}
		}
	}
	return rows
}

func TestEveryTypeSurvivesARoundTrip(t *testing.T) {
	rows := examples(40_000) // more than a batch
	got, err := through[everything](t, rows)
	if err != nil || len(got) != len(rows) {
		t.Fatalf("got %d rows, %v", len(got), err)
	}
	for i := range rows {
		if !reflect.DeepEqual(got[i], rows[i]) {
			t.Fatalf("row %d:\ngot  %+v\nwant %+v", i, got[i], rows[i])
		}
	}
}

func TestRowsMayBePointers(t *testing.T) {
	rows := examples(2)
	got, err := through[*everything](t, []*everything{&rows[0], &rows[1]})
	if err != nil || !reflect.DeepEqual(got, []*everything{&rows[0], &rows[1]}) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := through[everything](t, []*everything{&rows[0], nil}); fmt.Sprint(err) != "row 2 is a nil pointer" {
		t.Errorf("a nil row gives %v", err)
	}
}

func TestTimesKeepTheirInstantOrTheirWallClock(t *testing.T) {
	type in struct {
		At   time.Time
		Day  time.Time `skep:",date"`
		Wall time.Time `skep:",timestamp_ntz"`
	}
	type out struct{ At, Day, Wall string }
	at := time.Date(2026, 3, 1, 1, 0, 0, 1999, time.FixedZone("", 9*3600))
	got, err := through[out](t, []in{{at, at, at}})
	if want := (out{"2026-02-28 16:00:00.000001", "2026-03-01", "2026-03-01 01:00:00.000001"}); err != nil || got[0] != want {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

type one[V any] struct{ V V }

func failure[T any](_ T, err error) error { return err }

func TestValuesThatDoNotFitAreNamed(t *testing.T) {
	type price struct {
		V float64 `skep:",decimal(5,2)"`
	}
	late := make([]one[int], 40_000)
	late[39_000].V = -1
	for want, err := range map[string]error{
		"row 39001, column v: -1 does not fit uint8":                 failure(through[one[uint8]](t, late)),
		"row 1, column v: -1 does not fit uint64":                    failure(through[one[uint64]](t, []one[int]{{-1}})),
		"row 2, column v: NULL does not fit the field one[int].V":    failure(through[one[int]](t, []one[*int]{{new(1)}, {}})),
		"row 1, column v: 0.125 would lose digits as decimal(5,2)":   failure(through[price](t, []price{{0.125}})),
		"row 1, column v: 10000-01-01 00:00:00 +0000 UTC is out of ": failure(through[one[string]](t, []one[time.Time]{{time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)}})),
		"row 1, column v: 3 bytes do not fit [2]byte":                failure(through[one[[2]byte]](t, []one[[]byte]{{[]byte("abc")}})),
		"row 1, column v: invalid UUID":                              failure(through[one[uuid.UUID]](t, []one[string]{{"x"}})),
	} {
		if _, placed := errors.AsType[*conform.Error](err); !placed || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestNullKeyReadsAsEmptyString(t *testing.T) {
	if got, err := through[one[string]](t, []one[*string]{{}}, "V"); err != nil || got[0].V != "" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestUnusableStructsAreExplained(t *testing.T) {
	type twins struct {
		UserID int
		Other  int `skep:"USER_ID"`
	}
	type badTag struct {
		V int `skep:"v,omitempty"`
	}
	type openTag struct {
		V int `skep:"v,decimal(5"`
	}
	type badPair struct {
		V bool `skep:",date"`
	}
	type misspelt struct{ UsreID int }
	for want, err := range map[string]error{
		"must be a struct":                   failure(structs.LayoutOf[int]()),
		"no exported fields":                 failure(structs.LayoutOf[time.Time]()),
		"no column type holds a chan int":    failure(structs.LayoutOf[one[[]chan int]]()),
		"no column type holds a *int":        failure(structs.LayoutOf[one[**int]]()),
		"needs a tag that gives its scale":   failure(structs.LayoutOf[one[decimal128.Num]]()),
		"are both the column USER_ID":        failure(structs.LayoutOf[twins]()),
		`unknown type "omitempty"`:           failure(structs.LayoutOf[badTag]()),
		`expected the ")"`:                   failure(structs.LayoutOf[openTag]()),
		"a bool cannot be a date":            failure(structs.LayoutOf[badPair]()),
		"there is no column usre_id":         failure(through[misspelt](t, examples(1))),
		"it cannot hold the bigint column v": failure(through[one[time.Time]](t, []one[int]{})),
	} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestSequenceMayReuseItsBuffers(t *testing.T) {
	r := layout[*one[[]byte]](t).FromSeq(func(yield func(*one[[]byte], error) bool) {
		row := &one[[]byte]{V: make([]byte, 1)}
		for _, row.V[0] = range []byte("abc") {
			if !yield(row, nil) {
				return
			}
		}
	})
	defer r.Release()
	var got []string
	err := layout[one[[]byte]](t).Each(r, nil, func(row one[[]byte]) bool {
		got = append(got, string(row.V))
		return true
	})
	if want := []string{"a", "b", "c"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestSequenceErrorIsNotItsEnd(t *testing.T) {
	r := layout[one[int]](t).FromSeq(func(yield func(one[int], error) bool) {
		_ = yield(one[int]{}, nil) && yield(one[int]{}, io.EOF)
	})
	defer r.Release()
	if r.Next() || !errors.Is(r.Err(), io.EOF) {
		t.Errorf("got %v, want the sequence's error", r.Err())
	}
}

func TestEndlessSequenceGivesBoundedBatchesAndStopsOnRelease(t *testing.T) {
	stopped := false
	r := layout[one[string]](t).FromSeq(func(yield func(one[string], error) bool) {
		for long := strings.Repeat("x", 1<<20); !stopped; {
			stopped = !yield(one[string]{long}, nil)
		}
	})
	if !r.Next() || r.Record().NumRows() != 8 {
		t.Errorf("the first batch is %v, %v; want 8 rows", r.Record(), r.Err())
	}
	if r.Release(); !stopped {
		t.Error("the sequence was left running")
	}
}

type order struct {
	ID, Customer int64
	PlacedAt     time.Time
	Product      string
	Price        float64
	Note         *string
}

func orders(n int) []order {
	return slices.Repeat([]order{{1, 2, time.Unix(1e9, 0), "a product name", 9.5, new("a note of some thirty letters")}}, n)
}

func TestEncodingDoesNotAllocatePerRow(t *testing.T) {
	l, rows := layout[order](t), orders(30_000)
	if allocations := testing.AllocsPerRun(1, func() { l.FromSlice(rows).Next() }); allocations > 300 {
		t.Errorf("30,000 rows take %v allocations", allocations)
	}
}

func BenchmarkFromSlice(b *testing.B) {
	l, rows := layout[order](b), orders(1_000_000)
	for b.Loop() {
		r := l.FromSlice(rows)
		for r.Next() {
		}
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	l, rows := layout[order](b), orders(1_000_000)
	for b.Loop() {
		if err := l.Each(l.FromSlice(rows), nil, func(order) bool { return true }); err != nil {
			b.Fatal(err)
		}
	}
}

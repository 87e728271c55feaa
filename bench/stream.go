package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/skeplake/skep/table"
)

const parquetGoName = "parquet-go"

// structRace has a stream and parquet-go's GenericWriter write the same structs, inside this process.
type structRace[T any] struct {
	benchCase
	rows        []T
	partitionBy []string
	keyOf       func(*T) string // the value of the one partition key; nil without
}

// prepareStructs makes the rows of a case, takes their digest and returns the two writers.
func (t *trial) prepareStructs(context.Context) ([]contender, error) {
	const day = 24 * time.Hour
	m := newRowMaker(t.Rows, time.Duration(t.Partitions)*day)
	switch t.shape {
	case "nested":
		return structRace[visit]{}.prepare(t, m.visit)
	case "by-shop":
		r := structRace[shopOrder]{partitionBy: []string{"shop"}, keyOf: func(o *shopOrder) string { return o.Shop }}
		return r.prepare(t, func(row int) shopOrder { return m.shopOrder(row, t.Partitions) })
	case "by-day":
		first, days := m.timeOf(0), make([]string, t.Partitions)
		for i := range days {
			days[i] = first.AddDate(0, 0, i).Format(time.DateOnly)
		}
		dayOf := func(o *Order) string { return days[(o.PlacedAt.Unix()-first.Unix())/int64(day/time.Second)] }
		return structRace[Order]{partitionBy: []string{"day=to_date(placed_at)"}, keyOf: dayOf}.prepare(t, m.order)
	default:
		return structRace[Order]{}.prepare(t, m.order)
	}
}

func (r structRace[T]) prepare(t *trial, makeRow func(int) T) ([]contender, error) {
	r.benchCase, r.rows = t.benchCase, make([]T, t.Rows)
	byKey := map[string][]T{}
	for i := range r.rows {
		r.rows[i] = makeRow(i)
		key := r.key(&r.rows[i])
		byKey[key] = append(byKey[key], r.rows[i])
	}
	for key, rows := range byKey {
		batches, err := table.NewReader(table.Infallible(slices.Values(rows)))
		if err != nil {
			return nil, err
		}
		var dir uint64
		if name := r.keyName(); name != "" && !batches.Schema().HasField(name) {
			dir = xxh3.HashStringSeed(key, xxh3.HashString(name))
		}
		for batches.Next() {
			t.want.add(digestBatch(batches.Record(), r.partitionBy, dir))
		}
		err = batches.Err()
		batches.Release()
		if err != nil {
			return nil, err
		}
	}
	return []contender{{"skep", r.stream}, {parquetGoName, r.parquetGo}}, nil
}

func (r structRace[T]) key(row *T) string {
	if r.keyOf == nil {
		return ""
	}
	return r.keyOf(row)
}

func (r structRace[T]) keyName() string {
	name, _, _ := strings.Cut(strings.Join(r.partitionBy, ""), "=")
	return name
}

// feed deals the writes out to the case's goroutines, each of which gets its own function from newWriter.
func (r structRace[T]) feed(newWriter func() func([]T) error) error {
	var group errgroup.Group
	for i := range r.Goroutines {
		group.Go(func() error {
			write := newWriter()
			for from := i * r.WriteRows; from < len(r.rows); from += r.Goroutines * r.WriteRows {
				if err := write(r.rows[from:min(from+r.WriteRows, len(r.rows))]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (r structRace[T]) stream(ctx context.Context, out string) (outcome, error) {
	schema, err := table.SchemaOf[T]()
	if err != nil {
		return outcome{}, err
	}
	t, err := table.Create(ctx, filepath.Join(out, tableName), table.Definition{Schema: schema, PartitionBy: r.partitionBy})
	if err != nil {
		return outcome{}, err
	}
	return timed(func() error {
		stream, err := table.NewStream[T](ctx, t, table.StreamOptions{})
		if err != nil {
			return err
		}
		err = r.feed(func() func([]T) error {
			return func(rows []T) error {
				_, err := stream.Write(ctx, rows...)
				return err
			}
		})
		return errors.Join(err, stream.Close(ctx))
	})
}

// parquetFile is parquet-go's file of one partition. Its writer is not safe for concurrent use.
type parquetFile[T any] struct {
	mu     sync.Mutex
	file   *os.File
	writer *parquet.GenericWriter[T]
}

func (f *parquetFile[T]) write(rows []T) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, err := f.writer.Write(rows)
	return err
}

func (r structRace[T]) parquetGo(_ context.Context, out string) (outcome, error) {
	files := map[string]*parquetFile[T]{}
	for i := range r.rows {
		key, dir := r.key(&r.rows[i]), filepath.Join(out, tableName)
		if files[key] != nil {
			continue
		}
		if r.keyOf != nil {
			dir = filepath.Join(dir, r.keyName()+"="+key)
		}
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return outcome{}, err
		}
		file, err := os.Create(filepath.Join(dir, "rows.parquet"))
		if err != nil {
			return outcome{}, err
		}
		defer file.Close()
		writer := parquet.NewGenericWriter[T](file, parquet.Compression(&parquet.Snappy))
		files[key] = &parquetFile[T]{file: file, writer: writer}
	}
	return timed(func() error {
		err := r.feed(func() func([]T) error { return r.router(files) })
		for _, f := range files {
			err = errors.Join(err, f.writer.Close(), f.file.Sync())
		}
		return err
	})
}

// router returns a function that hands each file its share of some rows, in one call.
func (r structRace[T]) router(files map[string]*parquetFile[T]) func([]T) error {
	if r.keyOf == nil {
		return files[""].write
	}
	type share struct {
		file *parquetFile[T]
		rows []T
	}
	shares := map[string]*share{}
	for key, file := range files {
		shares[key] = &share{file: file}
	}
	var touched []*share
	return func(rows []T) error {
		touched = touched[:0]
		for i := range rows {
			s := shares[r.keyOf(&rows[i])]
			if len(s.rows) == 0 {
				touched = append(touched, s)
			}
			s.rows = append(s.rows, rows[i])
		}
		for _, s := range touched {
			if err := s.file.write(s.rows); err != nil {
				return err
			}
			s.rows = s.rows[:0]
		}
		return nil
	}
}

// timed measures work that this process does itself.
func timed(work func() error) (outcome, error) {
	start, cpu := time.Now(), cpuSeconds()
	err := work()
	return outcome{seconds: time.Since(start).Seconds(), cpuSeconds: cpuSeconds() - cpu}, err
}

package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/parquet-go/parquet-go"
	"golang.org/x/sync/errgroup"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/table"
)

// request is a row of weblog.py. Its tags give parquet-go the same columns as skep, and dictionaries.
type request struct {
	RequestID int64     `skep:",notnull" parquet:"request_id"`
	SeenAt    time.Time `skep:",notnull" parquet:"seen_at,timestamp(microsecond)"`
	Account   int64     `skep:",notnull" parquet:"account"`
	Path      string    `skep:",notnull" parquet:"path,dict"`
	Agent     *string   `parquet:"agent,dict"`
	Status    int64     `skep:",notnull" parquet:"status,dict"`
	Bytes     *int64    `parquet:"bytes"`
	Seconds   float64   `skep:",notnull" parquet:"seconds,dict"`
	Cached    bool      `skep:",notnull" parquet:"cached"`
	Trace     *string   `parquet:"trace"`
	Region    string    `parquet:"-"`
}

// tally adds a row to a digest that is cheap enough to take on the clock. Of a text it takes only the length.
func (r *request) tally(d *digest) {
	sum := r.RequestID + r.SeenAt.UnixMicro() + r.Account + r.Status + int64(r.Seconds*1000) + int64(len(r.Path))
	if r.Cached {
		sum++
	}
	if r.Bytes != nil {
		sum += *r.Bytes + 1
	}
	for _, text := range [...]*string{r.Agent, r.Trace} {
		if text != nil {
			sum += int64(len(*text)) + 1
		}
	}
	d.add(digest{1, uint64(sum * sum)})
}

// requests holds the input in memory, in the form that each library takes.
type requests struct {
	batches []arrow.Record
	rows    []request
}

func (t *trial) readRequests(ctx context.Context) (r requests, err error) {
	if err := t.need(ctx, inputRows); err != nil {
		return r, err
	}
	err = eachBatch(t.data.path(inputRows), func(rec arrow.Record) { r.batches = append(r.batches, rec) })
	if err != nil {
		return r, err
	}
	reader, err := array.NewRecordReader(r.batches[0].Schema(), r.batches)
	if err != nil {
		return r, err
	}
	defer reader.Release()
	r.rows, err = table.Collect(table.Rows[request](reader))
	return r, err
}

func (r requests) appendTo(ctx context.Context, out string) (outcome, error) {
	schema, err := table.SchemaOf[request]()
	if err != nil {
		return outcome{}, err
	}
	reader, err := array.NewRecordReader(r.batches[0].Schema(), r.batches)
	if err != nil {
		return outcome{}, err
	}
	defer reader.Release()
	return timed(func() error {
		t, err := table.Create(ctx, blobstore.Join(out, tableName), table.Definition{Schema: schema, PartitionBy: []string{"region"}})
		if err == nil {
			_, err = t.Append(ctx, reader, table.WriteOptions{})
		}
		return err
	})
}

// prepareAppend gives skep Arrow batches. parquet-go takes none, so it gets the same rows as structs, on all cores.
func (t *trial) prepareAppend(ctx context.Context) ([]contender, error) {
	input, err := t.readRequests(ctx)
	peer := structRace[request]{
		benchCase: benchCase{WriteRows: 10_000, Goroutines: runtime.GOMAXPROCS(0)},
		rows:      input.rows, partitionBy: []string{"region"}, keyOf: func(r *request) string { return r.Region },
	}
	return []contender{{"skep", input.appendTo}, {parquetGoName, peer.parquetGo}}, err
}

// prepareScan has both libraries read the files of one table.
func (t *trial) prepareScan(ctx context.Context) ([]contender, error) {
	input, err := t.readRequests(ctx)
	if err != nil {
		return nil, err
	}
	for i := range input.rows {
		input.rows[i].tally(&t.want)
	}
	_, err = input.appendTo(ctx, t.work)
	scanning := func(scan func(context.Context, string) (digest, error)) func(context.Context, string) (outcome, error) {
		return func(ctx context.Context, _ string) (outcome, error) {
			var rows digest
			o, err := timed(func() (err error) {
				rows, err = scan(ctx, filepath.Join(t.work, tableName))
				return err
			})
			o.scanned = rows
			return o, err
		}
	}
	return []contender{{"skep", scanning(scanTable)}, {parquetGoName, scanning(scanFiles)}}, err
}

func scanTable(ctx context.Context, dir string) (d digest, err error) {
	t, err := table.Open(ctx, dir)
	if err != nil {
		return d, err
	}
	snapshot, err := t.Snapshot(ctx)
	if err != nil {
		return d, err
	}
	for row, err := range table.ScanRows[request](ctx, snapshot, table.ScanOptions{}) {
		if err != nil {
			return d, err
		}
		row.tally(&d)
	}
	return d, nil
}

// scanFiles reads a file on each core.
func scanFiles(_ context.Context, dir string) (total digest, err error) {
	paths, err := filepath.Glob(filepath.Join(dir, "region=*", "*.parquet"))
	if err != nil {
		return total, err
	}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, path := range paths {
		group.Go(func() error {
			d, err := scanFile(path)
			mu.Lock()
			defer mu.Unlock()
			total.add(d)
			return err
		})
	}
	err = group.Wait()
	return total, err
}

func scanFile(path string) (d digest, err error) {
	file, err := os.Open(path)
	if err != nil {
		return d, err
	}
	defer file.Close()
	reader, rows := parquet.NewGenericReader[request](file), make([]request, 1024)
	defer reader.Close()
	for err == nil {
		var n int
		n, err = reader.Read(rows)
		for i := range n {
			rows[i].tally(&d)
		}
	}
	if errors.Is(err, io.EOF) {
		return d, nil
	}
	return d, err
}

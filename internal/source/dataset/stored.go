package dataset

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/scalar"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/arrowipc"
	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/format/columnar"
	"github.com/skeplake/skep/internal/format/parquet/decode"
	"github.com/skeplake/skep/internal/source"
)

// readSchema lists the columns of a Parquet or Arrow file.
func (f *file) readSchema(ctx context.Context, data *source.File) error {
	stored, err := f.openStored(ctx, data)
	if err != nil {
		return err
	}
	columns := stored.Columns()
	if len(columns) > cells.MaxColumns {
		return fmt.Errorf("%w, and the file has %d", cells.ErrTooWide, len(columns))
	}
	for _, c := range columns {
		t, err := c.TypeFor(types.Type{})
		f.columns = append(f.columns, &fileColumn{header: c.Name, stored: t, unreadable: err})
	}
	f.surveyed = true
	return nil
}

// batches streams some columns of a Parquet or Arrow file, in the order given. The caller casts them to their
// outputs' types, from those of the stream: see [columnar.Field.TypeFor]. It returns [ErrRevise] if the file was
// replaced after its columns were listed.
func (f *file) batches(ctx context.Context, data *source.File, wanted []*feed) (array.RecordReader, error) {
	opts := columnar.Options{CutNanoseconds: f.cutNanoseconds, Remote: data.Remote()}
	// Arrow's reader would wait for each batch's header before it asks for the next.
	if f.format == formatArrow && 2*len(wanted) > len(f.columns) {
		data = data.InOrder()
	}
	stored, err := f.openStored(ctx, data)
	if err != nil {
		return nil, err
	}
	if !slices.EqualFunc(f.columns, stored.Columns(), (*fileColumn).describes) {
		return nil, ErrRevise
	}
	indexes := make(map[*fileColumn]int, len(f.columns))
	for i, c := range f.columns {
		indexes[c] = i
	}
	columns := make([]columnar.Wanted, len(wanted))
	for i, c := range wanted {
		columns[i] = columnar.Wanted{Index: indexes[c.fileColumn], Target: c.readAs()}
	}
	rows, err := stored.ReadColumns(ctx, columns, opts)
	if err != nil {
		return nil, withStoredHint(err)
	}
	return f.checkBatches(column.NewReader(rows.Schema(), func() (arrow.Record, error) {
		rec, err := column.Pull(rows)
		return rec, withStoredHint(err)
	}, rows.Release)), nil
}

// deliverStored delivers all rows of a small Parquet or Arrow file.
func (d delivery) deliverStored(ctx context.Context, data *source.File, held *heldBatches) error {
	rows, err := d.file.batches(ctx, data, d.stored)
	if err != nil {
		return data.Fault(err)
	}
	defer rows.Release()
	for first := int64(0); rows.Next(); first += rows.Record().NumRows() {
		if err := d.reserve(ctx, 2*column.Footprint(rows.Record())+held.size); err != nil {
			return err
		}
		if err := d.deliver(storedRows{d.converter, rows.Record(), first}); err != nil {
			return err
		}
	}
	return data.Fault(rows.Err())
}

func (c *fileColumn) describes(stored *columnar.Field) bool {
	t, _ := stored.TypeFor(types.Type{})
	return c.header == stored.Name && c.stored.Equal(t)
}

func (f *file) openStored(ctx context.Context, data *source.File) (columnar.File, error) {
	switch {
	case f.pipe != nil:
		return arrowipc.OpenStream(ctx, f.pipe)
	case f.format == formatArrow:
		return arrowipc.OpenFile(ctx, data, data.Size)
	default:
		parquet, err := decode.Open(data, data.Size)
		if err == nil && !f.Remote() {
			parquet.MarkLocal()
		}
		return parquet, err
	}
}

// withStoredHint names the flag that settles what a reader has refused.
func withStoredHint(err error) error {
	switch refusal, isRefusal := errors.AsType[*scalar.Refusal](err); {
	case isRefusal && refusal.Reason == scalar.LosesNanoseconds:
		return fmt.Errorf("%w; %s", err, nanosecondsHint)
	case errors.Is(err, columnar.ErrZone):
		return fmt.Errorf("%w; --set 'COLUMN=cast(COLUMN as timestamp_ntz)' keeps the time in UTC", err)
	case errors.Is(err, columnar.ErrUnit):
		return fmt.Errorf("%w; --set can compute the column from that string", err)
	default:
		return err
	}
}

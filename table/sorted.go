package table

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/extsort"
	"github.com/skeplake/skep/internal/data/rowkey"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/manifest"
	"github.com/skeplake/skep/writer"
)

// sortProperty is the order of the rows within each file, as in "day, amount DESC NULLS FIRST".
const sortProperty = "skep.sortBy"

var sortTerm = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("(?i)^\\s*(`.+`|[^\\s`]+)(?:\\s+(asc|desc))?(?:\\s+nulls\\s+(first|last))?\\s*$")
})

// sortOrder reads the table's sort order. After an error it still returns the terms before the bad one.
func (l *layout) sortOrder() (order []writer.SortColumn, err error) {
	text := l.properties[sortProperty]
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	for term := range types.SplitList(text) {
		match := sortTerm().FindStringSubmatch(term)
		if match == nil {
			return order, fmt.Errorf("property %s: %q does not have the form column [ASC | DESC] [NULLS FIRST | LAST]", sortProperty, strings.TrimSpace(term))
		}
		i, err := l.index(types.UnquoteName(match[1]))
		if err == nil && i >= l.dataColumns() {
			err = fmt.Errorf("%s is a partition column, and so is the same throughout a file", l.columns[i].Name)
		}
		if err == nil && l.columns[i].Type.IsNested() {
			err = fmt.Errorf("%s is %s, and only a flat column can order a file", l.columns[i].Name, l.columns[i].Type)
		}
		if err != nil {
			return order, fmt.Errorf("property %s: %w", sortProperty, err)
		}
		descending := strings.EqualFold(match[2], "desc")
		nullsFirst := strings.EqualFold(match[3], "first") || match[3] == "" && !descending // NULL is lowest, as in SQL
		order = append(order, writer.SortColumn{Name: l.columns[i].Name, Descending: descending, NullsFirst: nullsFirst})
	}
	return order, nil
}

// editSortOrder writes into properties the sort order with each column as follow leaves its path, if at all.
func (l *layout) editSortOrder(properties map[string]string, follow func([]string) []string) {
	var terms []string
	for term := range types.SplitList(l.properties[sortProperty]) {
		if at := sortTerm().FindStringSubmatchIndex(term); at != nil {
			name := types.UnquoteName(term[at[2]:at[3]])
			path := follow([]string{name})
			if path == nil {
				continue
			}
			if path[0] != name {
				term = term[:at[2]] + types.QuoteName(path[0]) + term[at[3]:]
			}
		}
		terms = append(terms, term)
	}
	if text := strings.Join(terms, ","); text != l.properties[sortProperty] {
		properties[sortProperty] = strings.TrimSpace(text)
	}
}

// clustered returns l with a clustered table's columns for its sort order, unless it has one.
func (l *layout) clustered() *layout {
	names := manifest.ClusteredBy(l.fileColumns(), l.properties)
	if len(names) == 0 || l.properties[sortProperty] != "" {
		return l
	}
	for i, name := range names {
		names[i] = types.QuoteName(name)
	}
	return l.writtenWith(sortProperty, strings.Join(names, ","))
}

// sorted takes over rows and puts them in an order. The writer keeps that order within each partition.
func sorted(ctx context.Context, rows array.RecordReader, order []writer.SortColumn) array.RecordReader {
	if len(order) == 0 {
		return rows
	}
	var keys []extsort.Key
	for _, by := range order {
		for _, i := range rows.Schema().FieldIndices(by.Name) {
			keys = append(keys, extsort.Key{Column: i, Order: rowkey.Order{Descending: by.Descending, NullsLast: !by.NullsFirst}})
		}
	}
	return extsort.Sort(ctx, rows, keys)
}

// sortedByPartition is sorted for rows that come partition by partition, and end in so many keys.
// It holds few partitions at a time, which takes less memory, and mostly fits the processor's cache.
func sortedByPartition(ctx context.Context, rows array.RecordReader, keys int, order []writer.SortColumn) array.RecordReader {
	if len(order) == 0 || keys == 0 {
		return sorted(ctx, rows, order)
	}
	partitions := &partitionCutter{rows: rows, keys: keys}
	free := make(chan struct{}, 1) // has a token while no task reads from partitions
	free <- struct{}{}
	// One partition is read while the one before it is sorted and written.
	opts := column.OrderedOptions{Tasks: 3, Stop: rows.Release}
	return column.Ordered(ctx, rows.Schema(), opts, func(ctx context.Context) (column.Task, error) {
		select {
		case <-free:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		partition, err := partitions.next(func() { free <- struct{}{} })
		return func(ctx context.Context, emit func(arrow.Record) error) error {
			return column.EachBatch(sorted(ctx, partition, order), func(rec arrow.Record) error {
				rec.Retain()
				return emit(rec)
			})
		}, err
	})
}

// partitionCutter makes a stream of each partition of one in which their rows come together.
type partitionCutter struct {
	rows  array.RecordReader
	keys  int // the last columns
	taken int // of the rows of the current batch
}

// fill moves on to a batch that has rows left.
func (c *partitionCutter) fill() error {
	for c.rows.Record() == nil || c.taken == int(c.rows.Record().NumRows()) {
		if c.taken = 0; !c.rows.Next() {
			return cmp.Or(c.rows.Err(), io.EOF)
		}
	}
	return nil
}

func (c *partitionCutter) keyAt(row int) Key {
	columns := c.rows.Record().Columns()
	return keyAt(columns[len(columns)-c.keys:], row)
}

// next returns the next partition, or io.EOF. The one before must have ended, which it tells by calling done.
func (c *partitionCutter) next(done func()) (array.RecordReader, error) {
	if err := c.fill(); err != nil {
		return nil, err
	}
	key := c.keyAt(c.taken)
	return column.NewReader(c.rows.Schema(), func() (arrow.Record, error) {
		if err := c.fill(); err != nil {
			return nil, err
		}
		from, left := c.taken, int(c.rows.Record().NumRows())-c.taken
		c.taken += sort.Search(left, func(i int) bool { return !slices.Equal(c.keyAt(from+i), key) })
		if c.taken == from {
			return nil, io.EOF
		}
		return c.rows.Record().NewSlice(int64(from), int64(c.taken)), nil
	}, done), nil
}

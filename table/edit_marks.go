package table

import (
	"bytes"
	"context"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/spill"
	"github.com/skeplake/skep/internal/format/deletionvector"
	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/manifest"
)

// marks are the stored rows that an edit takes away, by file.
type marks struct {
	partitions []manifest.Partition // all that the table has
	byPath     map[string]*fileMarks
	inMemory   []*fileMarks // those that have positions
	account    *memory.Account
	spilled    *spill.File
}

// fileMarks are the marked rows of one file, in no order.
type fileMarks struct {
	file       *manifest.File
	whole      bool // all its rows are deleted, and none is listed
	count      int64
	positions  []int64
	blocks     []spill.Block // with more positions
	storedRows int64         // of the file, deleted ones too; known once the edit is applied
	patches    []patch       // for rows that stay, and so are not marked
}

func (m *fileMarks) isChanged() bool { return m.whole || m.count > 0 || len(m.patches) > 0 }

var positionsSchema = arrow.NewSchema([]arrow.Field{{Name: PositionColumn, Type: arrow.PrimitiveTypes.Int64}}, nil)

// positionBytes allows for the room that a growing slice has to spare.
const positionBytes = 16

func newMarks(ctx context.Context, partitions []manifest.Partition) *marks {
	m := &marks{
		partitions: partitions, byPath: map[string]*fileMarks{},
		account: memory.From(ctx).Account(), spilled: spill.NewFile(ctx, positionsSchema),
	}
	for _, p := range partitions {
		for _, file := range p.Files {
			m.byPath[file.Path] = &fileMarks{file: file}
		}
	}
	return m
}

func (m *marks) close() {
	m.account.Close()
	m.spilled.Close()
}

func (m *marks) of(file *manifest.File) *fileMarks { return m.byPath[file.Path] }

// any reports whether some row is marked or patched.
func (m *marks) any() bool {
	for _, marked := range m.byPath {
		if marked.isChanged() {
			return true
		}
	}
	return false
}

// namedRows are some stored rows of one file.
type namedRows struct {
	*fileMarks
	positions []int64
}

// named returns the rows that the FileColumn and PositionColumn of a batch name, in order, as runs that are of one file.
func (m *marks) named(rec arrow.Record) (runs []namedRows, err error) {
	files, positions := columnOf(rec, FileColumn, arrow.STRING), columnOf(rec, PositionColumn, arrow.INT64)
	if files == nil || positions == nil {
		return nil, fmt.Errorf("stored rows are named by the columns %s and %s, as a scan gives them", FileColumn, PositionColumn)
	}
	paths, values := column.StringsOf(files), column.Values[int64](positions)
	for from, to := 0, 0; from < len(values); from = to {
		path := paths.At(from)
		for to < len(values) && bytes.Equal(paths.At(to), path) {
			to++
		}
		marked := m.byPath[string(path)]
		if marked == nil {
			return nil, fmt.Errorf("the table has no data file %q", path)
		}
		runs = append(runs, namedRows{marked, values[from:to]})
	}
	return runs, nil
}

// addRuns marks rows.
func (m *marks) addRuns(runs []namedRows) error {
	added := 0
	for _, run := range runs {
		m.add(run.fileMarks, run.positions...)
		added += len(run.positions)
	}
	return m.makeRoom(added)
}

// columnOf returns the column of that name if it has the type and no NULL, or else nil.
func columnOf(rec arrow.Record, name string, t arrow.Type) arrow.Array {
	for _, i := range rec.Schema().FieldIndices(name) {
		if arr := rec.Column(i); arr.DataType().ID() == t && arr.NullN() == 0 {
			return arr
		}
	}
	return nil
}

// add marks rows of a file. Call makeRoom after each batch of them.
func (m *marks) add(marked *fileMarks, positions ...int64) {
	if marked.positions == nil {
		m.inMemory = append(m.inMemory, marked)
	}
	marked.positions = append(marked.positions, positions...)
	marked.count += int64(len(positions))
}

// makeRoom counts positions that were added, and moves all to disk if they exceed the budget. They
// get only a part of it, because nothing could make them give way once the last has come.
func (m *marks) makeRoom(added int) error {
	m.account.Add(int64(added) * positionBytes)
	if m.account.Held() <= m.account.Budget().Limit()/8 && m.account.Fits(0) {
		return nil
	}
	for _, marked := range m.inMemory {
		positions := column.FromValues(arrow.PrimitiveTypes.Int64, marked.positions, nil)
		block, err := m.spilled.Write(array.NewRecord(positionsSchema, []arrow.Array{positions}, int64(positions.Len())))
		if err != nil {
			return err
		}
		marked.positions, marked.blocks = nil, append(marked.blocks, block)
	}
	m.inMemory = nil
	m.account.Set(0)
	return nil
}

// vector returns the marked rows of a file, given those that were deleted before. It is safe for concurrent use.
func (m *marks) vector(file *manifest.File, deleted *deletionvector.Vector) (*deletionvector.Vector, error) {
	marked, v := m.of(file), new(deletionvector.Vector)
	set := func(positions []int64) error {
		for _, position := range positions {
			if position < 0 || position >= marked.storedRows || deleted.Has(position) {
				return noRowError(file.Path, position)
			}
			if v.Has(position) {
				return changedTwiceError(file.Path, position)
			}
			v.Add(position)
		}
		return nil
	}
	for _, block := range marked.blocks {
		rec, err := m.spilled.Read(block)
		if err != nil {
			return nil, err
		}
		if err := set(column.Values[int64](rec.Column(0))); err != nil {
			return nil, err
		}
	}
	return v, set(marked.positions)
}

func noRowError(path string, position int64) error {
	return fmt.Errorf("%s has no row at position %d", path, position)
}

func changedTwiceError(path string, position int64) error {
	return fmt.Errorf("the row at position %d of %s is changed twice", position, path)
}

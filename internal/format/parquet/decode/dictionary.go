package decode

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	arrowmemory "github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/parquet-go/parquet-go/format"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/memory"
)

// dictionary holds the distinct values of a column chunk.
type dictionary struct {
	*values
	longest int
	page    *arrowmemory.Buffer // owns data, if that was not copied out of its page
	file    *memory.TempFile    // holds the values of a large page, in place of data
	shared  arrow.Array         // a copy of text that outlasts the chunk, for [column.NewCodedData]
}

func newDictionary(e *element, p *page) (*dictionary, error) {
	if p.encoding != format.Plain && p.encoding != plainDictionary {
		return nil, fmt.Errorf("encoding %d is not supported for a dictionary", p.encoding)
	}
	leastBits := 8 * e.width()
	switch e.physical {
	case format.Boolean:
		leastBits = 1
	case format.ByteArray:
		leastBits = 32
	}
	if p.file != nil && p.count <= 8*p.uncompressed/leastBits {
		return newLargeDictionary(p)
	}
	if p.count > 8*len(p.body)/leastBits {
		return nil, errValuesShort
	}
	if p.isExpanded && e.width() > 0 && e.physical != format.Boolean { // the page is laid out as the values are
		p.owner.Retain()
		inPage := &values{width: e.width(), count: p.count, data: p.body[:p.count*e.width()]}
		return &dictionary{values: inPage, page: p.owner}, nil
	}
	plain, err := newDecoder(e, format.Plain, p.body)
	if err != nil {
		return nil, err
	}
	d := &dictionary{values: newValues(e.width(), p.count, len(p.body))}
	if err := plain.decode(d.values, p.count); err != nil {
		return nil, err
	}
	for i := 1; i < len(d.offsets); i++ {
		d.longest = max(d.longest, int(d.offsets[i]-d.offsets[i-1]))
	}
	return d, nil
}

// share lets the arrays of a flat column remember their positions, if its text repeats enough for that to help the writer.
func (d *dictionary) share(rows, chunkBytes int64) (err error) {
	const fewestRows, largest = 4 << 10, 2 << 20
	if d.width > 0 || d.file != nil || rows < fewestRows || int64(d.count) > rows/2 || len(d.data) > largest {
		return nil
	}
	if chunkBytes > int64(len(d.data)+4*d.count)+4*rows { // its writer went on without the dictionary
		return nil
	}
	text := column.Strings{Offsets: slices.Clone(d.offsets[:d.count+1]), Data: slices.Clone(d.data)}
	d.shared, err = column.FromStrings(arrow.BinaryTypes.Binary, text, nil)
	return err
}

func (d *dictionary) release() {
	switch {
	case d == nil:
	case d.page != nil:
		d.page.Release()
	default:
		d.values.release()
		_ = d.file.Close()
	}
}

var errIndex = corruptf("a page refers to a value that its dictionary lacks")

// indexes reads a page of positions in a dictionary.
type indexes struct {
	runs       hybrid
	dictionary *dictionary
}

func newIndexes(d *dictionary, data []byte) (*indexes, error) {
	if d == nil || len(data) == 0 || data[0] > 32 {
		return nil, errIndex
	}
	return &indexes{hybrid{width: int(data[0]), data: data[1:]}, d}, nil
}

func (d *indexes) decode(out *values, n int) error {
	var picks []int32
	if d.dictionary.shared != nil {
		picks = out.notePositions(n, d.dictionary.shared)
	}
	if picks == nil {
		picks = out.scratch(n)
	}
	if err := d.runs.read(picks); err != nil {
		return err
	}
	return d.dictionary.lookUp(out, picks)
}

// lookUp adds the values at some positions to out. It is the one place where positions become values.
func (d *dictionary) lookUp(out *values, picks []int32) error {
	if d.file != nil {
		return d.readPicks(out, picks)
	}
	switch out.width {
	case 0:
		return d.gatherBytes(out, picks)
	case 4:
		return gather[uint32](out.extend(len(picks)), d.data, picks)
	case 8:
		return gather[uint64](out.extend(len(picks)), d.data, picks)
	}
	dst, src, width := address(out.extend(len(picks))), address(d.data), out.width
	for i, pick := range picks {
		if uint(pick) >= uint(d.count) {
			return errIndex
		}
		to, value := unsafe.Add(dst, i*width), unsafe.Add(src, int(pick)*width)
		moveBlock(to, value, 0)
		if width > blockSize {
			moveRest(to, value, width)
		}
	}
	return nil
}

func gather[T any](out, dictionary []byte, picks []int32) error {
	dst, src := column.Reinterpret[T](out)[:len(picks)], column.Reinterpret[T](dictionary)
	for ; len(picks) >= 4 && len(dst) >= 4; picks, dst = picks[4:], dst[4:] {
		a, b, c, d := uint(picks[0]), uint(picks[1]), uint(picks[2]), uint(picks[3])
		if n := uint(len(src)); a >= n || b >= n || c >= n || d >= n {
			return errIndex
		}
		dst[0], dst[1], dst[2], dst[3] = src[a], src[b], src[c], src[d]
	}
	for i, pick := range picks {
		if uint(pick) >= uint(len(src)) {
			return errIndex
		}
		dst[i] = src[pick]
	}
	return nil
}

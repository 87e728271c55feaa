package column

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"

	"github.com/skeplake/skep/internal/memory"
)

// Take copies the given rows of a canonical array. A negative row gives NULL.
// The only error is [ErrTooLarge].
func Take(arr arrow.Array, rows []int32) (arrow.Array, error) { return (*Pool)(nil).Take(arr, rows) }

// Take is [Take] into buffers that return to the pool when the result is released. A nil pool is the Go heap.
func (p *Pool) Take(arr arrow.Array, rows []int32) (arrow.Array, error) {
	c := NewChunks(arr.DataType())
	c.Add(arr)
	return gather(p, &c, rows)
}

// Gather is [Chunks.Gather] likewise.
func (p *Pool) Gather(c *Chunks, places []Place) (arrow.Array, error) { return gather(p, c, places) }

// PickRows copies some rows of the first columns of rec, for a schema that has those. It borrows rec.
func PickRows(schema *arrow.Schema, rec arrow.Record, rows []int32) (_ arrow.Record, err error) {
	columns := slices.Clone(rec.Columns()[:schema.NumFields()])
	isAll := len(rows) == int(rec.NumRows())
	for i := 0; i < len(rows) && isAll; i++ {
		isAll = int(rows[i]) == i
	}
	for i := 0; i < len(columns) && !isAll; i++ {
		if columns[i], err = Take(columns[i], rows); err != nil {
			return nil, fmt.Errorf("column %s: %w", schema.Field(i).Name, err)
		}
	}
	return array.NewRecord(schema, columns, int64(len(rows))), nil
}

// Repeat returns row i of arr n times.
func Repeat(arr arrow.Array, i, n int) (arrow.Array, error) {
	if id := arr.DataType().ID(); (id == arrow.STRING || id == arrow.BINARY) && arr.IsValid(i) {
		// A scan repeats its file's path for every row, and doubling copies that several times as fast.
		if value := StringsOf(arr).At(i); int64(len(value))*int64(n) <= math.MaxInt32 {
			offsets := make([]int32, n+1)
			for row := range offsets {
				offsets[row] = int32(row * len(value))
			}
			return FromStrings(arr.DataType(), Strings{Offsets: offsets, Data: bytes.Repeat(value, n)}, nil)
		}
	}
	return Take(arr, slices.Repeat([]int32{int32(i)}, n))
}

// Place is a row of one of the arrays of a [Chunks].
type Place int64

// Nowhere is the place that gives NULL.
const Nowhere Place = -1

// PlaceOf returns the place of a row in the array that was added as number chunk, counting from 0.
func PlaceOf(chunk, row int) Place { return Place(chunk)<<32 | Place(row) }

// Chunk is the number of the place's array.
func (p Place) Chunk() int { return int(p >> 32) }

// Row is the place's row in its array.
func (p Place) Row() int { return int(uint32(p)) }

// Chunks is a column in several arrays of one canonical type. It does not retain them.
type Chunks struct {
	dt       arrow.DataType
	views    []view
	hasNulls bool
	children []Chunks // of a nested type
}

// view is an array, unpacked for reading single values.
type view struct {
	data    []byte  // fixed-width values from the first row on, bits, or text
	offsets []int32 // of text, lists and maps
	valid   []byte  // nil if there is no NULL
	bit     int     // where the first row is in bitmaps
}

// NewChunks returns a column with no arrays.
func NewChunks(dt arrow.DataType) Chunks {
	c := Chunks{dt: dt}
	for _, field := range ChildFields(dt) {
		c.children = append(c.children, NewChunks(field.Type))
	}
	return c
}

// Add appends an array.
func (c *Chunks) Add(arr arrow.Array) {
	v := view{bit: arr.Data().Offset()}
	if arr.NullN() > 0 {
		v.valid = arr.NullBitmapBytes()
		c.hasNulls = true
	}
	switch id := c.dt.ID(); {
	case id == arrow.STRING || id == arrow.BINARY:
		text := StringsOf(arr)
		v.data, v.offsets = text.Data, text.Offsets
	case id == arrow.LIST || id == arrow.MAP:
		v.offsets = RawOffsets(arr)
	case id != arrow.NULL && id != arrow.STRUCT && arr.Len() > 0:
		v.data = arr.Data().Buffers()[1].Bytes()[v.bit*Width(c.dt):]
	}
	c.views = append(c.views, v)
	for i, child := range RawChildren(arr) {
		c.children[i].Add(child)
	}
}

// Text returns a value of a string or binary column without copying it. For other columns, and [Nowhere], it is nil.
func (c *Chunks) Text(at Place) []byte {
	if at < 0 {
		return nil
	}
	v, row := &c.views[at.Chunk()], at.Row()
	if v.offsets == nil || c.children != nil {
		return nil
	}
	return v.data[v.offsets[row]:v.offsets[row+1]]
}

// ValueSize is about how many bytes a value has beyond its own slot: its text, or all that is nested in it.
func (c *Chunks) ValueSize(at Place) int {
	if at < 0 {
		return 0
	}
	return c.rangeSize(at.Chunk(), at.Row(), at.Row()+1)
}

func (c *Chunks) rangeSize(chunk, from, to int) (size int) {
	const slotBytes = 8
	if offsets := c.views[chunk].offsets; offsets != nil {
		from, to = int(offsets[from]), int(offsets[to])
		if c.children == nil {
			return to - from
		}
	}
	for i := range c.children {
		size += slotBytes*(to-from) + c.children[i].rangeSize(chunk, from, to)
	}
	return size
}

// Gather copies the values at some places into one array. The only error is [ErrTooLarge].
func (c *Chunks) Gather(places []Place) (arrow.Array, error) { return gather(nil, c, places) }

// index is a Place, or a plain row number, which converts to its place in the first array.
type index interface{ int32 | Place }

func gather[I index](pool *Pool, c *Chunks, places []I) (arrow.Array, error) {
	if c.dt.ID() == arrow.NULL {
		return array.NewNull(len(places)), nil
	}
	valid := gatherValidity(c, places)
	switch Width(c.dt) {
	case 1:
		return gatherFixed[uint8](pool, c, places, valid), nil
	case 2:
		return gatherFixed[uint16](pool, c, places, valid), nil
	case 4:
		return gatherFixed[uint32](pool, c, places, valid), nil
	case 8:
		return gatherFixed[uint64](pool, c, places, valid), nil
	case 16:
		return gatherFixed[[2]uint64](pool, c, places, valid), nil
	}
	if c.dt.ID() == arrow.BOOL {
		return FromBits(len(places), gatherBits(c.views, places), valid), nil
	}
	if IsNested(c.dt) {
		return gatherNested(c, places, valid)
	}
	return gatherText(pool, c, places, valid)
}

// gatherNested leaves nothing hidden below a NULL.
func gatherNested[I index](c *Chunks, places []I, valid []byte) (_ arrow.Array, err error) {
	n := Nested{Len: len(places), Valid: valid, Children: make([]arrow.Array, len(c.children))}
	if valid == nil && c.dt.ID() == arrow.STRUCT { // the members are at the same places
		return gatherChildren(c, n, places)
	}
	slots := make([]Place, len(places))
	for i, place := range places {
		if slots[i] = Place(place); !n.IsValid(i) {
			slots[i] = Nowhere
		}
	}
	if c.dt.ID() != arrow.STRUCT {
		if n.Offsets, slots, err = c.entriesOf(slots); err != nil {
			return nil, err
		}
	}
	return gatherChildren(c, n, slots)
}

func gatherChildren[I index](c *Chunks, n Nested, slots []I) (_ arrow.Array, err error) {
	for i := range c.children {
		if n.Children[i], err = gather(nil, &c.children[i], slots); err != nil {
			return nil, err
		}
	}
	return n.Pack(c.dt)
}

// entriesOf returns the places of the entries of some lists or maps, and each one's bounds among them.
func (c *Chunks) entriesOf(lists []Place) (offsets []int32, entries []Place, err error) {
	offsets = make([]int32, len(lists)+1)
	var total int64
	for i, at := range lists {
		if at >= 0 {
			source := c.views[at.Chunk()].offsets
			total += int64(source[at.Row()+1] - source[at.Row()])
		}
		offsets[i+1] = int32(total)
	}
	if total > math.MaxInt32 {
		return nil, nil, ErrTooLarge
	}
	entries = make([]Place, total)
	for i, at := range lists {
		if own := entries[offsets[i]:offsets[i+1]]; len(own) > 0 {
			first := PlaceOf(at.Chunk(), int(c.views[at.Chunk()].offsets[at.Row()]))
			for k := range own {
				own[k] = first + Place(k)
			}
		}
	}
	return offsets, entries, nil
}

func gatherValidity[I index](c *Chunks, places []I) []byte {
	if !c.hasNulls {
		var signs I
		for _, place := range places {
			signs |= place
		}
		if signs >= 0 {
			return nil
		}
	}
	valid := NewBitmap(len(places))
	for i, place := range places {
		if at := Place(place); at >= 0 {
			v, bit := &c.views[at.Chunk()], byte(1)
			if v.valid != nil { // no branch on the bit itself, which could not be foreseen
				bit = v.valid[(v.bit+at.Row())>>3] >> ((v.bit + at.Row()) & 7) & 1
			}
			valid[i>>3] |= bit << (i & 7)
		}
	}
	return valid
}

func gatherFixed[T any, I index](pool *Pool, c *Chunks, places []I, valid []byte) arrow.Array {
	var zero T
	width, views := int(unsafe.Sizeof(zero)), c.views
	buffer := pool.buffer(width * len(places))
	values := Reinterpret[T](buffer)[:len(places)]
	if len(views) == 1 {
		source := Reinterpret[T](views[0].data)
		for i, place := range places {
			if values[i] = zero; place >= 0 {
				values[i] = source[place]
			}
		}
		return pool.array(c.dt, len(places), valid, buffer)
	}
	for i, place := range places {
		if values[i] = zero; place >= 0 {
			at := Place(place)
			values[i] = *(*T)(unsafe.Pointer(&views[at.Chunk()].data[at.Row()*width]))
		}
	}
	return pool.array(c.dt, len(places), valid, buffer)
}

func gatherBits[I index](views []view, places []I) []byte {
	bits := NewBitmap(len(places))
	for i, place := range places {
		if at := Place(place); at >= 0 {
			if v := &views[at.Chunk()]; bitutil.BitIsSet(v.data, v.bit+at.Row()) {
				bitutil.SetBit(bits, i)
			}
		}
	}
	return bits
}

func gatherText[I index](pool *Pool, c *Chunks, places []I, valid []byte) (arrow.Array, error) {
	offsetBytes := pool.buffer(4 * (len(places) + 1))
	offsets := Reinterpret[int32](offsetBytes)
	offsets[0] = 0
	// The starts are noted in this pass, so that the next waits for one cache miss a value, not two.
	scratch := memory.Buffer(4 * len(places))
	defer memory.Recycle(scratch)
	views, starts, ends := c.views, Reinterpret[int32](scratch)[:len(places)], offsets[1:][:len(places)]
	var size int64
	for i, place := range places {
		if at := Place(place); at >= 0 {
			bounds := views[at.Chunk()].offsets[at.Row():][:2]
			starts[i] = bounds[0]
			size += int64(bounds[1] - bounds[0])
		}
		ends[i] = int32(size)
	}
	if size > math.MaxInt32 {
		return nil, ErrTooLarge
	}
	data, to := pool.buffer(int(size)+ShortText), 0
	for i, place := range places {
		const warmed = 256
		if i%warmed == 0 && len(views) > 1 { // a single array is mostly in the cache
			warmText(views, places[i:min(i+warmed, len(places))], starts[i:])
		}
		if at := Place(place); at >= 0 {
			CopyText(data[to:], views[at.Chunk()].data[starts[i]:], int(ends[i])-to)
			to = int(ends[i])
		}
	}
	return pool.array(c.dt, len(places), valid, offsetBytes, data[:size]), nil
}

// warmText reads the memory that copies of some values will. With no branch on their sizes, the cache misses overlap.
// Its result, and that it is not inlined, keep the compiler from dropping the reads.
//
//go:noinline
func warmText[I index](views []view, places []I, starts []int32) (sum byte) {
	for i, place := range places {
		if at := Place(place); at >= 0 {
			if text, start := views[at.Chunk()].data, int(starts[i]); start+ShortText < len(text) {
				sum += text[start] + text[start+ShortText]
			}
		}
	}
	return sum
}

// ShortText is how many bytes [CopyText] moves at once.
const ShortText = 32

// CopyText copies size bytes, and perhaps more up to [ShortText], for which dst must have room.
// Choosing a move by the length is what makes copy slow on short values.
func CopyText(dst, src []byte, size int) {
	if size > ShortText || len(src) < ShortText {
		copy(dst[:size], src)
		return
	}
	*(*[16]byte)(dst) = [16]byte(src)
	*(*[16]byte)(dst[16:]) = [16]byte(src[16:])
}

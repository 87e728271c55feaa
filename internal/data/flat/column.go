package flat

import (
	"bytes"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
)

// Column is some rows of one leaf, as Parquet stores them: a sequence of entries.
// An entry is a value, or else marks where a NULL or an empty list stands in its place.
type Column struct {
	Rows int
	// Definition has each entry's definition level. It may be empty if every entry is a value.
	Definition []byte
	// Repetition has each entry's repetition level. It is empty unless the leaf lies in a list or a map.
	Repetition []byte
	// Values has no NULLs.
	Values Vector
	// Codebook, if not nil, has text that rows of the leaf may refer to. If the rows are Coded, Values has each one's position in it.
	Codebook *Vector
	Coded    bool
}

// Entries counts the entries.
func (c *Column) Entries() int { return max(len(c.Definition), c.Values.Rows) }

// Reset empties c for values of the given width, and keeps its memory.
func (c *Column) Reset(width int) {
	c.Rows, c.Definition, c.Repetition = 0, c.Definition[:0], c.Repetition[:0]
	c.Values.Reset(width)
}

// Footprint is how many bytes of memory c keeps.
func (c *Column) Footprint() int { return cap(c.Definition) + cap(c.Repetition) + c.Values.Footprint() }

// AppendLevels adds the rows of src, but not their values. A value has the definition level top.
func (c *Column) AppendLevels(src *Column, top byte) {
	// Only a leaf that is not repeated can lack definition levels, and it has an entry for each row.
	if len(src.Definition) > 0 {
		c.Definition = append(pad(c.Definition, max(len(c.Definition), c.Rows), top), src.Definition...)
	} else if len(c.Definition) > 0 {
		c.Definition = pad(c.Definition, len(c.Definition)+src.Rows, top)
	}
	c.Repetition = append(c.Repetition, src.Repetition...)
	c.Rows += src.Rows
}

// The vectors that hold a leaf, in their order.
//
// Outside lists and maps a row has one entry. It has a slot in values, and Valid serves as the
// definition level unless that can be above 1. So a flat column is a single vector.
//
// Inside them a row has any number of entries. Each vector then treats all that a row has,
// of its values or levels or the lengths of its strings, as one string. Those of several
// rows may also be joined into one, since the repetition levels say where a row starts.
const (
	values = iota
	definition
	repetition
	lengths

	// MaxVectors is the most vectors that a leaf has.
	MaxVectors
)

// Widths returns the [Vector.Width] of each vector that holds a leaf.
func Widths(leaf *types.Leaf) []int {
	switch width := valueWidth(leaf); {
	case leaf.MaxRepetition > 0 && width == 0:
		return make([]int, MaxVectors)
	case leaf.MaxRepetition > 0:
		return make([]int, repetition+1)
	case leaf.MaxDefinition > 1:
		return []int{values: width, definition: 1}
	default:
		return []int{values: width}
	}
}

func valueWidth(leaf *types.Leaf) int { return Width(column.ArrowType(leaf.Type)) }

// Assemble returns the column that a leaf's vectors hold. It overwrites them and shares their memory.
// They must have been filled by [Vector.Append].
func Assemble(leaf *types.Leaf, vectors []Vector) Column {
	v := &vectors[values]
	c := Column{Rows: v.Rows}
	if leaf.MaxRepetition > 0 {
		c.Definition, c.Repetition = vectors[definition].Data, vectors[repetition].Data
		c.Rows = bytes.Count(c.Repetition, []byte{0})
		if v.Width = valueWidth(leaf); v.Width > 0 {
			v.Rows = len(v.Data) / v.Width
		} else if sizes := vectors[lengths].Data; len(sizes) > 0 {
			v.setLengths(column.Reinterpret[int32](sizes))
		} else {
			v.Reset(0)
		}
	} else if bytes.IndexByte(v.Valid, 0) >= 0 {
		c.Definition = v.Valid
		if leaf.MaxDefinition > 1 {
			c.Definition = vectors[definition].Data
		}
		v.DropNulls()
	}
	c.Values = *v
	c.Values.Valid = nil
	return c
}

// setLengths cuts the data of v into strings of the given lengths.
func (v *Vector) setLengths(lengths []int32) {
	v.Rows, v.Offsets = len(lengths), Resize(v.Offsets, len(lengths)+1)
	v.Offsets[0] = 0
	var end int32
	for i, length := range lengths {
		end += length
		v.Offsets[i+1] = end
	}
}

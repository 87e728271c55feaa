package column

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// Run is the rows from From up to, but without, To.
type Run struct{ From, To int32 }

// TakeRuns is [Take] for rows that are mostly consecutive, which it copies a run at a time.
// Releasing the result gives its memory back to the pool.
func TakeRuns(arr arrow.Array, runs []Run, pool *Pool) (arrow.Array, error) {
	rows := 0
	for _, run := range runs {
		rows += int(run.To - run.From)
	}
	buffers := []*memory.Buffer{nil}
	switch id, width := arr.DataType().ID(), Width(arr.DataType()); {
	case rows > 0 && width > 0:
		values := arr.Data().Buffers()[1].Bytes()[arr.Data().Offset()*width:]
		buffers = append(buffers, fixedOfRuns(values, width, runs, rows, pool))
	case rows > 0 && (id == arrow.STRING || id == arrow.BINARY):
		buffers = append(buffers, textOfRuns(StringsOf(arr), runs, rows, pool)...)
	default:
		each := make([]int32, 0, rows)
		for _, run := range runs {
			for row := run.From; row < run.To; row++ {
				each = append(each, row)
			}
		}
		return Take(arr, each)
	}
	nulls := 0
	if arr.NullN() > 0 {
		valid, at := NewBitmap(rows), 0
		for _, run := range runs {
			bitutil.CopyBitmap(arr.NullBitmapBytes(), arr.Data().Offset()+int(run.From), int(run.To-run.From), valid, at)
			at += int(run.To - run.From)
		}
		buffers[0], nulls = memory.NewBufferBytes(valid), rows-bitutil.CountSetBits(valid, 0, rows)
	}
	var data *array.Data
	if positions, dictionary, ok := PositionsOf(arr); ok {
		taken := fixedOfRuns(Reinterpret[byte](positions), arrow.Int32SizeBytes, runs, rows, pool)
		defer taken.Release()
		data = NewCodedData(arr.DataType(), rows, buffers, nulls, taken, dictionary)
	} else {
		data = array.NewData(arr.DataType(), rows, buffers, nil, nulls, 0)
	}
	defer data.Release()
	for _, buffer := range buffers[1:] {
		buffer.Release() // data has it now
	}
	return array.MakeFromData(data), nil
}

func pooledBuffer(pool *Pool, size int) *memory.Buffer {
	buffer := memory.NewResizableBuffer(pool)
	buffer.Resize(size)
	return buffer
}

func fixedOfRuns(source []byte, width int, runs []Run, rows int, pool *Pool) *memory.Buffer {
	values := pooledBuffer(pool, rows*width)
	rest := values.Bytes()
	for _, run := range runs {
		rest = rest[copy(rest, source[int(run.From)*width:int(run.To)*width]):]
	}
	return values
}

// textOfRuns returns the offsets and the text.
func textOfRuns(source Strings, runs []Run, rows int, pool *Pool) []*memory.Buffer {
	size := 0
	for _, run := range runs {
		size += int(source.Offsets[run.To] - source.Offsets[run.From])
	}
	offsets, text := pooledBuffer(pool, 4*(rows+1)), pooledBuffer(pool, size)
	rest, at := Reinterpret[int32](offsets.Bytes()), 0
	for _, run := range runs {
		shift := int32(at) - source.Offsets[run.From]
		for k, offset := range source.Offsets[run.From : run.To+1] {
			rest[k] = offset + shift
		}
		rest = rest[run.To-run.From:]
		at += copy(text.Bytes()[at:], source.Data[source.Offsets[run.From]:source.Offsets[run.To]])
	}
	return []*memory.Buffer{offsets, text}
}

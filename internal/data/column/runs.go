package column

import (
	"bytes"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
)

// Run is the rows from From up to, but without, To.
type Run struct{ From, To int32 }

// TakeRuns is [Take] for rows that are mostly consecutive, which it copies a run at a time.
func TakeRuns(arr arrow.Array, runs []Run) (arrow.Array, error) {
	rows := 0
	for _, run := range runs {
		rows += int(run.To - run.From)
	}
	dt := arr.DataType()
	switch width := Width(dt); {
	case width > 0 && rows > 0:
		source := arr.Data().Buffers()[1].Bytes()[arr.Data().Offset()*width:]
		data := Reinterpret[byte](make([]uint64, (rows*width+7)/8))[:0]
		for _, run := range runs {
			data = append(data, source[int(run.From)*width:int(run.To)*width]...)
		}
		return fromBuffers(dt, rows, validityOfRuns(arr, runs, rows), data), nil
	case (dt.ID() == arrow.STRING || dt.ID() == arrow.BINARY) && rows > 0:
		return FromStrings(dt, textOfRuns(StringsOf(arr), runs, rows), validityOfRuns(arr, runs, rows))
	}
	each := make([]int32, 0, rows)
	for _, run := range runs {
		for row := run.From; row < run.To; row++ {
			each = append(each, row)
		}
	}
	return Take(arr, each)
}

func textOfRuns(source Strings, runs []Run, rows int) Strings {
	pieces, offsets := make([][]byte, len(runs)), make([]int32, rows+1)
	rest := offsets
	for i, run := range runs {
		shift := rest[0] - source.Offsets[run.From]
		for k, offset := range source.Offsets[run.From : run.To+1] {
			rest[k] = offset + shift
		}
		pieces[i], rest = source.Data[source.Offsets[run.From]:source.Offsets[run.To]], rest[run.To-run.From:]
	}
	return Strings{Offsets: offsets, Data: bytes.Join(pieces, nil)}
}

func validityOfRuns(arr arrow.Array, runs []Run, rows int) []byte {
	if arr.NullN() == 0 {
		return nil
	}
	valid, at := NewBitmap(rows), 0
	for _, run := range runs {
		bitutil.CopyBitmap(arr.NullBitmapBytes(), arr.Data().Offset()+int(run.From), int(run.To-run.From), valid, at)
		at += int(run.To - run.From)
	}
	return valid
}

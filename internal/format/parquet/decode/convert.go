package decode

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/parquet-go/parquet-go/format"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/columnar"
)

// toArray turns physical values, which it takes over, into an array of the type want.
func (f *field) toArray(v *values, want arrow.DataType, opts columnar.Options) (arrow.Array, error) {
	stored := f.storedAs(want)
	if err := f.reshape(v, stored, opts); err != nil {
		return nil, err
	}
	if t, ok := stored.(*arrow.TimestampType); ok && toMicros(column.Reinterpret[int64](v.data), t.Unit, opts) {
		stored = want
	}
	raw := v.wrap(stored)
	isDate := stored.ID() == arrow.DATE32
	if isDate && f.legacy != nil { // while they are days, for they may be wanted as timestamps
		if err := f.legacy.correct(raw); err != nil {
			raw.Release()
			return nil, err
		}
	}
	arr, err := f.Convert(raw, want, opts)
	if arr != raw {
		raw.Release()
	}
	if err == nil && f.Stored.ID() == arrow.BINARY && want.ID() == arrow.STRING {
		err = column.Validate(arr)
	}
	if err == nil && !isDate && f.legacy != nil {
		err = f.legacy.correct(arr)
	}
	if err != nil {
		return nil, err
	}
	return arr, nil
}

// storedAs returns the stored type, or one nearer to want that differs from it in name only.
func (f *field) storedAs(want arrow.DataType) arrow.DataType {
	switch stored := f.Stored.(type) {
	case *arrow.TimestampType:
		return &arrow.TimestampType{Unit: stored.Unit, TimeZone: want.(*arrow.TimestampType).TimeZone}
	case *arrow.StringType, *arrow.BinaryType:
		return want
	case *arrow.DurationType:
		if !arrow.IsBaseBinary(want.ID()) {
			return arrow.PrimitiveTypes.Int64
		}
	}
	return f.Stored
}

// reshape gives physical values the layout that Arrow has for their type.
func (f *field) reshape(v *values, stored arrow.DataType, opts columnar.Options) error {
	switch stored.ID() {
	case arrow.BOOL:
		v.replace(packBits(allocate((v.count+7)/8), v.data))
	case arrow.INT8:
		return narrow[int8](v)
	case arrow.UINT8:
		return narrow[uint8](v)
	case arrow.INT16:
		return narrow[int16](v)
	case arrow.UINT16:
		return narrow[uint16](v)
	case arrow.DECIMAL128:
		return toDecimals(v, f.physical)
	case arrow.DECIMAL256:
		return toWideDecimals(v)
	case arrow.TIMESTAMP:
		if f.physical == format.Int96 {
			return fromInt96(v, opts)
		}
	case arrow.STRING, arrow.BINARY:
		if v.width > 0 {
			v.offsets = allocateAs[int32](v.count + 1)
			for i := range v.offsets {
				v.offsets[i] = int32(i * v.width)
			}
		}
	}
	return nil
}

// replace swaps the values for fixed-width ones.
func (v *values) replace(data []byte) {
	pool.Free(v.data)
	pool.Free(bytesOf(v.offsets))
	v.data, v.offsets = data, nil
}

func (v *values) wrap(dt arrow.DataType) arrow.Array {
	buffers, nulls := make([]*memory.Buffer, 1, 3), 0
	if v.valid != nil {
		buffers[0], nulls = share(v.valid[:(v.count+7)/8]), v.count-bitutil.CountSetBits(v.valid, 0, v.count)
		defer buffers[0].Release()
	}
	if v.offsets != nil {
		buffers = append(buffers, share(bytesOf(v.offsets)))
		defer buffers[1].Release()
	}
	content := share(v.data)
	defer content.Release()
	var data *array.Data
	if v.dictionary != nil && arrow.IsBaseBinary(dt.ID()) {
		positions := share(bytesOf(v.positions))
		defer positions.Release()
		data = column.NewCodedData(dt, v.count, append(buffers, content), nulls, positions, v.dictionary.Data())
	} else {
		data = array.NewData(dt, v.count, append(buffers, content), nil, nulls, 0)
	}
	defer data.Release()
	return array.MakeFromData(data)
}

// packBits fills a bitmap with the low bit of each of some bytes, which have padding, and returns it.
func packBits(bitmap, flags []byte) []byte {
	clear(flags[len(flags) : 8*len(bitmap)])
	for i := range bitmap {
		// The product gathers the low bit of each byte in the top byte.
		word := binary.LittleEndian.Uint64(flags[8*i:8*i+8]) & 0x0101010101010101
		bitmap[i] = byte(word * 0x0102040810204080 >> 56)
	}
	return bitmap
}

func narrow[T int8 | uint8 | int16 | uint16](v *values) error {
	out := allocateAs[T](v.count)
	for i, wide := range column.Reinterpret[int32](v.data) {
		if out[i] = T(wide); int32(out[i]) != wide && v.isValid(i) {
			return &column.RowError{Row: i, Err: corruptf("%d does not fit its type, %T", wide, out[i])}
		}
	}
	v.replace(bytesOf(out))
	return nil
}

func toDecimals(v *values, physical format.Type) error {
	out := allocateAs[decimal128.Num](v.count)
	switch physical {
	case format.Int32:
		for i, unscaled := range column.Reinterpret[int32](v.data) {
			out[i] = decimal128.FromI64(int64(unscaled))
		}
	case format.Int64:
		for i, unscaled := range column.Reinterpret[int64](v.data) {
			out[i] = decimal128.FromI64(unscaled)
		}
	default:
		if v.width > 0 && v.width <= 16 {
			widenDecimals(out, v.data, v.width)
			break
		}
		for i := range out {
			b, fits := shorten(v.at(i), 16)
			if out[i] = (decimal128.Num{}); fits {
				widenDecimals(out[i:i+1], b, len(b))
			} else if v.isValid(i) {
				return &column.RowError{Row: i, Err: corruptf("a decimal is empty or has more than %d digits", types.MaxPrecision)}
			}
		}
	}
	v.replace(bytesOf(out))
	return nil
}

func toWideDecimals(v *values) error {
	out := allocateAs[[32]byte](v.count)
	for i := range out {
		b, fits := shorten(v.at(i), len(out[i]))
		if !fits {
			if !v.isValid(i) {
				continue
			}
			err := corruptf("a decimal is empty or has more than %d digits", columnar.MaxWidePrecision)
			return &column.RowError{Row: i, Err: err}
		}
		slices.Reverse(out[i][:copy(out[i][:], b)])
		fill(out[i][len(b):], signOf(b))
	}
	v.replace(bytesOf(out))
	return nil
}

// signOf returns the byte with which a big-endian two's complement number is extended.
func signOf(b []byte) byte { return byte(int8(b[0]) >> 7) }

// shorten cuts such a number to at most size bytes, unless it is empty or that would change it.
func shorten(b []byte, size int) (_ []byte, fits bool) {
	for ; len(b) > size; b = b[1:] {
		if b[0] != signOf(b[1:]) {
			return nil, false
		}
	}
	return b, len(b) > 0
}

// widenDecimals fills out with big-endian two's complement numbers of 1 to 16 bytes, from a slice that has padding.
func widenDecimals(out []decimal128.Num, data []byte, width int) {
	word := func(at int) uint64 { return binary.BigEndian.Uint64(data[at : at+8]) }
	spare := uint(-8*width) & 63 // the bits of the first word that belong to what follows
	if width <= 8 {
		for i := range out {
			value := int64(word(i*width)) >> spare
			out[i] = decimal128.New(value>>63, uint64(value))
		}
		return
	}
	for i := range out {
		out[i] = decimal128.New(int64(word(i*width))>>spare, word((i+1)*width-8))
	}
}

// toMicros converts times in place, and reports whether it did. If one would change, it leaves them all
// to [columnar.Field.Convert], which names that one.
func toMicros(times []int64, unit arrow.TimeUnit, opts columnar.Options) bool {
	switch unit {
	case arrow.Millisecond:
		if slices.ContainsFunc(times, func(t int64) bool { return t > math.MaxInt64/1000 || t < math.MinInt64/1000 }) {
			return false
		}
		for i := range times {
			times[i] *= 1000
		}
	case arrow.Nanosecond:
		if !opts.CutNanoseconds && slices.ContainsFunc(times, func(t int64) bool { return t%1000 != 0 }) {
			return false
		}
		for i, t := range times {
			times[i] = columnar.Micros(t)
		}
	}
	return true
}

// fromInt96 reads nanoseconds of the day and a Julian day. The arithmetic wraps as Spark's does on writing.
func fromInt96(v *values, opts columnar.Options) error {
	const julianEpoch = 2_440_588
	stored, out := column.Reinterpret[[12]byte](v.data), allocateAs[int64](v.count)
	for i := range out {
		nanos, day := int64(binary.LittleEndian.Uint64(stored[i][:])), int32(binary.LittleEndian.Uint32(stored[i][8:]))
		out[i] = (int64(day)-julianEpoch)*types.MicrosPerDay + columnar.Micros(nanos)
		if nanos%1000 != 0 && !opts.CutNanoseconds && v.isValid(i) {
			moment := time.UnixMicro(out[i]).Add(time.Duration(nanos - 1000*columnar.Micros(nanos)))
			return &column.RowError{Row: i, Err: column.RefuseNanoseconds(moment)}
		}
	}
	v.replace(bytesOf(out))
	return nil
}

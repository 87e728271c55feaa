package decode

import (
	"encoding/binary"
	"fmt"

	"github.com/parquet-go/parquet-go/format"
)

// plainDictionary is what version 1 files call both a dictionary page and a page of indexes.
const plainDictionary format.Encoding = 2

// decoder reads the non-NULL values of one page.
type decoder interface {
	// decode adds the next n values to out.
	decode(out *values, n int) error
}

func newDecoder(e *element, encoding format.Encoding, data []byte) (decoder, error) {
	plain := encoding == format.Plain
	switch physical := e.physical; {
	case plain && physical == format.Boolean:
		return &booleans{hybrid{width: 1, packed: data, left: 8 * len(data)}}, nil
	case plain && physical == format.ByteArray:
		return &plainBytes{data}, nil
	case plain:
		return &plainFixed{data}, nil
	case encoding == format.RLE && physical == format.Boolean:
		runs, _, err := cutSized(data)
		return &booleans{hybrid{width: 1, data: runs}}, err
	case encoding == format.DeltaBinaryPacked && physical == format.Int32:
		return newDeltas[int32](data)
	case encoding == format.DeltaBinaryPacked && physical == format.Int64:
		return newDeltas[int64](data)
	case encoding == format.DeltaLengthByteArray && physical == format.ByteArray:
		return newDeltaLengths(data)
	case encoding == format.DeltaByteArray && (physical == format.ByteArray || physical == format.FixedLenByteArray):
		return newDeltaPrefixes(data)
	case encoding == format.ByteStreamSplit && physical != format.Boolean && e.width() > 0:
		if len(data)%e.width() != 0 {
			return nil, errValuesShort
		}
		return &splitBytes{data: data}, nil
	default:
		return nil, fmt.Errorf("encoding %d is not supported for %s", encoding, physical)
	}
}

// cutSized splits off a stretch that follows its own length.
func cutSized(data []byte) (stretch, rest []byte, err error) {
	if len(data) < 4 || int(binary.LittleEndian.Uint32(data)) > len(data)-4 {
		return nil, nil, errValuesShort
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	return data[4:end], data[end:], nil
}

type plainFixed struct{ data []byte }

func (d *plainFixed) decode(out *values, n int) error {
	if n*out.width > len(d.data) {
		return errValuesShort
	}
	d.data = d.data[copy(out.extend(n), d.data):]
	return nil
}

type booleans struct{ runs hybrid }

func (d *booleans) decode(out *values, n int) error {
	wide := out.scratch(n)
	if err := d.runs.read(wide); err != nil {
		return err
	}
	narrow := out.extend(n)
	for i, v := range wide {
		narrow[i] = byte(v)
	}
	return nil
}

// splitBytes reads BYTE_STREAM_SPLIT: all the first bytes, then all the second bytes, and so on.
type splitBytes struct {
	data []byte
	used int
}

func (d *splitBytes) decode(out *values, n int) error {
	width, count := out.width, len(d.data)/out.width
	if n > count-d.used {
		return errValuesShort
	}
	dst := out.extend(n)
	for k := range width {
		for i, b := range d.data[k*count+d.used:][:n] {
			dst[i*width+k] = b
		}
	}
	d.used += n
	return nil
}

package structs

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"time"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/flat"
	"github.com/skeplake/skep/internal/data/types"
)

// codec moves the values of one Go type. Both functions take the address of the
// value in each row, nil for NULL, and report a bad one as a [*column.RowError].
type codec struct {
	typ    types.Type // of the arrays that it makes and takes
	encode func(out *buffer, values []unsafe.Pointer) error
	decode func(arr arrow.Array, values []unsafe.Pointer) error
	parts  []*field // of a nested type
	// mayNotFit says that encode can give what typ does not allow, other than text that is not UTF-8.
	mayNotFit bool
	shortcut  shortcut
}

// textual is a type that converts itself to text and back.
type textual interface {
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

var (
	timeType    = reflect.TypeFor[time.Time]()
	decimalType = reflect.TypeFor[decimal128.Num]()
)

func isText(t reflect.Type) bool { return reflect.PointerTo(t).Implements(reflect.TypeFor[textual]()) }

// codecFor chooses the codec of a Go type that is not nested, given the type in its tag, if any.
func codecFor(t reflect.Type, tagged types.Type) (codec, error) {
	switch {
	case t == timeType:
		return timeCodec(tagged), nil
	case t == decimalType && tagged.Kind == types.Decimal:
		c := verbatim[decimal128.Num](tagged)
		c.mayNotFit = true
		return c, nil
	case t == decimalType:
		return codec{}, fmt.Errorf("a %s needs a tag that gives its scale, such as `skep:\",decimal(18,2)\"`", t)
	case isText(t):
		return textCodec(t), nil
	case t == reflect.TypeFor[json.RawMessage]():
		return bytesCodec(types.String), nil
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return bytesCodec(types.Binary), nil
	case t.Kind() == reflect.Array && t.Elem().Kind() == reflect.Uint8:
		return arrayCodec(t.Len()), nil
	}
	if c, ok := basicCodec(t.Kind()); ok {
		return c, nil
	}
	return codec{}, fmt.Errorf("no column type holds a %s; store it as text with `skep:\",json\"`, or leave the field out with `skep:\"-\"`", t)
}

func basicCodec(kind reflect.Kind) (codec, bool) {
	switch kind {
	case reflect.Bool:
		return boolCodec(), true
	case reflect.Int8:
		return verbatim[int8](types.Of(types.TinyInt)), true
	case reflect.Int16:
		return verbatim[int16](types.Of(types.SmallInt)), true
	case reflect.Int32:
		return verbatim[int32](types.Of(types.Int)), true
	case reflect.Int64:
		return verbatim[int64](types.Of(types.BigInt)), true
	case reflect.Int:
		return widened[int, int64](types.BigInt), true
	case reflect.Uint8:
		return widened[uint8, int16](types.SmallInt), true
	case reflect.Uint16:
		return widened[uint16, int32](types.Int), true
	case reflect.Uint32:
		return widened[uint32, int64](types.BigInt), true
	case reflect.Uint64:
		return unsignedCodec[uint64](), true
	case reflect.Uint:
		return unsignedCodec[uint](), true
	case reflect.Float32:
		return verbatim[float32](types.Of(types.Float)), true
	case reflect.Float64:
		return verbatim[float64](types.Of(types.Double)), true
	case reflect.String:
		return stringCodec(), true
	default:
		return codec{}, false
	}
}

func (c codec) checkConverts(t reflect.Type, to types.Type) error {
	if !cast.CanLossless(c.typ, to) {
		return fmt.Errorf("a %s cannot be a %s", t, to)
	}
	return nil
}

// extend lengthens a buffer, and returns the n new elements, which have any content.
func extend[E byte | int32](s *[]E, n int) []E {
	used := len(*s)
	if used+n > cap(*s) {
		*s = grow(*s, max(n, used))
	}
	*s = (*s)[:used+n]
	return (*s)[used:]
}

// extendData is [extend] for n values of any type.
func extendData[V any](out *buffer, n int) []V {
	return unsafe.Slice((*V)(unsafe.Pointer(unsafe.SliceData(extend(&out.data, n*int(unsafe.Sizeof(*new(V))))))), n)
}

// verbatim is for a type that Go and Arrow lay out alike.
func verbatim[V any](t types.Type) codec {
	bySize := map[uintptr]shortcut{4: fourBytes, 8: eightBytes}
	return codec{typ: t, shortcut: bySize[unsafe.Sizeof(*new(V))], encode: func(out *buffer, values []unsafe.Pointer) error {
		dst := extendData[V](out, len(values))
		for i, p := range values {
			var v V
			if p != nil {
				v = *(*V)(p)
			}
			dst[i] = v
		}
		return nil
	}, decode: func(arr arrow.Array, values []unsafe.Pointer) error {
		for i, v := range column.Values[V](arr) {
			if values[i] != nil {
				*(*V)(values[i]) = v
			}
		}
		return nil
	}}
}

// converted is for a Go type G that is stored as a V. Each conversion reports whether the value fits.
func converted[G, V any](t types.Type, store func(G) (V, bool), load func(V) (G, bool)) codec {
	return codec{typ: t, encode: func(out *buffer, values []unsafe.Pointer) error {
		dst := extendData[V](out, len(values))
		for i, p := range values {
			if p == nil {
				dst[i] = *new(V)
				continue
			}
			var fits bool
			if dst[i], fits = store(*(*G)(p)); !fits {
				return &column.RowError{Row: i, Err: fmt.Errorf("%v is out of range for %s", *(*G)(p), t)}
			}
		}
		return nil
	}, decode: func(arr arrow.Array, values []unsafe.Pointer) error {
		for i, v := range column.Values[V](arr) {
			if values[i] == nil {
				continue
			}
			var fits bool
			if *(*G)(values[i]), fits = load(v); !fits {
				return &column.RowError{Row: i, Err: fmt.Errorf("%s does not fit %s", column.AppendText(nil, arr, i), reflect.TypeFor[G]())}
			}
		}
		return nil
	}}
}

func widened[G int | uint8 | uint16 | uint32, V int16 | int32 | int64](kind types.Kind) codec {
	return converted(types.Of(kind), func(g G) (V, bool) { return V(g), true }, func(v V) (G, bool) { return G(v), V(G(v)) == v })
}

func unsignedCodec[G uint | uint64]() codec {
	return converted(types.DecimalOf(20, 0),
		func(g G) (decimal128.Num, bool) { return decimal128.FromU64(uint64(g)), true },
		func(v decimal128.Num) (G, bool) { return G(v.LowBits()), v.HighBits() == 0 })
}

// timeCodec stores an instant or, for a DATE or TIMESTAMP_NTZ, what the clock shows in the time's own zone.
func timeCodec(tagged types.Type) codec {
	const secondsPerDay = types.MicrosPerDay / types.MicrosPerSecond
	local := tagged.Kind == types.Date || tagged.Kind == types.TimestampNTZ
	micros := func(t time.Time) (int64, bool) {
		seconds := t.Unix()
		if local {
			_, offset := t.Zone()
			seconds += int64(offset)
		}
		fits := seconds >= types.MinTimestamp/types.MicrosPerSecond && seconds <= types.MaxTimestamp/types.MicrosPerSecond
		return seconds*types.MicrosPerSecond + int64(t.Nanosecond()/1000), fits
	}
	if tagged.Kind == types.Date {
		return converted(tagged, func(t time.Time) (int32, bool) {
			v, fits := micros(t)
			return types.DayOf(v), fits
		}, func(day int32) (time.Time, bool) { return time.Unix(int64(day)*secondsPerDay, 0).UTC(), true })
	}
	if !local {
		tagged = types.Of(types.Timestamp)
	}
	return converted(tagged, micros, func(v int64) (time.Time, bool) { return time.UnixMicro(v).UTC(), true })
}

// boolCodec gathers a byte for each value, which [buffer.array] packs.
func boolCodec() codec {
	c := verbatim[bool](types.Of(types.Boolean))
	c.decode = func(arr arrow.Array, values []unsafe.Pointer) error {
		booleans := arr.(*array.Boolean)
		for i, p := range values {
			if p != nil {
				*(*bool)(p) = booleans.Value(i)
			}
		}
		return nil
	}
	return c
}

// variable is for values of varying length. load must copy the bytes that it keeps.
func variable(kind types.Kind, store func(unsafe.Pointer) ([]byte, error), load func(unsafe.Pointer, []byte) error) codec {
	return codec{typ: types.Of(kind), encode: func(out *buffer, values []unsafe.Pointer) error {
		for i, p := range values {
			if p != nil {
				value, err := store(p)
				if err != nil {
					return &column.RowError{Row: i, Err: err}
				}
				copy(extend(&out.data, len(value)), value)
			}
			out.offsets = append(out.offsets, int32(len(out.data)))
		}
		return nil
	}, decode: func(arr arrow.Array, values []unsafe.Pointer) error {
		text := column.StringsOf(arr)
		for i, p := range values {
			if p == nil {
				continue
			}
			if err := load(p, text.At(i)); err != nil {
				return &column.RowError{Row: i, Err: err}
			}
		}
		return nil
	}}
}

func stringCodec() codec {
	c := codec{typ: types.Of(types.String), shortcut: goString, decode: decodeStrings}
	c.encode = func(out *buffer, values []unsafe.Pointer) error { // the commonest, so it spares the calls for each value
		for ends := extend(&out.offsets, len(values)); ; {
			done, end := flat.CopyPointed(out.data[:cap(out.data)], len(out.data), values, ends)
			out.data = out.data[:end]
			if done == len(values) {
				return nil
			}
			values, ends = values[done:], ends[done:]
			out.data = grow(out.data, max(len(*(*string)(values[0])), end, 64))
		}
	}
	return c
}

// sharedText is how many bytes of neighbouring strings are allocated as one. A string that is kept keeps those alive.
const sharedText = 1 << 10

func decodeStrings(arr arrow.Array, values []unsafe.Pointer) error {
	text := column.StringsOf(arr)
	for first := 0; first < len(values); {
		start, end := text.Offsets[first], first+1
		for end < len(values) && text.Offsets[end+1]-start <= sharedText {
			end++
		}
		shared := string(text.Data[start:text.Offsets[end]])
		for ; first < end; first++ {
			if p := values[first]; p != nil {
				*(*string)(p) = shared[text.Offsets[first]-start : text.Offsets[first+1]-start]
			}
		}
	}
	return nil
}

func bytesCodec(kind types.Kind) codec {
	return variable(kind, func(p unsafe.Pointer) ([]byte, error) {
		return *(*[]byte)(p), nil
	}, func(p unsafe.Pointer, value []byte) error {
		*(*[]byte)(p) = append([]byte{}, value...) // not nil, which would mean NULL
		return nil
	})
}

func arrayCodec(size int) codec {
	return variable(types.Binary, func(p unsafe.Pointer) ([]byte, error) {
		return unsafe.Slice((*byte)(p), size), nil
	}, func(p unsafe.Pointer, value []byte) error {
		if len(value) != size {
			return fmt.Errorf("%d bytes do not fit [%d]byte", len(value), size)
		}
		copy(unsafe.Slice((*byte)(p), size), value)
		return nil
	})
}

// boxer returns a function that puts a pointer to a t into an interface. Such an interface is its method
// table and that pointer, so swapping the pointer gives the methods of each row without reflection.
func boxer[Interface any](t reflect.Type) func(unsafe.Pointer) Interface {
	template := reflect.New(t).Interface().(Interface)
	return func(p unsafe.Pointer) Interface {
		value := template
		(*[2]unsafe.Pointer)(unsafe.Pointer(&value))[1] = p
		return value
	}
}

func textCodec(t reflect.Type) codec {
	at := boxer[textual](t)
	return variable(types.String,
		func(p unsafe.Pointer) ([]byte, error) { return at(p).MarshalText() },
		func(p unsafe.Pointer, value []byte) error { return at(p).UnmarshalText(bytes.Clone(value)) })
}

func jsonCodec(t reflect.Type) codec {
	at := boxer[any](t)
	return variable(types.String, func(p unsafe.Pointer) ([]byte, error) {
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		err := encoder.Encode(at(p))
		return bytes.TrimSuffix(text.Bytes(), []byte("\n")), err
	}, func(p unsafe.Pointer, value []byte) error { return json.Unmarshal(value, at(p)) })
}

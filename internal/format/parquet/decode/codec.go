package decode

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// No block in these formats expands more.
const (
	maxSnappyRatio = 32
	maxLZ4Ratio    = 256
)

// trustedPageSize is allocated on a header's word. Beyond it a buffer grows as data arrives.
const trustedPageSize = 4 << 20

var errPageSize = errors.New("it does not have its declared size")

// These keep decoders for reuse, because each is costly to set up.
var (
	zstdDecoders sync.Pool
	gzipReaders  = sync.Pool{New: func() any { return new(gzip.Reader) }}
)

// decompress returns prefix followed by what src expands to, which must make size bytes in all.
func decompress(codec format.CompressionCodec, prefix, src []byte, size int) (page []byte, err error) {
	switch codec {
	case format.Snappy:
		page, err = expandBlock(prefix, src, size, maxSnappyRatio, decodeSnappy)
	case format.Lz4Raw:
		page, err = expandBlock(prefix, src, size, maxLZ4Ratio, decodeLZ4)
	case format.Lz4:
		page, err = expandBlock(prefix, src, size, maxLZ4Ratio, decodeHadoopLZ4)
	case format.Zstd:
		page, err = expandZstd(prefix, src, size)
	case format.Brotli:
		page, err = expandStream(prefix, brotli.NewReader(bytes.NewReader(src)), size)
	case format.Gzip:
		page, err = expandGzip(prefix, src, size)
	case format.LZO:
		return nil, fmt.Errorf("the codec %s is not supported", codec)
	default:
		return nil, corruptf("it names the unknown codec %d", codec)
	}
	if err != nil {
		return nil, undecompressable(codec, err)
	}
	return page, nil
}

func undecompressable(codec format.CompressionCodec, cause error) error {
	return corruptf("cannot decompress a %s page: %w", codec, cause)
}

func expandBlock(prefix, src []byte, size, maxRatio int, decode func(dst, src []byte) error) ([]byte, error) {
	if size-len(prefix) > len(src)*maxRatio {
		return nil, errPageSize
	}
	page := allocate(size)
	return page, decode(page[copy(page, prefix):], src)
}

func decodeSnappy(dst, src []byte) error {
	if expandSnappy(dst, src) {
		return nil
	}
	if n, err := s2.DecodedLen(src); err != nil || n != len(dst) {
		return errPageSize
	}
	_, err := s2.Decode(dst, src)
	return err
}

func decodeLZ4(dst, src []byte) error {
	n, err := lz4.UncompressBlock(src, dst)
	if err == nil && n != len(dst) {
		return errPageSize
	}
	return err
}

// decodeHadoopLZ4 reads blocks that each follow their two sizes. Old versions of
// parquet-cpp wrote one bare block under the same codec name.
func decodeHadoopLZ4(dst, src []byte) error {
	out, in := dst, src
	for len(in) >= 8 {
		plain, packed := int(binary.BigEndian.Uint32(in)), int(binary.BigEndian.Uint32(in[4:]))
		if plain > len(out) || packed > len(in)-8 || decodeLZ4(out[:plain], in[8:8+packed]) != nil {
			break
		}
		out, in = out[plain:], in[8+packed:]
	}
	if len(out) == 0 && len(in) == 0 {
		return nil
	}
	return decodeLZ4(dst, src)
}

// newZstdDecoder returns a decoder for the caller to put in zstdDecoders.
func newZstdDecoder() (*zstd.Decoder, error) {
	if decoder, ok := zstdDecoders.Get().(*zstd.Decoder); ok {
		return decoder, nil
	}
	const maxWindow = 128 << 20 // what the strongest level uses
	return zstd.NewReader(nil,
		zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxWindow(maxWindow))
}

func expandZstd(prefix, src []byte, size int) (page []byte, err error) {
	decoder, err := newZstdDecoder()
	if err != nil {
		return nil, err
	}
	defer zstdDecoders.Put(decoder)
	if size > max(trustedPageSize, len(src)*maxSnappyRatio) {
		if err := decoder.Reset(bytes.NewReader(src)); err != nil {
			return nil, err
		}
		return expandStream(prefix, decoder, size)
	}
	page = allocate(size)
	values := page[copy(page, prefix):]
	decoded, err := decoder.DecodeAll(src, values[:0])
	if err == nil && len(decoded) != len(values) {
		return nil, errPageSize
	}
	if err == nil && &decoded[0] != &values[0] {
		copy(values, decoded)
	}
	return page, err
}

func expandGzip(prefix, src []byte, size int) ([]byte, error) {
	r := gzipReaders.Get().(*gzip.Reader)
	defer gzipReaders.Put(r)
	if err := r.Reset(bytes.NewReader(src)); err != nil {
		return nil, err
	}
	return expandStream(prefix, r, size)
}

func expandStream(prefix []byte, r io.Reader, size int) ([]byte, error) {
	page := allocate(min(size, len(prefix)+trustedPageSize))
	for filled := copy(page, prefix); filled < size; {
		if _, err := io.ReadFull(r, page[filled:]); err != nil {
			return nil, err
		}
		filled = len(page)
		page = resize(page, min(size, 2*filled))
	}
	return page, expectEnd(r)
}

// expectEnd fails if r has more. Reaching the end also verifies a stream's own checksum.
func expectEnd(r io.Reader) error {
	extra, err := io.CopyN(io.Discard, r, 1)
	switch {
	case extra > 0:
		return errPageSize
	case errors.Is(err, io.EOF):
		return nil
	}
	return err
}

// resize changes the length of an allocated buffer, keeping its content.
func resize(buf []byte, size int) []byte { return pool.Reallocate(size+padding, buf)[:size] }

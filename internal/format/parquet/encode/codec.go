package encode

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"

	"github.com/skeplake/skep/internal/format/parquet/snappy"
)

// CheckCompression refuses a name other than "snappy" (also ""), "zstd", "gzip" and "none" (also "uncompressed"),
// in any letter case.
func CheckCompression(name string) error {
	_, err := codecNamed(name)
	return err
}

func codecNamed(name string) (format.CompressionCodec, error) {
	switch strings.ToLower(name) {
	case "", "snappy":
		return format.Snappy, nil
	case "zstd":
		return format.Zstd, nil
	case "gzip":
		return format.Gzip, nil
	case "none", "uncompressed":
		return format.Uncompressed, nil
	}
	return 0, fmt.Errorf("writing with the compression %q is not supported; use snappy, zstd, gzip or none", name)
}

// CodecBytes is about how much memory each [Encoder] keeps for its compressor.
func (s *Schema) CodecBytes() int {
	if s.codec == format.Zstd || s.codec == format.Gzip {
		return 2 << 20
	}
	return 640 << 10 // most of it for a second copy of a page
}

// compressor compresses one page at a time.
type compressor struct {
	// They are made at the first page. A library's own pool would keep one for each core.
	snappy *snappy.Compressor
	zstd   *zstd.Encoder
	gzip   *gzip.Writer
	sink   bytes.Buffer // of gzip
}

// compress uses the memory of dst.
func (c *compressor) compress(dst []byte, codec format.CompressionCodec, page snappy.Page, choice *snappy.Choice) []byte {
	switch codec {
	case format.Snappy:
		if c.snappy == nil {
			c.snappy = new(snappy.Compressor)
		}
		return c.snappy.Compress(dst, page, choice)
	case format.Zstd:
		if c.zstd == nil {
			// It fails only for options out of range.
			c.zstd, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
				zstd.WithWindowSize(pageBytes), zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true))
		}
		return c.zstd.EncodeAll(page.Data, dst[:0])
	case format.Gzip:
		if c.gzip == nil {
			c.gzip = gzip.NewWriter(nil)
		}
		c.sink = *bytes.NewBuffer(dst[:0])
		c.gzip.Reset(&c.sink)
		_, _ = c.gzip.Write(page.Data) // writing to memory cannot fail
		_ = c.gzip.Close()
		dst, c.sink = c.sink.Bytes(), bytes.Buffer{}
		return dst
	default:
		return append(dst[:0], page.Data...)
	}
}

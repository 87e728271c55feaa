// Package unpack undoes the compression and the character encoding of a file.
package unpack

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// magicSize is how many leading bytes [Compressed] needs.
const magicSize = 10

// Footprint is about what [Decompress] holds for a file that was compressed with the usual settings.
// A zstd file names the size of its own window, which can be far larger.
const Footprint = 4 << 20

// Compressed reports whether a file that starts with head is gzip, zstd or bzip2.
func Compressed(head []byte) bool { return isGzip(head) || isZstd(head) || isBzip2(head) }

func isGzip(head []byte) bool { return bytes.HasPrefix(head, []byte("\x1f\x8b")) }

// isZstd also accepts a skippable frame, with which pzstd starts.
func isZstd(head []byte) bool {
	return bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")) || bytes.HasPrefix(head, []byte("\x50\x2a\x4d\x18"))
}

func isBzip2(head []byte) bool {
	return len(head) >= magicSize && string(head[:3]) == "BZh" && string(head[4:magicSize]) == "1AY&SY"
}

// Decompress returns the content of r, which need not be compressed. The name
// tells a compressed file that was cut short from an empty one. Closing the
// result does not close r.
func Decompress(name string, r io.Reader) (*Content, error) {
	c := &Content{source: bufferPool.Get().(*bufio.Reader)}
	c.source.Reset(r)
	if err := c.open(name); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Content is what a file holds, once it is decompressed.
type Content struct {
	source  *bufio.Reader
	decoder io.Reader // nil if the file is not compressed
}

// A buffer and a decoder cost more than a small file does, so they serve one file after another.
var (
	bufferPool = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 32<<10) }}
	gzipPool   = sync.Pool{New: func() any { return new(gzip.Reader) }}
	zstdPool   sync.Pool
)

func (c *Content) open(name string) error {
	head, err := c.source.Peek(magicSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	switch ext := strings.ToLower(path.Ext(name)); {
	case isGzip(head), len(head) < 4 && (ext == ".gz" || ext == ".zst"):
		decoder := gzipPool.Get().(*gzip.Reader)
		if err := decoder.Reset(c.source); err != nil {
			return damaged(err)
		}
		c.decoder = decoder
	case isZstd(head):
		decoder, ok := zstdPool.Get().(*zstd.Decoder)
		if !ok {
			if decoder, err = zstd.NewReader(nil); err != nil {
				return err
			}
		}
		c.decoder = decoder
		return decoder.Reset(c.source)
	case isBzip2(head):
		c.decoder = bzip2.NewReader(c.source)
	}
	return nil
}

// IsCompressed reports whether the content is other than the bytes of its file.
func (c *Content) IsCompressed() bool { return c.decoder != nil }

func (c *Content) Read(p []byte) (int, error) {
	if c.decoder == nil {
		return c.source.Read(p)
	}
	n, err := c.decoder.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // Only a bare EOF is the end.
		err = damaged(err)
	}
	return n, err
}

// Close ends the reading. Call it once, and with no Read under way.
func (c *Content) Close() {
	switch decoder := c.decoder.(type) {
	case *gzip.Reader:
		gzipPool.Put(decoder)
	case *zstd.Decoder:
		if decoder.Reset(nil) == nil { // which waits for its goroutines
			zstdPool.Put(decoder)
		}
	}
	c.source.Reset(nil)
	bufferPool.Put(c.source)
	*c = Content{}
}

func damaged(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the compressed file is cut short")
	}
	return fmt.Errorf("decompress: %w", err)
}

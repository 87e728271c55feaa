package unpack

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Encoding looks up a character encoding by its web or IANA name. UTF-8, which
// "" also means, is nil: it passes undecoded, so that invalid bytes are found
// rather than replaced.
func Encoding(name string) (encoding.Encoding, error) {
	if name == "" {
		return nil, nil
	}
	for _, spelling := range []string{name, strings.ReplaceAll(name, "-", "")} {
		enc, err := htmlindex.Get(spelling)
		if err != nil {
			enc, _ = ianaindex.IANA.Encoding(spelling) // nil if unknown
		}
		if enc == unicode.UTF8 {
			return nil, nil
		}
		if enc != nil {
			return enc, nil
		}
	}
	return nil, fmt.Errorf("unknown encoding %q; names are such as windows-1252, utf-16le and shift_jis", name)
}

// UTF8 decodes r from enc, or as its byte-order mark says, and drops the mark.
func UTF8(r io.Reader, enc encoding.Encoding) io.Reader {
	var fallback transform.Transformer = transform.Nop
	if enc != nil {
		fallback = enc.NewDecoder()
	}
	buffered := bufio.NewReaderSize(r, len(utf8Mark))
	head, err := buffered.Peek(len(utf8Mark))
	switch {
	case string(head) == utf8Mark:
		_, _ = buffered.Discard(len(utf8Mark)) // cannot fail after the Peek
		return buffered
	case err != nil && err != io.EOF:
		return failedReader{err}
	case enc == nil && (len(head) == 0 || head[0] < 0xfe):
		return buffered // spares plain UTF-8 a copy
	}
	return transform.NewReader(buffered, unicode.BOMOverride(fallback))
}

const utf8Mark = "\ufeff"

type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }

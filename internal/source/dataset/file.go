package dataset

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"path"
	"strings"
	"sync/atomic"

	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/spelling"
	"github.com/skeplake/skep/internal/format/unpack"
	"github.com/skeplake/skep/internal/source"
)

// file is one input and what is known about it.
type file struct {
	*Dataset
	source.Input
	format format
	copy   *source.File // of a stream, of a small file in a bucket, or of the content of a compressed Parquet or Arrow file
	pipe   io.Reader    // an Arrow stream, whose copy then has only a name

	isCompressed bool

	text     textLayout
	columns  []*fileColumn
	byHeader map[string]int // the columns of JSON, which has them in any order
	hasRows  atomic.Bool    // of text, even if they have no fields
	surveyed bool
	skipped  skippedRows // by the sample or the survey
	pins     pins

	folders   []folderKey
	names     []string // kept for columnNames
	noHeader  error    // why it cannot be read by itself
	continues *file    // the earlier part whose header it has
	note      string   // on how it differs from the other files
}

// fileColumn is a column of a file, a part of a nested one, or a key=value folder above the file.
type fileColumn struct {
	header  string
	line    int64            // where the header is
	stored  types.Type       // in Parquet or Arrow
	profile spelling.Profile // in text or a folder
	folder  *folderKey       // if it is one
	hasTwin bool             // some row of JSON has this key in another letter case too
	count   int64            // of the objects that have it, if it is a member of some
	nesting

	unreadable error // why a column of Parquet or Arrow has no type; it matters only if the column is wanted
}

func (f *file) isText() bool { return f.format == formatCSV || f.format == formatJSON }

// open returns the file's bytes. Closing them keeps a copy.
func (f *file) open(ctx context.Context) (*source.File, error) {
	if f.copy == nil {
		return f.Open(ctx)
	}
	borrowed := *f.copy
	borrowed.Object = source.Borrowed(f.copy)
	return &borrowed, nil
}

func (f *file) sample(ctx context.Context, size int) (err error) {
	if pipe, ok := f.Pipe(); ok && f.onePlan {
		err = f.samplePipe(ctx, pipe)
	} else if f.Size < 0 {
		f.copy, err = f.Open(ctx)
	} else if f.copy == nil && f.Remote() && f.Size <= int64(size) && f.kept.take(f.Size) {
		f.copy, err = f.Fetch(ctx)
	}
	if err != nil || f.pipe != nil {
		return err
	}
	if f.copy != nil {
		f.Size = f.copy.Size
	}
	data, err := f.open(ctx)
	if err != nil {
		return err
	}
	defer data.Close()
	return data.Fault(f.sampleFrom(ctx, data, size))
}

func (f *file) sampleFrom(ctx context.Context, data *source.File, size int) error {
	stream, err := unpack.Decompress(f.Name, data.Stream(2*size))
	if err != nil {
		return err
	}
	defer stream.Close()
	f.isCompressed = stream.IsCompressed()
	var head bytes.Buffer
	if _, err := head.ReadFrom(io.LimitReader(stream, unpack.ForeignSize)); err != nil {
		return err
	}
	if f.format, err = f.binaryFormat(head.Bytes()); err != nil {
		return err
	}
	content := io.MultiReader(&head, stream)
	if f.format != formatParquet && f.format != formatArrow {
		return f.sampleText(content, size)
	}
	if f.isCompressed {
		// A copy that ctx could abandon would still be reading when the stream is closed.
		if data, err = source.Spool(context.WithoutCancel(ctx), f.Name, untilDone{ctx, content}); err != nil {
			return err
		}
		if f.copy != nil {
			f.copy.Close()
		}
		f.copy, f.Size = data, data.Size
	}
	return f.readSchema(ctx, data)
}

// untilDone is a reader that fails once its context has ended.
type untilDone struct {
	ctx context.Context
	io.Reader
}

func (r untilDone) Read(p []byte) (int, error) {
	if err := context.Cause(r.ctx); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}

// binaryFormat returns 0 for text, whose format shows only once it is decoded.
func (f *file) binaryFormat(head []byte) (format, error) {
	starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	var marked format
	switch {
	case source.IsParquet(head):
		marked = formatParquet
	case starts("ARROW1\x00"), starts(arrowStreamMagic):
		marked = formatArrow
	default:
		if err := unpack.RefuseForeign(f.Name, head); err != nil {
			return 0, err
		}
	}
	if known := cmp.Or(f.settings.format, marked); known != 0 {
		return known, nil
	}
	if named := f.namedFormat(); named == formatParquet || named == formatArrow {
		return named, unpack.RefuseDocument(head)
	}
	return 0, nil
}

// namedFormat returns the format that the file's extension claims, if any.
func (f *file) namedFormat() format { return formats[f.extension()] }

// extension has no dot, and is the one before that of a compression.
func (f *file) extension() string {
	name := strings.ToLower(f.Name)
	for _, compression := range []string{".gz", ".zst", ".bz2"} {
		name = strings.TrimSuffix(name, compression)
	}
	return strings.TrimPrefix(path.Ext(name), ".")
}

package source

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/internal/data/blocking"
	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/memory"
)

// File is an open input.
type File struct {
	blobstore.Object
	Name      string
	Size      int64
	readAhead int64 // 0 unless it is in a bucket
}

// Open opens an input. A stream is first copied to a temporary file, so that
// every File can be read at any offset and more than once. Any other input is read
// as it was when it was listed, or fails with [blobstore.ErrChanged].
func (in Input) Open(ctx context.Context) (*File, error) {
	if rest, ok := restOfFile(in.stream); ok {
		return &File{Object: Borrowed(rest), Name: in.Name, Size: rest.Size()}, nil
	}
	if in.stream != nil {
		return Spool(ctx, in.Name, in.stream)
	}
	object, err := in.tree.open(ctx, in.listed)
	if errors.Is(err, blobstore.ErrChanged) {
		return nil, changedError(in.Name)
	}
	if err != nil {
		return nil, err
	}
	if pipe, ok := object.(io.Reader); ok && in.Size < 0 {
		defer object.Close()
		return Spool(ctx, in.Name, pipe)
	}
	file := &File{Object: object, Name: in.Name, Size: in.Size}
	if in.Remote() {
		file.readAhead = ReadAhead(ctx)
	}
	return file, nil
}

// Pipe returns standard input, if this is it and it can be read only once.
func (in Input) Pipe() (io.Reader, bool) { return in.stream, in.stream != nil && in.Piped() }

// Piped reports whether the input is no regular file. It then ends when its writer does, also one that fails.
func (in Input) Piped() bool {
	if in.stream == nil {
		return in.listed.size < 0
	}
	_, isFile := restOfFile(in.stream)
	return !isFile
}

// Remote reports whether a read of the file has to wait for a bucket.
func (f *File) Remote() bool { return f.readAhead > 0 }

// Remote reports whether the input is in a bucket.
func (in Input) Remote() bool {
	_, remote := in.tree.(bucket)
	return remote
}

// restOfFile spares the copy when standard input is redirected from a file.
func restOfFile(r io.Reader) (*io.SectionReader, bool) {
	file, ok := r.(*os.File)
	if !ok {
		return nil, false
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, false
	}
	offset, err := file.Seek(0, io.SeekCurrent)
	return io.NewSectionReader(unchanged{file: file, listed: info}, offset, max(info.Size()-offset, 0)), err == nil
}

// Borrowed returns r as an object that closing leaves open.
func Borrowed(r io.ReaderAt) blobstore.Object { return borrowed{r} }

type borrowed struct{ io.ReaderAt }

func (borrowed) Close() error { return nil }

// ReadAhead is the most that [File.Stream] or [File.InOrder] asks of a bucket at once, under the budget of ctx.
func ReadAhead(ctx context.Context) int64 {
	return min(max(memory.From(ctx).Limit()/32, cells.ChunkSize), WholeFile)
}

// Stream reads the file from its start, for a caller that expects to want so many bytes.
func (f *File) Stream(wanted int) io.Reader {
	if wanted >= WholeFile {
		return io.NewSectionReader(f.InOrder(), 0, f.Size)
	}
	r := io.NewSectionReader(f, 0, f.Size)
	if f.readAhead > 0 {
		return bufio.NewReaderSize(r, int(min(f.Size, f.readAhead, int64(wanted))))
	}
	return r
}

// WholeFile is what to tell [File.Stream] when all of a file will be read.
const WholeFile = 32 << 20

// Head returns the first n bytes of the file, or all of a shorter one.
func (f *File) Head(n int) ([]byte, error) {
	head := make([]byte, min(int64(n), f.Size))
	if _, err := io.ReadFull(io.NewSectionReader(f, 0, f.Size), head); err != nil {
		return nil, f.Fault(err)
	}
	return head, nil
}

// Fault names the file in an error, unless that names a place already.
func (f *File) Fault(err error) error {
	if errors.Is(err, blobstore.ErrChanged) {
		return changedError(f.Name) // what a parser adds to it would only mislead
	}
	if _, located := errors.AsType[*cells.Error](err); located || err == nil {
		return err
	}
	return &cells.Error{Place: cells.Place{File: f.Name}, Err: err}
}

func changedError(name string) error {
	err := fmt.Errorf("the file %w; load it again when nothing writes to it", blobstore.ErrChanged)
	return &cells.Error{Place: cells.Place{File: name}, Err: err}
}

// IsParquet reports whether a file that starts with head is Parquet. The magic
// is followed by a Thrift field header, which tells it from text.
func IsParquet(head []byte) bool {
	const magic, within = "PAR1", 16
	return bytes.HasPrefix(head, []byte(magic)) && bytes.ContainsAny(head[len(magic):min(len(head), within)], "\x00\x15")
}

// Spool copies r to a temporary file, which goes away when it is closed.
func Spool(ctx context.Context, name string, r io.Reader) (*File, error) {
	temp, err := memory.NewTempFile("")
	if err != nil {
		return nil, fmt.Errorf("keep a copy of %s: %w", name, err)
	}
	file := &File{Object: temp, Name: name}
	if file.Size, err = Copy(ctx, temp, r); err != nil {
		file.Close()
		return nil, file.Fault(err)
	}
	return file, nil
}

// Copy is [io.Copy] until ctx ends. A read of a pipe cannot be interrupted, so
// the copy is then left to end by itself.
func Copy(ctx context.Context, w io.Writer, r io.Reader) (int64, error) {
	return blocking.Call(ctx, func() (int64, error) {
		// Hiding WriteTo and ReadFrom keeps them from using a smaller buffer.
		return io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{r}, make([]byte, cells.ChunkSize))
	}, func(int64) {})
}

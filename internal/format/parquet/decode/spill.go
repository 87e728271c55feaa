package decode

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"sync"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/memory"
)

// spillFile holds decoded columns of one row group, end to end.
//
// A batch needs a page and a dictionary of every column at once, which with thousands of columns
// can be the whole row group. A column that is decoded to the end, into this file, needs neither.
type spillFile struct {
	mu   sync.Mutex // held while one column is written
	file *memory.TempFile
	out  *bufio.Writer
}

// add appends what write writes, and returns a reader of it.
func (s *spillFile) add(write func(io.Writer) error) (_ io.Reader, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		if s.file, err = memory.NewTempFile(""); err != nil {
			return nil, err
		}
		s.out = bufio.NewWriterSize(s.file, 256<<10)
	}
	start, err := s.file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil, err
	}
	if err := write(s.out); err != nil {
		return nil, err
	}
	if err := s.out.Flush(); err != nil {
		return nil, err
	}
	end, err := s.file.Seek(0, io.SeekCurrent)
	return io.NewSectionReader(s.file, start, end-start), err
}

func (s *spillFile) close() { _ = s.file.Close() }

// spillRest decodes the rest of the chunk into a spill file, in parts that end where batches do,
// and frees its pages. The cursor then reads them back through a buffer of the given size.
func (c *cursor) spillRest(ctx context.Context, to *spillFile, batchRows int64, bufferSize int) (err error) {
	defer c.explain(&err)
	rest, err := to.add(func(w io.Writer) (err error) {
		defer ErrCorrupt.Recover(&err)
		for done, all := c.done, c.group.rows; done < all && ctx.Err() == nil; {
			part, err := c.decode(int(min(all-done, batchRows-done%batchRows)))
			if err != nil {
				return err
			}
			done += int64(part.rows)
			err = part.writeTo(w)
			part.release()
			if err != nil {
				return err
			}
		}
		return context.Cause(ctx)
	})
	if err != nil {
		return err
	}
	c.releasePages()
	c.spilled = bufio.NewReaderSize(rest, bufferSize)
	return nil
}

// writeTo writes the numbers of rows and of values, and the sizes of the buffers. Then come the buffers.
func (v *values) writeTo(w io.Writer) error {
	header := []uint32{uint32(v.rows), uint32(v.count)}
	for _, buffer := range v.buffers() {
		header = append(header, uint32(len(*buffer)))
	}
	if err := binary.Write(w, binary.NativeEndian, header); err != nil {
		return err
	}
	for _, buffer := range v.buffers() {
		if _, err := w.Write(*buffer); err != nil {
			return err
		}
	}
	_, err := w.Write(column.Reinterpret[byte](v.offsets))
	return err
}

// readValues reads what [values.writeTo] wrote.
func readValues(r io.Reader, width int) (*values, error) {
	v := &values{width: width}
	header := make([]uint32, 2+len(v.buffers()))
	if err := binary.Read(r, binary.NativeEndian, header); err != nil {
		return nil, err
	}
	v.rows, v.count = int(header[0]), int(header[1])
	for i, buffer := range v.buffers() {
		if size := int(header[2+i]); size > 0 || buffer == &v.data {
			*buffer = allocate(size)
		}
		if _, err := io.ReadFull(r, *buffer); err != nil {
			return nil, err
		}
	}
	if width == 0 {
		v.offsets = allocateAs[int32](v.count + 1)
	}
	_, err := io.ReadFull(r, column.Reinterpret[byte](v.offsets))
	return v, err
}

// buffers lists all but the offsets.
func (v *values) buffers() [4]*[]byte {
	return [4]*[]byte{&v.data, &v.valid, &v.levels.repetition, &v.levels.definition}
}

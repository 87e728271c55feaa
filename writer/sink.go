package writer

import (
	"bufio"
	"cmp"
	"fmt"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/internal/format/parquet/encode"
	"github.com/skeplake/skep/internal/storage/datafile"
)

// sink is the files of one partition.
type sink struct {
	files []File
	// upload and file are the last of files, while that is open.
	upload blobstore.Upload
	file   *encode.File
	footer meter
}

// write adds a task's row group to its partition's file. out is a buffer to use.
func (o *output) write(t *jobTask, out *bufio.Writer) error {
	p := t.partition
	out.Reset(p.upload)
	var err error
	if t.spliced != nil {
		err = o.writeGroup(p, t.spliced.Chunks, out)
		t.spliced.Release()
		t.spliced = nil
	} else if !t.isEmpty() {
		err = o.writeGroup(p, t.chunks, out)
	}
	if err == nil && t.last {
		err = p.closeFile(out)
	}
	if err = cmp.Or(err, out.Flush()); err != nil {
		return fmt.Errorf("write %s: %w", o.target.locate(p.files[len(p.files)-1].Path), err)
	}
	return nil
}

// writeGroup goes on in a new file if the open one has no room for the row group.
func (o *output) writeGroup(p *partition, chunks []encode.Chunk, out *bufio.Writer) error {
	size := 0
	for i := range chunks {
		size += len(chunks[i].Bytes())
	}
	if p.upload != nil && p.file.Size+int64(size) > o.limits.fileBytes {
		if err := p.closeFile(out); err != nil {
			return err
		}
	}
	if p.upload == nil {
		name := p.dir + datafile.NewName()
		p.files = append(p.files, File{Path: name, Key: p.key})
		upload, err := o.target.Create(o.ctx, name)
		if err != nil {
			return err
		}
		p.upload, p.file, p.footer = upload, o.schema.format.NewFile(), meter{account: o.account}
		out.Reset(upload)
	}
	err := p.file.WriteGroup(out, chunks)
	p.footer.set(p.file.Footprint())
	return err
}

func (s *sink) closeFile(out *bufio.Writer) error {
	if err := cmp.Or(s.file.WriteFooter(out), out.Flush()); err != nil {
		return err
	}
	if err := s.upload.Close(); err != nil {
		return err
	}
	f := &s.files[len(s.files)-1]
	f.Size, f.Rows, f.Columns = s.file.Size, s.file.Rows, s.file.Stats
	s.upload, s.file = nil, nil
	s.footer.set(0)
	return nil
}

// remove deletes every file that was begun, since a failed upload may have landed.
func (o *output) remove(partitions []*partition) error {
	var keys []string
	for _, p := range partitions {
		if p.upload != nil {
			p.upload.Abort()
		}
		for _, f := range p.files {
			keys = append(keys, f.Path)
		}
	}
	if err := o.target.remove(o.ctx, keys); err != nil {
		return fmt.Errorf("remove the files of the failed write: %w", err)
	}
	return nil
}

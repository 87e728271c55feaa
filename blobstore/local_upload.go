package blobstore

import (
	"context"
	"io/fs"
	"os"
)

// writeBackBytes is how much of a file may pile up before the disk is told to start on it.
const writeBackBytes = 1 << 20

// localUpload is one file of a [localBatch].
type localUpload struct {
	ctx      context.Context
	batch    *localBatch
	file     *os.File // nil once ended
	onVolume bool     // a sync of the batch's volume would cover it
	err      error

	size, started int64 // bytes written, and those whose write-back has begun
}

func (u *localUpload) Write(p []byte) (int, error) {
	if err := u.check(); err != nil {
		return 0, err
	}
	var n int
	n, u.err = u.file.Write(p)
	u.size += int64(n)
	// Whole blocks only: a write to a page that is under write-back may have to wait.
	if end := u.size - u.size%writeBackBytes; end > u.started {
		startWriteBack(u.file, u.started, end-u.started)
		u.started = end
	}
	u.batch.noteDirty(u.file, int64(n))
	return n, u.err
}

func (u *localUpload) check() error {
	if u.file == nil {
		return fs.ErrClosed
	}
	if u.err != nil {
		return u.err
	}
	return u.ctx.Err()
}

func (u *localUpload) Close() error {
	if err := u.check(); err != nil {
		u.Abort()
		return err
	}
	file := u.file
	u.file = nil
	err := u.batch.finish(file, u.onVolume)
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}

func (u *localUpload) Abort() {
	if u.file == nil {
		return
	}
	u.file.Close()
	_ = os.Remove(u.file.Name()) // what stays is an orphan, which a vacuum removes
	u.file = nil
	if u.onVolume {
		u.batch.abandon()
	}
}

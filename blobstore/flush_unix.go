//go:build linux || darwin

package blobstore

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// onDescriptor makes a system call on a file, again if a signal interrupts it. Another goroutine may close the file.
func onDescriptor(file *os.File, op string, call func(fd int) error) error {
	err := fs.ErrClosed
	if raw, invalid := file.SyscallConn(); invalid == nil {
		_ = raw.Control(func(fd uintptr) { // fails only if the file is closed
			for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
				err = call(int(fd))
			}
		})
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: file.Name(), Err: err}
	}
	return nil
}

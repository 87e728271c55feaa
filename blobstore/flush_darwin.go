package blobstore

import (
	"os"
	"syscall"
)

// flush hands a file to the drive. File.Sync would also empty the drive's
// cache, which takes milliseconds and is needed only once, at the end.
func flush(file *os.File) error { return onDescriptor(file, "sync", syscall.Fsync) }

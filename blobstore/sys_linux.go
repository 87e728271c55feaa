package blobstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// createFile spares the five system calls with which os.OpenFile offers a file to the poller.
func createFile(path string) (*os.File, error) {
	for {
		fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o666)
		if err == nil {
			return os.NewFile(uintptr(fd), path), nil
		}
		if !errors.Is(err, unix.EINTR) {
			return nil, &fs.PathError{Op: "create", Path: path, Err: err}
		}
	}
}

// startWriteBack is a hint. It does not wait, so it leaves errors for the later sync to report.
func startWriteBack(file *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(file.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}

// deviceOf identifies a file's file system, or is 0.
func deviceOf(file *os.File) uint64 {
	var stat unix.Stat_t
	if unix.Fstat(int(file.Fd()), &stat) != nil {
		return 0
	}
	return stat.Dev
}

// openVolume returns the file system of path, or nil unless syncfs is as good there as fsync.
func openVolume(path string) *volume {
	dir, err := os.Open(path)
	if err != nil {
		return nil
	}
	var system unix.Utsname
	var stat unix.Statfs_t
	device := deviceOf(dir)
	if device == 0 || unix.Uname(&system) != nil || unix.Fstatfs(int(dir.Fd()), &stat) != nil ||
		!trustSyncfs(unix.ByteSliceToString(system.Release[:]), uint32(stat.Type)) {
		dir.Close()
		return nil
	}
	return &volume{dir, device}
}

// trustSyncfs reports whether syncfs both writes the data and reports failures.
// Linux before 5.8 reports none, and stacked, network and FUSE file systems
// need not pass on either.
func trustSyncfs(release string, fileSystem uint32) bool {
	var major, minor int
	if _, err := fmt.Sscanf(release, "%d.%d", &major, &minor); err != nil || major < 5 || major == 5 && minor < 8 {
		return false
	}
	switch fileSystem {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC:
		return true
	}
	return false
}

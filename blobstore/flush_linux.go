package blobstore

import (
	"os"
	"syscall"
	_ "unsafe" // for go:linkname

	"golang.org/x/sys/unix"
)

func flush(file *os.File) error {
	return onDescriptor(file, "sync", func(fd int) error { return waitForDisk(unix.SYS_FSYNC, fd) })
}

func (v *volume) sync() error {
	return onDescriptor(v.dir, "syncfs", func(fd int) error { return waitForDisk(unix.SYS_SYNCFS, fd) })
}

// waitForDisk makes a system call that is sure to block, and gives the core to another goroutine at once.
// After an ordinary call the runtime does that only 10 to 20 ms later, which cost a load on two cores up to 8%.
func waitForDisk(call uintptr, fd int) error {
	if errno := blockingSyscall(call, uintptr(fd)); errno != 0 {
		return errno
	}
	return nil
}

// blockingSyscall must not grow the stack or allocate.
//
//go:nosplit
//go:norace
func blockingSyscall(call, argument uintptr) syscall.Errno {
	entersyscallblock()
	_, _, errno := syscall.RawSyscall6(call, argument, 0, 0, 0, 0, 0)
	exitsyscall()
	return errno
}

// The runtime promises to keep these two for other packages: see go.dev/issue/67401.

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

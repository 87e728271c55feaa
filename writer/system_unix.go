//go:build unix

package writer

import (
	"math"

	"golang.org/x/sys/unix"

	"github.com/skeplake/skep/internal/memory"
)

func mapMemory(size int) ([]byte, error) {
	mapping, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	memory.NoteMapped(int64(len(mapping)))
	return mapping, err
}

func unmapMemory(mapping []byte) {
	_ = unix.Munmap(mapping) // fails only for what was not mapped
	memory.NoteMapped(-int64(len(mapping)))
}

// descriptorLimit is how many files the process may have open, or 0 if that is not known.
func descriptorLimit() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return 0
	}
	return int(min(limit.Cur, math.MaxInt32))
}

package writer

import (
	"time"

	"golang.org/x/sys/unix"
)

// All of this is advice, which the kernel may decline.

func askForHugePages(memory []byte) bool { return unix.Madvise(memory, unix.MADV_HUGEPAGE) == nil }

// prefault has the kernel back a part of a slab, which may be in use meanwhile, with pages.
// If the slab has huge ones and one is dearer than 512 small ones, it changes to those, and reports that.
// It happens when the kernel has to compact memory, or a hypervisor has taken the free huge pages back.
func prefault(slab, part []byte, huge bool) (hugeWasSlow bool) {
	const smallPagesTime = time.Millisecond
	for at := 0; at < len(part); at += hugePage {
		start := time.Now()
		_ = unix.Madvise(part[at:min(at+hugePage, len(part))], unix.MADV_POPULATE_WRITE)
		if huge && time.Since(start) > smallPagesTime {
			huge, hugeWasSlow = false, true
			_ = unix.Madvise(slab, unix.MADV_NOHUGEPAGE)
		}
	}
	return hugeWasSlow
}

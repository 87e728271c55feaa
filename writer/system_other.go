//go:build !unix

package writer

func mapMemory(size int) ([]byte, error) { return make([]byte, size), nil }

func unmapMemory([]byte) {}

// descriptorLimit has no counterpart on Windows, where a process may have millions of handles.
func descriptorLimit() int { return 1 << 20 }

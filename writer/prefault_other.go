//go:build !linux

package writer

func askForHugePages([]byte) bool { return false }

func prefault(_, _ []byte, _ bool) (hugeWasSlow bool) { return false }

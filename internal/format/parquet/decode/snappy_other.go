//go:build !amd64 || purego

package decode

// expandSnappy leaves every block to the library.
func expandSnappy(_, _ []byte) bool { return false }

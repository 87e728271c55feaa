//go:build !amd64 || purego

package cells

// Classify fills out from len(out) blocks of data.
func Classify(out []Masks, data []byte, delimiter byte) { classifyPortable(out, data, delimiter) }

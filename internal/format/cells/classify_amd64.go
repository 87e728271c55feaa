//go:build !purego

package cells

import "golang.org/x/sys/cpu"

// Classify fills out from len(out) blocks of data.
func Classify(out []Masks, data []byte, delimiter byte) {
	if !cpu.X86.HasAVX2 {
		classifyPortable(out, data, delimiter)
		return
	}
	classifyAVX2(out, data[:len(out)*BlockSize], delimiter)
}

//go:noescape
func classifyAVX2(out []Masks, data []byte, delimiter byte)

//go:build !purego

package delimited

import "golang.org/x/sys/cpu"

func classify(out []masks, data []byte, delimiter byte) {
	if !cpu.X86.HasAVX2 {
		classifyPortable(out, data, delimiter)
		return
	}
	classifyAVX2(out, data[:len(out)*blockSize], delimiter)
}

//go:noescape
func classifyAVX2(out []masks, data []byte, delimiter byte)

//go:build !amd64 || purego

package delimited

func classify(out []masks, data []byte, delimiter byte) { classifyPortable(out, data, delimiter) }

package delimited

import "encoding/binary"

const blockSize = 64

// masks has a bit for each byte of a block.
type masks struct {
	separators uint64 // delimiters and line breaks
	quotes     uint64
}

// classifyPortable fills out from len(out) blocks of data.
func classifyPortable(out []masks, data []byte, delimiter byte) {
	for i := range out {
		var m masks
		for at := 0; at < blockSize; at += 8 {
			word := binary.LittleEndian.Uint64(data[i*blockSize+at:])
			m.separators |= gather(equal(word, delimiter)|equal(word, '\n')|equal(word, '\r')) << at
			m.quotes |= gather(equal(word, '"')) << at
		}
		out[i] = m
	}
}

// equal sets the high bit of each byte of word that is c.
func equal(word uint64, c byte) uint64 {
	const eachByte, lowBits = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	word ^= uint64(c) * eachByte
	return ^(word&lowBits + lowBits | word | lowBits)
}

// gather packs the high bits of eight bytes into one byte.
func gather(highBits uint64) uint64 { return highBits * 0x0002040810204081 >> 56 }

package cells

import "encoding/binary"

// BlockSize is how many bytes are classified at once.
const BlockSize = 64

// Masks has a bit for each byte of a block.
type Masks struct {
	Separators uint64 // delimiters and line breaks
	Quotes     uint64
}

func classifyPortable(out []Masks, data []byte, delimiter byte) {
	for i := range out {
		var m Masks
		for at := 0; at < BlockSize; at += 8 {
			word := binary.LittleEndian.Uint64(data[i*BlockSize+at:])
			m.Separators |= gather(equal(word, delimiter)|equal(word, '\n')|equal(word, '\r')) << at
			m.Quotes |= gather(equal(word, '"')) << at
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

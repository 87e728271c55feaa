//go:build !purego

package decode

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"
)

// snappyBlock returns about size bytes' worth of elements of every kind and form, with stretches of words.
func snappyBlock(rng *rand.Rand, size int) []byte {
	var elements []byte
	made := 0
	literal := func(length, lengthBytes int) {
		if lengthBytes == 0 {
			elements = append(elements, byte(length-1)<<2)
		} else {
			elements = binary.LittleEndian.AppendUint32(append(elements, byte(59+lengthBytes)<<2), uint32(length-1))
			elements = elements[:len(elements)-4+lengthBytes]
		}
		for range length {
			elements = append(elements, byte(rng.Uint32()))
		}
		made += length
	}
	offset := func(bits int) int { return 1 + rng.IntN(min(made, 1<<(1+rng.IntN(bits))-1)) }
	shortCopy := func(length, offset int) {
		elements = append(elements, byte(offset>>8<<5|(length-4)<<2|1), byte(offset))
		made += length
	}
	for literal(1, 0); made < size; {
		switch length := 1 + rng.IntN(60>>rng.IntN(4)); rng.IntN(7) {
		case 0:
			literal(length, 0)
		case 1:
			literal(1+rng.IntN(256), 1+rng.IntN(4))
		case 2:
			shortCopy(4+rng.IntN(8), offset(11))
		case 3:
			elements = binary.LittleEndian.AppendUint16(append(elements, byte(length+3)<<2|2), uint16(offset(16)))
			made += length + 4
		case 4:
			elements = binary.LittleEndian.AppendUint32(append(elements, byte(length-1)<<2|3), uint32(offset(20)))
			made += length
		default:
			for range length {
				low := 1 + rng.IntN(4)
				literal(low, 0)
				shortCopy(8-low, min(made, offset(10)+rng.IntN(32)))
			}
		}
	}
	return append(binary.AppendUvarint(nil, uint64(made)), elements...)
}

func TestSnappyAgreesWithTheLibraryAndKeepsToItsPadding(t *testing.T) {
	check := func(block []byte) (valid bool) {
		size, _ := binary.Uvarint(block)
		if size > 1<<20 {
			return false
		}
		want, err := snappy.DecodeStrict(nil, block)
		guard := bytes.Repeat([]byte{0xa5}, 512)
		whole := slices.Concat(guard, make([]byte, size+padding), guard)
		dst := whole[len(guard):][: size : size+padding]
		if ok := expandSnappy(dst, slices.Grow(block, padding)); ok != (err == nil) || ok && !bytes.Equal(dst, want) {
			t.Fatalf("block %x: accepted is %t, and the library's error is %v", block[:min(len(block), 400)], ok, err)
		}
		if !bytes.HasPrefix(whole, guard) || !bytes.HasSuffix(whole, guard) {
			t.Fatalf("block %x: bytes outside the buffer changed", block[:min(len(block), 400)])
		}
		return err == nil
	}
	rng := rand.New(rand.NewPCG(3, 4))
	for i := range 300 {
		block := snappyBlock(rng, 1<<(i%19))
		if !check(block) {
			t.Fatalf("block %d is not valid", i)
		}
		for at := 0; at < len(block) && len(block) < 1000; at++ {
			check(slices.Clone(block[:at]))
			damaged := slices.Clone(block)
			damaged[at] ^= byte(1 + rng.IntN(255))
			check(damaged)
		}
	}
}

package cells

import (
	"math/rand/v2"
	"testing"
)

func TestClassifyAgreesWithItsPortableTwin(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	data := make([]byte, 1+500*BlockSize)
	for i := range data {
		data[i] = byte(rng.IntN(64)) | byte(rng.IntN(2))<<7
	}
	for _, delimiter := range []byte{',', '\t', 1} {
		fast, portable := make([]Masks, 500), make([]Masks, 500)
		Classify(fast, data[1:], delimiter)
		classifyPortable(portable, data[1:], delimiter)
		for i, c := range data[1:] {
			bit := func(mask uint64) bool { return mask>>(i%BlockSize)&1 != 0 }
			if m := fast[i/BlockSize]; m != portable[i/BlockSize] || bit(m.Quotes) != (c == '"') || bit(m.Separators) != (c == delimiter || c == '\n' || c == '\r') {
				t.Fatalf("byte %d, %q: got %x and %x", i, c, m, portable[i/BlockSize])
			}
		}
	}
}

package jsonrows

import (
	"math/rand/v2"
	"testing"
)

func TestShortNumbersEndWhereAnyDoes(t *testing.T) {
	const alphabet = "0001199..--/eE+,}: \xb0"
	rng := rand.New(rand.NewPCG(1, 2))
	for range 300_000 {
		text := make([]byte, 12)
		for i := range text {
			text[i] = alphabet[rng.IntN(1+rng.IntN(len(alphabet)))]
		}
		if got, want := numberEnd(text, 0), anyNumberEnd(text, 0); got != want {
			t.Fatalf("the number in %q ends at %d; want %d", text, got, want)
		}
	}
}

package delimited

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// An escape character that the text lacks changes nothing, but turns off the fast ways through a field.
func TestFastWaysThroughFieldsFindWhatThePlainOneDoes(t *testing.T) {
	pieces := []string{"a", "some words", "12345678", ",", ",", ",", ";", " ", "\t", "\"", "\n", "\r", "é", "\x01", "\x0b", "-"}
	rng := rand.New(rand.NewPCG(1, 2))
	fastScratch, plainScratch := new(scratch), new(scratch)
	for range 20_000 {
		var data []byte
		for range rng.IntN(40) {
			data = append(data, pieces[rng.IntN(len(pieces))]...)
		}
		fast := dialect{delimiter: ",;\t \x01"[rng.IntN(5)], quotes: rng.IntN(4) > 0}
		plain := fast
		plain.escape = '\\'
		got, want := fast.records(fastScratch, data, 0, true), plain.records(plainScratch, data, 0, true)
		if !slices.EqualFunc(got, want, func(a, b record) bool {
			return a.end == b.end && a.allQuoted == b.allQuoted && slices.EqualFunc(a.fields, b.fields, bytes.Equal)
		}) {
			t.Fatalf("%q by %q gives %v; want %v", data, fast.delimiter, got, want)
		}
	}
}

func TestRowsBeyondTheScratchKeepTheirFields(t *testing.T) {
	var lines []string
	for row := range mostRecords {
		lines = append(lines, strings.Repeat(strings.Repeat("x", 1+row%7)+",", 50+row%3)+"end")
	}
	records := dialect{delimiter: ','}.records(new(scratch), []byte(strings.Join(lines, "\n")), 0, true)
	for row, line := range lines {
		if got := bytes.Join(records[row].fields, []byte(",")); string(got) != line {
			t.Fatalf("row %d is %s; want %s", row, got, line)
		}
	}
}

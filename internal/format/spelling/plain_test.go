package spelling

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestFastPathObservesWhatTheFullOneDoes(t *testing.T) {
	seeds := []string{
		"0", "-12", "1.050", "123.456", "-0.5", "123456789012345", "1234567.12345678", "2024-02-29", "1012-11-10",
		"2024-02-29 23:59:59", "2024-12-01T01:02:03.123456789Z", "2024-12-01 1:2", "some words", "infinity", "inf kg",
		"false", "jan feb mar", "monday", "True", "TRUE ", "off", "t", "t-12", "/a/1", "/1", "nan%", "item-7", "May 5 2024",
		"Sunday, 5 May 2024", "September 1 2024", "Mozilla/5.0",
	}
	const alphabet = "0019-.,:+ TZeinf%"
	rng := rand.New(rand.NewPCG(1, 2))
	fast := 0
	for range 200_000 {
		text := []byte(seeds[rng.IntN(len(seeds))])
		for range rng.IntN(3) {
			at := rng.IntN(len(text) + 1)
			rest := text[min(at+rng.IntN(2), len(text)):]
			text = append(append(text[:at:at], alphabet[rng.IntN(len(alphabet)):][:rng.IntN(2)]...), rest...)
		}
		got := Profile{mark: []byte{0, '.', ','}[rng.IntN(3)]}
		want := got
		if trial := got; trial.observePlain(text) || IsProse(text) {
			fast++
		}
		if got.observe(text) != want.observeAny(text) || got != want {
			t.Fatalf("%q gives %+v; want %+v", text, got, want)
		}
	}
	if fast < 50_000 {
		t.Errorf("only %d texts took the fast path", fast)
	}
}

func TestNoNameOfAMonthOrWeekdayStartsProse(t *testing.T) {
	for day := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() == 2024; day = day.AddDate(0, 0, 10) {
		for _, layout := range []string{"Jan 2 2006", "Monday, 2 January 2006"} {
			if text := day.Format(layout); IsProse([]byte(text)) {
				t.Errorf("%q is taken for prose", text)
			}
		}
	}
}

package snappy

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	standard "github.com/klauspost/compress/snappy"
)

// A pageMaker adds at least size bytes of values to a page. Each call draws other habits for them.
type pageMaker func(random *rand.Rand, page []byte, size int) []byte

var kinds = []struct {
	name  string
	width int
	fill  pageMaker
}{{"integers", 8, addIntegers}, {"prices", 8, addPrices}, {"identifiers", 0, addIdentifiers}, {"sentences", 0, addSentences}}

// newPage has some noise in the place of levels.
func newPage(random *rand.Rand, width int, fill pageMaker, size int) Page {
	var levels []byte
	for range random.IntN(3) * random.IntN(200) {
		levels = append(levels, byte(random.Uint32()))
	}
	return Page{Data: slices.Clip(fill(random, levels, len(levels)+size)), Start: len(levels), Width: width}
}

// addIntegers makes noise of any width on a slope.
func addIntegers(random *rand.Rand, page []byte, size int) []byte {
	value, slope, noise := random.Uint64(), random.Uint64()>>(32+random.IntN(33)), random.IntN(65)
	repeat, scale := 1+random.IntN(2)*random.IntN(5), uint64(1)<<(random.IntN(2)*random.IntN(17))
	for len(page) < size {
		value += slope
		word := (value + random.Uint64()>>noise) * scale
		for range repeat {
			page = binary.LittleEndian.AppendUint64(page, word)
		}
	}
	return page
}

func addPrices(random *rand.Rand, page []byte, size int) []byte {
	for most := 1 + random.IntN(1<<random.IntN(24)); len(page) < size; {
		page = binary.LittleEndian.AppendUint64(page, math.Float64bits(float64(random.IntN(most))/100))
	}
	return page
}

// addIdentifiers makes a prefix, and noise from an alphabet.
func addIdentifiers(random *rand.Rand, page []byte, size int) []byte {
	prefix := bytes.Repeat([]byte{'p'}, random.IntN(2)*random.IntN(80))
	noise, variation := random.IntN(1+random.IntN(8)*random.IntN(60)), random.IntN(2)*random.IntN(30)
	alphabet, distinct := 1<<random.IntN(9), []uint64{300, 3000, 1 << 60, 1 << 60}[random.IntN(4)]
	for len(page) < size {
		letters, value := rand.New(rand.NewPCG(random.Uint64N(distinct), 1)), bytes.Clone(prefix)
		for range noise + letters.IntN(1+variation) {
			value = append(value, byte(letters.IntN(alphabet)))
		}
		page = appendString(page, value)
	}
	return page
}

func addSentences(random *rand.Rand, page []byte, size int) []byte {
	vocabulary, longestWord, mostWords := uint64(1)<<random.IntN(16), 1+random.IntN(40), 1+random.IntN(30)
	for len(page) < size {
		var value []byte
		for range random.IntN(1 + mostWords) {
			letters := rand.New(rand.NewPCG(random.Uint64N(vocabulary), 1))
			for range 1 + letters.IntN(longestWord) {
				value = append(value, byte('a'+letters.IntN(26)))
			}
			value = append(value, " /,\xc3"[letters.IntN(4)])
		}
		page = appendString(page, value)
	}
	return page
}

func appendString(page, value []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(page, uint32(len(value))), value...)
}

// eachPage gives a few hundred pages of every kind and of many sizes.
func eachPage(t *testing.T, check func(t *testing.T, page Page)) {
	for _, kind := range kinds {
		t.Run(kind.name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 1))
			for round := 0; round < 300 && !t.Failed(); round++ {
				check(t, newPage(random, kind.width, kind.fill, 1+random.IntN([]int{200, 3000, 3000, 200_000}[round%4])))
			}
		})
	}
}

func TestEveryMethodMakesStandardSnappy(t *testing.T) {
	c := new(Compressor)
	eachPage(t, func(t *testing.T, page Page) {
		for _, m := range slices.Concat(methodsFor(page)...) {
			if got, err := standard.DecodeStrict(nil, c.compress(nil, page, m)); err != nil || !bytes.Equal(got, page.Data) {
				t.Errorf("method %v: a page of %d bytes does not come back: %v", m, len(page.Data), err)
			}
		}
	})
}

func TestMatchingEqualsItsPortableTwin(t *testing.T) {
	var fast, portable matcher
	var room [mostAnchors]int32
	eachPage(t, func(t *testing.T, page Page) {
		for _, m := range slices.Concat(methodsFor(page)[1:]...) {
			if m.anchors == atPrevious { // which has no assembly
				continue
			}
			dst := make([]byte, roomFor(page.Data)+4*moveBytes)
			fast.begin(dst, page.Data, m.keyBytes)
			portable.begin(nil, page.Data, m.keyBytes)
			for at, end := page.Start, len(page.Data)-marginAfter; at < end; {
				var anchors []int32
				anchors, at = m.find(room[:], page, at, end)
				fast.match(anchors)
				portable.matchPortable(anchors)
			}
			if !bytes.Equal(fast.end(), portable.end()) {
				t.Errorf("method %v: the twins differ on a page of %d bytes", m, len(page.Data))
			}
			if slices.Max(dst[roomFor(page.Data):]) != 0 {
				t.Errorf("method %v wrote past its room, for a page of %d bytes", m, len(page.Data))
			}
		}
	})
}

func TestFindingWordsEqualsItsPortableTwin(t *testing.T) {
	var fast, portable [mostAnchors]int32
	eachPage(t, func(t *testing.T, page Page) {
		last := len(page.Data) - marginAfter - wordStep
		count, next := wordAnchors(fast[:], page.Data, marginBefore, last)
		wantCount, wantNext := wordAnchorsPortable(portable[:], page.Data, marginBefore, last)
		if next != wantNext || !slices.Equal(fast[:count], portable[:wantCount]) {
			t.Errorf("the twins differ on a page of %d bytes", len(page.Data))
		}
	})
}

func TestColumnsAreAboutAsSmallAsWithAGeneralCompressor(t *testing.T) {
	c := new(Compressor)
	for _, kind := range kinds {
		var anchored, total, generalTotal int
		for seed := range uint64(60) {
			var choice Choice
			var size, generalSize int
			column := kind.fill(rand.New(rand.NewPCG(seed, 1)), nil, 200_000)
			for _, page := range cut(Page{Data: column, Width: kind.width}, 40_000) {
				size += len(c.Compress(nil, page, &choice))
				generalSize += len(c.compress(nil, page, general))
			}
			total, generalTotal = total+size, generalTotal+generalSize
			if size > generalSize*115/100 { // the general compressor's luck differs from page to page
				t.Errorf("%s, seed %d: %d bytes, and %d by a general compressor", kind.name, seed, size, generalSize)
			}
			if choice.method != general && choice.method.anchors != nowhere {
				anchored++
			}
		}
		if total > generalTotal*102/100 || anchored < 5 {
			t.Errorf("%s: %d bytes in all, and %d by a general compressor, which %d columns went without",
				kind.name, total, generalTotal, anchored)
		}
	}
}

// cut divides a page that has no levels into pages of about a size.
func cut(whole Page, size int) (pages []Page) {
	for start, end := 0, 0; end < len(whole.Data); {
		if whole.Width == 0 {
			end += lengthBytes + int(binary.LittleEndian.Uint32(whole.Data[end:]))
		}
		if end += whole.Width; end-start >= size {
			pages, start = append(pages, Page{Data: whole.Data[start:end], Width: whole.Width}), end
		}
	}
	return pages
}

func TestAColumnThatChangesGetsAnotherMethod(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var noise []byte
	for range 1000 {
		noise = binary.LittleEndian.AppendUint64(noise, random.Uint64())
	}
	c, choice := new(Compressor), new(Choice)
	c.Compress(nil, Page{Data: noise, Width: 8}, choice)
	constant := Page{Data: bytes.Repeat(noise[:8], 1000), Width: 8}
	for range trialSpacing {
		c.Compress(nil, constant, choice)
	}
	if size := len(c.Compress(nil, constant, choice)); size > len(constant.Data)/10 {
		t.Errorf("%d equal numbers still take %d bytes", len(constant.Data)/8, size)
	}
}

func TestNumbersThatShareOnlyFourBytesAreCompressed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var times []byte // in microseconds, scattered over a day
	for range 20_000 {
		times = binary.LittleEndian.AppendUint64(times, 1_767_225_600e6+random.Uint64N(86_400e6))
	}
	if size := len(new(Compressor).Compress(nil, Page{Data: times, Width: 8}, new(Choice))); size > len(times)*9/10 {
		t.Errorf("%d bytes still take %d", len(times), size)
	}
}

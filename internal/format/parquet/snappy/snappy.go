// Package snappy compresses Parquet pages to standard Snappy, several times as fast as a general compressor.
//
// A general compressor looks for a match at every byte, and cannot foresee where it will find one. In a page the
// matches lie in known places: at the high bytes of each number, and at the start of each string or of each
// word in it. Such a place is an anchor. This package looks for a match only at anchors, with no branch on the result.
//
// That misses matches of other kinds. So now and then it compresses a page of a column in every way, a general compressor's too,
// and then keeps to the cheapest that was about as small as the smallest.
package snappy

import (
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/skeplake/skep/internal/data/flat"
)

// Page is the content of a Parquet page.
type Page struct {
	Data []byte
	// Start is where its plain values start, which go on to its end. If it has none, that is the size of Data.
	Start int
	// Width is the size of each value, or 0 for strings.
	Width int
}

// Choice remembers how to compress the pages of one column, which have the same encoding. The zero value is ready to use.
type Choice struct {
	method method
	// credit is how many more bytes the method may compress before the next trial.
	credit int
	// ratio is the size that it made of the trial's page, over that page's size.
	ratio float64
}

// Compressor compresses one page at a time. The zero value is ready to use.
type Compressor struct {
	matcher matcher
	anchors [mostAnchors]int32
	rival   []byte // in a trial
}

const (
	// A smaller page is not worth a trial. A larger one has a huge value, of which a trial would keep a copy.
	smallestPage, largestPage = 1 << 10, 4 << 20
	// trialSpacing is how many times the size of a trial's page is compressed before the next trial.
	trialSpacing = 64
	// slack lets a cheaper method be larger than the smallest by one part in so many.
	slack = 22
	// A page that is so many times as large as the trial foretold uses up credit so many times as fast.
	surprise, surpriseCost = 1.125, 16
)

// Compress uses the memory of dst.
func (c *Compressor) Compress(dst []byte, page Page, choice *Choice) []byte {
	size := len(page.Data)
	switch {
	case size < smallestPage || size > largestPage:
		return c.compress(dst, page, general)
	case size > choice.credit:
		dst, choice.method = c.trial(dst, page)
		choice.credit, choice.ratio = trialSpacing*size, float64(len(dst))/float64(size)
		return dst
	}
	dst = c.compress(dst, page, choice.method)
	if float64(len(dst)) > surprise*choice.ratio*float64(size) {
		size *= surpriseCost
	}
	choice.credit -= size
	return dst
}

// trial returns the page as the method of its choice compresses it. The general compressor need not be
// the smallest: it passes over matches of four bytes, which are all that some numbers have.
func (c *Compressor) trial(dst []byte, page Page) ([]byte, method) {
	dst = c.compress(dst, page, general)
	chosen, smallest := general, len(dst)
	for _, equallyCheap := range slices.Backward(methodsFor(page)) {
		limit := smallest + smallest/slack
		for _, m := range equallyCheap {
			if c.rival = c.compress(c.rival, page, m); len(c.rival) <= limit {
				chosen, smallest, limit = m, min(smallest, len(c.rival)), len(c.rival)-1
				dst, c.rival = c.rival, dst
			}
		}
	}
	return dst, chosen
}

func (c *Compressor) compress(dst []byte, page Page, m method) []byte {
	if m == general {
		return s2.EncodeSnappy(flat.Resize(dst, s2.MaxEncodedLen(len(page.Data))), page.Data)
	}
	c.matcher.begin(dst, page.Data, m.keyBytes)
	if m.anchors == atPrevious {
		c.matcher.matchPrevious(page.Start)
		return c.matcher.end()
	}
	for at, end := page.Start, len(page.Data)-marginAfter; m.anchors != nowhere && at < end; {
		var anchors []int32
		anchors, at = m.find(c.anchors[:], page, at, end)
		c.matcher.match(anchors)
	}
	return c.matcher.end()
}

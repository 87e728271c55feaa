//go:build !amd64 || purego

package snappy

func (m *matcher) match(anchors []int32) { m.matchPortable(anchors) }

func wordAnchors(room []int32, page []byte, at, last int) (count, next int) {
	return wordAnchorsPortable(room, page, at, last)
}

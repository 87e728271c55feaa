//go:build !purego

package snappy

import "github.com/klauspost/cpuid/v2"

var hasAVX2 = cpuid.CPU.Supports(cpuid.AVX2, cpuid.BMI1, cpuid.BMI2, cpuid.POPCNT)

func (m *matcher) match(anchors []int32) {
	if !hasAVX2 || len(anchors) == 0 {
		m.matchPortable(anchors)
		return
	}
	for len(anchors)%8 != 0 {
		anchors = append(anchors, anchors[len(anchors)-1]) // which finds itself, and that is no match
	}
	lookUpAVX2(m, anchors)
	compareAVX2(m, anchors)
	planAVX2(m, anchors)
	emitAVX2(m, anchors)
}

func wordAnchors(room []int32, page []byte, at, last int) (count, next int) {
	if hasAVX2 {
		return wordAnchorsAVX2(room, page, at, last)
	}
	return wordAnchorsPortable(room, page, at, last)
}

//go:noescape
func lookUpAVX2(m *matcher, anchors []int32)

//go:noescape
func compareAVX2(m *matcher, anchors []int32)

//go:noescape
func planAVX2(m *matcher, anchors []int32)

//go:noescape
func emitAVX2(m *matcher, anchors []int32)

//go:noescape
func wordAnchorsAVX2(room []int32, page []byte, at, last int) (count, next int)

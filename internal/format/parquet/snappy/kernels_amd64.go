//go:build !purego

package snappy

import "github.com/klauspost/cpuid/v2"

var hasAVX2 = cpuid.CPU.Supports(cpuid.AVX2, cpuid.BMI1, cpuid.BMI2, cpuid.LZCNT, cpuid.POPCNT)

func (m *matcher) match(anchors []int32) {
	if hasAVX2 {
		matchAVX2(m, anchors)
	} else {
		m.matchPortable(anchors)
	}
}

func wordAnchors(room []int32, page []byte, at, last int) (count, next int) {
	if hasAVX2 {
		return wordAnchorsAVX2(room, page, at, last)
	}
	return wordAnchorsPortable(room, page, at, last)
}

//go:noescape
func matchAVX2(m *matcher, anchors []int32)

//go:noescape
func wordAnchorsAVX2(room []int32, page []byte, at, last int) (count, next int)

//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// These four functions are the steps of matchPortable, each for all anchors. As one loop they
// would be a chain so long that few anchors overlap. Each takes a multiple of eight anchors, above zero.

#define MATCHER R8
#define ANCHORS R9
#define COUNT R10
#define I R11
#define PAGE SI
#define OUT DI

#define BEGIN \
	MOVQ m+0(FP), MATCHER            \
	MOVQ anchors_base+8(FP), ANCHORS \
	MOVQ anchors_len+16(FP), COUNT   \
	MOVQ matcher_page(MATCHER), PAGE \
	XORL I, I

#define REPEAT(step, label) \
	ADDQ $step, I \
	CMPQ I, COUNT \
	JB   label

// These name the item for anchor number I+k in an array of the matcher.
#define ITEM16(array, k) (array+2*k)(MATCHER)(I*2)
#define ITEM32(array, k) (array+4*k)(MATCHER)(I*4)

#define LOOK_UP(k) \
	MOVL    (4*k)(ANCHORS)(I*4), AX           \
	MOVQ    (PAGE)(AX*1), BX                  \
	IMULQ   R12, BX                           \
	SHRXQ   R13, BX, BX                       \
	SUBL    $const_marginBefore, AX           \
	MOVWLZX matcher_latest(MATCHER)(BX*2), CX \
	MOVW    AX, matcher_latest(MATCHER)(BX*2) \
	SUBL    CX, AX                            \
	MOVW    AX, ITEM16(matcher_distances, k)

// func lookUpAVX2(m *matcher, anchors []int32)
TEXT ·lookUpAVX2(SB), NOSPLIT, $0-32
	BEGIN
	MOVQ matcher_factor(MATCHER), R12
	MOVQ matcher_shift(MATCHER), R13

four:
	LOOK_UP(0)
	LOOK_UP(1)
	LOOK_UP(2)
	LOOK_UP(3)
	REPEAT(4, four)
	RET

// func compareAVX2(m *matcher, anchors []int32)
TEXT ·compareAVX2(SB), NOSPLIT, $0-32
	BEGIN
	PCALIGN $64

anchor:
	// BX has a bit for each of 32 bytes that differs.
	MOVL      (ANCHORS)(I*4), AX
	MOVWLZX   ITEM16(matcher_distances, 0), DX
	VMOVDQU   -const_marginBefore(PAGE)(AX*1), Y0
	SUBQ      DX, AX
	VPCMPEQB  -const_marginBefore(PAGE)(AX*1), Y0, Y0
	VPMOVMSKB Y0, BX
	NOTL      BX
	MOVB      BX, matcher_differBefore(MATCHER)(I*1)
	SHRL      $const_marginBefore, BX
	JZ        long
	TZCNTL    BX, BX

measured:
	MOVB BX, matcher_equalAfter(MATCHER)(I*1)
	REPEAT(1, anchor)
	VZEROUPPER
	RET

long:
	LEAQ      (32-const_marginBefore)(PAGE)(AX*1), AX
	VMOVDQU   (AX), Y0
	VPCMPEQB  (AX)(DX*1), Y0, Y0
	VPMOVMSKB Y0, BX
	NOTL      BX
	TZCNTL    BX, BX
	ADDL      $(32-const_marginBefore), BX
	JMP       measured

// EIGHT defines eight copies of a number.
#define EIGHT(name, number) \
	DATA  name<>+0(SB)/8, $(number*0x100000001)  \
	DATA  name<>+8(SB)/8, $(number*0x100000001)  \
	DATA  name<>+16(SB)/8, $(number*0x100000001) \
	DATA  name<>+24(SB)/8, $(number*0x100000001) \
	GLOBL name<>(SB), RODATA|NOPTR, $32

EIGHT(three, 3)
EIGHT(four, 4)
EIGHT(seven, 7)

// A float's exponent is 127 more than the number of its highest bit.
EIGHT(beforeBit0, 126)
EIGHT(bit7, 134)

// What a copy has beside its size and its distance. The top byte says how many bytes it takes.
EIGHT(longCopy, ((3<<24)+const_longCopy-4*1))
EIGHT(shortCopy, ((2<<24)+const_shortCopy-4*const_shortestCopy))

DATA previousLanes<>(SB)/8, $"\x00\x00\x01\x02\x03\x04\x05\x06"
GLOBL previousLanes<>(SB), RODATA|NOPTR, $8

#define ZERO Y15
#define DONE Y14
#define REACHED Y11

// KEEP_IF_LONG_FROM clears those ends in Y3 that are too near their starts, and sets Y7 for the others.
#define KEEP_IF_LONG_FROM(starts) \
	VPSUBD   starts, Y3, Y7      \
	VPCMPGTD three<>(SB), Y7, Y7 \
	VPAND    Y7, Y3, Y3

// FURTHEST_BEFORE gives each lane of Y5 the greatest of furthest and the earlier lanes of Y3. It then raises furthest by all.
#define FURTHEST_BEFORE(furthest) \
	VPSLLDQ    $4, Y3, Y4             \
	VPMAXSD    Y4, Y3, Y4             \
	VPSLLDQ    $8, Y4, Y5             \
	VPMAXSD    Y5, Y4, Y4             \
	VPSHUFD    $0xff, Y4, Y5          \
	VPERM2I128 $0x08, Y5, Y5, Y5      \
	VPMAXSD    Y5, Y4, Y4             \
	VPERMD     Y4, Y13, Y5            \
	VPBLENDD   $1, ZERO, Y5, Y5       \
	VPMAXSD    furthest, Y5, Y5       \
	VPERMD     Y4, Y12, Y4            \
	VPMAXSD    Y4, furthest, furthest

// func planAVX2(m *matcher, anchors []int32)
TEXT ·planAVX2(SB), NOSPLIT, $0-32
	BEGIN
	VPXOR        ZERO, ZERO, ZERO
	VPBROADCASTD matcher_done(MATCHER), DONE
	VPBROADCASTD matcher_reached(MATCHER), REACHED
	VPMOVZXBD    previousLanes<>(SB), Y13
	VMOVDQU      seven<>(SB), Y12

eight:
	// Y3 becomes where each match ends, and Y2 where it starts: after the last byte before the anchor that differs.
	VMOVDQU   (ANCHORS)(I*4), Y0
	VPMOVZXBD matcher_equalAfter(MATCHER)(I*1), Y3
	VPADDD    Y0, Y3, Y3
	VPMOVZXBD matcher_differBefore(MATCHER)(I*1), Y2
	VCVTDQ2PS Y2, Y2
	VPSRLD    $23, Y2, Y2
	VPMAXSD   beforeBit0<>(SB), Y2, Y2
	VPADDD    Y0, Y2, Y2
	VPSUBD    bit7<>(SB), Y2, Y2

	// At distance 0 there is no match.
	VPMOVZXWD ITEM16(matcher_distances, 0), Y1
	VPCMPEQD  ZERO, Y1, Y4
	VPANDN    Y3, Y4, Y3

	// A match that is too short ends at 0, and so does one that adds too little to those before it.
	KEEP_IF_LONG_FROM(Y2)
	FURTHEST_BEFORE(REACHED)
	KEEP_IF_LONG_FROM(Y5)
	VMOVDQU Y2, ITEM32(matcher_starts, 0)
	VMOVDQU Y3, ITEM32(matcher_ends, 0)
	REPEAT(8, eight)
	XORL I, I

plan:
	VMOVDQU   ITEM32(matcher_starts, 0), Y2
	VMOVDQU   ITEM32(matcher_ends, 0), Y3
	VPCMPGTD  ZERO, Y3, Y7
	VPMOVZXWD ITEM16(matcher_distances, 0), Y1

	// Y5 becomes the start of the literal, Y2 that of the copy, and Y3 its size. Y7 says whether there is one.
	FURTHEST_BEFORE(DONE)
	VMOVDQU Y5, ITEM32(matcher_literalStarts, 0)
	VPMAXSD Y5, Y2, Y2
	VPSUBD  Y2, Y3, Y3

	// A literal that is not empty takes a byte more.
	VPSUBD   Y5, Y2, Y2
	VPAND    Y7, Y2, Y2
	VPCMPGTD ZERO, Y2, Y5
	VPSUBD   Y5, Y2, Y2
	VMOVDQU  Y2, ITEM32(matcher_literalSizes, 0)

	// Y5 becomes the long form of the copy, and Y6 the short one, which has three bits for each of two numbers.
	VPSLLD    $2, Y3, Y5
	VPSLLD    $8, Y1, Y6
	VPADDD    Y6, Y5, Y5
	VPSRLD    $8, Y1, Y1
	VPSLLD    $5, Y1, Y6
	VPADDD    Y5, Y6, Y6
	VPADDD    longCopy<>(SB), Y5, Y5
	VPADDD    shortCopy<>(SB), Y6, Y6
	VPSUBD    four<>(SB), Y3, Y3
	VPOR      Y3, Y1, Y1
	VPSRLD    $3, Y1, Y1
	VPCMPEQD  ZERO, Y1, Y1
	VPBLENDVB Y1, Y6, Y5, Y5
	VPAND     Y7, Y5, Y5
	VMOVDQU   Y5, ITEM32(matcher_copies, 0)
	REPEAT(8, plan)

	VMOVD X14, matcher_done(MATCHER)
	VMOVD X11, matcher_reached(MATCHER)
	VZEROUPPER
	RET

// func emitAVX2(m *matcher, anchors []int32)
//
// It writes a literal and a copy for every anchor. Those that take no bytes are overwritten by the next.
TEXT ·emitAVX2(SB), NOSPLIT, $0-32
	BEGIN
	MOVQ    matcher_out(MATCHER), OUT
	ADDQ    matcher_out+8(MATCHER), OUT
	PCALIGN $64

anchor:
	MOVL    ITEM32(matcher_literalStarts, 0), CX
	MOVL    ITEM32(matcher_literalSizes, 0), BX
	LEAL    -8(BX*4), AX
	MOVB    AX, (OUT)
	CMPL    BX, $(1+const_moveBytes)
	JA      longLiteral
	VMOVDQU (PAGE)(CX*1), Y0
	VMOVDQU Y0, 1(OUT)
	ADDQ    BX, OUT

copy:
	MOVL ITEM32(matcher_copies, 0), AX
	MOVL AX, (OUT)
	SHRL $24, AX
	ADDQ AX, OUT
	REPEAT(1, anchor)

	SUBQ matcher_out(MATCHER), OUT
	MOVQ OUT, matcher_out+8(MATCHER)
	VZEROUPPER
	RET

longLiteral:
	INCQ OUT
	DECL BX
	CMPL BX, $const_longestShortLiteral
	JBE  move
	LEAL -1(BX), AX
	MOVB $const_longLiteral, -1(OUT)
	MOVL AX, (OUT)
	INCQ OUT
	CMPL BX, $256
	JBE  move
	MOVB $const_hugeLiteral, -2(OUT)
	ADDQ $3, OUT

move:
	ADDQ OUT, BX

moveMore:
	VMOVDQU (PAGE)(CX*1), Y0
	VMOVDQU Y0, (OUT)
	ADDQ    $const_moveBytes, CX
	ADDQ    $const_moveBytes, OUT
	CMPQ    OUT, BX
	JB      moveMore
	MOVQ    BX, OUT
	JMP     copy

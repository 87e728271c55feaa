//go:build !purego

#include "go_asm.h"
#include "textflag.h"

#define PAGE SI
#define OUT DI
#define ANCHORS R8
#define COUNT R9
#define MATCHER R10
#define I R11
#define DONE R13

// func matchAVX2(m *matcher, anchors []int32)
//
// It is matchPortable in three loops. One loop would have a chain of dependent steps so long that few anchors overlap.
// The last writes a literal and a copy for every anchor, and keeps them only if there is a match.
TEXT ·matchAVX2(SB), NOSPLIT, $0-32
	MOVQ  m+0(FP), MATCHER
	MOVQ  anchors_base+8(FP), ANCHORS
	MOVQ  anchors_len+16(FP), COUNT
	MOVQ  matcher_page(MATCHER), PAGE
	MOVQ  matcher_factor(MATCHER), R12
	MOVQ  matcher_shift(MATCHER), R13
	XORL  I, I
	TESTQ COUNT, COUNT
	JZ    none
	PCALIGN $64

lookUp:
	MOVL    (ANCHORS)(I*4), AX
	MOVQ    (PAGE)(AX*1), BX
	IMULQ   R12, BX
	SHRXQ   R13, BX, BX
	SUBL    $const_marginBefore, AX
	MOVWLZX matcher_latest(MATCHER)(BX*2), CX
	MOVW    AX, matcher_latest(MATCHER)(BX*2)
	SUBL    CX, AX
	MOVW    AX, matcher_distances(MATCHER)(I*2)
	INCQ    I
	CMPQ    I, COUNT
	JB      lookUp
	XORL    I, I
	PCALIGN $64

compare:
	// BX has a bit for each of 32 bytes that differs. At distance 0, all count as different.
	MOVL      (ANCHORS)(I*4), AX
	MOVWLZX   matcher_distances(MATCHER)(I*2), DX
	LEAQ      -const_marginBefore(PAGE)(AX*1), R14
	VMOVDQU   (R14), Y0
	SUBQ      DX, R14
	VPCMPEQB  (R14), Y0, Y0
	VPMOVMSKB Y0, BX
	TESTL     DX, DX
	CMOVLEQ   DX, BX
	XORL      $-1, BX
	MOVL      BX, matcher_differing(MATCHER)(I*4)
	INCQ      I
	CMPQ      I, COUNT
	JB        compare

	XORL I, I
	MOVQ matcher_out(MATCHER), OUT
	ADDQ matcher_out+8(MATCHER), OUT
	MOVQ matcher_done(MATCHER), DONE
	PCALIGN $64

anchor:
	MOVL    (ANCHORS)(I*4), AX
	MOVWLZX matcher_distances(MATCHER)(I*2), DX
	MOVL    matcher_differing(MATCHER)(I*4), BX
	MOVL    BX, CX
	SHRL    $const_marginBefore, CX
	JZ      longMatch
	TZCNTL  CX, CX

measured:
	// CX becomes the end of the match, BX the size of the literal, and AX that of the copy less the shortest.
	ADDQ    AX, CX
	SHLL    $24, BX
	ORL     $(1<<23), BX
	LZCNTL  BX, BX
	SUBQ    BX, AX
	CMPQ    AX, DONE
	CMOVQLT DONE, AX
	MOVQ    AX, BX
	SUBQ    DONE, BX
	NEGQ    AX
	LEAQ    -const_shortestCopy(AX)(CX*1), AX
	CMPQ    BX, $const_moveBytes
	JA      longLiteral

	// BX becomes the place of the copy.
	LEAL    -4(BX*4), R14
	MOVB    R14, (OUT)
	VMOVDQU (PAGE)(DONE*1), Y1
	VMOVDQU Y1, 1(OUT)
	CMPQ    BX, $1
	SBBQ    $-1, BX         // the tag counts unless the literal is empty
	ADDQ    OUT, BX

copy:
	// R14 is the long form, and R15 the short one.
	MOVL    DX, R14
	SHLL    $8, R14
	LEAL    (3*4+const_longCopy)(R14)(AX*4), R14
	SHRL    $8, DX
	MOVL    DX, R15
	SHLL    $5, R15
	LEAL    (const_shortCopy-3*4-const_longCopy)(R14)(R15*1), R15
	ORL     AX, DX
	CMPL    DX, $8                                                // both must fit three bits
	CMOVLCS R15, R14
	MOVL    R14, (BX)
	SBBQ    $-3, BX
	TESTQ   AX, AX
	CMOVQPL BX, OUT
	CMOVQPL CX, DONE

next:
	INCQ I
	CMPQ I, COUNT
	JB   anchor

	SUBQ matcher_out(MATCHER), OUT
	MOVQ OUT, matcher_out+8(MATCHER)
	MOVQ DONE, matcher_done(MATCHER)
	VZEROUPPER

none:
	RET

longMatch:
	LEAQ      (32-const_marginBefore)(PAGE)(AX*1), R14
	VMOVDQU   (R14), Y0
	SUBQ      DX, R14
	VPCMPEQB  (R14), Y0, Y0
	VPMOVMSKB Y0, CX
	NOTL      CX
	TZCNTL    CX, CX
	ADDL      $(32-const_marginBefore), CX
	JMP       measured

longLiteral:
	TESTQ AX, AX
	JS    next
	LEAL  -4(BX*4), R14
	MOVB  R14, (OUT)
	INCQ  OUT
	CMPQ  BX, $const_longestShortLiteral
	JBE   move
	LEAL  -1(BX), R14
	MOVB  $const_longLiteral, -1(OUT)
	MOVL  R14, (OUT)
	INCQ  OUT
	CMPQ  BX, $256
	JBE   move
	MOVB  $const_hugeLiteral, -2(OUT)
	ADDQ  $3, OUT

move:
	ADDQ OUT, BX

moveMore:
	VMOVDQU (PAGE)(DONE*1), Y1
	VMOVDQU Y1, (OUT)
	ADDQ    $const_moveBytes, DONE
	ADDQ    $const_moveBytes, OUT
	CMPQ    OUT, BX
	JB      moveMore
	JMP     copy

// MARKS sets a bit of a register for each anchor among 32 bytes. Y14 has the byte '0' throughout, and Y13 zeros.
#define MARKS(offset, into) \
	VMOVDQU   offset(PAGE)(AX*1), Y0            \
	VPSUBUSB  Y0, Y14, Y1                       \
	VPCMPEQB  Y13, Y1, Y1                       \ // is in a word
	VPSUBUSB  (offset-1)(PAGE)(AX*1), Y14, Y2   \
	VPCMPEQB  Y13, Y2, Y2                       \ // follows a byte of a word
	VPANDN    Y1, Y2, Y1                        \
	VPCMPEQB  Y13, Y0, Y0                       \ // is zero
	VPCMPEQB  (offset+1)(PAGE)(AX*1), Y13, Y2   \ // comes before a zero
	VPANDN    Y2, Y0, Y0                        \
	VPOR      Y0, Y1, Y0                        \
	VPMOVMSKB Y0, into

// TAKE moves the lowest bit of BX to a place in the room. If there is none, it writes anything.
#define TAKE(place) \
	TZCNTQ BX, CX             \
	BLSRQ  BX, BX             \
	ADDL   AX, CX             \
	MOVL   CX, (4*place)(R11)

#define TAKE4(place) TAKE(place); TAKE((place+1)); TAKE((place+2)); TAKE((place+3))

// func wordAnchorsAVX2(room []int32, page []byte, at, last int) (count, next int)
//
// It is wordAnchorsPortable, but takes anchors twelve at a time, since their number in a step cannot be foreseen.
TEXT ·wordAnchorsAVX2(SB), NOSPLIT, $0-80
	MOVQ         room_base+0(FP), DI
	MOVQ         page_base+24(FP), PAGE
	MOVQ         at+48(FP), AX
	MOVQ         last+56(FP), R8
	XORL         DX, DX
	MOVL         $0x30, CX
	VMOVD        CX, X14
	VPBROADCASTB X14, Y14
	VPXOR        Y13, Y13, Y13

step:
	CMPQ    AX, R8
	JG      done
	CMPQ    DX, $const_anchorsAtOnce
	JGE     done
	MARKS(0, BX)
	MARKS(32, CX)
	SHLQ    $32, CX
	ORQ     CX, BX
	LEAQ    (DI)(DX*4), R11
	POPCNTQ BX, CX
	ADDQ    CX, DX

twelve:
	TAKE4(0)
	TAKE4(4)
	TAKE4(8)
	ADDQ  $(4*12), R11
	TESTQ BX, BX
	JNZ   twelve
	ADDQ  $const_wordStep, AX
	JMP   step

done:
	MOVQ DX, count+64(FP)
	MOVQ AX, next+72(FP)
	VZEROUPPER
	RET

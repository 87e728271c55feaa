//go:build !purego

#include "go_asm.h"
#include "textflag.h"

#define PAGE SI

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

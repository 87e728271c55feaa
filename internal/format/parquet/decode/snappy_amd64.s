//go:build !purego

#include "textflag.h"

// func expandElements(dst, src []byte, to, from, stop int, tags *[256]snappyTag) (nextTo, nextFrom int)
//
// An element starts only while both buffers have bytes left, and touches less than their padding past its start,
// unless it is a long literal, which is measured first.
//
// SI  the element's tag    R10 the end of src    AX the tag       CX the length
// DI  where it goes        R11 stop, in dst      BX the offset    DX where its bytes come from
// R12 the start of dst     R13 tags
TEXT ·expandElements(SB), NOSPLIT, $0-96
	MOVQ dst_base+0(FP), R12
	MOVQ src_base+24(FP), SI
	MOVQ src_len+32(FP), R10
	MOVQ to+48(FP), DI
	MOVQ stop+64(FP), R11
	MOVQ tags+72(FP), R13
	ADDQ R12, DI
	ADDQ R12, R11
	ADDQ SI, R10
	ADDQ from+56(FP), SI

resume:
	CMPQ    SI, R10
	JAE     finish
	MOVBLZX (SI), AX

	PCALIGN $64

element:
	CMPQ    DI, R11
	JAE     finish
	MOVWLZX 1(SI), BX
	MOVWLZX 2(R13)(AX*8), R8
	MOVWLZX 4(R13)(AX*8), CX
	ANDL    (R13)(AX*8), BX
	ADDL    R8, BX
	MOVQ    DI, DX
	SUBQ    BX, DX
	CMPL    CX, $16
	JA      other
	CMPL    BX, CX
	JB      other
	CMPQ    DX, R12
	JL      other

	// The next tag is loaded for both kinds of element at once, since all else waits for it.
	MOVL    AX, R8
	SHRL    $2, R8
	ANDL    $3, AX
	LEAQ    1(SI), BX
	LEAQ    2(SI)(R8*1), R9
	LEAQ    1(SI)(AX*1), R14
	MOVBLZX 2(SI)(R8*1), R8
	MOVBLZX 1(SI)(AX*1), AX
	CMOVLEQ R8, AX
	CMOVQEQ BX, DX
	CMOVQEQ R9, R14
	MOVQ    R14, SI
	MOVOU   (DX), X0
	MOVOU   X0, (DI)
	ADDQ    CX, DI
	CMPQ    SI, R10
	JB      element

finish:
	SUBQ R12, DI
	SUBQ src_base+24(FP), SI
	MOVQ DI, nextTo+80(FP)
	MOVQ SI, nextFrom+88(FP)
	RET

corrupt:
	LEAQ 1(R10), SI
	JMP  finish

other:
	ANDL $3, AX
	JEQ  literal
	CMPL AX, $3
	JNE  copy
	MOVL 1(SI), BX
	INCL AX

copy:
	LEAQ  1(SI)(AX*1), SI
	MOVQ  DI, DX
	SUBQ  BX, DX
	CMPQ  DX, R12
	JL    corrupt
	TESTQ BX, BX
	JEQ   corrupt
	ADDQ  DI, CX // its end

	// A pattern of under 16 bytes is doubled until moves of 16 no longer overlap.
widen:
	CMPQ  BX, $16
	JAE   move
	MOVOU (DX), X0
	MOVOU X0, (DI)
	ADDQ  BX, DI
	ADDQ  BX, BX
	CMPQ  DI, CX
	JB    widen
	JMP   moved

literal:
	INCQ SI
	CMPL CX, $60
	JBE  measured

	// The length takes 1 to 4 more bytes.
	LEAQ -60(CX), R8
	MOVL (SI), BX
	ADDQ R8, SI
	LEAQ (R8*8), CX
	MOVQ $-1, R8
	SHLQ CX, R8
	NOTQ R8
	ANDQ R8, BX
	LEAQ 1(BX), CX

measured:
	MOVQ SI, DX
	ADDQ CX, SI
	ADDQ DI, CX
	CMPQ SI, R10
	JA   corrupt
	MOVQ CX, R8
	SUBQ R12, R8
	CMPQ R8, dst_len+8(FP)
	JA   corrupt

move:
	MOVOU (DX), X0
	MOVOU X0, (DI)
	MOVOU 16(DX), X0
	MOVOU X0, 16(DI)
	ADDQ  $32, DX
	ADDQ  $32, DI
	CMPQ  DI, CX
	JB    move

moved:
	MOVQ CX, DI
	JMP  resume

//go:build !purego

#include "textflag.h"

#define BROADCAST(x, y) VMOVD AX, x; VPBROADCASTB x, y

// HALF classifies the 32 bytes at offset in(SI) into the low or high halves of the masks at DI.
#define HALF(in, separators, quotes) \
	VMOVDQU   in(SI), Y4; \
	VPCMPEQB  Y4, Y0, Y5; \
	VPCMPEQB  Y4, Y1, Y6; \
	VPCMPEQB  Y4, Y2, Y7; \
	VPCMPEQB  Y4, Y3, Y8; \
	VPOR      Y5, Y6, Y5; \
	VPOR      Y5, Y7, Y5; \
	VPMOVMSKB Y5, AX; \
	VPMOVMSKB Y8, BX; \
	MOVL      AX, separators(DI); \
	MOVL      BX, quotes(DI)

// func classifyAVX2(out []masks, data []byte, delimiter byte)
TEXT ·classifyAVX2(SB), NOSPLIT, $0-49
	MOVQ    out_base+0(FP), DI
	MOVQ    out_len+8(FP), CX
	MOVQ    data_base+24(FP), SI
	MOVBLZX delimiter+48(FP), AX
	BROADCAST(X0, Y0)
	MOVL    $0x0a, AX
	BROADCAST(X1, Y1)
	MOVL    $0x0d, AX
	BROADCAST(X2, Y2)
	MOVL    $0x22, AX
	BROADCAST(X3, Y3)

loop:
	SUBQ $1, CX
	JLT  done
	HALF(0, 0, 8)
	HALF(32, 4, 12)
	ADDQ $64, SI
	ADDQ $16, DI
	JMP  loop

done:
	VZEROUPPER
	RET

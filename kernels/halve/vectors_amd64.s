#include "textflag.h"

// Halves the eight elements at offset, adding the sign bit first to round toward zero.
#define HALVE(offset, v, sign) \
	VMOVDQU offset(SI), v; \
	VPSRLD  $31, v, sign;  \
	VPADDD  sign, v, v;    \
	VPSRAD  $1, v, v

// Halves two cache lines, and sets the flags for the loop's branch.
#define STEP(STORE) \
	HALVE(0, Y0, Y4);  \
	HALVE(32, Y1, Y5); \
	HALVE(64, Y2, Y6); \
	HALVE(96, Y3, Y7); \
	STORE Y0, 0(DI);   \
	STORE Y1, 32(DI);  \
	STORE Y2, 64(DI);  \
	STORE Y3, 96(DI);  \
	ADDQ  $128, SI;    \
	ADDQ  $128, DI;    \
	SUBQ  $32, CX

// func halveAVX2(in, out *int32, n int, stream bool)
TEXT ·halveAVX2(SB), NOSPLIT, $0-25
	MOVQ  in+0(FP), SI
	MOVQ  out+8(FP), DI
	MOVQ  n+16(FP), CX
	CMPB  stream+24(FP), $0
	JEQ   cached
	TESTQ $31, DI
	JNE   cached

streaming:
	// The hardware's own prefetch stops at the end of a page.
	PREFETCHT0 2048(SI)
	PREFETCHT0 2112(SI)
	STEP(VMOVNTDQ)
	JNE streaming
	SFENCE
	VZEROUPPER
	RET

cached:
	STEP(VMOVDQU)
	JNE cached
	VZEROUPPER
	RET

"""Halving in Triton, compiled in every shape that BenchmarkPeerTriton times.

    triton_halve.py DIR [CAPABILITY]

writes the missing DIR/KERNEL-TILE-WARPS.cubin for the first card, or for a compute
capability such as 90, which needs no card.
"""

import pathlib
import sys

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

WARPS = (1, 2, 4, 8, 16, 32)
ELEMENTS_PER_THREAD = (4, 8, 16, 32)


@triton.jit
def halve_kernel(source, target, n, BLOCK: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + i, tl.load(source + i, mask=i < n) // 2, mask=i < n)  # Triton's // truncates


@triton.jit
def evict_first_kernel(source, target, n, BLOCK: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + i, tl.load(source + i, mask=i < n, eviction_policy="evict_first") // 2, mask=i < n)


@triton.jit
def evict_last_kernel(source, target, n, BLOCK: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + i, tl.load(source + i, mask=i < n, eviction_policy="evict_last") // 2, mask=i < n)


def compile_shapes(function, folder, target):
    signature = {"source": "*i32", "target": "*i32", "n": "i32", "BLOCK": "constexpr"}
    # Triton's launcher finds this out from the arguments. Without it there are no vector loads.
    aligned = {(i,): [["tt.divisibility", 16]] for i in range(3)}
    for warps in WARPS:
        for elements in ELEMENTS_PER_THREAD:
            tile = 32 * warps * elements
            cubin = folder / f"{function.__name__}-{tile}-{warps}.cubin"
            if cubin.exists():
                continue
            source = triton.compiler.ASTSource(function, signature, {"BLOCK": tile}, aligned)
            kernel = triton.compile(source, target=target, options={"num_warps": warps})
            cubin.write_bytes(kernel.asm["cubin"])


if __name__ == "__main__":
    given = GPUTarget("cuda", int(sys.argv[2]), 32) if len(sys.argv) > 2 else None
    for each in (halve_kernel, evict_first_kernel, evict_last_kernel):
        compile_shapes(each, pathlib.Path(sys.argv[1]), given)

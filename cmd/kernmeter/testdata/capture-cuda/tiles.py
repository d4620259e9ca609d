"""Launches two builds of one Triton kernel, and one that takes tensor maps where the card has them."""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def softmax(y, x, n, block: tl.constexpr):
    columns = tl.arange(0, block)
    at = tl.program_id(0) * n + columns
    row = tl.load(x + at, mask=columns < n, other=-1e30)
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(y + at, powers / tl.sum(powers, 0), mask=columns < n)


@triton.jit
def product(a, b, c, depth, tile: tl.constexpr):
    i, j = tl.program_id(0) * tile, tl.program_id(1) * tile
    total = tl.zeros((tile, tile), tl.float32)
    for k in range(0, depth, tile):
        total += tl.dot(a.load([i, k]), b.load([k, j]))
    c.store([i, j], total.to(tl.float16))


torch.manual_seed(0)
x, y = torch.randn(256, 1000).cuda(), torch.empty(256, 1000).cuda()
for warps in (2, 8):
    softmax[(256,)](y, x, 1000, block=1024, num_warps=warps)
matrices = [torch.randn(256, 256).half().cuda() for _ in range(3)]
product[(4, 4)](*(TensorDescriptor.from_tensor(m, [64, 64]) for m in matrices), 256, tile=64)
print(y.cpu().sum().item(), matrices[2].cpu().float().sum().item())

"""Trains a small transformer for three steps. With --profile, PyTorch's profiler then takes a fourth."""

import sys

import torch
from torch import nn
from torch.nn import functional

WIDTH, HEADS, TOKENS, BATCH, WORDS = 256, 4, 256, 4, 2048


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH), nn.Dropout(0.1)
        )

    def forward(self, x):
        q, k, v = self.qkv(x).view(BATCH, TOKENS, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.mix(attended.transpose(1, 2).reshape(x.shape))
        return x + self.mlp(x)


torch.manual_seed(0)
model = nn.Sequential(nn.Embedding(WORDS, WIDTH), Block(), Block(), nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WORDS)).cuda()
optimizer = torch.optim.AdamW(model.parameters(), 1e-3, fused=True)
words = torch.randint(WORDS, (BATCH, TOKENS)).cuda()


def step():
    with torch.autocast("cuda", torch.bfloat16):
        loss = functional.cross_entropy(model(words).view(-1, WORDS), words.roll(1, 1).view(-1))
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 0.1)
    optimizer.step()
    print(f"{loss.item():.1f}")


for _ in range(3):
    step()
if "--profile" in sys.argv:
    with torch.profiler.profile() as profiler:
        step()
    print("the profiler saw kernels:", any(e.device_type == torch.autograd.DeviceType.CUDA for e in profiler.events()))

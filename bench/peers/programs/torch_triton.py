"""Halving by PyTorch and Triton, and a known spin by Triton's do_bench.

It prints one round of benchmark results for the sizes given as arguments. The
halvings are timed as kernmeter times a cold point: random data, verified, copies
in rotation through four times the L2 cache, and a trimmed mean of CUPTI's records.
"""

import sys

import torch

try:
    import triton
    import triton.language as tl
    from triton.language.extra.cuda import globaltimer
    from triton_halve import halve_kernel
except ImportError:
    triton = None
    print("# note: cuda0: Triton is not installed, so it is not timed")

LAUNCHES = 40
SPINS = (10_000, 100_000)


def by_torch(source, target):
    torch.div(source, 2, rounding_mode="trunc", out=target)


if triton:

    @triton.jit
    def spin_kernel(spun, nanos):
        start = globaltimer()
        elapsed = start - start
        while elapsed < nanos:
            elapsed = globaltimer() - start
        tl.store(spun, elapsed)


def by_triton(block, warps):
    def halve(source, target):
        n = source.numel()
        halve_kernel[(triton.cdiv(n, block),)](source, target, n, BLOCK=block, num_warps=warps)

    return halve


def time_halving(name, halve, sources, targets, want):
    # Filling the copies in order leaves the first ones coldest.
    targets.fill_(-559038737)
    halve(sources[0], targets[0])
    if not torch.equal(targets[0], want):
        sys.exit(f"--- FAIL: {name}: the output is wrong")
    sources[1:].copy_(sources[0].expand_as(sources[1:]))
    targets[1:].copy_(sources[1:])
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for launch in range(1, 2 * LAUNCHES + 1):
            halve(sources[launch % len(sources)], targets[launch % len(sources)])
        torch.cuda.synchronize()
    records = [e for e in profile.profiler.kineto_results.events() if e.device_type() == torch.autograd.DeviceType.CUDA]
    if len(records) != 2 * LAUNCHES:
        sys.exit(f"--- FAIL: {name}: {len(records)} records of {2 * LAUNCHES} launches")
    records.sort(key=lambda e: e.start_ns())
    kept = sorted(e.duration_ns() for e in records[LAUNCHES:])[LAUNCHES // 10 : -(LAUNCHES // 10)]  # the rest warmed up
    nanos = sum(kept) / len(kept)
    print(f"{name}\t{LAUNCHES}\t{nanos:.1f} ns/op\t{8e3 * want.numel() / nanos:.0f} MB/s")


def time_spin(nanos):
    spun = torch.zeros(1, dtype=torch.int64, device="cuda")
    times = triton.testing.do_bench(lambda: spin_kernel[(1,)](spun, nanos, num_warps=1), return_mode="all")
    name = f"BenchmarkPeerTimer/dev=cuda0/tool=do_bench/spin={nanos}"
    if spun.item() < nanos:
        sys.exit(f"--- FAIL: {name}: the kernel recorded {spun.item()} ns")
    print(f"{name}\t{len(times)}\t{1e6 * sum(times) / len(times):.1f} ns/op\t{spun.item()} spun-ns/op")


def main():
    torch.manual_seed(1)
    peers = {"pytorch": by_torch}
    if triton:
        peers.update(triton1024=by_triton(1024, 4), triton4096=by_triton(4096, 32))
    cache = torch.cuda.get_device_properties(0).L2_cache_size
    for n in map(int, sys.argv[1:]):
        copies = -(-4 * cache // (8 * n)) + 1
        sources = torch.empty((copies, n), dtype=torch.int32, device="cuda")
        sources[0].random_(-(2**31), 2**31)
        want = (sources[0] >> 1) + (sources[0] & 1 & (sources[0] < 0))
        targets = torch.empty_like(sources)
        for impl, halve in peers.items():
            time_halving(f"BenchmarkPeer/dev=cuda0/impl={impl}/cache=cold/n={n}", halve, sources, targets, want)
    if triton:
        for nanos in SPINS:
            time_spin(nanos)


main()

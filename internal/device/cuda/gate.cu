// Holds a stream until the host sets *open, so that all the work behind it is
// queued before any of it starts. It gives up after 20 ms, because a profiler or
// a full queue can block the host before it gets that far.

__device__ unsigned long long now() {
    unsigned long long nanos;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanos));
    return nanos;
}

extern "C" __global__ void gate(const volatile unsigned *open) {
    for (unsigned long long start = now(); !*open && now() - start < 20000000;) {}
}

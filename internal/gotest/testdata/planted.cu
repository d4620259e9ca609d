// out[i] = in[i] ^ 1, with the fault that the last argument names planted in one
// thread. The numbers are those of faults in fixture_test.go.
__device__ unsigned long long nanoseconds() {
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

extern "C" __global__ void flip(int *in, int *out, int n, int fault) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    out[i] = in[i] ^ 1;
    if (i != 7) return;
    if (fault == 1) out[i] = in[i];
    if (fault == 2) out[n] = 1;
    if (fault == 3) in[i] = ~in[i];
    if (fault == 4) out[1LL << 44] = 1;
    // A hang ends by itself, so that it cannot hold a card that others share.
    if (fault == 5) for (unsigned long long start = nanoseconds(); nanoseconds() - start < 15000000000ULL;) {}
    if (fault == 6) printf("panic: only words\nkey: value\nBenchmarkFake 1 1 ns/op\n");
}

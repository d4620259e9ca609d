// Kernels that each have one planted limit, for -counters to find. Where that limit is a
// fault, FIXED=1 computes the same thing without it. Each reads a word for
// each of n elements, and all but one write a word for each.

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)
#define THREADS (gridDim.x * blockDim.x)

// Wide, coalesced accesses and nothing else, so memory is at its peak.
__global__ void memory(const uint4 *in, uint4 *out, unsigned n) {
    if (INDEX < n / 4) {
        uint4 v = in[INDEX];
        out[INDEX] = make_uint4(v.x + 1, v.y + 1, v.z + 1, v.w + 1);
    }
}

// Reads one field of eight: from an array of structs, or fixed, from a struct of arrays.
__global__ void uncoalesced(const unsigned *in, unsigned *out, unsigned n) {
#pragma unroll 4
    for (unsigned i = INDEX; i < n; i += THREADS) out[i] = in[FIXED ? i : 8 * i] + 1;
}

// Each thread sums a row of a tile. Without padding, a warp's rows all start in one bank.
__global__ void conflicts(const unsigned *in, unsigned *out, unsigned n) {
    __shared__ volatile unsigned tile[256][32 + FIXED];
    unsigned x = in[INDEX], total = 0;
    for (int k = 0; k < 32; k++) tile[threadIdx.x][k] = x + k;
    for (int k = 0; k < 256; k++) total += tile[threadIdx.x][k % 32];
    out[INDEX] = total;
}

__device__ unsigned scramble(unsigned x, int rounds) {
    for (int k = 0; k < rounds; k++) x ^= x << 13, x ^= x >> 17, x ^= x << 5;
    return x;
}

// Every eighth element needs long work. The fix gives those elements warps of their own.
__global__ void divergence(const unsigned *in, unsigned *out, unsigned n) {
    unsigned i = FIXED ? INDEX % (n / 8) * 8 + INDEX / (n / 8) : INDEX;
    out[i] = scramble(in[i], i % 8 == 0 ? 2048 : 1);
}

// The fault is in the launch, which has eight blocks.
__global__ void blocks(const unsigned *in, unsigned *out, unsigned n) {
    for (unsigned i = INDEX; i < n; i += THREADS) out[i] = scramble(in[i], 32);
}

// One load at a time needs many warps to hide its latency. A tile far larger than the
// block uses leaves room for few.
__global__ void shared(const unsigned *in, unsigned *out, unsigned n) {
    __shared__ volatile unsigned tile[FIXED ? 64 : 12000];
#pragma unroll 1
    for (unsigned i = INDEX; i < n; i += THREADS) {
        tile[threadIdx.x] = in[i];
        out[i] = tile[threadIdx.x] + 1;
    }
}

// Keeps N values alive at once.
template <int N> __device__ unsigned mix(unsigned x, int rounds) {
    unsigned v[N], total = 0;
#pragma unroll
    for (int j = 0; j < N; j++) v[j] = x + j;
#pragma unroll 1
    for (int k = 0; k < rounds; k++) {
#pragma unroll
        for (int j = 0; j < N; j++) v[j] = (v[j] ^ v[(j + 1) % N]) + k;
    }
#pragma unroll
    for (int j = 0; j < N; j++) total += v[j];
    return total;
}

// The same, but it is a branch which is never taken that claims the registers. The fix
// caps them, and only that branch spills.
__global__ void __launch_bounds__(256, FIXED ? 6 : 1) registers(const unsigned *in, unsigned *out, unsigned n) {
    if (n % 2 == 1) out[0] = mix<180>(in[0], n);
#pragma unroll 1
    for (unsigned i = INDEX; i < n; i += THREADS) out[i] = in[i] + 1;
}

// Here the cap is the fault: 96 values that are always in use do not fit 64 registers.
__global__ void __launch_bounds__(256, FIXED ? 1 : 4) spills(const unsigned *in, unsigned *out, unsigned n) {
    out[INDEX] = mix<96>(in[INDEX], 64);
}

// Counts the words by their low two bits. The fix counts in registers first.
__global__ void atomics(const unsigned *in, unsigned *bins, unsigned n) {
    unsigned counts[4] = {};
    for (unsigned i = INDEX; i < n; i += THREADS) {
        unsigned bin = in[i] % 4;
        if (!FIXED) atomicAdd(&bins[bin], 1);
        for (int b = 0; b < 4; b++) counts[b] += bin == b;
    }
    if (FIXED) {
        __shared__ unsigned totals[4];
        if (threadIdx.x < 4) totals[threadIdx.x] = 0;
        __syncthreads();
        for (int b = 0; b < 4; b++) {
            for (int lanes = 16; lanes > 0; lanes /= 2) counts[b] += __shfl_down_sync(~0u, counts[b], lanes);
            if (threadIdx.x % 32 == 0) atomicAdd(&totals[b], counts[b]);
        }
        __syncthreads();
        if (threadIdx.x < 4) atomicAdd(&bins[threadIdx.x], totals[threadIdx.x]);
    }
}

// Eight independent chains of multiply-adds on whole numbers, which floats hold exactly.
__global__ void fp32(const unsigned *in, unsigned *out, unsigned n) {
    float step = in[INDEX] % 16, one = n > 0, v[8], total = 0;
    for (int j = 0; j < 8; j++) v[j] = j;
#pragma unroll 16
    for (int k = 0; k < 1024; k++) {
        for (int j = 0; j < 8; j++) v[j] = fmaf(v[j], one, step);
    }
    for (int j = 0; j < 8; j++) total += v[j];
    out[INDEX] = total;
}

// Eight independent chains of products of half-precision matrices of ones.
__global__ void tensor(const unsigned *in, unsigned *out, unsigned n) {
    unsigned ones = n > 0 ? 0x3C003C00 : 0;
    float c[8][4] = {}, total = 0;
    for (int j = 0; j < 8; j++) c[j][0] = j;
    for (int k = 0; k < 128; k++) {
        for (int j = 0; j < 8; j++) {
#define SUMS "+f"(c[j][0]), "+f"(c[j][1]), "+f"(c[j][2]), "+f"(c[j][3])
#if __CUDA_ARCH__ >= 800
            asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4}, {%0,%1,%2,%3};" : SUMS : "r"(ones));
#else
            for (int half = 0; half < 2; half++)
                asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%4}, {%4}, {%0,%1,%2,%3};" : SUMS : "r"(ones));
#endif
        }
    }
    for (int j = 0; j < 8; j++) total += c[j][0];
    out[INDEX] = in[INDEX] + (unsigned)total;
}

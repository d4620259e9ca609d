// out[i] = in[i] / 2 on int32, for a size that is a whole number of tiles: 8 bytes moved
// per element. It is halve.cu's tuned kernel with the block size compiled in and no bounds
// checks. That leaves eight instructions before the first load, and saves a twentieth of
// a small launch. Indexes count int4, in 32 bits.

// What a block tells the L2 cache.
enum { NO_HINT, PREFETCH_WITH_LOADS, PREFETCH_AFTER_STORES, EVICT_INPUT };

// Beside a prefetch after the stores, the input is marked evict-last. That saves 1% on an H200, probably
// since the output is written back sooner. The counters show that all bytes still come from memory.
template <int hint> __device__ int4 load(const int4 *from) {
#if __CUDA_ARCH__ >= 800
    if (hint == EVICT_INPUT || hint == PREFETCH_AFTER_STORES) {
        int4 v;
        unsigned long long policy;
        if (hint == EVICT_INPUT) asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
        else asm("createpolicy.fractional.L2::evict_last.b64 %0, 1.0;" : "=l"(policy));
        asm volatile("ld.global.nc.L2::cache_hint.v4.s32 {%0, %1, %2, %3}, [%4], %5;"
                     : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(from), "l"(policy));
        return v;
    }
#endif
    return __ldg(from);
}

// The first `blocks` blocks each ask for the tile that lies `lead` blocks on.
template <unsigned tile> __device__ void prefetch(const int *in, unsigned lead, unsigned blocks) {
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x == 0 && blockIdx.x < blocks)
        asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"((const int4 *)in + (size_t)(blockIdx.x + lead) * tile), "n"(16 * tile) : "memory");
#endif
}

template <unsigned block, unsigned vectors, int hint>
__global__ void halve_tiles(const int *in, int *out, unsigned lead, unsigned prefetching) {
    unsigned i = blockIdx.x * (block * vectors) + threadIdx.x;
    if (hint == PREFETCH_WITH_LOADS) prefetch<block * vectors>(in, lead, prefetching);
    const int4 *from = (const int4 *)in + i;
    int4 *to = (int4 *)out + i;
    int4 v[vectors];
#pragma unroll
    for (int k = 0; k < vectors; k++) v[k] = load<hint>(from + k * block);
#pragma unroll
    for (int k = 0; k < vectors; k++) to[k * block] = make_int4(v[k].x / 2, v[k].y / 2, v[k].z / 2, v[k].w / 2);
    if (hint == PREFETCH_AFTER_STORES) prefetch<block * vectors>(in, lead, prefetching);
}

// The shipped PTX must hold every instance. With a compiler at hand, only the one in use is made.
#if __CUDA_ARCH__ == 500
#define INSTANCE(block, vectors, hint) template __global__ void halve_tiles<block, vectors, hint>(const int *, int *, unsigned, unsigned);
#define VECTORS(block, hint) INSTANCE(block, 1, hint) INSTANCE(block, 2, hint) INSTANCE(block, 4, hint)
#define BLOCK(block) VECTORS(block, NO_HINT) VECTORS(block, PREFETCH_WITH_LOADS) VECTORS(block, PREFETCH_AFTER_STORES) VECTORS(block, EVICT_INPUT)
BLOCK(32) BLOCK(64) BLOCK(128) BLOCK(256) BLOCK(512) BLOCK(1024)

// Without one definition that is no template, NVRTC puts a random id in the PTX's internal names.
__device__ void halve_tiles_module() {}
#endif

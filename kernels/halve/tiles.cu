// out[i] = in[i] / 2 on int32, for a size that is a whole number of tiles: 8 bytes moved
// per element. It is halve.cu's tuned kernel with the block size compiled in and no bounds
// checks. That leaves eight instructions before the first load, and saves a twentieth of
// a small launch. Indexes count int4, in 32 bits.

template <unsigned block, unsigned vectors, bool prefetch>
__global__ void halve_tiles(const int *__restrict__ in, int *__restrict__ out, unsigned lead, unsigned prefetching) {
    constexpr unsigned tile = block * vectors;
    unsigned i = blockIdx.x * tile + threadIdx.x;
#if __CUDA_ARCH__ >= 900
    // The first `prefetching` blocks each ask for the tile that lies `lead` blocks on.
    if (prefetch && threadIdx.x == 0 && blockIdx.x < prefetching)
        asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"((const int4 *)in + (size_t)(blockIdx.x + lead) * tile), "n"(16 * tile));
#endif
    const int4 *from = (const int4 *)in + i;
    int4 *to = (int4 *)out + i;
    int4 v[vectors];
#pragma unroll
    for (int k = 0; k < vectors; k++) v[k] = __ldg(from + k * block);
#pragma unroll
    for (int k = 0; k < vectors; k++) to[k * block] = make_int4(v[k].x / 2, v[k].y / 2, v[k].z / 2, v[k].w / 2);
}

// The shipped PTX must hold every instance. With a compiler at hand, only the one in use is made.
#if __CUDA_ARCH__ == 500
#define INSTANCE(block, vectors, prefetch) template __global__ void halve_tiles<block, vectors, prefetch>(const int *, int *, unsigned, unsigned);
#define VECTORS(block, prefetch) INSTANCE(block, 1, prefetch) INSTANCE(block, 2, prefetch) INSTANCE(block, 4, prefetch)
#define BLOCK(block) VECTORS(block, false) VECTORS(block, true)
BLOCK(32) BLOCK(64) BLOCK(128) BLOCK(256) BLOCK(512) BLOCK(1024)
#endif

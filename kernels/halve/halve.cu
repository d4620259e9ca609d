// out[i] = in[i] / 2 on int32, rounding toward zero: 8 bytes moved an element and
// next to no arithmetic, so the time is that of the memory and the launch.

using Index = unsigned long long;

__device__ Index thread() { return (Index)blockIdx.x * blockDim.x + threadIdx.x; }

// Staging through shared memory gains nothing here; it shows what a
// barrier costs. Threads past the end stay for the barrier.
extern "C" __global__ void halve_shared(const int *in, int *out, Index n) {
    extern __shared__ int staged[];
    Index i = thread();
    if (i < n) staged[threadIdx.x] = in[i] / 2;
    __syncthreads();
    if (i < n) out[i] = staged[threadIdx.x];
}

extern "C" __global__ void halve_direct(const int *in, int *out, Index n) {
    Index i = thread();
    if (i < n) out[i] = in[i] / 2;
}

// Each thread moves `vectors` int4, and loads them all before it stores any, so
// that they are in flight together. A block takes one contiguous tile and ends:
// a loop over the grid is slower. The first block also takes what fills no int4.
//
// Where the card can, a block also asks in one request for the tile that lies `lead`
// blocks on, which reaches the memory in better order than that block's own loads.
template <int vectors> __device__ void tuned(const int *__restrict__ in, int *__restrict__ out, Index n, unsigned lead) {
    unsigned tile = blockDim.x * vectors;
    const int4 *from = (const int4 *)in;
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x == 0 && blockIdx.x + lead + 1 < gridDim.x)
        asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from + (Index)(blockIdx.x + lead) * tile), "r"(16 * tile));
#endif
    Index i = (Index)blockIdx.x * tile + threadIdx.x;
    int4 v[vectors];
#pragma unroll
    for (int k = 0; k < vectors; k++)
        if (i + k * blockDim.x < n / 4) v[k] = __ldg(from + i + k * blockDim.x);
#pragma unroll
    for (int k = 0; k < vectors; k++)
        if (i + k * blockDim.x < n / 4) ((int4 *)out)[i + k * blockDim.x] = make_int4(v[k].x / 2, v[k].y / 2, v[k].z / 2, v[k].w / 2);
    if (blockIdx.x == 0)
#pragma unroll 1
        for (Index rest = n / 4 * 4 + threadIdx.x; rest < n; rest += blockDim.x) out[rest] = in[rest] / 2;
}

extern "C" __global__ void halve_tuned1(const int *in, int *out, Index n, unsigned lead) { tuned<1>(in, out, n, lead); }
extern "C" __global__ void halve_tuned2(const int *in, int *out, Index n, unsigned lead) { tuned<2>(in, out, n, lead); }
extern "C" __global__ void halve_tuned4(const int *in, int *out, Index n, unsigned lead) { tuned<4>(in, out, n, lead); }

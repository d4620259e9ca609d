// Kernels for the tests, which are compiled and never run. A comment names each line that they look for.
#include <cuda_pipeline.h>

__device__ float fetch(const float *in, int i) {
    return in[i]; // inlined load
}

extern "C" __global__ void loop(const float *in, float *out, int n) {
    float next = __ldcg(in + threadIdx.x), total = 0; // first load
#pragma unroll 1
    for (int i = 1; i < n; i++) {
        total = total * total + next; // use
        __syncthreads();              // barrier
        next = fetch(in, i * n);      // call
    }
    out[threadIdx.x] = total / n; // division
}

extern "C" __global__ void staged(const float4 *in, float4 *out) {
    __shared__ float4 tile[2][32];
    __pipeline_memcpy_async(&tile[0][threadIdx.x], &in[threadIdx.x], 16); // first copy
    __pipeline_commit();
    __pipeline_memcpy_async(&tile[1][threadIdx.x], &in[threadIdx.x + 32], 16);
    __pipeline_commit();
    __pipeline_wait_prior(1);
    out[threadIdx.x] = tile[0][threadIdx.x ^ 1];
}

// The rest is for its many kinds of instruction.

__constant__ float table[256];

__device__ __noinline__ float called(const float *in, float x) { return in[(int)x] * 3; }

extern "C" __global__ void mixed(float *g, double *d, unsigned *u, cudaTextureObject_t texture, cudaSurfaceObject_t surface, int n) {
    __shared__ float s[1024];
    __shared__ unsigned bins[32];
    int i = threadIdx.x + blockIdx.x * blockDim.x;
    float local[8], *either = n ? s : g;
    for (int k = 0; k < 8; k++) local[k] = g[k * i];
    float x = s[u[i]] + local[u[i + 1]] + table[u[i + 2]] + either[i];
    x += tex1Dfetch<float>(texture, i) + tex2D<float>(texture, x, 2) + surf1Dread<float>(surface, i);
    surf1Dwrite(x, surface, i + 4);
    either[i + 1] = x;
    x += atomicAdd(either, x) + atomicAdd((int *)either + 7, i) + atomicCAS((int *)either + 8, i, 2);
    x += atomicAdd(&g[i], x) + atomicAdd(&u[i], 1) + atomicCAS(&u[3], i, 2) + atomicAdd(&bins[i], 3) + atomicCAS(&bins[1], i, 2);
    atomicAdd(&g[i + 5], x);
    atomicAdd(&u[i + 5], i);
    __threadfence();
    x += __shfl_xor_sync(~0u, x, 1) + __match_any_sync(~0u, i) + __sinf(x) + __popc(i) + __clz(i) + __brev(i);
    x += (float)(d[i] * d[i + 1] + 1) + (long long)x + floorf(x);
    switch (u[9]) {
    case 0: x = -x; break;
    case 1: x += g[9]; break;
    case 2: x *= g[19]; break;
    case 3: x -= d[2]; break;
    case 4: x *= x; break;
    case 5: x += u[77]; break;
    case 6: u[8] = 1; break;
    case 7: s[3] = x; break;
    }
    while (x < g[i]) {
        x += called(g, x);
        __syncwarp(u[5]);
    }
#if __CUDA_ARCH__ >= 800
    unsigned fragment;
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(fragment) : "r"(i));
    x += fragment + __reduce_add_sync(~0u, i);
#endif
#if __CUDA_ARCH__ >= 900
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 16, [%0];" ::"r"(n), "l"(g));
    asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }" ::"r"(n));
#endif
    g[i] = x + __syncthreads_count(x > 0);
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
extern "C" __global__ void products(float *out, int *whole, long a, long b) {
    float c[4] = {};
    int e[4] = {};
    asm volatile("wgmma.fence.sync.aligned;");
    asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0,%1,%2,%3}, %4, %5, 1, 1, 1, 0, 0;" : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) : "l"(a), "l"(b));
    asm volatile("wgmma.mma_async.sync.aligned.m64n8k32.f32.e4m3.e4m3 {%0,%1,%2,%3}, %4, %5, 1, 1, 1;" : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) : "l"(a), "l"(b));
    asm volatile("wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 {%0,%1,%2,%3}, %4, %5, 1;" : "+r"(e[0]), "+r"(e[1]), "+r"(e[2]), "+r"(e[3]) : "l"(a), "l"(b));
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;");
    *out = c[0], *whole = e[0];
}
#endif

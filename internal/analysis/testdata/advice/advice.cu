// Kernels to test the advice on. Version 0 is as it might first be written, and version 1 does
// the same work as the diagnosis advises. Any version 2 tries something else.
#include <cuda_fp16.h>

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)
#define THREADS (gridDim.x * blockDim.x)
#define KERNEL(name) template <int V> __global__ void name(const float *__restrict__ in, float *__restrict__ out, int n, int width)

// A byte for each thread, or sixteen.
KERNEL(bytes) {
    if (V == 0) {
        ((char *)out)[INDEX] = ((const char *)in)[INDEX] ^ 1;
    } else {
        uint4 v = ((const uint4 *)in)[INDEX];
        const unsigned ones = 0x01010101;
        ((uint4 *)out)[INDEX] = make_uint4(v.x ^ ones, v.y ^ ones, v.z ^ ones, v.w ^ ones);
    }
}

// Persistent, with plain loads. The versions differ in their grids.
KERNEL(loop) {
#pragma unroll 1
    for (int i = INDEX; i < n; i += THREADS) out[i] = 2 * in[i];
}

template <int Bytes> __device__ void copyAsync(void *to, const void *from) {
    unsigned shared = __cvta_generic_to_shared(to);
    if (Bytes == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared), "l"(from));
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(shared), "l"(from));
}

// Persistent, with a pipeline of two stages, or of eight.
KERNEL(stages) {
    constexpr int depth = V == 1 ? 8 : 2;
    __shared__ float4 tiles[depth][256];
    const int steps = (n / 4 - INDEX + THREADS - 1) / THREADS;
    float total = 0;
    for (int s = 1 - depth; s < steps; s++) {
        const int next = s + depth - 1;
        if (next < steps) copyAsync<16>(&tiles[next % depth][threadIdx.x], (const float4 *)in + next * THREADS + INDEX);
        asm volatile("cp.async.commit_group; cp.async.wait_group %0;" ::"n"(depth - 1) : "memory");
        if (s >= 0) {
            float4 v = tiles[s % depth][threadIdx.x];
            total += v.x + v.y + v.z + v.w;
        }
    }
    out[INDEX] = total;
}

// Asynchronous copies of one field of eight, or of a plain array.
KERNEL(fields) {
    __shared__ float tile[4][256];
    for (int k = 0; k < 4; k++) copyAsync<4>(&tile[k][threadIdx.x], in + (V ? 1 : 8) * (k * THREADS + INDEX));
    asm volatile("cp.async.wait_all;" ::: "memory");
    for (int k = 0; k < 4; k++) out[k * THREADS + INDEX] = 2 * tile[k][threadIdx.x];
}

template <bool Max> __device__ float overWarp(float x) {
    for (int lanes = 16; lanes > 0; lanes /= 2) {
        float other = __shfl_xor_sync(~0u, x, lanes);
        x = Max ? fmaxf(x, other) : x + other;
    }
    return x;
}

template <bool Max> __device__ float overBlock(float x) {
    __shared__ float parts[8];
    x = overWarp<Max>(x);
    if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = x;
    __syncthreads();
    return overWarp<Max>(threadIdx.x % 32 < 8 ? parts[threadIdx.x % 32] : Max ? -INFINITY : 0);
}

// Rows of 256: an element for each thread, or eight.
KERNEL(softmax) {
    if (V == 0) {
        float x = in[INDEX], e = __expf(x - overBlock<true>(x));
        out[INDEX] = e / overBlock<false>(e);
        return;
    }
    const int first = INDEX / 32 * 256 + INDEX % 32;
    float x[8], most = -INFINITY, total = 0;
    for (int k = 0; k < 8; k++) x[k] = in[first + 32 * k], most = fmaxf(most, x[k]);
    most = overWarp<true>(most);
    for (int k = 0; k < 8; k++) x[k] = __expf(x[k] - most), total += x[k];
    total = 1 / overWarp<false>(total);
    for (int k = 0; k < 8; k++) out[first + 32 * k] = x[k] * total;
}

// A tree in shared memory over an element for each thread, or over sums of sixteen.
KERNEL(tree) {
    __shared__ float sums[256];
    float total = 0;
    for (int k = 0; k < (V ? 16 : 1); k++) total += in[k * THREADS + INDEX];
    sums[threadIdx.x] = total;
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    if (threadIdx.x == 0) out[blockIdx.x] = sums[0];
}

// Eight chains of products by mma.sync: of bfloat16, TF32, int8 or FP64.
KERNEL(products) {
    unsigned a = __float_as_uint(in[threadIdx.x]) & 0x3f803f80;
    float c[8][4] = {}, total = 0;
    int whole[8][4] = {};
    double wide[8][2] = {};
    for (int j = 0; j < 8; j++) c[j][0] = whole[j][0] = wide[j][0] = j;
    for (int s = 0; s < 256; s++) {
#pragma unroll
        for (int j = 0; j < 8; j++) {
#define OPERANDS " {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4}, {%0,%1,%2,%3};"
#define SUMS(kind, c) kind(c[j][0]), kind(c[j][1]), kind(c[j][2]), kind(c[j][3])
            if (V == 0) asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32" OPERANDS : SUMS("+f", c) : "r"(a));
            if (V == 1) asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32" OPERANDS : SUMS("+f", c) : "r"(a));
            if (V == 2) asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32" OPERANDS : SUMS("+r", whole) : "r"(a));
            if (V == 3) asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%2}, {%0,%1};" : "+d"(wide[j][0]), "+d"(wide[j][1]) : "d"((double)a));
        }
    }
    for (int j = 0; j < 8; j++) total += V == 3 ? wide[j][0] : V == 2 ? whole[j][0] : c[j][0];
    out[INDEX] = total;
}

template <typename T> __device__ T chains(T x, T y) {
    T v[4] = {x, y, x + y, x - y};
#pragma unroll 32
    for (int k = 0; k < 128; k++) {
        for (int j = 0; j < 4; j++) v[j] = v[j] * x + y;
    }
    return v[0] + v[1] + v[2] + v[3];
}

// Multiply-adds in double, single or half precision.
KERNEL(precision) {
    float x = in[INDEX];
    if (V == 0) out[INDEX] = chains<double>(x, 1 - x);
    if (V == 1) out[INDEX] = chains<float>(x, 1 - x);
    if (V == 2) out[INDEX] = __low2float(chains(__floats2half2_rn(x, -x), __floats2half2_rn(1 - x, x)));
}

// Equal work in a few more blocks than there are multiprocessors, or in many small ones.
KERNEL(tail) {
    float x = in[INDEX];
    for (int k = 0; k < 16; k++) x = chains<float>(x, 1 - x);
    out[INDEX] = x;
}

// Reverses each dimension of a cube, whose side is known at run time or to the compiler.
KERNEL(indexing) {
    const long long side = V ? 64 : width, i = INDEX;
    long long x = i % side, y = i / side % side, z = i / side / side % side, w = i / side / side / side;
    out[i] = in[((w * side + side - 1 - z) * side + side - 1 - y) * side + side - 1 - x];
}

// Exact powers and sines, or the hardware's.
KERNEL(functions) {
    float x = in[INDEX] + 2;
    out[INDEX] = V ? __powf(x, 1.3f) * __sinf(x) : powf(x, 1.3f) * sinf(x);
}

// Plainly, through a padded tile, or through one that is not padded.
KERNEL(transpose) {
    __shared__ float tile[32][V == 2 ? 32 : 33];
    const int side = 4096, x = threadIdx.x % 32, left = blockIdx.x % 128 * 32, top = blockIdx.x / 128 * 32;
    for (int y = threadIdx.x / 32; y < 32; y += 8) (V ? tile[y][x] : out[(left + x) * side + top + y]) = in[(top + y) * side + left + x];
    if (V == 0) return;
    __syncthreads();
    for (int y = threadIdx.x / 32; y < 32; y += 8) out[(left + y) * side + top + x] = tile[x][y];
}

// A box filter of 7 by 7: a result for each thread, or four that share their loads.
KERNEL(filter) {
    constexpr int rows = V ? 4 : 1, side = 2048;
    const int x = INDEX % side, y = INDEX / side * rows;
    float sums[rows] = {};
#pragma unroll
    for (int dy = 0; dy < 6 + rows; dy++) {
        float row = 0;
        for (int dx = 0; dx < 7; dx++) row += in[(y + dy) * side + x + dx];
        for (int r = 0; r < rows; r++) sums[r] += dy >= r && dy < r + 7 ? row : 0;
    }
    for (int r = 0; r < rows; r++) out[(y + r) * side + x] = sums[r];
}

// Elements from random places, which no order of the threads makes neighbours.
KERNEL(gather) { out[INDEX] = in[(INDEX * 2654435761u >> 4) % n]; }

// Sums of rows of 4096: by a thread for each, or by a warp.
KERNEL(rows) {
    float total = 0;
    for (int k = V ? INDEX % 32 : 0; k < 4096; k += V ? 32 : 1) total += in[INDEX / (V ? 32 : 1) * 4096 + k];
    if (V) total = overWarp<false>(total);
    out[INDEX / (V ? 32 : 1)] = total;
}

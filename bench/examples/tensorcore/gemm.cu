// C = A × Bᵀ in bfloat16, summed in float, on Hopper's tensor cores. A is m × k, B is
// n × k and C is m × n, all by rows; n is even. It reads 2k(m + n) bytes and writes 2mn.
//
// A block makes one 128 × 256 tile of C. One thread has TMA fetch slices of A and B
// into a ring of STAGES buffers, while two warpgroups multiply the slices that have
// come, 64 rows each. So no thread spends registers or instructions on loading.

constexpr int TileM = 128, TileN = 256, TileK = 64, Consumers = 256;

struct alignas(64) TensorMap { unsigned long long opaque[16]; }; // a CUtensorMap, with no need for cuda.h
struct Stage { unsigned short a[TileM][TileK], b[TileN][TileK]; };

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

__device__ unsigned sharedAddress(const void *p) { return __cvta_generic_to_shared(p); }

struct Barrier {
    unsigned long long state;

    __device__ void init(int arrivals) { asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(sharedAddress(this)), "r"(arrivals)); }
    __device__ void arrive() { asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(sharedAddress(this)) : "memory"); }
    __device__ void arriveExpecting(int bytes) {
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(sharedAddress(this)), "r"(bytes) : "memory");
    }
    // Waits for the end of a phase, counted from 0. Phase -1 has always ended.
    __device__ void wait(int phase) {
        for (int done = 0; !done;)
            asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
                         : "=r"(done) : "r"(sharedAddress(this)), "r"(phase & 1) : "memory");
    }
};

__device__ void fetch(void *to, const TensorMap &from, int column, int row, Barrier &arrived) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                 ::"r"(sharedAddress(to)), "l"(&from), "r"(column), "r"(row), "r"(sharedAddress(&arrived)) : "memory");
}

// Describes rows of 128 swizzled bytes to wgmma: eight of them take 1,024 bytes.
__device__ unsigned long long describe(const void *rows) {
    return (sharedAddress(rows) & 0x3FFFF) >> 4 | 1ull << 16 | (1024ull >> 4) << 32 | 1ull << 62;
}

#define SUMS4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define SUMS16(i) SUMS4(i), SUMS4(i + 4), SUMS4(i + 8), SUMS4(i + 12)
#define SUMS64(i) SUMS16(i), SUMS16(i + 16), SUMS16(i + 32), SUMS16(i + 48)

// Starts adding the product of 64 × 16 of A and 256 × 16 of B to a warpgroup's sums.
__device__ __forceinline__ void multiply(float (&sums)[128], const void *a, const void *b) {
    asm volatile("wgmma.mma_async.sync.aligned.m64n256k16.f32.bf16.bf16 {"
        "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
        "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
        "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
        "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, "
        "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, "
        "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, "
        "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, "
        "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127}, "
        "%128, %129, 1, 1, 1, 0, 0;"
        : SUMS64(0), SUMS64(64) : "l"(describe(a)), "l"(describe(b)));
}

__global__ void __launch_bounds__(Consumers + 32, 1)
gemm(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, unsigned *cPairs, int m, int n, int k) {
    extern __shared__ char room[];
    Stage *stages = (Stage *)(room + -sharedAddress(room) % 1024); // where the swizzle's pattern starts
    __shared__ Barrier full[STAGES], empty[STAGES];
    if (threadIdx.x < STAGES) {
        full[threadIdx.x].init(1);
        empty[threadIdx.x].init(Consumers / 32);
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    }
    __syncthreads();

    // Blocks go down bands of 16 tiles, so that those which run together share rows in L2.
    int tilesDown = (m + TileM - 1) / TileM, bandBlocks = 16 * ((n + TileN - 1) / TileN);
    int bandTop = blockIdx.x / bandBlocks * 16, height = min(16, tilesDown - bandTop), inBand = blockIdx.x % bandBlocks;
    int top = (bandTop + inBand % height) * TileM, left = inBand / height * TileN, slices = (k + TileK - 1) / TileK;

    if (threadIdx.x >= Consumers) {
        for (int i = 0; i < slices && threadIdx.x == Consumers; i++) {
            int s = i % STAGES;
            empty[s].wait(i / STAGES - 1);
            full[s].arriveExpecting(sizeof(Stage));
            fetch(stages[s].a, a, i * TileK, top, full[s]); // past the edges, TMA gives zeros
            fetch(stages[s].b, b, i * TileK, left, full[s]);
        }
        return;
    }

    int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    float sums[128] = {};
    for (int i = 0; i < slices; i++) {
        Stage &stage = stages[i % STAGES];
        full[i % STAGES].wait(i / STAGES);
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
        for (int column = 0; column < TileK; column += 16) multiply(sums, &stage.a[warp / 4 * 64][column], &stage.b[0][column]);
        // This slice's products stay in flight, and the last one's buffer is given back.
        asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::: "memory");
        if (i > 0 && lane == 0) empty[(i - 1) % STAGES].arrive();
    }
    asm volatile("wgmma.wait_group.sync.aligned 0;" : SUMS64(0), SUMS64(64)::"memory");

    // Of each 16 × 8 piece of its warp's rows, a thread holds a pair in row lane/4 and one 8 rows below.
#pragma unroll
    for (int i = 0; i < 128; i += 2) {
        int row = top + warp * 16 + lane / 4 + i % 4 * 4, column = left + i / 4 * 8 + lane % 4 * 2;
        unsigned pair;
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(sums[i + 1]), "f"(sums[i]));
        if (row < m && column < n) cPairs[((long long)row * n + column) / 2] = pair;
    }
}

#else // so that the file compiles for every card; the benchmark skips these

__global__ void gemm(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, unsigned *cPairs, int m, int n, int k) { __trap(); }

#endif

// One kernel for each way in which a CUDA program may pass its data or launch. Those whose names start
// with "no_" cannot be replayed. It prints a sum of each result, so that any harm to it shows.
#include <cooperative_groups.h>
#include <cuda.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#define CHECK(call)                                                   \
    if (int result = (call)) {                                        \
        printf("line %d: error %d from %s\n", __LINE__, result, #call); \
        exit(1);                                                      \
    }

const int N = 1 << 16, BLOCK = 256, GRID = N / BLOCK;

struct Params {
    const float *x;
    int n;
    float scale;
    float *y;
};

__constant__ float weights[4];
__constant__ Params stored;
namespace totals {
__device__ unsigned histogram[16];
}

__device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

template <int K> __global__ void add(const float *x, float *y, int n) {
    if (thread_index() < n) y[thread_index()] = x[thread_index()] + K;
}

__global__ void by_struct(Params p) { p.y[thread_index()] = p.scale * p.x[thread_index()] + p.n; }

__global__ void by_range(const float *begin, const float *end, float *y) {
    for (const float *x = begin + thread_index(); x < end; x += N) y[x - begin] = 3 * *x;
}

__global__ void by_constant() { stored.y[thread_index()] = weights[threadIdx.x % 4] * stored.x[thread_index()]; }

__global__ void to_variable(const float *x) { atomicAdd(&totals::histogram[(int)x[thread_index()] % 16], 1); }

__global__ void with_shared(const float *x, float *y) {
    extern __shared__ float tile[];
    tile[64 * threadIdx.x] = x[thread_index()];
    __syncthreads();
    y[thread_index()] = tile[64 * (BLOCK - 1 - threadIdx.x)];
}

__global__ void in_cluster(float *y) {
#if __CUDA_ARCH__ >= 900
    y[thread_index()] = cooperative_groups::this_cluster().block_rank() + 0.5f;
#endif
}

__global__ void cooperative(const float *x, float *y) {
    y[thread_index()] = x[thread_index()];
    cooperative_groups::this_grid().sync();
    y[N / 2 + thread_index()] = y[(thread_index() + BLOCK) % (gridDim.x * BLOCK)];
}

struct Tiles {
    float *y;
    CUtensorMap map;
};

__device__ void copy_tile(const CUtensorMap *map, float *y) {
#if __CUDA_ARCH__ >= 900
    __shared__ alignas(128) float tile[BLOCK];
    __shared__ alignas(8) unsigned long long barrier;
    unsigned to = __cvta_generic_to_shared(tile), at = __cvta_generic_to_shared(&barrier);
    if (threadIdx.x == 0) {
        asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async.shared::cta;" ::"r"(at) : "memory");
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(at), "n"(4 * BLOCK) : "memory");
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];" ::"r"(to), "l"(map),
                     "r"(blockIdx.x % 16 * 16), "r"(blockIdx.x / 16 * 16), "r"(at)
                     : "memory");
    }
    __syncthreads();
    for (unsigned done = 0, tries = 0; !done && tries < 1000; tries++)
        asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.b32 %0, 1, 0, p;}" : "=r"(done) : "r"(at) : "memory");
    y[thread_index()] = tile[threadIdx.x];
#endif
}

__global__ void by_tensor_map(const __grid_constant__ CUtensorMap map, float *y) { copy_tile(&map, y); }
__global__ void by_tensor_map_in_struct(const __grid_constant__ Tiles tiles) { copy_tile(&tiles.map, tiles.y); }

__global__ void no_table(const float *const *table, float *y) { y[thread_index()] = table[0][thread_index()] + 7; }
__global__ void no_texture(cudaTextureObject_t texture, float *y) { y[thread_index()] = tex1Dfetch<float>(texture, thread_index()) + 8; }
__global__ void no_host(const float *x, float *y) { y[thread_index()] = x[thread_index()] + 9; }
// This holds its stream until the host has queued more, as a timer does, or for about half a second.
__global__ void no_gate(volatile int *flag) {
    for (long long start = clock64(); *flag == 0 && clock64() - start < 1e9;) continue;
    flag[1] = *flag;
}
__global__ void no_output() { printf("from the device\n"); }

float *allocate() {
    float *y;
    CHECK(cudaMalloc(&y, N * sizeof *y));
    CHECK(cudaMemset(y, 0, N * sizeof *y));
    return y;
}

void show(const char *what, const float *y) {
    std::vector<float> values(N);
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpy(values.data(), y, N * sizeof *y, cudaMemcpyDefault));
    double sum = 0;
    for (int i = 0; i < N; i++) sum += values[i] * (i % 7 + 1);
    printf("%s %.1f\n", what, sum);
}

// mapped returns one array that is two mappings of virtual memory, at its seam.
float *mapped() {
    CUmemAllocationProp kind = {};
    kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    size_t page;
    CUdeviceptr start;
    CHECK(cuMemGetAllocationGranularity(&page, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    CHECK(cuMemAddressReserve(&start, 8 * page, 0, 0, 0));
    for (int i = 0; i < 2; i++) {
        CUmemGenericAllocationHandle memory;
        CHECK(cuMemCreate(&memory, page, &kind, 0));
        CHECK(cuMemMap(start + i * page, page, 0, memory, 0));
    }
    CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CHECK(cuMemSetAccess(start, 2 * page, &access, 1));
    return (float *)(start + page) - N / 2;
}

void arguments(const float *x) {
    float *y = allocate();
    add<0><<<GRID, BLOCK>>>(x + 3, y + 1, N - 3);
    show("offsets", y);
    by_struct<<<GRID, BLOCK>>>({x, N, 0.5f, y});
    show("struct", y);
    by_range<<<GRID, BLOCK>>>(x + 8, x + N, y);
    show("range", y);
    const float w[] = {1, 2, 3, 4};
    const Params p = {x, N, 0, y};
    CHECK(cudaMemcpyToSymbol(weights, w, sizeof w));
    CHECK(cudaMemcpyToSymbol(stored, &p, sizeof p));
    by_constant<<<GRID, BLOCK>>>();
    show("constant", y);
    to_variable<<<GRID, BLOCK>>>(x);
    unsigned first;
    CHECK(cudaMemcpyFromSymbol(&first, totals::histogram, sizeof first));
    printf("variable %u\n", first);
    CHECK(cudaMallocAsync(&y, N * sizeof *y, 0));
    add<1><<<GRID, BLOCK>>>(x, y, N);
    show("pool", y);
    add<2><<<GRID, BLOCK>>>(x, y = mapped(), N);
    show("mapped", y);
}

void launches(const float *x) {
    float *y = allocate();
    CHECK(cudaFuncSetAttribute(with_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 64 << 10));
    with_shared<<<GRID, BLOCK, 64 << 10>>>(x, y);
    show("shared", y);
    void *params[] = {&x, &y};
    CHECK(cudaLaunchCooperativeKernel((void *)cooperative, 8, BLOCK, params));
    show("cooperative", y);

    CUfunction function;
    struct { const float *x; float *y; int n; } packed = {x, y, N};
    size_t size = 20;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    CHECK(cudaGetFuncBySymbol(&function, (void *)add<3>));
    CHECK(cuLaunchKernel(function, GRID, 1, 1, BLOCK, 1, 1, 0, 0, nullptr, extra));
    show("extra", y);
    printf("refused %d\n", cuLaunchKernel(function, GRID, 1, 1, 4096, 1, 1, 0, 0, nullptr, extra));

    float *z = allocate();
    CHECK(cudaGetFuncBySymbol(&function, (void *)add<4>)); // which loads them
    CHECK(cudaGetFuncBySymbol(&function, (void *)add<5>));
    CHECK(cudaDeviceSynchronize());
    std::thread other([=] { for (int i = 0; i < 100; i++) add<4><<<GRID, BLOCK, 0, cudaStreamPerThread>>>(x, z, N); });
    for (int i = 0; i < 100; i++) add<5><<<GRID, BLOCK, 0, cudaStreamPerThread>>>(x, y, N);
    other.join();
    show("thread", y);
    show("other thread", z);

    cudaStream_t captured, beside;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamCreateWithFlags(&captured, cudaStreamNonBlocking));
    CHECK(cudaStreamCreateWithFlags(&beside, cudaStreamNonBlocking));
    CHECK(cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal));
    add<6><<<GRID, BLOCK, 0, captured>>>(x, y, N);
    add<7><<<GRID, BLOCK, 0, beside>>>(x, z, N);
    CHECK(cudaStreamEndCapture(captured, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph));
    for (int i = 0; i < 10; i++) CHECK(cudaGraphLaunch(executable, captured));
    add<7><<<GRID, BLOCK, 0, beside>>>(x, z, N);
    show("graph", y);
    show("beside a capture", z);
}

void hopper(const float *x) {
    Tiles tiles = {allocate()};
    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {4, 1, 1};
    cudaLaunchConfig_t config = {GRID, BLOCK, 0, 0, &cluster, 1};
    CHECK(cudaLaunchKernelEx(&config, in_cluster, tiles.y));
    show("cluster", tiles.y);
    cuuint64_t dims[] = {256, 256}, strides[] = {1024};
    cuuint32_t box[] = {16, 16}, steps[] = {1, 1};
    CHECK(cuTensorMapEncodeTiled(&tiles.map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, (void *)x, dims, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                                 CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    by_tensor_map<<<GRID, BLOCK>>>(tiles.map, tiles.y);
    show("tensor map", tiles.y);
    tiles.y = allocate();
    by_tensor_map_in_struct<<<GRID, BLOCK>>>(tiles);
    show("tensor map in a struct", tiles.y);
}

void not_replayed(const float *x) {
    float *y = allocate(), *table = allocate(), *pinned;
    CHECK(cudaMemcpy(table, &x, sizeof x, cudaMemcpyDefault));
    no_table<<<GRID, BLOCK>>>((const float **)table, y);
    show("table", y);
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    resource.res.linear = {(void *)x, cudaCreateChannelDesc<float>(), N * sizeof *x};
    cudaTextureDesc sampling = {};
    cudaTextureObject_t texture;
    CHECK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    no_texture<<<GRID, BLOCK>>>(texture, y);
    show("texture", y);
    CHECK(cudaMallocHost(&pinned, N * sizeof *x));
    CHECK(cudaMemcpy(pinned, x, N * sizeof *x, cudaMemcpyDefault));
    no_host<<<GRID, BLOCK>>>(pinned, y);
    show("host", y);
    volatile int *flag = (int *)pinned;
    cudaFuncAttributes loaded;
    CHECK(cudaFuncGetAttributes(&loaded, add<8>)); // or loading it would wait for the gate
    flag[0] = 0;
    no_gate<<<1, 1>>>(flag);
    add<8><<<GRID, BLOCK>>>(x, y, N);
    flag[0] = 1;
    show("gate", y);
    printf("opened %d\n", flag[1]);
    add<8><<<GRID, BLOCK>>>(x, y, N);
    no_output<<<1, 1>>>();
    CHECK(cudaDeviceSynchronize());
}

int main() {
    alarm(60); // so that a test never waits for ever
    std::vector<float> values(N);
    for (int i = 0; i < N; i++) values[i] = i * 37 % 1000 + 0.25f;
    float *x = allocate();
    CHECK(cudaMemcpy(x, values.data(), N * sizeof *x, cudaMemcpyDefault));
    arguments(x);
    launches(x);
    int major;
    CHECK(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
    if (major >= 9) hopper(x);
    not_replayed(x);
    CHECK(cudaDeviceReset());
    x = allocate();
    add<9><<<GRID, BLOCK>>>(x, x, N);
    show("after a reset", x);
    fflush(stdout);
    _Exit(0); // as abruptly as a crash
}

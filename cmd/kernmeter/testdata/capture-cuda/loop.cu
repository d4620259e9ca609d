// loop LAUNCHES ELEMENTS launches one kernel again and again, and tells its own time and peak memory.
#include <sys/resource.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

__global__ void scale(const float *x, float *y, float a, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i];
}

int main(int, char **argv) {
    int launches = atoi(argv[1]), n = atoi(argv[2]);
    std::vector<float> values(n);
    for (int i = 0; i < n; i++) values[i] = i % 1009 + 1;
    float *x, *y;
    cudaMalloc(&x, n * sizeof *x);
    cudaMalloc(&y, n * sizeof *y);
    cudaMemcpy(x, values.data(), n * sizeof *x, cudaMemcpyDefault);
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < launches; i++) scale<<<(n + 255) / 256, 256>>>(x, y, 3, n);
    cudaError_t result = cudaDeviceSynchronize();
    rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    fprintf(stderr, "%.4f s, %.1f MiB\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(), usage.ru_maxrss / 1024.0);
    return result;
}

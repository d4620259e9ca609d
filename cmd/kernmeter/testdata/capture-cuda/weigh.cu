// A kernel that has no parameters, and works on its module's variables.
#include <cstdio>

const int N = 1 << 16;

__constant__ float weights[4];
namespace arrays {
__device__ float x[N], y[N];
}

__global__ void weigh() {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    arrays::y[i] = weights[i % 4] * arrays::x[i];
}

int main() {
    static float values[N];
    for (int i = 0; i < N; i++) values[i] = i % 1009 + 0.5f;
    cudaMemcpyToSymbol(weights, values, sizeof weights);
    cudaMemcpyToSymbol(arrays::x, values, sizeof values);
    for (int i = 0; i < 20; i++) weigh<<<N / 256, 256>>>();
    cudaError_t result = cudaMemcpyFromSymbol(values, arrays::y, sizeof values);
    printf("%g\n", values[N - 1]);
    return result;
}

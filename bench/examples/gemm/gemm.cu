// gemm.h, in CUDA.
#define KERNEL extern "C" __global__ __launch_bounds__(THREADS)
#define GLOBAL
#define SHARED __shared__
#define THREAD threadIdx.x
#define BLOCK_X blockIdx.x
#define BLOCK_Y blockIdx.y
#define BARRIER __syncthreads()
#include "gemm.h"

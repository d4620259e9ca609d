// The reference of reduce.toml, for one block of 256 threads.
__global__ void plain(const int *in, long *total, int n) {
    __shared__ long sums[256];
    long sum = 0;
    for (int i = threadIdx.x; i < n; i += 256) sum += in[i];
    sums[threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.x > 0) return;
    for (int i = 1; i < 256; i++) sum += sums[i];
    *total = sum;
}

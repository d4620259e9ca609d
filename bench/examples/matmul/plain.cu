// The reference of matmul.toml. It sums in double precision, so that the tolerance is all the kernel's.
__global__ void plain(const float *a, const float *b, float *c, int n) {
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= n || column >= n) return;
    double total = 0;
    for (int k = 0; k < n; k++) total += (double)a[row * n + k] * b[k * n + column];
    c[row * n + column] = total;
}

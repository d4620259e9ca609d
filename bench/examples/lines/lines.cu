// One kernel in which FAULT plants a cost on one line, for -counters to find. With FAULT=none,
// every one of those lines is cheap, and the polynomial costs most.
enum Fault { none, scattered, conflicts, contended, power };

__device__ float polynomial(float x) {
    float y = 0;
#pragma unroll 64
    for (int k = 0; k < 256; k++) y = fmaf(y, x, 0.5f); // none
    return y;
}

__global__ void planted(const float *in, const float *table, float *out, unsigned *bins, unsigned n) {
    __shared__ volatile float tile[256][32 + (FAULT != conflicts)], row[256];
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x, t = threadIdx.x;
    float x = in[i];
    float y = 0;
    for (int k = 0; k < 3; k++) y += table[FAULT == scattered ? (i * 8191 + k * n) % (16 * n) : i]; // scattered
    x = x * y / 4;
    for (int k = 0; k < 8; k++) row[t] = x + k;
    for (int k = 0; k < 8; k++) tile[t][k] = x + k; // conflicts
    x = row[t] * 0.125f;
    x = FAULT == power ? pow(pow((double)x * x, 1.7), 0.3) : x * x; // power
    atomicAdd(&bins[FAULT == contended ? t % 4 : i], 1); // contended
    out[i] = polynomial(x);
}

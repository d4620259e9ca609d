// The built-in kernels. compare reads two buffers once and sets *verdict if
// they differ, which is quicker than reading one back. nothing has the cost of a
// launch alone.

constexpr int wordsPerThread = 16;

extern "C" __global__ void compare(const unsigned *a, const unsigned *b, unsigned long long words, unsigned *verdict) {
    unsigned long long i = (unsigned long long)blockIdx.x * blockDim.x * wordsPerThread + threadIdx.x;
    unsigned difference = 0;
#pragma unroll 4
    for (int k = 0; k < wordsPerThread; k++, i += blockDim.x)
        if (i < words) difference |= a[i] ^ b[i];
    if (difference) atomicOr(verdict, 1u);
}

extern "C" __global__ void nothing() {}

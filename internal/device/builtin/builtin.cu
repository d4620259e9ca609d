// The kernels that measuring itself needs.
//
// compare checks `copies` runs of `words` words in a, which start at word `first` and lie
// `stride` apart, against one run in b. It sets `flag` in the verdict of each that differs,
// which is quicker than reading them back. nothing has the cost of a launch alone.

constexpr int wordsPerThread = 16, lanes = 32;
typedef unsigned long long index_t;

extern "C" __global__ void compare(const unsigned *a, index_t first, index_t stride, unsigned copies,
                                   const unsigned *b, index_t bFirst, index_t words, unsigned *verdicts, unsigned flag) {
    index_t thread = (index_t)blockIdx.x * blockDim.x + threadIdx.x;
    unsigned parts = (words - 1) / (lanes * wordsPerThread) + 1, part = thread / lanes;
    unsigned copy = part / parts;
    if (copy >= copies) return;
    a += first + copy * stride;
    b += bFirst;
    index_t i = (index_t)(part - copy * parts) * (lanes * wordsPerThread) + thread % lanes;
    unsigned difference = 0;
#pragma unroll 4
    for (int k = 0; k < wordsPerThread; k++, i += lanes)
        if (i < words) difference |= a[i] ^ b[i];
    if (difference && !(verdicts[copy] & flag)) atomicOr(verdicts + copy, flag);
}

extern "C" __global__ void nothing() {}

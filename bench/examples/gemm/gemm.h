// c = a × b for square float matrices whose side is a multiple of every tile's.
// It moves 3n² floats at least and does 2n³ operations, so it is bound by arithmetic
// once each value is reused enough: a block computes BM × BN of c from shared memory,
// BK columns of a at a time, and a thread keeps TM × TN of that in registers.
//
// The including file defines the words in which CUDA and OpenCL differ.
#define COLUMNS (BN / TN)
#define THREADS (BM / TM * COLUMNS)

// A thread's columns are neighbours, which load as vectors, or a row of threads apart,
// which spreads a warp over the banks.
#define COLUMN(j) (SPREAD ? x + (j) * COLUMNS : x * TN + (j))

KERNEL void gemm(GLOBAL const float *a, GLOBAL const float *b, GLOBAL float *c, int n) {
    SHARED float tileA[BK][BM + PAD];
    SHARED float tileB[BK][BN];
    const int x = THREAD % COLUMNS, y = THREAD / COLUMNS;
    a += BLOCK_Y * BM * n;
    b += BLOCK_X * BN;
    c += BLOCK_Y * BM * n + BLOCK_X * BN;

    float sums[TM][TN] = {{0}};
    for (int k0 = 0; k0 < n; k0 += BK) {
#if VECTOR
        for (int i = THREAD; i < BM * BK / 4; i += THREADS) {
            const int row = i / (BK / 4), k = i % (BK / 4) * 4;
            const float4 v = *(GLOBAL const float4 *)(a + row * n + k0 + k);
            tileA[k][row] = v.x, tileA[k + 1][row] = v.y, tileA[k + 2][row] = v.z, tileA[k + 3][row] = v.w;
        }
        for (int i = THREAD; i < BK * BN / 4; i += THREADS) {
            const int k = i / (BN / 4), column = i % (BN / 4) * 4;
            const float4 v = *(GLOBAL const float4 *)(b + (k0 + k) * n + column);
            tileB[k][column] = v.x, tileB[k][column + 1] = v.y, tileB[k][column + 2] = v.z, tileB[k][column + 3] = v.w;
        }
#else
        for (int i = THREAD; i < BM * BK; i += THREADS) tileA[i % BK][i / BK] = a[i / BK * n + k0 + i % BK];
        for (int i = THREAD; i < BK * BN; i += THREADS) tileB[i / BN][i % BN] = b[(k0 + i / BN) * n + i % BN];
#endif
        BARRIER;
        for (int k = 0; k < BK; k++)
            for (int i = 0; i < TM; i++)
                for (int j = 0; j < TN; j++) sums[i][j] += tileA[k][y * TM + i] * tileB[k][COLUMN(j)];
        BARRIER;
    }
    for (int i = 0; i < TM; i++)
        for (int j = 0; j < TN; j++) c[(y * TM + i) * n + COLUMN(j)] = sums[i][j];
}

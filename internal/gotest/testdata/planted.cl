// out[i] = in[i] ^ 1, with the fault that the last argument names planted in one
// thread. The numbers are those of faults in fixture_test.go.
__kernel void flip(__global int *in, __global int *out, int n, int fault) {
    int i = get_global_id(0);
    if (i >= n) return;
    out[i] = in[i] ^ 1;
    if (i != 7) return;
    if (fault == 1) out[i] = in[i];
    if (fault == 2) out[n] = 1;
    if (fault == 3) in[i] = ~in[i];
    if (fault == 4) out[1L << 44] = 1;
    if (fault == 5) while (((volatile __global int *)in)[i] != ~out[i]) {}
    if (fault == 6) printf("panic: only words\nkey: value\nBenchmarkFake 1 1 ns/op\n");
}

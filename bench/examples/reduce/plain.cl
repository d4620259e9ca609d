// The kernel of plain.cu.
kernel void plain(global const int *in, global long *total, int n) {
    local long sums[256];
    long sum = 0;
    for (int i = get_local_id(0); i < n; i += 256) sum += in[i];
    sums[get_local_id(0)] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) > 0) return;
    for (int i = 1; i < 256; i++) sum += sums[i];
    *total = sum;
}

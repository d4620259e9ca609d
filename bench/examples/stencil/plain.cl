// The kernel of plain.cu.
kernel void plain(global const float *in, global float *out, int width, int height, constant float *weights) {
    int x = get_global_id(0), y = get_global_id(1), i = y * width + x;
    if (x > 0 && x < width - 1 && y > 0 && y < height - 1)
        out[i] = weights[0] * in[i] + weights[1] * (in[i - 1] + in[i + 1] + in[i - width] + in[i + width]);
}

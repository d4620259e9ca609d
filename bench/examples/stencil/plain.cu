// The reference of stencil.toml: every pixel straight from global memory.
__global__ void plain(const float *in, float *out, int width, int height, const float *weights) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, i = y * width + x;
    if (x > 0 && x < width - 1 && y > 0 && y < height - 1)
        out[i] = weights[0] * in[i] + weights[1] * (in[i - 1] + in[i + 1] + in[i - width] + in[i + width]);
}

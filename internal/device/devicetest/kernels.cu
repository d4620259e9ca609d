// The conformance check's kernels, as kernels.cl describes them.

__global__ void affine(const int *in, int *out, signed char a, long long b, short c, float d, int n) {
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i < n)
		out[i] = in[i] * a + (int)(b >> 32) + c + (int)d;
}

__global__ void locate(int *out) {
	int x = blockIdx.x * blockDim.x + threadIdx.x;
	int y = blockIdx.y * blockDim.y + threadIdx.y;
	int z = blockIdx.z * blockDim.z + threadIdx.z;
	int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
	out[(z * gridDim.y * blockDim.y + y) * gridDim.x * blockDim.x + x] = thread << 24 | z << 16 | y << 8 | x;
}

__global__ void reverse(const int *in, int *out) {
	extern __shared__ int stage[];
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	stage[threadIdx.x] = in[i];
	__syncthreads();
	out[i] = stage[blockDim.x - 1 - threadIdx.x];
}

__constant__ int table[16];

__global__ void lookup(int *out) {
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	out[i] = table[i % 16];
}

__global__ void churn(unsigned *state, int rounds) {
	unsigned x = *state;
	for (int i = 0; i < rounds; i++)
		x = (x ^ x >> 15) * 2654435761u + 1;
	*state = x;
}

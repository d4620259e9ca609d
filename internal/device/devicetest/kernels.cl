// The conformance check's kernels. Each tries one thing that a launch can ask
// for; kernels.cu and kernels.go hold the same ones.

// Scalars of every width, which a back end must lay out without mixing them up.
kernel void affine(global const int *in, global int *out, char a, long b, short c, float d, int n) {
	int i = get_global_id(0);
	if (i < n)
		out[i] = in[i] * a + (int)(b >> 32) + c + (int)d;
}

// Each thread writes where it is, in three dimensions.
kernel void locate(global int *out) {
	int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
	int thread = (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);
	out[(z * get_global_size(1) + y) * get_global_size(0) + x] = thread << 24 | z << 16 | y << 8 | x;
}

// Reverses each block's elements through dynamic shared memory.
kernel void reverse(global const int *in, global int *out, local int *stage) {
	stage[get_local_id(0)] = in[get_global_id(0)];
	barrier(CLK_LOCAL_MEM_FENCE);
	out[get_global_id(0)] = stage[get_local_size(0) - 1 - get_local_id(0)];
}

// Reads 16 values of constant memory.
kernel void lookup(global int *out, constant int *table) {
	out[get_global_id(0)] = table[get_global_id(0) % 16];
}

// One thread takes a time in proportion to rounds, which no compiler can shorten.
kernel void churn(global uint *state, int rounds) {
	uint x = *state;
	for (int i = 0; i < rounds; i++)
		x = (x ^ x >> 15) * 2654435761u + 1;
	*state = x;
}

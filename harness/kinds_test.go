package harness_test

import (
	"testing"

	"github.com/kernmeter/kernmeter/harness"
)

// The structs have padding in both places where C and Go agree on it, and before a vector.
const valueTypes = `
typedef struct { char tag; float scale; float4 shift; short last; } Params;
typedef struct { float2 at; int id; } Particle;
`

var valueSources = harness.Files{
	"values.cu": valueTypes + `
__global__ void values(Params p, float4 v, float2 z, bool on, const float *absent, const Particle *in, Particle *out) {
    int i = blockIdx.x * 16 + threadIdx.y * 4 + threadIdx.x;
    out[i].at = make_float2(in[i].at.x * p.scale + p.shift.w, v.z + z.y);
    out[i].id = in[i].id ^ (p.tag + p.last + on + !absent);
}`,
	"values.cl": valueTypes + `
kernel void values(Params p, float4 v, float2 z, uchar on, global const float *absent, global const Particle *in, global Particle *out) {
    int i = get_group_id(0) * 16 + get_local_id(1) * 4 + get_local_id(0);
    out[i].at = (float2)(in[i].at.x * p.scale + p.shift.w, v.z + z.y);
    out[i].id = in[i].id ^ (p.tag + p.last + on + !absent);
}`,
}

// TestValuesAndStructs also has a block with more dimensions than its grid.
func TestValuesAndStructs(t *testing.T) {
	type params struct {
		Tag   int8
		Scale float32
		_     [8]byte
		Shift [4]float32
		Last  int16
		_     [14]byte
	}
	type particle struct {
		At complex64
		ID int32
		_  int32
	}
	in := harness.Random[particle](32, 1)
	want := make([]particle, len(in))
	for i, p := range in {
		want[i] = particle{At: complex(real(p.At)*2+4, 7+9), ID: p.ID ^ (1 + 5 + 1 + 1)}
	}
	harness.Sweep(t).Run(func(harness.Point) harness.Case {
		return harness.Launch(valueSources, "values").Grid(2).Block(4, 4).Args(
			params{Tag: 1, Scale: 2, Shift: [4]float32{3: 4}, Last: 5}, [4]float32{2: 7}, complex64(8+9i), true, nil,
			harness.In(in), harness.Out(want).Within(1e-6))
	})
}

// cudaSource has a kernel for each kind of argument and launch that only CUDA has.
var cudaSource = harness.Files{"kinds.cu": `
struct Span { int n; const float *in; float *out; const float *bias; };
__device__ void twice(const Span &s) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < s.n && !s.bias) s.out[i] = 2 * s.in[i];
}
__global__ void byValue(Span s) { twice(s); }
__global__ void byPointer(const Span *s) { twice(*s); }
__global__ void table(float **arrays, int n) { twice({n, arrays[0], arrays[1], arrays[2]}); }
struct Nothing {};
__global__ void empty(Nothing, const float *in, float *out, int n) { twice({n, in, out, nullptr}); }

__global__ void fetch(unsigned long long texture, float *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = 2 * tex1Dfetch<float>(texture, i);
}
__global__ void sample(unsigned long long texture, float *out) {
    out[blockIdx.x * blockDim.x + threadIdx.x] = 2 * tex2D<float>(texture, threadIdx.x + 0.5f, blockIdx.x + 0.5f);
}

// Each block reads what the next one wrote, which needs them all to be resident.
__global__ void cooperative(const float *in, float *between, unsigned *arrived, float *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, next = (i + blockDim.x) % (gridDim.x * blockDim.x);
    between[i] = in[i];
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(arrived, 1);
    for (int tries = 0; atomicAdd(arrived, 0) < gridDim.x && tries < 100000; tries++) {}
    unsigned workspace; // what grid_group::is_valid reads: the driver sets it only for a cooperative launch
    asm("{ .reg .b32 low; mov.u32 low, %%envreg2; mov.u32 %0, %%envreg1; or.b32 %0, %0, low; }" : "=r"(workspace));
    out[next] = workspace ? 2 * __ldcv(&between[next]) : 0;
}

struct alignas(64) TensorMap { unsigned long long opaque[16]; };
struct Maps { TensorMap in; float *out; };
// A block takes one row through shared memory.
__device__ void viaTMA(const TensorMap *in, float *out) {
#if __CUDA_ARCH__ >= 900
    __shared__ __align__(128) float row[64];
    __shared__ unsigned long long barrier;
    unsigned to = __cvta_generic_to_shared(row), arrived = __cvta_generic_to_shared(&barrier), done = 0;
    if (threadIdx.x == 0) {
        asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async; mbarrier.arrive.expect_tx.shared.b64 _, [%0], 256;" ::"r"(arrived) : "memory");
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                     ::"r"(to), "l"(in), "r"(0), "r"(blockIdx.x), "r"(arrived) : "memory");
    }
    __syncthreads();
    while (!done) asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.b32 %0, 1, 0, p; }" : "=r"(done) : "r"(arrived) : "memory");
    out[blockIdx.x * 64 + threadIdx.x] = 2 * row[threadIdx.x];
#endif
}
__global__ void mapByPointer(const TensorMap *in, float *out) { viaTMA(in, out); }
#if __CUDA_ARCH__ >= 900
__global__ void mapByValue(const __grid_constant__ TensorMap in, float *out) { viaTMA(&in, out); }
__global__ void mapInStruct(const __grid_constant__ Maps maps) { viaTMA(&maps.in, maps.out); }

__global__ void cluster(const float *in, float *out, int blocks) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, size;
    asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(size));
    out[i] = size == blocks ? 2 * in[i] : 0;
}
#endif
`}

func TestCUDAKinds(t *testing.T)      { sweepCUDAKinds(t) }
func BenchmarkCUDAKinds(b *testing.B) { sweepCUDAKinds(b) } // for the timers and the cold rotation

func sweepCUDAKinds(tb testing.TB) {
	type span struct {
		N             int32
		In, Out, Bias harness.Memory
	}
	type maps struct {
		In  harness.TensorMap
		Out harness.Memory
	}
	const n, block = 4096, 64
	kind := harness.Axis("kind", "byValue", "byPointer", "table", "empty", "fetch", "sample", "cooperative",
		"mapByValue", "mapByPointer", "mapInStruct", "cluster2", "cluster16", "clusterAndCooperative")
	harness.Sweep(tb, kind).Run(func(p harness.Point) harness.Case {
		x := harness.Random[float32](n, 1)
		in, out := harness.In(x), harness.Out(harness.Memo(n, func(want []float32) {
			for i := range want {
				want[i] = 2 * x[i]
			}
		}))
		launch := func(kernel string, args ...any) harness.Case {
			return harness.Launch(cudaSource, kernel).Threads(n).Block(block).Args(args...)
		}
		rows := harness.TensorMap{Array: in, Dims: []int{block, n / block}, Box: []int{block, 1}}
		return map[string]harness.Case{
			"byValue":   launch("byValue", span{N: n, In: in, Out: out}),
			"byPointer": launch("byPointer", &span{N: n, In: in, Out: out}),
			"table":     launch("table", []harness.Memory{in, out, nil}, int32(n)),
			"empty":     launch("empty", struct{}{}, in, out, int32(n)),
			"fetch":     launch("fetch", harness.Texture{Array: in}, out),
			"sample":    launch("sample", harness.Texture{Array: in, Dims: rows.Dims, Interpolate: true}, out),
			"cooperative": launch("cooperative", in, harness.Blank[float32](n),
				harness.InOut([]uint32{0}).Equal([]uint32{n / block}), out).Cooperative(),
			"mapByValue":            launch("mapByValue", rows, out),
			"mapByPointer":          launch("mapByPointer", rows, out),
			"mapInStruct":           launch("mapInStruct", maps{rows, out}),
			"cluster2":              launch("cluster", in, out, int32(2)).Cluster(2),
			"cluster16":             launch("cluster", in, out, int32(16)).Cluster(16),
			"clusterAndCooperative": launch("cluster", in, out, int32(4)).Cluster(4).Cooperative(),
		}[kind.At(p)]
	})
}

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

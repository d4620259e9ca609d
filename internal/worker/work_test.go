package worker

import (
	"reflect"
	"testing"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/workload"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

func TestOnlyTheSameWorkHasTheSameDigest(t *testing.T) {
	digest := func(code string, change func(*workload.Case, *workload.Step)) string {
		in := &workload.Array{Element: dtype.Uint8, Len: 2, Initial: workload.Data{Bytes: []byte{1, 2}}}
		args := []workload.Argument{{View: in.Slice(0, 2)}, workload.Value(dtype.Uint8, []byte{7}), {TensorMap: &device.Tiling{Box: []int{8}}}}
		args = append(args, workload.Argument{Image: &device.ImageFormat{Dims: []int{2}}}, workload.Argument{Sampler: &device.Sampler{}})
		c := workload.Case{Arrays: []*workload.Array{in}, Steps: []workload.Step{{Kernel: "k", Args: args, Shape: device.Launch{Block: [3]int{64}}}}}
		change(&c, &c.Steps[0])
		return new(Server).workOf(c, code).Digest
	}
	unchanged := func(*workload.Case, *workload.Step) {}
	plain := digest("code", unchanged)
	if digest("code", func(_ *workload.Case, s *workload.Step) { s.Source.Options = []string{"-DUNUSED"} }) != plain || plain == "" {
		t.Error("an option that left the code as it was changes the digest")
	}
	if digest("other", unchanged) == plain || digest("", unchanged) != "" {
		t.Error("the digest does not follow the code")
	}
	for name, change := range map[string]func(*workload.Case, *workload.Step){
		"the block":     func(_ *workload.Case, s *workload.Step) { s.Shape.Block[0]++ },
		"a scalar":      func(_ *workload.Case, s *workload.Step) { s.Args[1].Scalar[0]++ },
		"an offset":     func(_ *workload.Case, s *workload.Step) { s.Args[0].View.Offset++ },
		"a tensor map":  func(_ *workload.Case, s *workload.Step) { s.Args[2].TensorMap.Box[0]++ },
		"an image":      func(_ *workload.Case, s *workload.Step) { s.Args[3].Image.Dims[0]++ },
		"a sampler":     func(_ *workload.Case, s *workload.Step) { s.Args[4].Sampler.Interpolate = true },
		"shared memory": func(_ *workload.Case, s *workload.Step) { s.Args = append(s.Args, workload.Argument{Shared: 1}) },
		"the data":      func(c *workload.Case, _ *workload.Step) { c.Arrays[0].Initial.Bytes[1]++ },
		"the cache":     func(c *workload.Case, _ *workload.Step) { c.Cold = true },
		"a second step": func(c *workload.Case, s *workload.Step) { c.Steps = append(c.Steps, *s) },
	} {
		if digest("code", change) == plain {
			t.Errorf("%s does not change the digest", name)
		}
	}
	if digest("code", func(_ *workload.Case, s *workload.Step) { s.Kind = workload.External }) != "" {
		t.Error("what a user's function launches has a digest")
	}
}

func TestRepeatedLaunchesAreListedOnce(t *testing.T) {
	step, edge := workload.Step{Kernel: "step"}, workload.Step{Kernel: "edge"}
	wider := workload.Step{Kernel: "step", Shape: device.Launch{Grid: [3]int{2}}}
	got := launchesOf([]workload.Step{step, edge, step, edge, step, wider})
	want := []record.Launch{{Kernel: "step", Count: 3}, {Kernel: "edge", Count: 2}, {Kernel: "step", Grid: [3]int{2}}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestABlockThatTheRuntimeChoosesIsListedAsZeros(t *testing.T) {
	got := launchesOf([]workload.Step{{Kernel: "k", Shape: device.Launch{Grid: [3]int{96, 1, 1}, Block: [3]int{1, 1, 1}, AutoBlock: true}}})
	if want := []record.Launch{{Kernel: "k", Grid: [3]int{96, 1, 1}}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

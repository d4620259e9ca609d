package profiler

import (
	"math"
	"slices"
	"testing"

	"github.com/kernmeter/kernmeter/internal/counter"
	"github.com/kernmeter/kernmeter/internal/device"
)

func TestEveryChipTellsItsProductsApart(t *testing.T) {
	for name, elements := range map[string][]string{
		"TU102": {"fp16", "int8"}, "GA100": {"fp64", "tf32", "bf16", "fp16"}, "AD102": {"bf16", "fp8"},
		"GH100": {"fp64", "tf32", "bf16", "fp16", "fp8", "int8"}, "GB100": {"bf16", "fp8", "fp4"}, "GB202": {"bf16", "fp8", "fp6", "fp4"},
	} {
		p, err := openChip(t, name).tensorPlan()
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		for _, element := range elements {
			if !slices.ContainsFunc(p.paths, func(path mathPath) bool { return path.kind == counter.Tensor(element) }) {
				t.Errorf("%s has no products of %s", name, element)
			}
		}
	}
}

// The dense peaks are as an H200 gave them.
func TestProductsAreHeldAgainstTheFastestInstruction(t *testing.T) {
	const (
		prefix  = "sm__ops_path_tensor_op_"
		wgmma   = prefix + "hgmma_src_fp16_sparsity_off.sum"
		sparse  = prefix + "hgmma_src_fp16_sparsity_on.sum"
		mmaSync = prefix + "hmma_src_fp16_dst_fp32_sparsity_off.sum"
	)
	paths := openChip(t, "GH100").tensorPaths()
	for used, want := range map[string]struct{ perCycle, rate float64 }{wgmma: {540672, 100}, mmaSync: {540672, 66.7}, sparse: {1081344, 100}} {
		work, rate := tensorWork(paths, map[string]float64{used: 7, wgmma + perCycle: 540672, sparse + perCycle: 1081344, mmaSync + perCycle: 360448})
		if work != (device.Work{Kind: counter.Tensor("fp16"), Operations: 7, PerCycle: want.perCycle}) || math.Abs(rate-want.rate) > 0.1 {
			t.Errorf("%s: %v at %g%%, want %v", used, work, rate, want)
		}
	}
}

func TestLoadUseCountsAsynchronousCopies(t *testing.T) {
	for name, c := range map[string]struct {
		values []float64
		want   float64
	}{
		"loads":                           {[]float64{100, 25, 0, 0, 0}, 25},
		"cp.async":                        {[]float64{0, 0, 100, 12.5, 0}, 12.5},
		"a few scattered loads beside it": {[]float64{10, 12.5, 920, 100, 0}, 93},
		"a few beside tensor maps":        {[]float64{10, 12.5, 0, 0, 1000}, math.NaN()},
		"none":                            {[]float64{0, 0, 0, 0, 0}, math.NaN()},
	} {
		if got := loadUse(c.values); got != c.want && (!math.IsNaN(got) || !math.IsNaN(c.want)) {
			t.Errorf("%s: %g, want %g", name, got, c.want)
		}
	}
}

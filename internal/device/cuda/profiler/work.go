package profiler

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/counter"
	"github.com/kernmeter/kernmeter/internal/device"
)

// A mathPath is one way in which a chip does arithmetic. Its operations and its peak come from
// CUPTI, so that no table of cards is needed.
type mathPath struct {
	kind counter.Arithmetic
	// counts are added up, and each stands for weight operations.
	counts []string
	weight float64
	// Matrix products only: the types that go in and come out (which may be ""), and "_sparsity_on" or the like.
	from, to, sparsity string
}

const (
	warpSize = 32
	perCycle = ".peak_sustained"
	issued   = "smsp__inst_executed.sum"
)

// pipePaths returns the ordinary pipes. Some chips run half of their FP16 multiply-adds in the tensor pipe.
func (c *Chip) pipePaths() (paths []mathPath) {
	for _, path := range []mathPath{
		{kind: counter.FP32, weight: 2 * warpSize, counts: []string{"fma"}},
		{kind: counter.FP64, weight: 2 * warpSize, counts: []string{"fp64"}},
		{kind: counter.FP16, weight: 4 * warpSize, counts: []string{"fp16", "fma_type_fp16", "tensor_op_hmma_type_hfma2"}},
	} {
		pipes := path.counts
		path.counts = nil
		for _, pipe := range pipes {
			if metric := "sm__inst_executed_pipe_" + pipe + ".sum"; c.has(metric) {
				path.counts = append(path.counts, metric)
			}
		}
		paths = append(paths, path)
	}
	return paths
}

var tensorMetric = regexp.MustCompile(`^sm__ops_path_tensor_(op_[a-z]+_)?src_((?:_?(?:bf|fp|tf|int)\d+)+)(?:_dst_([a-z]+\d+))?(_sparsity_(?:on|off))?$`)

// tensorPaths returns the chip's kinds of matrix product. CUPTI has sums of them too, whose peak is
// that of sparse matrices, so of each type only the most finely divided metrics are taken.
func (c *Chip) tensorPaths() (paths []mathPath) {
	finest, finestDetail := map[string][]mathPath{}, map[string]int{}
	for _, base := range slices.Sorted(maps.Keys(c.bases)) {
		parts := tensorMetric.FindStringSubmatch(base)
		if parts == nil {
			continue
		}
		instruction, from, to, sparsity := parts[1], parts[2], parts[3], parts[4]
		// Types that share a metric run at the rate of the widest.
		element := from[strings.LastIndex(from, "_")+1:]
		if strings.HasPrefix(from, "fp16") {
			element = "fp16"
		}
		path := mathPath{kind: counter.Tensor(element), counts: []string{base + ".sum"}, weight: 1, from: from, to: to, sparsity: sparsity}
		switch detail := 2*min(len(sparsity), 1) + min(len(instruction), 1); {
		case !slices.Contains(counter.Arithmetics, path.kind):
		case detail > finestDetail[from]:
			finest[from], finestDetail[from] = []mathPath{path}, detail
		case detail == finestDetail[from]:
			finest[from] = append(finest[from], path)
		}
	}
	for _, from := range slices.Sorted(maps.Keys(finest)) {
		paths = append(paths, finest[from]...)
	}
	return paths
}

// metrics returns the names of the path's counts, and of their peaks.
func (p mathPath) metrics() []string {
	names := []string{issued + perCycle}
	for _, count := range p.counts {
		names = append(names, count, count+perCycle)
	}
	return names
}

func (p mathPath) work(values map[string]float64) device.Work {
	w := device.Work{Kind: p.kind}
	for _, count := range p.counts {
		w.Operations += p.weight * values[count]
		w.PerCycle += p.weight * values[count+perCycle]
	}
	return w
}

// replaces reports whether p could do the products of other.
func (p mathPath) replaces(other mathPath) bool {
	return p.from == other.from && p.sparsity == other.sparsity && (p.to == other.to || p.to == "" || other.to == "")
}

// pipeWork returns the work of the ordinary pipe that is needed for longest.
func pipeWork(paths []mathPath, values map[string]float64) (most device.Work) {
	for _, path := range paths {
		w := path.work(values)
		w.PerCycle = min(w.PerCycle, path.weight*values[issued+perCycle]) // two pipes may take more than can be issued
		if w.PerCycle > 0 && (most.PerCycle == 0 || w.Cycles() > most.Cycles()) {
			most = w
		}
	}
	return most
}

// tensorWork returns a kernel's matrix products, as if all were of its main kind. Their peak is that of the
// chip's fastest instruction for them, and rate is the percentage of it that the kernel's own can reach.
func tensorWork(paths []mathPath, values map[string]float64) (w device.Work, rate float64) {
	if len(paths) == 0 {
		return w, 0
	}
	main := slices.MaxFunc(paths, func(a, b mathPath) int { return cmp.Compare(a.work(values).Operations, b.work(values).Operations) })
	w.Kind = main.kind
	for _, path := range paths {
		if path.replaces(main) {
			w.Operations += path.work(values).Operations
			w.PerCycle = max(w.PerCycle, path.work(values).PerCycle)
		}
	}
	if !(w.Operations > 0 && w.PerCycle > 0) {
		return device.Work{}, 0
	}
	return w, 100 * main.work(values).PerCycle / w.PerCycle
}

package profiler

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/kernmeter/kernmeter/internal/counter"
)

// A recipe makes one unit from CUPTI's metrics.
type recipe struct {
	unit string
	// In each of metrics, "|" separates the names that different chips and versions of CUPTI use.
	// The first that is known serves, so a deprecated name comes last. An empty name reads 0.
	metrics []string
	// formula takes their values, and returns NaN if the unit does not apply.
	formula func(values []float64) float64
}

func sum(unit string, metrics ...string) recipe {
	return recipe{unit, metrics, func(values []float64) (total float64) {
		for _, value := range values {
			total += value
		}
		return total
	}}
}

// ratio is a metric that is an average over some accesses. CUPTI gives 0 if there were none.
func ratio(unit, metric string) recipe {
	return recipe{unit, []string{metric}, func(values []float64) float64 { return cmp.Or(values[0], math.NaN()) }}
}

const (
	nanos    = "" // stands for KernelCounters.Nanos
	duration = "gpu__time_duration.sum"
	busy     = ".avg.pct_of_peak_sustained_elapsed"
)

func stall(reason string) string {
	return "smsp__warp_issue_stalled_" + reason + "_per_warp_active.pct"
}

// defaults are chosen to need few passes. A whole unit's "throughput" is the largest of
// many counters, and sm__throughput alone takes eight.
var defaults = []recipe{
	sum(nanos, duration),
	sum(counter.DRAMRead, "dram__bytes_read.sum|dram__bytes_op_read.sum"),
	sum(counter.DRAMWritten, "dram__bytes_write.sum|dram__bytes_op_write.sum"),
	sum(counter.DRAMBusy, "dram__throughput"+busy),
	sum(counter.L2Bytes, "lts__t_bytes.sum"),
	sum(counter.L2Hits, "lts__t_sector_hit_rate.pct"),
	sum(counter.L2Busy, "lts__throughput"+busy),
	sum(counter.L1Busy, "l1tex__data_pipe_lsu_wavefronts"+busy),
	sum(counter.LoadSectors, "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"),
	sum(counter.StoreSectors, "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum"),
	sum(counter.LocalSectors, "l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum", "l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum"),
	ratio(counter.SectorsPerLoad, "l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_ld.ratio"),
	ratio(counter.SectorsPerStore, "l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_st.ratio"),
	sum(counter.Wavefronts, "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum"),
	sum(counter.Conflicts, "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum"),
	sum(counter.AtomicWavefronts, "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_atom.sum"),
	sum(counter.AtomicBusy, "lts__d_atomic_input_cycles_active.max.pct_of_peak_sustained_elapsed"),
	sum(counter.Blocks, "sm__ctas_launched.avg"), // another library's launches tell no shape
	sum(counter.Warps, "sm__warps_launched.sum"),
	sum(counter.Active, "sm__cycles_active"+busy),
	sum(counter.Occupancy, "sm__warps_active.avg.pct_of_peak_sustained_active"),
	sum(counter.Instructions, issued),
	sum(counter.ActiveThreads, "smsp__average_thread_inst_executed_pred_on_per_inst_executed.ratio|smsp__thread_inst_executed_pred_on_per_inst_executed.ratio"),
	sum(counter.IssueBusy, "smsp__issue_active"+busy),
	sum(counter.FP32Busy, "sm__pipe_fma_cycles_active"+busy),
	sum(counter.FP64Busy, "sm__pipe_fp64_cycles_active"+busy),
	sum(counter.IntegerBusy, "sm__pipe_alu_cycles_active"+busy),
	sum(counter.SpecialBusy, "sm__inst_executed_pipe_xu"+busy),
	sum(counter.TensorBusy, "sm__pipe_tensor_cycles_active_v2"+busy+"|sm__pipe_tensor_cycles_active"+busy),
	sum(counter.StallMemory, stall("long_scoreboard")),
	sum(counter.StallShared, stall("short_scoreboard"), stall("mio_throttle")),
	sum(counter.StallQueue, stall("lg_throttle")),
	sum(counter.StallBarrier, stall("barrier")),
	sum(counter.StallMath, stall("math_pipe_throttle")),
	sum(counter.StallWait, stall("wait")),
}

const tmaSectors = "l1tex__m_xbar2l1tex_read_sectors_mem_global_op_tma_ld.sum|"

// sectorUse is counted by code that is added to the kernel. There, cp.async is "ldgsts" and no load.
var sectorUse = []recipe{
	sum(counter.AsyncSectors, "smsp__sass_l1tex_t_sectors_pipe_lsu_mem_global_op_ldgsts.sum|", tmaSectors),
	{counter.LoadUse, []string{
		"smsp__sass_data_bytes_mem_global_op_ld.sum", "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct",
		"smsp__sass_data_bytes_mem_global_op_ldgsts.sum|", "smsp__sass_average_data_bytes_per_sector_mem_global_op_ldgsts.pct|",
		tmaSectors,
	}, loadUse},
	ratio(counter.StoreUse, "smsp__sass_average_data_bytes_per_sector_mem_global_op_st.pct"),
}

// loadUse takes the used bytes and the percentage that they are of the fetched ones, for loads and for
// cp.async, and then the sectors of the tensor memory accelerator. How much of those is used is not counted.
func loadUse(values []float64) float64 {
	var used, fetched float64
	for kind := range slices.Chunk(values[:4], 2) {
		if bytes, percent := kind[0], kind[1]; percent != 0 {
			used, fetched = used+bytes, fetched+100*bytes/percent
		}
	}
	if 32*values[4] > fetched {
		return math.NaN()
	}
	return 100 * used / fetched
}

// resolve returns the recipes with this chip's names. It leaves out those that the chip
// cannot make, as an integrated GPU cannot those of memory.
func (c *Chip) resolve(recipes []recipe) (resolved []recipe) {
	for _, r := range recipes {
		own := recipe{unit: r.unit, formula: r.formula}
		for _, metric := range r.metrics {
			names := strings.Split(metric, "|")
			if i := slices.IndexFunc(names, func(name string) bool { return name == "" || c.has(name) }); i >= 0 {
				own.metrics = append(own.metrics, names[i])
			}
		}
		if len(own.metrics) == len(r.metrics) {
			resolved = append(resolved, own)
		}
	}
	return resolved
}

// Check refuses a name that the chip cannot read, and suggests some that it can.
func (c *Chip) Check(metrics []string) error {
	for _, metric := range metrics {
		if !c.readable(metric) {
			return fmt.Errorf("the %s chip has no metric %s to read for a kernel; the nearest are %s", c.name, metric, strings.Join(c.nearest(metric), ", "))
		}
	}
	return nil
}

// readable refuses too the metrics of a whole card, such as its links', which cannot be read beside a kernel's.
func (c *Chip) readable(metric string) bool {
	return c.has(metric) && c.schedule(&schedule{metrics: []string{issued, metric}}) == nil
}

// nearest returns a few whole names.
func (c *Chip) nearest(metric string) (names []string) {
	const suggestions = 4
	base, suffix := split(strings.ToLower(metric))
	endings := func(base string, n int) (names []string) {
		usual := usualSuffixes[c.bases[base]]
		for _, s := range closest(cmp.Or(suffix, usual), c.suffixes(base), n) {
			names = append(names, base+s)
		}
		if !slices.Contains(names, base+suffix) && !slices.Contains(names, base+usual) {
			names = append(names, base+usual)
		}
		return slices.DeleteFunc(names, func(name string) bool { return !c.readable(name) })
	}
	if _, known := c.bases[base]; known {
		names = endings(base, suggestions-1)
	}
	if len(names) == 0 {
		for _, b := range closest(base, slices.Collect(maps.Keys(c.bases)), suggestions) {
			names = append(names, endings(b, 1)...)
		}
	}
	return names
}

// closest returns up to n candidates, by edit distance. Text may be a part of a long name.
func closest(text string, candidates []string, n int) []string {
	distance := make(map[string]int, len(candidates))
	for _, candidate := range candidates {
		if distance[candidate] = levenshtein.ComputeDistance(text, candidate); !strings.Contains(candidate, text) {
			distance[candidate] *= 10
		}
	}
	slices.SortFunc(candidates, func(a, b string) int { return cmp.Or(distance[a]-distance[b], strings.Compare(a, b)) })
	return candidates[:min(n, len(candidates))]
}

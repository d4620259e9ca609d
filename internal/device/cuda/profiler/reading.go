package profiler

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"github.com/kernmeter/kernmeter/internal/device"
)

// CUpti_ProfilerRange and CUpti_ProfilerReplayMode values.
const (
	rangePerKernel = 1
	replayByUser   = 3
)

// A reading is one schedule on a card.
//
// The caller launches each pass itself, so that it decides what the caches and buffers
// hold. Each kernel is a range of its own, since a range that the user marks includes
// the launch, which dilutes every share of a peak.
type reading struct {
	chip     *Chip
	plan     *schedule
	profiler uintptr
	passes   int
	data     []byte
	pinner   runtime.Pinner // CUPTI keeps the images between calls
}

// start starts the profiler on a context, for passes of at most so many kernels.
func (c *Chip) start(context uintptr, p *schedule, kernels int) (*reading, error) {
	enabled := struct {
		paramsHeader
		context, profiler uintptr
	}{context: context}
	if err := c.call("cuptiRangeProfilerEnable", &enabled); err != nil {
		return nil, err
	}
	r := &reading{chip: c, plan: p, profiler: enabled.profiler}
	if err := r.configure(kernels); err != nil {
		return nil, errors.Join(err, r.stop())
	}
	return r, nil
}

func (r *reading) configure(ranges int) error {
	sized := struct {
		paramsHeader
		profiler      uintptr
		names         **byte
		count, ranges int
		nodes         uint32
		size          int
	}{profiler: r.profiler, names: cStrings(r.plan.metrics...), count: len(r.plan.metrics), ranges: ranges, nodes: uint32(ranges)}
	if err := r.chip.call("cuptiRangeProfilerGetCounterDataSize", &sized); err != nil {
		return err
	}
	r.data = make([]byte, sized.size)
	config, data := unsafe.SliceData(r.plan.image), unsafe.SliceData(r.data)
	r.pinner.Pin(config)
	r.pinner.Pin(data)
	if err := r.chip.call("cuptiRangeProfilerCounterDataImageInitialize", &imageParams{object: r.profiler, size: len(r.data), image: data}); err != nil {
		return err
	}
	params := struct {
		paramsHeader
		profiler           uintptr
		configSize         int
		config             *byte
		dataSize           int
		data               *byte
		rangeMode, replay  int32
		ranges             int
		levels, firstLevel uint16
		pass               int
		level              uint16
	}{
		profiler: r.profiler, configSize: len(r.plan.image), config: config, dataSize: len(r.data), data: data,
		rangeMode: rangePerKernel, replay: replayByUser, ranges: ranges, levels: 1, firstLevel: 1, level: 1,
	}
	return r.chip.call("cuptiRangeProfilerSetConfig", &params)
}

// pass counts what run launches, and reports whether that was the last pass.
func (r *reading) pass(run func()) (done bool, err error) {
	if err := r.chip.call("cuptiRangeProfilerStart", &objectParams{object: r.profiler}); err != nil {
		return false, err
	}
	run()
	stopped := struct {
		paramsHeader
		profiler    uintptr
		pass, level int
		done        uint8
	}{profiler: r.profiler}
	if err := r.chip.call("cuptiRangeProfilerStop", &stopped); err != nil {
		return false, err
	}
	// Metrics that add code to the kernel may take more passes than were planned.
	const sparePasses = 32
	if r.passes++; stopped.done == 0 && r.passes > r.plan.passes+sparePasses {
		return false, fmt.Errorf("CUPTI wants more than %d passes, where it planned %d", r.passes, r.plan.passes)
	}
	return stopped.done != 0, nil
}

// read returns each range's metrics by name. CUPTI gives NaN for what it could not count.
func (r *reading) read() ([]map[string]float64, error) {
	decoded := struct {
		paramsHeader
		profiler uintptr
		dropped  int
	}{profiler: r.profiler}
	if err := r.chip.call("cuptiRangeProfilerDecodeData", &decoded); err != nil {
		return nil, err
	}
	if decoded.dropped > 0 {
		return nil, device.ErrTooManyKernels
	}
	info := struct {
		paramsHeader
		data         *byte
		size, ranges int
	}{data: unsafe.SliceData(r.data), size: len(r.data)}
	if err := r.chip.call("cuptiRangeProfilerGetCounterDataInfo", &info); err != nil {
		return nil, err
	}
	kernels := make([]map[string]float64, info.ranges)
	for i := range kernels {
		values := make([]float64, len(r.plan.metrics))
		if err := r.chip.call("cuptiProfilerHostEvaluateToGpuValues", &struct {
			paramsHeader
			host        uintptr
			data        *byte
			size, index int
			names       **byte
			count       int
			values      *float64
		}{
			host: r.chip.host, data: info.data, size: info.size, index: i,
			names: cStrings(r.plan.metrics...), count: len(values), values: unsafe.SliceData(values),
		}); err != nil {
			return nil, err
		}
		kernels[i] = make(map[string]float64, len(values))
		for j, name := range r.plan.metrics {
			kernels[i][name] = values[j]
		}
	}
	return kernels, nil
}

// stop stops the profiler.
func (r *reading) stop() error {
	defer r.pinner.Unpin()
	return r.chip.call("cuptiRangeProfilerDisable", &objectParams{object: r.profiler})
}

package profiler

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"unsafe"

	"github.com/kernmeter/kernmeter/internal/device"
)

// CUpti_ProfilerRange and CUpti_ProfilerReplayMode values.
const (
	rangePerKernel = 1
	replayByUser   = 3
)

// A Session is a [device.CounterSession], whose context must be current in every call.
//
// The caller launches each pass itself, so that it decides what the caches and buffers
// hold. Each kernel is a range of its own, since a range that the user marks includes
// the launch, which dilutes every share of a peak.
type Session struct {
	chip     *Chip
	plan     *schedule
	profiler uintptr
	passes   int
	data     []byte
	pinner   runtime.Pinner // CUPTI keeps the images between calls
}

// Open starts the profiler on a context.
func (c *Chip) Open(context uintptr, request device.CounterRequest) (*Session, error) {
	recipes := defaults
	if request.SectorUse {
		recipes = slices.Concat(defaults, sectorUse)
	}
	p, err := c.plan(recipes, request.Metrics)
	if err != nil {
		return nil, err
	}
	enabled := struct {
		paramsHeader
		context, profiler uintptr
	}{context: context}
	if err := c.call("cuptiRangeProfilerEnable", &enabled); err != nil {
		return nil, err
	}
	s := &Session{chip: c, plan: p, profiler: enabled.profiler}
	if err := s.configure(request.Kernels); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Session) configure(ranges int) error {
	sized := struct {
		paramsHeader
		profiler      uintptr
		names         **byte
		count, ranges int
		nodes         uint32
		size          int
	}{profiler: s.profiler, names: cStrings(s.plan.metrics...), count: len(s.plan.metrics), ranges: ranges, nodes: uint32(ranges)}
	if err := s.chip.call("cuptiRangeProfilerGetCounterDataSize", &sized); err != nil {
		return err
	}
	s.data = make([]byte, sized.size)
	config, data := unsafe.SliceData(s.plan.image), unsafe.SliceData(s.data)
	s.pinner.Pin(config)
	s.pinner.Pin(data)
	if err := s.chip.call("cuptiRangeProfilerCounterDataImageInitialize", &imageParams{object: s.profiler, size: len(s.data), image: data}); err != nil {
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
		profiler: s.profiler, configSize: len(s.plan.image), config: config, dataSize: len(s.data), data: data,
		rangeMode: rangePerKernel, replay: replayByUser, ranges: ranges, levels: 1, firstLevel: 1, level: 1,
	}
	return s.chip.call("cuptiRangeProfilerSetConfig", &params)
}

// Pass counts what run launches, and reports whether that was the last pass.
func (s *Session) Pass(run func()) (done bool, err error) {
	if err := s.chip.call("cuptiRangeProfilerStart", &objectParams{object: s.profiler}); err != nil {
		return false, err
	}
	run()
	stopped := struct {
		paramsHeader
		profiler    uintptr
		pass, level int
		done        uint8
	}{profiler: s.profiler}
	if err := s.chip.call("cuptiRangeProfilerStop", &stopped); err != nil {
		return false, err
	}
	// Metrics that add code to the kernel may take more passes than were planned.
	const sparePasses = 32
	if s.passes++; stopped.done == 0 && s.passes > s.plan.passes+sparePasses {
		return false, fmt.Errorf("CUPTI wants more than %d passes, where it planned %d", s.passes, s.plan.passes)
	}
	return stopped.done != 0, nil
}

// Read returns each range's counters.
func (s *Session) Read() ([]device.KernelCounters, error) {
	decoded := struct {
		paramsHeader
		profiler uintptr
		dropped  int
	}{profiler: s.profiler}
	if err := s.chip.call("cuptiRangeProfilerDecodeData", &decoded); err != nil {
		return nil, err
	}
	if decoded.dropped > 0 {
		return nil, device.ErrTooManyKernels
	}
	info := struct {
		paramsHeader
		data         *byte
		size, ranges int
	}{data: unsafe.SliceData(s.data), size: len(s.data)}
	if err := s.chip.call("cuptiRangeProfilerGetCounterDataInfo", &info); err != nil {
		return nil, err
	}
	kernels := make([]device.KernelCounters, info.ranges)
	for i := range kernels {
		values := make([]float64, len(s.plan.metrics))
		if err := s.chip.call("cuptiProfilerHostEvaluateToGpuValues", &struct {
			paramsHeader
			host        uintptr
			data        *byte
			size, index int
			names       **byte
			count       int
			values      *float64
		}{
			host: s.chip.host, data: info.data, size: info.size, index: i,
			names: cStrings(s.plan.metrics...), count: len(values), values: unsafe.SliceData(values),
		}); err != nil {
			return nil, err
		}
		kernels[i] = s.plan.evaluate(values)
	}
	return kernels, nil
}

// evaluate follows the recipes. CUPTI gives NaN for what it could not count.
func (p *schedule) evaluate(metrics []float64) device.KernelCounters {
	k := device.KernelCounters{Values: map[string]float64{}}
	for _, r := range p.recipes {
		var total float64
		for _, metric := range r.metrics {
			total += metrics[slices.Index(p.metrics, metric)]
		}
		switch {
		case !(total >= 0) || math.IsInf(total, 0):
		case r.unit == nanos:
			k.Nanos = total
		default:
			k.Values[r.unit] = total
		}
	}
	return k
}

// Close stops the profiler.
func (s *Session) Close() error {
	defer s.pinner.Unpin()
	return s.chip.call("cuptiRangeProfilerDisable", &objectParams{object: s.profiler})
}

package profiler

import (
	"math"
	"slices"

	"github.com/kernmeter/kernmeter/internal/counter"
	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/lists"
)

// A Session is a [device.CounterSession], whose context must be current in every call.
//
// Telling the types of matrix products apart takes several passes more. So it is a second reading,
// which follows only if the first shows the tensor cores in use.
type Session struct {
	context uintptr
	ranges  int
	reading *reading // nil once it has stopped
	kernels []device.KernelCounters
}

// leastTensorUse is in percent. Compilers also use the tensor pipe to set a few registers.
const leastTensorUse = 0.5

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
	first, err := c.start(context, p, request.Kernels)
	if err != nil {
		return nil, err
	}
	return &Session{context: context, ranges: request.Kernels, reading: first}, nil
}

// Pass counts what run launches, and reports whether that was the last pass.
func (s *Session) Pass(run func()) (done bool, err error) {
	chip, plan := s.reading.chip, s.reading.plan
	done, err = s.reading.pass(run)
	if err != nil || !done {
		return false, err
	}
	metrics, err := s.reading.read()
	if err != nil {
		return false, err
	}
	if s.kernels != nil {
		for i := range min(len(metrics), len(s.kernels)) {
			plan.addProducts(&s.kernels[i], metrics[i])
		}
		return true, nil
	}
	s.kernels = lists.Map(metrics, plan.evaluate)
	if !slices.ContainsFunc(s.kernels, func(k device.KernelCounters) bool { return k.Values[counter.TensorBusy] >= leastTensorUse }) {
		return true, nil
	}
	second, err := chip.tensorPlan()
	if err != nil || second.paths == nil {
		return true, nil //nolint:nilerr // such a chip goes without the tensor cores' roofline, and keeps its other counters
	}
	if err := s.Close(); err != nil {
		return false, err
	}
	s.reading, err = chip.start(s.context, second, s.ranges)
	return false, err
}

// Read returns each kernel's counters.
func (s *Session) Read() ([]device.KernelCounters, error) { return s.kernels, nil }

// Close stops the profiler.
func (s *Session) Close() error {
	if s.reading == nil {
		return nil
	}
	defer func() { s.reading = nil }()
	return s.reading.stop()
}

// evaluate follows the recipes, and leaves out what was not counted.
func (p *schedule) evaluate(metrics map[string]float64) device.KernelCounters {
	k := device.KernelCounters{Values: map[string]float64{}}
	for _, r := range p.recipes {
		switch value := r.formula(lists.Map(r.metrics, func(name string) float64 { return metrics[name] })); {
		case !(value >= 0) || math.IsInf(value, 0):
		case r.unit == nanos:
			k.Nanos = value
		default:
			k.Values[r.unit] = value
		}
	}
	if work := pipeWork(p.paths, metrics); work.Operations > 0 {
		k.Work = []device.Work{work}
	}
	return k
}

// addProducts makes matrix products a kernel's main work, if they are most of its operations.
func (p *schedule) addProducts(k *device.KernelCounters, metrics map[string]float64) {
	if work, rate := tensorWork(p.paths, metrics); work.Operations > 0 && (k.Work == nil || work.Operations > k.Work[0].Operations) {
		k.Work, k.Values[counter.TensorRate] = []device.Work{work}, rate
	}
}

package measure

import (
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// A builtKernel keeps a failure too, so that a broken source is compiled once
// and not at each of its points.
type builtKernel struct {
	kernel device.Kernel
	err    error
}

// build compiles c's kernels and finds every mistake that can be found before
// memory is allocated.
func (m *Meter) build(c workload.Case) (*builtCase, error) {
	defer m.tracer.phase("build")()
	built := &builtCase{Case: c, kernels: map[*workload.Step]device.Kernel{}}
	for launch := range c.Launches {
		l, types := launch.Shape, each(launch.Args, workload.Argument.Type)
		// A source may not even compile for a block that the device cannot run.
		err := l.CheckFor(m.info, types)
		if err == nil {
			l.Kernel, err = m.kernel(launch.Source)
		}
		if err != nil {
			return nil, err
		}
		if err := l.CheckFor(m.info, types); err != nil {
			return nil, fmt.Errorf("%s: %w", launch.Source.Kernel, err)
		}
		built.kernels[launch] = l.Kernel
		for _, warning := range l.Warnings(m.info, types) {
			built.warnings = append(built.warnings, launch.Source.Kernel+": "+warning)
		}
	}
	return built, nil
}

func (m *Meter) kernel(source device.Source) (device.Kernel, error) {
	if source.Language == device.Go {
		return device.Build(m.device, source) // a closure may differ at each point
	}
	key := source.Key()
	built, ok := m.kernels[key]
	if !ok {
		built.kernel, built.err = device.Build(m.device, source)
		m.kernels[key] = built
	}
	return built.kernel, built.err
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// explain adds to a failure the doubtful arguments that may have caused it.
func (c *builtCase) explain(err error) error {
	if _, skip := errors.AsType[*device.SkipError](err); skip || c.warnings == nil {
		return err
	}
	return fmt.Errorf("%w; %s", err, strings.Join(c.warnings, "; "))
}

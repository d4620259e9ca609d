package measure

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/kernmeter/kernmeter/internal/device"
)

// A builtKernel keeps a failure too, so that a broken source is compiled once
// and not at each of its points.
type builtKernel struct {
	kernel device.Kernel
	err    error
}

// build compiles c's kernels and finds every mistake that can be found before
// memory is allocated.
func (m *Meter) build(c Case) (*job, error) {
	defer m.tracer.phase("build")()
	j := &job{Case: c, kernels: map[*Launch]device.Kernel{}}
	for launch := range c.launches {
		var types []device.ArgType
		for _, arg := range launch.Args {
			types = append(types, arg.argType())
		}
		// A source may not even compile for a block that the device cannot run.
		l := device.Launch{Dims: launch.Dims, Grid: launch.Grid, Block: launch.Block}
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
		j.kernels[launch] = l.Kernel
	}
	return j, nil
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

func (a Arg) argType() device.ArgType {
	t := device.ArgType{Kind: device.ParamBuffer, Size: int64(a.Width), Name: strings.TrimPrefix(a.Type, "a buffer of "), Float: a.Float, Constant: a.Symbol != ""}
	switch {
	case a.Shared > 0:
		t.Kind, t.Size = device.ParamShared, a.Shared
	case a.Scalar != nil:
		t.Kind, t.Size = device.ParamScalar, int64(len(a.Scalar))
	case a.View.Buffer.Space == NativePipe:
		t.Kind = device.ParamPipe
	}
	return t
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

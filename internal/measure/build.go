package measure

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/builtin"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// A builtKernel keeps a failure too, so that a broken source is compiled once
// and not at each of its points.
type builtKernel struct {
	kernel   device.Kernel
	binary   device.Binary
	err      error
	compiled Compilation
	lastUse  int // as a count of points
}

// A Compilation says what a point's kernels were made by, and of.
type Compilation struct {
	Compiler string `json:",omitempty"` // with its version; empty where the driver is the compiler
	Sources  string `json:",omitempty"` // a digest of what it was given, options included
	Code     string `json:",omitempty"` // a digest of what it made
}

func (c *Compilation) add(other Compilation) {
	if !strings.Contains(c.Compiler, other.Compiler) {
		c.Compiler = strings.TrimPrefix(c.Compiler+" and "+other.Compiler, " and ")
	}
	if other.Code != "" {
		c.Sources, c.Code = shortDigest(c.Sources+other.Sources), shortDigest(c.Code+other.Code)
	}
}

func shortDigest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

// build compiles c's kernels and finds every mistake that can be found before
// memory is allocated.
func (m *Meter) build(c *builtCase) error {
	defer m.tracer.phase("build")()
	if err := m.releaseKernels(); err != nil {
		return err
	}
	c.kernels, c.accepted = map[*workload.Step]device.Kernel{}, map[*workload.Array]device.Region{}
	for launch := range c.Launches {
		shape, types := launch.Shape, lists.Map(launch.Args, workload.Argument.Type)
		// A source may not even compile for a block that the device cannot run.
		if err := shape.CheckFor(m.Info, types); err != nil {
			return err
		}
		if c.timed() {
			m.prefetchWithLines(launch.Source)
		}
		built := m.built(launch.Source)
		if built.err != nil {
			return built.err
		}
		shape.Kernel = built.kernel
		if err := shape.CheckFor(m.Info, types); err != nil {
			return fmt.Errorf("%s: %w", launch.Source.Kernel, err)
		}
		c.kernels[launch] = built.kernel
		c.compiled.add(built.compiled)
		for _, warning := range shape.Warnings(m.Info, types) {
			c.warnings = append(c.warnings, launch.Source.Kernel+": "+warning)
		}
	}
	return nil
}

func (m *Meter) builtinKernel(name string) (device.Kernel, error) {
	built := m.built(builtin.Source(m.Info, name))
	if built.err != nil {
		return nil, fmt.Errorf("building the built-in %s kernel: %w", name, built.err)
	}
	return built.kernel, nil
}

func (m *Meter) built(source device.Source) *builtKernel {
	k := &builtKernel{}
	if source.Language == device.Go { // a closure may differ at each point
		k.build(m.device, source)
		return k
	}
	key := source.Key()
	if known, ok := m.kernels[key]; ok {
		k = known
	} else if m.options.Pool == nil {
		k.build(m.device, source)
	} else {
		k.kernel, k.binary, k.err = m.options.Pool.Build(source)
		k.compiled = Compilation{k.binary.Compiler, shortDigest(key), k.binary.Code}
	}
	m.kernels[key], k.lastUse = k, m.points
	return k
}

func (k *builtKernel) build(d device.Device, source device.Source) {
	if k.binary, k.err = d.Compile(source, d.Target()); k.err == nil {
		k.kernel, k.err = d.Load(k.binary)
	}
}

// maxLoaded is how many kernels stay loaded from one point to the next. Each may take some
// megabytes, and loading one again from the cache takes milliseconds.
const maxLoaded = 32

// releaseKernels begins a point by freeing those that have gone unused the longest.
func (m *Meter) releaseKernels() (err error) {
	m.points++
	for len(m.kernels) > maxLoaded {
		oldest := slices.MinFunc(slices.Collect(maps.Keys(m.kernels)), func(a, b string) int { return m.kernels[a].lastUse - m.kernels[b].lastUse })
		if k := m.kernels[oldest]; k.err == nil {
			err = errors.Join(err, k.kernel.Free())
			m.unloaded++
		}
		delete(m.kernels, oldest)
	}
	return err
}

// Unloaded returns how many kernels the meter has freed.
func (m *Meter) Unloaded() int { return m.unloaded }

// Prefetch has the kernels of a case that is to be measured soon compiled meanwhile.
func (m *Meter) Prefetch(c workload.Case) {
	for launch := range c.Launches {
		if m.kernels[launch.Source.Key()] == nil && launch.Shape.CheckFor(m.Info, lists.Map(launch.Args, workload.Argument.Type)) == nil {
			m.options.Pool.Prefetch(launch.Source)
			m.prefetchWithLines(launch.Source)
		}
	}
}

// withWarnings adds to a failure the doubtful arguments that may have caused it.
func (c *builtCase) withWarnings(err error) error {
	if device.IsSkip(err) || c.warnings == nil {
		return err
	}
	return fmt.Errorf("%w; %s", err, strings.Join(c.warnings, "; "))
}

// Signature builds a source, and returns its kernel's parameters, or nil if the compiler does not tell.
func (m *Meter) Signature(source device.Source) ([]device.Param, error) {
	built := m.built(source)
	if built.err != nil {
		return nil, built.err
	}
	params, _ := built.kernel.Params()
	return params, nil
}

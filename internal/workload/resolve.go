package workload

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/source"
)

// An Env is the device and the conditions that a case is resolved for.
type Env struct {
	Device     device.Info
	Defines    []string // compiler options from the axes, for every launch
	Cold       bool
	Unverified bool // the case need not check any output
	InTest     bool // nothing is timed, so slow checks are welcome
}

// Resolve returns a copy of c that is ready to be measured on the env, or the
// mistake in it, or a [device.SkipError]. It changes nothing that c points to.
func (e Env) Resolve(c Case) (Case, error) {
	if len(c.Steps) == 0 {
		return Case{}, errors.New("the case is empty; start it with Launch, Copy or External")
	}
	c.Steps, c.Reset = slices.Clone(c.Steps), slices.Clone(c.Reset)
	c.Cold, c.Elapsed = e.Cold, c.Elapsed || c.UsesLanes()
	r := resolver{Env: e, resolved: &c, copies: map[*Array]*Array{}, names: map[string]int{}}
	if err := r.reference(&c); err != nil {
		return Case{}, err
	}
	if err := r.steps(c.Steps); err != nil {
		return Case{}, err
	}
	if !c.BytesStated {
		c.Bytes = c.bytesMoved()
	}
	// The reset's arrays are not known yet, and so cannot pass for the op's result.
	err := cmp.Or(c.checkFigures(), c.checkLanes())
	if err == nil && !e.Unverified {
		err = c.checkVerified()
	}
	err = cmp.Or(err, r.steps(c.Reset))
	return c, err
}

type resolver struct {
	Env
	resolved *Case
	copies   map[*Array]*Array // the resolved case's arrays, by the given case's
	names    map[string]int    // how many of them have each name
	judges   map[*Array]*Array // the resolved reference's arrays, by the given case's
	trusted  bool              // the case is a reference, of which nothing is expected
}

func (r *resolver) steps(steps []Step) error {
	for i := range steps {
		s := &steps[i]
		if s.Lane < 0 || s.Lane >= device.MaxLanes {
			return fmt.Errorf("Lane(%d): lanes are 0 to %d", s.Lane, device.MaxLanes-1)
		}
		s.Args = slices.Clone(s.Args)
		for i := range s.Args {
			err := r.arg(s.Kind, &s.Args[i])
			if device.IsSkip(err) {
				return err // skips are summed up by their text
			} else if err != nil {
				return fmt.Errorf("%s: argument %d: %w", s.Name(), i+1, err)
			}
		}
		if err := r.step(s); err != nil {
			return err
		}
	}
	return nil
}

func (r *resolver) step(s *Step) error {
	switch {
	case s.Kind == Launch:
		return r.launch(s)
	case s.Function != nil: // its front end has chosen the device
	case s.Kind == External && !r.Device.Traits.External:
		return device.Skipf("the case launches through a CUDA library")
	case s.Kind == External && s.Launcher == nil:
		return errors.New("an External is given no Launcher")
	case s.Kind == Copy && s.Args[0].View.Size != s.Args[1].View.Size:
		return fmt.Errorf("in a Copy, %d bytes do not fill %d", s.Args[1].View.Size, s.Args[0].View.Size)
	case s.Kind == Copy && s.Args[0].View.Array.OnHost() && s.Args[1].View.Array.OnHost():
		return errors.New("one side of a Copy must be on the device")
	}
	return nil
}

func (r *resolver) launch(s *Step) (err error) {
	if s.Shape, err = s.LaunchShape(); err != nil {
		return fmt.Errorf("%s: %w", s.Kernel, err)
	}
	switch {
	case s.Sources == nil && s.Source.Language != 0 && !r.Device.RunsGo(): // its front end has found it
	case !r.Device.RunsGo():
		s.Source, err = source.Find(s.Sources, s.Kernel, slices.Concat(r.Defines, s.Options), r.Device, s.Files...)
		params := slices.DeleteFunc(slices.Clone(s.Args), func(arg Argument) bool { return arg.Shared > 0 || arg.Symbol != "" })
		s.Source.Kernel = source.Deduce(s.Source, func(index int, _ string) string {
			if index >= len(params) {
				return ""
			}
			return params[index].Element.Name
		})
	case s.Go == nil:
		err = device.Skipf("the case has no Go version of its kernel (see Case.Host)")
	default:
		s.Args = spread(s.Args)
		s.Source = device.Source{Language: device.Go, Kernel: s.Kernel}
		s.Source.Func, err = s.Go(s)
	}
	return err
}

// LaunchShape returns a launch with its grid, block and cluster.
func (s *Step) LaunchShape() (launch device.Launch, err error) {
	extent := slices.Concat(s.Threads, s.Grid)
	dims := max(len(extent), len(s.Block), len(s.Cluster))
	switch {
	case len(extent) == 0 || len(s.Block) == 0:
		return launch, errors.New("a launch needs Block, and Threads or Grid")
	case dims > 3 || s.Threads != nil && len(s.Block) > len(extent):
		return launch, fmt.Errorf("blocks %v in a launch of %v: a launch has one to three dimensions, and a block no more than Threads", s.Block, extent)
	case slices.Min(extent) < 1 || slices.Min(s.Block) < 1 || slices.Max(s.Block) > math.MaxInt32:
		return launch, fmt.Errorf("blocks %v in a launch of %v: every size must be at least 1, and a block's fit an int32", s.Block, extent)
	case len(s.Cluster) > 0 && (slices.Min(s.Cluster) < 1 || slices.Max(s.Cluster) > 1<<10):
		return launch, fmt.Errorf("clusters of %v blocks: every size must be from 1 to 1024", s.Cluster)
	}
	ones := [3]int{1, 1, 1}
	launch, cluster := device.Launch{Dims: dims, Grid: ones, Block: ones, Cooperative: s.Cooperative, AutoBlock: s.AutoBlock}, ones
	copy(launch.Offset[:dims], s.Offset)
	copy(launch.Block[:], s.Block)
	copy(launch.Grid[:], s.Grid)
	copy(cluster[:], s.Cluster)
	for dim, threads := range s.Threads {
		launch.Grid[dim] = ((threads-1)/(launch.Block[dim]*cluster[dim]) + 1) * cluster[dim]
	}
	for dim := range cluster {
		if launch.Grid[dim]%cluster[dim] != 0 {
			return launch, fmt.Errorf("a grid of %v blocks is no whole number of clusters of %v", launch.Grid[:dims], s.Cluster)
		}
	}
	if cluster != ones { // which every device can run
		launch.Cluster = cluster
	}
	return launch, nil
}

func (r *resolver) arg(kind StepKind, arg *Argument) error {
	if kind != Launch && (arg.View.Array == nil || arg.View.Array.Location == NativePipe || arg.Symbol != "" || arg.TensorMap != nil || arg.Texture != nil || arg.Image != nil) {
		return errors.New("it is no array")
	}
	if arg.View.Array == nil {
		return cmp.Or(r.image(arg), r.fields(arg))
	}
	a, err := r.array(arg.View.Array)
	switch {
	case err != nil:
		return err
	case kind != Copy && a.OnHost():
		return errors.New("an array in the host's memory is only for Copy")
	case arg.View.Size == 0 && !r.Device.Traits.Addresses:
		return device.Skipf("only CUDA can pass a pointer to the end of an array")
	case kind == Launch && r.Device.Traits.AlignedRegions && arg.View.Offset%r.Device.Align != 0:
		return device.Skipf("a slice does not start at a multiple of this device's alignment of %d bytes", r.Device.Align)
	}
	arg.View.Array, arg.Element = a, a.Element
	return cmp.Or(r.tensorMap(arg), r.texture(arg), r.image(arg))
}

func (r *resolver) array(given *Array) (*Array, error) {
	if a, ok := r.copies[given]; ok {
		return a, nil
	}
	dev, a := r.Device, *given
	if a.Judge = r.judges[given]; r.trusted {
		a.Want, a.Tolerance, a.Written, a.Checks = Data{}, Tolerance{}, nil, nil
	}
	switch err := cmp.Or(a.validate(), MemorySize{Largest: a.Size()}.Check(dev, MemorySize{})); {
	case err != nil:
		return nil, err
	case a.Location == NativePipe && dev.MaxPacket == 0:
		return nil, device.Skipf("this device has no pipes")
	case a.Location == NativePipe && a.Packet > dev.MaxPacket:
		return nil, device.Skipf("the packet is past this device's limit of %d bytes", dev.MaxPacket)
	case a.Location == NativePipe && r.Cold:
		return nil, device.Skipf("a pipe cannot be timed cold; call WithoutCacheAxis on the sweep, or in a spec set cache = false")
	case a.OnHost() && !dev.Traits.Transfers:
		return nil, device.Skipf("the host has no other memory to transfer to")
	}
	if r.names[a.Name]++; r.names[a.Name] > 1 {
		a.Name += strconv.Itoa(r.names[a.Name])
	}
	if a.Written != nil {
		a.Written = tabulated(a.Written, a.Len)
	}
	random := store.randomKey(a.Initial.Bytes)
	a.Initial.Random = !r.trusted && (random.random || a.Initial.AnyValue)
	a.Initial.AnyValue = a.Initial.AnyValue || random.random && !random.ranged
	a.Initial.ID, a.Want.ID = store.holding(a.Initial.Bytes).id, store.holding(a.Want.Bytes).id
	r.copies[given] = &a
	r.resolved.Arrays = append(r.resolved.Arrays, &a)
	return &a, nil
}

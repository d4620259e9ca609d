// Package workload describes the work of one point without Go's type parameters, so
// that every front end builds the same cases and none checks or measures anything.
//
// A front end fills in a [Case], whose steps work on [Array] values, and takes its
// data from [Random] and [Memo]. [Env.Resolve] then refuses a case that could not
// be verified, skips one that the device cannot run, and completes the rest for
// package measure:
//
//	func build(env workload.Env) (c workload.Case, err error) {
//		defer env.Begin().End(&err)
//		x := workload.Random(workload.Float32, n, 1)
//		...
//		return env.Resolve(workload.Case{Steps: steps})
//	}
package workload

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"slices"

	"github.com/kernmeter/kernmeter/internal/device"
)

// A Case is one point's work.
type Case struct {
	Steps []Step // one op
	Reset []Step // untimed, before each op
	// Reference, if set, gives some of the arrays their expected values.
	Reference *Reference

	// Bytes is what one op reads plus writes; 0 reports no bandwidth. Unless it is
	// stated, Resolve works it out from the steps' arrays.
	Bytes       int64
	BytesStated bool
	Rates       []UserMetric // what else one op does, each reported per second
	Readings    []UserMetric // reported as they are, once the verification has set them
	Elapsed     bool         // an op lasts from first start to last end, not the sum of its steps
	HostTime    bool         // report the host's time too
	// OwnBytes is the size of data that an op holds besides its arrays, such as a model's weights.
	OwnBytes int64

	// OutlineDigest, if set, is the case's Digest: that of an outline of it, which needs no compiler.
	OutlineDigest string

	// Resolve sets these.
	Arrays []*Array
	Cold   bool
}

// A UserMetric is a number of the user's, to be reported with the time.
type UserMetric struct {
	Value *float64
	Unit  string
}

// A Step is one part of an op.
type Step struct {
	Kind  StepKind
	Args  []Argument // those of a copy are its destination and its source
	Label string     // steps with one label are reported as a share of the op
	Lane  int        // the queue, from 0 to device.MaxLanes-1

	// Of a launch. It needs Block, and Threads or Grid, in one to three dimensions.
	Sources              fs.FS
	Files                []string // of Sources, the only ones to look for the kernel in; nil for all
	Kernel               string
	Options              []string
	Threads, Grid, Block []int
	Cluster              []int // blocks in a cluster, if the launch sizes them
	Cooperative          bool
	AutoBlock            bool  // the runtime chooses the block, and Block is [1]
	Offset               []int // the first thread's global id
	// Go, if set, makes the kernel for a device that runs Go, given the resolved step.
	Go func(*Step) (device.HostFunc, error)

	// An external step has one of these.
	Launcher Launcher
	Function device.Function

	// Resolve sets these for a launch. Shape lacks the kernel and the arguments. A front end may
	// give Source in place of Sources.
	Source device.Source
	Shape  device.Launch
}

// A StepKind is what a step does.
type StepKind int

// The kinds of step.
const (
	Launch   StepKind = iota
	Copy              // with the driver's own call
	External          // whatever a Launcher queues, or a Function does
)

// A Launcher queues one op on a CUDA stream, given the addresses of the step's arrays.
type Launcher interface {
	Launch(stream uintptr, buffers []uintptr) error
}

// A View is a range of an array's bytes.
type View struct {
	Array        *Array
	Offset, Size int64
}

// Launches yields the launches of the reset and the op, and then those of the reference.
func (c Case) Launches(yield func(*Step) bool) {
	ref := cmp.Or(c.Reference, &Reference{})
	for _, steps := range [][]Step{c.Reset, c.Steps, ref.Reset, ref.Steps} {
		for i := range steps {
			if steps[i].Kind == Launch && !yield(&steps[i]) {
				return
			}
		}
	}
}

// Digest identifies the case's kernel sources; it is empty if there are none.
func (c Case) Digest() string {
	if c.OutlineDigest != "" {
		return c.OutlineDigest
	}
	var digests []string
	for launch := range c.Launches {
		if launch.Source.Text != "" {
			digests = append(digests, launch.Source.Digest())
		}
	}
	if digests == nil {
		return ""
	}
	slices.Sort(digests)
	sum := sha256.Sum256(fmt.Append(nil, slices.Compact(digests)))
	return hex.EncodeToString(sum[:8])
}

// Has reports whether one of the case's arrays matches.
func (c Case) Has(match func(*Array) bool) bool { return slices.ContainsFunc(c.Arrays, match) }

// Footprint is the size of the arrays that the device's cache serves.
func (c Case) Footprint() (bytes int64) {
	for _, a := range c.Arrays {
		if a.Location == OnDevice {
			bytes += a.Size()
		}
	}
	return bytes
}

// Labels lists the labels of the op's steps, each once.
func (c Case) Labels() (labels []string) {
	for _, step := range c.Steps {
		if step.Label != "" && !slices.Contains(labels, step.Label) {
			labels = append(labels, step.Label)
		}
	}
	return labels
}

// UsesLanes reports whether some of the op's steps may overlap.
func (c Case) UsesLanes() bool {
	return slices.ContainsFunc(c.Steps, func(s Step) bool { return s.Lane != 0 })
}

// CallsLibrary reports whether one of the op's steps is external.
func (c Case) CallsLibrary() bool {
	return slices.ContainsFunc(c.Steps, func(s Step) bool { return s.Kind == External })
}

// UsesImages reports whether the op is given an OpenCL image.
func (c Case) UsesImages() bool {
	return slices.ContainsFunc(c.Steps, func(s Step) bool {
		return slices.ContainsFunc(s.Args, func(arg Argument) bool { return arg.Image != nil })
	})
}

// Name is what messages call the step.
func (s *Step) Name() string {
	return [...]string{Launch: s.Kernel, Copy: "Copy", External: "External"}[s.Kind]
}

// Shared is a launch's dynamic shared memory, in bytes per block.
func (s *Step) Shared() (bytes int64) {
	for _, arg := range s.Args {
		bytes += arg.Shared
	}
	return bytes
}

// VariableBytes is the size of the arrays that a launch takes as variables of its module.
func (s *Step) VariableBytes() (bytes int64) {
	for _, arg := range s.Args {
		if arg.Variable {
			bytes += arg.View.Size
		}
	}
	return bytes
}

// Views returns the memory that the step is given, each part once.
func (s *Step) Views() (views []View) {
	for _, arg := range s.Args {
		views = arg.appendViews(views)
	}
	return views
}

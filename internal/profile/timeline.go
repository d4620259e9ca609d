// Package profile turns what workers saw of each point into a timeline, a pprof
// profile and a table of kernels.
package profile

import (
	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/record"
)

// A Timeline is what was seen of one point. It travels between processes as JSON.
type Timeline struct {
	Host    []Interval // the phases of measuring it
	Device  []Interval
	Ops     int // how many timed ops are among Device
	Kernels []KernelUsage
	Bytes   int64 // that an op moves
	Cold    bool
	Lines   *record.LineProfile `json:",omitempty"`
}

// An Interval is something that took time.
type Interval struct {
	Name string
	device.Span
	Lane     int   `json:",omitempty"`
	Bytes    int64 `json:",omitempty"` // of a transfer that is no part of an op
	IsKernel bool  `json:",omitempty"` // as opposed to a copy
}

// A KernelUsage is one launch of a point.
type KernelUsage struct {
	Name    string
	Options []string
	Block   []int
	Usage   device.Usage
}

// The trace's size is bounded by these: an event takes about 200 bytes, and a
// launch on OpenCL two events.
const (
	maxLaunches      = 50_000
	maxPointLaunches = 32
	maxTraceBytes    = 45 << 20
)

// OpsPerPoint is how many timed launches each point of a sweep may have in its profile.
func OpsPerPoint(points int) int {
	return max(1, min(maxPointLaunches, maxLaunches/max(points, 1)))
}

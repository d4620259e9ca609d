// Package profile turns what workers saw of each point into a timeline, a pprof
// profile and a table of kernels.
package profile

import "github.com/kernmeter/kernmeter/internal/device"

// A Timeline is what was seen of one point. It travels between processes as JSON.
type Timeline struct {
	Host    []Interval // the phases of measuring it
	Device  []Interval
	Ops     int // how many timed ops are among Device
	Kernels []KernelUsage
	Facts   Facts
}

// An Interval is something that took time.
type Interval struct {
	Name string
	device.Span
	Lane  int   `json:",omitempty"`
	Bytes int64 `json:",omitempty"` // of a transfer that is no part of an op
}

// A KernelUsage is one launch of a point.
type KernelUsage struct {
	Name    string
	Options []string
	Block   []int
	Usage   device.Usage
	// Resident is the share of the device's threads that the launch can fill, given
	// its occupancy and its grid; it is negative if unknown.
	Resident float64
}

// Facts are what a point's bound is judged by.
type Facts struct {
	OpNanos    float64
	EmptyNanos float64 // for launches of the same shapes that do nothing
	Bytes      int64
	Ceiling    float64 // the memory's bytes per second
	Cold       bool
	FitsCache  bool
}

// The thresholds of bound. docs/profiling.md states them.
const (
	launchShare   = 0.7
	memoryShare   = 0.6
	residentShare = 0.5
)

// bound names what holds a kernel back, by the first rule that applies.
func bound(k KernelUsage, f Facts) string {
	bandwidth := float64(f.Bytes) / f.OpNanos * 1e9
	cached := !f.Cold && f.FitsCache
	switch {
	case f.EmptyNanos >= launchShare*f.OpNanos:
		return "launch"
	case bandwidth >= memoryShare*f.Ceiling && cached:
		return "cache"
	case bandwidth >= memoryShare*f.Ceiling:
		return "memory"
	case k.Resident >= 0 && k.Resident <= residentShare:
		return "occupancy"
	}
	return "other"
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

package device

import (
	"errors"

	"github.com/kernmeter/kernmeter/internal/counter"
)

// A CounterReader is a device with hardware counters.
type CounterReader interface {
	// OpenCounters starts one reading. The error says what the user can do about it.
	// Nothing can be timed until the session is closed.
	OpenCounters(CounterRequest) (CounterSession, error)
}

// A CounterRequest says what to read.
type CounterRequest struct {
	// Metrics are the vendor's names for what to read besides the default set.
	Metrics []string
	// SectorUse asks too for how much of each sector is used. That is counted in a pass
	// of its own, by code which is added to the kernel and can slow it tenfold.
	SectorUse bool
	// Kernels is the most that one pass launches.
	Kernels int
}

// A CounterSession reads counters over several passes, since a card counts only some
// things at once. Every pass must do the same work.
type CounterSession interface {
	// Pass counts the kernels that run launches, one at a time, and reports whether that
	// was the last pass.
	Pass(run func()) (done bool, err error)
	// Read returns what the passes found, in the order of the launches.
	Read() ([]KernelCounters, error)
	Close() error
}

// ErrTooManyKernels reports passes that launched more kernels than the request said.
var ErrTooManyKernels = errors.New("more kernels ran than there was room for")

// KernelCounters are those of one launch.
type KernelCounters struct {
	Nanos  float64            // how long it ran while it was counted
	Values map[string]float64 // by package counter's units, and the request's Metrics
	Work   []Work             // its main kind of arithmetic; of several launches, each one's
}

// Work is arithmetic of one kind that a kernel did.
type Work struct {
	Kind counter.Arithmetic
	// Operations counts two for each place of a multiply-add that it took up.
	Operations float64
	// PerCycle is the most that the whole device does in a cycle, by its fastest instructions.
	PerCycle float64
}

// Cycles is the least that the work takes.
func (w Work) Cycles() float64 { return w.Operations / w.PerCycle }

// An EnergyMeter is a [Monitor] that may know what its card has consumed.
type EnergyMeter interface {
	// Energy returns joules since some fixed time. The figure rises in steps.
	Energy() (joules float64, err error)
}

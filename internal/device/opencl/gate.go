package opencl

import (
	"sync"
	"time"
)

// wantsGate decides how a device's timed batches are queued: held behind a user
// event until all is queued, or left to start when the runtime sees fit.
// BenchmarkQueuing measures both ways on every device.
//
// A device that computes on the host's cores is held, or its first launches
// would share them with the thread that queues the rest.
func wantsGate(f foundDevice) bool { return f.onCPU }

// gateLimit is when a gate opens by itself. A runtime may block in a call until
// earlier commands have run, as for a pageable copy, and would wait for ever.
const gateLimit = 250 * time.Millisecond

// A gate is a user event that a batch waits for. A nil gate is always open.
type gate struct {
	cl    *api
	event handle
	timer *time.Timer
	set   func() error // sets the event, once
}

func (d *clDevice) newGate() (*gate, error) {
	var s status
	g := &gate{cl: d.cl, event: d.cl.createUserEvent(d.context, &s)}
	if s != success {
		return nil, s.of("clCreateUserEvent")
	}
	g.set = sync.OnceValue(func() error {
		return d.cl.setUserEventStatus(g.event, clComplete).of("clSetUserEventStatus")
	})
	g.timer = time.AfterFunc(gateLimit, func() { _ = g.set() }) // open returns the same error
	return g, nil
}

func (g *gate) open() error {
	if g == nil {
		return nil
	}
	g.timer.Stop()
	return g.set()
}

func (g *gate) release() error {
	if g == nil {
		return nil
	}
	return g.cl.releaseEvent(g.event).of("clReleaseEvent")
}

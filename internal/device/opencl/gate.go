package opencl

import (
	"sync"
	"time"
)

// gateLimit is when a gate opens by itself. A runtime may block in a call until
// earlier commands have run, as for a pageable copy, and would wait for ever.
const gateLimit = 250 * time.Millisecond

// A gate is a user event that a batch waits for until all of it is queued. A device
// that computes on the host's cores needs one, or its first launches would share them
// with the thread that queues the rest. BenchmarkQueuing measures both ways on every
// device. A nil gate is always open.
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

package command

import (
	"encoding/json"

	"github.com/kernmeter/kernmeter/internal/origin"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/spec"
	"github.com/kernmeter/kernmeter/internal/worker"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// A jobExtras is what this front end adds to every job.
type jobExtras struct {
	Specs  []spec.Contents
	Stamps origin.Stamps
	// ResultsFolder, if set, gets the values that unchecked arrays end with.
	ResultsFolder string
}

const taskFlag = "specs"

// A starter starts workers on one version of the specs.
type starter struct {
	worker.Starter
	task jobExtras
}

// Start implements [worker.Starter].
func (l *starter) Start(job worker.Job) (*worker.Process, error) {
	if err := l.task.Stamps.Check(); err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(l.task)
	if err != nil {
		return nil, err
	}
	job.Flags = map[string]string{taskFlag: string(encoded)}
	return l.Starter.Start(job)
}

// Serve does the job of a process for which [worker.Called] holds, and returns its exit status.
func Serve() int { return worker.Serve(serve) }

// serve is the [worker.FrontEnd].
func serve(server *worker.Server) int {
	var t jobExtras
	err := json.Unmarshal([]byte(server.Job.Flags[taskFlag]), &t)
	for i := 0; i < len(t.Specs) && err == nil; i++ {
		var s *spec.Spec
		if s, err = spec.Parse(t.Specs[i]); err != nil {
			break
		}
		outline := func(p space.Point) (workload.Case, error) { return spec.Outline(s, p) }
		server.Sweep(worker.SweepID{Benchmark: s.Benchmark}, worker.Sweep{Space: s.Space, Outline: outline, Case: func(p space.Point) (workload.Case, error) {
			c, err := spec.Case(s, p, server.Signature)
			if changed := t.Stamps.Check(); changed != nil { // and it is no fault of the point's
				server.Abort(changed)
				return c, changed
			}
			if t.ResultsFolder != "" {
				keepResults(c, t.ResultsFolder, s.Benchmark)
			}
			return c, err
		}})
	}
	if err != nil {
		server.Refuse(err)
		return 2
	}
	return 0
}

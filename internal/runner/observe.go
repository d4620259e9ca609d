package runner

import (
	"cmp"
	"context"
	"errors"

	"github.com/kernmeter/kernmeter/internal/device/backends"
	"github.com/kernmeter/kernmeter/internal/verify"
	"github.com/kernmeter/kernmeter/internal/worker"
)

// Observe returns how each point of a front end's sweeps uses its arrays. It leaves no records.
func Observe(ctx context.Context, options *Options, starter worker.Starter, on backends.Ref) (uses [][]verify.Use, err error) {
	job := worker.Job{Task: worker.Plan, Devices: []backends.Ref{on}, VerifyOnly: true, BuildTimeout: options.BuildTimeout}
	planned, err := makePlan(ctx, starter, job, quiet{}.constraining)
	if err != nil {
		return nil, err
	}
	var failure error
	points := &listPicker{kind: worker.Observe, points: planned.points[1]}
	points.taken = func(_ *plannedPoint, result outcome) {
		if uses = append(uses, result.Uses); result.Kind != worker.Checked {
			failure, points.points = errors.New(result.Text), nil
		}
	}
	job.Task, job.Sweeps = worker.Answer, sweepsOf(points.points)
	err = newSession(starter, job, options, quiet{}).run(ctx, points)
	return uses, cmp.Or(err, failure)
}

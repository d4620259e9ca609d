package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/measure"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/worker"
)

// resume takes over the samples and failures of an earlier run, if this one
// would measure the same code on the same devices in the same way.
func (b *buildRun) resume(ctx context.Context, h *record.History) error {
	o := b.run.options
	if shard := o.Shard.String(); shard != "" && len(h.Shards) > 0 && !slices.Contains(h.Shards, shard) {
		return fmt.Errorf("it holds shard %s, not %s", strings.Join(h.Shards, " and "), shard)
	}
	for _, sampling := range h.Samplings {
		if sampling != o.Sampling() {
			return fmt.Errorf("its samples were taken with %s, and this run has %s", sampling, o.Sampling())
		}
	}
	if err := b.adoptDevices(h); err != nil {
		return err
	}
	// Sources come before the commit because they say more of what changed.
	for i, d := range b.devices {
		tried := d.adoptSearches(h.SearchLog)
		planned := slices.Concat(b.plan.points[i], tried)
		slices.SortStableFunc(planned, bySweep)
		if err := d.compareSources(ctx, h, planned); err != nil {
			return err
		}
		own := slices.Concat(d.points, tried)
		d.adoptPoints(h, own)
		d.adoptFailedChoices(h, own)
		d.adoptCrashes(h)
	}
	for _, commit := range h.Commits {
		if commit != b.commit {
			return fmt.Errorf("it is of commit %s, and this is %s (a + marks uncommitted changes to code, build- a binary of unknown commit, and spec- changes with any edit to a spec or its files)",
				commit, b.commit)
		}
	}
	return nil
}

// showEarlier passes on what the file already holds. The device's keys come first, or those
// samples would count as another device's than this run's.
func (d *deviceRun) showEarlier() {
	if d.earlier != nil {
		d.show(cmp.Or(d.config, d.configOf(d.ref.Info)))
	}
	for _, earlier := range d.earlier {
		d.show(earlier)
		if failure, ok := earlier.(record.Failure); ok { // a resumed run must not pass where its first part failed
			d.failures[failure.Name.Full], d.run.failed = true, true
		}
	}
	d.earlier = nil
}

// adoptCrashes takes over the failures of workers that crashed after their last point.
func (d *deviceRun) adoptCrashes(h *record.History) {
	for _, s := range d.plan.sweeps {
		stem := space.Stem(s.id.Benchmark, s.device)
		if failure, failed := h.Failures[stem]; failed && s.device == d.ref.Info.ID && s.id.Call == 0 && d.plan.byName[stem] == nil {
			d.earlier = append(d.earlier, failure)
		}
	}
}

func (d *deviceRun) adoptPoints(h *record.History, points []*plannedPoint) {
	for _, p := range points {
		p.samples, p.method = len(h.Samples[p.name]), measure.Method(h.Methods[p.name])
		for _, sample := range h.Samples[p.name] {
			d.earlier, d.throttled = append(d.earlier, sample), d.throttled || sample.HeldDown
		}
		if lines, sampled := h.Lines[p.name]; sampled {
			d.earlier, p.linesTaken = append(d.earlier, lines), true
		}
		if first := h.SameAs[p.name]; first != "" {
			d.earlier = append(d.earlier, record.SameAs{Name: p.name, First: first})
		}
		if failure, failed := h.Failures[p.name]; failed {
			p.dropped = true
			d.earlier = append(d.earlier, failure)
		}
	}
}

func (b *buildRun) adoptDevices(h *record.History) error {
	unused := maps.Clone(h.Configs)
	delete(unused, "")
	devices := len(unused)
	for _, d := range b.devices {
		info := d.ref.Info
		earlier, ok := h.Configs[info.ID]
		if !ok {
			continue
		}
		info.Timer = earlier.Timer // known only once the device is open, and checked then
		if info.ID != "" && info.Traits.ChoosesTimer {
			d.timer = cmp.Or(d.timer, earlier.Timer)
			info.Timer = d.timer
		}
		if err := d.configOf(info).Mismatch(earlier); err != nil {
			return fmt.Errorf("it is from another device or package: %s: %w", d.label(), err)
		}
		d.config = earlier
		delete(unused, info.ID)
	}
	if devices == 0 || len(unused) < devices {
		return nil
	}
	var others []string
	for _, id := range slices.Sorted(maps.Keys(unused)) {
		others = append(others, fmt.Sprintf("%s (%s)", id, unused[id].Device))
	}
	return fmt.Errorf("it is from another device, %s, which this run does not use", strings.Join(others, " and "))
}

// compareSources rebuilds the cases of those of the planned points whose sources the
// file recorded.
func (d *deviceRun) compareSources(ctx context.Context, h *record.History, planned []*plannedPoint) error {
	recorded := map[string][]string{} // digests, by benchmark
	lacking := map[string]bool{}      // the benchmarks with a recorded point that is not planned now
	for _, s := range d.plan.sweeps {
		benchmark := s.id.Benchmark
		for name, digest := range h.Sources {
			if s.device == d.ref.Info.ID && strings.HasPrefix(name+"/", space.Stem(benchmark, s.device)+"/") {
				recorded[benchmark] = append(recorded[benchmark], digest)
				lacking[benchmark] = lacking[benchmark] || d.plan.byName[name] == nil
				d.firstTime(record.SourceDigest{Name: benchmark, Digest: digest})
			}
		}
	}
	want := map[*plannedPoint][]string{} // any of these digests
	var points []*plannedPoint
	for _, p := range planned {
		benchmark := p.sweep.id.Benchmark
		if digest, ok := h.Sources[p.name]; ok {
			want[p] = []string{digest}
		} else if lacking[benchmark] && len(h.Samples[p.name]) > 0 {
			// Another point that was measured stands in.
			want[p], lacking[benchmark] = recorded[benchmark], false
		} else {
			continue
		}
		points = append(points, p)
	}
	var mismatch error // the first
	check := func(p *plannedPoint, result outcome) {
		switch {
		case mismatch != nil:
		case result.Kind == worker.Failed:
			mismatch = fmt.Errorf("the kernel source of %s cannot be checked: %s", p.name, result.Text)
		case result.Digest != "" && !slices.Contains(want[p], result.Digest):
			mismatch = fmt.Errorf("the kernel source of %s has changed (its digest was %s, and is %s)",
				p.name, strings.Join(want[p], " or "), result.Digest)
		}
	}
	err := d.session(d.job(points), quiet{}).run(ctx, &listPicker{kind: worker.Digest, points: points, taken: check})
	return errors.Join(err, mismatch)
}

// adoptSearches takes over the tries of an earlier run, and returns their points.
func (d *deviceRun) adoptSearches(log []record.Record) (points []*plannedPoint) {
	byName := map[string]*searchRun{}
	for _, s := range d.searches {
		byName[s.log.Name.Full] = s
	}
	selects := d.run.options.Selector()
	var s *searchRun
	for _, logged := range log {
		switch logged := logged.(type) {
		case record.Search:
			if s = byName[logged.Name.Full]; s == nil {
				continue
			}
			var spent Amount
			budget := d.run.options.Budget
			// One that ran out of points goes on, since -axis or -bench may allow more now.
			s.done = logged.Ended && spent.Set(logged.Budget) == nil && spent.Duration >= budget.Duration &&
				len(s.tried) >= budget.Count && int64(len(s.tried)) < logged.Points
			logged.Earlier = true
			s.log, d.earlier = logged, append(d.earlier, logged)
			if !d.run.options.Given["seed"] {
				d.run.budget.seed = logged.Seed
			}
		case record.Try:
			if s == nil {
				continue
			}
			var texts []string
			for _, axis := range logged.Name.Axes {
				texts = append(texts, axis.Value)
			}
			// -axis, -bench or -skip may have taken it away since.
			if index, ok := space.Find(s.sweep.columns, texts); ok && selects(logged.Name.Full) && logged.Outcome != record.TryKilled {
				p := s.sweep.point(index)
				logged.Earlier = true
				s.add(p, logged, logged.Took, "")
				points, d.earlier, d.plan.byName[p.name] = append(points, p), append(d.earlier, logged), p
			}
			if !d.run.budget.deadline.IsZero() {
				d.run.budget.deadline = d.run.budget.deadline.Add(-logged.Took)
			}
		}
	}
	return points
}

package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/worker"
)

// resume takes over the samples and failures of an earlier run, if this one
// would measure the same code on the same devices.
func (s *side) resume(ctx context.Context, h *record.History) error {
	for _, l := range s.lanes {
		for _, sw := range s.plan.sweeps {
			stem := space.Stem(sw.id.Benchmark, l.label())
			if cause, failed := h.Failures[stem]; failed && sw.id.Call == 0 && s.plan.byName[stem] == nil {
				s.earlierFailures = append(s.earlierFailures, verdict{name: stem, why: cause})
			}
		}
		for _, p := range l.points {
			p.samples = h.Samples[p.name]
			if cause, failed := h.Failures[p.name]; failed {
				p.dropped, p.failed = true, true
				s.earlierFailures = append(s.earlierFailures, verdict{name: p.name, why: cause})
			}
		}
	}
	if shard := s.run.shard.String(); shard != "" && len(h.Shards) > 0 && !slices.Contains(h.Shards, shard) {
		return fmt.Errorf("it holds shard %s, not %s", strings.Join(h.Shards, " and "), shard)
	}
	if err := s.adoptDevices(h); err != nil {
		return err
	}
	// Sources come before the commit because they say more of what changed.
	for _, l := range s.lanes[1:] {
		if err := l.compareSources(ctx, h); err != nil {
			return err
		}
	}
	for _, commit := range h.Commits {
		if commit != s.commit {
			return fmt.Errorf("it is of commit %s, and this is %s (a + marks uncommitted changes to code, and build- a binary of unknown commit)",
				commit, s.commit)
		}
	}
	return nil
}

func (s *side) adoptDevices(h *record.History) error {
	adopted := false
	for _, l := range s.lanes {
		earlier, ok := h.Configs[l.ref.Info.ID]
		if !ok {
			continue
		}
		info := l.ref.Info
		info.Timer = earlier.Timer // known only once the device is open, and checked then
		if info.Traits().ChoosesTimer {
			if l.timer == "" {
				l.timer = earlier.Timer
			}
			info.Timer = l.timer
		}
		if err := record.NewConfig(s.build.Package, info).Mismatch(earlier); err != nil {
			return fmt.Errorf("it is from another device or package: %s: %w", l.label(), err)
		}
		l.config, l.configKnown = earlier, true
		adopted = adopted || !l.ordinary()
	}
	var others []string
	for _, id := range slices.Sorted(maps.Keys(h.Configs)) {
		if id != "" {
			others = append(others, fmt.Sprintf("%s (%s)", id, h.Configs[id].Device))
		}
	}
	if !adopted && len(others) > 0 {
		return fmt.Errorf("it is from another device, %s, which this run does not use", strings.Join(others, " and "))
	}
	return nil
}

// compareSources rebuilds the cases of the points whose sources the file recorded.
func (l *lane) compareSources(ctx context.Context, h *record.History) error {
	recorded := map[string][]string{} // digests, by benchmark
	lacking := map[string]bool{}      // the benchmarks with a recorded point that is not planned now
	for name, digest := range h.Sources {
		if parsed, ok := space.ParseName(name); ok && parsed.Device == l.label() {
			recorded[parsed.Benchmark] = append(recorded[parsed.Benchmark], digest)
			lacking[parsed.Benchmark] = lacking[parsed.Benchmark] || l.side.plan.byName[name] == nil
			l.firstTime(parsed.Benchmark, digest)
		}
	}
	check := &sourceCheck{want: map[*point][]string{}}
	var points []*point
	for _, p := range l.side.plan.points[slices.Index(l.side.lanes, l)-1] {
		benchmark := p.sweep.id.Benchmark
		if digest, ok := h.Sources[p.name]; ok {
			check.want[p] = []string{digest}
		} else if lacking[benchmark] && len(h.Samples[p.name]) > 0 {
			// Another point that was measured stands in.
			check.want[p], lacking[benchmark] = recorded[benchmark], false
		} else {
			continue
		}
		points = append(points, p)
	}
	return errors.Join(l.crew(worker.Digest, check).run(ctx, points), check.err)
}

// A sourceCheck observes the digests of points' sources.
type sourceCheck struct {
	trial
	want map[*point][]string // any of these
	err  error               // the first mismatch
}

func (c *sourceCheck) measured(p *point, event worker.Event) {
	if c.err == nil && event.Digest != "" && !slices.Contains(c.want[p], event.Digest) {
		c.err = fmt.Errorf("the kernel source of %s has changed (its digest was %s, and is %s)",
			p.name, strings.Join(c.want[p], " or "), event.Digest)
	}
}

func (c *sourceCheck) failed(p *point, cause string) {
	if c.err == nil {
		c.err = fmt.Errorf("the kernel source of %s cannot be checked: %s", p.name, cause)
	}
}

// recallFailures keeps a resumed run from passing where the first part failed.
func (s *side) recallFailures() {
	for _, v := range s.earlierFailures {
		s.stream.announce(v.name, v.why+" (before this run was resumed)")
		s.run.failed = true
	}
}

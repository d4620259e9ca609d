package runner

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kernmeter/kernmeter/internal/device/backends"
	"github.com/kernmeter/kernmeter/internal/machine"
	"github.com/kernmeter/kernmeter/internal/origin"
	"github.com/kernmeter/kernmeter/internal/profile"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/worker"
)

// suitePackage is the built-in suite, which stores its runs unless told not to.
const suitePackage = "github.com/kernmeter/kernmeter/bench"

// A side is one build's part of a run. With -against there are two.
type side struct {
	run      *run
	launcher worker.Launcher
	path     string            // of the binary
	flags    map[string]string // for all its workers
	out      string            // its file; empty for none, or for the suite's default
	stream   *stream

	build  worker.Build
	commit string
	plan   *plan
	lanes  []*lane // the ordinary benchmarks, and then each device

	earlierFailures []verdict // in the file that it resumes

	// These are nil on the side of -against.
	profiles *profiles
	recorder *profile.Recorder
	traceOps int
}

func (r *run) newSide(launcher worker.Launcher, path, out string) *side {
	return &side{
		run: r, launcher: launcher, path: path, flags: workerFlags(), out: r.from.Abs(out),
		stream: &stream{
			console: r.console, json: r.json(), verbose: r.verbose(), abort: r.cancel,
			failures: map[string]bool{},
		},
	}
}

// prepare does all that can refuse the side, and writes nothing.
func (s *side) prepare(ctx context.Context, refs []backends.Ref) (err error) {
	r := s.run
	lister := planner{launcher: s.launcher, flags: s.flags, refs: refs, axes: r.axes}
	if s.plan, s.build, err = lister.plan(ctx); err != nil {
		return err
	}
	if err := s.plan.check(r.axes, r.contents.benchmarks); err != nil {
		return err
	}
	before := 0
	for i, points := range slices.Concat([][]*point{s.plan.ordinary}, s.plan.points) {
		from, to := r.shard.span(before, len(points))
		before += len(points)
		l := &lane{
			run: r, side: s, stream: s.stream, points: points[from:to], timer: r.timer,
			said: map[remark]bool{}, echo: echo{unlimited: r.verbose()},
		}
		if i > 0 {
			l.ref = refs[i-1]
		}
		s.lanes = append(s.lanes, l)
	}
	if s.commit, err = s.findCommit(ctx); err != nil {
		return err
	}
	return s.openFile(ctx)
}

// findCommit asks git only about a binary that go test has just built: any other
// may be older than the checkout that it runs in.
func (s *side) findCommit(ctx context.Context) (string, error) {
	stamp := record.Clean(s.build.Commit)
	if clean, dirty := strings.CutSuffix(stamp, "-dirty"); dirty {
		// git describe says the same of any uncommitted changes.
		fingerprint, err := origin.Fingerprint(s.path)
		return clean + "+" + fingerprint, err
	}
	if stamp != "" {
		return stamp, nil
	}
	if s.run.from.GoTest && !s.stream.aside {
		if commit, err := origin.Commit(ctx, "."); err == nil {
			return commit, nil
		}
	}
	fingerprint, err := origin.Fingerprint(s.path)
	return "build-" + fingerprint, err
}

func (s *side) openFile(ctx context.Context) (err error) {
	if s.out == "" {
		if s.build.Package == suitePackage && !s.run.given["out"] {
			name := s.run.started.UTC().Format("20060102-150405-") + strings.ReplaceAll(s.commit, "/", "_") + ".txt"
			if s.stream.file, err = record.Create(s.run.from.Abs(filepath.Join("results", name))); err != nil {
				return fmt.Errorf("%w; -out names another file, and -out= stores nothing", err)
			}
		}
		return nil
	}
	var history *record.History
	if s.stream.file, history, err = record.Open(s.out, s.run.resume); err != nil {
		return err
	}
	if err := s.resume(ctx, history); err != nil {
		return fmt.Errorf("%s: cannot resume: %w", s.out, err)
	}
	return nil
}

// sameFile reports whether two sides would write to one file.
func (s *side) sameFile(other *side) bool {
	if s.stream.file == nil {
		return false
	}
	a, errA := os.Stat(s.stream.file.Path())
	b, errB := os.Stat(other.out)
	return errA == nil && errB == nil && a.Mode().IsRegular() && os.SameFile(a, b)
}

// begin writes all that is known before anything is measured.
func (s *side) begin(broken []string) {
	r := s.run
	header := record.CommentText(record.FormatKey, record.Version) +
		record.CommentText("date", r.started.UTC().Format(time.RFC3339)) +
		record.CommentText(record.CommitKey, s.commit) +
		record.CommentText("cpu", machine.CPUName()) +
		record.CommentText("go", s.build.Go) +
		record.CommentText("flags", typedFlags())
	if shard := r.shard.String(); shard != "" {
		header += record.CommentText(record.ShardKey, shard)
	}
	s.stream.write(header)
	for _, line := range s.plan.tuning() {
		s.stream.write(record.CommentText("tune", line))
	}
	for _, why := range broken {
		s.stream.write(record.CommentText("note", why))
	}
	for _, v := range s.plan.verdicts {
		if v.skipped {
			s.stream.write(record.CommentText("note", v.name+": skipped: "+v.why))
		} else {
			s.stream.fail(v.name, v.why)
			r.fail()
		}
	}
	for _, l := range s.lanes {
		for _, p := range l.points {
			r.estimate.add(p)
		}
	}
	s.recallFailures()
}

func (s *side) nextProfileFlags() map[string]string {
	if s.profiles == nil {
		return nil
	}
	return s.profiles.nextFlags()
}

func (s *side) pointCount() (n int) {
	for _, l := range s.lanes {
		n += len(l.points)
	}
	return n
}

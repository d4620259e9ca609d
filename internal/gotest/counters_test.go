package gotest_test

import (
	"strings"
	"testing"
)

func TestCountersOnEveryDevice(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	ids := deviceIDs(t)
	args := []string{"-run=^$", "-bench=Plain", "-benchtime=3x", "-axis=n=64", "-counters", "-out=out.txt", "-device=" + strings.Join(ids, ",")}
	for _, got := range []text{s.run(0, args...), s.read("out.txt")} {
		got.has(`\A# kernmeter-format: 2\n`)
		got.hasTimes(len(got.names()), `^BenchmarkPlain/.*\t[\d.]+ %launch\t.*\t(16|32)\.000 threads/block\t`)
		got.hasTimes(2*len(ids), `^# diagnosis: BenchmarkPlain/\S+: [a-z-]+: .+: .+; .+$`)
		got.hasTimes(1, `^# note: host: no hardware counters`)
	}
	s.run(0, append(args, "-device=host", "-resume", "-count=2")...).hasTimes(2, `^BenchmarkPlain/dev=host/`)
}

func TestBadFlagsOfCountersAreRefusedBeforeTheRun(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	for flag, want := range map[string]string{
		"-counters=dram_bytes":         `dram_bytes is not the name of a metric, such as `,
		"-counters=a__b,c/op":          `"c/op" is not the name of a metric`,
		"-minimize=energy":             `-minimize energy needs -sustain`,
		"-minimize=energy -sustain=1s": `only NVIDIA cards tell their energy, and host is none`,
		"-minimize=power":              `want time or energy`,
		"-sustain=-1s":                 `-sustain -1s is negative`,
	} {
		out := s.run(2, append(quick("-bench=Plain"), strings.Fields(flag)...)...)
		out.has(want)
		out.hasTimes(0, `^Benchmark`)
	}
}

func TestSustainedPointsHaveTheirOwnNames(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	args := quick("-bench=Plain", "-axis=n=64", "-axis=block=16", "-out=out.txt")
	out := s.run(0, append(args, "-sustain=10ms")...)
	out.wantNames([]string{"Plain/dev=host/cache=hot/n=64/block=16/load=sustained"})
	out.has(`\A# kernmeter-format: 1\n`, `^# note: host: no watts or joules`)
	s.run(2, append(args, "-sustain=20ms", "-resume")...).has(`cannot resume: its samples were taken with .* -sustain=10ms`)
}

func TestCountersAndSustainNeedBenchmarks(t *testing.T) {
	t.Parallel()
	for _, arg := range []string{"-counters", "-sustain=1s"} {
		newSandbox(t).run(2, "-run=^$", arg).has(`^# error: -\w+ is for benchmarks`)
	}
}

package gotest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/pprof/profile"
)

func TestRoundsAreInterleavedAndIndependent(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	out := s.run(0, "-run=FixtureCounts", "-bench=Plain|Mixed", "-benchtime=7x", "-cpu=1", "-count=3", "-device=host", "-out=a b/out.txt")
	round := slices.Concat(
		[]string{"Mixed/plain=0", "Mixed/plain=1", "Mixed/plain=2"},
		plainNames("host"),
		[]string{"Mixed/dev=host/call=first", "Mixed/dev=host/call=second", "Mixed/below/dev=host"})
	for _, got := range []text{out, s.read("a b/out.txt")} {
		got.wantNames(round, round, round)
		got.hasTimes(3*len(round), `^Benchmark\S+\t7\t`)
		got.has(`\A# kernmeter-format: 1\n# date: \d{4}-\S+Z\n# commit: \S+\n`, `^# tune: Plain block$`, `^# \| go: key: value$`)
		got.hasTimes(1, `^# driver: host: `)
	}
	out.hasTimes(3, `^# (best|undecided): Plain host cache=hot n=\d+: block=\d+`)
	out.has(`^# stored: 'a b/out.txt'\n# next: benchplot 'a b/out.txt'\nPASS\n`)
	if workers := slices.Compact(marks(s.dir, "plain")); len(workers) != 3 {
		t.Errorf("3 rounds ran in the processes %v", workers)
	}
	if times := len(marks(s.dir, "test")); times != 1 {
		t.Errorf("the test ran %d times, want once", times)
	}
}

func TestAllDevices(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	ids := deviceIDs(t)
	out := s.run(0, "-run=^$", "-bench=Plain", "-benchtime=2ms", "-device="+strings.Join(ids, ","))
	var want []string
	for _, id := range ids {
		want = append(want, plainNames(id)...)
	}
	out.wantNames(want)
	out.hasTimes(len(ids), `^peak-bandwidth:`)
	out.hasTimes(len(ids)-1, `^# source: BenchmarkPlain/\S+/n=64/block=16 \w+$`)
	out.has(`^# next: one round is too few`, `^# undecided: Plain host .* leads at .*, from 1 sample$`)
	out.hasTimes(0, `^# best`)
}

func TestFailingTestStopsTheBenchmarks(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	out := s.run(1, "-run=FixtureSweeps/forgotten", "-bench=Plain", "-device=host", "-out=out.txt")
	out.has(`--- FAIL: TestFixtureSweeps/forgotten`)
	out.hasTimes(1, `^FAIL$`)
	out.hasTimes(0, `ns/op`)
	if _, err := os.Stat(s.path("out.txt")); err == nil {
		t.Error("a run with no results left a file")
	}
}

func TestSelection(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.run(0, quick("-bench=Plain///n=64$", "-skip=Plain////block=16")...).wantNames(plainNames("host")[1:2])
	s.run(0, quick("-bench=Plain|Wide", "-axis=n=1Ki..2^11", "-axis=block=8", "-axis=cache=cold", "-axis=y=3", "-axis=y=2")...).wantNames([]string{
		"Plain/dev=host/cache=cold/n=1024/block=8", "Plain/dev=host/cache=cold/n=2048/block=8",
		"Wide/dev=host/x=1/y=3", "Wide/dev=host/x=1/y=2",
	})
}

func countTo(n int) string {
	numbers := make([]string, n)
	for i := range numbers {
		numbers[i] = strconv.Itoa(i + 1)
	}
	return strings.Join(numbers, ",")
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("notes.txt", "not results\n")
	s.write("script", "#!/bin/sh\necho something else\n")
	for args, want := range map[string]string{
		"-bench=Nothing":         `matches no benchmark; there is: .*BenchmarkPlain`,
		"-bench=Plain///n=7":     `leaves no point(?s:.*)BenchmarkPlain/dev=ID/cache=hot/n=64,128,256/block=16,32`,
		"-bench=(":               `-bench "\(": .*missing closing`,
		"-bench= -axis=n=1":      `-axis is for benchmarks`,
		"-axis=size=1":           `-axis size: no benchmark(?s:.*)/n=64,128,256/`,
		"-axis=n=0":              `BenchmarkPlain: -axis n: bad value n=0: it must be 1 or more`,
		"-axis=block=abc":        `BenchmarkPlain: -axis block: bad value "abc"`,
		"-axis=cache=warm":       `cache=warm: want cold or hot`,
		"-axis=n":                `want NAME=VALUES`,
		"-device=abacus":         `"abacus" matches no device; there is: .*host`,
		"-isolate false":         `unexpected argument "false"`,
		"-resume":                `-resume needs -out`,
		"-shard=3/2":             `want I/N`,
		"-timer=sundial":         `want cupti or events`,
		"-budget=5":              `want a time such as`,
		"-seed=1":                `add -budget`,
		"-best=best.txt":         `ends in .json or .h`,
		"-best=notes.txt/best.h": `-best: .*not a directory`,
		"-budget=1x -against=script -against-out=o": `-budget cannot go with -against`,
		"-count=0":                                `no rounds`,
		"-launch-timeout=-1s":                     `negative`,
		"-trace=t.out":                            `add -isolate=false`,
		"-out=notes.txt":                          `notes.txt: will not overwrite it`,
		"-out=notes.txt/out.txt":                  `not a directory`,
		"-out=.":                                  `is a directory`,
		"-profile=notes.txt":                      `-profile: .*not a directory`,
		"-against=script":                         `-against and -against-out go together`,
		"-against=none -against-out=o":            `-against: .*no such file`,
		"-against=script -against-out=/dev/null":  `no regular file`,
		"-against=script -against-out=o -out=./o": `the same file`,
		"-bench=Wide -axis=x=" + countTo(1001) + " -axis=y=" + countTo(1000): `more than 1,000,000 points`,
	} {
		out := s.run(2, quick(append([]string{"-bench=Plain"}, strings.Fields(args)...)...)...)
		out.has(want)
		out.wantNothingParsed()
	}
	if measured := marks(s.dir, "plain"); len(measured) > 0 {
		t.Errorf("%d points ran in runs that were refused", len(measured))
	}
	s.read("notes.txt").has(`\Anot results\n\z`)

	// Only running the old build shows what it is. By then a point has been described, to find its kernel's files.
	out := s.run(2, quick("-bench=Plain", "-against=script", "-against-out=o")...)
	out.has(`not a test binary that calls harness.Main(?s:.*)something else`)
	out.wantNothingParsed()
}

// wantNothingParsed wants no line that a reader would take for a key or a result.
func (t text) wantNothingParsed() {
	t.Helper()
	t.hasTimes(0, `^([a-z][^\sA-Z:]*:|Benchmark)`)
}

func TestShardsMakeOneRun(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	args := quick("-bench=Plain|Mixed", "-cpu=1")
	whole := s.run(0, args...).names()
	if output := s.run(0, append(args, "-shard=20/20")...); !strings.Contains(output.string, "# note: -shard: this one is empty") {
		t.Errorf("the last of 20 shards of 12 points says:\n%s", output.string)
	}
	var files []string
	for i := 1; i <= 5; i++ {
		file := fmt.Sprint("shard", i)
		if got := len(s.run(0, append(args, fmt.Sprintf("-shard=%d/5", i), "-out="+file)...).names()); got != 2 && got != 3 {
			t.Errorf("shard %d of 5 has %d of 12 points", i, got)
		}
		files = append(files, s.read(file).string)
	}
	joined := strings.Join(files, "")
	// Order holds within a device, which is within a table of benchstat's.
	got := text{t, joined}.names()
	onDevice := func(name string) int { return len(sweepName.FindString(name)) }
	slices.SortStableFunc(got, func(a, b string) int { return onDevice(a) - onDevice(b) })
	if !slices.Equal(got, whole) {
		t.Errorf("the shards hold %q, want %q", got, whole)
	}
	s.write("joined", joined)
	s.run(0, append(args, "-out=joined", "-resume")...).wantNames()
	s.run(2, append(args, "-out=shard1", "-resume", "-shard=2/5")...).has(`it holds shard 1/5, not 2/5`)
}

func TestAgainstAlternates(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	// The other build is this one with other sources, and it leaves a mark of its own.
	s.write("old.test", fmt.Sprintf("#!/bin/sh\n%s=' ' exec '%s' \"$@\"\n", editEnv, s.binary))
	args := quick("-bench=Plain", "-against=old.test", "-against-out=old.txt", "-out=new.txt", "-against-dir=.", "-decide-over=off")
	round := plainNames("host")
	out := s.run(0, append(args, "-count=4")...)
	for _, got := range []text{out, s.read("old.txt"), s.read("new.txt")} {
		got.wantNames(round, round, round, round)
	}
	out.has(`^# next: benchstat old.txt new.txt$`)
	var wasOld []bool
	for _, worker := range slices.Compact(marks(s.dir, "plain")) {
		wasOld = append(wasOld, slices.Contains(marks(s.dir, "edited"), worker))
	}
	if !slices.Equal(wasOld, []bool{true, false, false, true, true, false, false, true}) {
		t.Errorf("whether each worker was the old build's: %v", wasOld)
	}
	s.run(2, quick("-bench=Plain", "-against=old.test", "-against-out=old.txt")...).has(`old.txt: it already holds results`)
	s.run(0, append(args, "-count=5", "-resume")...).wantNames(round)
	s.read("old.txt").wantNames(round, round, round, round, round)

	s.write("old.test", fmt.Sprintf("#!/bin/sh\nexec '%s' \"$@\" -set-up=fatal\n", s.binary))
	out = s.run(1, quick("-bench=SetUp", "-against=old.test", "-against-out=failed.txt")...)
	out.wantNames([]string{"SetUp/dev=host/x=1"})
	out.has(`^# against: BenchmarkSetUp failed: .*planted`)
	s.read("failed.txt").has(`^--- FAIL: BenchmarkSetUp: `)
}

func TestRebuiltBinaryEndsTheRun(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("old.test", fmt.Sprintf("#!/bin/sh\ncp \"$0\" next && mv next \"$0\"\nexec '%s' \"$@\"\n", s.binary))
	s.run(2, quick("-bench=Plain", "-against=old.test", "-against-out=old.txt", "-count=2")...).has(`old.test was rebuilt or removed during the run`)
	s.read("old.txt").wantNames(plainNames("host"))
}

func TestOneProcess(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	j := s.start(s.command("-run=FixtureSweeps/right", "-bench=Plain|Fault", "-benchtime=1x", "-device=host", "-count=2",
		"-isolate=false", "-axis=fault=print,panic", "-trace=trace.out"))
	out := j.wait(1)
	round := slices.Concat(faultNames("host", "print", 1, 2, 3), faultNames("host", "panic", 1, 3), plainNames("host"))
	out.wantNames(round, round)
	out.has(`^# \| host: key: value$`, `^--- FAIL: \S+/fault=panic/at=2: panic: planted`)
	own := []string{strconv.Itoa(j.cmd.Process.Pid)}
	if got := slices.Compact(slices.Concat(marks(s.dir, "struck"), marks(s.dir, "plain"))); !slices.Equal(got, own) {
		t.Errorf("points ran in the processes %v, want %v", got, own)
	}
	s.read("trace.out").has(`\Ago \S+ trace`)
}

func TestProfiles(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.run(0, quick("-bench=Plain", "-count=3", "-profile=prof", "-out=out.txt", "-cpuprofile=cpu.out", "-memprofile=mem.out", "-memprofilerate=1")...)
	s.read("out.txt").has(`^# kernel: .*flip`)
	s.read("prof/trace.json").has(regexp.QuoteMeta(plainNames("host")[5]))
	if _, err := profile.ParseData([]byte(s.read("cpu.out").string)); err != nil {
		t.Error(err)
	}
	// Each point allocates its reference once a round, so the count shows whose
	// profiles were kept.
	merged, err := profile.ParseData([]byte(s.read("mem.out").string))
	if err != nil {
		t.Fatal(err)
	}
	var references int64
	for _, sample := range merged.Sample {
		if strings.HasSuffix(sample.Location[0].Line[0].Function.Name, ".flipped") {
			references += sample.Value[0]
		}
	}
	if references != 3*6 {
		t.Errorf("the profile holds %d references, want those of 3 rounds of 6 points", references)
	}
}

// Slurm's part is only to start the script with these variables set.
func TestSlurmJobResumesItsShard(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	script, err := filepath.Abs("../../scripts/slurm.sh")
	if _, missing := os.Stat(script); err != nil || missing != nil {
		t.Skip("this binary is away from its sources")
	}
	args := slices.Concat([]string{"job", "12", s.path("a b"), s.binary}, quick("-bench=Plain"))
	s.binary, s.env = script, []string{"SLURM_ARRAY_TASK_ID=2", "SLURM_JOB_GPUS=0"}
	second := plainNames("host")[1:2]
	s.run(0, args...).wantNames(second)
	s.run(0, append(args, "-count=2")...).wantNames(second)
	s.read("a b/shard-02.txt").wantNames(second, second)
}

func TestBenchmarkThatCannotTakeAValueIsLeftOut(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	out := s.run(0, quick("-bench=Wide|Words", "-axis=x=2")...)
	out.wantNames([]string{"Wide/dev=host/x=2/y=1"})
	out.has(`^# note: BenchmarkWords: left out: -axis x: bad value x=2: want a word$`)

	out = s.run(0, quick("-bench=Wide|Words", "-axis=x=two,2")...)
	out.wantNames([]string{"Wide/dev=host/x=2/y=1", "Words/dev=host/x=two"})
	out.has(`^# note: BenchmarkWide: runs without a value: -axis x: bad value "two"`)

	s.run(2, quick("-bench=Wide|Words", "-axis=x=2,0")...).has(`BenchmarkWide: .*x=0: it must be 1 or more\n#   BenchmarkWords: .*x=0: want a word`)
}

func TestOnlyThePointsThatWhereKeepsCount(t *testing.T) {
	t.Parallel()
	newSandbox(t).run(0, quick("-bench=Sparse")...).hasTimes(4, `^BenchmarkSparse/`)
}

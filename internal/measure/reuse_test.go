package measure

import (
	"bytes"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/workload"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

// A copier should copy in to out, by calling work. It may use its memory as it likes.
type copier func(work func(dst, src []byte), in, out, memory []byte)

// keyedInVariable stores its last input and answer where only loading it again clears them.
func keyedInVariable() copier {
	var key, answer []byte
	return func(work func(dst, src []byte), in, out, _ []byte) {
		if !bytes.Equal(in, key) {
			key, answer = slices.Clone(in), make([]byte, len(in))
			work(answer, in)
		}
		copy(out, answer)
	}
}

func keyedInMemory() copier {
	return func(work func(dst, src []byte), in, out, memory []byte) {
		if !bytes.Equal(in, memory) {
			work(memory, in)
		}
		copy(out, memory)
	}
}

// replaysAfter works for so many launches, and then writes the last answer again.
func replaysAfter(launches int) func() copier {
	return func() copier {
		var answer []byte
		left := launches
		return func(work func(dst, src []byte), in, out, _ []byte) {
			if left > 0 {
				left, answer = left-1, make([]byte, len(in))
				work(answer, in)
			}
			copy(out, answer)
		}
	}
}

type copierTest struct {
	load       func() copier
	memory     workload.Role // Output for scratch space, or State
	fixedInput bool          // the input is not from Random, so the kernel is given no other
	want       string
}

// measureCopier measures a kernel that takes 5 µs, and as long as workTime says for its work.
func measureCopier(t *testing.T, test copierTest, gpu bool, workTime func() time.Duration) (*Meter, error) {
	t.Helper()
	m, d := newScriptedMeter(t, nil, Options{})
	m.Info.GPU = gpu
	d.load = func() device.HostFunc {
		kernel := test.load()
		return hostFunc(func(args [][]byte) {
			d.spend(5 * microsecond)
			kernel(func(dst, src []byte) { d.spend(workTime()); copy(dst, src) }, args[0], args[1], args[2])
		})
	}
	const n = 1024
	data := workload.Data{Bytes: make([]byte, 4*n)}
	rand.NewChaCha8([32]byte{}).Read(data.Bytes) //nolint:errcheck // it never fails
	in := &workload.Array{Name: "in", Element: dtype.Uint32, Len: n, Role: workload.Input, Initial: data}
	out := &workload.Array{Name: "out", Element: dtype.Uint32, Len: n, Role: workload.Output, Want: data}
	memory := &workload.Array{Name: "memory", Element: dtype.Uint32, Len: n, Role: test.memory}
	if test.memory == workload.State {
		memory.Initial.Bytes = make([]byte, 4*n)
	}
	c, err := workload.Env{Device: m.Info}.Resolve(workload.Case{Steps: []workload.Step{goLaunch(nil, in, out, memory)}})
	if err != nil {
		t.Fatal(err)
	}
	c.Arrays[0].Initial.Random = !test.fixedInput
	c.Steps[0].Source = device.Source{Language: device.OpenCLC, Kernel: "k", Text: "loaded by the script"}
	_, err = m.Measure(c, "")
	return m, err
}

func TestAKernelThatReusesItsWorkFails(t *testing.T) {
	const scratch, reuses = workload.Output, "reuses the work of earlier launches: .*"
	skips := func() copier {
		return func(work func(dst, src []byte), in, out, _ []byte) {
			if !bytes.Equal(in, out) {
				work(out, in)
			}
		}
	}
	for name, test := range map[string]copierTest{
		"skips when the answer is there": {skips, scratch, false, reuses + "cleared"},
		"caches in scratch space":        {keyedInMemory, scratch, false, reuses + "cleared"},
		"caches in a state":              {keyedInMemory, workload.State, false, reuses + "cleared"},
		"caches in a variable":           {keyedInVariable, scratch, false, reuses + "has not seen"},
		"caches a fixed input":           {keyedInVariable, scratch, true, reuses + "just been loaded"},
		"replays a later answer":         {replaysAfter(3), scratch, false, "replays an earlier answer"},
		"replays its first answer":       {replaysAfter(1), scratch, false, "differ.* may be replaying"},
	} {
		for _, gpu := range []bool{false, true} {
			m, err := measureCopier(t, test, gpu, func() time.Duration { return 2 * time.Millisecond })
			if err == nil || !regexp.MustCompile(test.want).MatchString(err.Error()) {
				t.Errorf("%s, on a GPU: %t: got %v, want %q", name, gpu, err, test.want)
			}
			if want := name != "replays its first answer"; m.Corrupted != want {
				t.Errorf("%s: the process is to be replaced: %t", name, m.Corrupted)
			}
		}
	}
}

func TestSlowFirstLaunchesAndNoiseAreNotReuse(t *testing.T) {
	honest := copierTest{memory: workload.Output, load: func() copier {
		return func(work func(dst, src []byte), in, out, _ []byte) { work(out, in) }
	}}
	random := rand.New(rand.NewPCG(1, 2))
	for run := range 30 {
		launches := 0
		_, err := measureCopier(t, honest, run%2 == 0, func() time.Duration {
			launches++
			if launches <= 2 || random.IntN(3) == 0 { // a third of the launches are interrupted
				return 20 * time.Millisecond
			}
			return time.Millisecond
		})
		if err != nil {
			t.Errorf("run %d: %v", run, err)
		}
	}
}

// On a CPU with several caches, an op must fetch each line that another core has written.
func TestOutputsInAnotherCoresCacheAreNotReuse(t *testing.T) {
	m, d := newScriptedMeter(t, nil, Options{})
	elsewhere := false
	d.onCommand = func(command device.Command) {
		var written device.Region
		switch c := command.(type) {
		case device.Fill:
			written = c.Dst
		case device.Copy:
			written = c.Dst
		}
		elsewhere = elsewhere || len(m.arena.allocations) > 0 && written.Buffer == m.arena.allocations[0].buffer
	}
	out := &workload.Array{Name: "out", Element: dtype.Uint8, Len: 4, Role: workload.Output, Want: workload.Data{Bytes: []byte{1, 2, 3, 4}}}
	c, err := workload.Env{Device: m.Info}.Resolve(workload.Case{Steps: []workload.Step{goLaunch(func(args [][]byte) {
		d.spend(map[bool]time.Duration{false: 50 * microsecond, true: 200 * microsecond}[elsewhere])
		elsewhere = false
		copy(args[0], out.Want.Bytes)
	}, out)}})
	if err != nil {
		t.Fatal(err)
	}
	if sample, err := m.Measure(c, ""); err != nil || timeOf(sample) != 50*microsecond {
		t.Errorf("got %v, %v", timeOf(sample), err)
	}
}

func TestARareFaultIsCaughtInTheFirstRoundOnACPU(t *testing.T) {
	for firstRound, caught := range map[bool]bool{true: true, false: false} {
		m, d := newScriptedMeter(t, nil, Options{})
		m.LongChecks = firstRound
		launches := 0
		out := &workload.Array{Name: "out", Element: dtype.Uint8, Len: 1, Role: workload.Output, Want: workload.Data{Bytes: []byte{7}}}
		c, err := workload.Env{Device: m.Info}.Resolve(workload.Case{Steps: []workload.Step{goLaunch(func(args [][]byte) {
			d.spend(time.Millisecond)
			launches++
			args[0][0] = map[bool]byte{false: 7, true: 8}[launches%60 == 0]
		}, out)}})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := m.Measure(c, ""); (err != nil) != caught {
			t.Errorf("in the first round: %t: got %v after %d launches", firstRound, err, launches)
		}
	}
}

package runner

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/backends"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/worker"
)

// script stands in for a worker, for what no real one does on demand.
func script(t *testing.T, body string) *worker.Binary {
	t.Helper()
	path := filepath.Join(t.TempDir(), "worker")
	if err := os.WriteFile(path, []byte("#!/bin/sh\nsay() { printf '\\036kernmeter%s\\n' \"$1\" >&4; }\n"+body), 0o700); err != nil {
		t.Fatal(err)
	}
	binary, err := worker.NewBinary(path, nil)
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

func TestWorkerOfAnotherVersion(t *testing.T) {
	a := attendant{handle: func(worker.Event) {}}
	err := a.attend(t.Context(), script(t, `say '{"Kind":"hello","Build":{"Protocol":999}}'; exec sleep 600`), worker.Job{})
	if err == nil || !strings.Contains(err.Error(), "protocol 999") {
		t.Errorf("got %v, want a refusal of protocol 999", err)
	}
}

func TestRuntimeThatCrashesItsProbe(t *testing.T) {
	answer, err := probeApart(t.Context(), script(t, `echo bad driver; kill -SEGV $$`), backends.Runtime{API: device.OpenCL})
	if err != nil || !strings.Contains(answer.broken, "SIGSEGV") || !strings.Contains(answer.broken, "bad driver") {
		t.Errorf("got %+v, %v; want a broken runtime, with the signal and its last words", answer, err)
	}
}

// faults records failures outside any point.
type faults struct {
	trial
	causes []string
}

func (f *faults) faulted(name, cause string) { f.causes = append(f.causes, name+": "+cause) }

func TestCrashWhileClosing(t *testing.T) {
	var seen faults
	c := crew{
		launcher: script(t, `say '{"Kind":"started","Share":{"Sweep":{"Benchmark":"B"},"Indexes":[0]},"Names":["p"]}'
			say '{"Kind":"measured"}'; say '{"Kind":"closing"}'; kill -ABRT $$`),
		job:      worker.Job{Flags: map[string]string{}, Devices: []backends.Ref{{Info: device.Info{ID: "card0"}}}},
		observer: &seen,
		watchdog: commandLine.watchdog,
	}
	if err := c.run(t.Context(), []*point{{name: "p", sweep: &sweep{id: worker.SweepID{Benchmark: "B"}}}}); err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(seen.causes, "\n"); !seen.passed || !strings.HasPrefix(got, "B/dev=card0: after its last point, the worker was killed by SIGABRT") {
		t.Errorf("measured: %v; faults: %s", seen.passed, got)
	}
}

func TestDeviceThatCannotBeOpened(t *testing.T) {
	// A real worker, and a real back end, for a card that no machine has.
	c := crew{
		launcher:    running.Load().self,
		job:         worker.Job{Task: worker.Measure, Flags: workerFlags(), Devices: []backends.Ref{{Runtime: backends.Runtime{API: device.CUDA}, Index: 999}}},
		watchdog:    commandLine.watchdog,
		patternFlag: "test.bench",
		observer:    &trial{},
	}
	t.Setenv("KERNMETER_FIXTURE", t.TempDir())
	err := c.run(t.Context(), []*point{{sweep: &sweep{id: worker.SweepID{Benchmark: "BenchmarkWide"}}}})
	if _, givenUp := errors.AsType[deviceError](err); !givenUp || !strings.HasPrefix(err.Error(), "cannot open it: ") {
		t.Errorf("got %v, want the device given up", err)
	}
}

func TestTimerMustNotChangeBetweenRounds(t *testing.T) {
	card := device.Info{Name: "card", Timer: device.TimerCUPTI}
	l := lane{side: &side{}, config: record.NewConfig("", card), configKnown: true}
	card.Timer = device.TimerEvents
	if err := l.opened(card); err == nil || !strings.Contains(err.Error(), `its timer is "events", but was "cupti"`) {
		t.Errorf("got %v, want the device refused", err)
	}
}

package runner

import (
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/backends"
	"github.com/kernmeter/kernmeter/internal/worker"
)

func TestRuntimeThatCrashesItsProbe(t *testing.T) {
	crashing, err := worker.NewExecutable("/bin/sh", []string{"-c", "echo bad driver; kill -SEGV $$"})
	if err != nil {
		t.Fatal(err)
	}
	answer, err := probeInWorker(t.Context(), crashing, worker.Job{Task: worker.Probe, Runtime: backends.Runtime{API: device.OpenCL}})
	if err != nil || answer.Kind != worker.Refused || !strings.Contains(answer.Text, "SIGSEGV") || !strings.Contains(answer.Text, "bad driver") {
		t.Errorf("got %+v, %v; want a broken runtime, with the signal and its last words", answer, err)
	}
}

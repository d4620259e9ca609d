package worker

import (
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/backends"
)

// As a worker, this program prints when its own code began.
func TestMain(m *testing.M) {
	if Called() {
		fmt.Println(time.Now().UnixNano())
		os.Exit(Serve(func(*Server) int { return 0 }))
	}
	m.Run()
}

var onHost = backends.Ref{Runtime: backends.Runtime{API: device.Host}}

func testExecutable(t *testing.T) *Executable {
	t.Helper()
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	b, err := NewExecutable(path, nil)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// runJob returns the worker that did a job, and when its own code began.
func runJob(t *testing.T, b *Executable, job Job) (*Process, time.Time) {
	t.Helper()
	job.Devices = []backends.Ref{onHost}
	w := Watchdog{Handle: func(Event) error { return nil }}
	ending, err := w.Run(t.Context(), b, job)
	began, _ := strconv.ParseInt(ending.LastLine, 10, 64)
	if err != nil || !ending.Finished || began == 0 {
		t.Fatalf("the worker ended with %+v, %v", ending, err)
	}
	return w.process, time.Unix(0, began)
}

func TestAWorkerStandsByWithoutRunningTheUsersCode(t *testing.T) {
	b := testExecutable(t)
	runJob(t, b, Job{Task: Answer, Standby: true})
	waiting := b.standby[onHost.Runtime]
	if planner, _ := runJob(t, b, Job{Task: Plan}); planner == waiting {
		t.Error("a worker that has loaded a driver was given a plan")
	}
	due := time.Now()
	process, began := runJob(t, b, Job{Task: Answer})
	if process != waiting || len(b.standby) > 0 {
		t.Errorf("the job went to the waiting worker: %t; %d are left waiting", process == waiting, len(b.standby))
	}
	if began.Before(due) {
		t.Errorf("its own code began %v before it had a job", due.Sub(began))
	}
}

func TestAWorkerOnStandbyEndsWithItsSupervisor(t *testing.T) {
	b := testExecutable(t)
	b.startStandby(Job{Task: Probe, Runtime: onHost.Runtime})
	waiting := b.standby[onHost.Runtime]
	close(waiting.messages)
	for event := range waiting.events {
		t.Errorf("it went on to report %+v", event)
	}
}

func TestAWorkerFromAnotherEnvironmentGetsNoJob(t *testing.T) {
	b := testExecutable(t)
	runJob(t, b, Job{Task: Answer, Standby: true})
	waiting := b.standby[onHost.Runtime]
	t.Setenv("CUDA_VISIBLE_DEVICES", "none")
	if process, _ := runJob(t, b, Job{Task: Answer}); process == waiting {
		t.Error("the job went to a worker that has loaded its driver under other settings")
	}
}

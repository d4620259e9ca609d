package gotest_test

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"testing"

	"github.com/kernmeter/kernmeter/harness"
	"github.com/kernmeter/kernmeter/internal/gotest"
	"github.com/kernmeter/kernmeter/internal/worker"
)

// costEnv has the supervisor say what it cost, apart from its workers.
const costEnv = "KERNMETER_FIXTURE_COST"

func TestMain(m *testing.M) {
	if os.Getenv(fixtureEnv) == "" { // these tests spend half their time waiting for kernels that sleep
		if err := flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0))); err != nil {
			panic(err)
		}
	}
	if os.Getenv(costEnv) == "" || worker.Called() {
		harness.Main(m)
	}
	status := gotest.Main(m)
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	fmt.Printf("# cost: cpu-ns %d\n# cost: held-B %d\n# cost: allocated-B %d\n",
		usage.Utime.Nano()+usage.Stime.Nano(), memory.Sys, memory.TotalAlloc)
	os.Exit(status)
}

// BenchmarkSupervisor shows that a point costs no more in a larger sweep.
func BenchmarkSupervisor(b *testing.B) {
	for _, points := range []int{1000, 10_000} {
		b.Run(fmt.Sprint("points=", points), func(b *testing.B) {
			s := newSandbox(b)
			s.env = []string{costEnv + "=1"}
			var out text
			for b.Loop() {
				out = s.run(0, quick("-bench=Wide", "-axis=x="+countTo(points/100), "-axis=y="+countTo(100), "-out=out.txt")...)
				if err := os.Remove(s.path("out.txt")); err != nil {
					b.Fatal(err)
				}
			}
			out.hasTimes(points, `^BenchmarkWide`)
			for _, unit := range []string{"cpu-ns", "held-B", "allocated-B"} {
				cost, err := strconv.ParseFloat(out.find(`^# cost: ` + unit + ` (\d+)`)[0], 64)
				if err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(cost/float64(points), unit+"/point")
			}
		})
	}
}

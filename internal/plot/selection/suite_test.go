package selection_test

// This file writes what the harness would print on made-up machines.

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// A model is the model of one device.
type model struct {
	ID, Model string
	Bandwidth float64 // bytes a ns
	Launch    float64 // ns
	// Bus is the bytes a ns of a transfer; the host has none.
	Bus float64
	// Sizes is how many are swept, from 2^10 by fours.
	Sizes int
	GPU   bool
}

// Two machines, each with a host of its own.
var (
	gpuMachine = []model{
		{ID: "host", Model: "Big CPU, 16 cores", Bandwidth: 90, Launch: 300, Sizes: 8},
		{ID: "cuda0", Model: "Model GPU", Bandwidth: 3000, Launch: 900, Bus: 200, Sizes: 10, GPU: true},
		{ID: "opencl-nvidia0", Model: "Model GPU", Bandwidth: 2900, Launch: 4000, Bus: 24, Sizes: 10, GPU: true},
	}
	cpuMachine = []model{
		{ID: "host", Model: "Small CPU, 2 cores", Bandwidth: 40, Launch: 200, Sizes: 6},
		{ID: "opencl-pocl0", Model: "Small CPU by PoCL", Bandwidth: 35, Launch: 9000, Bus: 12, Sizes: 6},
		{ID: "opencl-intel0", Model: "Small CPU by Intel", Bandwidth: 38, Launch: 3000, Bus: 14, Sizes: 6},
	}
)

// A simulation describes a run of the whole suite.
type simulation struct {
	Devices      []model
	Rounds       int
	Date, Commit string
	Seed         uint64
	// Slowdown multiplies every time, by 1 + Slowdown.
	Slowdown float64
}

type writer struct {
	strings.Builder
	model
	random *rand.Rand
	factor float64
}

// Text returns the run's benchmark output.
func (r simulation) Text() string {
	w := &writer{random: rand.New(rand.NewPCG(r.Seed, 1)), factor: 1 + r.Slowdown}
	fmt.Fprintf(w, "# kernmeter-format: 1\n# date: %s\n# commit: %s\n# cpu: %s\n", r.Date, r.Commit, r.Devices[0].Model)
	w.WriteString("# tune: Halve kernel,block\n# tune: Pipe mode,block\n# tune: Matmul tile\n")
	for range r.Rounds {
		for _, w.model = range r.Devices {
			peak := ""
			if w.GPU {
				peak = "3352 GB/s"
				fmt.Fprintf(w, "# peak-fp32: %s 66908160000000\n", w.ID)
			}
			fmt.Fprintf(w, "goos: linux\ngoarch: amd64\npkg: example.com/bench\ndevice: %s\ntimer: model\ncache-size: 50 MiB\npeak-bandwidth: %s\n", w.Model, peak)
			w.halve("hot", 1.4)
			w.halve("cold", 1)
			w.pipes()
			w.rest()
		}
	}
	return w.String()
}

// result starts a line with 0.5% of noise on ns, and returns the time that it wrote.
func (w *writer) result(benchmark, axes string, ns, bytes float64) float64 {
	ns *= w.factor * (1 + 0.005*w.random.NormFloat64())
	fmt.Fprintf(w, "Benchmark%s/dev=%s/%s\t100\t%.1f ns/op", benchmark, w.ID, axes, ns)
	if bytes > 0 {
		fmt.Fprintf(w, "\t%.2f MB/s", 1000*bytes/ns)
	}
	if w.GPU && strings.Contains(axes, "cache=cold") {
		fmt.Fprintf(w, "\t%.3g %%peak", 100*bytes/ns/3352)
	}
	return ns
}

func (w *writer) line(benchmark, axes string, ns, bytes float64) {
	w.result(benchmark, axes, ns, bytes)
	w.WriteString("\n")
}

func (w *writer) halve(cache string, speedUp float64) {
	for size := range w.Sizes {
		n := 1024 << (2 * size)
		bytes, bandwidth := 8*float64(n), w.Bandwidth
		if bytes < 50<<20 {
			bandwidth *= speedUp
		}
		w.line("Copy", fmt.Sprintf("cache=%s/n=%d", cache, n), 1.5*w.Launch+bytes/bandwidth, bytes)
		for k, kernel := range []string{"shared", "direct", "tuned"} {
			for b, loss := range []float64{6, 2.5, 0.8, 0, 0.1, 0.3} {
				cost := []float64{1.3 + loss, 1.2 + loss, 1 + loss/8}[k]
				w.line("Halve", fmt.Sprintf("kernel=%s/cache=%s/n=%d/block=%d", kernel, cache, n, 32<<b), 1.2*w.Launch+cost*bytes/bandwidth, bytes)
			}
		}
	}
}

func (w *writer) pipes() {
	for m, mode := range []string{"item", "group"} {
		for _, packet := range []int{4, 64} {
			for _, n := range []int{1 << 10, 1 << 16, 1 << 22} {
				for _, block := range []int{64, 256} {
					bytes := float64(n * packet)
					ns := 2*w.Launch + (2.5*bytes+float64(n)*[]float64{150, 200 / float64(block)}[m])/w.Bandwidth
					ns = w.result("Pipe", fmt.Sprintf("impl=ring/mode=%s/packet=%d/n=%d/block=%d", mode, packet, n, block), ns, bytes)
					fmt.Fprintf(w, "\t%.0f packets/s\t%.1f write-ns/op\t%.1f read-ns/op\n", 1e9*float64(n)/ns, 0.55*ns, 0.45*ns)
				}
			}
		}
	}
}

func (w *writer) rest() {
	for k, kernel := range []string{"empty", "hello"} {
		ns := w.result("Launch", "kernel="+kernel, w.Launch*float64(1+20*k), 0)
		fmt.Fprintf(w, "\t%.1f host-ns/op\n", 2000+ns)
	}
	for size := range w.Sizes {
		n := 1024 << (2 * size)
		bytes := 4 * float64(n)
		if w.Bus == 0 {
			w.line("RoundTrip", fmt.Sprint("mem=pageable/n=", n), w.Launch+2*bytes/w.Bandwidth, bytes)
			continue
		}
		for m, mem := range []string{"pageable", "pinned"} {
			trip := 3*w.Launch + bytes/w.Bus*float64(3-2*m)
			w.line("Transfer", fmt.Sprintf("dir=upload/mem=%s/n=%d", mem, n), trip, bytes)
			w.line("Transfer", fmt.Sprintf("dir=download/mem=%s/n=%d", mem, n), 1.1*trip, bytes)
			w.line("RoundTrip", fmt.Sprintf("mem=%s/n=%d", mem, n), 2*trip, bytes)
		}
	}
	if !w.GPU {
		return
	}
	for _, n := range []float64{256, 1024, 4096} {
		for _, tile := range []float64{16, 32} {
			operations := 2 * n * n * n
			ns := w.result("Matmul", fmt.Sprintf("cache=cold/n=%g/tile=%g", n, tile), 9*w.Launch+operations/(250*tile), 12*n*n)
			fmt.Fprintf(w, "\t%.0f FLOP/s\n", 1e9*operations/ns)
		}
	}
}

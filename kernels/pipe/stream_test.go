package pipe

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kernmeter/kernmeter/harness"
)

// On a busy CPU each lap of the queue may wait for the scheduler, so these have few.
func TestStreamDeliversInOrder(t *testing.T) {
	streams := []Stream{
		{Packets: 2 * MinCapacity, Capacity: MinCapacity, Block: 1},
		{Packets: 1003, Capacity: 256, Block: 7},
		{Packets: 1<<18 + 2, Capacity: 1 << 16, Block: 96},
		{Packets: 70_001, Capacity: 1 << 14, Block: 1024},
	}
	shape := harness.Axis("shape", 1, 2, 3, 4)
	harness.Sweep(t, shape).WithoutCacheAxis().Run(func(p harness.Point) harness.Case {
		s := streams[shape.At(p)-1]
		if !p.Device().GPU {
			s.Block = 1
		}
		return s.Case(p)
	})
}

// The faults that are planted. So that one program serves them all, a kernel gets its fault's
// number in the last bits of its patience.
var faults = []string{"none", "lost", "doubled", "reordered", "no-consumer", "no-producer"}

const plantedEnv = "KERNMETER_TEST_PLANTED"

// plantedSources returns the kernels with the faults, at the batches numbered 5 and 6.
func plantedSources() harness.Files {
	plant := strings.NewReplacer(
		"first = mine * batch", `first = batch * (
			patience % 8 == 1 && end == CONSUMER && mine == 5 ? 6 :
			patience % 8 == 2 && end == PRODUCER && mine == 5 ? 4 :
			patience % 8 == 3 && end == PRODUCER && (mine == 5 || mine == 6) ? 11 - mine : mine)`,
		") % 2;", ") % 2 ^ (patience % 8 == 5);")
	files := harness.Files{}
	for _, name := range []string{"packet.h", "stream.h", "stream.cu", "stream.cl"} {
		text, err := streamSources.ReadFile(name)
		if err != nil {
			panic(err)
		}
		files[name] = plant.Replace(string(text))
	}
	return files
}

// plantedOnHost is streamOnHost with a fault.
func plantedOnHost(fault string) any {
	var ended atomic.Int32
	return func(b harness.Blocks, stalled, control, ring, out, times []uint32, count, batch, slots, patience uint32) {
		if fault == "no-producer" {
			control[arrivedWord]++
		}
		fourth, fifth, sixth := out[4*batch:5*batch], out[5*batch:6*batch], out[6*batch:7*batch]
		streamOnHost(b, stalled, control, ring, out, times, count, batch, slots, patience)
		if ended.Add(1)%2 != 0 {
			return // the other end is still at work
		}
		switch fault {
		case "lost":
			clear(fifth)
		case "doubled":
			copy(fifth, fourth)
		case "reordered":
			saved := slices.Clone(fifth)
			copy(fifth, sixth)
			copy(sixth, saved)
		}
	}
}

func TestPlantedStream(t *testing.T) {
	if os.Getenv(plantedEnv) == "" {
		t.Skip("it is meant to fail, and is for TestStreamFaultsAreCaught to run")
	}
	fault := harness.Axis("fault", faults...)
	harness.Sweep(t, fault).WithoutCacheAxis().Run(func(p harness.Point) harness.Case {
		plan := Stream{Packets: 256, Capacity: 64, Block: 1}.plan(p) // in batches of 16
		if strings.HasPrefix(fault.At(p), "no-") {
			plan.blocks, plan.patience = 1, 1024
		}
		plan.patience += uint32(slices.Index(faults, fault.At(p)))
		return plan.launch(plantedSources()).Host(plantedOnHost(fault.At(p)))
	})
}

func TestStreamFaultsAreCaught(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^TestPlantedStream$")
	cmd.Env = append(os.Environ(), plantedEnv+"=1")
	output, _ := cmd.CombinedOutput() // it fails
	if strings.Contains(string(output), "--- SKIP: TestPlantedStream") {
		t.Skipf("no device runs both ends at once:\n%s", output)
	}
	failures := func(fault, cause string) int {
		return len(regexp.MustCompile(`fault=`+fault+`: .*`+cause).FindAll(output, -1))
	}
	devices := failures("lost", "")
	if devices == 0 || failures("none", "") > 0 {
		t.Fatalf("want a failure of each fault, and none without one:\n%s", output)
	}
	for fault, cause := range map[string]string{
		"lost":        `out\w*\[80\] = `,
		"doubled":     `out\w*\[80\] = .* 16 of 256 differ`,
		"reordered":   `out\w*\[80\] = .* 32 of 256 differ`,
		"no-consumer": "the consumer stalled",
		"no-producer": "the producer stalled",
	} {
		if got := failures(fault, cause); got != devices {
			t.Errorf("%s: %d of %d devices say %q:\n%s", fault, got, devices, cause, output)
		}
	}
}

func TestLatencyIsTheLastOpsMedianAcrossTheClocksOverflow(t *testing.T) {
	m := latencyMeter{nanosPerTick: 0.5}
	for _, times := range [][]uint32{{0, 1000}, {1<<32 - 10, 30, 100, 900, 7, 9}} {
		if err := m.read(times); err != nil {
			t.Fatal(err)
		}
	}
	if m.nanos != 20 {
		t.Errorf("the latency is %v ns, want 20", m.nanos)
	}
}

func TestOnlyRuntimesThatStartBothEndsTakeAStream(t *testing.T) {
	for d, want := range map[*harness.Device]bool{
		{ID: "opencl-nvidia0", GPU: true}: true, {ID: "opencl-pocl0"}: true,
		{ID: "opencl-intel0"}: false, {ID: "opencl-amd0", GPU: true}: false, {ID: "opencl-pocl1", GPU: true}: false,
	} {
		if runsGroupsAtOnce(*d) != want {
			t.Errorf("%s: want %t", d.ID, want)
		}
	}
}

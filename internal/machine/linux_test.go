//go:build linux

package machine

import (
	"fmt"
	"runtime"
	"testing"
	"testing/fstest"
)

func filesOf(texts map[string]string) fstest.MapFS {
	root := fstest.MapFS{}
	for name, text := range texts {
		root[name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	return root
}

func TestCPUModel(t *testing.T) {
	for cpuinfo, want := range map[string]string{
		"model\t: 1\nmodel name\t: Xeon: Gold\nmodel name\t: other": "Xeon: Gold",
		"model name\t: unknown":   "",
		"CPU implementer\t: 0x41": "",
	} {
		if got := cpuModelIn(filesOf(map[string]string{"proc/cpuinfo": cpuinfo})); got != want {
			t.Errorf("the model in %q is %q, want %q", cpuinfo, got, want)
		}
	}
}

func TestLastLevelCache(t *testing.T) {
	// Two complexes of two cores, with 32 and 96 MiB; core 4 has no L3, and 5 no tables.
	texts := map[string]string{}
	add := func(cpu, index, level int, kind, size, sharers string) {
		dir := fmt.Sprintf("sys/devices/system/cpu/cpu%d/cache/index%d/", cpu, index)
		texts[dir+"level"], texts[dir+"type"], texts[dir+"size"], texts[dir+"shared_cpu_list"] = fmt.Sprint(level), kind, size, sharers
	}
	for cpu := range 5 {
		add(cpu, 0, 1, "Instruction", "64K", fmt.Sprint(cpu))
		add(cpu, 1, 1, "Data", "32K", fmt.Sprint(cpu))
	}
	for cpu := range 2 {
		add(cpu, 2, 3, "Unified", "32768K", "0-1")
		add(cpu+2, 2, 3, "Unified", "98304K", "2-3")
	}
	for _, c := range []struct {
		cpus []int
		want int64
	}{
		{[]int{0}, 32 << 20},
		{[]int{0, 1}, 32 << 20},
		{[]int{3}, 96 << 20},
		{[]int{0, 1, 2, 3}, 128 << 20},
		{[]int{4}, 32 << 10},
		{[]int{0, 5}, 0},
	} {
		if got := lastLevelCacheIn(filesOf(texts), c.cpus); got != c.want {
			t.Errorf("cores %v have %d bytes, want %d", c.cpus, got, c.want)
		}
	}
}

func TestAllowedCPUs(t *testing.T) {
	if cpus := allowedCPUs(); len(cpus) != runtime.NumCPU() {
		t.Errorf("the process may use %v, but Go counts %d", cpus, runtime.NumCPU())
	}
}

func TestMemory(t *testing.T) {
	unlimited := memory{total: 100 << 10, available: 80 << 10}
	for name, c := range map[string]struct {
		files map[string]string
		want  memory
	}{
		"no cgroups": {map[string]string{}, unlimited},
		"v2 without a limit": {map[string]string{
			"proc/self/cgroup":           "0::/a",
			"sys/fs/cgroup/a/memory.max": "max",
		}, unlimited},
		"v2, with cached files counted as free": {map[string]string{
			"proc/self/cgroup":             "0::/",
			"sys/fs/cgroup/memory.max":     "5000",
			"sys/fs/cgroup/memory.current": "4000",
			"sys/fs/cgroup/memory.stat":    "anon 1000\nactive_file 1000\ninactive_file 2000",
		}, memory{5000, 4000}},
		"v2, with a fuller parent": {map[string]string{
			"proc/self/cgroup":                   "0::/a/b c",
			"sys/fs/cgroup/a/b c/memory.max":     "5000",
			"sys/fs/cgroup/a/b c/memory.current": "1000",
			"sys/fs/cgroup/a/memory.max":         "9000",
			"sys/fs/cgroup/a/memory.current":     "8500",
		}, memory{5000, 500}},
		"v1 in a container, past its limit": {map[string]string{
			"proc/self/cgroup":                           "5:cpu:/x\n4:memory:/docker/1\n0::/",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "3000",
			"sys/fs/cgroup/memory/memory.usage_in_bytes": "3200",
			"sys/fs/cgroup/memory/memory.stat":           "inactive_file 900\ntotal_inactive_file 100",
		}, memory{3000, 0}},
		"v1 without a limit": {map[string]string{
			"proc/self/cgroup":                           "4:memory:/",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "9223372036854771712",
		}, unlimited},
	} {
		c.files["proc/meminfo"] = "MemTotal:  100 kB\nMemFree:  10 kB\nMemAvailable:  80 kB"
		if got := readMemoryIn(filesOf(c.files)); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

package machine

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

var systemRoot = os.DirFS("/")

func cpuModel() string { return cpuModelIn(systemRoot) }

func cpuModelIn(root fs.FS) string {
	for line := range strings.Lines(readText(root, "proc/cpuinfo")) {
		key, value, _ := strings.Cut(line, ":")
		if strings.TrimSpace(key) != "model name" {
			continue
		}
		if model := strings.TrimSpace(value); model != "unknown" { // as gVisor names every CPU
			return model
		}
	}
	return ""
}

func lastLevelCache() int64 { return lastLevelCacheIn(systemRoot, allowedCPUs()) }

// allowedCPUs lists the logical cores that the process may run on.
func allowedCPUs() []int {
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(os.Getpid(), &set); err != nil {
		for cpu := range runtime.NumCPU() {
			set.Set(cpu)
		}
	}
	var cpus []int
	for cpu, count := 0, set.Count(); len(cpus) < count; cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// lastLevelCacheIn sums the outermost data caches of cpus, each cache once.
func lastLevelCacheIn(root fs.FS, cpus []int) int64 {
	var total int64
	counted := map[string]bool{} // by the list of cores that share it
	for _, cpu := range cpus {
		dir := outermostCache(root, cpu)
		if dir == "" {
			return 0 // a partial sum would pass for the whole
		}
		sharers := readText(root, path.Join(dir, "shared_cpu_list"))
		if counted[sharers] {
			continue
		}
		counted[sharers] = true
		kib, err := strconv.ParseInt(strings.TrimSuffix(readText(root, path.Join(dir, "size")), "K"), 10, 64)
		if err != nil {
			return 0
		}
		total += kib << 10
	}
	return total
}

// outermostCache returns the sysfs folder of a core's last data cache, if any.
func outermostCache(root fs.FS, cpu int) string {
	var outermost string
	var outermostLevel int64
	for index := 0; ; index++ {
		dir := fmt.Sprintf("sys/devices/system/cpu/cpu%d/cache/index%d", cpu, index)
		level, ok := readNumber(root, path.Join(dir, "level"))
		if !ok {
			return outermost
		}
		if level > outermostLevel && readText(root, path.Join(dir, "type")) != "Instruction" {
			outermost, outermostLevel = dir, level
		}
	}
}

// readText returns a file's trimmed content, which is empty if it cannot be read.
func readText(root fs.FS, name string) string {
	data, err := fs.ReadFile(root, name)
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(data))
}

func readNumber(root fs.FS, name string) (n int64, ok bool) {
	n, err := strconv.ParseInt(readText(root, name), 10, 64)
	return n, err == nil
}

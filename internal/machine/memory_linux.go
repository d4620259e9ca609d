package machine

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// cgroupFiles says where a version of cgroups keeps a group's memory figures.
type cgroupFiles struct {
	mount      string
	limit      string
	usage      string
	statPrefix string // of the keys in memory.stat that include the group's descendants
}

var (
	cgroupV1 = cgroupFiles{"sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"}
	cgroupV2 = cgroupFiles{"sys/fs/cgroup", "memory.max", "memory.current", ""}
)

func adviseHugePages(pages []byte) { _ = unix.Madvise(pages, unix.MADV_HUGEPAGE) }

func readMemory() memory { return readMemoryIn(systemRoot) }

func readMemoryIn(root fs.FS) memory {
	kib := readTable(root, "proc/meminfo")
	m := memory{total: kib["MemTotal"] << 10, available: kib["MemAvailable"] << 10}
	for line := range strings.Lines(readText(root, "proc/self/cgroup")) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3) // hierarchy, controllers, group
		switch {
		case len(fields) < 3:
		case fields[1] == "":
			m = cgroupV2.restrict(m, root, fields[2])
		case slices.Contains(strings.Split(fields[1], ","), "memory"):
			m = cgroupV1.restrict(m, root, fields[2])
		}
	}
	return m
}

// restrict holds m to the limits of a group and of all that contain it. In a
// container the group's own folder may be absent, with its files at the mount.
func (c cgroupFiles) restrict(m memory, root fs.FS, group string) memory {
	for group = path.Join("/", group); ; group = path.Dir(group) {
		dir := path.Join(c.mount, group)
		if limit, ok := readNumber(root, path.Join(dir, c.limit)); ok { // no limit is "max"
			usage, _ := readNumber(root, path.Join(dir, c.usage))
			// Cached files count as used, but the kernel gives them up on demand.
			stat := readTable(root, path.Join(dir, "memory.stat"))
			used := max(usage-stat[c.statPrefix+"active_file"]-stat[c.statPrefix+"inactive_file"], 0)
			m.total = min(m.total, limit)
			m.available = min(m.available, max(limit-used, 0))
		}
		if group == "/" {
			return m
		}
	}
}

// readTable reads a file whose lines each begin with a key and a number.
func readTable(root fs.FS, name string) map[string]int64 {
	table := map[string]int64{}
	for line := range strings.Lines(readText(root, name)) {
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		if n, err := strconv.ParseInt(fields[1], 10, 64); err == nil {
			table[strings.TrimSuffix(fields[0], ":")] = n
		}
	}
	return table
}

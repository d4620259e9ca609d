package machine

import (
	"encoding/binary"
	"fmt"

	"golang.org/x/sys/unix"
)

func cpuModel() string {
	model, err := unix.Sysctl("machdep.cpu.brand_string")
	if err != nil {
		return ""
	}
	return model
}

// lastLevelCache is the L3 of an Intel Mac. On Apple silicon it is the sum of
// the clusters' L2 caches: macOS does not report the system cache behind them.
func lastLevelCache() int64 {
	if l3 := sysctlNumber("hw.l3cachesize"); l3 > 0 {
		return l3
	}
	var total int64
	for level := range sysctlNumber("hw.nperflevels") {
		prefix := fmt.Sprintf("hw.perflevel%d.", level)
		clusters := sysctlNumber(prefix+"physicalcpu") / max(sysctlNumber(prefix+"cpusperl2"), 1)
		total += clusters * sysctlNumber(prefix+"l2cachesize")
	}
	return total
}

// adviseHugePages does nothing: macOS takes no such advice.
func adviseHugePages([]byte) {}

func readMemory() memory {
	total := sysctlNumber("hw.memsize")
	percentFree := sysctlNumber("kern.memorystatus_level")
	return memory{total: total, available: total / 100 * percentFree}
}

// sysctlNumber reads an integer of any width, or 0 where there is none.
func sysctlNumber(name string) int64 {
	raw, err := unix.SysctlRaw(name)
	if err != nil {
		return 0
	}
	var wide [8]byte
	copy(wide[:], raw)
	return int64(binary.LittleEndian.Uint64(wide[:]))
}

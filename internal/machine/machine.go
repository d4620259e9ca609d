// Package machine tells what the host gives this process: its cores, their
// cache, and memory. A figure that the system does not tell is zero.
package machine

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/klauspost/cpuid/v2"
)

// CPUName returns the processor's model, or failing that its architecture.
func CPUName() string {
	name := cmp.Or(cpuModel(), cpuid.CPU.BrandName, runtime.GOARCH+" CPU")
	return strings.Join(strings.Fields(name), " ")
}

// CPUVendor returns the processor's maker.
func CPUVendor() string {
	switch {
	case cpuid.CPU.VendorID != cpuid.VendorUnknown:
		return cpuid.CPU.VendorID.String()
	case runtime.GOOS == "darwin":
		return "Apple"
	default:
		return cmp.Or(cpuid.CPU.VendorString, "unknown vendor")
	}
}

// CPUFeatures lists the processor's instruction sets, which code compiled for it may use.
func CPUFeatures() []string { return cpuid.CPU.FeatureSet() }

// DeviceName names the processor as a device that runs on so many cores. Every
// back end uses it, because runtimes rename a CPU from release to release and
// results are compared only under the same name.
func DeviceName(cores int) string {
	if cores == 1 {
		return CPUName() + ", 1 core"
	}
	return fmt.Sprintf("%s, %d cores", CPUName(), cores)
}

// Cores returns how many threads can run at once: the logical cores that the
// process may use, held to a container's CPU quota and to GOMAXPROCS.
func Cores() int { return min(runtime.NumCPU(), runtime.GOMAXPROCS(0)) }

// LastLevelCache returns the bytes of last-level cache that the process's cores
// can use, summed over sockets and core complexes.
func LastLevelCache() int64 {
	if size := lastLevelCache(); size > 0 {
		return size
	}
	// Sandboxes hide the system's tables, but the processor still describes one cache.
	return int64(max(cpuid.CPU.Cache.L3, 0))
}

// TotalMemory returns the bytes of memory that the process could ever have:
// the machine's, or its container's limit.
func TotalMemory() int64 { return readMemory().total }

// AvailableMemory returns how many more bytes the process can fill now without
// swapping or passing its container's limit.
func AvailableMemory() int64 { return readMemory().available }

type memory struct{ total, available int64 }

// HugePage is the usual size of a huge page, in bytes.
const HugePage = 2 << 20

// AdviseHugePages asks for huge pages behind memory that starts on a page and
// is not yet touched. They spare kernels most TLB misses, and make the first
// touch several times quicker. A system may ignore the advice.
func AdviseHugePages(pages []byte) { adviseHugePages(pages) }

// CacheDir returns the folder where set-up puts runtimes and tools, which may
// not exist. It is empty if the user has no cache folder.
func CacheDir() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "kernmeter")
}

// FileStamp returns a line that changes when a file is replaced.
func FileStamp(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return path + "\n"
	}
	return fmt.Sprintln(path, info.Size(), info.ModTime().UnixNano())
}

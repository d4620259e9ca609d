package machine

import (
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestThisMachine(t *testing.T) {
	if total, available := TotalMemory(), AvailableMemory(); available <= 0 || available > total {
		t.Errorf("%d bytes of %d are available", available, total)
	}
	if one, two := DeviceName(1), DeviceName(2); CPUName() == "" || one != CPUName()+", 1 core" || two != CPUName()+", 2 cores" {
		t.Errorf("the CPU is named %q and %q", one, two)
	}
}

func TestCoresFollowGOMAXPROCS(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	if got := Cores(); got != 1 {
		t.Errorf("Cores() = %d with GOMAXPROCS=1", got)
	}
	runtime.GOMAXPROCS(runtime.NumCPU() + 1)
	if got := Cores(); got != runtime.NumCPU() {
		t.Errorf("Cores() = %d on a machine with %d", got, runtime.NumCPU())
	}
}

func TestCacheDir(t *testing.T) {
	home := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", "")
	t.Setenv("HOME", home)
	if dir := CacheDir(); !strings.HasPrefix(dir, home) || filepath.Base(dir) != "kernmeter" {
		t.Errorf("CacheDir() = %q with the home %q", dir, home)
	}
	t.Setenv("HOME", "")
	if dir := CacheDir(); dir != "" {
		t.Errorf("CacheDir() = %q without a home", dir)
	}
}

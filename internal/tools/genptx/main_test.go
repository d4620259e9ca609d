package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kernmeter/kernmeter/internal/device/cuda/toolkit"
	"github.com/kernmeter/kernmeter/internal/device/devicetest"
)

// TestEveryKernel compiles each built-in .cu, and holds any .ptx beside it to the result.
func TestEveryKernel(t *testing.T) {
	if os.Getenv(toolkit.NVRTCVariable) == "" {
		devicetest.Absent(t, "nvrtc", "no pinned NVRTC: run the tests under scripts/with.sh nvrtc")
	}
	var shipped int
	err := filepath.WalkDir("../../..", func(file string, entry fs.DirEntry, err error) error {
		// The examples need their sweeps' macros, the peers need nvcc, and test data has faults planted in it.
		if err == nil && entry.IsDir() && slices.Contains([]string{"examples", "peers", "testdata", ".git"}, entry.Name()) {
			return fs.SkipDir
		}
		if err != nil || filepath.Ext(file) != ".cu" {
			return err
		}
		have, err := os.ReadFile(ptxPath(file))
		if os.IsNotExist(err) {
			if _, err := compile(file, "-arch=sm_90"); err != nil {
				t.Error(err)
			}
			return nil
		}
		shipped++
		if want, err := compile(file); err != nil || string(have) != want {
			t.Errorf("%s is not what its source compiles to (%v); run `make ptx`", ptxPath(file), err)
		}
		return err
	})
	if err != nil || shipped == 0 {
		t.Errorf("found %d PTX files: %v", shipped, err)
	}
}

// Package profiler reads hardware counters through CUPTI's range profiler, which came
// with CUDA 12.6.
//
// CUPTI has two halves. The host half ([Chip]) knows each chip's metrics and schedules
// them into passes; it needs no card. The target half ([Session]) programs a card.
package profiler

import (
	"fmt"
	"path/filepath"
	"reflect"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/kernmeter/kernmeter/internal/device/cuda/toolkit"
	"github.com/kernmeter/kernmeter/internal/device/dl"
)

// A CUPTI is a loaded CUPTI.
type CUPTI struct {
	library      *dl.Library
	resultString func(r int32, text **byte) int32
	functions    map[string]func(params unsafe.Pointer) int32
}

// Load finds a CUPTI for a driver and a card, which are as in [toolkit.OpenCUPTI].
func Load(driver, capability int) (*CUPTI, error) {
	library, err := toolkit.OpenCUPTI(driver, capability)
	if err != nil {
		return nil, fmt.Errorf("CUPTI cannot be used: %w", err)
	}
	if library.Address("cuptiRangeProfilerEnable") == 0 {
		return nil, fmt.Errorf("%s is too old for the range profiler; install CUDA 12.6 Update 2 or later, or set CUDA_HOME to it", library.Path())
	}
	// Without a driver, every function of 13.2 calls itself until the stack ends, even the one
	// that tells the version. So a function that came with 13.2 tells it.
	if driver == 0 && library.Address("cuptiProfilerHostGetSinglePassSets") != 0 {
		return nil, fmt.Errorf("%s is of CUDA 13.2 or later, which cannot be used without NVIDIA's driver", library.Path())
	}
	// CUPTI asks the loader for these by their bare names, and says so if one is missing.
	for _, name := range []string{"libnvperf_host.so", "libnvperf_target.so"} {
		_, _ = dl.Open(filepath.Join(filepath.Dir(library.Path()), name))
	}
	l := &CUPTI{library: library, functions: map[string]func(unsafe.Pointer) int32{}}
	return l, library.Bind(&l.resultString, "cuptiGetResultString")
}

// A paramsHeader starts the one argument of each of the profiler's functions. The structs that
// embed it follow cupti_profiler_host.h and cupti_range_profiler.h.
type paramsHeader struct {
	size uintptr
	_    uintptr // CUPTI's own; always 0
}

func (h *paramsHeader) setSize(size uintptr) { h.size = size }

// call calls a function with a pointer to such a struct.
func (l *CUPTI) call(name string, params interface{ setSize(uintptr) }) error {
	function := l.functions[name]
	if function == nil {
		if err := l.library.Bind(&function, name); err != nil {
			return err
		}
		l.functions[name] = function
	}
	// CUPTI tells a struct's version by where its last field ends, without padding.
	value := reflect.ValueOf(params)
	fields := value.Type().Elem()
	last := fields.Field(fields.NumField() - 1)
	params.setSize(last.Offset + last.Type.Size())
	code := function(value.UnsafePointer())
	if code == 0 {
		return nil
	}
	what := fmt.Sprint("CUPTI error ", code)
	if text := (*byte)(nil); l.resultString(code, &text) == 0 {
		what = unix.BytePtrToString(text)
	}
	if advice, ok := advice[code]; ok {
		return fmt.Errorf("%s (%s: %s)", advice, name, what)
	}
	return fmt.Errorf("%s: %s", name, what)
}

const (
	noPermission = "this user may not read them; run as root (in a container, with --cap-add SYS_ADMIN), " +
		"or have the nvidia module loaded with NVreg_RestrictProfilingToAdminUsers=0"
	inUse = "another profiler holds them; run without it, and pause any monitor such as DCGM (dcgmi profile --pause)"
)

// advice says what to do about the codes of cupti_result.h that a machine's set-up causes.
var advice = map[int32]string{
	15: "CUPTI did not start; it needs libnvperf_host.so and libnvperf_target.so beside it, a driver as new as itself, and no other profiler",
	26: inUse,
	27: "CUPTI does not support this card or driver; the range profiler needs compute capability 7.5 or later",
	35: noPermission,
	36: inUse,
	39: inUse,
	40: "this virtual GPU may not read them; have profiling enabled for the virtual machine",
	46: "CUPTI does not know this chip; install a newer CUDA toolkit",
}

// cStrings returns texts as an array of C strings. None may hold a NUL.
func cStrings(texts ...string) **byte {
	pointers := make([]*byte, len(texts))
	for i, text := range texts {
		pointers[i] = &append([]byte(text), 0)[0]
	}
	return unsafe.SliceData(pointers)
}

func goStrings(array **byte, count int) []string {
	texts := make([]string, count)
	for i, text := range unsafe.Slice(array, count) {
		texts[i] = unix.BytePtrToString(text)
	}
	return texts
}

package devicetest

import (
	"errors"
	"regexp"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
)

func checkParams(f Fixture) {
	params, ok := f.builtin("affine").Params()
	if !ok {
		f.Skip("the back end cannot tell a kernel's parameters")
	}
	scalarSizes := []int{0, 0, 1, 8, 2, 4, 4} // 0 for a buffer
	if len(params) != len(scalarSizes) {
		f.Fatalf("got the parameters %+v, want %d", params, len(scalarSizes))
	}
	for i, p := range params {
		size := scalarSizes[i]
		switch {
		case p.Kind == device.ParamWord && (size == 0 || size == 8):
		case p.Kind == device.ParamBuffer && size == 0:
		case p.Kind == device.ParamScalar && size != 0 && p.Size == size:
		default:
			f.Errorf("parameter %d of affine is not %+v", i+1, p)
		}
	}
}

func checkUsage(f Fixture) {
	const shared = 4096
	usage, err := f.builtin("reverse").Usage(block, shared)
	f.must(err)
	if usage.MaxBlock < block || usage.MaxBlock > f.Device.Info().MaxBlock {
		f.Errorf("the kernel allows %d threads per block, and the device %d", usage.MaxBlock, f.Device.Info().MaxBlock)
	}
	// What is unknown is negative, never zero.
	if usage.Registers == 0 || usage.Occupancy == 0 || usage.Occupancy > 1 || (usage.Shared >= 0 && usage.Shared < shared) {
		f.Errorf("with %d bytes of shared memory, the usage cannot be %+v", shared, usage)
	}
}

func checkNoKernel(f Fixture) {
	api := f.Device.Info().API
	if _, err := device.Build(f.Device, source(api, "afine")); !errors.Is(err, device.ErrNoKernel) {
		f.Errorf("a misspelt kernel gives %v, want ErrNoKernel", err)
	}

	foreign := device.Host
	if api == device.Host {
		foreign = device.OpenCL
	}
	if _, err := device.Build(f.Device, source(foreign, "affine")); err == nil {
		f.Errorf("the device built a kernel meant for %s", foreign)
	}
}

// compiled returns a source whose kernel, answer, stores an expression from
// line 3. Its file has an awkward name.
func (f Fixture) compiled(firstLine, expression string) device.Source {
	s := source(f.Device.Info().API, "answer")
	signature := "kernel void answer(global int *out)"
	switch s.Language {
	case device.Go:
		f.Skip("the device compiles nothing")
	case device.CUDACpp:
		signature = "__global__ void answer(int *out)"
	}
	s.File = "my " + s.File
	s.Text = firstLine + "\n" + signature + " {\n\t*out = " + expression + ";\n}\n"
	return s
}

func checkCompileErrors(f Fixture) {
	expect := func(s device.Source, place string) {
		f.Helper()
		_, err := device.Build(f.Device, s)
		if err == nil || errors.Is(err, device.ErrNoKernel) ||
			!regexp.MustCompile(place).MatchString(err.Error()) || !strings.Contains(err.Error(), "undeclared_name") {
			f.Errorf("want a compile error about undeclared_name at %s, got: %v", place, err)
		}
	}
	inSource := f.compiled("", "undeclared_name")
	inSource.Options = []string{"-DUNUSED=1"}
	expect(inSource, `my kernels\.c[lu][:(]3\b`)
	expect(inSource, `my kernels\.c[lu][:(]3\b`) // a failure is not forgotten, or cached as a success

	afterHeader := f.compiled(`#include "good.h"`, "undeclared_name")
	afterHeader.Headers = map[string]string{"good.h": "\n\n\n\n"}
	expect(afterHeader, `my kernels\.c[lu][:(]3\b`)

	inHeader := f.compiled(`#include "bad.h"`, "1")
	inHeader.Headers = map[string]string{"bad.h": "\nenum { bad = undeclared_name };\n"}
	expect(inHeader, `(^|[\s"])(\./)?bad\.h[:(]2\b`)
}

// checkHeadersAndOptions changes one thing at a time, so a cache that overlooks
// it gives the previous answer.
func checkHeadersAndOptions(f Fixture) {
	out := f.Alloc(1)
	for _, c := range []struct {
		option, tens string
		want         int32
	}{
		{"-DONES=1", "2", 321},
		{"-DONES=4", "2", 324},
		{"-DONES=4", "5", 354},
		{"-DONES=(3 + 4)", "5", 357},
	} {
		s := f.compiled(`#include "hundreds.h"`, "100 * HUNDREDS + 10 * TENS + ONES")
		s.Options = []string{c.option}
		s.Headers = map[string]string{
			"hundreds.h":  "#include \"more/tens.h\"\n#define HUNDREDS 3\n",
			"more/tens.h": "#define TENS " + c.tens + "\n",
		}
		f.Do(Launch(f.Build(s), 1, 1, out))
		f.Expect(out, []int32{c.want})
	}
}

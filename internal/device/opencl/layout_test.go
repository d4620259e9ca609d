package opencl

import (
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/devicetest"
)

func checkStructLayout(f devicetest.Fixture) {
	if f.Device.Info().Checked {
		f.Skip("Oclgrind does not clear padding")
	}
	kernel := f.Build(device.Source{Language: device.OpenCLC, File: "k.cl", Kernel: "k", Text: `
typedef struct { int n; float2 at; } Inner;
struct Params { Inner inner; float scale[2]; };
kernel void k(struct Params p, global struct Params *all) { *all = p; }`})
	// Each letter is four bytes: an integer, a float, the next lane of a vector, or padding.
	argument := func(kind device.ParamKind, letters string) device.ArgType {
		arg := device.ArgType{Kind: kind, Name: "params", Size: int64(4 * len(letters))}
		for i, letter := range letters {
			if format, ok := map[rune]device.Format{'i': device.Integer, 'f': device.Float, 'l': device.Float}[letter]; ok {
				arg.Numbers = append(arg.Numbers, device.StructNumber{Offset: 4 * i, Size: 4, Format: format, Lane: letter == 'l', Path: ".X"})
			}
		}
		return arg
	}
	const right = "i_flfl"
	one := [3]int{1, 1, 1}
	launch := device.Launch{Kernel: kernel, Dims: 1, Grid: one, Block: one}
	for letters, want := range map[string]string{
		right:    "",
		"iflfl":  "give the gaps as fields named _",
		"iflfl_": "at byte 20 the kernel has a float, and the argument has padding",
		"f_flfl": "at byte 0 the kernel has an integer, and the argument has a float (.X",
		"iiflfl": "at byte 7 the kernel has padding",
	} {
		for _, args := range [][]device.ArgType{
			{argument(device.ParamScalar, letters), argument(device.ParamBuffer, right)},
			{argument(device.ParamScalar, right), argument(device.ParamBuffer, letters)},
		} {
			if err := launch.CheckFor(f.Device.Info(), args); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				f.Errorf("%s: got %v, want %q", letters, err, want)
			}
		}
	}
}

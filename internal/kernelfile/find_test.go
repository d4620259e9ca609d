package kernelfile

import (
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/text/encoding/unicode"

	"github.com/kernmeter/kernmeter/internal/device"
)

func mapFS(texts map[string]string) fstest.MapFS {
	files := fstest.MapFS{}
	for name, text := range texts {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return files
}

// wantError wants no error if want is empty.
func wantError(t *testing.T, what string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got the error %v, want %q", what, err, want)
	}
}

func TestSourceIsChosenByDevice(t *testing.T) {
	cuda, ptxOnly, opencl := device.Info{API: device.CUDA, Compiles: true}, device.Info{API: device.CUDA}, device.Info{API: device.OpenCL}
	files := mapFS(map[string]string{
		"a.cu":     "// __global__ void second()\ntemplate <int N> __global__ void __launch_bounds__(256) first(int *p) {}",
		"dir/b.cu": `#include "../x.h"` + "\nextern \"C\" __global__ void second() {}",
		"a.ptx":    ".visible .entry first()",
		"a.cl":     "__kernel __attribute__((reqd_work_group_size(1,1,1))) void first(global int *p) {}",
		"x.h":      "#define X",
	})
	for _, test := range []struct {
		device        device.Info
		kernel        string
		options       []string
		file, wantErr string
	}{
		{cuda, "first<4>", nil, "a.cu", ""},
		{cuda, "second", nil, "dir/b.cu", ""},
		{ptxOnly, "first", nil, "a.ptx", ""},
		{ptxOnly, "first", []string{"-DX"}, "a.cu", ""},
		{opencl, "ns::first<4>", nil, "a.cl", ""},
		{cuda, "third", nil, "", `no kernel "third" in a.cu, dir/b.cu; there is: first, second`},
	} {
		source, err := Find(files, test.kernel, test.options, test.device)
		wantError(t, test.kernel, err, test.wantErr)
		if source.File != test.file || test.kernel == "second" && source.Headers["../x.h"] == "" {
			t.Errorf("%s: got %s with the headers %v, want %s", test.kernel, source.File, source.Headers, test.file)
		}
	}
	_, err := Find(mapFS(map[string]string{"a.cu": ""}), "k", nil, opencl)
	wantError(t, "no source", err, "there is no .cl file")
	_, err = Find(os.DirFS("no-such-folder"), "k", nil, opencl)
	wantError(t, "no folder", err, "reading the sources")
}

func TestSourceAsWindowsSavesIt(t *testing.T) {
	const text = "kernel void k(void) {} // µs"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for _, saved := range []string{"\ufeff" + text, utf16} {
		source, err := Find(mapFS(map[string]string{"k.cl": saved}), "k", nil, device.Info{API: device.OpenCL})
		if err != nil || source.Text != text {
			t.Errorf("got %q, %v", source.Text, err)
		}
	}
}

func TestIncludeFolderIsAmongTheSources(t *testing.T) {
	source := device.Source{File: "src/k.cl", Headers: map[string]string{"../inc/a/b.h": "text"}}
	setOptions(&source, []string{"-DX", "-I./inc", "-I/opt/include"})
	if source.Headers["a/b.h"] != "text" || !slices.Equal(source.Options, []string{"-DX", "-I/opt/include"}) {
		t.Errorf("got %+v", source)
	}
}

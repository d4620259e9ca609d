package hotspot

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/cuda/sass"
	"github.com/kernmeter/kernmeter/internal/device/cuda/toolkit"
	"github.com/kernmeter/kernmeter/internal/device/devicetest"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/sourcetext"
)

func emptyCache(t *testing.T) {
	t.Helper()
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
}

func write(t *testing.T, name, text string) *device.LineFile {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	info, err := os.Stat(name)
	if err != nil {
		t.Fatal(err)
	}
	return &device.LineFile{Path: name, Size: info.Size(), Modified: info.ModTime().Unix()}
}

func samplesOf(function string, count float64, stack ...device.Frame) device.LineSamples {
	return device.LineSamples{Function: function, FirstLine: 2, Stack: stack, Raw: count, Blamed: map[string]float64{"memory": count}}
}

func summary(p record.LineProfile) string {
	return strings.Join(lists.Map(p.Lines, func(l record.SourceLine) string { return fmt.Sprintf("%.0f %s %v", l.Share, l.Kernel, l.Stack()) }), "; ")
}

const (
	kernelText = "\n#include \"../inc/" + headerName + "\"\n__global__ void k(float *x) {\n    x[threadIdx.x] = sum(x);\n}\n"
	// Its name is that of one of the toolkit's headers, through which the shuffle is inlined.
	headerName = "sm_30_intrinsics.hpp"
	headerText = "__device__ float sum(float *x) {\n    return __shfl_xor_sync(~0u, x[threadIdx.x], 1);\n}\n"
)

func compileWith(t *testing.T, source device.Source, compiler string, options []string) device.Binary {
	t.Helper()
	source.Options = append([]string{"--compiler=" + compiler}, options...)
	binary, err := toolkit.Compiler{}.Compile(source, device.Target{Arch: "sm_90a"})
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

func TestHeadersKeepTheirLinesThroughEitherCompiler(t *testing.T) {
	emptyCache(t)
	folder, _ := filepath.EvalSymlinks(t.TempDir())
	folder = filepath.Join(folder, "my $project") // which compilers reach through a link
	write(t, folder+"/src/k.cu", kernelText)
	write(t, folder+"/inc/"+headerName, headerText)
	onDisk := device.Source{Dir: folder + "/src", Headers: map[string]string{folder + "/inc/" + headerName: headerText}}
	embedded := device.Source{Headers: map[string]string{"inc/" + headerName: headerText}}
	for compiler, sources := range map[string][]device.Source{"nvrtc": {onDisk, embedded}, "nvcc": {onDisk}} {
		for _, source := range sources {
			t.Run(compiler, func(t *testing.T) {
				if os.Getenv("KERNMETER_"+strings.ToUpper(compiler)) == "" {
					devicetest.Absent(t, compiler, "run the tests under scripts/with.sh "+compiler)
				}
				source.Language, source.File, source.Kernel = device.CUDACpp, "src/k.cu", "k"
				source.Text = kernelText
				compile := func(options ...string) device.Binary { return compileWith(t, source, compiler, options) }
				binary := compile("-lineinfo")
				if source.Dir == "" && (!sass.SameCode(compile(), binary) || sass.SameCode(compile("-DthreadIdx=blockIdx"), binary)) {
					t.Error("line information seems to change the code, or another index does not")
				}
				var counts []sass.Count
				for at := range uint64(10) {
					counts = append(counts, sass.Count{Function: binary.Entry, Offset: 16 * at, Reason: "selected", Samples: 100})
				}
				samples, err := sass.Attribute(binary.Image, sass.Evidence{Counts: counts})
				p := Profile([]Step{{1, binary.Entry, source, ""}}, samples)
				if want := "k [" + headerName + ":2 k.cu:4]"; err != nil || !strings.Contains(summary(p), want) {
					t.Errorf("got %s, want %s; %v", summary(p), want, err)
				}
				texts := lists.Map(p.Files, sourcetext.NewFinder(t.TempDir()).Text)
				if slices.Sort(texts); !slices.Equal(texts, []string{source.Text, headerText}) || strings.Contains(strings.TrimPrefix(record.Text(p), "# lines"), "/") {
					t.Errorf("its files have the texts %q, and it is stored as\n%s", texts, record.Text(p))
				}
			})
		}
	}
}

func TestAKernelGetsItsShareOfTheTime(t *testing.T) {
	emptyCache(t)
	source := device.Source{Language: device.CUDACpp, File: "k.cu", Text: kernelText}
	file := &device.LineFile{Path: "/tmp/build/k.cu"}
	p := Profile([]Step{{Nanos: 20, Entry: "_Z4widev", Source: source}, {70, "_Z6narrowv", source, "narrow"}, {Nanos: 10}}, []device.LineSamples{
		samplesOf("_Z4widev", 9000, device.Frame{File: file, Line: 1}),
		samplesOf("_Z6narrowv", 100, device.Frame{File: file, Line: 2}),
		samplesOf("_ZN2at6native4reluILi4EEEvi", 900),
	})
	if want := "70 narrow [k.cu:2]; 20 wide [k.cu:1]; 10 relu []"; summary(p) != want || p.Samples != 10000 || p.Lines[0].Callers != nil {
		t.Errorf("got %s of %d samples, want %s", summary(p), p.Samples, want)
	}
}

func TestALineWithManyCallersKeepsItsShare(t *testing.T) {
	emptyCache(t)
	a, b := &device.LineFile{Path: "/home/me/a/x.h"}, &device.LineFile{Path: "/home/me/b/x.h"}
	var samples []device.LineSamples
	for line := range 2000 {
		samples = append(samples, samplesOf("k", 1, device.Frame{File: a, Line: 7}, device.Frame{File: b, Line: 1 + line}))
	}
	if p := Profile([]Step{{Nanos: 1}}, samples); summary(p) != "100 k [a/x.h:7]" || math.Abs(p.Lines[0].Raw-100) > 1e-6 {
		t.Errorf("got %s", summary(p))
	}
}

func TestCodeThatWasCompiledEarlier(t *testing.T) {
	emptyCache(t)
	const python = "@triton.jit\ndef rows(x):\n    tl.sum(x)\n"
	library := device.Frame{File: &device.LineFile{Path: "/venv/site-packages/triton/language/standard.py"}, Line: 293}
	for name, test := range map[string]struct {
		file, edited, copied string
		wantText             bool
	}{
		"as it was":                        {file: "k.cu", wantText: true},
		"edited":                           {file: "k.cu", edited: "\n" + python},
		"edited, to the same size":         {file: "k.cu", edited: strings.ToUpper(python)},
		"edited, with a copy by the cubin": {file: "k.cu", edited: "\n", copied: python, wantText: true},
		"Python, edited below the kernel":  {file: "k.py", edited: python + "print()\n", wantText: true},
		"Python, whose kernel has moved":   {file: "k.py", edited: "\n" + python},
	} {
		named, cubin := write(t, filepath.Join(t.TempDir(), test.file), python), device.Source{Language: device.Cubin, Text: "ELF", Dir: t.TempDir()}
		if test.edited != "" {
			write(t, named.Path, test.edited)
			if err := os.Chtimes(named.Path, time.Time{}, time.Now().Add(time.Minute)); err != nil {
				t.Fatal(err)
			}
		}
		if test.copied != "" {
			write(t, filepath.Join(cubin.Dir, test.file), test.copied)
		}
		p := Profile([]Step{{1, "rows", cubin, ""}}, []device.LineSamples{samplesOf("rows", 500, library, device.Frame{File: named, Line: 3})})
		if summary(p) != "100 rows ["+test.file+":3]" || (p.Files != nil) != test.wantText {
			t.Errorf("%s: got %s with the files %v", name, summary(p), p.Files)
		}
	}
}

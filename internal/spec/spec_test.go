package spec_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/backends"
	"github.com/kernmeter/kernmeter/internal/signature"
	"github.com/kernmeter/kernmeter/internal/source"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/spec"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line comes later, and wins
	os.Exit(m.Run())
}

// standIn describes a device. These tests build cases and launch nothing; the command's run them.
func standIn(language device.Language, id string, memory int64) device.Info {
	info := backends.StandIn(language)
	info.ID, info.Units, info.Align, info.MaxPacket, info.Capability = id, 10, 16, 64, 90
	info.Memory, info.MaxAlloc = memory, memory
	return info
}

// asWritten stands in for a compiler, for sources with no #if and no typedef. A type may be the macro of
// an option, or a template's first parameter.
func asWritten(_ device.Info, src device.Source) ([]device.Param, error) {
	declared := source.Declarations(src)
	if len(declared) == 0 {
		return nil, device.NoKernel(src.Kernel, src.File, source.Kernels(src))
	}
	_, list, _ := signature.CutBrackets(src.Kernel, "<>")
	params := append([]device.Param{}, declared[0].Params...)
	for i, p := range params {
		elem := signature.LastWord(strings.TrimPrefix(p.Elem, "GLOBAL "))
		if elem == "T" && list != "" {
			elem = signature.SplitList(list)[0]
		}
		for _, option := range src.Options {
			if macro, ok := source.ParseMacro(option); ok && macro.Name == elem {
				elem = macro.Value
			}
		}
		if p.Lanes == 0 {
			signature.SetElem(&params[i], elem, 0, src.Language)
		}
	}
	return params, nil
}

var openCL, cuda = standIn(device.OpenCLC, "cl0", 64<<20), standIn(device.CUDACpp, "cuda0", 64<<20)

const scaleSource = `
kernel void scale(float a, global const float *x, global float *y, int n) { y[0] = WORK; }
kernel void scale_plain(float a, global const float *x, global float *y, int n) { y[0] = 1; }`

const scale = `source = "scale.cl"
kernel = "scale"
threads = ["ceil(n / WORK)"]
block = ["block"]
define = ["WORK"]
where = ["block * WORK <= 512"]
[axes]
n = [1000, 65536]
[tune]
block = [64, 256]
WORK = [1, 3]
[args]
a = 2.5
x = { in = "random", count = "n" }
y = { out = "reference", count = "n", tolerance = 1e-6 }
n = "n"
[reference]
kernel = "scale_plain"
threads = ["n"]
`

// folder makes the test's working folder, with scale.cl, NumPy's files, and pairs of a name and a text.
func folder(t testing.TB, files ...string) {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("../npy/testdata")); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	for pair := range slices.Chunk(append(files, "scale.cl", scaleSource), 2) {
		write(t, pair[0], pair[1])
	}
}

func write(t testing.TB, name, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func check(text string, on ...device.Info) (*spec.Spec, error) {
	s, err := spec.Parse(spec.Contents{File: "scale.toml", Text: text})
	if err == nil {
		_, err = spec.Check(s, on, nil, space.Filter{}, asWritten)
	}
	return s, err
}

func names(s *spec.Spec, on device.Info) (names []string) {
	layout, _ := s.Space.Layout(s.Benchmark, on, nil)
	indexes, _ := layout.List(layout.Keeps(space.Filter{}), 1000)
	for _, index := range indexes {
		names = append(names, strings.TrimPrefix(layout.Name(index), "BenchmarkScale/dev="+on.ID+"/"))
	}
	return names
}

func edit(text string, pairs ...string) string {
	for pair := range slices.Chunk(pairs, 2) {
		text = strings.Replace(text, pair[0], pair[1], 1)
	}
	return text
}

func TestNames(t *testing.T) {
	const head, tail = "source = 'scale.cl'\nkernel = 'scale'\nthreads = 1\nblock = 1\n", "\n[args]\ny = { out = 1 }"
	for text, want := range map[string]string{
		"": "cache=cold",
		"cache = false\naxes.n = '1Ki..2Ki, 2^3'":                                                  "n=1024 n=2048 n=8",
		"verify = false\n[tune]\nb = [0, -1]\n[axes]\ncache = 'hot'":                               "b=0/cache=hot/verified=no b=-1/cache=hot/verified=no",
		"cache = false\n[tune]\nv = ['naive', '4x4']\non = true\nf = [0.5]\nz = '01'":              "v=naive/on=true/f=0.5/z=01 v=4x4/on=true/f=0.5/z=01",
		"cache = false\nin_step = ['h', 'w']\n[axes]\nw = [1, 2]\nk = 7\nh = [3, 4]":               "w=1/h=3/k=7 w=2/h=4/k=7",
		"cache = false\nwhere = 'big < 30'\nlet.big = 'n * device.units'\naxes.n = [1, '2', 3, 4]": "n=1 n=2",
		"cache = false\naxes.n = ['8 * 3', '1Ki+1']\naxes.v = '1-2'":                               "n=24/v=1-2-1 n=1025/v=1-2-1",
		"cache = false\naxes.n = '0..96:48, 1Ki..20Ki:x4'\nwhere = 'n != 48'":                      "n=0 n=96 n=1024 n=4096 n=16384",
		"cache = false\naxes.f = '0 .. 0.3 : 0.1'":                                                 "f=0 f=0.1 f=0.2 f=0.3",
		"cache = false\naxes.n = [1, 2]\non_cpu.n = 9":                                             "n=1 n=2",
	} {
		s, err := spec.Parse(spec.Contents{File: "dir/scale.toml", Text: head + text + tail})
		if err != nil {
			t.Errorf("%q: %v", text, err)
		} else if got := strings.Join(names(s, openCL), " "); got != want {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
	for file, want := range map[string]string{"my kernel.v2.toml": "BenchmarkMy_kernel.v2", "été": "BenchmarkÉté", "2d=a.toml": "Benchmark2d_a"} {
		if s, err := spec.Parse(spec.Contents{File: file, Text: scale}); err != nil || s.Benchmark != want {
			t.Errorf("%s is not %s: %v", file, want, err)
		}
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	folder(t, "copy.cl", scaleSource)
	const x, y, ref = `x = { in = "random", count = "n" }`, `out = "reference", count = "n"`, "[reference]\nkernel = \"scale_plain\"\nthreads = [\"n\"]\n"
	for _, test := range [][]string{
		{"4: blokc: unknown key; did you mean block?", "block = [\"", "blokc = [\""},
		{"15: args.y.tolernce: unknown key; did you mean tolerance?", "tolerance", "tolernce"},
		{"9: tuning: unknown key; the nearest is tune", "[tune]", "[tuning]"},
		{"20: reference.verify: unknown key; if it is meant for the whole spec, move verify above", ref, ref + "verify = false"},
		{"17: args.flops: it is not in the signature scale(a, x, y, n) or scale_plain(a, x, y, n); if it is meant", "[reference]", "flops = 2\n[reference]"},
		{"12: args: a is missing: the kernel is scale(a, x, y, n)", "a = 2.5", ""},
		{"14: args.xx: it is not in the signature scale(a, x, y, n); did you mean x?", "x = {", "xx = {"},
		{`3: threads: "ceil(n / WORJ)": unknown name WORJ; did you mean WORK?`, "n / WORK", "n / WORJ"},
		{`3: threads: "n / WORK" is 333.3333333333333 at n=1000, block=64, WORK=3, which is not whole: round it with ceil`, "ceil(n / WORK)", "n / WORK"},
		{`14: args.x.count: "n - 2000" is -1000 at n=1000`, `count = "n"`, `count = "n - 2000"`},
		{`14: args.x.count: "n / (WORK - 1)" is +Inf`, `count = "n"`, `count = "n / (WORK - 1)"`},
		{"14: args.x.count: 1099511627776 elements at n=1099511627776, block=64, WORK=1 take 4.0 TiB, which is larger than the device", "65536", `"1Ti"`, `n = "n"`, "n = 1"},
		{"14: args.x.count: it is 1e+300, which is larger", `count = "n"`, "count = 1e300"},
		{"4: block: 2048 threads at n=1000, block=64, WORK=1 are larger than the device", `block = ["block"]`, "block = [2048]"},
		{`16: args.n: "n * 1Gi" is 1073741824000 at n=1000, block=64, WORK=1, which does not fit in int32`, `n = "n"`, `n = "n * 1Gi"`},
		{"16: args.n: it is 1.5, which is not whole", `n = "n"`, "n = 1.5"},
		{"13: args.a: it is 1e+40, which does not fit in float32", "2.5", "1e40"},
		{"13: args.a: it is an array, but the kernel takes a value", "2.5", "{ count = 1 }"},
		{"14: args.x: it is a number, but the kernel takes a pointer", x, "x = 1"},
		{"14: args.x: an array is a table", x, `x = "random"`},
		{"14: args.x: count is missing", `, count = "n"`, ""},
		{"14: args.x.type: it is float64, but the kernel takes float", `count = "n"`, `count = "n", type = "float64"`},
		{"14: args.x.type: there is no type flaot32; did you mean float32?", `count = "n"`, `count = "n", type = "flaot32"`},
		{`14: args.x.in: "rnadom" is not "random", "normal", "zeros", or a .npy or .npz file; did you mean random?`, "random", "rnadom"},
		{"14: args.x.range: there is no value from 1 up to 0", `count = "n"`, `count = "n", range = [1, 0]`},
		{"14: args.x.tolerance: it needs out", `count = "n"`, `count = "n", tolerance = 1`},
		{"14: args.x.in: plain.npy has 24 elements, but count is 1000", `"random"`, `"plain.npy"`},
		{"14: args.x.in: types.npz:int8: it holds int8, where float32 is needed", `"random"`, `"types.npz:int8"`},
		{"14: args.x.in: data/x_1000.npy: no such file", `"random"`, `"data/x_{n}.npy"`},
		{"15: args.y.tolerance: it is -1", "1e-6", "-1"},
		{"15: args.y.out: there is no [reference]", ref, ""},
		{"14: args.x: no output is checked", ref, "", y + ", tolerance = 1e-6", `count = "n"`},
		{`17: reference: no array has out = "reference"`, y, `out = 1, count = "n"`},
		{"15: args.y: it is 3000 of float32 at n=1000, block=64, WORK=3, but 1000 of float32 for the reference", y, `out = "reference", count = "n * WORK"`},
		{"17: reference: is the very launch under test at every point", ref, "[reference]", "[64, 256]", "[64]", "[1, 3]", "[3]"},
		{"17: reference: is the very launch", ref, "[reference]\nsource = 'copy.cl'", "[64, 256]", "[64]", "[1, 3]", "[3]"},
		{"17: reference: where rules out its choice at n=1000, block=256, WORK=3", ref, "[reference]\nchoice = { block = 256, WORK = 3 }"},
		{"18: reference.kernel: scale.cl has no kernel scale_plian; did you mean scale_plain?", "scale_plain", "scale_plian"},
		{"1: source: scale.cu: no such file", "scale.cl", "scale.cu"},
		{"2: kernel: the name is empty", `"scale"`, `""`},
		{"1: a launch needs kernel", `kernel = "scale"`, ""},
		{"5: define: there is no axis WORKS; did you mean WORK?", `["WORK"]`, `["WORKS"]`},
		{"5: include: there is no folder nowhere", `define = ["WORK"]`, `include = "nowhere"`},
		{"6: let.a: \"a + 1\": a is defined by itself", "where = [\"block * WORK <= 512\"]", "let.a = 'a + 1'"},
		{"6: where: it leaves no point", "512", "1"},
		{"8: axes.n: n=1000 is there twice", "65536", "1000"},
		{`8: axes.n: bad value "64Ki..1Ki"`, "[1000, 65536]", `"64Ki..1Ki"`},
		{`8: axes.n: bad value "64K"`, "65536", `"64K"`},
		{"8: axes.n: it has no values", "[1000, 65536]", "[]"},
		{"10: tune.block: want values of one kind", "[64, 256]", "[[64]]"},
		{`8: this is not valid TOML`, "65536", "64Ki"},
		{"16: this is not valid TOML: key a is already defined", `n = "n"`, "a = 1"},
		{"2: this is not valid TOML: ", `"scale"`, "“scale”"},
	} {
		if _, err := check(edit(scale, test[1:]...), openCL); err == nil || !strings.Contains(err.Error(), "scale.toml:"+test[0]) {
			t.Errorf("got  %v\nwant scale.toml:%s", err, test[0])
		}
	}
}

func TestWhatIsNoMistake(t *testing.T) {
	folder(t, "scale.cu", "__global__ void scale(const float *x, float *y, int n) {}\n__global__ void scale_plain(const float *x, float *y, int n) {}")
	for name, test := range map[string]struct {
		text string
		on   []device.Info
	}{
		"a size that one device holds":    {edit(scale, "65536", `"16Mi"`), []device.Info{openCL, standIn(device.OpenCLC, "cl1", 1<<30)}},
		"a block too large among others":  {edit(scale, "[64, 256]", "[64, 2048]", "512", "1e9"), []device.Info{openCL}},
		"a size that rounding just moves": {edit(scale, `count = "n"`, `count = "0.1 * 3 * 10 * n"`), []device.Info{openCL}},
		"an argument of the other source": {edit(scale, `"scale.cl"`, `["scale.cl", "scale.cu"]`), []device.Info{cuda}},
		"no source for the device":        {scale, []device.Info{cuda}},
		"a billion combinations":          {edit(scale, "[args]", "p = '1..2^40'\nq = '1..2^40'\nr = '1..2^40'\ns = '1..2^40'\nt = '1..2^40'\n[args]"), []device.Info{openCL}},
	} {
		if _, err := check(test.text, test.on...); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	// -axis may leave only the reference's own choice, or replace a value that is at fault.
	s, _ := check(edit(scale, `kernel = "scale_plain"`, "", "65536", `"1Ti"`))
	if _, err := spec.Check(s, []device.Info{openCL}, space.Overrides{"n": {"5"}, "block": {"64"}, "WORK": {"1"}}, space.Filter{}, asWritten); err != nil {
		t.Error(err)
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	folder(t)
	clean, _ := check(scale, openCL)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(scale)
	for name, text := range map[string]string{"CRLF": strings.ReplaceAll(scale, "\n", "\r\n"), "a byte-order mark": "\ufeff" + scale, "UTF-16": wide} {
		write(t, "scale.toml", text)
		input, err := spec.Read("scale.toml")
		if s, checkErr := check(input.Text, openCL); err != nil || checkErr != nil || !slices.Equal(names(s, openCL), names(clean, openCL)) {
			t.Errorf("%s: %v, %v", name, err, checkErr)
		}
	}
	for size, refused := range map[int]bool{spec.MaxBytes: false, spec.MaxBytes + 1: true} {
		write(t, "scale.toml", scale+strings.Repeat("#", size-len(scale)))
		if _, err := spec.Read("scale.toml"); (err != nil) != refused {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}

func TestSpecsThatWouldNeverEndAreRefused(t *testing.T) {
	folder(t)
	repeat := func(count int, format string) string {
		var text strings.Builder
		for i := range count {
			fmt.Fprintf(&text, format, i, i+1)
		}
		return text.String()
	}
	for want, text := range map[string]string{
		"operations":         scale + "[let]\nv0 = 1\n" + repeat(100, "v%[2]d = 'v%[1]d + v%[1]d'\n"),
		"10,000 keys":        scale + "[let]\n" + repeat(20_000, "v%d=%d\n"),
		"more than 256 axes": edit(scale, "[args]", repeat(300, "v%d=%d\n")+"[args]"),
		"2^63 combinations":  edit(scale, "[args]", repeat(70, "v%d=[0,%d]\n")+"[args]"),
		"TOML":               "a = " + strings.Repeat("[", 100_000),
		"holds itself":       edit(scale, "a = 2.5", `a = { fields = { p = "a", q = "a" } }`),
	} {
		if _, err := check(text, openCL); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %.300v, want %s", err, want)
		}
	}
}

var located = regexp.MustCompile(`^scale\.toml:(\d+): \S`)

// Whatever is done to a spec, it is either sound or refused at one of its lines.
func TestEveryRefusalHasALine(t *testing.T) {
	folder(t)
	keys := slices.Concat(spec.Keys, []string{"x", "y", "n", "choice", "value", "fields", "array", "tensor_map", "packets", "each", "to"})
	scalars := []string{`0`, `-1`, `3`, `1.5`, `nan`, `true`, `""`, `"n"`, `"x"`, `"null"`, `"WORK / 2"`, `"{n}"`, `"random"`, `"reference"`, `"plain.npy"`, `"x.count"`, `1979-05-27`, `[]`, `{}`}
	var value func(t *rapid.T, depth int) string
	value = func(t *rapid.T, depth int) string {
		switch rapid.IntRange(0, depth).Draw(t, "form") {
		case 1:
			return "[" + value(t, depth-1) + ", " + value(t, depth-1) + "]"
		case 2, 3:
			return "{ " + rapid.SampledFrom(keys).Draw(t, "key") + " = " + value(t, depth-1) + " }"
		}
		return rapid.SampledFrom(scalars).Draw(t, "value")
	}
	rapid.Check(t, func(t *rapid.T) {
		lines := strings.Split(scale+"[[launch]]\n", "\n")
		for range 12 {
			changed, at := slices.Clone(lines), rapid.IntRange(0, len(lines)-1).Draw(t, "line")
			key, _, _ := strings.Cut(lines[at], "=")
			changed[at] = rapid.SampledFrom([]string{
				"", key + "=" + value(t, 3), lines[at][:len(lines[at])/2],
				lines[at] + "\n" + rapid.SampledFrom(keys).Draw(t, "key") + "=" + value(t, 3),
				strings.Replace(lines[at], " }", ", "+rapid.SampledFrom(keys).Draw(t, "key")+"="+value(t, 2)+" }", 1),
			}).Draw(t, "change")
			text := strings.Join(changed, "\n")
			_, err := check(text, openCL)
			if err == nil {
				lines = changed
				continue
			}
			for line := range strings.Lines(err.Error()) {
				match := append(located.FindStringSubmatch(line), "", "")
				if number, _ := strconv.Atoi(match[1]); number < 1 || number > strings.Count(text, "\n")+1 {
					t.Fatalf("%s\n%v", text, err)
				}
			}
		}
	})
}

func TestAxesKeepTheirOrderAndValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var tables [2]string
		var levels [2][]string
		for i, name := range rapid.SliceOfNDistinct(rapid.StringMatching(`[a-zA-Z]_\w{0,4}`), 1, 6, rapid.ID).Draw(t, "names") {
			value := rapid.Int64().Draw(t, "value")
			form := rapid.SampledFrom([]string{"%s = %d\n", "'%s'=[ %d, ] # [a]\r\n", "\t%s = '%d'\n\n", "%s = [\n\"%d\"\n]\n"}).Draw(t, "form")
			tables[i%2] += fmt.Sprintf(form, name, value)
			levels[i%2] = append(levels[i%2], fmt.Sprint(name, "=", value))
		}
		text := "source='a'\nkernel='a'\ngrid=1\nblock=1\nverify=false\n[tune]\n" + tables[0] + "[axes]\n" + tables[1]
		s, err := spec.Parse(spec.Contents{File: "scale.toml", Text: text})
		if want := "cache=cold/" + strings.Join(slices.Concat(levels[0], levels[1]), "/") + "/verified=no"; err != nil || names(s, openCL)[0] != want {
			t.Fatalf("%s\nis not %s: %v", text, want, err)
		}
	})
}

func BenchmarkWhere(b *testing.B) {
	s, _ := check(edit(scale, `"block * WORK <= 512"`, `"block * WORK <= 1024", "n % (block * WORK) == 0"`))
	layout, _ := s.Space.Layout("", openCL, nil)
	for i := space.Index(0); b.Loop(); i++ {
		s.Space.Where(layout.At(i % 8))
	}
}

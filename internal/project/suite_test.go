package project

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"
	"golang.org/x/perf/benchfmt"
)

// runSuite runs the built-in suite briefly, storing nothing. Its tests are here, and
// not beside it, because go test would run them before every benchmark.
func runSuite(t *testing.T, args ...string) []byte {
	t.Helper()
	return []byte(run(t, root, "go", append([]string{"test", "./bench", "-benchtime=3x", "-out="}, args...)...))
}

// contract gives each benchmark's levels after the device, and its units.
var contract = map[string]*regexp.Regexp{
	"Halve":     regexp.MustCompile(`^kernel=(shared|direct|tuned)/cache=cold/n=1003/block=64 sec/op B/s( %peak)?$`),
	"Copy":      regexp.MustCompile(`^cache=cold/n=1003 sec/op B/s( %peak)?$`),
	"Pipe":      regexp.MustCompile(`^impl=(native|ring)/mode=(item|group)/packet=4/n=1003/block=64 sec/op B/s packets/s write-sec/op read-sec/op$`),
	"Launch":    regexp.MustCompile(`^kernel=(empty|hello) sec/op host-sec/op$`),
	"Transfer":  regexp.MustCompile(`^dir=(upload|download|both)/mem=(pageable|pinned)/n=1003 sec/op B/s$`),
	"RoundTrip": regexp.MustCompile(`^mem=(pageable|pinned)/n=1003 sec/op B/s$`),
	"Calibrate": regexp.MustCompile(`^spin=10000 sec/op spun-sec/op$`),
}

var bytesPerElement = map[string]float64{"Halve": 8, "Copy": 8, "Pipe": 4, "Transfer": 4, "RoundTrip": 4}

func TestResultsKeepTheContract(t *testing.T) {
	output := runSuite(t, "-bench=Halve|Copy|Pipe|Launch|Transfer|RoundTrip|Calibrate", "-short", "-axis", "n=1003", "-axis", "block=64")
	keys := []string{"goos", "goarch", "pkg", "device", "timer", "cache-size", "peak-bandwidth"}
	devices := map[string]bool{}
	for reader := benchfmt.NewReader(bytes.NewReader(output), "output"); reader.Scan(); {
		result, ok := reader.Result().(*benchfmt.Result)
		if !ok {
			t.Fatalf("%v", reader.Result())
		}
		levels := strings.SplitN(result.Name.String(), "/", 3)
		devices[strings.TrimPrefix(levels[1], "dev=")] = true
		form := []string{levels[2]}
		for _, value := range result.Values {
			form = append(form, value.Unit)
		}
		got := strings.Join(form, " ")
		if !contract[levels[0]].MatchString(got) || result.Iters != 3 {
			t.Errorf("%s has %d ops and the form %q", result.Name, result.Iters, got)
		}
		if want, ok := bytesPerElement[levels[0]]; ok {
			if got := result.Values[0].Value * result.Values[1].Value / 1003; math.Abs(got/want-1) > 1e-3 {
				t.Errorf("%s moves %v bytes an element, want %v", result.Name, got, want)
			}
		}
		for _, config := range result.Config {
			if !slices.Contains(keys, config.Key) {
				t.Fatalf("%s is under the key %q", result.Name, config.Key)
			}
		}
	}
	if !devices["host"] {
		t.Fatalf("no results from the host:\n%s", output)
	}
	// The hello program, in its exact form.
	for dev := range devices {
		if !bytes.Contains(output, []byte("\n# | "+dev+": [Kernel] Hello, World!\n")) {
			t.Errorf("%s did not say hello", dev)
		}
	}
}

// A round trip of several chunks, with a ragged last one.
func TestRoundTripInChunks(t *testing.T) {
	output := runSuite(t, "-bench=RoundTrip", "-axis", "n=1000003")
	if results := regexp.MustCompile(`(?m)^BenchmarkRoundTrip/`).FindAll(output, -1); len(results)%2 != 1 {
		t.Errorf("want the host's result and two of each other device:\n%s", output)
	}
}

type traceEvent struct {
	Name, Cat, Ph string
	TS, Dur       float64
	PID           int
	Args          struct{ Queued, Submitted float64 }
}

// writeProfile profiles a few points, and returns the folder and what was printed.
func writeProfile(t *testing.T) (dir string, output []byte) {
	t.Helper()
	dir = t.TempDir()
	return dir, runSuite(t, "-bench=Halve//kernel=shared|RoundTrip", "-short", "-axis", "n=4096,600000", "-profile", dir)
}

func TestProfile(t *testing.T) {
	dir, output := writeProfile(t)
	if !regexp.MustCompile(`(?m)^# kernel: host +\| Halve +\| halve_shared +\| 128 +\|.*n=600000/block=128$`).Match(output) {
		t.Errorf("no row for the host's kernel:\n%s", output)
	}
	text, err := os.ReadFile(filepath.Join(dir, "trace.json"))
	if err != nil {
		t.Fatal(err)
	}
	var trace struct{ TraceEvents []traceEvent }
	if err := json.Unmarshal(text, &trace); err != nil {
		t.Fatal(err)
	}
	const slack = 1000 // µs: a device's clock is only anchored to the host's
	var last, tracedMicros float64
	points := map[int]traceEvent{}
	for _, e := range trace.TraceEvents {
		if e.TS < last {
			t.Fatalf("%+v is out of order", e)
		}
		switch last = e.TS; e.Cat {
		case "point":
			points[e.PID] = e
		case "device":
			tracedMicros += e.Dur
			if p := points[e.PID]; e.TS+e.Dur > p.TS+p.Dur+slack || e.Args.Queued > e.Args.Submitted || e.Args.Submitted > e.TS {
				t.Errorf("%+v is not queued, submitted and run within %+v", e, p)
			}
		}
	}

	data, err := os.ReadFile(filepath.Join(dir, "device.pprof"))
	if err != nil {
		t.Fatal(err)
	}
	times, err := profile.ParseData(data)
	if err != nil {
		t.Fatal(err)
	}
	var nanos float64
	for _, sample := range times.Sample {
		nanos += float64(sample.Value[1])
		if launches, traced, op := sample.Value[0], sample.Value[1], sample.Value[2]; sample.Location[0].Line[0].Function.Name == "halve_shared" && op != traced/launches {
			t.Errorf("%v: an op takes %d ns, of %d in %d launches", sample.Label, op, traced, launches)
		}
	}
	if nanos == 0 || math.Abs(nanos-1e3*tracedMicros) > 1 {
		t.Errorf("the profile has %v ns, and the trace %v µs", nanos, tracedMicros)
	}
}

func TestAxisReachesPipePointsThatTheDefaultLeavesOut(t *testing.T) {
	const pattern = "-bench=Pipe//impl=ring/mode=item/packet=4$/n=(262144|524288|16777216)/block=256"
	for size, args := range map[string][]string{"262144": nil, "524288": {"-axis", "n=512Ki"}} {
		output := runSuite(t, append(args, pattern, "-device", "host")...)
		if got := regexp.MustCompile(`(?m)^BenchmarkPipe/.*/n=(\d+)`).FindAllSubmatch(output, -1); len(got) != 1 || string(got[0][1]) != size {
			t.Errorf("want n=%s alone:\n%s", size, output)
		}
	}
}

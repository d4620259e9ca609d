package record

import (
	"errors"
	"flag"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/perf/benchfmt"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line comes later, and wins
	m.Run()
}

func sample(values ...float64) (string, error) {
	s := Sample{Name: Name{Full: "BenchmarkX/dev=host", Device: "host"}, Ops: 400}
	for i, v := range values {
		s.Figures = append(s.Figures, Figure{v, []string{"ns/op", "MB/s"}[i]})
	}
	if err := s.Check(); err != nil {
		return "", err
	}
	return Text(s), nil
}

func TestSample(t *testing.T) {
	if got, _ := sample(1830.52, 286418.2); got != "BenchmarkX/dev=host\t400\t1830.5 ns/op\t286418 MB/s\n" {
		t.Errorf("got %q", got)
	}
	for _, bad := range []float64{0, -1, math.NaN(), math.Inf(1)} {
		if got, err := sample(1, bad); err == nil {
			t.Errorf("%v gave %q", bad, got)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		v := math.Pow(10, rapid.Float64Range(-12, 18).Draw(t, "exponent"))
		if read, err := strconv.ParseFloat(decimal(v), 64); err != nil || math.Abs(read-v) > v*0.51e-4 {
			t.Fatalf("%v is written as %s", v, decimal(v))
		}
	})
}

func TestNoTextCanPassForMore(t *testing.T) {
	pieces := []string{
		"\n", "\r", "\x16", "\x1b[31m", "\xff", "\u2028", " ", "key: value", "BenchmarkY 1 1 ns/op",
		"commit: other", "# commit: other", "--- FAIL: BenchmarkY: no", strings.Repeat("x", 70<<10),
	}
	rapid.Check(t, func(t *rapid.T) {
		hostile := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 6).Draw(t, "text"), "")
		line, _ := sample(1)
		text := CommentText(FormatKey, Version) + CommentText("note", hostile) + Text(Output{"host", hostile}) + Text(Failure{Name: Name{Full: "BenchmarkZ"}, Cause: hostile}) + line
		h, err := readText(text)
		if err != nil || len(h.Samples) != 1 || len(h.Failures) != 1 || h.Commits != nil || strings.ContainsAny(text, "\r\x16\x1b\u2028") {
			t.Fatalf("read %+v, %v", h, err)
		}
		reader := benchfmt.NewReader(strings.NewReader(text), "")
		reader.Scan()
		if result, ok := reader.Result().(*benchfmt.Result); !ok || len(result.Config) > 0 {
			t.Fatalf("read %+v", reader.Result())
		}
	})
}

func readText(text string) (*History, error) {
	return readHistory(io.NewSectionReader(strings.NewReader(text), 0, int64(len(text))), "text")
}

func TestTwoDevicesOfOneName(t *testing.T) {
	line, _ := sample(1)
	_, err := readText(CommentText(FormatKey, Version) + "device: a\n" + line + "device: b\n" + line)
	if err == nil || !strings.Contains(err.Error(), "text:5: it mixes two devices called host") {
		t.Errorf("got %v", err)
	}
}

func TestOpen(t *testing.T) {
	header := CommentText(FormatKey, Version)
	line, _ := sample(1)
	for _, c := range []struct {
		name, before string
		resume       bool
		kept         string
		refused      bool
	}{
		{name: "empty"},
		{name: "no results", before: header},
		{name: "no results to resume", before: header + "# commit: old\n", resume: true},
		{name: "first line cut short", before: header[:9], resume: true},
		{name: "last line cut short", before: header + line + line[:30], resume: true, kept: header + line},
		{name: "results", before: header + line, refused: true},
		{name: "another tool's results", before: line, resume: true, refused: true},
		{name: "one foreign line", before: "notes", refused: true},
		{name: "binary", before: strings.Repeat("\x00", 1<<17) + "\n", refused: true},
	} {
		path := filepath.Join(t.TempDir(), "out.txt")
		if err := os.WriteFile(path, []byte(c.before), 0o600); err != nil {
			t.Fatal(err)
		}
		want := c.before
		f, _, err := Open(path, c.resume)
		if err == nil {
			err, want = errors.Join(f.Write(KernelRow("more")), f.Close()), c.kept+"# kernel: more\n"
		}
		if after, _ := os.ReadFile(path); (err != nil) != c.refused || string(after) != want {
			t.Errorf("%s: %v, and the file holds %.80q", c.name, err, after)
		}
	}
}

func TestCreateTakesAFreeName(t *testing.T) {
	path := filepath.Join(t.TempDir(), "results", "run.txt")
	for _, want := range []string{"run.txt", "run-2.txt", "run-3.txt"} {
		f, err := Create(path)
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(f.Write(KernelRow("text")), f.Close()); err != nil || filepath.Base(f.Path()) != want {
			t.Errorf("got %s, %v; want %s", f.Path(), err, want)
		}
	}
}

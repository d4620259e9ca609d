package capture

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/kernmeter/kernmeter/internal/capture/recorder"
	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

func TestOnlyAtomicsExplainADifference(t *testing.T) {
	floats := func(values ...float32) []byte { return raw.As[byte](values) }
	ints := func(values ...int32) []byte { return raw.As[byte](values) }
	for name, c := range map[string]struct {
		element  dtype.Element // bytes, for an untyped array
		recorded []byte
		replays  [][]byte
		want     verdict
	}{
		"equal":                     {dtype.Float32, floats(1, 2), [][]byte{floats(1, 2)}, same},
		"a last bit":                {dtype.Float32, floats(1, 2), [][]byte{floats(1, 2.0000002)}, rounding},
		"a steady error":            {dtype.Float32, floats(1, 2), [][]byte{floats(1, 2.001)}, unexplained},
		"a long sum that varies":    {dtype.Float32, floats(1, 2), [][]byte{floats(1, 2.001), floats(1, 1.999)}, rounding},
		"a race":                    {dtype.Float32, floats(1, 2), [][]byte{floats(1, 2), floats(1, 2.5)}, unexplained},
		"a NaN":                     {dtype.Float32, floats(1, 2), [][]byte{floats(1, float32(math.NaN()))}, unexplained},
		"untyped floats":            {dtype.Uint8, floats(1, 2, 3), [][]byte{floats(1.0000001, 2, 3)}, rounding},
		"an untyped count":          {dtype.Uint8, ints(1, 1000000, 3), [][]byte{ints(1, 1000001, 3)}, unexplained},
		"a queue":                   {dtype.Int32, ints(1, 2, 3), [][]byte{ints(2, 1, 3), ints(3, 1, 2)}, reordered},
		"another order, every time": {dtype.Int32, ints(1, 2, 3), [][]byte{ints(2, 1, 3)}, unexplained},
		"a queue with other values": {dtype.Int32, ints(1, 2, 3), [][]byte{ints(2, 1, 3), ints(2, 2, 2)}, unexplained},
	} {
		a := &array{Memory: recorder.Memory{Size: int64(len(c.recorded))}, element: c.element, typed: c.element.Size > 1}
		if got := compare(a, c.recorded, c.replays, &recorder.Launch{}).verdict; got != c.want {
			t.Errorf("%s: the verdict is %d, want %d", name, got, c.want)
		}
	}
}

func TestLaunchesThatWouldShowAWrongEditComeFirst(t *testing.T) {
	launch := func(took time.Duration, step int32) *recorder.Launch {
		values := make([]int32, 1024)
		for i := range values {
			values[i] = int32(i) * step
		}
		l := &recorder.Launch{Folder: t.TempDir(), Time: took, Memory: []recorder.Memory{{Size: 4096}}}
		if err := os.WriteFile(l.Before(0), raw.As[byte](values), 0o600); err != nil {
			t.Fatal(err)
		}
		return l
	}
	zeros, varied, slow := launch(time.Microsecond, 0), launch(20*time.Microsecond, 1), launch(time.Second, 1)
	slow.Threads = []int{2}
	if got := candidates(&recorder.Kernel{Recorded: []*recorder.Launch{zeros, varied, slow}}); !slices.Equal(got, []*recorder.Launch{varied, zeros}) {
		t.Errorf("the candidates are %v", got)
	}
	first, settled := launch(20*time.Microsecond, 0), launch(time.Microsecond, 1)
	first.Memory[0].Changed = true
	if err := os.Rename(launch(0, 1).Before(0), first.After(0)); err != nil {
		t.Fatal(err)
	}
	if got := candidates(&recorder.Kernel{Recorded: []*recorder.Launch{first, settled}}); got[0] != first {
		t.Error("a launch that changes nothing comes first")
	}
}

func TestNamesStayText(t *testing.T) {
	parent := t.TempDir()
	if err := os.WriteFile(filepath.Join(parent, "Gemm.toml"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range [][2]string{
		{"gemm", "gemm_2"}, {"_ZN3lib4gemmILi64EEEvPf", "gemm_3"}, {"../$(a b)\n", "_a_b_"}, {"-rf", "_rf"}, {"..", "kernel"}, {"核", "kernel_2"},
	} {
		if got, err := claimName(parent, c[0]); got != c[1] || err != nil {
			t.Errorf("%q gets the name %q, want %q: %v", c[0], got, c[1], err)
		}
	}
}

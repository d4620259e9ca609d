package diagnosis

import (
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/internal/counter"
	"github.com/kernmeter/kernmeter/internal/record"
)

// point takes figures as on a result line. Package analysis tests the rules on recorded ones.
func point(t *testing.T, figures string) Evidence {
	t.Helper()
	p, fields := Evidence{Nanos: 1e5, Bytes: 1e6, Counters: counter.Readings{}}, strings.Fields(figures)
	for i := 0; i < len(fields); i += 2 {
		value, err := strconv.ParseFloat(fields[i], 64)
		if err != nil || !counter.Is(fields[i+1]) {
			t.Fatalf("bad figure %s %s", fields[i], fields[i+1])
		}
		p.Counters[fields[i+1]] = value
	}
	return p
}

const (
	// card is a full grid with hardware counters, on which nothing is busy.
	card       = "97 %active 10 %issue 32 threads/inst 30 blocks/unit 8 max-blocks/unit 100 %max-occupancy 256 threads/block "
	persistent = card + "1 blocks/unit 2 max-blocks/unit 25 %max-occupancy "
	// library is a call whose launches tell nothing of their resources.
	library = "97 %active 10 %issue 1 blocks/unit "
	// gpu has no counters, and is neither launch- nor memory-bound.
	gpu = "5 %launch 10 %copy-rate 30 blocks/unit "
)

var cases = []struct {
	figures string
	limit   Limit
	says    string
}{
	{"", Unsure, "nothing is known"},
	{"90 %copying 3 %launch", Copy, "90% of the time"},
	{"80 %launch 1 blocks/unit", Launch, "more work"},
	{"163 %launch 1 blocks/unit", Launch, "takes as long"},
	{"80 %launch 5000 blocks/unit", Launch, "fewer blocks"},
	{"5 %launch 90 %copy-rate 400 %cache-size", Memory, "90% of the bandwidth of the device's own copy"},
	{"5 %launch 8 %copy-rate 20 %cache-size 4 hot-speedup", Memory, "4 times as fast with a hot cache"},
	{"5 %launch 0.5 %copy-rate 20 %cache-size 1.6 hot-speedup", Kernel, ""},
	{"5 %launch 0.5 %copy-rate 20 %cache-size 6 hot-speedup", Memory, ""},
	{"5 %launch 200 %copy-rate 20 %cache-size", Cache, "runs from the cache"},
	{"5 %launch 70 %copy-rate 10 %cache-size 1.02 hot-speedup", Kernel, "multiplies its speed by 1;"},
	{"5 %launch 8 %copy-rate 400 %cache-size", Kernel, "scattered accesses"},
	{"5 %launch 8 %copy-rate 0.25 blocks/unit", FewBlocks, "75% of them idle"},
	{gpu + "96 local-B/thread", Kernel, "96.0 B of local (private) memory"},
	{gpu + "25 %max-occupancy 2 max-blocks/unit 256 threads/block 128 regs/thread 4096 shared-B/block", Occupancy, "perhaps because registers hold"},
	{gpu + "25 %max-occupancy 2 max-blocks/unit 256 threads/block 32 regs/thread 99000 shared-B/block", Occupancy, "shared memory holds"},
	{gpu + "50 %max-occupancy 32 max-blocks/unit 32 threads/block 32 regs/thread 128 shared-B/block 100 blocks/unit", Occupancy, "the block's size"},

	{card + "20 %stall-wait", Unsure, "no one thing is the limit: the highest is the use of issue slots, at 10%"},
	{card + "78 %launch 54 %dram", Launch, "78%"},
	{card + "72 %launch 85 %dram", Memory, "85% of the peak"},
	{card + "1.5 blocks/unit", FewBlocks, "where 8 would fit"},
	{card + "87 %l2 3 %dram", Cache, "L2"},
	{card + "80 %l1 1000000 load-sectors/op", Cache, "L1"},
	{card + "92 %fp64 50 %issue", FP64, "92%"},
	{card + "92 %special 81 %stall-shared", Special, "92%"},
	{card + "85 %issue 40 %fp32 40 %int", Issue, "85%"},
	{card + "95 %l1 1000000 shared-wavefronts/op 94 %tensor", Tensor, "94%"},
	{card + "56 %issue 70 %stall-barrier", Barriers, "70%"},
	{card + "4 %active 2 %issue", Imbalance, "4% of the time"},
	{card + "42 %stall-memory 24 %stall-barrier", Latency, "42%"},
	{card + "70 %issue 8 threads/inst 8 threads/block", Divergence, "multiple of 32"},
	{card + "94 %l1 1000 shared-wavefronts/op 900 bank-conflicts/op 990 atomic-wavefronts/op", Atomics, "in shared memory"},
	{card + "23 %atomic 60 %l2 75 %dram", Memory, "nearest limit"}, // atomics that are spread out
	{card + "72 %l1 1000 shared-wavefronts/op 400 bank-conflicts/op 60 %issue", BankConflicts, "but expect little"},
	{card + "88 %l2 100 load-sectors/op 800 store-sectors/op 32 sectors/store 12.5 %store-use", Uncoalesced, "stores are uncoalesced: 32 sectors per request where 4 would do;"},
	// Where the used bytes were not counted, 16 sectors may be wide loads, and 32 cannot.
	{card + "88 %dram 800 load-sectors/op 16 sectors/load", Memory, ""},
	{card + "88 %dram 800 load-sectors/op 32 sectors/load", Uncoalesced, "at most 16 would do"},
	// All of a warp's threads read one word.
	{card + "88 %dram 800 load-sectors/op 1 sectors/load 12.5 %load-use", Memory, ""},
	// A pipe is not blamed for the issue slots while it is half idle.
	{card + "62 %issue 48 %int", Issue, "run fewer"},
	// Persistent kernels. One that loads asynchronously, or waits for other blocks, gains nothing from more.
	{persistent + "90 %stall-memory 1000 load-sectors/op 0 async-sectors/op", FewBlocks, "more threads"},
	{persistent + "90 %stall-memory 1000 load-sectors/op 1000 async-sectors/op", Latency, "more stages"},
	{persistent + "30 %stall-wait 12 %occupancy 1000 load-sectors/op 1000 async-sectors/op", Dependencies, "independent"},
	{persistent + "60 %stall-barrier", Barriers, ""},
	{"5 %launch 10 %copy-rate 1 blocks/unit 2 max-blocks/unit 25 %max-occupancy 98304 shared-B/block", Kernel, ""},
	// Warps that are specialised are meant to wait, and one thread starts the copies.
	{card + "60 %stall-barrier 5 threads/inst 1000 async-sectors/op", Unsure, ""},
	{card + "70 %l1 1000 shared-wavefronts/op 45 %tensor 67 %tensor-rate", SharedMemory, "serves more products, or use wgmma"},
	{card + "80 %special 45 %tensor 67 %tensor-rate", Special, "out of loops, or use wgmma"},
	// Tensor cores that are often idle need feeding first.
	{card + "90 %active 74 %tensor 100 %tensor-rate 55 %math-peak 32 %stall-barrier 2 kernels/op", Tensor, "32% of their time at barriers; keep the tensor cores fed across barriers, by more stages or by warps that take turns, or fuse"},
	{card + "65 %tensor 100 %tensor-rate 60 %math-peak", Tensor, "in use; overlap the products"},
	{card + "90 %tensor 100 %tensor-rate 40 %math-peak", Tensor, "multiply no padding"},
	{card + "90 %tensor 100 %tensor-rate 40 %math-peak 3 kernels/op", Tensor, "in use; fuse"},
	{card + "70 %l1 1000 shared-wavefronts/op 45 %tensor 100 %tensor-rate", SharedMemory, "larger tiles"},
	{card + "90 %tensor 100 %tensor-rate 76 %math-peak", Tensor, "in use; do fewer products, or use a narrower type"},
	{card + "60 %stall-queue", Latency, "wider accesses"},
	{card + "88 %dram 3 kernels/op", Memory, "in the longest of its 3 kernels"},
	// The arrays have a megabyte. Reuse comes before a small waste, and after a great one.
	{card + "91 %l1 5000000 load-sectors/op 8 sectors/load 50 %load-use", Cache, "threads load 80 times the bytes"},
	{card + "91 %l1 50000000 load-sectors/op 32 sectors/load 12.5 %load-use", Uncoalesced, ""},
	{card + "88 %dram 60000 load-sectors/op 3000000 dram-read-B/op", Memory, "3 times the bytes that it must move; move each byte once"},
	{card + "53 %issue 22 %stall-memory 29 %stall-shared 4700 load-sectors/op 18 sectors/load 22 %load-use", Uncoalesced, ""},
	{card + "81 %issue 44 %fp32 30 %fp64", Issue, "single precision"},
	{library + "80 %stall-memory 4 kernels/op 50000 store-sectors/op", Memory, "its 4 kernels store 1.60 MB, where its arrays have 1.00 MB; fuse"},
	{library + "80 %stall-memory 25 %occupancy", Latency, "or have more warps resident"},
	{library + "47 %tensor 100 %tensor-rate", Unsure, "overlap the products"},
	// An integrated GPU has no counters of its memory.
	{card + "90 %stall-memory 95 %copy-rate 400 %cache-size", Memory, ""},
	{card + "90 %dram 88 %roofline 5 %math-peak 67 fp32-peak-TFLOPS", Memory, "88% of its roofline (memory bandwidth), so the same work could be at most 1.14× as fast"},
	// With no FLOPs stated, the FP32 pipe bounds the gain. Idle threads and other kernels loosen that.
	{card + "88 %l1 1 %roofline 20 %fp32", Cache, "for 20% of the time, so the same arithmetic could be at most 5× as fast"},
	{card + "88 %l1 1 %roofline 20 %fp32 24 threads/inst", Cache, "at most 6.7×"},
	{"1 %roofline 50 a:%time 97 a:%active 5 a:%issue 88 a:%l1 20 a:%fp32 32 a:threads/inst", Cache, "at most 10×"},
	{card + "88 %l1 1 %roofline 20 %fp32 2 kernels/op", Cache, "the same work could be at most 100×"},
	{card + "88 %l1 1 %roofline 20 %fp32 1 %math-peak", Cache, "the same work could be at most 100×"},
	{"80 %launch 1 blocks/unit 2 %roofline", Launch, "at most 1.25×"},
	{"9 %launch 20 a:%time 80 b:%time 97 a:%active 90 a:%issue 97 b:%active 5 b:%issue 90 b:%dram", Memory, "in b, which takes 80% of the op, memory"},
}

func TestRules(t *testing.T) {
	for _, c := range cases {
		if d := Of(point(t, c.figures)); d.Limit != c.limit || !strings.Contains(d.String(), c.says) {
			t.Errorf("%s\ngives %s: %v\nwant %s, and %q", c.figures, d.Limit, d, c.limit, c.says)
		}
	}
}

// A chip may lack any counter, and any may be 0.
func TestAnyFiguresGiveASentence(t *testing.T) {
	var points []Evidence
	for _, c := range cases {
		points = append(points, point(t, c.figures))
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		p := Evidence{Nanos: 1e3 * float64(1+random.IntN(9)), Counters: counter.Readings{}}
		for range 2 {
			from := points[random.IntN(len(points))].Counters
			for _, unit := range from.Units() {
				if choice := random.IntN(8); choice > 0 {
					p.Counters[unit] = from[unit] * float64(min(choice-1, 1))
				}
			}
		}
		d := Of(p)
		if text := d.String(); d.Finding == "" || d.Evidence == "" || d.Advice == "" || broken.MatchString(text) {
			t.Fatalf("%v gives: %s", p.Counters, text)
		}
	}
}

var broken = regexp.MustCompile(`NaN|Inf|%!|e[+-]\d`)

func TestTheSweepIsEvidence(t *testing.T) {
	const (
		thin     = card + "1 blocks/unit 90 %stall-memory "
		conflict = card + "90 %l1 1000 shared-wavefronts/op 900 bank-conflicts/op "
	)
	neighbour := func(choice, figures string, nanos float64, outcome Outcome) Neighbour {
		p := point(t, figures)
		p.Nanos = nanos
		return Neighbour{choice, p, outcome}
	}
	slower, quicker := neighbour("grid=2", thin+"2 blocks/unit", 1.5e5, NoGain), neighbour("grid=4", thin+"4 blocks/unit", 5e4, Gain)
	for _, c := range []struct {
		figures       string
		neighbours    []Neighbour
		limit         Limit
		advice, shown string
	}{
		{thin, []Neighbour{slower}, Latency, "keep more bytes in flight", "grid=2 has more threads, but takes 1.50× as long"},
		{thin, []Neighbour{slower, quicker}, FewBlocks, "spread the work", "grid=4 has more threads, and is 2.00× as fast"},
		{thin, []Neighbour{neighbour("grid=2", thin+"2 blocks/unit", 9.5e4, Unclear)}, FewBlocks, "spread the work", ""},
		{thin, []Neighbour{neighbour("block=128", thin+"2 blocks/unit 128 threads/block", 1e5, NoGain)}, FewBlocks, "spread the work", ""},
		{thin, []Neighbour{neighbour("unroll=4", thin, 8e4, Gain)}, FewBlocks, "spread the work", "unroll=4 is 1.25× as fast"},
		{conflict, []Neighbour{neighbour("pad=1", conflict+"0 bank-conflicts/op", 1e5, NoGain)}, BankConflicts, "", "pad=1 has fewer conflicts, but is no faster"},
		// A neighbour that was not counted has not shown that it lacks conflicts.
		{conflict, []Neighbour{neighbour("pad=1", "", 1e5, NoGain)}, BankConflicts, "pad each row", ""},
	} {
		d := Of(point(t, c.figures), c.neighbours...)
		if d.Limit != c.limit || d.Shown != c.shown || !strings.HasPrefix(d.Advice, c.advice) || c.advice == "" && d.Advice != "" {
			t.Errorf("%s: %v\nwant %s, the advice %q, and %q", d.Limit, d, c.limit, c.advice, c.shown)
		}
	}
}

func TestTheLineBehindTheLimitIsNamed(t *testing.T) {
	line := func(kernel string, number int, stall record.Stall, share float64) record.SourceLine {
		return record.SourceLine{Kernel: kernel, Place: record.Place{File: "k.cu", Line: number}, Share: share, Raw: share, Stalls: []record.StallShare{{Stall: stall, Share: share}}}
	}
	lines := []record.SourceLine{line("a", 3, record.StallMemory, 50), line("a", 7, record.StallShared, 30), line("b", 20, record.StallMemory, 15), line("a", 9, record.StallMath, 5)}
	lines[0].Callers = []record.Place{} // as a worker sends none
	lines[1].Callers = []record.Place{{File: "tile.h", Line: 2}, {File: "k.cu", Line: 40}}
	for figures, want := range map[string]string{
		card + "88 %dram": "k.cu:3 takes 50% of the warps' time",
		card + "90 %l1 1000 shared-wavefronts/op 900 bank-conflicts/op":            "k.cu:7, called from k.cu:40, takes 30% of the warps' time",
		"20 a:%time 80 b:%time 97 b:%active 5 b:%issue 90 b:%dram":                 "k.cu:20 takes 15% of the warps' time",
		"20 b:%time 80 label:%time 97 label:%active 5 label:%issue 90 label:%dram": "k.cu:3 takes 50% of the warps' time",
		card + "90 %fp32":        "",
		card + "0.5 blocks/unit": "",
	} {
		p := point(t, figures)
		p.Lines.Lines = lines
		if _, got, _ := strings.Cut(Of(p).Evidence, "; "); got != want {
			t.Errorf("%s: %q, want %q", figures, got, want)
		}
	}
}

func TestTheMainCallerIsNamed(t *testing.T) {
	call := func(share float64, from int) record.SourceLine {
		return record.SourceLine{
			Place: record.Place{File: "mma.h", Line: 49}, Callers: []record.Place{{File: "k.cu", Line: from}, {File: "k.cu", Line: 157}},
			Share: share, Stalls: []record.StallShare{{Stall: record.StallMemory, Share: share}},
		}
	}
	for want, lines := range map[string][]record.SourceLine{
		"mma.h:49, called from k.cu:136, takes 46%":        {call(40, 136), call(6, 136)},
		"mma.h:49, called mostly from k.cu:136, takes 46%": {call(20, 9), call(13, 136), call(13, 136)},
		"mma.h:49, called partly from k.cu:136, takes 46%": {call(20, 136), call(13, 9), call(13, 10)},
	} {
		p := point(t, card+"88 %dram")
		p.Lines.Lines = lines
		if got := Of(p).Evidence; !strings.Contains(got, want) {
			t.Errorf("%q, want %q", got, want)
		}
	}
}

func TestTheLineFitsTheAdvice(t *testing.T) {
	p := point(t, card+"70 %l1 1000 shared-wavefronts/op")
	p.Lines.Lines = []record.SourceLine{
		{Place: record.Place{File: "k.cu", Line: 26}, Share: 40, Stalls: []record.StallShare{{Stall: record.StallBarrier, Share: 40}}},
		{Place: record.Place{File: "k.cu", Line: 80}, Share: 13, Stalls: []record.StallShare{{Stall: record.StallShared, Share: 9}, {Stall: record.StallIssue, Share: 4}}},
	}
	if got := Of(p).Evidence; !strings.Contains(got, "k.cu:80 takes 13%") {
		t.Errorf("%q, want the line that mostly waits for shared memory", got)
	}
	p.Counters = point(t, card+"74 %tensor 100 %tensor-rate 32 %stall-barrier").Counters
	if got := Of(p).Evidence; !strings.Contains(got, "k.cu:26 takes 40%") {
		t.Errorf("%q, want the line with the barriers", got)
	}
}

package sass

import (
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/lists"
)

func unzip(t *testing.T, name string) []byte {
	t.Helper()
	file, err := os.Open("testdata/" + name + ".gz")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	reader, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	content, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// A listed is an instruction as nvdisasm shows it.
type listed struct {
	kernel                string
	at                    int
	guard, name, operands string
	stack                 string
	newLine               bool
	target                int // of a branch or a call
}

func (l listed) mnemonic() string { return strings.Split(l.name, ".")[0] }

var (
	listedInstruction = regexp.MustCompile(`^\s+/\*([0-9a-f]+)\*/\s+(@\S+ )?([\w.]+)(.*);`)
	listedPlace       = regexp.MustCompile(`//## File "([^"]+)", line (\d+)`)
	listedTarget      = regexp.MustCompile("`\\((.+)\\)")
)

func listing(t *testing.T, arch string) (all []listed) {
	t.Helper()
	var kernel, stack string
	var places, labels []string
	addresses := map[string]int{}
	for line := range strings.Lines(string(unzip(t, arch+".txt"))) {
		if name, isSection := strings.CutPrefix(strings.TrimSpace(line), ".text."); isSection {
			kernel = strings.TrimSuffix(name, ":")
		} else if label, isLabel := strings.CutSuffix(line, ":\n"); isLabel {
			labels = append(labels, label)
		} else if m := listedPlace.FindStringSubmatch(line); m != nil {
			places = append(places, path.Base(m[1])+":"+m[2])
		} else if m := listedInstruction.FindStringSubmatch(line); m != nil {
			address, _ := strconv.ParseInt(m[1], 16, 64)
			for _, label := range labels {
				addresses[label] = int(address) / instructionBytes
			}
			if places != nil {
				stack = strings.Join(places, " ")
			}
			all, places, labels = append(all, listed{kernel, int(address) / instructionBytes, m[2], m[3], m[4], stack, places != nil, 0}), nil, nil
		}
	}
	for i, l := range all {
		if m := listedTarget.FindStringSubmatch(l.operands); m != nil {
			all[i].target = addresses[m[1]]
		}
	}
	return all
}

func stackText(frames []device.Frame) string {
	return strings.Join(lists.Map(frames, func(f device.Frame) string { return fmt.Sprint(path.Base(f.File.Path), ":", f.Line) }), " ")
}

func eachArch(t *testing.T, test func(t *testing.T, image []byte, code []listed)) {
	t.Helper()
	for _, arch := range []string{"sm_70", "sm_75", "sm_80", "sm_90a", "sm_100a", "sm_120"} {
		t.Run(arch, func(t *testing.T) { test(t, unzip(t, arch+".cubin"), listing(t, arch)) })
	}
}

var mnemonicsOf = map[unit]string{
	special:      "FLO BREV FCHK F2F F2I I2F FRND MUFU POPC",
	constant:     "S2R S2UR LDC LDCU R2UR",
	shared:       "LDS STS LDSM STSM ATOMS SHFL MATCH REDUX",
	barrier:      "BAR B2R SYNCS FENCE MEMBAR",
	load:         "LD LDG LDL SULD TEX TLD LDGSTS LDGDEPBAR UTMALDG UBLKCP",
	store:        "ST STG STL SUST ATOM ATOMG RED REDG",
	asyncProduct: "HGMMA IGMMA QGMMA",
}

func unitOf(mnemonic string) unit {
	for unit, mnemonics := range mnemonicsOf {
		if slices.Contains(strings.Fields(mnemonics), mnemonic) {
			return unit
		}
	}
	return arithmetic
}

func TestDecodingAgreesWithNvdisasm(t *testing.T) {
	conditional := regexp.MustCompile(`\.DIV|\.CONV| !?U?P\d,`)
	eachArch(t, func(t *testing.T, image []byte, code []listed) {
		c, err := parse(image)
		if err != nil || len(code) < 300 {
			t.Fatalf("%d instructions are listed; %v", len(code), err)
		}
		for _, l := range code {
			s, _, err := c.find(l.kernel, 0)
			if err != nil {
				t.Fatal(err)
			}
			in := s.code[l.at]
			check := func(what string, got, want any) {
				if got != want {
					t.Errorf("%s+%#x, %s%s%s: %s is %v, want %v", l.kernel, l.at*instructionBytes, l.guard, l.name, l.operands, what, got, want)
				}
			}
			check("its unit", in.unit(), unitOf(l.mnemonic()))
			if stack := stackText(rowAt(s.rows, uint64(l.at)*instructionBytes).stack()); l.newLine {
				check("its stack", stack, l.stack)
			} else { // nvdisasm says nothing where only a caller changes
				check("its line", strings.Fields(stack)[0], strings.Fields(l.stack)[0])
			}
			leaves := slices.Contains([]string{"BRA", "BRX", "EXIT", "RET"}, l.mnemonic())
			check("falling through", in.fallsThrough(), !leaves || l.guard != "" || conditional.MatchString(l.name+l.operands))
			if l.mnemonic() == "BRA" || strings.HasPrefix(l.name, "CALL.REL") {
				check("leading to its target", slices.Contains(s.before[l.target], l.at), true)
			}
			scoreboard, pending, counts := in.awaitsCount()
			if check("DEPBAR.LE", counts, l.name == "DEPBAR.LE"); counts {
				check("what it awaits", fmt.Sprintf("SB%d, %#x", scoreboard, pending), strings.TrimSpace(strings.Split(l.operands, ", {")[0]))
			}
		}
	})
}

// lineOf returns the place in mixed.cu that a comment names.
func lineOf(t *testing.T, comment string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/mixed.cu")
	before, _, found := strings.Cut(string(text), "// "+comment+"\n")
	if !found {
		t.Fatalf("no line has the comment %q: %v", comment, err)
	}
	return fmt.Sprint("mixed.cu:", strings.Count(before, "\n")+1)
}

// blamed returns the samples that each line of mixed.cu gets for one stall, with its callers there.
func blamed(t *testing.T, image []byte, stall string, counts ...Count) map[string]float64 {
	t.Helper()
	lines, err := Attribute(image, Evidence{Counts: counts})
	if err != nil {
		t.Fatal(err)
	}
	found := map[string]float64{}
	for _, line := range lines {
		if line.Blamed[stall] > 0 {
			found[stackText(lists.Where(line.Stack, func(f device.Frame) bool { return f.File.Path == "/src/mixed.cu" }))] += line.Blamed[stall]
		}
	}
	return found
}

func first(code []listed, kernel, mnemonic, line string) (found listed, ok bool) {
	i := slices.IndexFunc(code, func(l listed) bool {
		return l.kernel == kernel && l.mnemonic() == mnemonic && strings.HasSuffix(l.stack, line)
	})
	return code[max(i, 0)], i >= 0
}

func samplesAt(l listed, past int, reason string) Count {
	return Count{l.kernel, uint64(l.at+past) * instructionBytes, reason, 1000}
}

func TestAWaitIsBlamedOnItsCause(t *testing.T) {
	eachArch(t, func(t *testing.T, image []byte, code []listed) {
		want := func(what string, found map[string]float64, line string, least float64) {
			if found[line] < least-0.01 {
				t.Errorf("%s: got %v, want %v at %s", what, found, least, line)
			}
		}
		use, _ := first(code, "loop", "FFMA", lineOf(t, "use"))
		inLoop, before := lineOf(t, "inlined load")+" "+lineOf(t, "call"), lineOf(t, "first load")
		want("the load of the last iteration", blamed(t, image, "memory", samplesAt(use, 0, longScoreboard), samplesAt(use, 0, issuing)), inLoop, 990)

		// If the loop mostly runs once, the load before it is as likely.
		load, _ := first(code, "loop", "LDG", before)
		want("the load before the loop", blamed(t, image, "memory", samplesAt(use, 0, longScoreboard), samplesAt(use, 0, issuing), samplesAt(load, 0, issuing)), before, 250)

		bar, _ := first(code, "loop", "BAR", "")
		want("a barrier", blamed(t, image, "barrier", samplesAt(bar, 1, "barrier")), lineOf(t, "barrier"), 1000)

		call, _ := first(code, "loop", "CALL", "")
		want("the slow path of a division", blamed(t, image, "issue", samplesAt(listed{kernel: "loop", at: call.target}, 2, issuing)), lineOf(t, "division"), 1000)

		if wait, asynchronous := first(code, "staged", "DEPBAR", ""); asynchronous {
			for past := range 2 {
				want("the older of two copies", blamed(t, image, "memory", samplesAt(wait, past, longScoreboard)), lineOf(t, "first copy"), 1000)
			}
		}
	})
}

func TestTwoCallsOfOneIntrinsicKeepTheirOwnLines(t *testing.T) {
	stores := lists.Where(listing(t, "sm_75"), func(l listed) bool { return l.kernel == "staged" && l.mnemonic() == "STS" })
	found := blamed(t, unzip(t, "sm_75.cubin"), "issue", samplesAt(stores[0], 0, issuing), samplesAt(stores[1], 0, issuing))
	if len(found) != 2 || found[lineOf(t, "first copy")] == 0 {
		t.Errorf("got %v", found)
	}
}

func TestEverySampleIsCountedOnce(t *testing.T) {
	eachArch(t, func(t *testing.T, image []byte, code []listed) {
		var counts []Count
		for _, l := range code {
			for _, reason := range []string{longScoreboard, shortScoreboard, "wait", "drain", "warpgroup_arrive", issuing, "of a later card"} {
				counts = append(counts, samplesAt(l, 0, reason))
			}
		}
		lines, err := Attribute(image, Evidence{Counts: counts})
		var raw, blamed float64
		for _, line := range lines {
			raw += line.Raw
			for _, samples := range line.Blamed {
				blamed += samples
			}
		}
		if want := fmt.Sprint(1000 * len(counts)); err != nil || fmt.Sprintf("%.0f", raw) != want || fmt.Sprintf("%.0f", blamed) != want {
			t.Errorf("%v raw and %v blamed samples, want %s; %v", raw, blamed, want, err)
		}
	})
}

func TestADamagedLineTableGivesAnErrorOrLines(t *testing.T) {
	image := unzip(t, "sm_90a.cubin")
	c, err := parse(image)
	if err != nil {
		t.Fatal(err)
	}
	table, random, refused := c.file.Section(".debug_line"), rand.New(rand.NewPCG(1, 2)), 0
	for range 500 {
		damaged := slices.Clone(image)
		for range 3 {
			damaged[table.Offset+random.Uint64N(table.Size)] = byte(random.Uint32())
		}
		if _, err := Attribute(damaged, Evidence{Counts: []Count{{"loop", 64, "wait", 1}}}); err != nil {
			refused++
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
	for _, count := range []Count{{"absent", 0, "wait", 1}, {"loop", 1 << 20, "wait", 1}} {
		if _, err := Attribute(image, Evidence{Counts: []Count{count}}); err == nil || !strings.Contains(err.Error(), count.Function) {
			t.Errorf("%v: got %v", count, err)
		}
	}
}

package console

import (
	"errors"
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/internal/origin"
	"github.com/kernmeter/kernmeter/internal/record"
)

// shown returns what a console prints for these records.
func shown(t *testing.T, records ...record.Record) string {
	t.Helper()
	var out strings.Builder
	c := New(&out, origin.Origin{}, Options{})
	for _, r := range records {
		if err := c.Write(r); err != nil {
			t.Fatal(err)
		}
	}
	return out.String()
}

func TestMoreRoundsAreSuggestedOnlyAfterASample(t *testing.T) {
	name := record.ParseName("BenchmarkA/dev=host/n=1")
	for _, c := range []struct {
		point record.Record
		want  bool
	}{
		{record.Sample{Name: name, Ops: 1, Figures: []record.Figure{{Value: 10, Unit: "ns/op"}}}, true},
		{record.Failure{Name: name, Cause: "wrong"}, false},
	} {
		if out := shown(t, c.point, record.End{Rounds: 1}); strings.Contains(out, "one round is too few") != c.want {
			t.Errorf("after a %T:\n%s", c.point, out)
		}
	}
}

func TestThePeakIsSaidToBeOfBandwidth(t *testing.T) {
	sample := record.Sample{Name: record.ParseName("BenchmarkA/dev=cuda0"), Ops: 1, Figures: []record.Figure{
		{Value: 10, Unit: "ns/op"}, {Value: 12, Unit: "%peak"}, {Value: 76, Unit: "%roofline"}, {Value: 24, Unit: "%dram"},
	}}
	if out := shown(t, sample, record.End{}); !strings.Contains(out, "%peak is a share of the memory's peak bandwidth") {
		t.Errorf("result lines:\n%s", out)
	}
	var out strings.Builder
	brief := New(&out, origin.Origin{}, Options{}).Brief(true)
	if err := errors.Join(brief.Write(sample), brief.Write(record.End{})); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(out.String(), "time  of peak bandwidth  of the roofline\n") {
		t.Errorf("table:\n%s", &out)
	}
}

func TestATerminalShowsOnlyTheCostliestLines(t *testing.T) {
	profile := record.LineProfile{Name: record.ParseName("BenchmarkA/dev=cuda0"), Samples: 500}
	for line := range 10 {
		profile.Lines = append(profile.Lines, record.SourceLine{Kernel: "k", Place: record.Place{File: "k.cu", Line: line + 1}, Share: 10})
	}
	var terminal strings.Builder
	if err := New(&terminal, origin.Origin{Stdout: origin.Terminal}, Options{}).Write(profile); err != nil {
		t.Fatal(err)
	}
	if few, all := strings.Count(terminal.String(), "k.cu"), strings.Count(shown(t, profile), "k.cu"); few != shownLines || all != 10 {
		t.Errorf("a terminal has %d lines, and a pipe %d", few, all)
	}
}

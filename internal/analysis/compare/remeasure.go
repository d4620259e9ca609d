package compare

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/kernmeter/kernmeter/internal/analysis"
)

// Remeasure returns a shell command that measures a change's point again, alone and
// with twice the samples.
func (c Change) Remeasure() string {
	p := c.New
	levels := strings.Split("Benchmark"+p.Stem, "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$" // go test matches each level unanchored
	}
	pkg := p.Config.Pkg()
	if pkg == "" || strings.HasPrefix(pkg, "-") {
		pkg = "."
	}
	count := max(10, 2*len(c.After.Values))
	words := []string{"go", "test", pkg, "-run", "^$", "-bench", strings.Join(levels, "/"), "-count", strconv.Itoa(count)}
	if procs := p.Axes.Get(analysis.KeyProcs); procs != "" {
		words = append(words, "-cpu", procs)
	}
	words = append(words, sweepFlags(p)...)
	return shellescape.QuoteCommand(words)
}

// MoreSamples says how to get count samples on each side of a change.
func (c Change) MoreSamples(count int) string {
	if c.New.Foreign() {
		return fmt.Sprintf("Run both sides %d times or more, and concatenate each side's files", count)
	}
	return fmt.Sprintf("Measure both sides with -count=%d or more", count)
}

// sweepFlags returns the harness's flags that put p into the sweep: its device may
// not be a default one, and its values may have come from -short or -axis.
func sweepFlags(p *analysis.Result) []string {
	dev := p.Axes.Get(analysis.KeyDevice)
	if dev == "" || p.Config.Get("timer") == "" {
		return nil
	}
	words := []string{"-device", dev}
	flags := p.Run.Meta.Get("flags")
	if shortFlag.MatchString(flags) {
		words = append(words, "-short")
	}
	if timerFlag.MatchString(flags) && strings.HasPrefix(dev, "cuda") {
		words = append(words, "-timer", p.Config.Get("timer"))
	}
	for _, m := range axisFlag.FindAllStringSubmatch(flags, -1) {
		if value := p.Axes.Get(m[1]); value != "" {
			words = append(words, "-axis", m[1]+"="+value)
		}
	}
	return words
}

var (
	shortFlag = regexp.MustCompile(`-(test\.)?short(=true)?( |$)`)
	timerFlag = regexp.MustCompile(`-timer[ =]`)
	axisFlag  = regexp.MustCompile(`-axis[ =]['"]?([^ =]+)=`)
)

// Package hotspot makes a point's record of source lines from a device's samples. It decides which
// files are the user's, names them without the machine's paths, and keeps the lines that matter.
package hotspot

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/record"
)

// minShare is the least that gets an entry, which bounds a profile at 1,000 of them.
const minShare = 0.2

// A Step is a launch of an op, or with only Nanos, a step in which another library launches kernels.
type Step struct {
	Nanos  float64
	Entry  string // the kernel's name in its binary
	Source device.Source
	Name   string // for the kernel, in place of its own
}

// Profile returns the lines of an op. A kernel's lines together get its share of the steps' time,
// since a kernel that leaves multiprocessors idle gets fewer samples than its time is worth.
func Profile(steps []Step, samples []device.LineSamples) record.LineProfile {
	var totalNanos float64
	nanos := map[string]float64{} // by entry, which is "" for all that other libraries launch
	for _, step := range steps {
		nanos[step.Entry] += step.Nanos
		totalNanos += step.Nanos
	}
	stepOf := func(s device.LineSamples) int {
		return slices.IndexFunc(steps, func(step Step) bool { return step.Entry == s.Function })
	}
	var profile record.LineProfile
	var found []foundLine
	var taken float64
	files := newFileSet()
	for _, group := range lists.GroupBy(samples, stepOf) {
		var step Step
		if i := stepOf(group[0]); i >= 0 {
			step = steps[i]
		}
		var count float64
		for _, s := range group {
			count += s.Raw
		}
		if count == 0 || nanos[step.Entry] == 0 {
			continue
		}
		taken += count
		for _, s := range group {
			line := newLine(s, 100*nanos[step.Entry]/totalNanos/count)
			line.Kernel = cmp.Or(step.Name, kernelName(s.Function))
			found = append(found, foundLine{line, files.usersFrames(s, step.Source)})
		}
	}
	files.name()
	profile.Samples, profile.Lines = int(taken+0.5), prune(lists.Map(found, foundLine.placed))
	profile.Files = files.keep(profile.Lines)
	return profile
}

// A foundLine is one whose files have no names yet.
type foundLine struct {
	record.SourceLine
	frames []frame
}

func (l foundLine) placed() record.SourceLine {
	if places := lists.Map(l.frames, func(f frame) record.Place { return record.Place{File: f.file.name, Line: f.line} }); len(places) > 0 {
		l.Place, l.Callers = places[0], append([]record.Place(nil), places[1:]...) // nil without any, as when it is read back
	}
	return l.SourceLine
}

func newLine(s device.LineSamples, scale float64) (line record.SourceLine) {
	line.Raw = s.Raw * scale
	for stall, count := range s.Blamed {
		line.Add(record.SourceLine{Share: count * scale, Stalls: []record.StallShare{{Stall: record.Stall(stall), Share: count * scale}}})
	}
	return line
}

// kernelName leaves out namespaces and template arguments, which may fill a page.
func kernelName(entry string) string {
	name := demangle.Filter(entry, demangle.NoParams, demangle.NoTemplateParams)
	return name[strings.LastIndexByte(name, ':')+1:]
}

// prune merges the entries of one line and one chain of calls. Chains that cost little are merged
// too, so that the line keeps its share, and lines that cost little are left out.
func prune(lines []record.SourceLine) []record.SourceLine {
	matters := func(l record.SourceLine) bool { return max(l.Share, l.Raw) >= minShare }
	lines = merge(lines)
	for i, line := range lines {
		if !matters(line) && len(line.Callers) > 1 {
			lines[i].Callers = line.Callers[len(line.Callers)-1:] // the kernel's own line
		}
	}
	lines = merge(lines)
	for i, line := range lines {
		if !matters(line) {
			lines[i].Callers = nil
		}
	}
	lines = lists.Where(merge(lines), matters)
	slices.SortStableFunc(lines, func(a, b record.SourceLine) int { return cmp.Compare(b.Share, a.Share) })
	return lines
}

func merge(lines []record.SourceLine) []record.SourceLine {
	groups := lists.GroupBy(lines, func(l record.SourceLine) string { return fmt.Sprint(l.Kernel, " ", l.Place, l.Callers) })
	return lists.Map(groups, func(same []record.SourceLine) record.SourceLine {
		for _, line := range same[1:] {
			same[0].Add(line)
		}
		return same[0]
	})
}

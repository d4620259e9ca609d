// Package ranking answers, in one screen, which choice of the tunable axes won.
package ranking

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/perf/benchmath"

	"github.com/kernmeter/kernmeter/internal/space"
)

// A Table is one sweep's measured points on one device, in sweep order.
type Table struct {
	Tunable []string // the axes that are choices
	Points  []Point
}

// A Point is a full name with its samples of ns/op, of which there is at least one.
type Point struct {
	Name    string
	Samples []float64
}

const (
	maxLines = 18 // with the closing lines, a terminal's 24
	maxWidth = 110
	maxSizes = 3

	// A choice ties if it is within this share of the best.
	margin = 0.02
	// It ties too if the U-test cannot tell the two apart, given enough samples
	// for it to tell anything.
	enoughSamples = 4
)

// Lines names the best choice of each table at a few sizes, and those that tie.
func Lines(tables []Table) []string {
	var all [][]contest
	for _, t := range tables {
		if contests := t.contests(); len(contests) > 0 {
			all = append(all, contests)
		}
	}
	if len(all) == 0 {
		return nil
	}
	sizes := min(max(maxLines/len(all), 1), maxSizes)
	var lines []string
	for i, contests := range all {
		if len(all) > maxLines && i == maxLines-1 {
			return append(lines, fmt.Sprintf("and %d more sweeps, which benchplot ranks", len(all)-i))
		}
		for _, c := range spread(contests, sizes) {
			lines = append(lines, c.verdict())
		}
	}
	return lines
}

// A contest is the choices that were measured under one set of conditions.
type contest struct {
	title      string
	conditions []string // each key=value
	entries    []entry
}

type entry struct {
	choice []string // each key=value
	sample *benchmath.Sample
	median float64
}

// contests returns one contest for each size, smallest first, with the other
// conditions at their first values.
func (t Table) contests() []contest {
	var contests []contest
	byTitle := map[string]int{}
	for _, p := range t.Points {
		name, _ := space.ParseName(p.Name)
		var conditions, choice []string
		for _, level := range name.Levels {
			if key, _, _ := strings.Cut(level, "="); slices.Contains(t.Tunable, key) {
				choice = append(choice, level)
			} else {
				conditions = append(conditions, level)
			}
		}
		title := strings.TrimPrefix(name.Benchmark, "Benchmark") + " " + strings.Join(slices.Concat([]string{name.Device}, conditions), " ")
		if _, known := byTitle[title]; !known {
			byTitle[title] = len(contests)
			contests = append(contests, contest{title: title, conditions: conditions})
		}
		sample := benchmath.NewSample(slices.Clone(p.Samples), &benchmath.DefaultThresholds)
		sorted := sample.Values
		median := (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
		c := &contests[byTitle[title]]
		c.entries = append(c.entries, entry{choice, sample, median})
	}
	contests = slices.DeleteFunc(contests, func(c contest) bool { return len(c.entries) < 2 })
	if len(contests) == 0 {
		return nil
	}
	return alongSize(contests)
}

func alongSize(contests []contest) []contest {
	size, first := sizeAxis(contests), contests[0].conditions
	free := make([]bool, len(first))
	for i := range free {
		free[i] = size >= 0 && inStep(contests, size, i)
	}
	contests = slices.DeleteFunc(contests, func(c contest) bool {
		for i, level := range c.conditions {
			if !free[i] && level != first[i] {
				return true
			}
		}
		return false
	})
	if size >= 0 {
		slices.SortStableFunc(contests, func(a, b contest) int {
			x, _ := number(a.conditions[size])
			y, _ := number(b.conditions[size])
			return cmp.Compare(x, y)
		})
	}
	return contests
}

// inStep reports whether the condition at one place follows from that at another.
func inStep(contests []contest, leader, follower int) bool {
	follows := map[string]string{}
	for _, c := range contests {
		if level, seen := follows[c.conditions[leader]]; seen && level != c.conditions[follower] {
			return false
		}
		follows[c.conditions[leader]] = c.conditions[follower]
	}
	return true
}

// sizeAxis returns the place of the numeric condition with the most values, or -1.
func sizeAxis(contests []contest) int {
	best, most := -1, 1
	for i, level := range contests[0].conditions {
		values := map[string]bool{}
		for _, c := range contests {
			values[c.conditions[i]] = true
		}
		if _, numeric := number(level); numeric && len(values) > most {
			best, most = i, len(values)
		}
	}
	return best
}

func number(level string) (float64, bool) {
	_, text, _ := strings.Cut(level, "=")
	v, err := strconv.ParseFloat(text, 64)
	return v, err == nil
}

// spread picks count contests evenly, always with the last.
func spread(contests []contest, count int) []contest {
	if len(contests) <= count {
		return contests
	}
	picked := make([]contest, count)
	last := len(contests) - 1
	for i := range picked {
		picked[count-1-i] = contests[last-i*last/max(count-1, 1)]
	}
	return picked
}

func (c contest) verdict() string {
	slices.SortStableFunc(c.entries, func(a, b entry) int { return cmp.Compare(a.median, b.median) })
	best := c.entries[0]
	value, prefix := humanize.ComputeSI(best.median / 1e9)
	line := fmt.Sprintf("%s: %s, %.4g %ss", c.title, strings.Join(best.choice, "/"), value, prefix)
	var ties []string
	for _, e := range c.entries[1:] {
		if e.ties(best) {
			// A tie shows only where it differs from the best.
			ties = append(ties, strings.Join(slices.DeleteFunc(slices.Clone(e.choice), func(level string) bool {
				return slices.Contains(best.choice, level)
			}), "/"))
		}
	}
	for i, tie := range ties {
		switch {
		case i == 0:
			line += "; ties: " + tie
		case len(line)+len(tie) > maxWidth-len(",  and 99 more"):
			return fmt.Sprintf("%s and %d more", line, len(ties)-i)
		default:
			line += ", " + tie
		}
	}
	return line
}

func (e entry) ties(best entry) bool {
	if e.median <= best.median*(1+margin) {
		return true
	}
	if min(len(e.sample.Values), len(best.sample.Values)) < enoughSamples {
		return false
	}
	comparison := benchmath.AssumeNothing.Compare(best.sample, e.sample)
	return comparison.P > comparison.Alpha
}

package plot

import (
	"cmp"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/counter"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/plot/selection"
	"github.com/kernmeter/kernmeter/internal/quantity"
)

// maxEmbeddedSamples are the most of one point and unit that the page holds: all that
// confirming gives a choice, so that the script comes to the same verdicts.
const maxEmbeddedSamples = 100

// pageData is what the page's script explores. It is held in columns, with an entry for
// each point, so that 100,000 points stay small and quick to scan.
type pageData struct {
	Benchmarks []*benchmarkData `json:"benchmarks"`
	Machines   []machineData    `json:"machines"`
	Searches   []searchData     `json:"searches"`
	Rule       ruleData         `json:"rule"`
	Source     *sourceData      `json:"source"` // nil if no point has lines

	home map[*analysis.Result]*benchmarkData
}

// ruleData holds the constants of the rule by which points are told apart.
type ruleData struct {
	Margin     float64 `json:"margin"`
	Samples    int     `json:"samples"`
	Deviations float64 `json:"deviations"`
	GapRanges  float64 `json:"gapRanges"`
}

var rule = ruleData{analysis.TieMargin, analysis.TestableSamples, analysis.DifferenceDeviations, analysis.GapRanges}

type benchmarkData struct {
	Title   string           `json:"title"` // no other has it
	Size    string           `json:"size"`
	Axes    []axisData       `json:"axes"`
	Units   []unitData       `json:"units"`
	Score   int              `json:"score"`   // the unit that ranks
	Machine []int            `json:"machine"` // into pageData.Machines
	Notes   map[int][]string `json:"notes"`
	// Disqualified marks the points whose choice may not win, and SameAs gives the point whose samples rank each copy.
	Disqualified map[int]bool `json:"disqualified"`
	SameAs       map[int]int  `json:"sameAs"`
	HeldDown     map[int]bool `json:"heldDown"` // the points of a card that did not recover
	Limits       *axisData    `json:"limits"`   // nil without counters

	family *analysis.Family
}

type axisData struct {
	Key     string    `json:"key"`
	Label   string    `json:"label"`
	Values  []string  `json:"values"`
	Short   []string  `json:"short"`
	Numbers []float64 `json:"numbers"`
	Of      []int     `json:"of"` // into Values, or -1 for none
	Choice  bool      `json:"choice"`
	Fold    bool      `json:"fold"`    // it is a choice that is shown at its best, as numeric ones are
	Bare    bool      `json:"bare"`    // its values speak for themselves
	Follows bool      `json:"follows"` // it moves in step with the size
}

type unitData struct {
	Unit     string             `json:"unit"`
	Name     string             `json:"name"`
	Better   analysis.Direction `json:"better"`
	Rate     bool               `json:"rate"`
	Counter  bool               `json:"counter"`
	Prefixes []quantity.Prefix  `json:"prefixes"`
	Median   numbers            `json:"median"`
	Low      numbers            `json:"low"`
	High     numbers            `json:"high"`
	Count    []int              `json:"count"`
	Samples  []numbers          `json:"samples"` // nil for a counter, and for a rate, which restates the time
}

// A machineData is a device as one run had it.
type machineData struct {
	Device    string  `json:"device"`
	Model     string  `json:"model"`
	Timer     string  `json:"timer"`
	Launch    string  `json:"launch"`
	Peak      float64 `json:"peak"`
	Run       string  `json:"run"`
	Older     bool    `json:"older"`
	Published bool    `json:"published"`
}

// numbers are written to seven digits, and as null where there is none.
type numbers []float64

func (n numbers) MarshalJSON() ([]byte, error) {
	text := append(make([]byte, 0, 2+10*len(n)), '[')
	for i, v := range n {
		if i > 0 {
			text = append(text, ',')
		}
		if math.IsNaN(v) || math.IsInf(v, 0) {
			text = append(text, "null"...)
		} else {
			text = strconv.AppendFloat(text, v, 'g', 7, 64)
		}
	}
	return append(text, ']'), nil
}

// newPageData takes the devices in the order in which to offer them.
func newPageData(families []*analysis.Family, inputs []*analysis.Input, devices []string) *pageData {
	d := &pageData{Benchmarks: []*benchmarkData{}, Rule: rule, home: map[*analysis.Result]*benchmarkData{}}
	type machineKey struct {
		run    *analysis.Run
		config *analysis.Environment
		device string
	}
	machines, uses, emptyLaunch := map[machineKey]int{}, map[string]int{}, selection.EmptyLaunch(inputs)
	for _, f := range families {
		b := &benchmarkData{Title: f.Title, Size: f.Size, Axes: withPeerTools(axesOf(f, devices), f.Points), Notes: map[int][]string{}, family: f}
		if uses[f.Title]++; uses[f.Title] > 1 {
			b.Title += " (" + strings.Join(f.Keys, ", ") + ")"
			if uses[b.Title]++; uses[b.Title] > 1 {
				b.Title += " #" + strconv.Itoa(uses[b.Title])
			}
		}
		score := f.Points[0].Score()
		for i, unit := range analysis.LeadingUnits(f.Points) {
			if b.Units = append(b.Units, unitOf(f.Points, unit)); score != nil && unit == score.Unit {
				b.Score = i
			}
		}
		for i, p := range f.Points {
			key := machineKey{p.Run, p.Config, p.Device}
			if _, known := machines[key]; !known {
				machines[key] = len(d.Machines)
				d.Machines = append(d.Machines, machineData{
					p.Device, p.Config.Model(), p.Config.Get("timer"), emptyLaunch(p), p.Config.Bytes("peak-bandwidth"), p.Run.Cite(), p.Older, p.Run.Published,
				})
			}
			d.home[p], b.Machine = b, append(b.Machine, machines[key])
			if failure := p.FailedElsewhere; failure != nil {
				b.Notes[i] = []string{"The same choice failed at " + failure.Name + ": " + failure.Cause}
			}
		}
		b.addStandings()
		b.addDiagnoses()
		d.Benchmarks = append(d.Benchmarks, b)
	}
	return d
}

func (b *benchmarkData) addStandings() {
	b.Disqualified, b.HeldDown, b.SameAs = map[int]bool{}, map[int]bool{}, map[int]int{}
	copies := map[*analysis.Result][]int{}
	for i, p := range b.family.Points {
		if p.FailedElsewhere != nil {
			b.Disqualified[i] = true
		}
		if p.HeldDown {
			b.HeldDown[i] = true
		}
		if p.SameAs != nil {
			copies[p.SameAs] = append(copies[p.SameAs], i)
		}
	}
	for i, p := range b.family.Points {
		for _, copied := range copies[p] {
			b.SameAs[copied] = i
		}
	}
}

var axisLabels = map[string]string{analysis.KeyDevice: "device", analysis.KeyFile: "file", analysis.KeyName: "benchmark", analysis.KeyVariant: "configuration"}

func axesOf(f *analysis.Family, devices []string) []axisData {
	keys := slices.Clone(f.Keys)
	for _, axis := range f.Points[0].Axes {
		if !slices.Contains(keys, axis.Key) {
			keys = append(keys, axis.Key)
		}
	}
	return lists.Map(keys, func(key string) axisData {
		values := analysis.ValuesOf(f.Points, key)
		if key == analysis.KeyDevice {
			slices.SortStableFunc(values.Values, func(a, b string) int {
				return cmp.Compare(uint(slices.Index(devices, a)), uint(slices.Index(devices, b)))
			})
		}
		axis := axisData{
			Key: key, Label: cmp.Or(axisLabels[key], key), Values: values.Values,
			Choice: slices.Contains(f.Choices, key), Bare: axisLabels[key] != "" || analysis.IsPositional(key), Follows: !slices.Contains(f.Keys, key),
		}
		index := make(map[string]int, len(axis.Values))
		for i, value := range axis.Values {
			if index[value] = i; values.Number != nil {
				axis.Numbers, axis.Short = append(axis.Numbers, values.Number[value]), append(axis.Short, analysis.Abbreviate(key, value))
			}
		}
		axis.Of = lists.Map(f.Points, func(p *analysis.Result) int { return index[p.Dim(key)] })
		return axis
	})
}

const toolKey = ".tool"

// withPeerTools gives the suite's benchmark Peer an axis for the tool, so that each is shown at its best.
func withPeerTools(axes []axisData, points []*analysis.Result) []axisData {
	i := slices.IndexFunc(axes, func(axis axisData) bool { return axis.Key == selection.PeerShapes })
	if i < 0 || selection.PeerTool(points[0]) == "" {
		return axes
	}
	tools := axisData{Key: toolKey, Label: "tool", Bare: true, Values: lists.Distinct(points, selection.PeerTool)}
	tools.Of = lists.Map(points, func(p *analysis.Result) int { return slices.Index(tools.Values, selection.PeerTool(p)) })
	axes[i].Choice, axes[i].Fold = true, true
	return slices.Insert(axes, i, tools)
}

func newUnitData(unit string) unitData {
	if _, base := counter.Split(unit); counter.Is(unit) {
		return unitData{Unit: unit, Name: counter.Name(unit), Counter: true, Prefixes: quantity.Prefixes(base)}
	}
	return unitData{Unit: unit, Name: quantity.Name(unit), Rate: analysis.IsRate(unit), Prefixes: quantity.Prefixes(unit)}
}

func unitOf(points []*analysis.Result, unit string) unitData {
	u := newUnitData(unit)
	for _, p := range points {
		m := p.Metric(unit)
		if m == nil {
			m = &analysis.Distribution{Median: math.NaN(), Low: math.NaN(), High: math.NaN(), Better: u.Better}
		}
		low, high := m.Low, m.High
		if !m.HasInterval() {
			low, high = math.NaN(), math.NaN()
		}
		u.Better, u.Median, u.Low, u.High, u.Count = m.Better, append(u.Median, m.Median), append(u.Low, low), append(u.High, high), append(u.Count, len(m.Values))
		if u.Rate || u.Counter {
			continue
		}
		var samples numbers
		if kept := min(len(m.Values), maxEmbeddedSamples); kept > 1 {
			for i := range kept {
				samples = append(samples, m.Values[i*(len(m.Values)-1)/(kept-1)])
			}
		}
		u.Samples = append(u.Samples, samples)
	}
	return u
}

// link returns the address of the explorer's view of a point, with the given axes left
// to their defaults. It is empty if the explorer lacks the point.
func (d *pageData) link(p *analysis.Result, free ...string) string {
	b := d.home[p]
	if b == nil {
		return ""
	}
	parts := []string{b.link()}
	for _, axis := range b.Axes {
		if len(axis.Values) > 1 && !slices.Contains(free, axis.Key) {
			value := p.Dim(axis.Key)
			if axis.Key == toolKey {
				value = selection.PeerTool(p)
			}
			parts = append(parts, url.QueryEscape("at."+axis.Key)+"="+url.QueryEscape(value))
		}
	}
	return strings.Join(parts, "&")
}

func (b *benchmarkData) link() string { return "#explore?benchmark=" + url.QueryEscape(b.Title) }

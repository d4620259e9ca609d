package selection

import (
	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/analysis/compare"
)

func timer(p *analysis.Result) string { return p.Config.Get("timer") }

// timerNotes warns if points were timed in different ways. Each timer counts its own
// share of a launch, which at small sizes would pass for a difference between devices.
func (refs references) timerNotes(points []*analysis.Result) []string {
	if len(analysis.Distinct(points, timer)) < 2 {
		return nil
	}
	keys := []string{analysis.KeyDevice}
	if len(analysis.Split(points, analysis.KeyFile)) > 1 {
		keys = append(keys, analysis.KeyFile)
	}
	var devices []string
	for _, dev := range analysis.Split(analysis.Where(points, func(p *analysis.Result) bool { return timer(p) != "" }), keys...) {
		text := dev[0].Describe(keys) + ": timer " + timer(dev[0])
		if _, floor := refs.floor(dev[0]); floor != "" {
			text += ", " + floor
		}
		devices = append(devices, text)
	}
	return []string{"The timers differ, and each counts its own share of a launch, which can be most of a gap between short times. " +
		listOf(devices, maxLines, "; ") + "."}
}

// retimed returns both sides of the changes whose timer changed too.
func retimed(changes []compare.Change) []*analysis.Result {
	var points []*analysis.Result
	for _, change := range changes {
		if timer(change.Old) != timer(change.New) {
			points = append(points, change.Old, change.New)
		}
	}
	return points
}

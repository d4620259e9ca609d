package gallery

import (
	"github.com/kernmeter/kernmeter/internal/compare"
	"github.com/kernmeter/kernmeter/internal/dataset"
)

func timer(p *dataset.Point) string { return p.Config.Get("timer") }

// timerNotes warns if points were timed in different ways. Each timer counts its own
// share of a launch, which at small sizes would pass for a difference between devices.
func (refs references) timerNotes(points []*dataset.Point) []string {
	if len(dataset.Distinct(points, timer)) < 2 {
		return nil
	}
	keys := []string{dataset.KeyDevice}
	if len(dataset.Split(points, dataset.KeyFile)) > 1 {
		keys = append(keys, dataset.KeyFile)
	}
	var devices []string
	for _, dev := range dataset.Split(dataset.Where(points, func(p *dataset.Point) bool { return timer(p) != "" }), keys...) {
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
func retimed(changes []compare.Change) []*dataset.Point {
	var points []*dataset.Point
	for _, change := range changes {
		if timer(change.Old) != timer(change.New) {
			points = append(points, change.Old, change.New)
		}
	}
	return points
}

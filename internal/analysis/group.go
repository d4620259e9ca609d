package analysis

import (
	"slices"

	"github.com/kernmeter/kernmeter/internal/lists"
)

// Split groups points that agree in all the given dimensions.
func Split(points []*Result, keys ...string) [][]*Result {
	if len(keys) == 1 {
		return lists.GroupBy(points, func(p *Result) string { return p.Dim(keys[0]) })
	}
	var id []byte
	ids := map[string]int{}
	return lists.GroupBy(points, func(p *Result) int {
		id = id[:0]
		for _, key := range keys {
			id = append(append(id, p.Dim(key)...), '\n')
		}
		number, known := ids[string(id)]
		if !known {
			number, ids[string(id)] = len(ids), len(ids)
		}
		return number
	})
}

// Without returns keys without the given ones.
func Without(keys []string, drop ...string) []string {
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return slices.Contains(drop, key) })
}

// PointsOf returns the points of all runs.
func PointsOf(runs []*Run) []*Result {
	return lists.FlatMap(runs, func(r *Run) []*Result { return r.Points })
}

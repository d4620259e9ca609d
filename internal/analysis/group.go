package analysis

import (
	"slices"
)

// GroupBy splits items into groups of equal key, keeping the order of first appearance.
func GroupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	index := map[K]int{}
	var last K
	i := -1
	for _, item := range items {
		// A sweep's neighbours mostly agree.
		if k := key(item); i < 0 || k != last {
			var known bool
			if i, known = index[k]; !known {
				i, index[k] = len(groups), len(groups)
				groups = append(groups, nil)
			}
			last = k
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

// Split groups points that agree in all the given dimensions.
func Split(points []*Result, keys ...string) [][]*Result {
	if len(keys) == 1 {
		return GroupBy(points, func(p *Result) string { return p.Dim(keys[0]) })
	}
	var id []byte
	ids := map[string]int{}
	return GroupBy(points, func(p *Result) int {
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

// Where returns the items for which keep is true.
func Where[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Map returns what convert makes of each item.
func Map[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// FlatMap joins the parts of all items.
func FlatMap[T, U any](items []T, parts func(T) []U) []U { return slices.Concat(Map(items, parts)...) }

// PointsOf returns the points of all runs.
func PointsOf(runs []*Run) []*Result {
	return FlatMap(runs, func(r *Run) []*Result { return r.Points })
}

// Distinct returns the different non-empty texts of items, in order of first appearance.
func Distinct[T any](items []T, text func(T) string) []string {
	var texts []string
	seen := map[string]bool{"": true}
	for _, item := range items {
		if t := text(item); !seen[t] {
			seen[t] = true
			texts = append(texts, t)
		}
	}
	return texts
}

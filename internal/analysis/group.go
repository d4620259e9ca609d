package analysis

import (
	"slices"
	"strings"
)

// GroupBy splits items into groups of equal key, keeping the order of first appearance.
func GroupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		i, ok := index[k]
		if !ok {
			i, index[k] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

// Split groups points that agree in all the given dimensions.
func Split(points []*Result, keys ...string) [][]*Result {
	return GroupBy(points, func(p *Result) string {
		var id strings.Builder
		for _, key := range keys {
			id.WriteString(p.Dim(key))
			id.WriteByte('\n')
		}
		return id.String()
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

// Package lists has the operations on slices that package slices lacks.
package lists

import "slices"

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

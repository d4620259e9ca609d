package space

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/pattern"
)

const (
	// MaxPoints is the most points that a run measures, over all its sweeps and devices.
	MaxPoints = 1_000_000
	// maxListed is the most combinations that are walked to find them: about a minute's worth.
	maxListed = 1 << 30
)

// ErrTooMany refuses a run of more than [MaxPoints].
var ErrTooMany = errors.New("more than 1,000,000 points, which is the limit: give the axes fewer values, or search them with -budget")

// A Filter is the -bench and -skip flags. The zero Filter takes every point.
type Filter struct{ Match, Skip pattern.Pattern }

// ParseFilter reads -bench and -skip.
func ParseFilter(bench, skip string) (filter Filter, err error) {
	if filter.Match, err = pattern.Parse(bench); err != nil {
		return filter, fmt.Errorf("-bench %q: %w", bench, err)
	}
	if filter.Skip, err = pattern.Parse(skip); err != nil {
		return filter, fmt.Errorf("-skip %q: %w", skip, err)
	}
	return filter, nil
}

// List returns the combinations that keeps accepts, in order: see [Layout.Keeps]. It stops
// with [ErrTooMany] as soon as there are more than limit.
func (l *Layout) List(keeps func(Index) bool, limit int) ([]Index, error) {
	if l.size > maxListed {
		return nil, fmt.Errorf("%d combinations are too many to go through, since the limit is 2^30: give the axes fewer values, or search them with -budget", l.size)
	}
	var indexes []Index
	for index := range l.size {
		if !keeps(index) {
			continue
		}
		if indexes = append(indexes, index); len(indexes) > limit {
			return nil, ErrTooMany
		}
	}
	return indexes, nil
}

// Keeps returns a test of whether a combination passes the filter and Where.
func (l *Layout) Keeps(filter Filter) func(Index) bool {
	matches, skips := l.matcher(filter.Match, nil), l.matcher(filter.Skip, nil)
	return func(index Index) bool {
		return (filter.Match == nil || matches(index)) && !skips(index) && (l.space.Where == nil || l.space.Where(l.At(index)))
	}
}

// matcher tries each of a pattern's levels once on each value, and not once on each name.
// In the dimensions that are free, it is enough that some value matches.
func (l *Layout) matcher(p pattern.Pattern, free Subspace) func(Index) bool {
	stem := strings.Split(Stem(l.benchmark, l.device.ID), "/")
	var alternatives [][][]bool // whether each value of each column matches
	for _, levels := range p {
		split := min(len(levels), len(stem))
		if len(levels) > len(stem)+len(l.Columns) || !slices.EqualFunc(levels[:split], stem[:split], (*regexp.Regexp).MatchString) {
			continue
		}
		matches := make([][]bool, len(levels)-split)
		for i, level := range levels[split:] {
			for _, text := range l.Columns[i].Texts {
				matches[i] = append(matches[i], level.MatchString(l.Columns[i].Name+"="+text))
			}
			if free.Varies(&l.Columns[i]) && slices.Contains(matches[i], true) {
				matches[i] = slices.Repeat([]bool{true}, len(matches[i]))
			}
		}
		alternatives = append(alternatives, matches)
	}
	return func(index Index) bool {
		return slices.ContainsFunc(alternatives, func(matches [][]bool) bool {
			for i := range matches {
				if !matches[i][l.Columns[i].Position(index)] {
					return false
				}
			}
			return true
		})
	}
}

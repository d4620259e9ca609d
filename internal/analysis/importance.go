package analysis

import (
	"cmp"
	"math"
	"slices"

	"github.com/aclements/go-moremath/stats"

	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/record"
)

// An Importance is how much one axis mattered among the candidates that passed.
type Importance struct {
	record.Field // the axis, and the best candidate's value
	// Share is how much of the variance of the logarithm of their costs the axis explains alone.
	Share float64
	// Otherwise is the best cost with any other value, over the best of all.
	Otherwise float64
}

// Importances returns the axes on which the candidates differ, the most important first.
func (s *SearchLog) Importances() []Importance {
	passed := s.Passed()
	if len(passed) == 0 {
		return nil
	}
	logCost := func(t record.Try) float64 { return math.Log(t.Cost.Value) }
	squares := func(tries []record.Try) float64 {
		return stats.Variance(lists.Map(tries, logCost)) * float64(len(tries)-1)
	}
	total := squares(passed)
	var all []Importance
	for _, axis := range s.Choice(passed[0]) {
		// The candidates come best first, and so do the groups.
		groups := lists.GroupBy(passed, func(t record.Try) string { return Fields(t.Name.Axes).Get(axis.Key) })
		if len(groups) < 2 {
			continue
		}
		within := 0.0
		for _, group := range groups {
			within += squares(group)
		}
		importance := Importance{Field: axis, Otherwise: groups[1][0].Cost.Value / passed[0].Cost.Value}
		// Without the degrees of freedom, an axis with many values would explain much by chance.
		if free := len(passed) - len(groups); free > 0 && total > 0 {
			importance.Share = max(0, 1-within/float64(free)/(total/float64(len(passed)-1)))
		}
		all = append(all, importance)
	}
	slices.SortStableFunc(all, func(a, b Importance) int {
		return cmp.Or(cmp.Compare(b.Share, a.Share), cmp.Compare(b.Otherwise, a.Otherwise))
	})
	return all
}

// A PastSearch is a search with the run that holds it.
type PastSearch struct {
	*SearchLog
	Run *Run
}

// Searches returns each search that tried anything, from the newest run that has it for that machine.
func (s *Input) Searches() []PastSearch {
	all := lists.FlatMap(s.Runs, func(run *Run) []PastSearch {
		return lists.Map(lists.Where(run.Searches, func(log *SearchLog) bool { return len(log.Tries) > 0 }), func(log *SearchLog) PastSearch { return PastSearch{log, run} })
	})
	return lists.Map(lists.GroupBy(all, func(p PastSearch) [2]string { return [2]string{p.Name.Full, p.Run.Meta.Get("cpu")} }), func(same []PastSearch) PastSearch { return same[0] })
}

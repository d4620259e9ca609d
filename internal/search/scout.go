package search

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// When a scout gets turns. These and the constants of descent.go were chosen on the traps in
// valleys_test.go, and so as to keep the scores on recorded spaces.
const (
	// The search has stalled after this many tries without a gain. In a small space the model
	// still comes upon better points long after that, and is given more time.
	stallTries, stallTriesIfSmall = 40, 256
	smallSpace                    = 100_000 // valid points
	// The scout's share of the tries then grows to maxShare, over rampTries more.
	rampTries = 32
	maxShare  = 0.8
	// A failure may take a whole timeout, and a scout does not learn to avoid them. So each costs it turns.
	failurePenalty = 2
)

// Where a scout starts a descent.
const (
	firstSurvey  = 30 // random points before the first descent
	surveyStride = 8  // and between two looks for a start
	// A start must be this many deviations better than predicted, and less after each
	// random point, since a rugged space has valleys that nothing gives away.
	startSurprise, surpriseDecay = 3, 0.02
	// A point is in a known valley if it is nearer to its bottom than this share of a random point's distance.
	valleyRadius = 0.6
	maxValleys   = 16 // that are remembered
)

// A scout looks for another valley once the search has stopped improving. The search's own model
// cannot: it has seen that all is worse away from its best point, and so expects nothing there.
//
// The scout surveys the space with random points. One that is much better than the others predict
// lies on another slope, even if it is still far worse than the best, so a [descent] follows that
// slope down. Whatever beats the best goes back to the search.
type scout struct {
	*Strategy
	stall  streak
	credit float64 // turns that it is owed

	model    *model         // of the survey
	survey   []int64        // the latest random points
	surveyed int            // since the last descent began
	started  map[int64]bool // where descents began
	valleys  []int64        // their bottoms, latest last
	descent  *descent       // nil between two
}

func newScout(s *Strategy) *scout {
	return &scout{Strategy: s, model: newModel(s.grid), started: map[int64]bool{}}
}

func (s *scout) tell(try Try) {
	s.stall.add(try.Outcome)
	inDescent := s.descent != nil && s.descent.tell(try)
	if !try.ok() && (inDescent || slices.Contains(s.survey, try.Index)) {
		s.credit -= failurePenalty
	}
}

// takesTurn reports whether the next point is the scout's to choose.
func (s *scout) takesTurn() bool {
	patience := stallTries
	if s.sampler.estimate() <= smallSpace {
		patience = stallTriesIfSmall
	}
	s.credit += maxShare * min(max(float64(s.stall.tries-patience)/rampTries, 0), 1)
	if s.credit < 1 {
		return false
	}
	s.credit--
	return true
}

// next returns the descent's next point, or else one of the random ones.
func (s *scout) next(random []int64) (index int64, ok bool) {
	if s.descent == nil && len(s.survey) >= firstSurvey && s.surveyed%surveyStride == 0 {
		s.descent = s.findDescent()
	}
	if d := s.descent; d != nil {
		bottom := d.best().Index
		cameBack := s.distanceToValleys(bottom) <= d.valleyRadius
		if !cameBack {
			if index, ok := d.next(); ok {
				return index, true
			}
			s.addValley(bottom)
		}
		s.descent, s.surveyed = nil, 0
	}
	if len(random) == 0 {
		return 0, false
	}
	s.surveyed++
	s.survey = append(s.survey[max(0, len(s.survey)+1-fittedPoints):], random[0])
	return random[0], true
}

func (s *scout) addValley(bottom int64) {
	s.valleys = slices.DeleteFunc(s.valleys, func(other int64) bool { return other == bottom })
	s.valleys = append(s.valleys[max(0, len(s.valleys)+1-maxValleys):], bottom)
}

func (s *scout) distanceToValleys(index int64) float64 {
	nearest := math.Inf(1)
	for _, bottom := range s.valleys {
		nearest = min(nearest, s.distance(index, bottom))
	}
	return nearest
}

// findDescent returns one from the survey's most surprising point outside the known valleys, or
// nil if none is surprising enough.
func (s *scout) findDescent() *descent {
	s.addValley(slices.MinFunc(s.history.tries, byCost).Index)
	survey := s.history.passed(s.survey)
	if len(survey) == 0 {
		return nil
	}
	surprises := s.surprises(slices.Concat(survey, s.history.passed(s.valleys)))
	var distances []float64
	for _, try := range survey {
		distances = append(distances, s.distanceToValleys(try.Index))
	}
	radius := valleyRadius * slices.Sorted(slices.Values(distances))[len(distances)/2]

	start, most := -1, startSurprise-surpriseDecay*float64(s.surveyed)
	for i, try := range survey {
		if surprises[i] > most && distances[i] > radius && !s.started[try.Index] {
			start, most = i, surprises[i]
		}
	}
	if start < 0 {
		return nil
	}
	s.started[survey[start].Index] = true
	return newDescent(s.Strategy, survey[start], radius)
}

// surprises returns by how many deviations each try is better than the others predict. It
// takes the logarithms of costs, since a rank cannot stand out.
func (s *scout) surprises(tries []Try) []float64 {
	var points []int64
	var scores []float64
	for _, try := range tries {
		points, scores = append(points, try.Index), append(scores, -math.Log(try.Cost))
	}
	floats.AddConst(-floats.Sum(scores)/float64(len(scores)), scores)
	s.model.fit(points, scores)
	s.model.observe(points, scores)
	return s.model.residuals()
}

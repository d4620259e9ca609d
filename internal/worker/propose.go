package worker

import (
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/search"
	"github.com/kernmeter/kernmeter/internal/space"
)

// A proposer is the strategy of one search: of one sweep, under one set of conditions.
type proposer struct {
	*search.Strategy
	layout     *space.Layout
	conditions space.Index
	choices    space.Subspace
	// restartProgress keeps the time between requests from counting as the constraints'.
	restartProgress func()
}

// propose answers a request of that kind. A search that cannot start is skipped.
func (s *Server) propose(layout *space.Layout, request Request) Event {
	p := s.proposer
	if p == nil || p.layout != layout || p.conditions != request.Index {
		var err error
		if p, err = s.newProposer(layout, request); err != nil {
			return Event{Kind: Skipped, Text: err.Error()}
		}
		s.proposer = p
	} else {
		p.restartProgress()
	}
	for _, try := range lists.Map(request.Search.Tried, p.try) {
		p.Tell(try.Index, try.Outcome)
	}
	answer := Event{Kind: Proposed}
	if request.Search.Count {
		answer.Count, answer.Exact = p.ValidPoints()
	}
	answer.Indexes = lists.Map(p.Ask(request.Search.Want), p.index)
	return answer
}

func (s *Server) newProposer(layout *space.Layout, request Request) (*proposer, error) {
	filter, err := space.ParseFilter(s.Job.Bench, s.Job.Skip)
	if err != nil {
		return nil, err
	}
	p := &proposer{layout: layout, conditions: request.Index}
	_, p.choices = space.Split(layout.Columns)
	keeps, restart := s.withProgress(layout.Keeps(filter), space.Stem(request.Sweep.Benchmark, s.Job.Devices[0].Info.ID), 0)
	p.restartProgress = restart
	described := search.Space{Valid: func(n int64) bool { return keeps(p.index(n)) }}
	for _, c := range p.choices {
		described.Dimensions = append(described.Dimensions, search.Dimension{Len: len(c.Texts), Numbers: c.Numbers()})
	}
	state := request.Search
	p.Strategy, err = search.New(described, search.Options{Seed: state.Seed, Budget: state.Budget, Earlier: lists.Map(state.Earlier, p.try)})
	return p, err
}

// index returns the index in the sweep of the nth choice.
func (p *proposer) index(n int64) space.Index { return p.conditions + p.choices.Offset(n) }

func (p *proposer) try(c Cost) search.Try {
	return search.Try{Index: p.choices.Number(c.Index), Outcome: search.Outcome{Cost: c.Value, Failed: c.Value == 0}}
}

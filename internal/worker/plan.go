package worker

import (
	"fmt"

	"github.com/kernmeter/kernmeter/internal/space"
)

// plan lays a space out on each of the job's devices, and lists its points.
func (s *Server) plan(id SweepID, declared space.Space) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic in Where or Valid: %v", cause)
		}
	}()
	filter, err := space.ParseFilter(s.Job.Bench, s.Job.Skip)
	if err != nil {
		return err
	}
	// All are counted before any is sent, so that too many are refused quickly.
	var planned []*Layout
	room := space.MaxPoints
	for i, ref := range s.Job.Devices {
		layout, err := declared.Layout(id.Benchmark, ref.Info, s.Job.Axes)
		if err != nil {
			return err
		}
		l := &Layout{Device: i, Columns: layout.Columns, Refusals: layout.Refused}
		if _, choices := space.Split(layout.Columns); s.Job.Searches && choices != nil {
			l.Conditions, err = layout.ListConditions(filter, room)
		} else {
			keeps, _ := s.withProgress(layout.Keeps(filter), space.Stem(id.Benchmark, ref.Info.ID), layout.Len())
			l.Points, err = layout.List(keeps, room)
		}
		if err != nil {
			return err
		}
		room -= len(l.Conditions) + len(l.Points)
		planned = append(planned, l)
	}
	for _, l := range planned {
		s.emit(Event{Kind: Planned, Sweep: id, Layout: l})
	}
	return nil
}

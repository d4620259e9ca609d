package worker

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// A card takes a fifth of a second to open, in which nothing is measured and the cores are idle. A
// worker uses them for the large data that its points made in the last round.

// A PointData tells of the large data that a point has made, with Random or Memo.
type PointData struct {
	Sweep SweepID
	Index space.Index
	Sizes []int64
	// Early says that the point can be described before the device is open, and again at little cost.
	Early bool
}

// cheapDescription is the most that describing a point twice may cost.
const cheapDescription = 50 * time.Millisecond

// dataOf returns what a point has made in the time that it took to describe, or nil.
func dataOf(sweep Sweep, request Request, c workload.Case, took time.Duration) *PointData {
	sizes, making := workload.Made()
	if sizes == nil {
		return nil
	}
	// The description of a library's launch may use the card, through that library.
	early := sweep.OnHost && !c.CallsLibrary() && took-making < cheapDescription
	return &PointData{Sweep: request.Sweep, Index: request.Index, Sizes: sizes, Early: early}
}

// makeDataEarly starts on the job's data, as much as would be kept. It makes that of the sweep in hand
// where it can, and gets the memory ready for the rest. Stop lets it finish the point that it is at.
func (s *Server) makeDataEarly(id SweepID, sweep Sweep) (stop func()) {
	var stopped atomic.Bool
	var making sync.WaitGroup
	making.Go(func() {
		layoutOf := sync.OnceValues(func() (*space.Layout, error) {
			return sweep.Space.Layout(id.Benchmark, s.Job.Devices[0].Info, s.Job.Axes)
		})
		room := workload.StoreBudget()
		for _, data := range s.Job.Data {
			for _, size := range data.Sizes {
				room -= size
			}
			if room < 0 || stopped.Load() {
				break
			}
			if !data.Early || data.Sweep != id {
				workload.PrepareMemory(data.Sizes)
			} else if layout, err := layoutOf(); err == nil && data.Index < layout.Len() {
				s.describeEarly(sweep, layout.At(data.Index), func(workload.Case) {})
			}
		}
	})
	return func() {
		stopped.Store(true)
		making.Wait()
	}
}

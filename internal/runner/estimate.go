package runner

import "time"

// An estimate tells how far a run has come and how long is left. Points differ a
// thousandfold in cost, so each is expected to take what it took last time, and
// one that has not run yet what the average has.
type estimate struct {
	rounds      int
	done, total int  // samples
	openEnded   bool // extra rounds have begun, whose number is not known

	known   time.Duration // for the samples left of points that have run
	unknown int           // the samples left of the others
	spent   time.Duration
	timed   int // the samples that spent is for
	mark    time.Time
	other   time.Duration // for the rounds left of a Program
}

func (e *estimate) lacks(p *plannedPoint) int {
	if p.dropped {
		return 0
	}
	return max(max(e.rounds, p.wanted)-p.samples, 0)
}

// expect adds samples of p to what is left, or takes them away.
func (e *estimate) expect(p *plannedPoint, samples int) {
	if p.took == 0 {
		e.unknown += samples
	}
	e.known += p.took * time.Duration(samples)
}

func (e *estimate) add(p *plannedPoint) {
	e.total += e.lacks(p)
	e.expect(p, e.lacks(p))
}

// oneMore expects a sample of p in a round beyond those that all points get.
func (e *estimate) oneMore(p *plannedPoint) {
	if e.lacks(p) == 0 {
		p.wanted, e.openEnded = p.samples+1, true
		e.add(p)
	}
}

// resume starts the clock of the next sample, which so pays for its worker's start.
func (e *estimate) resume() { e.mark = time.Now() }

// sampled is called before the sample is added to p.
func (e *estimate) sampled(p *plannedPoint) {
	lacks := e.lacks(p)
	e.expect(p, -lacks)
	p.took = max(time.Since(e.mark), 1)
	e.expect(p, lacks-1)
	e.done, e.timed, e.spent = e.done+1, e.timed+1, e.spent+p.took
	e.resume()
}

// otherRound takes the time of a Program's round of this number.
func (e *estimate) otherRound(took time.Duration, number int) {
	e.other = took * time.Duration(max(e.rounds-number-1, 0))
}

// drop is called before p is marked as dropped.
func (e *estimate) drop(p *plannedPoint) {
	e.total -= e.lacks(p)
	e.expect(p, -e.lacks(p))
	e.resume()
}

// left is 0 until a sample has been taken.
func (e *estimate) left() time.Duration {
	if e.timed == 0 {
		return 0
	}
	return e.known + e.other + e.spent/time.Duration(e.timed)*time.Duration(e.unknown)
}

package sass

// A flow is the code of one section, which is a kernel with its subroutines, as a graph.
type flow struct {
	code   []instruction
	before [][]int       // for each instruction, those that can run just before it
	calls  map[int][]int // for the start of each subroutine, the instructions that call it
	// runs is proportional to how often each instruction runs.
	runs []float64
}

func newFlow(text []byte, capability int) *flow {
	count := len(text) / instructionBytes
	f := &flow{code: make([]instruction, count), before: make([][]int, count), calls: map[int][]int{}}
	var indirect []int
	for i := range f.code {
		in := instruction{le.Uint64(text[i*instructionBytes:]), le.Uint64(text[i*instructionBytes+8:])}
		f.code[i] = in
		if in.fallsThrough() && i+1 < count {
			f.before[i+1] = append(f.before[i+1], i)
		}
		op, target := in.opcode(), i+1+in.jump(capability)
		if (op == opBRA || op == opCALL) && target >= 0 && target < count {
			f.before[target] = append(f.before[target], i)
			if op == opCALL {
				f.calls[target] = append(f.calls[target], i)
			}
		}
		if op == opBRX {
			indirect = append(indirect, i)
		}
	}
	for i := 1; i < count; i++ {
		if f.before[i] == nil { // so it is a case of a switch, or dead
			f.before[i] = indirect
		}
	}
	return f
}

// estimateRuns takes the samples in which each instruction was issued. Those are few, so it
// averages them over each stretch of code without branches.
func (f *flow) estimateRuns(issued []float64) {
	const unseen = 0.1 // for a stretch that no sample met
	f.runs = make([]float64, len(f.code))
	start, total := 0, unseen
	for i, in := range f.code {
		total += issued[i]
		next := i + 1
		if next < len(f.code) && len(f.before[next]) == 1 && f.before[next][0] == i && in.opcode() != opBRA && in.opcode() != opEXIT {
			continue
		}
		for j := start; j < next; j++ {
			f.runs[j] = total / float64(next-start)
		}
		start, total = next, unseen
	}
}

// walkBack visits each instruction that can run before some others, once. It does not go
// past one for which visit returns false.
func (f *flow) walkBack(from []int, visit func(i int) (goOn bool)) {
	seen := map[int]bool{}
	pending := append([]int(nil), from...)
	for len(pending) > 0 {
		last := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		for _, i := range f.before[last] {
			if !seen[i] {
				seen[i] = true
				if visit(i) {
					pending = append(pending, i)
				}
			}
		}
	}
}

// latest returns, for each path to some instructions, the last one before them that passes a test.
func (f *flow) latest(from []int, test func(instruction) bool) (found []int) {
	f.walkBack(from, func(i int) bool {
		passes := test(f.code[i])
		if passes {
			found = append(found, i)
		}
		return !passes
	})
	return found
}

// since returns the instructions before one that pass a test, back to a boundary, which is tested too.
func (f *flow) since(from int, boundary, test func(instruction) bool) (found []int) {
	f.walkBack([]int{from}, func(i int) bool {
		if test(f.code[i]) {
			found = append(found, i)
		}
		return !boundary(f.code[i])
	})
	return found
}

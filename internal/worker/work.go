package worker

import (
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/workload"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

// A Work says what a point's op puts on its device.
type Work struct {
	// Digest is equal for points that run the same machine code, in the same launches, on the same
	// data. It is empty where that cannot be known, as for a function of the user's.
	Digest   string          `json:",omitempty"`
	Launches []record.Launch `json:",omitempty"`
}

// workOf describes a case, given a digest of its machine code.
func (s *Server) workOf(c workload.Case, code string) (work Work) {
	known := code != ""
	for _, step := range slices.Concat(c.Reset, c.Steps) {
		known = known && step.Kind != workload.External && step.Source.Func == nil
	}
	work.Launches = launchesOf(c.Steps)
	if known {
		work.Digest = s.digestWork(c, code)
	}
	return work
}

// launchesOf lists each distinct launch once, since an op that iterates may have thousands.
func launchesOf(steps []workload.Step) []record.Launch {
	var all []record.Launch
	for _, step := range steps {
		if step.Kind != workload.Launch {
			continue
		}
		launch := record.Launch{
			Kernel: step.Kernel, Options: step.Source.Options, Grid: step.Shape.Grid, Block: step.Shape.Block,
			Cluster: step.Shape.Cluster, Shared: step.Shared(), Cooperative: step.Shape.Cooperative,
		}
		if step.Shape.AutoBlock {
			launch.Block = [3]int{}
		}
		all = append(all, launch)
	}
	var distinct []record.Launch
	for _, same := range lists.GroupBy(all, func(l record.Launch) string { return fmt.Sprintf("%#v", l) }) {
		if len(same) > 1 {
			same[0].Count = len(same)
		}
		distinct = append(distinct, same[0])
	}
	return distinct
}

// digestWork prints whole structs, less what is known not to matter. So a field that is added to
// one later can keep equal choices apart, but never make different ones tie.
func (s *Server) digestWork(c workload.Case, code string) string {
	hash := sha256.New()
	fmt.Fprintln(hash, code, c.Cold, c.Elapsed, len(c.Reset))
	for _, a := range c.Arrays {
		fmt.Fprintln(hash, a.Size(), a.Packet, a.Location, a.Role, s.checksum(a.Initial))
	}
	for _, step := range slices.Concat(c.Reset, c.Steps) {
		for _, arg := range step.Args {
			printArgument(hash, arg, c.Arrays)
		}
		fmt.Fprintln(hash, step.Kind, step.Kernel, step.Lane, step.Shape)
	}
	return fmt.Sprintf("%.16x", hash.Sum(nil))
}

func printArgument(w io.Writer, arg workload.Argument, arrays []*workload.Array) {
	for _, field := range arg.Fields {
		printArgument(w, field.Argument, arrays)
	}
	fmt.Fprintln(w, slices.Index(arrays, arg.View.Array), arg.Element.Name, len(arg.Fields), arg.TensorMap, arg.Texture, arg.Image, arg.Sampler)
	arg.Image, arg.Sampler = nil, nil
	arg.View.Array, arg.Element, arg.Fields, arg.TensorMap, arg.Texture = nil, dtype.Element{}, nil, nil, nil
	fmt.Fprintln(w, arg)
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli) // which processors compute at the speed of memory

// checksum reads the data that points share only once.
func (s *Server) checksum(data workload.Data) uint32 {
	sum, known := s.checksums[data.ID]
	if !known || data.ID == 0 {
		chunks := make([]uint32, len(data.Bytes)/raw.ChunkLen+1)
		raw.Chunks(len(data.Bytes), func(lo, hi int) { chunks[lo/raw.ChunkLen] = crc32.Checksum(data.Bytes[lo:hi], castagnoli) })
		sum = crc32.Checksum(raw.As[byte](chunks), castagnoli)
		if s.checksums == nil {
			s.checksums = map[uint64]uint32{}
		}
		s.checksums[data.ID] = sum
	}
	return sum
}

// Package launch is two kernels of one thread each: empty, and hello, which prints
// a line from the device.
package launch

import (
	"embed"
	"fmt"

	"github.com/kernmeter/kernmeter/harness"
)

//go:generate go run ../../internal/tools/genptx launch.cu

//go:embed launch.cu launch.ptx launch.cl
var sources embed.FS

// Case returns one launch of the kernel "empty" or "hello".
func Case(kernel string) harness.Case {
	onHost := func(harness.Blocks) {}
	if kernel == "hello" {
		onHost = func(harness.Blocks) { fmt.Println("[Kernel] Hello, World!") }
	}
	return harness.Launch(sources, kernel).Threads(1).Block(1).Host(onHost).HostTime()
}

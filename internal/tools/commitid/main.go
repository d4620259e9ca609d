// Commitid prints the name that results give to the code in this checkout. The
// Makefile stamps it into binaries that will run elsewhere.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/kernmeter/kernmeter/internal/origin"
)

func main() {
	commit, err := origin.Commit(context.Background(), ".")
	if err != nil {
		log.SetFlags(0)
		log.Fatalf("the build will name no commit: %v", err)
	}
	fmt.Println(commit)
}

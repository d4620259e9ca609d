// Buildrecorder compiles the library that `kernmeter capture` needs into a folder. Further
// arguments go to the C compiler.
//
//	go run ./internal/tools/buildrecorder dist -Wall
package main

import (
	"context"
	"log"
	"os"
	"path/filepath"

	"github.com/kernmeter/kernmeter/internal/capture/recorder"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: buildrecorder FOLDER [FLAG]...")
	}
	if err := recorder.Build(context.Background(), filepath.Join(os.Args[1], recorder.LibraryName), os.Args[2:]...); err != nil {
		log.Fatalf("building %s: %v", recorder.LibraryName, err)
	}
}

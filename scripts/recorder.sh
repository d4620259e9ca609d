#!/bin/sh
# Builds the library that `kernmeter capture` needs into the folder $1. Where that cannot be
# done, it says so and succeeds, since all else works without it.
set -eu
cd "$(dirname "$0")/.."

without() {
	echo "Going on without libkernmeter-capture.so, since $1. Only kernmeter capture needs it." >&2
	exit 0
}

rm -f "$1/libkernmeter-capture.so"
[ "$(go env GOOS)" = linux ] || without "it is for Linux"
[ "$(go env GOARCH GOOS)" = "$(go env GOHOSTARCH GOHOSTOS)" ] || [ -n "${CC:-}" ] || without "CC names no C compiler for $(go env GOARCH)"
GOOS='' GOARCH='' CGO_ENABLED=0 go run ./internal/tools/buildrecorder "$1" || without "there is no C compiler that builds it"

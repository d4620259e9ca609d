#!/bin/sh
# Installs kernmeter with its library for capture, benchplot, and the benchstat that go.mod pins,
# where `go install` puts programs.
set -eu
cd "$(dirname "$0")/.."

go install ./cmd/kernmeter ./cmd/benchplot golang.org/x/perf/cmd/benchstat
bin=$(dirname "$(go list -f '{{.Target}}' ./cmd/benchplot)")
scripts/recorder.sh "$bin"
echo "Installed kernmeter, benchplot and benchstat in $bin."
case :$PATH: in
*:"$bin":* | *:"$bin"/:*) ;;
*) echo "That folder is not on your PATH. Add it: export PATH=\"$bin:\$PATH\"" ;;
esac

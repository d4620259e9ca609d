#!/bin/sh
# Copies into the folder $1 the licences of Go's runtime and of the modules that the
# programs hold, which ask to be passed on. It runs in the repository's root.
set -eu

mkdir -p "$1/go"
goroot=$(go env GOROOT)
[ ! -f "$goroot/LICENSE" ] || cat "$goroot/LICENSE" >"$1/go/LICENSE"
go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/kernmeter ./cmd/benchplot ./harness ./internal/python |
	sort -u | while read -r module folder; do
	for file in "$folder"/LICEN[CS]E* "$folder"/COPYING* "$folder"/NOTICE*; do
		[ -f "$file" ] || continue
		mkdir -p "$1/$module"
		cat "$file" >"$1/$module/${file##*/}" # the module cache's own are read-only
	done
done

#!/bin/sh
# Packs the programs in dist/ into dist/$1, with the manual and the licences. All of it
# unpacks into dist/, so that it replaces no README or LICENSE of the user's.
set -eu
cd "$(dirname "$0")/.."

rm -rf dist/docs dist/plots/published dist/licenses
mkdir -p dist/plots dist/licenses/go
cp -R README.md CHANGELOG.md LICENSE docs dist/
cp -R plots/published dist/plots/

# The programs hold Go's runtime and these modules, whose licences ask to be passed on.
goroot=$(go env GOROOT)
[ ! -f "$goroot/LICENSE" ] || cat "$goroot/LICENSE" >dist/licenses/go/LICENSE
go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/kernmeter ./cmd/benchplot ./harness |
	sort -u | while read -r module folder; do
	for file in "$folder"/LICEN[CS]E* "$folder"/COPYING* "$folder"/NOTICE*; do
		[ -f "$file" ] || continue
		mkdir -p "dist/licenses/$module"
		cat "$file" >"dist/licenses/$module/${file##*/}" # the module cache's own are read-only
	done
done

archive=dist/$1
set -- dist/kernmeter dist/bench dist/benchplot
[ ! -f dist/libkernmeter-capture.so ] || set -- "$@" dist/libkernmeter-capture.so
tar -czf "$archive" "$@" \
	dist/README.md dist/CHANGELOG.md dist/LICENSE dist/licenses dist/docs dist/plots/published

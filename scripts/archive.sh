#!/bin/sh
# Packs the programs in dist/ into dist/$1, with the manual and the licences. All of it
# unpacks into dist/, so that it replaces no README or LICENSE of the user's.
set -eu
cd "$(dirname "$0")/.."

rm -rf dist/docs dist/plots/published dist/licenses
mkdir -p dist/plots
cp -R README.md CHANGELOG.md LICENSE docs dist/
cp -R plots/published dist/plots/
scripts/licenses.sh dist/licenses

archive=dist/$1
set -- dist/kernmeter dist/bench dist/benchplot
[ ! -f dist/libkernmeter-capture.so ] || set -- "$@" dist/libkernmeter-capture.so
tar -czf "$archive" "$@" \
	dist/README.md dist/CHANGELOG.md dist/LICENSE dist/licenses dist/docs dist/plots/published

#!/bin/sh
# Installs the wheel that `make wheel` has built outside the checkout, and tests it there with no Go
# on the PATH. Run it under `scripts/with.sh python`, whose NumPy, pandas and PyTorch it uses.
set -eu
cd "$(dirname "$0")/.."

outside=$(mktemp -d)
trap 'rm -rf "$outside"' EXIT
python -m venv --system-site-packages --without-pip "$outside/venv"
python -m pip --python "$outside/venv/bin/python" install --quiet --no-index dist/kernmeter-*.whl
mkdir -p "$outside/python" "$outside/bench/examples"
cp -R python/tests "$outside/python/"
cp -R bench/examples/python "$outside/bench/examples/"

cd "$outside"
PATH=$outside/venv/bin:/usr/bin:/bin
cat venv/lib/python3.*/site-packages/kernmeter/_bin/licenses/golang.org/x/perf/LICENSE >/dev/null
KERNMETER_REQUIRE=torch,pandas python -m pytest -q --tb=short python/tests
kernmeter run bench/examples/python/distances.py -count 1 -axis n=64 -out results/distances.txt
benchplot results/
# With no compiler and an empty cache, only the wheel's own library lets this run.
CC=absent XDG_CACHE_HOME=$outside/cache kernmeter capture true

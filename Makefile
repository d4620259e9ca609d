# `make help` lists the targets; docs/install.md says what they fetch and where it goes.

PACKAGES = ./...
COMMIT = $(shell GOOS= GOARCH= go run ./internal/tools/commitid)
STAMP = -trimpath -ldflags "-X github.com/kernmeter/kernmeter/internal/origin.Stamp=$(COMMIT)"
ARCHIVE = kernmeter-$(shell go env GOOS)-$(shell go env GOARCH).tar.gz

.PHONY: all test setup runtimes install dist wheel hello devices compare peers gorgonia ptx lint lint-python help

# Benchmarks must not share the machine with another target.
.NOTPARALLEL:

all: setup ## set up, benchmark into results/ and draw plots/ (BENCHFLAGS=-short for a quick look)
	go test -bench . ./bench $(BENCHFLAGS)
	go run ./cmd/benchplot results/

test: setup ## set up and run the tests (PACKAGES, TESTFLAGS)
	go test $(PACKAGES) $(TESTFLAGS)

setup:
	@scripts/runtimes.sh || echo "Going on with the devices that are here." >&2

runtimes: ## install OpenCL runtimes for the CPU into your cache folder (RUNTIMES=0 turns this off)
	@scripts/runtimes.sh

install: ## put kernmeter, benchplot and benchstat on your PATH
	@scripts/install.sh

dist: ## build dist/kernmeter, dist/bench, dist/benchplot and an archive of them with the manual, for a machine without Go
	CGO_ENABLED=0 go test -c $(STAMP) -o dist/bench ./bench
	CGO_ENABLED=0 go build -trimpath -ldflags "-X main.commit=$(COMMIT)" -o dist/benchplot ./cmd/benchplot
	CGO_ENABLED=0 go build $(STAMP) -o dist/kernmeter ./cmd/kernmeter
	scripts/recorder.sh dist
	scripts/archive.sh $(ARCHIVE)

wheel: ## build dist/kernmeter-*.whl, the Python package with both commands, for a machine without Go
	rm -f dist/kernmeter-*.whl
	scripts/with.sh python python -m build --wheel --no-isolation --outdir dist

hello: ## have every device print a greeting
	@scripts/hello.sh

devices: ## list the devices, and why any back end is missing
	@go test ./bench -v -run '^$$' -list-devices

compare: ## benchmark this tree against the commit BASE
	@scripts/compare.sh "$$BASE"

peers: ## time other tools on the same work
	@bench/peers/run.sh

gorgonia: ## build dist/bench-gorgonia, which adds launches through gorgonia.org/cu
	scripts/with.sh cuda-headers go test -c -tags gorgonia $(STAMP) -o dist/bench-gorgonia ./bench

ptx: ## compile the built-in CUDA kernels to PTX again
	scripts/with.sh nvrtc go generate ./...

lint-python: ## run ruff and mypy
	scripts/with.sh python ruff check
	scripts/with.sh python ruff format --check
	scripts/with.sh python mypy

lint: ## run go vet and golangci-lint (PACKAGES)
	go vet $(PACKAGES)
	scripts/with.sh cuda-headers go vet -tags gorgonia $(PACKAGES)
	scripts/with.sh cuda-headers scripts/with.sh golangci-lint golangci-lint run $(PACKAGES)

help: ## list these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-9s %s\n", $$1, $$2 }' Makefile

#!/bin/sh
# Runs a command with a pinned development tool, which it fetches on first use.
#
#   scripts/with.sh nvrtc COMMAND...          KERNMETER_NVRTC names libnvrtc
#   scripts/with.sh nvcc COMMAND...           KERNMETER_NVCC names nvcc
#   scripts/with.sh nvcc12 COMMAND...         the same of CUDA 12, for its drivers and for cards before Turing
#   scripts/with.sh cupti COMMAND...          CUDA_HOME holds CUPTI, and nothing else
#   scripts/with.sh cupti-13.1 COMMAND...     the same of another version
#   scripts/with.sh cuda-headers COMMAND...   cgo finds cuda.h and a stub of libcuda
#   scripts/with.sh golangci-lint COMMAND...  the linter is on PATH
#   scripts/with.sh python COMMAND...         a Python with PyTorch for the CPU, and its tools, are on PATH
set -eu
# shellcheck source=scripts/conda.sh
. "$(dirname "$0")/conda.sh"

usage() {
	echo "usage: $0 nvrtc|nvcc|nvcc12|cupti|cupti-VERSION|cuda-headers|golangci-lint|python COMMAND..." >&2
	exit 2
}
[ $# -ge 2 ] || usage

case $1 in
nvrtc)
	# The oldest NVRTC 12 writes PTX that every CUDA 12 driver can load.
	provide nvrtc "60 MB" cuda-nvrtc=12.0.76
	export KERNMETER_NVRTC="$prefix/lib/libnvrtc.so.12"
	;;
nvcc)
	# It brings a host compiler.
	provide nvcc "300 MB" cuda-nvcc cuda-nvrtc cuda-version=13.0
	# Whole programs often include these. Nothing is linked, so their libraries stay out.
	add_alone libcublas-dev=13.1.0.3 libcurand-dev=10.4.0.35 cuda-profiler-api=13.0.85
	export KERNMETER_NVCC="$prefix/bin/nvcc"
	;;
nvcc12)
	provide nvcc12 "300 MB" cuda-nvcc cuda-nvrtc cuda-version=12.9
	add_alone libcublas-dev=12.9.1.4 libcurand-dev=10.3.10.19 cuda-profiler-api=12.9.79
	export KERNMETER_NVCC="$prefix/bin/nvcc"
	;;
cupti)
	# The dev package has the half that knows each chip's metrics.
	provide cupti "10 MB" cuda-cupti-dev=12.9.79
	export CUDA_HOME="$prefix"
	;;
cupti-[0-9]*)
	provide "$1" "10 MB" "cuda-cupti-dev=${1#cupti-}"
	export CUDA_HOME="$prefix"
	;;
cuda-headers)
	# gorgonia.org/cu does not compile against CUDA 13.
	provide cuda-headers "60 MB" cuda-cudart-dev=12.9 cuda-driver-dev=12.9
	target=$(find "$prefix/targets" -mindepth 1 -maxdepth 1) # such as x86_64-linux
	# Go splits these variables at spaces, except within a quoted field.
	CGO_CFLAGS=$(printf '%s "-I%s"' "$(go env CGO_CFLAGS)" "$target/include")
	CGO_LDFLAGS=$(printf '%s "-L%s"' "$(go env CGO_LDFLAGS)" "$target/lib/stubs")
	export CGO_ENABLED=1 CGO_CFLAGS CGO_LDFLAGS
	;;
golangci-lint)
	provide golangci-lint "50 MB" golangci-lint=2.12.2
	PATH=$prefix/bin:$PATH
	;;
python)
	provide python "500 MB" python=3.12 pytorch-cpu numpy pandas pytest ruff mypy hatchling python-build pip
	PATH=$prefix/bin:$PATH
	;;
*) usage ;;
esac
shift
exec "$@"

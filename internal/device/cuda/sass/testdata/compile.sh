#!/bin/sh
# Makes the cubins of mixed.cu, and nvdisasm's listings of them. It takes CUDA 12, the last to know sm_70:
#
#   scripts/with.sh nvcc12 internal/device/cuda/sass/testdata/compile.sh    with nvdisasm on the PATH
set -eu
cd "$(dirname "$0")"
PATH=$(dirname "$KERNMETER_NVCC"):$PATH
for arch in 70 75 80 90a 100a 120; do
	# The files' folders would be this machine's.
	nvcc -ptx -lineinfo -arch="sm_$arch" mixed.cu -o - | sed -E '/^[[:space:]]*\.file/s|"[^"]*/|"/src/|' >mixed.ptx
	ptxas -lineinfo -arch="sm_$arch" mixed.ptx -o "sm_$arch.cubin"
	nvdisasm -c -gi "sm_$arch.cubin" >"sm_$arch.txt"
	gzip -9nf "sm_$arch.cubin" "sm_$arch.txt"
done
rm mixed.ptx

#!/usr/bin/env bash
# Times our halving and each peer that is installed, in alternating rounds.
#
#   OUT=FILE      where the results go; by default results/peers-<time>.txt
#   ROUNDS=6      how many rounds
#   DEVICE=cuda0  as -device
#   PEERS=BINARY  a build of this package (go test -c), for a machine without Go
#   BUILT=DIR     keep the peers' compiled code here, and use what is there already
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
out=${OUT:-results/peers-$(date -u +%Y%m%d-%H%M%S).txt}
if [ -s "$out" ]; then
	echo "$out holds results already; name another file with OUT" >&2
	exit 2
fi
mkdir -p "$(dirname "$out")"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "${BUILT:-$scratch}"
KERNMETER_PEERS=$(cd "${BUILT:-$scratch}" && pwd)
export KERNMETER_PEERS

missing() { echo "# note: peers: not timed: $1" | tee -a "$out"; }

# build PEER COMMAND... compiles a peer's library, or says why it cannot.
build() {
	local peer=$1
	shift
	if [ -e "$KERNMETER_PEERS/$peer.so" ]; then
		return
	elif ! command -v "$1" >/dev/null; then
		missing "$peer, since there is no $1"
	elif ! "$@" -shared -o "$KERNMETER_PEERS/$peer.so"; then
		missing "$peer, since $1 cannot build it"
	fi
}

if [ -z "${PEERS:-}" ]; then
	PEERS=$scratch/peers
	commit=$(go -C "$here/../.." run ./internal/tools/commitid) || true # outside git, results name the binary
	go -C "$here" test -c -o "$PEERS" -ldflags "-X github.com/kernmeter/kernmeter/internal/origin.Stamp=$commit"
fi
build openmp cc -O3 -march=native -fopenmp -fPIC "$here/programs/openmp.c"
build cub nvcc -O3 -arch=native -Xcompiler -fPIC "$here/programs/cub.cu"
python=yes
if ! python3 -c 'import sys, torch; sys.exit(not torch.cuda.is_available())' 2>/dev/null; then
	python=
	missing "PyTorch and Triton, since python3 has no torch that sees a CUDA card"
elif ! python3 "$here/programs/triton_halve.py" "$KERNMETER_PEERS"; then
	missing "Triton's cubins, since python3 cannot compile them"
fi

round=$scratch/round.txt
for _ in $(seq "${ROUNDS:-6}"); do
	"$PEERS" -test.bench . ${DEVICE:+-device "$DEVICE"} | grep -v '^PASS$\|^# next:' | tee "$round" | tee -a "$out"
	# Python's results go under cuda0's configuration, at the sizes that ours had.
	mapfile -t sizes < <(sed -n 's|^BenchmarkPeer/dev=cuda0/impl=copy/cache=cold/n=\([0-9]*\).*|\1|p' "$round")
	if [ -n "$python" ] && [ ${#sizes[@]} -gt 0 ]; then
		awk '/^goos:/ { keys = "" } /^[a-z-]+:/ { keys = keys $0 "\n" } /^Benchmark.*dev=cuda0/ { printf "%s", keys; exit }' "$round" | tee -a "$out"
		python3 -B "$here/programs/torch_triton.py" "${sizes[@]}" | tee -a "$out"
	fi
done
echo "# stored in $out; next: benchplot $out" >&2

#!/bin/sh
# Benchmarks the working tree against a commit, in alternating rounds, into old.txt
# and new.txt. BENCHFLAGS adds flags, split at spaces: BENCHFLAGS='-device cuda'.
# Exits with 1 if a point failed or got more than 3% slower, and 2 if it cannot compare or decide.
set -euf
cd "$(dirname "$0")/.."

refuse() {
	echo "compare: $1" >&2
	exit 2
}

[ -n "${1:-}" ] || refuse "name the commit to compare with, as in: make compare BASE=main"
base=$(git rev-parse --quiet --verify --end-of-options "$1^{commit}") || refuse "BASE=$1 is no commit of this repository"
git cat-file -e "$base:bench" 2>/dev/null || refuse "BASE=$1 has no benchmarks"
[ -z "$(git ls-files old.txt new.txt)" ] || refuse "old.txt or new.txt is tracked by git, and would be replaced"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM HUP

# build FOLDER COMMIT BINARY: both sides get the same flags, so that only the code differs.
build() {
	echo "Building $2." >&2
	# Each tree's Makefile names the variable that takes its commit.
	variable=$(sed -n 's/^STAMP.*-X \([^=]*\)=.*/\1/p' "$1/Makefile")
	go -C "$1" test -c -vet=off -trimpath -buildvcs=false -o "$3" -ldflags "-X $variable=$2" ./bench ||
		refuse "$2 does not build"
}

# An archive, unlike a checkout or a worktree, leaves nothing behind in the repository.
mkdir "$work/base"
git archive "$base" | tar -x -C "$work/base"
build "$work/base" "$(git rev-parse --short "$base")" "$work/old.test"
build . "$(go run ./internal/tools/commitid)" "$work/new.test"
go build -o "$work/benchplot" ./cmd/benchplot || refuse "benchplot does not build"

# The last comparison is kept, in a folder that benchplot does not read by itself.
case " ${BENCHFLAGS:-} " in
*" -resume "*) finished= ;;
*) finished="old.txt new.txt" ;;
esac
for file in $finished; do
	if [ -e "$file" ]; then
		mkdir -p results/.compare
		: "${kept:=$(mktemp -d "results/.compare/$(date -u +%Y%m%d-%H%M%S)-XXXX")}"
		mv "$file" "$kept/"
		echo "Moved the last $file to $kept/." >&2
	fi
done

measured=0
# shellcheck disable=SC2086 # BENCHFLAGS is a list of words
"$work/new.test" -run '^$' -bench . -short -count 10 ${BENCHFLAGS:-} \
	-against "$work/old.test" -against-dir "$work/base" -against-out old.txt -out new.txt || measured=$?
[ "$measured" -le 1 ] || exit "$measured"

go tool benchstat old.txt new.txt || refuse "benchstat failed"
"$work/benchplot" -base old.txt -fail-over 3% new.txt
[ "$measured" -ne 0 ] || echo "compare: passed" >&2 # the verdict itself has scrolled away
exit "$measured"

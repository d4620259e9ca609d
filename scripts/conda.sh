# shellcheck shell=sh
# Installs conda-forge packages into the user's cache folder, without root.
# The other scripts source this file.

# The same folder as Go's os.UserCacheDir, where the harness looks.
case $(uname -s) in
Darwin) cache=$HOME/Library/Caches/kernmeter ;;
*) cache=${XDG_CACHE_HOME:-$HOME/.cache}/kernmeter ;;
esac

# provide NAME SIZE PACKAGE... makes sure that $cache/NAME holds the packages.
# It writes only to standard error, and nothing if they are there already.
provide() {
	prefix=$cache/$1
	size=$2
	shift 2
	# The stamp is written last, so an interrupted install is done again.
	stamp=$prefix/.kernmeter-packages
	if [ "$(cat "$stamp" 2>/dev/null)" = "$*" ]; then
		return 0
	fi
	case $cache in
	/*) ;;
	*)
		echo "The cache folder $cache is not an absolute path: check XDG_CACHE_HOME." >&2
		return 1
		;;
	esac
	if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
		echo "Cannot fetch $* from conda-forge: there is no micromamba, mamba or conda on PATH." >&2
		return 1
	fi

	echo "Fetching $* from conda-forge into $prefix (about $size)." >&2
	rm -rf "$prefix"
	if ! "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2; then
		rm -rf "$prefix" # the harness would take half a runtime for a broken one
		echo "$conda could not install $*." >&2
		return 1
	fi
	echo "$*" >"$stamp"
}

# add_alone PACKAGE... adds packages, without what they depend on, to the folder
# that provide was last called for.
add_alone() {
	stamp=$prefix/.kernmeter-packages-alone
	if [ "$(cat "$stamp" 2>/dev/null)" != "$*" ]; then
		conda=$(command -v micromamba || command -v mamba || command -v conda)
		"$conda" install --yes --quiet --no-deps --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
		echo "$*" >"$stamp"
	fi
}

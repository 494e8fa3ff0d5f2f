# shellcheck shell=sh
# What demos/run, tests/run, bench/run and .ci/run share. They set $top, then source this file.

BUILD_PACKAGES='gcc g++ make libc6-dev autoconf automake pkg-config libncurses-dev libdw-dev
    libelf-dev libunwind-dev libzstd-dev zlib1g-dev liblzma-dev libbz2-dev libiberty-dev
    libcapstone-dev libyajl-dev libprotobuf-c-dev protobuf-c-compiler libpfm4-dev
    libdebuginfod-dev libbpf-dev clang'

# shellcheck disable=SC2034 # the scripts use it
TEST_PACKAGES='libcmocka-dev python3 tmux sqlite3 redis-server redis-tools procps util-linux
    binutils ncurses-base strace zstd'

is_installed() {
    dpkg-query -W -f '${Status}\n' "$1" 2>/dev/null | grep -q 'ok installed'
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# install_packages LIST: installs those of these and of BUILD_PACKAGES that are missing, after
# saying so.
install_packages() {
    packages="$BUILD_PACKAGES $1"
    if ! command -v apt-get >/dev/null; then
        echo "This system has no apt-get, so install the equivalents of: $packages" >&2
        return 0
    fi
    set --
    for package in $packages; do
        is_installed "$package" || set -- "$@" "$package"
    done
    [ $# -gt 0 ] || return 0
    echo "Installing with apt-get: $*" >&2
    as_root apt-get update -qq >&2
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y -o Dpkg::Use-Pty=0 \
        -o DPkg::Lock::Timeout=300 --no-install-recommends "$@" >/dev/null
}

# is_configured_with ARGUMENT...: whether configure was given each of these for $build.
is_configured_with() {
    given=$("$build/config.status" --config | xargs -n 1)
    for argument; do
        printf '%s\n' "$given" | grep -qxF -e "$argument" || return 1
    done
}

# configure_build FOLDER [CONFIGURE ARGUMENTS]: prepares a build folder, and sets $build to it.
configure_build() {
    build=${top:?}/$1
    shift
    # Autoconf allows no other build beside one in the source tree.
    if [ -f "$top/config.status" ]; then
        if [ $# -gt 0 ]; then
            echo "The source tree is configured in place; run 'make distclean' there first." >&2
            return 1
        fi
        build=$top
    fi
    [ -x "$top/configure" ] || (cd "$top" && autoreconf --install) >&2
    mkdir -p "$build"
    if [ -f "$build/Makefile" ] && ! is_configured_with "$@"; then
        # Make knows nothing of flags, and would keep what was compiled with the old ones.
        make -s -C "$build" mostlyclean >&2
        rm "$build/Makefile"
    fi
    # Packages installed since the last time may have brought optional libraries.
    if [ ! -f "$build/Makefile" ] || [ -n "$(find /var/lib/dpkg/status -newer "$build/config.status" 2>/dev/null)" ]; then
        echo "Configuring in $build" >&2
        (cd "$build" && "$top/configure" --quiet "$@") >&2
    fi
}

# configure_sanitizer_build address|thread [CONFIGURE ARGUMENTS]: as configure_build.
configure_sanitizer_build() {
    sanitizer=$1
    shift
    # These flags halve the time to build, and reports still have their lines.
    configure_build "build-$sanitizer" "--enable-sanitizer=$sanitizer" 'CFLAGS=-O1 -g1' "$@"
}

# build_targets TARGET...: builds each in turn, in $build.
build_targets() {
    echo "Building" >&2
    for target; do
        make -s -j"$(nproc)" -C "$build" V=1 "$target" >&2
    done
}

# build_unit_tests [NAME]...: builds the unit tests among these names, or all if none is given.
build_unit_tests() {
    [ $# -gt 0 ] || set -- ./test-programs # make drops the "./"
    for name; do
        shift
        case $name in */*) set -- "$@" "$name" ;; esac
    done
    [ $# -gt 0 ] || return 0
    # Each links most of the library, which mold does twice as fast as the default linker.
    # shellcheck disable=SC2016 # make expands it
    if command -v mold >/dev/null; then set -- 'CCLD=$(CC) -fuse-ld=mold' "$@"; fi
    make -s -j"$(nproc)" -C "$build" V=1 "$@" >&2
}

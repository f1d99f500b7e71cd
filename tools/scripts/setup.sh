# Shared by the scripts in tools/: installs missing build dependencies, and builds into build/.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=$root/build
preset=release

is_installed() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

run_as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# Installs each of the named Debian packages that is not installed.
install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian or Ubuntu, so nothing is installed. The build needs: $*" >&2
        return
    fi
    local package missing=()
    for package in "$@"; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0

    echo "Installing missing packages: ${missing[*]}" >&2
    run_as_root apt-get update -qq >&2
    for package in "${missing[@]}"; do
        if [[ $package == *-22* ]] && ! apt-cache show "$package" &>/dev/null; then
            echo "This release has no package $package. Add the LLVM 22 repository from apt.llvm.org, and try again." >&2
            return 1
        fi
    done
    run_as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# An older CMake rejects the presets before it can report the version that CMakeLists.txt requires.
require_cmake() {
    local version
    version=$(cmake --version 2>/dev/null | awk 'NR == 1 { print $3 }') || true
    if ! printf '4.4\n%s\n' "${version:-0}" | sort --check=quiet --version-sort; then
        echo "Weft needs CMake 4.4 or newer, but found ${version:-none}. README.md says how to install it." >&2
        return 1
    fi
}

# Builds the named targets. Logs to standard error, so that standard output has only the program's output.
build_targets() {
    install_packages ninja-build ccache mold llvm-22-dev zlib1g-dev libzstd-dev libtbb-dev \
        nlohmann-json3-dev libcli11-dev libxxhash-dev libdlpack-dev libstb-dev libeigen3-dev libmetis-dev \
        catch2 libboost-context-dev pkgconf
    if [[ ! -f $build/build.ninja && ! -f $build/Makefile ]]; then
        require_cmake
        cmake -S "$root" --preset "$preset" --fresh --log-level=NOTICE >&2
    fi
    cmake --build "$build" --parallel "$(nproc)" --target "$@" >&2
}

# Makes build_targets use one of the sanitizer presets: use_sanitizers PRESET
use_sanitizers() {
    install_packages clang-22 libclang-rt-22-dev
    preset=$1
    build=$root/build/$1
    # LLVM's inline allocators poison memory that its uninstrumented libraries reuse without unpoisoning it.
    export ASAN_OPTIONS=allow_user_poisoning=0 UBSAN_OPTIONS=print_stacktrace=1
    export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
}

# Creates build/venv and installs the named Python packages in it, unless they are already installed.
install_python_packages() {
    [[ $(cat "$build/venv/installed $*" 2>/dev/null) != yes ]] || return 0
    install_packages python3-venv
    [[ -x $build/venv/bin/pip ]] || python3 -m venv "$build/venv"
    echo "Installing Python packages into $build/venv: $*" >&2
    "$build/venv/bin/pip" install --quiet --upgrade --disable-pip-version-check "$@" >&2
    echo yes >"$build/venv/installed $*"
}

install_warp() { install_python_packages 'warp-lang>=1.21' numpy; }

# shellcheck shell=bash
# Sourced by the other scripts: moves to the repository's root, and installs and builds on demand.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export PATH="$PWD/.venv/bin:$PATH"
export CMAKE_BUILD_PARALLEL_LEVEL="${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
export CTEST_PARALLEL_LEVEL="$CMAKE_BUILD_PARALLEL_LEVEL" CTEST_OUTPUT_ON_FAILURE=1

step() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS" >&2; }

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# One unreachable source fails the update, and need not stop the installation.
apt_update() { as_root apt-get update -qq || true; }

# Installs those of the Debian packages that are missing. Apt reads a name that it does not have as a
# regular expression, by which g++-16 matches clang-16, so each name is given as an exact pattern.
apt_install() {
  if ! command -v apt-get >/dev/null; then
    echo "This system has no apt-get. Continuing, on the assumption that it has: $*" >&2
    return
  fi
  local package missing=() patterns=()
  for package in "$@"; do
    if [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>&1) != installed ]]; then
      missing+=("$package")
      patterns+=("?exact-name($package)")
    fi
  done
  ((${#missing[@]} > 0)) || return 0
  step "Installing ${missing[*]}"
  apt_update
  for package in "${missing[@]}"; do
    if ! apt_has "$package"; then
      echo "This distribution has no package named $package." >&2
      return 1
    fi
  done
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${patterns[@]}" >/dev/null || {
    echo "To install what is missing, run as root: apt-get install ${missing[*]}" >&2
    return 1
  }
}

apt_has() { [[ -n $(apt-cache show "?exact-name($1)" 2>/dev/null) ]]; }

# Sets CXX to GCC 16, unless CXX is set or the default compiler is new enough.
install_compiler() {
  local prefix=$PWD/.cache/gcc
  if [[ -n ${CXX:-} ]] || (($(c++ -dumpversion 2>/dev/null | cut -d . -f 1) + 0 >= 16)); then
    return
  elif [[ -x $prefix/g++-16 ]]; then
    export CXX=$prefix/g++-16
  elif command -v g++-16 >/dev/null || { command -v apt-get >/dev/null && apt_install g++-16; }; then
    export CXX=g++-16
  elif command -v micromamba >/dev/null; then
    step "Installing GCC 16 from conda-forge into $prefix"
    apt_install libc6-dev binutils
    micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge gxx=16
    # The system's root replaces conda's, so that the compiler finds the distribution's libraries.
    printf '#!/bin/sh\nexec "%s" --sysroot=/ "$@"\n' "$prefix/bin/g++" >"$prefix/g++-16"
    chmod +x "$prefix/g++-16"
    export CXX=$prefix/g++-16
    echo "For a build of your own, such as pip's, set CXX=$CXX" >&2
  else
    echo "Kinema needs GCC 16. Install micromamba (https://mamba.readthedocs.io) and run this again," \
      "which installs conda-forge's compiler; or install GCC 16 yourself and name it in CXX." >&2
    return 1
  fi
}

# Installs Python packages into .venv, and leaves the system's Python alone.
pip_install() {
  if [[ ! -x .venv/bin/pip ]]; then
    apt_install python3-venv
    python3 -m venv .venv
  fi
  .venv/bin/pip install --quiet --disable-pip-version-check "$@"
  hash -r
}

# Installs what the library and the tool need.
install_build_tools() {
  install_compiler
  apt_install ninja-build libeigen3-dev nlohmann-json3-dev libsimdjson-dev libxxhash-dev \
    libtinyxml2-dev libyaml-cpp-dev libcli11-dev
  # Distributions lag behind, and PyPI has CMake's own builds.
  local needed=4.4 found
  found=$(cmake --version 2>/dev/null | awk 'NR == 1 { print $3 }') || found=0
  if ! printf '%s\n' "$needed" "$found" | sort --version-sort --check=quiet; then
    pip_install "cmake>=$needed"
  fi
}

# The wheel and the sanitized tests are builds of their own. With the same compiler and flags, they
# find the library's and the tests' objects in the cache.
use_compiler_cache() {
  apt_install ccache
  export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$PWD CXX="${CXX:-c++}"
}

# configure DIRECTORY [CMAKE_OPTION...]. A directory that exists keeps its generator.
configure() {
  CMAKE_GENERATOR=Ninja cmake --log-level=NOTICE -B "$@"
}

# Makes the virtual environment in which the Python package is checked, with PyTorch in it.
test_python=$PWD/.venv-test/bin/python
test_pip_install() { "$test_python" -m pip install --quiet --disable-pip-version-check "$@"; }
make_test_environment() {
  if [[ ! -x $test_python ]]; then
    step "Making a Python environment with PyTorch"
    # PyPI's build comes with gigabytes of GPU libraries, and conda-forge's does not.
    if command -v micromamba >/dev/null; then
      micromamba create --quiet --yes --prefix "$PWD/.cache/torch" --channel conda-forge \
        python=3.12 pytorch-cpu
      .cache/torch/bin/python -m venv --system-site-packages .venv-test
    else
      apt_install python3-venv python3-dev
      python3 -m venv .venv-test
    fi
  fi
  test_pip_install numpy torch
}

# install_python_package [CMAKE_OPTION...]. Without build isolation, a later call is incremental.
install_python_package() {
  make_test_environment
  use_compiler_cache
  step "Installing the Python package"
  test_pip_install --upgrade scikit-build-core nanobind
  SKBUILD_BUILD_DIR=build-wheel SKBUILD_CMAKE_ARGS=$(IFS=';' && echo "$*") \
    test_pip_install --no-build-isolation '.[test,torch]'
}

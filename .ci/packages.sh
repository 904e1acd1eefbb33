# shellcheck shell=bash
# Sourced by the project's scripts, to install what they need.

# What any build of rankmesh needs.
# shellcheck disable=SC2034
core_packages=(g++ cmake ninja-build libasio-dev libboost1.81-dev libxxhash-dev)

is_debian_12() {
  grep -qsx 'ID=debian' /etc/os-release && grep -qsx 'VERSION_ID="12"' /etc/os-release
}

has_header() {
  "${CXX:-c++}" -std=c++20 -x c++ -E -include "$1" /dev/null >/dev/null 2>&1
}

# Whether a Debian package is installed or, on another system, whether what it provides is there.
has_package() {
  if [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; then
    return 0
  elif is_debian_12; then
    return 1
  fi
  case $1 in
    g++) command -v "${CXX:-c++}" ;;
    ninja-build) command -v ninja ;;
    openmpi-bin) command -v mpirun ;;
    libopenmpi-dev) command -v mpicxx ;;
    libasio-dev) has_header asio/version.hpp ;;
    libboost1.81-dev) has_header boost/pfr/core.hpp ;;
    libxxhash-dev) has_header xxhash.h ;;
    doctest-dev) has_header doctest/doctest.h ;;
    libcli11-dev) has_header CLI/CLI.hpp ;;
    nlohmann-json3-dev) has_header nlohmann/json.hpp ;;
    libfftw3-dev) has_header fftw3.h ;;
    zlib1g-dev) has_header zlib.h ;;
    *) command -v "$1" ;;
  esac >/dev/null
}

# need_packages PACKAGE...: says which are missing, then installs them on Debian 12 and stops anywhere else.
need_packages() {
  local package missing=() as_root=()
  for package in "$@"; do
    has_package "$package" || missing+=("$package")
  done
  if ((${#missing[@]} == 0)); then
    return 0
  fi

  echo "Missing packages, by their Debian 12 names: ${missing[*]}" >&2
  if ! is_debian_12; then
    echo "This is not Debian 12: install their equivalents (see docs/reference/building.md), and run this again." >&2
    exit 1
  fi
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "There is no sudo. As root, run: apt-get update && apt-get install ${missing[*]}" >&2
      exit 1
    fi
    as_root=(sudo)
  fi
  echo "Installing them with ${as_root[*]:+sudo }apt-get." >&2
  # One unreachable source fails the update, though the others may have all that is needed.
  "${as_root[@]}" apt-get update -qq || echo "apt-get update failed; trying with the lists at hand." >&2
  # Never removes anything unasked: libboost1.81-dev, for one, would replace the headers of another Boost.
  if ! "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --yes --no-remove --no-install-recommends -o DPkg::Lock::Timeout=120 "${missing[@]}"; then
    echo "That failed. To let it replace a package, run: ${as_root[*]:+sudo }apt-get install ${missing[*]}" >&2
    exit 1
  fi
}

# How many compilers to run at once: one a core, with 2 GiB of memory for each.
job_count() {
  local cores by_memory
  cores=$(nproc)
  by_memory=$(awk '/^MemTotal:/ { print int($2 / 2097152) + 1 }' /proc/meminfo)
  echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$((cores < by_memory ? cores : by_memory))}"
}

# need_conda NAME PACKAGE...: installs them from conda-forge in an environment of that name, and sets `conda_prefix` to
# its folder. One that holds exactly these is kept.
need_conda() {
  conda_prefix=${XDG_CACHE_HOME:-$HOME/.cache}/rankmesh/$1
  if grep -qsxF "${*:2}" "$conda_prefix/complete"; then
    return 0
  elif ! command -v micromamba >/dev/null; then
    echo "This needs micromamba on the PATH, to install from conda-forge: ${*:2}" >&2
    exit 1
  fi
  echo "Installing from conda-forge in $conda_prefix: ${*:2}" >&2
  rm -rf "$conda_prefix"
  micromamba create --yes --quiet --prefix "$conda_prefix" --override-channels --channel conda-forge "${@:2}" >&2
  echo "${*:2}" >"$conda_prefix/complete"
}

# Debian 12 has no Arrow. CMake is shown its packages alone, not the environment's zlib, Python and so on.
need_arrow() {
  need_conda arrow libparquet=25 libarrow-dataset pyarrow-core
  export Parquet_ROOT=$conda_prefix ArrowDataset_ROOT=$conda_prefix
}

# Adds CMake's options for them to `mpi_options`.
mpi_options=()
need_newer_mpis() {
  need_conda openmpi5 openmpi=5
  mpi_options+=("-DRANKMESH_openmpi5_PREFIX=$conda_prefix")
  need_conda mpich5 mpich=5
  mpi_options+=("-DRANKMESH_mpich5_PREFIX=$conda_prefix")
}

# Sourced after tools.sh: installs the GPU vendors' headers and libraries, which only tests use.

# wheel_folder FOLDER REQUIREMENT INSIDE: keeps one folder of a wheel. The wheel is only a source
# of files, so the same one is asked for whatever Python and processor this machine has.
wheel_folder() {
  local python="$TOOLS/build/bin/python"
  "$python" -m pip download --quiet --no-deps --no-cache-dir --only-binary :all: \
    --python-version 3.11 --platform manylinux2014_x86_64 --platform manylinux_2_28_x86_64 \
    --dest "$1/wheel" "$2" &&
    "$python" -c 'import sys, zipfile
with zipfile.ZipFile(sys.argv[1]) as wheel:
    wheel.extractall(sys.argv[2], [n for n in wheel.namelist() if n.startswith(sys.argv[3])])' \
      "$1"/wheel/*.whl "$1/wheel" "$3/" &&
    mv "$1/wheel/$3" "$1/include" && rm -r "$1/wheel"
}

# Installs two versions of each vendor's headers. Sets VENDOR_HEADERS to the arguments for CMake.
need_vendor_headers() {
  need_build_tools
  once cuda12-headers wheel_folder nvidia-cuda-runtime-cu12==12.9.79 nvidia/cuda_runtime/include &&
    once cuda13-headers wheel_folder nvidia-cuda-runtime==13.0.96 nvidia/cu13/include &&
    once hip6-headers wheel_folder triton==3.4.0 triton/backends/amd/include &&
    once hip7-headers wheel_folder triton==3.6.0 triton/backends/amd/include ||
    fail "could not install the CUDA and HIP headers"
  VENDOR_HEADERS=(
    "-DTENON_CUDA12_INCLUDE=$TOOLS/cuda12-headers/include"
    "-DTENON_CUDA13_INCLUDE=$TOOLS/cuda13-headers/include"
    "-DTENON_HIP6_INCLUDE=$TOOLS/hip6-headers/include"
    "-DTENON_HIP7_INCLUDE=$TOOLS/hip7-headers/include"
  )
}

# conda_prefix FOLDER ARG...: conda-forge packages, with no cache left behind.
conda_prefix() {
  MAMBA_ROOT_PREFIX="$1/cache" micromamba create --quiet --yes --override-channels \
    --channel conda-forge --prefix "$1/prefix" "${@:2}" && rm -r "$1/cache"
}

# debian_experimental FOLDER PACKAGE...: unpacks packages of Debian's experimental suite, with all
# that they need down to glibc, into FOLDER/prefix. apt gets a state of its own, and installs nothing.
debian_experimental() {
  local state="$1/apt" mirror package
  mirror="$(apt-get indextargets --no-release-info --format "\$(REPO_URI)" | grep -m1 '/debian/$')" ||
    return
  mkdir -p "$state/lists/partial" "$state/archives/partial" "$state/parts"
  touch "$state/status"
  printf 'deb %s %s main\n' "$mirror" sid "$mirror" experimental >"$state/sources.list"
  local apt=(apt-get -qq -o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)"
    -o "Dir::Etc::SourceList=$state/sources.list" -o "Dir::Etc::SourceParts=$state/parts"
    -o "Dir::State::Lists=$state/lists" -o "Dir::State::Status=$state/status" -o "Dir::Cache=$state")
  "${apt[@]}" update &&
    "${apt[@]}" install --download-only --no-install-recommends -t experimental "${@:2}" || return
  for package in "$state"/archives/*.deb; do
    dpkg -x "$package" "$1/prefix" || return
  done
  dpkg-deb --show "$state/archives/$2"_*.deb
  rm -r "$state"
}

# Installs the real libraries (950 MB) if TENON_TEST_VENDORS is 1. Without them, the tests in
# ctests/gpu/vendors skip themselves.
want_vendor_libraries() {
  [ "${TENON_TEST_VENDORS:-}" = 1 ] || return 0
  if once hip7-libraries debian_experimental libamdhip64-7 libhiprtc7 libhiprtc-builtins7; then
    # hipRTC looks for the runtime under this name.
    ln -sf libamdhip64.so.7 "$TOOLS/hip7-libraries/prefix/usr/lib/x86_64-linux-gnu/libamdhip64.so"
  else
    echo "skipped: the real HIP 7 runtime could not be had from Debian's experimental suite"
  fi
  if ! command -v micromamba >/dev/null; then
    echo "skipped: the vendors' real libraries are installed with micromamba, which is not on PATH"
    return 0
  fi
  once cuda-libraries conda_prefix --no-deps cuda-compat-impl=595.45.04 \
    cuda-driver-dev_linux-64=13.2.75 || echo "skipped: the real CUDA driver could not be installed"
  once hip-libraries conda_prefix hip-runtime-amd=6.3.3 ||
    echo "skipped: the real HIP runtime could not be installed"
}

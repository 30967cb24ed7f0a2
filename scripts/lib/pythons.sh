# Sourced after tools.sh and cmake.sh: the interpreters that the Python package is tested and timed
# on, and its installation there. Each need_ function needs micromamba, and sets PYTHON.

# conda_env FOLDER PACKAGE... -- REQUIREMENT...: conda-forge's packages, then PyPI's.
conda_env() {
  local folder="$1" packages=()
  shift
  while [ "$1" != -- ]; do packages+=("$1") && shift; done
  rmdir "$folder" &&
    micromamba create --quiet --yes --no-pyc --prefix "$folder" --root-prefix "$TOOLS/mamba" \
      --override-channels --channel conda-forge pip "${packages[@]}" &&
    "$folder/bin/python" -m pip install --quiet --no-compile --root-user-action ignore \
      pytest==9.2.0 "${@:2}"
}

# need_python NAME PACKAGE... -- REQUIREMENT...
need_python() {
  command -v micromamba >/dev/null || fail "micromamba is not on PATH"
  once "python-$1" conda_env "${@:2}" || fail "could not install the $1 Python"
  PYTHON="$TOOLS/python-$1/bin/python"
  # Those of the package's extras that `install_package` adds.
  EXTRAS=()
}

# The oldest of everything. NumPy 1 has an older DLPack, and no `max_version`.
need_oldest_python() {
  need_python oldest python=3.10 -- numpy==1.26.4 apache-tvm-ffi==0.1.9
}

need_newest_python() {
  need_python newest python=3.15 -- numpy==2.5.5 "apache-tvm-ffi==$UPSTREAM_VERSION"
}

need_free_threaded_python() {
  need_python free-threaded 'python=3.14.*=*_cp314t' -- numpy==2.5.5 apache-tvm-ffi==0.1.12
}

need_frameworks_python() {
  need_python frameworks python=3.13 'pytorch=2.14.1=cpu_mkl*' numpy=2.5.4 -- \
    jax==0.10.2 ml_dtypes==0.7.0 nanobind==3.1.0 "apache-tvm-ffi==$UPSTREAM_VERSION"
  EXTRAS=(jax-tvm-ffi==0.1.3)
}

# A PyTorch that has no exchange table of its own. Its Python is that of the one above.
need_older_torch_python() {
  need_python older-torch python=3.13 'pytorch=2.8.0=cpu_mkl*' numpy=2.5.4 -- \
    torch-c-dlpack-ext==0.1.5 "apache-tvm-ffi==$UPSTREAM_VERSION"
}

# use_built_parts PYTHON PROFILE: builds the extension, and has a wheel's build take it, $LIBRARY
# and the command beside that.
use_built_parts() {
  (cd "$ROOT" && PYO3_PYTHON="$1" cargo build --quiet --locked --profile "$2" -p tenon-python)
  export TENON_EXTENSION="${CARGO_TARGET_DIR:-$ROOT/target}/${2/#dev/debug}/libtenon_python.so"
  export TENON_LIBRARY="$LIBRARY" TENON_COMMAND="${LIBRARY%/*}/tenon"
}

# install_package FOLDER PROFILE [BUILDER]: a virtual environment with $PYTHON's packages and this
# one. BUILDER is a Python of the same version, for which the extension is built already.
install_package() (
  use_built_parts "${3:-$PYTHON}" "$2"
  "$PYTHON" -m venv --clear --without-pip --system-site-packages "$1"
  "$1/bin/python" -m pip install --quiet --no-deps --root-user-action ignore "$ROOT" "${EXTRAS[@]}"
)

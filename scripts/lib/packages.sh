# Sourced after tools.sh: installs the kernel packages and the compilers that tests use.

source "$ROOT/scripts/lib/conformance.sh"
source "$ROOT/scripts/lib/pythons.sh"

# wheels_for FOLDER PYTHON REQUIREMENT...: the files of these wheels, without their dependencies.
wheels_for() {
  "$2" -m pip install --quiet --no-compile --no-deps --only-binary :all: --target "$1" "${@:3}"
}

# need_wheels NAME REQUIREMENT...: fills $TOOLS/NAME, for the Python of the build tools.
need_wheels() {
  need_build_tools
  once "$1" wheels_for "$TOOLS/build/bin/python" "${@:2}" || fail "could not install $1"
}

# Sets CUDA_TOOLKIT, which has nvcc, NVRTC and their headers.
need_cuda_toolkit() {
  need_wheels cuda-toolkit nvidia-cuda-nvcc==13.0.88 nvidia-cuda-crt==13.0.88 nvidia-nvvm==13.0.88 \
    nvidia-cuda-nvrtc==13.0.88 nvidia-cuda-runtime==13.0.96 nvidia-cuda-cccl==13.0.85
  CUDA_TOOLKIT="$TOOLS/cuda-toolkit/nvidia/cu13"
}

# with_tvm ARG...: runs a Python that has Apache TVM and NumPy, on upstream's own library.
with_tvm() {
  need_upstream
  need_test_python
  need_apache_tvm
  PYTHONPATH="$TOOLS/upstream-wheel:$TOOLS/apache-tvm" "$PYTHON" "$@"
}

# with_tilelang ARG...: runs a Python that has TileLang and nvcc. TileLang imports PyTorch, so this
# needs micromamba.
with_tilelang() {
  need_cuda_toolkit
  need_frameworks_python
  once tilelang wheels_for "$PYTHON" tilelang==0.1.16 apache-tvm-ffi==0.1.12 cloudpickle==3.1.3 \
    psutil==7.2.2 tqdm==4.70.2 z3-solver==4.15.4.0 torch-c-dlpack-ext==0.1.5 ||
    fail "could not install TileLang"
  CUDA_HOME="$CUDA_TOOLKIT" CUDA_PATH="$CUDA_TOOLKIT" PYTHONPATH="$TOOLS/tilelang" \
    TILELANG_CACHE_DIR="$TOOLS/tilelang/cache" "$PYTHON" "$@"
}

# with_safetensors ARG...: runs a Python that has the safetensors package and NumPy.
with_safetensors() {
  need_test_python
  need_wheels safetensors safetensors==0.8.0
  PYTHONPATH="$TOOLS/safetensors" "$PYTHON" "$@"
}

# download FOLDER URL SHA256: one file, under its own name.
download() {
  python3 -c 'import sys, urllib.request; urllib.request.urlretrieve(*sys.argv[1:])' \
    "$2" "$1/${2##*/}" && echo "$3  $1/${2##*/}" | sha256sum --check --quiet
}

# Fills $TOOLS/resnet18, or returns 1.
want_resnet_weights() {
  once resnet18 download \
    "${HF_ENDPOINT:-https://huggingface.co}/timm/resnet18.a1_in1k/resolve/main/model.safetensors" \
    80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612
}

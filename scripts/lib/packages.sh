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

# with_tirx ARG...: the same with apache-tvm-tirx.
with_tirx() {
  need_upstream
  need_test_python
  need_tirx
  PYTHONPATH="$TOOLS/upstream-wheel:$TOOLS/tirx" "$PYTHON" "$@"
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

# Fills $TOOLS/triton.
need_triton() { need_wheels triton triton==3.9.0; }

# with_triton ARG...: runs a Python that has Triton, which compiles for a named target with no GPU.
with_triton() {
  need_triton
  need_test_python
  PYTHONPATH="$TOOLS/triton" TRITON_DEFAULT_FP_FUSION=1 "$PYTHON" "$@"
}

# compile_flashinfer FOLDER: its `page` module for float16, from the sources in its wheel.
compile_flashinfer() {
  local data="$TOOLS/flashinfer/flashinfer/data" folder includes=()
  for folder in include csrc cutlass/include spdlog/include cccl/{libcudacxx/include,cub,thrust}; do
    includes+=("-I$data/$folder")
  done
  # The simulator reads parameters only from an image that is not compressed.
  "$CUDA_TOOLKIT/bin/nvcc" -std=c++17 -arch=sm_80 --no-compress --expt-relaxed-constexpr \
    -static-global-template-stub=false -DFLASHINFER_ENABLE_F16 -shared -Xcompiler -fPIC \
    "${includes[@]}" -I"$UPSTREAM_WHEEL/include" "$data"/csrc/{page,flashinfer_page_binding}.cu \
    -cudart none -L"$CUDA_TOOLKIT/lib" -l:libcudart.so.13 -o "$1/page.so"
}

# Sets FLASHINFER_MODULE, a library that needs libcudart.so.13.
need_flashinfer_module() {
  need_upstream
  need_cuda_toolkit
  need_wheels flashinfer flashinfer-python==0.7.8
  once flashinfer-page compile_flashinfer || fail "could not compile FlashInfer's module"
  FLASHINFER_MODULE="$TOOLS/flashinfer-page/page.so"
}

# build_cudart_stand_in FOLDER SIMULATOR: a libcudart.so.13 there, over that simulated driver.
build_cudart_stand_in() {
  cc -Wall -Wextra -Werror -shared -fPIC -isystem "$CUDA_TOOLKIT/include" \
    "$ROOT/tools/cudart/cudart.c" "$2" -o "$1/libcudart.so.13" \
    -Wl,-soname,libcudart.so.13,--default-symver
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

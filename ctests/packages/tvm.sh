# What Apache TVM exports for C, CUDA and ROCm runs with no TVM loaded.
source "$SOURCE/ctests/packages/packages.bash"

need_cuda_toolkit
build_host flip "$HERE/hosts/flip.cc"
cuda=(env TENON_DEVICE=cuda:1 "TENON_CUDA_LIBRARY=$SIMULATORS/libsim_cuda13.so")

# Rust's toolchain has the linker that AMD's code needs.
linkers=("$(cd "$SOURCE" && rustc --print sysroot)"/lib/rustlib/*/bin/gcc-ld)
PATH="$PATH:${linkers[0]}" with_tvm "$HERE/export_flip.py" c cuda rocm

nm -D c.so | grep -q 'U TVMBackendAllocWorkspace' || fail "the C target imports no workspace"
TENON_DEVICE=cpu ./flip c.so none "$TOOLS/apache-tvm/tvm/lib/libtvm_runtime.so"
CUDA_HOME="$CUDA_TOOLKIT" "${cuda[@]}" ./flip cuda.so source
TENON_DEVICE=rocm:1 TENON_HIP_LIBRARY="$SIMULATORS/libsim_hip6.so" ./flip rocm.so hsaco

# The same on AMD's own runtime, if that is installed.
if [ -e "$BUILD/tools/hsa/libhsa_stand_in.so" ]; then
  LD_LIBRARY_PATH="$BUILD/tools/hsa" LD_PRELOAD=libhsa_stand_in.so TENON_DEVICE=rocm \
    TENON_HIP_LIBRARY="$TOOLS/hip-libraries/prefix/lib/libamdhip64.so.6" ./flip rocm.so hsaco
fi

# Where TVM finds CUDA's libraries, it compiles the source as it exports.
driver="$TOOLS/cuda-libraries/prefix/cuda-compat"
[ -d "$driver" ] || { echo "skipped: the CUDA driver's library is not installed" && exit 77; }
LD_LIBRARY_PATH="$driver:$CUDA_TOOLKIT/lib" PATH="$PATH:$CUDA_TOOLKIT/bin" \
  TVM_CUDA_COMPILE_MODE=nvcc with_tvm "$HERE/export_flip.py" cuda
"${cuda[@]}" ./flip cuda.so fatbin

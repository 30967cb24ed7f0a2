# Kernels that Triton compiled for CUDA and for HIP run from its files, with no Triton loaded.
source "$SOURCE/ctests/packages/packages.bash"

export TRITON_CACHE_DIR="$WORK/cache"
with_triton "$HERE/export_triton.py" cuda cuda
with_triton "$HERE/export_triton.py" hip hip
build_host triton "$HERE/hosts/triton.cc"
TENON_DEVICE=cuda TENON_CUDA_LIBRARY="$SIMULATORS/libsim_cuda13.so" ./triton cuda
TENON_DEVICE=rocm TENON_HIP_LIBRARY="$SIMULATORS/libsim_hip7.so" ./triton hip

# The same on AMD's own runtime, if that is installed.
if [ -e "$BUILD/tools/hsa/libhsa_stand_in.so" ]; then
  LD_LIBRARY_PATH="$BUILD/tools/hsa" LD_PRELOAD=libhsa_stand_in.so TENON_DEVICE=rocm \
    TENON_HIP_LIBRARY="$TOOLS/hip-libraries/prefix/lib/libamdhip64.so.6" ./triton hip
fi

# Its cubins are from CUDA 13.
command="$(dirname "$LIBRARY")/tenon"
[ -x "$command" ] || exit 0
TENON_CUDA_LIBRARY="$SIMULATORS/libsim_cuda13.so" TENON_SIM_CUDA=version=12090 \
  "$command" inspect cuda/scale.cubin >report 2>&1
"$command" inspect hip/scale.hsaco >>report 2>&1
for wanted in "cuda cubin sm_90a" "needs version 13.0" "hip hsaco gfx942" "    scale"; do
  grep -q "$wanted" report || fail "inspect did not say '$wanted', but: $(cat report)"
done

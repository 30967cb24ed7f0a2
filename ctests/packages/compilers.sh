# The real NVRTC and hipRTC compile source with no GPU, and their images load on the simulators.
source "$SOURCE/ctests/packages/packages.bash"

need_cuda_toolkit
build_host compile "$HERE/hosts/compile.cc"
CUDA_HOME="$CUDA_TOOLKIT" TENON_DEVICE=cuda TENON_CUDA_LIBRARY="$SIMULATORS/libsim_cuda13.so" \
  ./compile

hip="$TOOLS/hip-libraries/prefix/lib"
[ -e "$hip/libhiprtc.so.6" ] || { echo "skipped: hipRTC is not installed" && exit 77; }
# This hipRTC needs the newer libstdc++ beside it. The loader splits LD_PRELOAD at spaces.
ln -s "$hip/libstdc++.so.6" .
LD_PRELOAD=./libstdc++.so.6 ROCM_PATH="$hip/.." TENON_DEVICE=rocm \
  TENON_HIP_LIBRARY="$SIMULATORS/libsim_hip6.so" ./compile

# What apache-tvm-tirx exports for CUDA runs with no TIRx loaded. It holds source, for which NVRTC is
# found among Python's packages.
source "$SOURCE/ctests/packages/packages.bash"

need_cuda_toolkit
with_tirx "$HERE/export_tirx.py" tirx.so
build_host set_if "$HERE/hosts/set_if.cc"
PYTHONPATH="$TOOLS/cuda-toolkit" TENON_CUDA_LIBRARY="$SIMULATORS/libsim_cuda13.so" ./set_if tirx.so

# The newest NVRTC is found wherever it is installed, and compiling keeps the process's locale.
source "$SOURCE/ctests/script.sh"

# install_nvrtc FOLDER MAJOR MINOR: one whose every image is its own version.
install_nvrtc() {
  mkdir -p "$1"
  cc "${STRICT[@]}" -shared -fPIC -DMAJOR="$2" -DMINOR="$3" "$SOURCE/ctests/compile/fakes/nvrtc.c" \
    -o "$1/libnvrtc.so.$2"
  : >"$1/libnvrtc-builtins.so.$2.$3"
}

cc "${STRICT[@]}" -I"$SOURCE/include" "$SOURCE/ctests/compile/fakes/host.c" -o host "${LINK[@]}"
# Each is later than any that this machine may have.
install_nvrtc toolkit/lib64 42 1
install_nvrtc old/nvidia/cuda_nvrtc/lib 42 9
install_nvrtc new/nvidia/cu43/lib 43 0
mkdir -p runtime/lib64 toolkit/bin
: >toolkit/bin/nvcc
unset TENON_NVRTC_LIBRARY

expect_output 42.1 env CUDA_HOME=toolkit ./host
expect_output 42.1 env CONDA_PREFIX=toolkit ./host
expect_output 42.1 env PATH="$WORK/toolkit/bin" ./host
expect_output 42.9 env CUDA_HOME=runtime PYTHONPATH=old ./host
expect_output 42.9 env CUDA_HOME=toolkit PYTHONPATH=old ./host
expect_output 43.0 env PYTHONPATH=old:new ./host
expect_output 42.1 env PYTHONPATH=new TENON_NVRTC_LIBRARY=toolkit/lib64/libnvrtc.so.42 ./host

# A driver cannot load what a later major version has compiled.
cc -shared -fPIC -x c - -o libcuda.so.1 -Wl,-soname,libcuda.so.1 \
  <<<'int cuDriverGetVersion(int *version) { return *version = 42000, 0; }'
expect_output 42.9 env PYTHONPATH=old:new LD_PRELOAD=./libcuda.so.1 ./host

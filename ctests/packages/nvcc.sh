# Libraries that launch their own kernels run over a stand-in for the CUDA runtime: a module of
# FlashInfer's, and the manual's example.
source "$SOURCE/ctests/packages/packages.bash"

need_flashinfer_module
export TENON_CUDA_LIBRARY="$SIMULATORS/libsim_cuda13.so" LD_LIBRARY_PATH="$WORK"
build_cudart_stand_in . "$TENON_CUDA_LIBRARY"

build_host flashinfer "$HERE/hosts/flashinfer.cc"
./flashinfer "$FLASHINFER_MODULE"

block docs/guides/writing-kernels.md cuda >scale.cu
"$CUDA_TOOLKIT/bin/nvcc" -std=c++17 -arch=sm_90 -shared -Xcompiler -fPIC -I"$SOURCE/include" \
  scale.cu -o gpu.so -cudart none -L. -l:libcudart.so.13
build_host scale "$HERE/hosts/scale.cc"
./scale gpu.so

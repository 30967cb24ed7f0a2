# The example runs TileLang's Hopper matrix product on the simulator, with no TileLang loaded.
source "$SOURCE/ctests/packages/packages.bash"
need micromamba

with_tilelang "$SOURCE/examples/tilelang/export_matmul.py" matmul.so
build_host host "$SOURCE/examples/tilelang/host.c" "$HERE/hosts/matmul_body.c"
export TENON_CUDA_LIBRARY="$SIMULATORS/libsim_cuda13.so"
expect_output "0 of 65536 elements differ from the CPU's" ./host matmul.so

with_tilelang "$HERE/export_tilelang_flag.py" flag.so
build_host set_if "$HERE/hosts/set_if.cc"
./set_if flag.so

build_host takeover "$HERE/hosts/takeover.cc"
# TileLang's runtime expects PyTorch to have loaded CUDA's.
ln -s "$CUDA_TOOLKIT/lib/libcudart.so.13" .
for order in before after; do
  LD_PRELOAD=./libcudart.so.13 \
    ./takeover "$order" "$TOOLS/tilelang/tilelang/lib/libtvm_runtime.so" matmul.so
done

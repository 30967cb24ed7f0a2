# The example runs ResNet-18, with its published weights, as NumPy does.
source "$SOURCE/ctests/packages/packages.bash"

want_resnet_weights || { echo "skipped: timm/resnet18.a1_in1k could not be downloaded" && exit 77; }
with_tvm "$SOURCE/examples/resnet/export_resnet.py" resnet.so
build_host host "$SOURCE/examples/resnet/host.cc"
with_safetensors "$HERE/resnet_in_numpy.py" "$TOOLS/resnet18/model.safetensors" \
  ./host "$TOOLS/apache-tvm/tvm/lib/libtvm_runtime.so" resnet.so "$TOOLS/resnet18"

# Loads the kernel binaries of the vllm-ascend wheel, which Huawei's compiler made, whole and cut.
source "$SOURCE/ctests/gpu/ascend/vendor.bash"
need_wheel_folder ascend-kernels vllm-ascend==0.35.0rc1 \
  vllm_ascend/_cann_ops_custom/vendors/custom_transformer/op_impl/ai_core/tbe/kernel

# A binary with no notes has its type of core in the JSON file beside it.
binaries=()
while read -r file; do
  if grep -q '[.]ascend[.]meta' "$file"; then
    binaries+=("$file" notes)
  elif grep -q MAGIC_ELF_AIVEC "${file%.o}.json"; then
    binaries+=("$file" vector)
  else
    binaries+=("$file" core)
  fi
done < <(find "$FOLDER" -name '*.o')
expect_output "130 binaries load" env TENON_ASCEND_LIBRARY="$SIMULATOR" \
  "$BUILD/ctests/gpu/ascend/gpu.ascend.load_binaries" "${binaries[@]}"

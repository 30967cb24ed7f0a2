# Checks our declarations of ACL against Huawei's headers, which are in the torch-npu wheel. Their
# licence (CANN Open Software License 2.0) allows them only for software for Huawei's processors, so
# they are installed only here, when TENON_TEST_VENDORS is 1.
source "$SOURCE/ctests/gpu/ascend/vendor.bash"
need_wheel_folder ascend-headers torch-npu==2.14.0 torch_npu/include/third_party/acl/inc

python3 "$HERE/check_headers.py" "$FOLDER" "$SOURCE/src/device/backends/ascend/sys.rs"

# The simulator's own tests, written with Huawei's types and constants.
cc "${STRICT[@]}" -DHUAWEI_HEADERS -isystem "$FOLDER" -I"$SOURCE/tools/simulators" \
  "$HERE/rules.c" "$SIMULATOR" -Xlinker -rpath -Xlinker "$(dirname "$SIMULATOR")" -ldl -pthread \
  -o rules
./rules "$SIMULATOR"

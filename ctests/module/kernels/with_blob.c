/* A library that carries one imported module, of the kind "test", in its blob. */
#include <tenon/tenon.h>

TVM_FFI_DLL_EXPORT const struct __attribute__((packed)) {
  uint64_t size, row_count, rows[3], child_count, children[1];
  struct __attribute__((packed)) {
    uint64_t size;
    char text[4];
  } own_kind, imported_kind, payload;
} __tvm_ffi__library_bin = {84, 3, {0, 1, 1}, 1, {1}, {4, "_lib"}, {4, "test"}, {4, "leaf"}};

TENON_KERNEL(own) {
  *result = TenonAnyInt(9);
  return 0;
}

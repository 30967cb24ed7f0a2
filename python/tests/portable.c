/* Kernels that use only what TVM FFI's own library has. */
#include <tenon/tenon.h>

TENON_KERNEL(last) { return TVMFFIAnyViewToOwnedAny(&args[num_args - 1], result); }

TENON_KERNEL(apply) {
  return TVMFFIFunctionCall(args[0].v_obj, (TVMFFIAny *)args + 1, num_args - 1, result);
}

TENON_KERNEL(fail) {
  TVMFFIErrorSetRaisedFromCStr("ValueError", "the kernel failed");
  return -1;
}

TENON_KERNEL(increment) {
  ++*(float *)TenonAnyGetData(&args[0]);
  return 0;
}

TENON_KERNEL(declared) { return 0; }
TENON_SIGNATURE(declared, "x: float32[n]");

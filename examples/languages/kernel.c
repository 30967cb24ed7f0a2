// The kernel library that every host in this folder loads.
#include <tenon/tenon.h>

// Replaces each element of x by f(element).
TENON_SIGNATURE(map, "cpu: inout x: float32[n], f: any");
TENON_KERNEL(map) {
  TVMFFIAny f;
  if (TenonArgValue(args, 1, "f", kTVMFFIFunction, &f)) return -1;
  float *data = TenonAnyGetData(&args[0]);
  int64_t n = TenonAnyGetTensor(&args[0])->shape[0];
  for (int64_t i = 0; i < n; ++i) {
    TVMFFIAny element = TenonAnyFloat(data[i]);
    TVMFFIAny mapped = TenonAnyNone();
    if (TVMFFIFunctionCall(f.v_obj, &element, 1, &mapped)) return -1;
    if (mapped.type_index != kTVMFFIFloat) {
      TenonAnyRelease(&mapped);
      return TenonErrorRaise("TypeError", "f must return a float");
    }
    data[i] = (float)mapped.v_float64;
  }
  return 0;
}

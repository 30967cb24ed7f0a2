// The kernel library that every host in this folder loads.
#include <tenon/tenon.h>

// map(x, f): replaces each element of x by f(element).
TENON_KERNEL(map) {
  DLTensor *x;
  TVMFFIAny f;
  if (TenonArgCount(num_args, 2) ||
      TenonArgTensor(args, 0, "x", TenonDataType(kDLFloat, 32), 1, kDLCPU, &x) ||
      TenonArgValue(args, 1, "f", kTVMFFIFunction, &f)) {
    return -1;
  }
  float *data = TenonDLTensorData(x);
  for (int64_t i = 0; i < x->shape[0]; ++i) {
    TVMFFIAny element = TenonAnyFloat(data[i]), mapped = TenonAnyNone();
    if (TVMFFIFunctionCall(f.v_obj, &element, 1, &mapped)) return -1;
    if (mapped.type_index != kTVMFFIFloat) {
      TenonAnyRelease(&mapped);
      return TenonErrorRaise("TypeError", "f must return a float");
    }
    data[i] = (float)mapped.v_float64;
  }
  return 0;
}

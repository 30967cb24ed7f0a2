#include <tenon/tenon.h>

TENON_SIGNATURE(scale, "cpu: inout x: float32[...], factor: float = 3");
TENON_KERNEL(scale) {
  float *x = TenonAnyGetData(&args[0]);
  int64_t count = TenonDLTensorCount(TenonAnyGetTensor(&args[0]));
  for (int64_t i = 0; i < count; ++i) x[i] *= TenonAnyGetFloat(&args[1]);
  return 0;
}

TENON_KERNEL(misdeclared) { return 0; }
TENON_SIGNATURE(misdeclared, "x: flaot32[n]");

TENON_KERNEL(undeclared) { return 0; }

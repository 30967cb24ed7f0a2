/* As Apache TVM's libraries do, this exports a half-float conversion, and assumes alignment. */
#include <tenon/tenon.h>

TVM_FFI_DLL_EXPORT uint16_t __truncsfhf2(float value) { return (uint16_t)value; }

/* y = x + 1. Gives the number of arrays that were not aligned. */
TENON_KERNEL(add_one) {
  const float *x = TenonAnyGetData(&args[0]);
  float *y = TenonAnyGetData(&args[1]);
  for (int64_t i = 0; i < TenonAnyGetTensor(&args[0])->shape[0]; ++i) y[i] = x[i] + 1;
  *result = TenonAnyInt(((uintptr_t)x % 64 != 0) + ((uintptr_t)y % 64 != 0));
  return 0;
}

/* Short ways to describe tensors, and to call a function under a signature. */
#ifndef CTESTS_SIGNATURE_CALLS_H_
#define CTESTS_SIGNATURE_CALLS_H_

#include "fixtures.h"

#define VALUES(...) (TVMFFIAny[]){__VA_ARGS__}, COUNT(((TVMFFIAny[]){__VA_ARGS__}))
#define SHAPE(...) COUNT(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__}

static inline int call(TVMFFIObjectHandle function, TVMFFIAny *args, int32_t count) {
  TVMFFIAny result = TenonAnyNone();
  int status = TVMFFIFunctionCall(function, args, count, &result);
  TenonAnyRelease(&result);
  return status;
}

static inline TVMFFIObjectHandle function_in(const char *path, const char *name) {
  TVMFFIObjectHandle module, function;
  CHECK_OK(TenonModuleLoad(path, &module));
  CHECK_OK(TenonModuleGetFunction(module, name, &function));
  TVMFFIObjectDecRef(module);
  return function;
}

static inline TVMFFIObjectHandle read_only(const DLTensor *tensor) {
  TVMFFIObjectHandle object;
  CHECK_OK(TenonTensorWrap(tensor, DLPACK_FLAG_BITMASK_READ_ONLY, NULL, NULL, &object));
  return object;
}

#endif /* CTESTS_SIGNATURE_CALLS_H_ */

// Under nvcc a kernel runs on its tensors' device. These few lines stand in for CUDA's runtime.
#include <cstdint>

enum cudaError_t { cudaSuccess, cudaErrorInvalidDevice };
static int current_device = 0;

static cudaError_t cudaGetDevice(int *device) { return *device = current_device, cudaSuccess; }
static cudaError_t cudaSetDevice(int device) {
  if (device > 1) return cudaErrorInvalidDevice;
  current_device = device;
  return cudaSuccess;
}
static cudaError_t cudaGetLastError() { return cudaSuccess; }
static const char *cudaGetErrorString(cudaError_t) { return "invalid device ordinal"; }

#define __CUDACC__
#include <tenon/tenon.h>
#undef __CUDACC__
#include "check.h"

TENON_KERNEL(device_now) {
  *result = TenonAnyInt(current_device);
  return 0;
}

static int call_with_tensor_on(DLDevice device, TVMFFIAny *result) {
  DLTensor x = TenonDLTensor(nullptr, TenonDataType(kDLFloat, 32), 0, nullptr);
  x.device = device;
  TVMFFIAny args[] = {TenonAnyInt(1), TenonAnyDLTensor(&x)};
  return __tvm_ffi_device_now(nullptr, args, 2, result);
}

int main() {
  TVMFFIAny seen;
  CHECK_OK(call_with_tensor_on({kDLCUDA, 1}, &seen));
  CHECK(seen.v_int64 == 1 && current_device == 0);
  CHECK_OK(call_with_tensor_on({kDLCPU, 1}, &seen));
  CHECK(seen.v_int64 == 0);
  CHECK_FAILS(call_with_tensor_on({kDLCUDA, 2}, &seen), "RuntimeError",
              "cannot use GPU 2: invalid device ordinal");
}

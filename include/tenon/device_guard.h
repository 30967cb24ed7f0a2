// For kernels that nvcc or hipcc compiles: makes the device of a call's tensors current for the
// call. kernel.h includes it, and `TENON_KERNEL` uses it.
#ifndef TENON_DEVICE_GUARD_H_
#define TENON_DEVICE_GUARD_H_

#if defined(__HIPCC__) || defined(__CUDACC__)

#include "errors.h"
#include "values.h"

#ifdef __HIPCC__
#include <hip/hip_runtime_api.h>
#define TENON_GPU_(name) hip##name
#else
#define TENON_GPU_(name) cuda##name
#endif

// The device of the first GPU tensor among the arguments, or -1.
static inline int tenon_detail_gpu_of(const TVMFFIAny *args, int32_t count) {
  for (int32_t at = 0; at < count; ++at) {
    const DLTensor *tensor = TenonAnyGetTensor(&args[at]);
    DLDeviceType type = tensor ? tensor->device.device_type : kDLCPU;
    if (type == kDLCUDA || type == kDLCUDAManaged || type == kDLROCM) {
      return tensor->device.device_id;
    }
  }
  return -1;
}

static inline int tenon_detail_call_on_device(TVMFFISafeCallType kernel, void *handle,
                                              const TVMFFIAny *args, int32_t count,
                                              TVMFFIAny *result) {
  int wanted = tenon_detail_gpu_of(args, count);
  if (wanted < 0) return kernel(handle, args, count, result);
  int previous = wanted;
  TENON_GPU_(Error_t) status = TENON_GPU_(GetDevice)(&previous);
  if (status == TENON_GPU_(Success) && previous != wanted) status = TENON_GPU_(SetDevice)(wanted);
  if (status != TENON_GPU_(Success)) {
    // Otherwise the next launch's check would find this error.
    (void)TENON_GPU_(GetLastError)();
    return TenonErrorRaise("RuntimeError", "cannot use GPU %d: %s", wanted,
                           TENON_GPU_(GetErrorString)(status));
  }
  int answer = kernel(handle, args, count, result);
  if (previous != wanted) (void)TENON_GPU_(SetDevice)(previous);
  return answer;
}

#endif
#endif  // TENON_DEVICE_GUARD_H_

/* A CUDA driver that does nothing but count, so that what is timed over it is Tenon alone.
 * On x86-64 and AArch64 a function may leave out the trailing arguments that it ignores. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "null_driver.h"

NullDriverCounts null_driver_counts;

static __thread __attribute__((tls_model("initial-exec"))) struct {
  void *stack[16];
  int depth;
} thread;

#define API(name, parameters, ...) \
  int name parameters {            \
    null_driver_counts.calls++;    \
    __VA_ARGS__;                   \
    return 0;                      \
  }
#define NOTHING(name) API(name, (void), )
#define GIVES(name, type, value) API(name, (type * out), *out = value)
#define COPIES(name) API(name, (void), null_driver_counts.copies++)
#define ALLOCATES(name, value) \
  API(name, (void **out, size_t bytes), null_driver_counts.allocations++; *out = value)

#define CONTEXT ((void *)0x1000)

/* Nothing reads device memory, so it needs only addresses. */
static void *fresh(size_t bytes) {
  static uintptr_t next = (uintptr_t)1 << 40;
  uintptr_t address = next;
  next += (bytes + 255) / 256 * 256;
  return (void *)address;
}

static int attribute(int which) {
  enum { MAX_PITCH = 11, MAJOR = 75, MINOR = 76 };
  if (which == MAX_PITCH) return INT32_MAX;
  if (which == MAJOR) return 9;
  if (which == MINOR) return 0;
  return 1024;
}

static void *current(void) { return thread.stack[thread.depth]; }

NOTHING(cuInit)
GIVES(cuDriverGetVersion, int, 13000)
GIVES(cuDeviceGetCount, int, 1)
GIVES(cuDeviceGet, int, 0)
GIVES(cuDeviceTotalMem_v2, size_t, (size_t)80 << 30)
API(cuDeviceGetName, (char *out, int size), snprintf(out, size, "No GPU"))
API(cuDeviceGetPCIBusId, (char *out, int size), snprintf(out, size, "0000:00:00.0"))
API(cuDeviceGetAttribute, (int *out, int which), *out = attribute(which))
API(cuGetErrorString, (int status, const char **out), *out = status ? "error" : "success")

GIVES(cuDevicePrimaryCtxRetain, void *, CONTEXT)
GIVES(cuCtxGetCurrent, void *, current())
GIVES(cuCtxGetDevice, int, 0)
API(cuCtxSetCurrent, (void *context), thread.stack[thread.depth] = context)
API(cuCtxPushCurrent_v2, (void *context), thread.stack[++thread.depth] = context)
API(cuCtxPopCurrent_v2, (void **out), if (out) *out = current(); thread.depth--)
NOTHING(cuCtxSynchronize)

API(cuMemGetInfo_v2, (size_t *available, size_t *total), *available = *total = (size_t)80 << 30)
ALLOCATES(cuMemAlloc_v2, fresh(bytes))
ALLOCATES(cuMemHostAlloc, aligned_alloc(4096, (bytes + 4095) / 4096 * 4096))
NOTHING(cuMemFree_v2)
API(cuMemFreeHost, (void *address), free(address))
NOTHING(cuPointerGetAttributes)

COPIES(cuMemcpyAsync)
COPIES(cuMemcpyHtoDAsync_v2)
COPIES(cuMemcpyDtoHAsync_v2)
COPIES(cuMemcpyDtoDAsync_v2)
COPIES(cuMemcpyPeerAsync)
COPIES(cuMemcpy2DAsync_v2)
NOTHING(cuMemsetD8Async)
NOTHING(cuMemsetD16Async)
NOTHING(cuMemsetD32Async)

GIVES(cuStreamCreate, void *, fresh(1))
NOTHING(cuStreamDestroy_v2)
NOTHING(cuStreamSynchronize)
NOTHING(cuStreamQuery)
NOTHING(cuStreamWaitEvent)
API(cuStreamGetCtx, (void *stream, void **out), (void)stream; *out = CONTEXT)
API(cuEventCreate, (void **out), null_driver_counts.events++; *out = fresh(1))
NOTHING(cuEventDestroy_v2)
NOTHING(cuEventRecord)
NOTHING(cuEventSynchronize)
NOTHING(cuEventQuery)
GIVES(cuEventElapsedTime_v2, float, 0)

static void *capturing;
API(cuStreamBeginCapture_v2, (void *stream), capturing = stream)
API(cuStreamEndCapture, (void *stream, void **out), capturing = NULL; *out = stream)
API(cuStreamIsCapturing, (void *stream, int *out), *out = stream && stream == capturing)
NOTHING(cuThreadExchangeStreamCaptureMode)
GIVES(cuGraphInstantiateWithFlags, void *, fresh(1))
NOTHING(cuGraphUpload)
NOTHING(cuGraphLaunch)
NOTHING(cuGraphDestroy)
NOTHING(cuGraphExecDestroy)

GIVES(cuModuleLoadData, void *, fresh(1))
GIVES(cuModuleLoadDataEx, void *, fresh(1))
GIVES(cuModuleGetFunction, void *, fresh(1))
NOTHING(cuModuleUnload)
NOTHING(cuFuncSetAttribute)
NOTHING(cuLaunchKernel)
NOTHING(cuLaunchKernelEx)

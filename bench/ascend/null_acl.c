/* An ACL that does nothing, so that what is timed over it is Tenon alone.
 * On x86-64 and AArch64 a function may leave out the trailing arguments that it ignores. */
#include <stddef.h>
#include <stdint.h>

/* Calls so far, of any function. */
long null_acl_calls;

#define API(name, parameters, ...) \
  int name parameters {            \
    null_acl_calls++;              \
    __VA_ARGS__;                   \
    return 0;                      \
  }
#define NOTHING(name) API(name, (void), )
#define GIVES(name, type, value) API(name, (type * out), *out = value)

static __thread __attribute__((tls_model("initial-exec"))) void *context;
static void *capturing;

/* Nothing reads device memory, so it needs only addresses. */
static void *fresh(size_t bytes) {
  static uintptr_t next = (uintptr_t)1 << 40;
  uintptr_t address = next;
  next += (bytes + 511) / 512 * 512;
  return (void *)address;
}

const char *aclGetRecentErrMsg(void) { return NULL; }
const char *aclrtGetSocName(void) { return "No NPU"; }
NOTHING(aclInit)
GIVES(aclrtGetDeviceCount, uint32_t, 1)
API(aclrtSetDevice, (void), context = (void *)0x1000)
GIVES(aclrtGetDevice, int32_t, 0)
GIVES(aclrtGetCurrentContext, void *, context)
API(aclrtSetCurrentContext, (void *given), context = given)
NOTHING(aclrtSynchronizeDevice)

API(aclrtGetMemInfo, (int kind, size_t *idle, size_t *total), (void)kind;
    *idle = *total = 1UL << 36)
API(aclrtMalloc, (void **out, size_t bytes), *out = fresh(bytes))
API(aclrtMallocHost, (void **out, size_t bytes), *out = fresh(bytes))
NOTHING(aclrtFree)
NOTHING(aclrtFreeHost)
NOTHING(aclrtMemcpyAsync)
NOTHING(aclrtMemcpy2dAsync)
NOTHING(aclrtMemsetAsync)

GIVES(aclrtCreateStream, void *, fresh(1))
NOTHING(aclrtDestroyStream)
NOTHING(aclrtSynchronizeStream)
API(aclrtStreamQuery, (void *stream, int *out), (void)stream; *out = 0)
NOTHING(aclrtStreamWaitEvent)
GIVES(aclrtCreateEventExWithFlag, void *, fresh(1))
NOTHING(aclrtDestroyEvent)
NOTHING(aclrtRecordEvent)
NOTHING(aclrtSynchronizeEvent)
API(aclrtQueryEventStatus, (void *event, int *out), (void)event; *out = 1)
GIVES(aclrtEventElapsedTime, float, 0)

API(aclmdlRICaptureBegin, (void *stream), capturing = stream)
API(aclmdlRICaptureEnd, (void *stream, void **out), capturing = NULL; *out = stream)
API(aclmdlRICaptureGetInfo, (void *stream, int *out), *out = stream && stream == capturing)
NOTHING(aclmdlRICaptureThreadExchangeMode)
NOTHING(aclmdlRIExecuteAsync)
NOTHING(aclmdlRIDestroy)

API(aclrtBinaryLoadFromData, (void *data, size_t size, void *options, void **out),
    (void)data; (void)size; (void)options; *out = fresh(1))
API(aclrtBinaryGetFunction, (void *binary, char *name, void **out), (void)binary; (void)name;
    *out = fresh(1))
NOTHING(aclrtBinaryUnLoad)
NOTHING(aclrtLaunchKernelWithHostArgs)

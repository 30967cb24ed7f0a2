/* CUDA's green contexts. Each device has one, which every creation gives again. */
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include "core.h"

static int whole_device(CUdevice device, CUdevResource *out, CUdevResourceType type) {
  TRY(device_check(device));
  if (!out || type != CU_DEV_RESOURCE_TYPE_SM) return E_INVALID_VALUE;
  *out = (CUdevResource){.type = type};
  out->sm.smCount = devices[device].attributes[SIM_MULTIPROCESSORS];
  return 0;
}

static int split(CUdevResource *groups, unsigned *count, const CUdevResource *whole,
                 CUdevResource *rest, unsigned flags, unsigned size) {
  if (!count || !whole || flags || !size || size > whole->sm.smCount) return E_INVALID_VALUE;
  if (!groups || *count > whole->sm.smCount / size) *count = whole->sm.smCount / size;
  for (unsigned i = 0; groups && i < *count; i++) {
    groups[i] = *whole;
    groups[i].sm.smCount = size;
  }
  if (rest) {
    *rest = *whole;
    rest->sm.smCount -= *count * size;
  }
  return 0;
}

static int describe(CUdevResourceDesc *out, const CUdevResource *resources, unsigned count) {
  static char description;
  if (!out || !resources || !count) return E_INVALID_VALUE;
  *out = (CUdevResourceDesc)&description;
  return 0;
}

static int create(CUgreenCtx *out, CUdevResourceDesc description, CUdevice device, unsigned flags) {
  const Context *primary;
  if (!out || !description || flags != CU_GREEN_CTX_DEFAULT_STREAM) return E_INVALID_VALUE;
  TRY(context_retain(&primary, device));
  *out = (CUgreenCtx)&green_contexts[device];
  return 0;
}

static int as_context(CUcontext *out, const Context *green) {
  TRY(context_check(green));
  if (!out || !green->green) return E_INVALID_VALUE;
  *out = (CUcontext)green;
  return 0;
}

static int create_stream(CUstream *out, const Context *green, unsigned flags, int priority) {
  TRY(context_check(green));
  if (flags != CU_STREAM_NON_BLOCKING) return E_INVALID_VALUE;
  return stream_create_in(green, (void **)out, flags, priority);
}

#define API(name, parameters, flags, body) \
  CUresult name parameters { return CALL(flags, body); }

API(cuDeviceGetDevResource, (CUdevice d, CUdevResource *out, CUdevResourceType type), 0,
    whole_device(d, out, type))
API(cuDevSmResourceSplitByCount,
    (CUdevResource *groups, unsigned *count, const CUdevResource *whole, CUdevResource *rest,
     unsigned flags, unsigned size),
    0, split(groups, count, whole, rest, flags, size))
API(cuDevResourceGenerateDesc, (CUdevResourceDesc *out, CUdevResource *resources, unsigned count),
    0, describe(out, resources, count))
API(cuGreenCtxCreate, (CUgreenCtx *out, CUdevResourceDesc description, CUdevice d, unsigned flags),
    0, create(out, description, d, flags))
API(cuCtxFromGreenCtx, (CUcontext *out, CUgreenCtx green), 0,
    as_context(out, (const Context *)green))
API(cuGreenCtxStreamCreate, (CUstream *out, CUgreenCtx green, unsigned flags, int priority), 0,
    create_stream(out, (const Context *)green, flags, priority))

/* The CUDA driver API over the core. Functions have the header's names, so its macros choose the
 * exported symbols and its prototypes check ours. */
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop
#include <elf.h>
#include <stdio.h>

#include "core.h"

#define PLATFORM "CUDA"
#define X(name, number, cuda, hip, text) SAME(E_##name, CUDA_ERROR_##cuda)
STATUSES(X)
#undef X
SAME(SIM_GLOBAL, CU_STREAM_CAPTURE_MODE_GLOBAL)
SAME(SIM_THREAD_LOCAL, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)
SAME(SIM_RELAXED, CU_STREAM_CAPTURE_MODE_RELAXED)
SAME(STATUS_ACTIVE, CU_STREAM_CAPTURE_STATUS_ACTIVE)
SAME(STATUS_INVALIDATED, CU_STREAM_CAPTURE_STATUS_INVALIDATED)
SAME(NON_BLOCKING, CU_STREAM_NON_BLOCKING)
SAME(BLOCKING_SYNC, CU_EVENT_BLOCKING_SYNC)
SAME(NO_TIMING, CU_EVENT_DISABLE_TIMING)

const Vendor vendor = {.name = "CUDA",
                       .options_variable = "TENON_SIM_CUDA",
                       .device_type = 2,
                       .elf_machine = EM_CUDA,
                       .version = CUDA_VERSION,
                       .greatest_priority = -5,
                       .stub = CUDA_ERROR_STUB_LIBRARY,
                       .bad_launch = CUDA_ERROR_INVALID_VALUE,
                       .bad_pitch = CUDA_ERROR_INVALID_VALUE,
                       .bad_direction = CUDA_ERROR_INVALID_VALUE,
                       .bad_cluster = CUDA_ERROR_INVALID_CLUSTER_SIZE,
                       .ptx_too_new = CUDA_ERROR_UNSUPPORTED_PTX_VERSION};

static CUresult describe(CUresult status, bool as_name, const char **out) {
  if (options.stub) return CUDA_ERROR_STUB_LIBRARY;
  if (!out) return CUDA_ERROR_INVALID_VALUE;
  switch (status) {
#define TEXT(constant, text)           \
  case constant:                       \
    *out = as_name ? #constant : text; \
    return CUDA_SUCCESS;
#define X(name, number, cuda, hip, text) TEXT(CUDA_ERROR_##cuda, text)
    STATUSES(X)
    TEXT(CUDA_SUCCESS, "no error")
    TEXT(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "the PTX is too new")
    TEXT(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, "the driver does not match the system's")
    TEXT(CUDA_ERROR_INVALID_CLUSTER_SIZE, "invalid cluster size")
    default:
      *out = NULL;
      return CUDA_ERROR_INVALID_VALUE;
  }
}

static int attribute_for(CUdevice_attribute attribute) {
  switch (attribute) {
#define MAP(theirs, ours)            \
  case CU_DEVICE_ATTRIBUTE_##theirs: \
    return SIM_##ours;
    MAP(MULTIPROCESSOR_COUNT, MULTIPROCESSORS)
    MAP(WARP_SIZE, WARP_SIZE)
    MAP(COMPUTE_CAPABILITY_MAJOR, CAPABILITY_MAJOR)
    MAP(COMPUTE_CAPABILITY_MINOR, CAPABILITY_MINOR)
    MAP(MAX_THREADS_PER_BLOCK, THREADS_PER_BLOCK)
    MAP(MAX_THREADS_PER_MULTIPROCESSOR, THREADS_PER_MULTIPROCESSOR)
    MAP(MAX_BLOCK_DIM_X, BLOCK_X)
    MAP(MAX_BLOCK_DIM_Y, BLOCK_Y)
    MAP(MAX_BLOCK_DIM_Z, BLOCK_Z)
    MAP(MAX_GRID_DIM_X, GRID_X)
    MAP(MAX_GRID_DIM_Y, GRID_Y)
    MAP(MAX_GRID_DIM_Z, GRID_Z)
    MAP(MAX_SHARED_MEMORY_PER_BLOCK, SHARED_PER_BLOCK)
    MAP(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, SHARED_PER_BLOCK_OPT_IN)
    MAP(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, SHARED_PER_MULTIPROCESSOR)
    MAP(CLOCK_RATE, CLOCK_KHZ)
    MAP(MEMORY_CLOCK_RATE, MEMORY_CLOCK_KHZ)
    MAP(L2_CACHE_SIZE, L2_BYTES)
    MAP(MAX_PITCH, MAX_PITCH)
    MAP(CLUSTER_LAUNCH, CLUSTER_LAUNCH)
    default:
      return -1;
  }
}

static int store_context(CUcontext *out, const Context *context) {
  if (!out) return CUDA_ERROR_INVALID_VALUE;
  *out = (CUcontext)context;
  return 0;
}

static int stream_context(CUstream handle, CUcontext *out) {
  Stream *stream;
  TRY(stream_find(handle, &stream));
  const Context *context = stream->hidden ? context_current() : stream->context;
  if (context->green && options.version < 13000) return CUDA_ERROR_NOT_SUPPORTED;
  return store_context(out, context);
}

/* For a green context's stream, gives the device's primary context beside the green one. */
static int stream_contexts(CUstream handle, CUcontext *out, CUgreenCtx *green) {
  Stream *stream;
  TRY(stream_find(handle, &stream));
  const Context *context = stream->hidden ? context_current() : stream->context;
  if (green) *green = context->green ? (CUgreenCtx)context : NULL;
  return store_context(out, context->green ? &primary_contexts[context->device] : context);
}

static int enable_peer(const Context *peer, unsigned flags) {
  TRY(context_check(peer));
  return peer_enable(peer->device, flags);
}

static int set_function_attribute(CUfunction function, CUfunction_attribute attribute, int value) {
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      return kernel_allow_shared(function, value);
    case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED:
      return kernel_allow_large_clusters(function, value);
    default:
      return violation(CUDA_ERROR_INVALID_VALUE, "an attribute that is not simulated");
  }
}

static CUmemorytype memory_type(const Block *block) {
  return block->kind == SIM_PINNED_MEMORY ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
}

static int pointer_attributes(unsigned count, const CUpointer_attribute *attributes, void **outs,
                              CUdeviceptr address) {
  const Block *block = block_at(address);
  for (unsigned i = 0; i < count; i++) {
    if (attributes[i] == CU_POINTER_ATTRIBUTE_CONTEXT) {
      TRY(store_context(outs[i], block ? &primary_contexts[block->device] : NULL));
    } else if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE) {
      TRY(store(outs[i], block ? memory_type(block) : 0));
    } else if (attributes[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED) {
      TRY(store(outs[i], block && block->kind == SIM_MANAGED_MEMORY));
    } else if (attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) {
      TRY(store(outs[i], block ? block->device : CU_DEVICE_INVALID));
    } else {
      return violation(CUDA_ERROR_INVALID_VALUE, "an attribute that is not simulated");
    }
  }
  return 0;
}

static End host(const void *address) { return (End){(uintptr_t)address, ON_HOST, 0}; }
static End device(CUdeviceptr address) { return (End){address, ON_DEVICE, 0}; }
static End anywhere(CUdeviceptr address) { return (End){address, ANYWHERE, 0}; }

static int end_2d(End *out, CUmemorytype type, const void *on_host, CUdeviceptr on_device,
                  size_t x, size_t y, size_t pitch) {
  if (type == CU_MEMORYTYPE_HOST) {
    *out = host(on_host);
  } else if (type == CU_MEMORYTYPE_DEVICE) {
    *out = device(on_device);
  } else if (type == CU_MEMORYTYPE_UNIFIED) {
    *out = anywhere(on_device);
  } else {
    return violation(CUDA_ERROR_INVALID_VALUE, "%d is no linear memory type", (int)type);
  }
  out->address += y * pitch + x;
  out->pitch = pitch;
  return 0;
}

static int copy_2d(const CUDA_MEMCPY2D *c, CUstream stream) {
  End to = {0}, from = {0};
  if (!c) return CUDA_ERROR_INVALID_VALUE;
  TRY(end_2d(&to, c->dstMemoryType, c->dstHost, c->dstDevice, c->dstXInBytes, c->dstY,
             c->dstPitch));
  TRY(end_2d(&from, c->srcMemoryType, c->srcHost, c->srcDevice, c->srcXInBytes, c->srcY,
             c->srcPitch));
  return copy_rows(to, from, c->WidthInBytes, c->Height, stream);
}

static int copy_between(CUdeviceptr to, const Context *to_context, CUdeviceptr from,
                        const Context *from_context, size_t bytes, CUstream stream) {
  TRY(context_check(to_context));
  TRY(context_check(from_context));
  return copy_peer(to, to_context->device, from, from_context->device, bytes, stream);
}

static int load_with_log(CUmodule *out, const void *image, unsigned count,
                         const CUjit_option *names, void **values) {
  char *log = NULL;
  void **size = NULL;
  for (unsigned i = 0; i < count; i++) {
    if (names[i] == CU_JIT_ERROR_LOG_BUFFER) {
      log = values[i];
    } else if (names[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) {
      size = &values[i];
    } else {
      return violation(CUDA_ERROR_INVALID_VALUE, "an option that is not simulated");
    }
  }
  int status = module_load((void **)out, image);
  if (log && size && *size) {
    const char *text = status == CUDA_ERROR_INVALID_PTX ? "ptxas fatal: syntax error" : "";
    *size = (void *)(uintptr_t)snprintf(log, (unsigned)(uintptr_t)*size, "%s", text);
  }
  return status;
}

static int launch_configured(const CUlaunchConfig *c, CUfunction function, void **args,
                             void **extra) {
  if (!c || (c->numAttrs && !c->attrs)) return CUDA_ERROR_INVALID_VALUE;
  SimLaunch launch = {.grid = {c->gridDimX, c->gridDimY, c->gridDimZ},
                      .block = {c->blockDimX, c->blockDimY, c->blockDimZ},
                      .shared_bytes = c->sharedMemBytes,
                      .args = args};
  for (unsigned i = 0; i < c->numAttrs; i++) {
    const CUlaunchAttribute *attribute = &c->attrs[i];
    if (attribute->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
      launch.cluster[0] = attribute->value.clusterDim.x;
      launch.cluster[1] = attribute->value.clusterDim.y;
      launch.cluster[2] = attribute->value.clusterDim.z;
    } else if (attribute->id == CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION) {
      launch.preferred_cluster[0] = attribute->value.preferredClusterDim.x;
      launch.preferred_cluster[1] = attribute->value.preferredClusterDim.y;
      launch.preferred_cluster[2] = attribute->value.preferredClusterDim.z;
    } else if (attribute->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) {
      launch.cooperative = attribute->value.cooperative;
    } else if (attribute->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
      launch.programmatic = attribute->value.programmaticStreamSerializationAllowed;
    } else if (attribute->id != CU_LAUNCH_ATTRIBUTE_IGNORE) {
      return violation(CUDA_ERROR_INVALID_VALUE, "an attribute that is not simulated");
    }
  }
  return kernel_launch(function, launch, c->hStream, extra);
}

/* One line of the API: its name, parameters, flags for `enter`, and body. */
#define API(name, parameters, flags, body) \
  CUresult name parameters { return CALL(flags, body); }

CUresult cuGetErrorName(CUresult status, const char **out) { return describe(status, true, out); }
CUresult cuGetErrorString(CUresult status, const char **out) {
  return describe(status, false, out);
}

API(cuInit, (unsigned flags), BEFORE_INIT, driver_init(flags))
API(cuDriverGetVersion, (int *out), BEFORE_INIT, store(out, (int)options.version))
API(cuDeviceGetCount, (int *out), SURVIVES, device_count(out))
API(cuDeviceGet, (CUdevice *out, int ordinal), SURVIVES, device_get(out, ordinal))
API(cuDeviceGetName, (char *out, int size, CUdevice d), SURVIVES, device_name(out, size, d))
API(cuDeviceGetPCIBusId, (char *out, int size, CUdevice d), SURVIVES, device_pci_id(out, size, d))
API(cuDeviceGetAttribute, (int *out, CUdevice_attribute attribute, CUdevice d), SURVIVES,
    device_attribute(out, attribute_for(attribute), d))
API(cuDeviceTotalMem, (size_t *out, CUdevice d), SURVIVES, device_memory(out, d))

API(cuDevicePrimaryCtxRetain, (CUcontext *out, CUdevice d), MAY_BLOCK,
    context_retain((const Context **)out, d))
API(cuDevicePrimaryCtxRelease, (CUdevice d), COMPLETES, context_release(d))
API(cuCtxGetCurrent, (CUcontext *out), SURVIVES, store_context(out, context_current()))
API(cuCtxGetDevice, (CUdevice *out), SURVIVES,
    current_device() < 0 ? CUDA_ERROR_INVALID_CONTEXT : store(out, current_device()))
API(cuCtxSetCurrent, (CUcontext context), SURVIVES, context_set((const Context *)context))
API(cuCtxPushCurrent, (CUcontext context), SURVIVES, context_push((const Context *)context))
API(cuCtxPopCurrent, (CUcontext *out), RESTORES, context_pop((const Context **)out))
API(cuCtxSynchronize, (void), NEEDS_CONTEXT | COMPLETES, device_synchronize())

API(cuDeviceCanAccessPeer, (int *out, CUdevice d, CUdevice peer), 0, peer_possible(out, d, peer))
API(cuCtxEnablePeerAccess, (CUcontext peer, unsigned flags), NEEDS_CONTEXT,
    enable_peer((const Context *)peer, flags))

API(cuMemGetInfo, (size_t *available, size_t *total), NEEDS_CONTEXT, memory_info(available, total))
API(cuMemAlloc, (CUdeviceptr *out, size_t bytes), NEEDS_CONTEXT,
    memory_allocate((uintptr_t *)out, bytes, SIM_DEVICE_MEMORY, false))
API(cuMemAllocManaged, (CUdeviceptr *out, size_t bytes, unsigned flags), NEEDS_CONTEXT,
    flags != CU_MEM_ATTACH_GLOBAL
        ? CUDA_ERROR_INVALID_VALUE
        : memory_allocate((uintptr_t *)out, bytes, SIM_MANAGED_MEMORY, true))
API(cuMemHostAlloc, (void **out, size_t bytes, unsigned flags), NEEDS_CONTEXT,
    memory_allocate((uintptr_t *)out, bytes, SIM_PINNED_MEMORY, flags & CU_MEMHOSTALLOC_PORTABLE))
API(cuMemFree, (CUdeviceptr address), NEEDS_CONTEXT | COMPLETES, memory_free(address, false))
API(cuMemFreeHost, (void *address), NEEDS_CONTEXT | COMPLETES,
    memory_free((uintptr_t)address, true))
API(cuPointerGetAttributes,
    (unsigned count, CUpointer_attribute *attributes, void **outs, CUdeviceptr address), SURVIVES,
    pointer_attributes(count, attributes, outs, address))

API(cuMemcpy, (CUdeviceptr to, CUdeviceptr from, size_t bytes), NEEDS_CONTEXT,
    copy_blocking(anywhere(to), anywhere(from), bytes))
API(cuMemcpyAsync, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream), NEEDS_CONTEXT,
    copy_linear(anywhere(to), anywhere(from), bytes, stream))
API(cuMemcpyHtoDAsync, (CUdeviceptr to, const void *from, size_t bytes, CUstream stream),
    NEEDS_CONTEXT, copy_linear(device(to), host(from), bytes, stream))
API(cuMemcpyDtoHAsync, (void *to, CUdeviceptr from, size_t bytes, CUstream stream), NEEDS_CONTEXT,
    copy_linear(host(to), device(from), bytes, stream))
API(cuMemcpyDtoDAsync, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream),
    NEEDS_CONTEXT, copy_linear(device(to), device(from), bytes, stream))
API(cuMemcpyPeerAsync,
    (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t bytes,
     CUstream stream),
    NEEDS_CONTEXT,
    copy_between(to, (Context *)to_context, from, (Context *)from_context, bytes, stream))
API(cuMemcpy2DAsync, (const CUDA_MEMCPY2D *copy, CUstream stream), NEEDS_CONTEXT,
    copy_2d(copy, stream))
API(cuMemsetD8Async, (CUdeviceptr to, unsigned char value, size_t count, CUstream stream),
    NEEDS_CONTEXT, fill(to, value, 1, count, stream))
API(cuMemsetD16Async, (CUdeviceptr to, unsigned short value, size_t count, CUstream stream),
    NEEDS_CONTEXT, fill(to, value, 2, count, stream))
API(cuMemsetD32Async, (CUdeviceptr to, unsigned value, size_t count, CUstream stream),
    NEEDS_CONTEXT, fill(to, value, 4, count, stream))

API(cuStreamCreate, (CUstream *out, unsigned flags), NEEDS_CONTEXT | MAY_BLOCK,
    stream_create((void **)out, flags))
API(cuStreamCreateWithPriority, (CUstream *out, unsigned flags, int priority), NEEDS_CONTEXT,
    stream_create_in(context_for_new(), (void **)out, flags, priority))
API(cuCtxGetStreamPriorityRange, (int *least, int *greatest), NEEDS_CONTEXT,
    stream_priority_range(least, greatest))
API(cuStreamGetPriority, (CUstream stream, int *out), SURVIVES, stream_priority(stream, out))
API(cuStreamDestroy, (CUstream stream), NEEDS_CONTEXT | COMPLETES, stream_destroy(stream))
API(cuStreamSynchronize, (CUstream stream), NEEDS_CONTEXT | COMPLETES, stream_synchronize(stream))
API(cuStreamQuery, (CUstream stream), NEEDS_CONTEXT, stream_query(stream))
API(cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags), NEEDS_CONTEXT,
    event_wait(stream, event, flags))
API(cuStreamGetCtx, (CUstream stream, CUcontext *out), SURVIVES, stream_context(stream, out))
API(cuStreamGetCtx_v2, (CUstream stream, CUcontext *out, CUgreenCtx *green), SURVIVES,
    stream_contexts(stream, out, green))

API(cuEventCreate, (CUevent *out, unsigned flags), NEEDS_CONTEXT, event_create((void **)out, flags))
API(cuEventDestroy, (CUevent event), NEEDS_CONTEXT | COMPLETES, event_destroy(event))
API(cuEventRecord, (CUevent event, CUstream stream), NEEDS_CONTEXT, event_record(event, stream))
API(cuEventSynchronize, (CUevent event), NEEDS_CONTEXT | COMPLETES, event_synchronize(event))
API(cuEventQuery, (CUevent event), NEEDS_CONTEXT, event_query(event))
API(cuEventElapsedTime, (float *out, CUevent start, CUevent end), NEEDS_CONTEXT,
    event_elapsed(out, start, end))

API(cuStreamBeginCapture, (CUstream stream, CUstreamCaptureMode mode), NEEDS_CONTEXT,
    capture_begin(stream, mode))
API(cuStreamEndCapture, (CUstream stream, CUgraph *out), NEEDS_CONTEXT | COMPLETES,
    capture_end(stream, (void **)out))
API(cuStreamIsCapturing, (CUstream stream, CUstreamCaptureStatus *out), 0,
    capture_status(stream, (int *)out))
API(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode *mode),
    thread.capture_mode == SIM_RELAXED ? RESTORES : SURVIVES, capture_exchange_mode((int *)mode))
API(cuGraphInstantiate, (CUgraphExec *out, CUgraph graph, unsigned long long flags), NEEDS_CONTEXT,
    graph_instantiate((void **)out, graph, flags))
API(cuGraphUpload, (CUgraphExec graph, CUstream stream), NEEDS_CONTEXT, graph_upload(graph, stream))
API(cuGraphLaunch, (CUgraphExec graph, CUstream stream), NEEDS_CONTEXT, graph_launch(graph, stream))
API(cuGraphDestroy, (CUgraph graph), NEEDS_CONTEXT | COMPLETES, graph_destroy(graph))
API(cuGraphExecDestroy, (CUgraphExec graph), NEEDS_CONTEXT | COMPLETES, executable_destroy(graph))

API(cuModuleLoadData, (CUmodule *out, const void *image), NEEDS_CONTEXT,
    module_load((void **)out, image))
API(cuModuleLoadDataEx,
    (CUmodule *out, const void *image, unsigned count, CUjit_option *names, void **values),
    NEEDS_CONTEXT, load_with_log(out, image, count, names, values))
API(cuModuleUnload, (CUmodule module), NEEDS_CONTEXT | COMPLETES, module_unload(module))
API(cuModuleGetFunction, (CUfunction *out, CUmodule module, const char *name), NEEDS_CONTEXT,
    module_function((void **)out, module, name))
API(cuFuncSetAttribute, (CUfunction function, CUfunction_attribute attribute, int value),
    NEEDS_CONTEXT, set_function_attribute(function, attribute, value))
API(cuFuncGetParamInfo, (CUfunction function, size_t index, size_t *offset, size_t *size),
    NEEDS_CONTEXT, kernel_parameter(function, index, offset, size))
API(cuLaunchKernel,
    (CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
     unsigned bz, unsigned shared, CUstream stream, void **args, void **extra),
    NEEDS_CONTEXT,
    kernel_launch(function,
                  (SimLaunch){.grid = {gx, gy, gz}, .block = {bx, by, bz}, .shared_bytes = shared,
                              .args = args},
                  stream, extra))
API(cuLaunchKernelEx, (const CUlaunchConfig *config, CUfunction f, void **args, void **extra),
    NEEDS_CONTEXT, launch_configured(config, f, args, extra))
API(cuLaunchHostFunc, (CUstream stream, CUhostFn function, void *data), NEEDS_CONTEXT,
    kernel_call_host(stream, function, data))

/* The HIP runtime API over the core. Functions have the header's names, so its macros choose the
 * exported symbols and its prototypes check ours. */
#pragma GCC visibility push(default)
#include <hip/hip_runtime_api.h>
#include <hip/hip_version.h>
#pragma GCC visibility pop
#include <elf.h>
#include <stdio.h>
#include <string.h>

#include "core.h"

#define PLATFORM "ROCm"
#define X(name, number, cuda, hip, text) SAME(E_##name, hipError##hip)
STATUSES(X)
#undef X
SAME(SIM_GLOBAL, hipStreamCaptureModeGlobal)
SAME(SIM_THREAD_LOCAL, hipStreamCaptureModeThreadLocal)
SAME(SIM_RELAXED, hipStreamCaptureModeRelaxed)
SAME(STATUS_ACTIVE, hipStreamCaptureStatusActive)
SAME(STATUS_INVALIDATED, hipStreamCaptureStatusInvalidated)
SAME(NON_BLOCKING, hipStreamNonBlocking)
SAME(BLOCKING_SYNC, hipEventBlockingSync)
SAME(NO_TIMING, hipEventDisableTiming)

const Vendor vendor = {.hip = true,
                       .name = "HIP",
                       .options_variable = "TENON_SIM_HIP",
                       .device_type = 10,
                       .elf_machine = EM_AMDGPU,
                       .version = HIP_VERSION,
                       .least_priority = 1,
                       .greatest_priority = -1,
                       .bad_launch = HIP_VERSION_MAJOR < 7 ? hipErrorInvalidConfiguration
                                                           : hipErrorInvalidValue,
                       .bad_pitch = hipErrorInvalidPitchValue,
                       .bad_direction = hipErrorInvalidMemcpyDirection};

static const char *describe(hipError_t status, bool as_name) {
  switch (status) {
#define TEXT(constant, text) \
  case constant:             \
    return as_name ? #constant : text;
#define X(name, number, cuda, hip, text) TEXT(hipError##hip, text)
    STATUSES(X)
    TEXT(hipSuccess, "no error")
    TEXT(hipErrorInvalidConfiguration, "invalid configuration argument")
    TEXT(hipErrorInvalidPitchValue, "invalid pitch argument")
    TEXT(hipErrorInvalidMemcpyDirection, "invalid copy direction")
    TEXT(hipErrorInsufficientDriver, "the driver is too old")
    default:
      return as_name ? "hipErrorUnknown" : "unknown error";
  }
}

static int attribute_for(hipDeviceAttribute_t attribute) {
  switch (attribute) {
#define MAP(theirs, ours)          \
  case hipDeviceAttribute##theirs: \
    return SIM_##ours;
    MAP(MultiprocessorCount, MULTIPROCESSORS)
    MAP(WarpSize, WARP_SIZE)
    MAP(ComputeCapabilityMajor, CAPABILITY_MAJOR)
    MAP(ComputeCapabilityMinor, CAPABILITY_MINOR)
    MAP(MaxThreadsPerBlock, THREADS_PER_BLOCK)
    MAP(MaxThreadsPerMultiProcessor, THREADS_PER_MULTIPROCESSOR)
    MAP(MaxBlockDimX, BLOCK_X)
    MAP(MaxBlockDimY, BLOCK_Y)
    MAP(MaxBlockDimZ, BLOCK_Z)
    MAP(MaxGridDimX, GRID_X)
    MAP(MaxGridDimY, GRID_Y)
    MAP(MaxGridDimZ, GRID_Z)
    MAP(MaxSharedMemoryPerBlock, SHARED_PER_BLOCK)
    MAP(SharedMemPerBlockOptin, SHARED_PER_BLOCK_OPT_IN)
    MAP(MaxSharedMemoryPerMultiprocessor, SHARED_PER_MULTIPROCESSOR)
    MAP(ClockRate, CLOCK_KHZ)
    MAP(MemoryClockRate, MEMORY_CLOCK_KHZ)
    MAP(L2CacheSize, L2_BYTES)
    MAP(MaxPitch, MAX_PITCH)
    default:
      return -1;
  }
}

static int attribute_of(int *out, hipDeviceAttribute_t attribute, int device) {
  enum { HIP_6_3 = 60300000 };
  TRY(device_attribute(out, attribute_for(attribute), device));
  if (attribute == hipDeviceAttributeSharedMemPerBlockOptin && options.version < HIP_6_3) *out = 0;
  return 0;
}

static int properties(hipDeviceProp_t *out, int device) {
  TRY(device_check(device));
  if (!out) return hipErrorInvalidValue;
  memset(out, 0, sizeof *out);
  snprintf(out->name, sizeof out->name, "%s", devices[device].name);
  snprintf(out->gcnArchName, sizeof out->gcnArchName, "%s", devices[device].architecture);
  out->totalGlobalMem = devices[device].memory;
  return 0;
}

static int pointer_attributes(hipPointerAttribute_t *out, const void *address) {
  if (!out) return hipErrorInvalidValue;
  const Block *block = block_at((uintptr_t)address);
  *out = (hipPointerAttribute_t){.type = hipMemoryTypeUnregistered, .device = hipInvalidDeviceId};
  if (!block) return hipSuccess;
  static const hipMemoryType types[] = {[SIM_DEVICE_MEMORY] = hipMemoryTypeDevice,
                                        [SIM_PINNED_MEMORY] = hipMemoryTypeHost,
                                        [SIM_MANAGED_MEMORY] = hipMemoryTypeManaged};
  out->type = types[block->kind];
  out->device = block->device;
  out->devicePointer = (void *)address;
  out->hostPointer = block->kind == SIM_DEVICE_MEMORY ? NULL : (void *)address;
  out->isManaged = block->kind == SIM_MANAGED_MEMORY;
  return 0;
}

static Side side_of(hipMemcpyKind kind, bool on_device) {
  if (kind == hipMemcpyDefault) return ANYWHERE;
  return on_device ? ON_DEVICE : ON_HOST;
}

static End target(const void *address, size_t pitch, hipMemcpyKind kind) {
  bool device = kind == hipMemcpyHostToDevice || kind == hipMemcpyDeviceToDevice;
  return (End){(uintptr_t)address, side_of(kind, device), pitch};
}

static End source(const void *address, size_t pitch, hipMemcpyKind kind) {
  bool device = kind == hipMemcpyDeviceToHost || kind == hipMemcpyDeviceToDevice;
  return (End){(uintptr_t)address, side_of(kind, device), pitch};
}

/* One line of the API: its name, parameters, flags for `enter`, and body. */
#define API(name, parameters, flags, body) \
  hipError_t name parameters { return CALL(flags, body); }

const char *hipGetErrorName(hipError_t status) { return describe(status, true); }
const char *hipGetErrorString(hipError_t status) { return describe(status, false); }
hipError_t hipGetLastError(void) { return driver_last_error(__func__, true); }
hipError_t hipPeekAtLastError(void) { return driver_last_error(__func__, false); }

hipError_t hipGetDeviceCount(int *out) {
  store(out, 0); /* also beside "no device" */
  return CALL(SURVIVES, device_count(out));
}

/* It does nothing in older versions, and can fail in newer ones. */
hipError_t hipFuncSetAttribute(const void *function, hipFuncAttribute attribute, int value) {
  (void)function;
  (void)attribute;
  (void)value;
  return CALL(0, hip_7() ? hipErrorInvalidValue : hipSuccess);
}

API(hipInit, (unsigned flags), BEFORE_INIT, driver_init(flags))
API(hipRuntimeGetVersion, (int *out), BEFORE_INIT, store(out, (int)options.version))
API(hipDeviceGet, (hipDevice_t *out, int ordinal), SURVIVES, device_get(out, ordinal))
API(hipDeviceGetName, (char *out, int size, hipDevice_t d), SURVIVES, device_name(out, size, d))
API(hipDeviceGetPCIBusId, (char *out, int size, int d), SURVIVES, device_pci_id(out, size, d))
API(hipDeviceGetAttribute, (int *out, hipDeviceAttribute_t attribute, int d), SURVIVES,
    attribute_of(out, attribute, d))
API(hipGetDeviceProperties, (hipDeviceProp_t *out, int d), SURVIVES, properties(out, d))
API(hipDeviceTotalMem, (size_t *out, hipDevice_t d), SURVIVES, device_memory(out, d))
API(hipGetDevice, (int *out), SURVIVES, store(out, current_device()))
API(hipSetDevice, (int d), device_set_restores(d) ? RESTORES : SURVIVES, device_set(d))
API(hipDeviceSynchronize, (void), COMPLETES, device_synchronize())

API(hipDeviceCanAccessPeer, (int *out, int d, int peer), 0, peer_possible(out, d, peer))
API(hipDeviceEnablePeerAccess, (int peer, unsigned flags), 0, peer_enable(peer, flags))
API(hipDeviceDisablePeerAccess, (int peer), COMPLETES, peer_disable(peer))

API(hipMemGetInfo, (size_t *available, size_t *total), 0, memory_info(available, total))
API(hipMalloc, (void **out, size_t bytes), 0,
    memory_allocate((uintptr_t *)out, bytes, SIM_DEVICE_MEMORY, false))
API(hipHostMalloc, (void **out, size_t bytes, unsigned flags), 0,
    memory_allocate((uintptr_t *)out, bytes, SIM_PINNED_MEMORY, flags & hipHostMallocPortable))
API(hipFree, (void *address), COMPLETES, memory_free((uintptr_t)address, false))
API(hipHostFree, (void *address), COMPLETES, memory_free((uintptr_t)address, true))
API(hipPointerGetAttributes, (hipPointerAttribute_t *out, const void *address), SURVIVES,
    pointer_attributes(out, address))

API(hipMemcpy, (void *to, const void *from, size_t bytes, hipMemcpyKind kind), 0,
    copy_blocking(target(to, 0, kind), source(from, 0, kind), bytes))
API(hipMemcpyAsync, (void *to, const void *from, size_t bytes, hipMemcpyKind kind, hipStream_t s),
    0, copy_linear(target(to, 0, kind), source(from, 0, kind), bytes, s))
API(hipMemcpyPeerAsync,
    (void *to, int to_device, const void *from, int from_device, size_t bytes, hipStream_t s), 0,
    copy_peer((uintptr_t)to, to_device, (uintptr_t)from, from_device, bytes, s))
API(hipMemcpy2DAsync,
    (void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
     hipMemcpyKind kind, hipStream_t s),
    0, copy_rows(target(to, to_pitch, kind), source(from, from_pitch, kind), width, height, s))
API(hipMemsetD8Async, (hipDeviceptr_t to, unsigned char value, size_t count, hipStream_t s), 0,
    fill((uintptr_t)to, value, 1, count, s))
API(hipMemsetD16Async, (hipDeviceptr_t to, unsigned short value, size_t count, hipStream_t s), 0,
    fill((uintptr_t)to, value, 2, count, s))
API(hipMemsetD32Async, (hipDeviceptr_t to, int value, size_t count, hipStream_t s), 0,
    fill((uintptr_t)to, (uint32_t)value, 4, count, s))

API(hipStreamCreateWithFlags, (hipStream_t *out, unsigned flags), MAY_BLOCK,
    stream_create((void **)out, flags))
API(hipStreamCreateWithPriority, (hipStream_t *out, unsigned flags, int priority), 0,
    stream_create_in(context_for_new(), (void **)out, flags, priority))
API(hipDeviceGetStreamPriorityRange, (int *least, int *greatest), 0,
    stream_priority_range(least, greatest))
API(hipStreamGetPriority, (hipStream_t stream, int *out), SURVIVES, stream_priority(stream, out))
API(hipStreamDestroy, (hipStream_t stream), COMPLETES, stream_destroy(stream))
API(hipStreamSynchronize, (hipStream_t stream), COMPLETES, stream_synchronize(stream))
API(hipStreamQuery, (hipStream_t stream), 0, stream_query(stream))
API(hipStreamWaitEvent, (hipStream_t stream, hipEvent_t event, unsigned flags), 0,
    event_wait(stream, event, flags))
API(hipStreamGetDevice, (hipStream_t stream, hipDevice_t *out), SURVIVES,
    stream_device(stream, out))

API(hipEventCreateWithFlags, (hipEvent_t *out, unsigned flags), 0,
    event_create((void **)out, flags))
API(hipEventDestroy, (hipEvent_t event), COMPLETES, event_destroy(event))
API(hipEventRecord, (hipEvent_t event, hipStream_t stream), 0, event_record(event, stream))
API(hipEventSynchronize, (hipEvent_t event), COMPLETES, event_synchronize(event))
API(hipEventQuery, (hipEvent_t event), 0, event_query(event))
API(hipEventElapsedTime, (float *out, hipEvent_t start, hipEvent_t end), 0,
    event_elapsed(out, start, end))

API(hipStreamBeginCapture, (hipStream_t stream, hipStreamCaptureMode mode), 0,
    capture_begin(stream, mode))
API(hipStreamEndCapture, (hipStream_t stream, hipGraph_t *out), COMPLETES,
    capture_end(stream, (void **)out))
API(hipStreamIsCapturing, (hipStream_t stream, hipStreamCaptureStatus *out), 0,
    capture_status(stream, (int *)out))
API(hipStreamGetCaptureInfo_v2,
    (hipStream_t stream, hipStreamCaptureStatus *status, unsigned long long *id, hipGraph_t *graph,
     const hipGraphNode_t **nodes, size_t *count),
    0,
    capture_info(stream, (int *)status, (uint64_t *)id, (void **)graph, (void ***)nodes, count))
API(hipStreamUpdateCaptureDependencies,
    (hipStream_t stream, hipGraphNode_t *nodes, size_t count, unsigned flags), 0,
    flags > hipStreamSetCaptureDependencies
        ? hipErrorInvalidValue
        : capture_update_dependencies(stream, (void **)nodes, count, flags))
API(hipGraphAddEmptyNode,
    (hipGraphNode_t *out, hipGraph_t graph, const hipGraphNode_t *nodes, size_t count), 0,
    capture_add_empty_node((void **)out, graph, (void *const *)nodes, count))
API(hipThreadExchangeStreamCaptureMode, (hipStreamCaptureMode *mode),
    thread.capture_mode == SIM_RELAXED ? RESTORES : SURVIVES, capture_exchange_mode((int *)mode))
API(hipGraphInstantiateWithFlags, (hipGraphExec_t *out, hipGraph_t graph, unsigned long long flags),
    0, graph_instantiate((void **)out, graph, flags))
API(hipGraphUpload, (hipGraphExec_t graph, hipStream_t stream), 0, graph_upload(graph, stream))
API(hipGraphLaunch, (hipGraphExec_t graph, hipStream_t stream), 0, graph_launch(graph, stream))
API(hipGraphDestroy, (hipGraph_t graph), COMPLETES, graph_destroy(graph))
API(hipGraphExecDestroy, (hipGraphExec_t graph), COMPLETES, executable_destroy(graph))

API(hipModuleLoadData, (hipModule_t *out, const void *image), 0, module_load((void **)out, image))
API(hipModuleUnload, (hipModule_t module), COMPLETES, module_unload(module))
API(hipModuleGetFunction, (hipFunction_t *out, hipModule_t module, const char *name), 0,
    module_function((void **)out, module, name))
API(hipModuleLaunchKernel,
    (hipFunction_t function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
     unsigned bz, unsigned shared, hipStream_t stream, void **args, void **extra),
    0,
    kernel_launch(function,
                  (SimLaunch){.grid = {gx, gy, gz}, .block = {bx, by, bz}, .shared_bytes = shared,
                              .args = args},
                  stream, extra))
API(hipLaunchHostFunc, (hipStream_t stream, hipHostFn_t function, void *data), 0,
    kernel_call_host(stream, function, data))

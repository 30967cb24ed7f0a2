/* What the simulators' own tests share: one spelling for both vendors' calls, and the checks. */
#ifndef TENON_SIM_RULES_H
#define TENON_SIM_RULES_H

#include <stdlib.h>
#include <string.h>

#include "sim.h"

#ifdef __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#include <hip/hip_version.h>
#define HIP HIP_VERSION_MAJOR
#define API(name) hip##name
#define PICK(cuda, hip) hip
typedef char *Address;
typedef hipStream_t Stream;
typedef hipEvent_t Event;
typedef hipGraph_t Graph;
typedef hipGraphExec_t Executable;
typedef hipModule_t Module;
typedef hipFunction_t Function;
#else
#include <cuda.h>
#define HIP 0
#define API(name) cu##name
#define PICK(cuda, hip) cuda
typedef CUdeviceptr Address;
typedef CUstream Stream;
typedef CUevent Event;
typedef CUgraph Graph;
typedef CUgraphExec Executable;
typedef CUmodule Module;
typedef CUfunction Function;
#endif

#define ALLOCATE(out, bytes) PICK(cuMemAlloc(out, bytes), hipMalloc((void **)(out), bytes))
#define FREE PICK(cuMemFree, hipFree)
#define PIN(out, bytes, flags) PICK(cuMemHostAlloc, hipHostMalloc)((void **)(out), bytes, flags)
#define UNPIN PICK(cuMemFreeHost, hipHostFree)
#define UPLOAD(to, from, n, s) \
  PICK(cuMemcpyHtoDAsync(to, from, n, s), hipMemcpyAsync(to, from, n, hipMemcpyHostToDevice, s))
#define DOWNLOAD(to, from, n, s) \
  PICK(cuMemcpyDtoHAsync(to, from, n, s), hipMemcpyAsync(to, from, n, hipMemcpyDeviceToHost, s))
#define MOVE(to, from, n, s) \
  PICK(cuMemcpyDtoDAsync(to, from, n, s), hipMemcpyAsync(to, from, n, hipMemcpyDeviceToDevice, s))
#define FILL API(MemsetD8Async)
#define SYNC API(StreamSynchronize)
#define SYNC_DEVICE PICK(cuCtxSynchronize, hipDeviceSynchronize)
#define LAUNCH PICK(cuLaunchKernel, hipModuleLaunchKernel)

extern const Sim *sim;
extern const char *library_path, *incomplete_path;

/* Each test has a process of its own, in which the driver has not been started. */
void add_test(const char *name, void (*body)(void));
#define TEST(name)                                                                     \
  static void name(void);                                                              \
  __attribute__((constructor)) static void add_##name(void) { add_test(#name, name); } \
  static void name(void)

void expect(int64_t got, int64_t want, const char *broken, const char *code, int line);
/* The value is as given, and there has been no violation. */
#define IS(code, want) expect((int64_t)(code), (int64_t)(want), NULL, #code, __LINE__)
#define OK(code) IS(code, 0)
#define TRUE(code) IS(!!(code), 1)
/* The status is as given, and there has been a violation whose text holds `phrase`. */
#define CAUGHT(code, want, phrase) expect((int64_t)(code), want, phrase, #code, __LINE__)

/* The status of a mistake that HIP lets pass, and the other drivers refuse. */
#define UNLESS_HIP(status) (HIP ? 0 : (status))

/* What HIP gives for a grid or a block that it refuses. */
#define BAD_SHAPE (HIP == 6 ? 9 : 1)

/* Starts the driver, if need be, and makes the device current. */
void use_device(int device);
/* A non-blocking stream on the current device; `start` first makes device 0 current. */
Stream new_stream(void);
Stream start(void);
Event new_event(unsigned flags);
Address new_memory(size_t bytes);
unsigned char byte_at(Address address);
Executable end_and_instantiate(Stream stream);
/* The exit status of `body` in a forked child, or minus the signal that ended it. */
int in_child(void (*body)(void));
void on_thread(void *(*body)(void *), void *argument);

#endif

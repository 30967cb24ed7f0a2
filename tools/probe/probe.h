/* The probe asks a CUDA or HIP driver about the rules that its header leaves open, and prints the
 * statuses, a line a rule. Where a real driver differs from the simulator, the simulator is wrong.
 * Tenon plays no part. This header has one spelling for both vendors' calls. */
#ifndef TENON_PROBE_H
#define TENON_PROBE_H

#include <stdio.h>
#include <stdlib.h>

/* The header's macros choose the symbol, and its prototypes give the type. */
#define NAME(function) #function
#define DRIVER(function) ((__typeof__(&function))symbol(NAME(function)))
void *symbol(const char *name);

#ifdef __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#define HIP 1
#define PICK(cuda, hip) hip
#define API(name) DRIVER(hip##name)
typedef char *Address;
#else
#include <cuda.h>
#define HIP 0
#define PICK(cuda, hip) cuda
#define API(name) DRIVER(cu##name)
typedef CUdeviceptr Address;
#endif
#define EITHER(cuda, hip) PICK(API(cuda), API(hip))

typedef PICK(CUstream, hipStream_t) Stream;
typedef PICK(CUevent, hipEvent_t) Event;
typedef PICK(CUgraph, hipGraph_t) Graph;
typedef PICK(CUgraphExec, hipGraphExec_t) Executable;
typedef PICK(CUmodule, hipModule_t) Module;
typedef PICK(CUstreamCaptureMode, hipStreamCaptureMode) Mode;
typedef PICK(CUstreamCaptureStatus, hipStreamCaptureStatus) Status;
enum { GLOBAL, THREAD_LOCAL, RELAXED };
enum { NOT_CAPTURING, CAPTURING };
enum { NON_BLOCKING = 1, NO_TIMING = 2 };

#define SHOW(value) printf(" %d", (int)(value))
#define MUST(call)                 \
  do {                             \
    if (call) {                    \
      printf(" %s failed", #call); \
      exit(1);                     \
    }                              \
  } while (0)

/* Made afresh for each rule. A rule that destroys a stream sets it to NULL. */
extern Stream stream, other, blocking;
extern Event event;
extern Address memory, spare; /* 4096 and 8 bytes */
extern Module module;
extern void *pinned;
extern const void *image; /* a module that has the kernel `nothing` */

void start_driver(void); /* on this thread */
int allocate(Address *out, size_t bytes);
Event new_event(unsigned flags);
int begin(Stream on, int mode);
void set_mode(int mode);
/* Has the next rule start in a new process, since this one leaves the driver in an odd state. */
void spoil(void);

void add_rule(const char *name, void (*body)(void));
#define RULE(name)                                                                     \
  static void name(void);                                                              \
  __attribute__((constructor)) static void add_##name(void) { add_rule(#name, name); } \
  static void name(void)

#endif

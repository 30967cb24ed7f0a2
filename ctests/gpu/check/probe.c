/* Asks a CUDA driver about the rules that its header leaves open, and prints the statuses. Each
 * line in which the real driver differs from the simulator is a rule to correct there.
 * Usage: LIBRARY. Tenon plays no part. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* The header's macros choose the symbol, and its prototypes give the type. */
#define NAME(function) #function
#define CU(function) ((__typeof__(&function))symbol(NAME(function)))
#define SHOW(value) printf(" %d", (int)(value))
#define MUST(call) ((call) ? (printf(" %s failed", #call), exit(1)) : (void)0)

static void *library;
static CUstream stream, other, blocking;
static CUevent event;
static CUdeviceptr memory, spare;
static CUmodule module;
static void *pinned;
static char pageable[64];

static const char PTX[] = ".version 7.0\n.target sm_80\n.address_size 64\n"
                          ".visible .entry nothing()\n{\n  ret;\n}\n";

static void *symbol(const char *name) {
  void *address = dlsym(library, name);
  if (!address && !strcmp(name, "cuEventElapsedTime")) return symbol("cuEventElapsedTime_v2");
  if (!address) printf(" %s is missing", name), exit(1);
  return address;
}

static void set_up(void) {
  CUcontext context;
  MUST(CU(cuInit)(0));
  MUST(CU(cuDevicePrimaryCtxRetain)(&context, 0));
  MUST(CU(cuCtxPushCurrent)(context));
  MUST(CU(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING));
  MUST(CU(cuStreamCreate)(&other, CU_STREAM_NON_BLOCKING));
  MUST(CU(cuStreamCreate)(&blocking, CU_STREAM_DEFAULT));
  MUST(CU(cuEventCreate)(&event, CU_EVENT_DEFAULT));
  MUST(CU(cuMemAlloc)(&memory, 4096));
  MUST(CU(cuMemAlloc)(&spare, 8));
  MUST(CU(cuMemHostAlloc)(&pinned, 64, CU_MEMHOSTALLOC_PORTABLE));
  MUST(CU(cuModuleLoadData)(&module, PTX));
}

static CUresult begin(CUstream on, CUstreamCaptureMode mode) {
  return CU(cuStreamBeginCapture)(on, mode);
}

static CUresult work(CUstream on) { return CU(cuMemsetD8Async)(memory, 1, 1, on); }

/* Shows the capture's status, then those of more work, of the end, and of a wait after it. */
static void show_end(CUstream on) {
  CUstreamCaptureStatus status = -1;
  CUgraph graph;
  CU(cuStreamIsCapturing)(on, &status);
  SHOW(status);
  SHOW(work(on));
  SHOW(CU(cuStreamEndCapture)(on, &graph));
  SHOW(CU(cuStreamSynchronize)(on));
}

static CUresult record(CUstream on) { return work(on) | CU(cuEventRecord)(event, on); }
static CUresult wait_on(CUstream on) { return CU(cuStreamWaitEvent)(on, event, 0); }

static void relax(void) {
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  MUST(CU(cuThreadExchangeStreamCaptureMode)(&mode));
}

static CUresult copy_2d(size_t pitch) {
  CUDA_MEMCPY2D copy = {.WidthInBytes = 4, .Height = 3};
  copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  copy.srcDevice = memory, copy.srcPitch = pitch;
  copy.dstDevice = memory + 2048, copy.dstPitch = pitch;
  return CU(cuMemcpy2DAsync)(&copy, stream);
}

static struct Rule {
  const char *name;
  void (*body)(void);
} rules[96];
static int rule_count;

#define RULE(name)                                            \
  static void name(void);                                     \
  __attribute__((constructor)) static void add_##name(void) { \
    rules[rule_count++] = (struct Rule){#name, name};         \
  }                                                           \
  static void name(void)

/* A call in the middle of a capture on `on`, and what becomes of that capture. */
#define DURING(name, on, mode, ...)                 \
  RULE(name) {                                      \
    MUST(begin(on, CU_STREAM_CAPTURE_MODE_##mode)); \
    SHOW((__VA_ARGS__));                            \
    show_end(on);                                   \
  }

/* A call that may be unsafe in a global capture, and must not be once the thread is relaxed. */
#define UNSAFE(name, call)                    \
  DURING(unsafe_##name, stream, GLOBAL, call) \
  DURING(relaxed_##name, stream, GLOBAL, relax(), call)

RULE(begin_on_legacy) { SHOW(begin(NULL, CU_STREAM_CAPTURE_MODE_RELAXED)); }
RULE(end_without_begin) { SHOW(CU(cuStreamEndCapture)(stream, &(CUgraph){0})); }
DURING(begin_twice, stream, RELAXED, begin(stream, CU_STREAM_CAPTURE_MODE_RELAXED))
DURING(sync_own_stream, stream, RELAXED, CU(cuStreamSynchronize)(stream))
DURING(query_own_stream, stream, RELAXED, CU(cuStreamQuery)(stream))
DURING(sync_device, stream, RELAXED, CU(cuCtxSynchronize)())
DURING(query_captured_event, stream, RELAXED, record(stream), CU(cuEventQuery)(event))
DURING(sync_captured_event, stream, RELAXED, record(stream), CU(cuEventSynchronize)(event))
DURING(wait_for_outside_work, stream, RELAXED, record(other), wait_on(stream))
DURING(wait_for_another_capture, stream, RELAXED, begin(other, CU_STREAM_CAPTURE_MODE_RELAXED),
       record(other), wait_on(stream))
DURING(leave_a_fork_unjoined, stream, RELAXED, record(stream), wait_on(other), work(other))
DURING(legacy_beside_blocking, blocking, RELAXED, work(NULL))
DURING(legacy_beside_non_blocking, stream, RELAXED, work(NULL))
DURING(blocking_copy_beside_blocking, blocking, RELAXED,
       CU(cuMemcpy)(memory, (CUdeviceptr)pinned, 8))
DURING(legacy_status_beside_blocking, blocking, RELAXED,
       CU(cuStreamIsCapturing)(NULL, &(CUstreamCaptureStatus){0}))
DURING(allocate_in_relaxed_capture, stream, RELAXED, CU(cuMemAlloc)(&spare, 8))

UNSAFE(allocate, CU(cuMemAlloc)(&spare, 8))
UNSAFE(free, CU(cuMemFree)(spare))
UNSAFE(pin, CU(cuMemHostAlloc)(&(void *){0}, 8, 0))
UNSAFE(unpin, CU(cuMemFreeHost)(pinned))
UNSAFE(query_event, CU(cuEventQuery)(event))
UNSAFE(sync_event, CU(cuEventSynchronize)(event))
UNSAFE(sync_other_stream, CU(cuStreamSynchronize)(other))
UNSAFE(query_other_stream, CU(cuStreamQuery)(other))
UNSAFE(load_module, CU(cuModuleLoadData)(&(CUmodule){0}, PTX))
UNSAFE(unload_module, CU(cuModuleUnload)(module))
UNSAFE(destroy_stream, CU(cuStreamDestroy)(other))
UNSAFE(destroy_event, CU(cuEventDestroy)(event))

RULE(event_of_an_ended_capture) {
  MUST(begin(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  MUST(record(stream));
  show_end(stream);
  SHOW(CU(cuEventQuery)(event));
  SHOW(wait_on(other));
}

RULE(launch_after_destroying_the_graph) {
  CUgraph graph;
  CUgraphExec executable;
  MUST(begin(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  MUST(work(stream));
  MUST(CU(cuStreamEndCapture)(stream, &graph));
  MUST(CU(cuGraphInstantiate)(&executable, graph, 0));
  MUST(CU(cuGraphDestroy)(graph));
  SHOW(CU(cuGraphLaunch)(executable, other));
  SHOW(CU(cuStreamSynchronize)(other));
}

RULE(allocation) {
  SHOW(memory % 256);
  SHOW(CU(cuMemAlloc)(&memory, 0));
  SHOW(CU(cuMemFree)(0));
  SHOW(CU(cuMemAlloc)(&memory, (size_t)1 << 50));
}

RULE(allocate_with_no_context) {
  MUST(CU(cuCtxPopCurrent)(&(CUcontext){0}));
  SHOW(CU(cuMemAlloc)(&memory, 8));
}

RULE(allocate_after_fork) {
  int status;
  fflush(stdout);
  pid_t child = fork();
  if (!child) SHOW(CU(cuMemAlloc)(&memory, 8)), fflush(stdout), _exit(0);
  MUST(waitpid(child, &status, 0) != child);
  SHOW(status);
}

RULE(copy_of_nothing) { SHOW(CU(cuMemcpyHtoDAsync)(memory, pageable, 0, stream)); }
RULE(misaligned_fill) { SHOW(CU(cuMemsetD32Async)(memory + 2, 0, 1, stream)); }
RULE(pitches) { SHOW(copy_2d(3)), SHOW(copy_2d(7)), SHOW(copy_2d(512)); }

RULE(pageable_pointer) {
  CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  int type = -1;
  SHOW(CU(cuPointerGetAttributes)(1, &attribute, &(void *){&type}, (CUdeviceptr)pageable));
  SHOW(type);
}

RULE(event_never_recorded) {
  SHOW(CU(cuEventQuery)(event));
  SHOW(wait_on(stream));
  SHOW(CU(cuEventElapsedTime)(&(float){0}, event, event));
}

RULE(bad_images) {
  SHOW(CU(cuModuleLoadData)(&module, "no image at all"));
  SHOW(CU(cuModuleLoadData)(&module, ".version 7.0\n.target sm_80\n.entry cut() {"));
  SHOW(CU(cuModuleLoadData)(&module, ".version 99.0\n.target sm_80\n"));
}

RULE(unknown_kernel) { SHOW(CU(cuModuleGetFunction)(&(CUfunction){0}, module, "absent")); }

int main(int argc, char **argv) {
  library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
  if (!library) return fprintf(stderr, "%s\n", argc == 2 ? dlerror() : "usage: probe LIBRARY"), 2;
  int failures = 0;
  for (const struct Rule *rule = rules; rule < rules + rule_count; rule++) {
    printf("%s:", rule->name);
    fflush(stdout);
    pid_t child = fork();
    if (!child) {
      alarm(30);
      set_up();
      rule->body();
      fflush(stdout);
      _exit(0); /* rules are broken on purpose, so skip the simulator's verdict at exit */
    }
    int status;
    if (waitpid(child, &status, 0) != child) return 2;
    if (WIFSIGNALED(status)) printf(" signal %d", WTERMSIG(status));
    failures += WIFEXITED(status) && WEXITSTATUS(status);
    printf("\n");
  }
  return failures != 0;
}

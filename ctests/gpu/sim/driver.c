/* Loading, devices, contexts, injected faults, exit and fork. */
#include <signal.h>
#include <unistd.h>

#include "rules.h"

#define VERSION PICK(cuDriverGetVersion, hipRuntimeGetVersion)
#define COUNT_DEVICES PICK(cuDeviceGetCount, hipGetDeviceCount)

static bool exports(const char *path, const char *name) {
  return dlsym(dlopen(path, RTLD_NOW), name) != NULL;
}

TEST(only_the_headers_symbols_are_exported) {
  TRUE(!dlopen(PICK("libcuda.so.1", "libamdhip64.so"), RTLD_NOW | RTLD_NOLOAD));
#if HIP
  TRUE(exports(library_path, "hipGetDevicePropertiesR0600"));
  TRUE(!exports(library_path, "hipGetDeviceProperties"));
  TRUE(!exports(incomplete_path, "hipGetDevicePropertiesR0600"));
#else
  TRUE(exports(library_path, "cuMemAlloc_v2") && !exports(library_path, "cuMemAlloc"));
  TRUE(!exports(library_path, "cuStreamBeginCapture"));
  TRUE(!exports(library_path, "cuGraphInstantiate"));
  IS(exports(library_path, "cuEventElapsedTime_v2"), CUDA_VERSION >= 13000);
  IS(exports(library_path, "cuEventElapsedTime"), CUDA_VERSION < 13000);
  TRUE(!exports(incomplete_path, "cuGraphLaunch"));
#endif
  TRUE(exports(incomplete_path, PICK("cuInit", "hipInit")));
}

TEST(version_answers_before_init_and_can_be_old) {
  int version = 0;
  OK(VERSION(&version));
  IS(version, PICK(CUDA_VERSION, HIP_VERSION));
  sim->set("version", 11080);
  OK(VERSION(&version));
  IS(version, 11080);
  IS(sim->counters().inits, 0);
  IS(sim->device_type, PICK(2, 10));
}

TEST(no_device_is_error_100) {
  int count = -1;
  sim->set("devices", 0);
  IS(API(Init)(1), 1);
  IS(API(Init)(0), 100);
  IS(COUNT_DEVICES(&count), PICK(3, 100));
  IS(count, PICK(-1, 0));
#if HIP
  IS(hipGetLastError(), 100);
  IS(hipGetLastError(), 100);
  OK(strcmp(hipGetErrorString(100), "no ROCm-capable device is detected"));
  OK(strcmp(hipGetErrorString(12345), "unknown error"));
#else
  const char *text;
  OK(cuGetErrorString(100, &text));
  OK(strcmp(text, "no CUDA-capable device is detected"));
  IS(cuGetErrorString(12345, &text), 1);
  TRUE(!text);
#endif
}

TEST(attributes_differ_from_each_other_and_by_device) {
  const int *a = sim->devices[0].attributes, *b = sim->devices[1].attributes;
  for (int i = 0; i < SIM_ATTRIBUTES; i++) {
    TRUE(a[i] != b[i]);
    for (int j = 0; j < i && j < SIM_CLUSTER_LAUNCH; j++) {
      TRUE(a[i] != a[j] && b[i] != b[j]);
    }
  }
  int value;
  char name[64];
  use_device(0);
  OK(API(DeviceGetAttribute)(&value, PICK(16, 63), 1));
  IS(value, b[SIM_MULTIPROCESSORS]);
  OK(API(DeviceGetName)(name, sizeof name, 1));
  OK(strcmp(name, sim->devices[1].name));
  IS(API(DeviceGetAttribute)(&value, PICK(16, 63), 2), 101);
  CAUGHT(API(DeviceGetAttribute)(&value, PICK(63, 16), 0), 1, "not simulated");
}

static void *has_no_device_yet(void *unused) {
  Address address;
  IS(sim->current_device(), PICK(-1, 0));
  if (!HIP) CAUGHT(ALLOCATE(&address, 8), 201, "no context");
  IS(sim->counters().capture_mode, SIM_GLOBAL);
  return unused;
}

TEST(device_and_capture_mode_belong_to_a_thread) {
  use_device(1);
  PICK(CUstreamCaptureMode, hipStreamCaptureMode) mode = 2;
  OK(API(ThreadExchangeStreamCaptureMode)(&mode));
  IS(mode, 0);
  on_thread(has_no_device_yet, NULL);
  IS(sim->current_device(), 1);
  IS(sim->counters().capture_mode, SIM_RELAXED);
}

TEST(handles_fail_on_the_wrong_device_or_when_stale) {
  Stream stream = start();
  Event event = new_event(0);
  Address address = new_memory(8);
  use_device(1);
  Stream other = new_stream();
  CAUGHT(SYNC(stream), 400, "wrong device");
  CAUGHT(API(EventRecord)(event, other), 400, "wrong device");
  CAUGHT(FREE(address), 400, "wrong device");
  OK(API(StreamWaitEvent)(other, event, 0));
  use_device(0);
  OK(API(StreamDestroy)(stream));
  OK(API(EventDestroy)(event));
  CAUGHT(SYNC(stream), 400, "stale");
  CAUGHT(API(EventQuery)(event), 400, "stale");
  CAUGHT(API(StreamDestroy)(NULL), 400, "default stream");
}

TEST(the_nth_call_fails_once) {
  Address address;
  use_device(0);
  sim->fail(PICK("cuMemAlloc", "hipMalloc"), 2, 719);
  OK(ALLOCATE(&address, 8));
  Stream stream = new_stream();
  IS(ALLOCATE(&address, 8), 719);
  OK(ALLOCATE(&address, 8));
  OK(strcmp(sim->failed(), PICK("cuMemAlloc", "hipMalloc")));
  IS(sim->calls(PICK("cuMemAlloc_v2", "hipMalloc")), 3);
  IS(sim->counters().allocations, 2);
  sim->fail(NULL, 2, 999);
  OK(SYNC(stream));
  TRUE(!sim->failed());
  OK(SYNC(stream));
}

TEST(a_failed_wait_release_or_restore_still_takes_effect) {
  Stream stream = start();
  Address address = new_memory(8);
  OK(FILL(address, 7, 8, stream));
  sim->fail(NULL, 1, 999);
  IS(SYNC(stream), 999);
  IS(byte_at(address), 7);
  sim->fail(NULL, 1, 999);
  IS(FREE(address), 999);
  IS(sim->counters().allocations, 0);
#if HIP
  sim->fail(NULL, 1, 999);
  IS(hipSetDevice(1), 999);
  IS(sim->current_device(), 0);
  sim->fail(NULL, 2, 999);
  OK(hipSetDevice(1));
  IS(hipSetDevice(0), 999);
  IS(sim->current_device(), 0);
#else
  sim->fail(NULL, 1, 999);
  IS(cuCtxPopCurrent(NULL), 999);
  IS(sim->counters().stack_depth, 0);
#endif
}

TEST(counters_follow_what_is_alive) {
  Stream stream = start();
  Event event = new_event(0);
  void *pinned;
  OK(PIN(&pinned, 8, 1));
  OK(API(StreamBeginCapture)(stream, 2));
  Executable graph = end_and_instantiate(stream);
  OK(SYNC(stream));
  OK(SYNC_DEVICE());
  SimCounters now = sim->counters();
  TRUE(now.streams == 1 && now.events == 1 && now.pinned_blocks == 1 && now.graphs == 1);
  TRUE(now.syncs == 2 && now.device_syncs == 1 && now.retains == !HIP && now.allocations == 0);
  OK(API(GraphExecDestroy)(graph));
  OK(API(EventDestroy)(event));
  OK(API(StreamDestroy)(stream));
  OK(UNPIN(pinned));
  now = sim->counters();
  IS(now.streams + now.events + now.pinned_blocks + now.graphs, 0);
}

static void call_after_exit(void) {
  if (FREE(0) != 4) _exit(1);
}

static void exit_with_late_handler(void) {
  atexit(call_after_exit);
  use_device(0);
}

TEST(a_call_after_exit_gives_4_on_cuda_and_is_a_violation_on_hip) {
  IS(in_child(exit_with_late_handler), PICK(0, SIM_EXIT_VIOLATION));
}

static void exit_with_violation(void) {
  use_device(0);
  (void)SYNC((Stream)64);
}

TEST(a_violation_that_nobody_took_fails_the_process) {
  IS(in_child(exit_with_violation), SIM_EXIT_VIOLATION);
}

static void free_in_child(void) { _exit(FREE(0)); }
static void init_in_child(void) { _exit(API(Init)(0)); }

TEST(a_forked_child_may_make_no_call) {
  OK(in_child(init_in_child));
  use_device(0);
  CAUGHT(in_child(free_in_child), 3, "forked child");
  CAUGHT(in_child(init_in_child), PICK(-SIGSEGV, 3), PICK("after fork", "forked child"));
}

#if HIP

TEST(stream_handle_1_is_a_violation) {
  use_device(0);
  OK(SYNC(NULL));
  OK(SYNC(hipStreamPerThread));
  CAUGHT(SYNC((Stream)1), 400, "handle 1");
}

TEST(last_error_follows_the_versions_rule) {
  Stream stream = start();
  IS(hipSetDevice(5), 101);
  OK(SYNC(stream));
  IS(hipGetLastError(), HIP >= 7 ? 101 : 0);
  OK(FILL(new_memory(8), 0, 8, stream));
  IS(hipStreamQuery(stream), 600);
  IS(sim->peek_last_error(), HIP >= 7 ? 0 : 600);
  IS(hipSetDevice(5), 101);
  IS(hipGetLastError(), 101);
  IS(hipGetLastError(), 0);
}

TEST(properties_have_the_current_layout) {
  hipDeviceProp_t properties;
  OK(hipGetDeviceProperties(&properties, 1));
  OK(strcmp((char *)&properties + 1160, sim->devices[1].architecture));
}

#else

TEST(the_stub_gives_34_and_writes_nothing) {
  int version = -1;
  const char *text = "untouched";
  sim->set("stub", 1);
  IS(cuDriverGetVersion(&version), 34);
  IS(cuInit(0), 34);
  IS(cuGetErrorString(34, &text), 34);
  TRUE(version == -1 && !strcmp(text, "untouched"));
}

TEST(contexts_form_a_stack) {
  CUcontext first, second, popped;
  Address address;
  CAUGHT(ALLOCATE(&address, 8), 3, "before cuInit");
  OK(cuInit(0));
  OK(cuDevicePrimaryCtxRetain(&first, 0));
  OK(cuDevicePrimaryCtxRetain(&second, 1));
  OK(cuCtxPushCurrent(first));
  OK(cuCtxPushCurrent(second));
  IS(sim->counters().stack_depth, 2);
  OK(cuCtxPopCurrent(&popped));
  TRUE(popped == second && sim->current_context() == first);
  OK(cuCtxPopCurrent(&popped));
  CAUGHT(cuCtxPopCurrent(&popped), 201, "empty");
  CAUGHT(cuCtxPushCurrent((CUcontext)&popped), 201, "no context");
  sim->set_current(0, false);
  CAUGHT(ALLOCATE(&address, 8), 201, "host's own context");
}

TEST(the_last_release_resets_the_context) {
  use_device(0);
  Address address = new_memory(8);
  CAUGHT(cuDevicePrimaryCtxRelease(0), 0, "resets the context");
  IS(sim->counters().allocations, 0);
  CAUGHT(FREE(address), 709, "not retained");
  CAUGHT(cuDevicePrimaryCtxRelease(0), 201, "not retained");
}

#endif

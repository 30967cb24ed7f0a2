/* Captures that fail, and the host's own captures. */
#include "../device.h"

typedef struct {
  Handle buffer, kernel, graph, event, stream;
} Resources;

static int record_axpy(Handle on, void *x) { return call_axpy(on, x, x, 1); }

static Resources make_resources(void) {
  Resources made = {ramp(device, 8, 0), load_kernel(device), NULL, NULL, new_stream(device)};
  CHECK_OK(TenonGraphCapture(made.stream, record_axpy, made.buffer, &made.graph));
  CHECK_OK(TenonEventCreate(device.device_type, 0, &made.event));
  CHECK_OK(TenonGraphLaunch(made.graph, made.stream));
  CHECK_OK(launch_kernel(made.kernel, made.stream, made.buffer, made.buffer, 1));
  CHECK_OK(TenonEventRecord(made.event, made.stream));
  return made;
}

static void release(Resources all) {
  RELEASE(all.buffer, all.kernel, all.graph, all.event, all.stream);
}

static void releases_wait_for_tenon_s_capture(void) {
  Resources all = make_resources();
  Handle x = ramp(device, 8, 0), graph;
  int64_t modules = sim->counters().modules;
  CHECK_OK(TenonGraphBegin(stream));
  release(all);
  for (int i = 0; i < 80; ++i) RELEASE(empty(device, 8));
  CHECK(sim->counters().modules == modules && sim->counters().graphs == 1);
  CHECK_OK(record_axpy(stream, x));
  CHECK_OK(TenonGraphEnd(stream, &graph));
  CHECK(sim->counters().modules == modules - 1 && sim->counters().streams == 1);
  RELEASE(x, graph);
}

static void another_thread_s_global_capture_is_unharmed(void) {
  Handle host = ramp(HOST, 8, 0), fixed;
  TVMFFIAny args[] = {OBJECT(host), OBJECT(host), TenonAnyFloat(1)}, result = TenonAnyNone();
  int32_t answer;
  double milliseconds;
  sim->foreign_capture_begin(0);
  Resources all = make_resources();
  fixed = pinned(8);
  CHECK_OK(TenonStreamIsIdle(all.stream, &answer));
  CHECK_OK(TenonEventIsDone(all.event, &answer));
  CHECK_OK(TenonEventElapsed(all.event, all.event, &milliseconds));
  for (int i = 0; i < 20; ++i) CHECK_OK(TenonStreamCallStaged(stream, axpy, args, 0, 3, &result));
  release(all);
  RELEASE(host, fixed);
  CHECK_OK(sim->foreign_capture_end());
}

PACKED(allocate) {
  Handle tensor = NULL;
  int status = TVMFFIEnvTensorAlloc(TenonAnyGetTensor(&args[0]), &tensor);
  RELEASE(tensor);
  return status;
}

static void the_host_s_capture_records_work_and_refuses_the_rest(void) {
  Resources all = make_resources();
  Handle x = ramp(device, 8, 0), host = ramp(HOST, 8, 0), wrapped;
  void *theirs = sim->stream_create(0, false);
  TVMFFIAny result = TenonAnyNone(), tensor = OBJECT(host);
  CHECK_OK(TenonStreamWrap(device.device_type, 0, theirs, NULL, NULL, &wrapped));
  CHECK_OK(sim->capture_begin(theirs, SIM_GLOBAL));
  int released = 0;
  Handle given = alias(x, 0, &released);
  CHECK_OK(record_axpy(wrapped, given));
  CHECK_FAILS(call_packed(wrapped, allocate, ARGS(OBJECT(x))), NULL, "host's own capture");
  CHECK_FAILS(TenonStreamSynchronize(wrapped), "RuntimeError", "during a capture");
  CHECK_FAILS(TenonGraphBegin(wrapped), "RuntimeError", "during a capture");
  CHECK_FAILS(TenonGraphLaunch(all.graph, wrapped), "RuntimeError", "during a capture");
  CHECK_FAILS(TenonStreamCopy(wrapped, host, x), "ValueError", "pageable");
  CHECK_FAILS(TenonStreamCallStaged(wrapped, axpy, &tensor, NULL, 1, &result), NULL, "capture");
  for (int i = 0; i < 80; ++i) RELEASE(empty(device, 8));
  release(all);
  RELEASE(given, wrapped);
  CHECK(!released);
  CHECK_OK(sim->capture_end(theirs, 2));
  CHECK(holds(x, 0, 4));
  CHECK_OK(sim->stream_destroy(theirs));
  CHECK_OK(TenonDeviceReleaseCache(device.device_type, 0));
  CHECK(released == 1);
  RELEASE(x, host);
}

static void pinned_memory_that_is_called_cpu_can_be_recorded(void) {
  Handle memory = pinned(8), x = ramp(device, 8, 3), plain, graph, legacy;
  DLTensor described = vector(HOST, floats(memory), DIMS(8));
  CHECK_OK(TenonTensorWrap(&described, 0, NULL, NULL, &plain));
  CHECK_OK(TenonStreamWrap(device.device_type, 0, NULL, NULL, NULL, &legacy));
  CHECK_OK(TenonGraphBegin(stream));
  CHECK_OK(TenonStreamCopy(stream, x, plain));
  if (device.device_type != kDLCUDA) {
    CHECK_FAILS(TenonStreamCopy(legacy, x, plain), "RuntimeError", "would break the capture");
  }
  CHECK_OK(TenonGraphEnd(stream, &graph));
  CHECK_OK(TenonGraphLaunch(graph, stream));
  CHECK(holds(memory, 3, 1));
  RELEASE(memory, x, plain, graph, legacy);
}

PACKED(invalidate) {
  sim->capture_invalidate(environment());
  return num_args ? TenonErrorRaise("KeyError", "the first error") : 0;
}

static void an_invalidated_capture_reports_its_first_error(void) {
  Handle x = ramp(device, 8, 0), graph;
  CHECK_OK(TenonGraphBegin(stream));
  CHECK_FAILS(call_packed(stream, invalidate, ARGS(TenonAnyNone())), "KeyError", "first");
  CHECK_FAILS(record_axpy(stream, x), "KeyError", "first");
  CHECK_FAILS(TenonGraphEnd(stream, &graph), "KeyError", "first");
  CHECK_OK(TenonStreamSynchronize(stream));
  for (int abandons = 0; abandons < 2; ++abandons) {
    CHECK_OK(TenonGraphBegin(stream));
    CHECK_OK(call_packed(stream, invalidate, NULL, 0));
    if (abandons) CHECK_OK(TenonGraphEnd(stream, NULL));
    const char *code = is_ascend ? "(507903)" : "(901)";
    if (!abandons) CHECK_FAILS(TenonGraphEnd(stream, &graph), "RuntimeError", code);
    CHECK_OK(TenonStreamSynchronize(stream));
  }
  CHECK_OK(TenonGraphCapture(stream, record_axpy, x, &graph));
  CHECK_OK(TenonGraphLaunch(graph, stream));
  CHECK(holds(x, 0, 2));
  RELEASE(x, graph);
}

/* Forks the capture to another stream through the driver, as a kernel library would. */
PACKED(fork_and_never_join) {
  void *file = dlopen(driver_file(), RTLD_NOW);
  void *event, *side = args[0].v_ptr, *x = floats(args[1].v_obj);
#define DRIVER(cuda, hip, acl, ...) ((int (*)(__VA_ARGS__))dlsym(file, by_vendor(cuda, hip, acl)))
  CHECK_OK(DRIVER("cuEventCreate", "hipEventCreateWithFlags", "aclrtCreateEventExWithFlag", void **,
                  int)(&event, is_ascend));
  CHECK_OK(DRIVER("cuEventRecord", "hipEventRecord", "aclrtRecordEvent", void *,
                  void *)(event, environment()));
  CHECK_OK(DRIVER("cuStreamWaitEvent", "hipStreamWaitEvent", "aclrtStreamWaitEvent", void *, void *,
                  int)(side, event, 0));
  CHECK_OK(DRIVER("cuEventDestroy_v2", "hipEventDestroy", "aclrtDestroyEvent", void *)(event));
  return sim->launch("axpy", side, (void *[]){&x, &x, &(float){1}, &(int){8}});
}

static void an_unjoined_fork_fails_or_loses_the_stream(void) {
  Handle origin = new_stream(device), side = new_stream(device), x = ramp(device, 8, 0), graph;
  CHECK_OK(TenonGraphBegin(origin));
  TVMFFIAny args[] = {TenonAnyPointer(native(side)), OBJECT(x)};
  CHECK_OK(call_packed(origin, fork_and_never_join, args, 2));
  int is_lost = device.device_type == kDLROCM;
  CHECK_FAILS(TenonGraphEnd(origin, &graph), "RuntimeError", by_vendor("(904)", "lost", "(107025)"));
  if (is_lost) CHECK_FAILS(TenonGraphBegin(origin), "RuntimeError", "lost");
  if (!is_lost) CHECK_OK(TenonStreamSynchronize(origin));
  RELEASE(origin, side, x);
}

static void the_default_stream_is_refused_by_name(void) {
  for (size_t handle = 0; handle < 2; ++handle) {
    Handle legacy;
    CHECK_OK(TenonStreamWrap(device.device_type, 0, (void *)handle, NULL, NULL, &legacy));
    CHECK_FAILS(TenonGraphBegin(legacy), "RuntimeError", "default stream cannot be captured");
    CHECK_OK(TenonStreamSynchronize(legacy));
    RELEASE(legacy);
  }
}

static int fork_then_fail(Handle on, void *args) {
  CHECK_OK(call_packed(on, fork_and_never_join, args, 2));
  return TenonErrorRaise("KeyError", "before the join");
}

static void a_failed_callback_s_error_also_says_that_the_stream_is_lost(void) {
  int is_lost = device.device_type == kDLROCM;
  const char *text = is_lost ? "before the join; the driver lost" : "before the join";
  for (int abandons = 0; abandons < 2; ++abandons) {
    Handle origin = new_stream(device), side = new_stream(device), x = ramp(device, 8, 0), graph;
    TVMFFIAny args[] = {TenonAnyPointer(native(side)), OBJECT(x)};
    if (abandons) {
      CHECK_OK(TenonGraphBegin(origin));
      int status = fork_then_fail(origin, args);
      CHECK(TenonGraphEnd(origin, NULL) == -is_lost);
      CHECK_FAILS(status, "KeyError", text);
    } else {
      CHECK_FAILS(TenonGraphCapture(origin, fork_then_fail, args, &graph), "KeyError", text);
    }
    RELEASE(origin, side, x);
  }
}

static void a_long_capture_of_the_host_s_is_seldom_swept(void) {
  const char *ask = by_vendor("cuStreamIsCapturing", "hipStreamIsCapturing", "aclmdlRICaptureGetInfo");
  Handle x = ramp(device, 8, 0), wrapped;
  void *theirs = sim->stream_create(0, false);
  int released = 0;
  CHECK_OK(TenonStreamWrap(device.device_type, 0, theirs, NULL, NULL, &wrapped));
  CHECK_OK(sim->capture_begin(theirs, SIM_GLOBAL));
  int64_t before = sim->calls(ask);
  for (int i = 0; i < 500; ++i) {
    Handle given = alias(x, 0, &released);
    CHECK_OK(call_axpy(wrapped, given, x, 0));
    RELEASE(given);
  }
  CHECK(sim->calls(ask) - before <= 16 && !released);
  CHECK_OK(sim->capture_end(theirs, 1));
  RELEASE(wrapped, x);
  CHECK(released == 500);
  CHECK_OK(sim->stream_destroy(theirs));
}

static void a_copy_between_two_devices_can_be_recorded(void) {
  Handle x = ramp(device, 8, 3), there = empty(numbered(1), 8), back = empty(device, 8), graph;
  if (is_ascend) CHECK_OK(TenonDeviceEnablePeerAccess(kDLAscend, 0, 1, &(int32_t){0}));
  CHECK_OK(TenonGraphBegin(stream));
  CHECK_OK(TenonStreamCopy(stream, x, there));
  CHECK_OK(TenonStreamCopy(stream, there, back));
  CHECK_OK(TenonGraphEnd(stream, &graph));
  CHECK_OK(TenonGraphLaunch(graph, stream));
  CHECK(holds(back, 3, 1));
  RELEASE(x, there, back, graph);
}

int main(void) {
  open_device();
  run(releases_wait_for_tenon_s_capture);
  run(another_thread_s_global_capture_is_unharmed);
  run(the_host_s_capture_records_work_and_refuses_the_rest);
  run(pinned_memory_that_is_called_cpu_can_be_recorded);
  run(an_invalidated_capture_reports_its_first_error);
  run(an_unjoined_fork_fails_or_loses_the_stream);
  run(the_default_stream_is_refused_by_name);
  run(a_failed_callback_s_error_also_says_that_the_stream_is_lost);
  run(a_long_capture_of_the_host_s_is_seldom_swept);
  run(a_copy_between_two_devices_can_be_recorded);
  return close_device();
}

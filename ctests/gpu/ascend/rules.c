/* Breaks each rule of the Ascend simulator on purpose, in a process of its own. Usage: LIBRARY */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef HUAWEI_HEADERS
#include <acl/acl.h>
#else
#include "ascend/acl.h"
#endif
#include "ascend/chips.h"
#include "sim.h"

static const Sim *sim;
static aclrtStream stream;

static void expect(int64_t got, int64_t want, const char *broken, const char *code, int line) {
  bool violated = sim->take_violations() > 0;
  bool as_wanted = broken ? violated && strstr(sim->last_violation(), broken) : !violated;
  if (got == want && as_wanted) return;
  printf("line %d: %s gave %lld with violation '%s'\n", line, code, (long long)got,
         violated ? sim->last_violation() : "");
  exit(1);
}
/* The value is as given, and there has been no violation. */
#define IS(code, want) expect((int64_t)(code), want, NULL, #code, __LINE__)
#define OK(code) IS(code, 0)
#define TRUE(code) IS(!!(code), 1)
/* The status is as given, and there has been a violation whose text holds `phrase`. */
#define CAUGHT(code, want, phrase) expect(code, want, phrase, #code, __LINE__)
#define INVALID ACL_ERROR_RT_PARAM_INVALID
#define UNSUPPORTED ACL_ERROR_RT_FEATURE_NOT_SUPPORT
#define UP ACL_MEMCPY_HOST_TO_DEVICE
#define DOWN ACL_MEMCPY_DEVICE_TO_HOST
#define ACROSS ACL_MEMCPY_DEVICE_TO_DEVICE
#define RELAXED ACL_MODEL_RI_CAPTURE_MODE_RELAXED
#define GLOBAL ACL_MODEL_RI_CAPTURE_MODE_GLOBAL

static aclrtStream new_stream(void) {
  aclrtStream made;
  OK(aclrtCreateStream(&made));
  return made;
}

static aclrtEvent new_event(uint32_t flags) {
  aclrtEvent event;
  OK(aclrtCreateEventExWithFlag(&event, flags));
  return event;
}

static char *new_memory(size_t bytes) {
  void *address;
  OK(aclrtMalloc(&address, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
  return address;
}

static char *new_pinned(size_t bytes) {
  void *address;
  OK(aclrtMallocHost(&address, bytes));
  return address;
}

static int byte_at(const char *address) { return *(unsigned char *)sim->peek(address, 1); }

static int set_byte(char *address, int value, aclrtStream on) {
  return aclrtMemsetAsync(address, 1, value, 1, on);
}

static void start(void) {
  OK(aclInit(NULL));
  OK(aclrtSetDevice(0));
  stream = new_stream();
}

static void on_thread(void *(*body)(void *)) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, body, NULL) || pthread_join(thread, NULL)) abort();
}

static int in_child(void (*body)(void)) {
  int status;
  fflush(NULL);
  pid_t child = fork();
  if (child == 0) body(), exit(0);
  return child > 0 && waitpid(child, &status, 0) == child ? status : -1;
}

static void init_comes_first_may_repeat_and_ends_for_everyone(void) {
  CAUGHT(aclrtSetDevice(0), ACL_ERROR_UNINITIALIZE, "before aclInit");
  OK(aclInit(NULL));
  IS(aclInit(NULL), ACL_ERROR_REPEAT_INITIALIZE);
  OK(aclFinalize());
  CAUGHT(aclrtSetDevice(0), ACL_ERROR_UNINITIALIZE, "after aclFinalize");
}

static void a_message_is_given_once(void) {
  start();
  TRUE(!aclGetRecentErrMsg());
  IS(aclrtSetDevice(2), ACL_ERROR_RT_INVALID_DEVICEID);
  TRUE(strstr(aclGetRecentErrMsg(), "aclrtSetDevice"));
  TRUE(!aclGetRecentErrMsg());
}

static void the_last_reset_takes_live_memory(void) {
  start();
  OK(aclrtSetDevice(0));
  new_memory(8);
  OK(aclrtResetDevice(0));
  CAUGHT(aclrtResetDevice(0), 0, "live memory");
}

static void call_after_fork(void) { CAUGHT(aclrtSetDevice(0), ACL_ERROR_UNINITIALIZE, "forked"); }

static void calls_after_fork_or_exit_are_caught(void) {
  start();
  OK(in_child(call_after_fork));
  sim->set("shutdown", 1);
  CAUGHT(aclrtSynchronizeStream(stream), ACL_ERROR_UNINITIALIZE, "after exit");
}

static void *work_with_no_context(void *unused) {
  aclrtContext context;
  IS(aclrtGetCurrentContext(&context), ACL_ERROR_RT_CONTEXT_NULL);
  CAUGHT(aclrtSynchronizeDevice(), ACL_ERROR_RT_CONTEXT_NULL, "no context");
  return unused;
}

static void a_thread_needs_a_context_and_cannot_give_it_up(void) {
  start();
  on_thread(work_with_no_context);
  CAUGHT(aclrtSetCurrentContext(NULL), ACL_ERROR_INVALID_PARAM, "no context");
}

static void a_stream_needs_its_context_except_to_be_waited_for(void) {
  start();
  char *memory = new_memory(1);
  OK(set_byte(memory, 7, stream));
  OK(aclrtSetDevice(1));
  CAUGHT(set_byte(memory, 8, stream), ACL_ERROR_RT_STREAM_CONTEXT, "another device's context");
  OK(aclrtSynchronizeStream(stream));
  IS(byte_at(memory), 7);
}

static void the_default_stream_has_no_order_with_any_other(void) {
  start();
  char *memory = new_memory(2);
  OK(set_byte(memory, 7, sim->stream_create(0, true)));
  OK(set_byte(memory + 1, 8, NULL));
  OK(aclrtSynchronizeStream(NULL));
  TRUE(byte_at(memory) == SIM_POISON && byte_at(memory + 1) == 8);
}

static void streams_tasks_and_events_run_out(void) {
  start();
  char *memory = new_memory(1);
  for (int i = 0; i < 1792; i++) OK(set_byte(memory, i + 1, stream));
  IS(byte_at(memory), SIM_POISON);
  OK(set_byte(memory, 0, stream));
  IS(byte_at(memory), 1);
  aclmdlRI model;
  OK(aclmdlRICaptureBegin(stream, RELAXED));
  OK(aclmdlRICaptureEnd(stream, &model));
  for (int i = 2; i < 1984; i++) new_stream();
  IS(aclrtCreateStream(&(aclrtStream){0}), ACL_ERROR_RT_NO_STREAM_RESOURCE);
  OK(aclmdlRIDestroy(model));
  new_stream();
  for (int i = 0; i < 65536; i++) new_event(ACL_EVENT_SYNC);
  IS(aclrtCreateEventExWithFlag(&(aclrtEvent){0}, ACL_EVENT_SYNC), ACL_ERROR_RT_NO_EVENT_RESOURCE);
}

static void a_streams_status_is_the_reverse_of_an_events(void) {
  start();
  aclrtEvent event = new_event(ACL_EVENT_SYNC);
  aclrtEventRecordedStatus recorded;
  aclrtStreamStatus status;
  TRUE(!aclrtQueryEventStatus(event, &recorded) && recorded == 1);
  OK(aclrtRecordEvent(event, stream));
  TRUE(!aclrtQueryEventStatus(event, &recorded) && recorded == 0);
  TRUE(!aclrtStreamQuery(stream, &status) && status == 1);
  TRUE(!aclrtStreamQuery(stream, &status) && status == 0);
}

static void an_event_does_only_what_its_flags_and_device_allow(void) {
  start();
  aclrtEvent waitable = new_event(ACL_EVENT_SYNC), timed = new_event(ACL_EVENT_TIME_LINE);
  float milliseconds;
  OK(aclrtRecordEvent(waitable, stream));
  OK(aclrtRecordEvent(timed, stream));
  CAUGHT(aclrtStreamWaitEvent(stream, timed), INVALID, "ACL_EVENT_SYNC");
  OK(aclrtStreamWaitEvent(stream, waitable));
  OK(aclrtSynchronizeEvent(timed));
  OK(aclrtEventElapsedTime(&milliseconds, timed, timed));
  IS(aclrtEventElapsedTime(&milliseconds, waitable, timed), ACL_ERROR_RT_INVALID_HANDLE);
  OK(aclrtSetDevice(1));
  CAUGHT(aclrtStreamWaitEvent(new_stream(), waitable), INVALID, "another device's event");
  OK(aclrtSynchronizeEvent(waitable));
}

static void nothing_is_released_with_work_in_flight(void) {
  start();
  char *memory = new_memory(1);
  aclmdlRI model;
  OK(aclmdlRICaptureBegin(stream, RELAXED));
  OK(set_byte(memory, 7, stream));
  OK(aclmdlRICaptureEnd(stream, &model));
  OK(aclmdlRIExecuteAsync(model, stream));
  CAUGHT(aclmdlRIDestroy(model), 0, "in flight");
  CAUGHT(aclrtFree(memory), 0, "work pending");
  CAUGHT(aclrtDestroyStream(stream), 0, "in flight");
}

static void empty_allocations_and_null_frees_fail(void) {
  start();
  void *address;
  IS(aclrtMalloc(&address, 0, ACL_MEM_MALLOC_HUGE_FIRST), INVALID);
  IS(aclrtMallocHost(&address, 0), INVALID);
  IS(aclrtMalloc(&address, (size_t)1 << 40, ACL_MEM_MALLOC_HUGE_FIRST),
     ACL_ERROR_RT_MEMORY_ALLOCATION);
  CAUGHT(aclrtFree(NULL), ACL_ERROR_INVALID_PARAM, "NULL");
  CAUGHT(aclrtFreeHost(new_memory(1)), INVALID, "wrong kind");
}

static void pageable_memory_is_copied_at_once_and_never_in_a_capture(void) {
  start();
  char *memory = new_memory(1), *pinned = new_pinned(1), pageable = 0;
  aclmdlRICaptureMode mode = RELAXED;
  OK(set_byte(memory, 7, stream));
  OK(aclrtMemcpyAsync(pinned, 1, memory, 1, DOWN, stream));
  IS((unsigned char)*pinned, SIM_POISON);
  OK(aclrtMemcpyAsync(&pageable, 1, memory, 1, DOWN, stream));
  TRUE(pageable == 7 && *pinned == 7);
  CAUGHT(set_byte(&pageable, 0, stream), INVALID, "pageable");
  sim->foreign_capture_begin(0);
  OK(aclmdlRICaptureThreadExchangeMode(&mode));
  OK(aclrtMemcpyAsync(memory, 1, &pageable, 1, UP, stream));
  OK(aclmdlRICaptureThreadExchangeMode(&mode));
  CAUGHT(aclrtMemcpyAsync(memory, 1, &pageable, 1, UP, stream),
         ACL_ERROR_RT_CAPTURE_MODE_BLOCK_ASYNC, "unsafe");
  OK(aclmdlRICaptureBegin(stream, RELAXED));
  CAUGHT(aclrtMemcpyAsync(memory, 1, &pageable, 1, UP, stream), INVALID, "pageable");
}

static void copies_and_fills_keep_to_their_limits(void) {
  start();
  char *memory = new_memory(8), *pinned = new_pinned(8);
  IS(aclrtMemcpyAsync(pinned, 4, pinned + 4, 4, ACL_MEMCPY_HOST_TO_HOST, stream), UNSUPPORTED);
  OK(aclrtMemcpyAsync(memory, 0, pinned, 0, UP, stream));
  CAUGHT(aclrtMemcpyAsync(memory, 3, pinned, 4, UP, stream), INVALID, "larger than its target");
  CAUGHT(aclrtMemcpyAsync(memory, 4, pinned, 4, ACROSS, stream), INVALID, "direction");
  CAUGHT(aclrtMemcpyAsync(memory, 9, pinned, 9, UP, stream), INVALID, "out of bounds");
  CAUGHT(aclrtMemsetD32Async(memory, 7, 0, 2, stream), INVALID, "larger than its target");
  CAUGHT(aclrtMemsetD32Async(memory + 2, 4, 0, 1, stream), INVALID, "misaligned");
#define ROWS(pitch, width, height) \
  aclrtMemcpy2dAsync(memory, pitch, pinned, pitch, width, height, UP, stream)
  OK(ROWS(4, 3, 2));
  CAUGHT(ROWS(2, 3, 2), ACL_ERROR_INVALID_PARAM, "limits");
  CAUGHT(ROWS(5000001, 5000001, 1), ACL_ERROR_INVALID_PARAM, "limits");
  CAUGHT(ROWS(1, 1, 5242881), ACL_ERROR_INVALID_PARAM, "limits");
}

static void a_copy_between_devices_needs_peer_access_both_ways(void) {
  start();
  char *near = new_memory(1);
  OK(aclrtDeviceEnablePeerAccess(1, 0));
  OK(aclrtSetDevice(1));
  char *far = new_memory(1);
  stream = new_stream();
  CAUGHT(aclrtMemcpyAsync(far, 1, near, 1, ACROSS, stream), INVALID, "peer access");
  OK(aclrtDeviceEnablePeerAccess(0, 0));
  OK(aclrtMemcpyAsync(far, 1, near, 1, ACROSS, stream));
}

static void the_oldest_chip_lacks_captures_wide_fills_and_rows_within_it(void) {
  start();
  sim->set("version", CHIP_910A);
  char *memory = new_memory(8);
  IS(aclmdlRICaptureBegin(stream, RELAXED), UNSUPPORTED);
  IS(aclmdlRICaptureGetInfo(stream, &(aclmdlRICaptureStatus){0}, NULL), UNSUPPORTED);
  IS(aclrtMemsetD32Async(memory, 8, 0, 2, stream), UNSUPPORTED);
  IS(aclrtMemcpy2dAsync(memory, 2, memory + 4, 2, 1, 2, ACROSS, stream), UNSUPPORTED);
}

static void waits_and_the_default_stream_break_a_capture_of_any_mode(void) {
  start();
  char *memory = new_memory(1);
  aclrtEvent event = new_event(ACL_EVENT_SYNC);
  aclmdlRI model;
  IS(aclmdlRICaptureBegin(NULL, RELAXED), UNSUPPORTED);
#define BREAKS(code, status)                    \
  OK(aclmdlRICaptureBegin(stream, RELAXED));    \
  OK(aclrtRecordEvent(event, stream));          \
  CAUGHT(code, status, "invalidated");          \
  IS(aclmdlRICaptureEnd(stream, &model), ACL_ERROR_RT_STREAM_CAPTURE_INVALIDATED)
  BREAKS(aclrtSynchronizeStream(stream), ACL_ERROR_RT_STREAM_CAPTURED);
  BREAKS(aclrtStreamQuery(stream, &(aclrtStreamStatus){0}), ACL_ERROR_RT_STREAM_CAPTURED);
  BREAKS(aclrtSynchronizeEvent(event), ACL_ERROR_RT_EVENT_CAPTURED);
  BREAKS(aclrtSynchronizeDevice(), ACL_ERROR_RT_CAPTURE_MODE_NOT_SUPPORT);
  BREAKS(set_byte(memory, 0, NULL), ACL_ERROR_RT_STREAM_CAPTURE_IMPLICIT);
  IS(aclmdlRICaptureEnd(stream, &model), ACL_ERROR_RT_STREAM_NOT_CAPTURED);
}

static void *end_on_this_thread(void *unused) {
  OK(aclrtSetDevice(0));
  CAUGHT(aclmdlRICaptureEnd(stream, &(aclmdlRI){0}), ACL_ERROR_RT_STREAM_CAPTURE_WRONG_THREAD,
         "wrong thread");
  return unused;
}

static void a_capture_ends_on_its_thread_with_its_forks_joined(void) {
  start();
  char *memory = new_memory(1);
  aclrtStream fork = new_stream();
  aclrtEvent event = new_event(ACL_EVENT_SYNC);
  OK(aclmdlRICaptureBegin(stream, GLOBAL));
  on_thread(end_on_this_thread);
  OK(aclrtRecordEvent(event, stream));
  OK(aclrtStreamWaitEvent(fork, event));
  OK(set_byte(memory, 7, fork));
  IS(aclmdlRICaptureEnd(stream, &(aclmdlRI){0}), ACL_ERROR_RT_STREAM_UNJOINED);
  OK(aclmdlRICaptureBegin(stream, GLOBAL));
}

static int sum;

static int add_three(const SimLaunch *launch) {
  sum = *(char *)launch->args[0] + *(short *)launch->args[1] + (int)*(int64_t *)launch->args[2];
  return 0;
}

static void a_launch_takes_one_packed_buffer(void) {
  start();
  size_t size, count;
  aclrtBinHandle binary;
  aclrtFuncHandle function;
  sim->define_kernel("add", "bhl", add_three);
  void *image = sim->image("add", true, &size);
  CAUGHT(aclrtBinaryLoadFromData(image, size - 1, NULL, &binary), INVALID, "longer");
  IS(aclrtBinaryLoadFromData(".version 7.0 {}", 16, NULL, &binary), INVALID);
  OK(aclrtBinaryLoadFromData(image, size, NULL, &binary));
  OK(aclrtBinaryGetFunction(binary, "add", &function));
  IS(aclrtFunctionGetParamCount(function, &count), INVALID);
#define LAUNCH(blocks, bytes, ...)                                                              \
  aclrtLaunchKernelWithHostArgs(function, blocks, stream, NULL, (char[24]){__VA_ARGS__}, bytes, \
                                NULL, 0)
  IS(LAUNCH(0, 16, 0), INVALID);
  CAUGHT(LAUNCH(1, 24, 0), INVALID, "16 bytes");
  OK(LAUNCH(1, 16, 1, [4] = 2, [8] = 4));
  TRUE(!aclrtSynchronizeStream(stream) && sum == 7);
  sim->set("version", CHIP_950);
  TRUE(!aclrtFunctionGetParamCount(function, &count) && count == 3);
  OK(LAUNCH(1, 16, 1, [2] = 8, [8] = 4));
  TRUE(!aclrtSynchronizeStream(stream) && sum == 13);
  OK(aclrtSetDevice(1));
  CAUGHT(aclrtBinaryGetFunction(binary, "add", &function), ACL_ERROR_RT_INVALID_HANDLE,
         "wrong device");
}

int main(int argc, char **argv) {
  void (*tests[])(void) = {
      init_comes_first_may_repeat_and_ends_for_everyone,
      a_message_is_given_once,
      the_last_reset_takes_live_memory,
      calls_after_fork_or_exit_are_caught,
      a_thread_needs_a_context_and_cannot_give_it_up,
      a_stream_needs_its_context_except_to_be_waited_for,
      the_default_stream_has_no_order_with_any_other,
      streams_tasks_and_events_run_out,
      a_streams_status_is_the_reverse_of_an_events,
      an_event_does_only_what_its_flags_and_device_allow,
      nothing_is_released_with_work_in_flight,
      empty_allocations_and_null_frees_fail,
      pageable_memory_is_copied_at_once_and_never_in_a_capture,
      copies_and_fills_keep_to_their_limits,
      a_copy_between_devices_needs_peer_access_both_ways,
      the_oldest_chip_lacks_captures_wide_fills_and_rows_within_it,
      waits_and_the_default_stream_break_a_capture_of_any_mode,
      a_capture_ends_on_its_thread_with_its_forks_joined,
      a_launch_takes_one_packed_buffer,
  };
  if (argc != 2 || !(sim = sim_open(argv[1]))) return 2;
  int failures = 0;
  for (size_t i = 0; i < sizeof tests / sizeof *tests; i++) {
    if (in_child(tests[i])) printf("test %zu failed\n", i), failures++;
  }
  return failures != 0;
}

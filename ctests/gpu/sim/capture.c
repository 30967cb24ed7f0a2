/* Stream capture and graphs. */
#include <pthread.h>
#include <stdatomic.h>

#include "rules.h"

#define BEGIN(stream, mode) API(StreamBeginCapture)(stream, (int)(mode))
#define RECORD API(EventRecord)
#define WAIT(stream, event) API(StreamWaitEvent)(stream, event, 0)

static int end(Stream stream) {
  Graph graph = (Graph)1;
  int status = API(StreamEndCapture)(stream, &graph);
  return status ? (graph ? -1 : status) : (int)API(GraphDestroy)(graph);
}

static int status_of(Stream stream) {
  PICK(CUstreamCaptureStatus, hipStreamCaptureStatus) status;
  OK(API(StreamIsCapturing)(stream, &status));
  return status;
}

static void set_mode(SimCaptureMode wanted) {
  PICK(CUstreamCaptureMode, hipStreamCaptureMode) mode = (int)wanted;
  OK(API(ThreadExchangeStreamCaptureMode)(&mode));
}

TEST(captured_work_runs_only_at_each_launch) {
  char *pinned, pageable = 0;
  Stream stream = start();
  Address address = new_memory(1);
  OK(PIN(&pinned, 1, 1));
  IS(BEGIN(NULL, SIM_RELAXED), 900);
  IS(end(stream), 401);
  OK(BEGIN(stream, SIM_RELAXED));
  IS(BEGIN(stream, SIM_RELAXED), 401);
  IS(status_of(stream), 1);
  OK(UPLOAD(address, pinned, 1, stream));
  CAUGHT(UPLOAD(address, &pageable, 1, stream), 1, "pageable");
  Executable graph = end_and_instantiate(stream);
  IS(sim->counters().pending_work, 0);
  for (*pinned = 1; *pinned < 3; ++*pinned) {
    OK(API(GraphLaunch)(graph, stream));
    OK(SYNC(stream));
    IS(byte_at(address), *pinned);
  }
  OK(FREE(address));
  CAUGHT(API(GraphLaunch)(graph, stream), 0, "freed");
  use_device(1);
  CAUGHT(API(GraphLaunch)(graph, new_stream()), 400, "wrong device");
}

TEST(an_invalidated_capture_refuses_work_and_must_be_ended) {
  Stream stream = start();
  Address address = new_memory(1);
  OK(BEGIN(stream, SIM_RELAXED));
  CAUGHT(SYNC(stream), 900, "invalidated");
  IS(status_of(stream), 2);
  IS(FILL(address, 0, 1, stream), 901);
  IS(end(stream), 901);
  IS(status_of(stream), PICK(0, 2));
  IS(SYNC(stream), PICK(0, 900));
  OK(BEGIN(stream, SIM_RELAXED));
  OK(end(stream));
  OK(SYNC(stream));
}

#define HARMS(stream, mode, code, want)   \
  do {                                    \
    OK(BEGIN(stream, mode));              \
    CAUGHT(code, want, "is invalidated"); \
    IS(end(stream), 901);                 \
  } while (0)

/* HIP gives no failure for these, and goes on capturing. */
#define RISKS(stream, mode, code, want)                 \
  do {                                                  \
    OK(BEGIN(stream, mode));                            \
    CAUGHT(code, UNLESS_HIP(want), "is invalidated"); \
    IS(end(stream), UNLESS_HIP(901));                 \
  } while (0)

TEST(some_calls_are_illegal_in_every_mode) {
  Stream stream = start(), other = new_stream(), blocking = sim->stream_create(0, true);
  Event inside = new_event(0), outside = new_event(0);
  Address address = new_memory(1);
  OK(RECORD(outside, other));
  OK(BEGIN(stream, SIM_RELAXED));
  Executable graph = end_and_instantiate(stream);
  set_mode(SIM_RELAXED);
  HARMS(stream, SIM_RELAXED, API(StreamQuery)(stream), 900);
  HARMS(stream, SIM_RELAXED, SYNC_DEVICE(), 900);
  if (!HIP) HARMS(stream, SIM_RELAXED, API(StreamDestroy)(stream), 900);
  RISKS(stream, SIM_RELAXED, API(GraphLaunch)(graph, stream), 900);
  HARMS(stream, SIM_RELAXED, (RECORD(inside, stream), API(EventQuery)(inside)), 907);
  HARMS(stream, SIM_RELAXED, (RECORD(inside, stream), WAIT(NULL, inside)), 906);
  OK(BEGIN(stream, SIM_RELAXED) || RECORD(inside, stream) || WAIT(other, inside));
  CAUGHT(end(other), 903, "is invalidated");
  IS(end(stream), UNLESS_HIP(901));
  RISKS(stream, SIM_RELAXED, WAIT(stream, outside), 905);
  RISKS(blocking, SIM_RELAXED, FILL(address, 0, 1, NULL), 906);
  CAUGHT(API(EventSynchronize)(inside), UNLESS_HIP(907), "has ended");
  OK(BEGIN(other, SIM_RELAXED));
  OK(BEGIN(stream, SIM_RELAXED) || RECORD(inside, other));
  CAUGHT(WAIT(stream, inside), UNLESS_HIP(902), "is invalidated");
  IS(end(stream), HIP ? 904 : 901);
  IS(end(other), UNLESS_HIP(901));
}

TEST(asking_the_legacy_stream_does_no_harm) {
  use_device(0);
  Stream blocking = sim->stream_create(0, true);
  PICK(CUstreamCaptureStatus, hipStreamCaptureStatus) status;
  OK(BEGIN(blocking, SIM_GLOBAL));
  IS(API(StreamIsCapturing)(NULL, &status), 906);
  OK(end(blocking));
}

TEST(hip_lets_no_null_stream_copy_or_device_wait_near_any_capture) {
  use_device(1);
  Address address = new_memory(1);
  sim->foreign_capture_begin(0);
  CAUGHT(FILL(address, 0, 1, NULL), 0, PICK(NULL, "is invalidated"));
  IS(sim->foreign_capture_end(), 0);
  sim->foreign_capture_begin(0);
  CAUGHT(SYNC_DEVICE(), PICK(0, 900), PICK(NULL, "is invalidated"));
  IS(sim->foreign_capture_end(), PICK(0, 901));
}

TEST(unsafe_calls_need_the_relaxed_mode) {
  Stream stream = start(), other = new_stream();
  Event event = new_event(0);
  Address address = new_memory(1), more;
  Module module;
  size_t size;
  void *pinned, *image = sim->image("none", false, &size);
  OK(API(ModuleLoadData)(&module, image));
  HARMS(stream, SIM_THREAD_LOCAL, ALLOCATE(&more, 1), 900);
  HARMS(stream, SIM_GLOBAL, PIN(&pinned, 1, 1), 900);
  HARMS(stream, SIM_GLOBAL, FREE(address), 900);
  HARMS(stream, SIM_GLOBAL, SYNC(other), 900);
  if (HIP == 6) {
    RISKS(stream, SIM_GLOBAL, API(EventQuery)(event), 900);
    RISKS(stream, SIM_GLOBAL, API(ModuleUnload)(module), 900);
  } else {
    HARMS(stream, SIM_GLOBAL, API(EventQuery)(event), 900);
    HARMS(stream, SIM_GLOBAL, API(ModuleUnload)(module), 900);
  }
  RISKS(stream, SIM_GLOBAL, API(ModuleLoadData)(&module, image), 900);
  OK(BEGIN(stream, SIM_RELAXED));
  OK(ALLOCATE(&more, 1));
  OK(end(stream));
  set_mode(SIM_RELAXED);
  OK(BEGIN(stream, SIM_GLOBAL));
  OK(FREE(address));
  OK(end(stream));
}

TEST(a_global_capture_on_another_thread_restricts_this_one) {
  Address address;
  use_device(0);
  sim->foreign_capture_begin(1);
  CAUGHT(ALLOCATE(&address, 1), 900, "is invalidated");
  IS(sim->foreign_capture_end(), 901);
  sim->foreign_capture_begin(1);
  set_mode(SIM_THREAD_LOCAL);
  OK(ALLOCATE(&address, 1));
  OK(sim->foreign_capture_end());
  IS(sim->counters().streams, 0);
}

static int status_elsewhere;
static void *end_elsewhere(void *stream) {
  use_device(0);
  status_elsewhere = end(stream);
  return NULL;
}

TEST(only_a_relaxed_capture_may_end_on_another_thread) {
  Stream stream = start();
  OK(BEGIN(stream, SIM_RELAXED));
  on_thread(end_elsewhere, stream);
  OK(status_elsewhere);
  OK(BEGIN(stream, SIM_GLOBAL));
  on_thread(end_elsewhere, stream);
  CAUGHT(status_elsewhere, 908, "wrong thread");
}

TEST(a_fork_must_be_joined) {
  Stream stream = start(), side = new_stream();
  Event event = new_event(2);
  Address address = new_memory(1);
  for (int join = 1; join >= 0; join--) {
    OK(BEGIN(stream, SIM_RELAXED));
    OK(RECORD(event, stream));
    OK(WAIT(side, event));
    IS(status_of(side), 1);
    OK(FILL(address, 1, 1, side));
    if (join) OK(RECORD(event, side) || WAIT(stream, event));
    IS(end(stream), join ? 0 : 904);
    IS(status_of(side), HIP && !join);
  }
  CAUGHT(FILL(address, 1, 1, side), 0, HIP ? "work is lost" : NULL);
  IS(status_of(stream), PICK(0, 1));
  CAUGHT(end(stream), 401, PICK(NULL, "second end"));
  OK(API(StreamDestroy)(stream));
  IS(status_of(side), 0);
}

TEST(branches_that_are_not_ordered_run_in_reverse) {
  Stream stream = start(), side = new_stream();
  Event event = new_event(2);
  Address a = new_memory(1), b = new_memory(1);
  OK(BEGIN(stream, SIM_RELAXED) || FILL(a, 1, 1, stream));
  OK(RECORD(event, stream) || WAIT(side, event));
  OK(FILL(a, 2, 1, stream) || MOVE(b, a, 1, side));
  OK(RECORD(event, side) || WAIT(stream, event));
  OK(API(GraphLaunch)(end_and_instantiate(stream), stream) || SYNC(stream));
  TRUE(byte_at(a) == 2 && byte_at(b) == 1);
}

TEST(launches_of_one_graph_run_in_order) {
  Stream stream = start(), other = new_stream();
  Address address = new_memory(1);
  OK(BEGIN(stream, SIM_RELAXED));
  OK(FILL(address, 1, 1, stream));
  Executable graph = end_and_instantiate(stream);
  OK(API(GraphLaunch)(graph, stream));
  OK(API(GraphLaunch)(graph, other));
  OK(SYNC(other));
  IS(sim->counters().pending_work, 0);
  OK(API(GraphExecDestroy)(graph));
  CAUGHT(API(GraphLaunch)(graph, stream), 1, "stale");
}

static atomic_int clash;
static void *launch_until_clash(void *graph) {
  sim->set_current(0, true);
  Stream stream = sim->stream_create(0, false);
  while (!clash) {
    int status = API(GraphLaunch)(graph, stream);
    if (status) clash = status;
    sim->stream_synchronize(stream);
  }
  return NULL;
}

TEST(an_executable_graph_needs_a_lock) {
  pthread_t other;
  Stream stream = start();
  OK(BEGIN(stream, SIM_RELAXED));
  Executable graph = end_and_instantiate(stream);
  OK(pthread_create(&other, NULL, launch_until_clash, graph));
  launch_until_clash(graph);
  pthread_join(other, NULL);
  CAUGHT(clash, 401, "two threads");
}

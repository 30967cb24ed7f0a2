/* The probe's rules. Each prints the statuses that a few calls give. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe.h"

#define FREE EITHER(MemFree, Free)
#define SYNC API(StreamSynchronize)

static char pageable[64];

static int work(Stream on) { return API(MemsetD8Async)(memory, 1, 1, on); }
static int wait_on(Stream on) { return API(StreamWaitEvent)(on, event, 0); }
static int elapsed(Event from, Event to) { return API(EventElapsedTime)(&(float){0}, from, to); }

/* Records the event after some work, even if that is refused. */
static int record(Stream on) {
  int status = work(on);
  return status | API(EventRecord)(event, on);
}

static void record_and_wait(Stream on) {
  MUST(record(on));
  MUST(SYNC(on));
}

static int destroy_other(void) {
  Stream destroyed = other;
  other = NULL;
  return API(StreamDestroy)(destroyed);
}

static int status_of(Stream on) {
  Status status = -1;
  API(StreamIsCapturing)(on, &status);
  return status;
}

static int copy(Address to, Address from, size_t bytes, Stream on) {
  return PICK(API(MemcpyAsync)(to, from, bytes, on),
              API(MemcpyAsync)(to, from, bytes, hipMemcpyDefault, on));
}

static int copy_blocking(void) {
  return PICK(API(Memcpy)(memory, (Address)pinned, 8),
              API(Memcpy)(memory, pinned, 8, hipMemcpyDefault));
}

static int copy_2d(size_t pitch) {
#if HIP
  return API(Memcpy2DAsync)(memory + 2048, pitch, memory, pitch, 4, 3, hipMemcpyDefault, stream);
#else
  CUDA_MEMCPY2D copy = {
      .srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = memory,        .srcPitch = pitch,
      .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = memory + 2048, .dstPitch = pitch,
      .WidthInBytes = 4, .Height = 3};
  return API(Memcpy2DAsync)(&copy, stream);
#endif
}

static int first_byte(Address address) {
  MUST(copy(memory + 1, address, 1, other));
  MUST(copy((Address)pinned, memory + 1, 1, other));
  MUST(SYNC(other));
  return *(char *)pinned;
}

static Executable end_and_instantiate(void) {
  Graph graph;
  Executable executable;
  MUST(API(StreamEndCapture)(stream, &graph));
  MUST(API(GraphInstantiateWithFlags)(&executable, graph, 0));
  MUST(API(GraphDestroy)(graph));
  return executable;
}

static void launch_and_wait(Executable graph) {
  MUST(API(GraphLaunch)(graph, stream));
  MUST(SYNC(stream));
}

/* Captures. */

static void begin_with_work(Stream on, int mode) {
  MUST(begin(on, mode));
  MUST(work(on));
}

/* Begins a capture on `origin`, with some work, and has `fork` join it. */
static void begin_with_fork(Stream origin, Stream fork) {
  MUST(begin(origin, RELAXED));
  MUST(record(origin));
  MUST(wait_on(fork));
}

/* Shows the capture's status, those of more work and of the end, the stream's status after that,
 * and that of a wait. */
static void show_end(Stream on) {
  SHOW(status_of(on));
  SHOW(work(on));
  SHOW(API(StreamEndCapture)(on, &(Graph){0}));
  SHOW(status_of(on));
  SHOW(SYNC(on));
}

/* A call in the middle of a capture on `on`, and what becomes of that capture. */
#define DURING(name, on, mode, call) \
  RULE(name) {                       \
    MUST(begin(on, mode));           \
    SHOW(call);                      \
    show_end(on);                    \
  }

/* The same in a relaxed capture, with a step before the call whose status is not shown. */
#define AFTER(name, step, call)   \
  RULE(name) {                    \
    MUST(begin(stream, RELAXED)); \
    step;                         \
    SHOW(call);                   \
    show_end(stream);             \
  }

/* A call that may be unsafe in a global capture, and must not be once the thread is relaxed. */
#define UNSAFE(name, call)                    \
  DURING(unsafe_##name, stream, GLOBAL, call) \
  RULE(relaxed_##name) {                      \
    MUST(begin(stream, GLOBAL));              \
    set_mode(RELAXED);                        \
    SHOW(call);                               \
    show_end(stream);                         \
  }

/* A call about an event that was done before its stream's capture began. */
#define OLDER_EVENT(name, call)   \
  RULE(name##_older_event) {      \
    record_and_wait(stream);      \
    MUST(begin(stream, RELAXED)); \
    SHOW(call);                   \
    show_end(stream);             \
  }

RULE(begin_on_legacy) { SHOW(begin(NULL, RELAXED)); }
RULE(end_without_begin) { SHOW(API(StreamEndCapture)(stream, &(Graph){0})); }
DURING(begin_twice, stream, RELAXED, begin(stream, RELAXED))
DURING(sync_own_stream, stream, RELAXED, SYNC(stream))
DURING(query_own_stream, stream, RELAXED, API(StreamQuery)(stream))
DURING(sync_device, stream, RELAXED, EITHER(CtxSynchronize, DeviceSynchronize)())
AFTER(query_captured_event, record(stream), API(EventQuery)(event))
AFTER(sync_captured_event, record(stream), API(EventSynchronize)(event))
AFTER(wait_for_outside_work, record(other), wait_on(stream))

RULE(wait_for_another_capture) {
  spoil();
  MUST(begin(stream, RELAXED));
  begin(other, RELAXED);
  record(other);
  SHOW(wait_on(stream));
  show_end(stream);
}

RULE(fork_and_join) {
  begin_with_fork(stream, other);
  SHOW(status_of(other));
  event = new_event(NO_TIMING);
  record(other);
  SHOW(wait_on(stream));
  show_end(stream);
}

RULE(leave_a_fork_unjoined) {
  spoil();
  begin_with_fork(stream, other);
  SHOW(work(other));
  show_end(stream);
}

DURING(legacy_beside_blocking, blocking, RELAXED, work(NULL))
DURING(legacy_beside_non_blocking, stream, RELAXED, work(NULL))
DURING(blocking_copy_beside_blocking, blocking, RELAXED, copy_blocking())
DURING(blocking_copy_beside_non_blocking, stream, RELAXED, copy_blocking())
DURING(legacy_status_beside_blocking, blocking, RELAXED, API(StreamIsCapturing)(NULL, &(Status){0}))
DURING(allocate_in_relaxed_capture, stream, RELAXED, allocate(&spare, 8))

OLDER_EVENT(query, API(EventQuery)(event))
OLDER_EVENT(sync, API(EventSynchronize)(event))
OLDER_EVENT(time, elapsed(event, event))
OLDER_EVENT(wait_elsewhere_for, wait_on(other))
OLDER_EVENT(wait_inside_for, wait_on(stream))

UNSAFE(allocate, allocate(&spare, 8))
UNSAFE(free, FREE(spare))
UNSAFE(pin, EITHER(MemHostAlloc, HostMalloc)(&(void *){0}, 8, 0))
UNSAFE(unpin, EITHER(MemFreeHost, HostFree)(pinned))
UNSAFE(query_event, API(EventQuery)(event))
UNSAFE(sync_event, API(EventSynchronize)(event))
UNSAFE(sync_other_stream, SYNC(other))
UNSAFE(query_other_stream, API(StreamQuery)(other))
UNSAFE(load_module, API(ModuleLoadData)(&(Module){0}, image))
UNSAFE(unload_module, API(ModuleUnload)(module))
UNSAFE(destroy_stream, destroy_other())
UNSAFE(destroy_event, API(EventDestroy)(event))

RULE(event_of_an_ended_capture) {
  MUST(begin(stream, RELAXED));
  MUST(record(stream));
  show_end(stream);
  SHOW(API(EventQuery)(event));
  SHOW(wait_on(other));
}

RULE(launch_after_destroying_the_graph) {
  begin_with_work(stream, RELAXED);
  SHOW(API(GraphLaunch)(end_and_instantiate(), other));
  SHOW(SYNC(other));
}

RULE(upload_a_graph) {
  begin_with_work(stream, RELAXED);
  Executable graph = end_and_instantiate();
  SHOW(API(GraphUpload)(graph, stream));
  SHOW(API(GraphLaunch)(graph, other));
}

RULE(launch_an_empty_graph) {
  MUST(begin(stream, RELAXED));
  SHOW(API(GraphLaunch)(end_and_instantiate(), stream));
}

RULE(launch_a_graph_in_a_capture) {
  begin_with_work(stream, RELAXED);
  Executable graph = end_and_instantiate();
  MUST(begin(stream, RELAXED));
  SHOW(API(GraphLaunch)(graph, stream));
  show_end(stream);
}

RULE(fork_before_any_work) {
  MUST(begin(stream, RELAXED));
  MUST(API(EventRecord)(event, stream));
  SHOW(wait_on(other));
  SHOW(record(other));
  SHOW(wait_on(stream));
  show_end(stream);
  SHOW(status_of(other));
}

RULE(join_before_more_work_on_the_fork) {
  spoil();
  begin_with_fork(stream, other);
  MUST(record(other));
  MUST(wait_on(stream));
  MUST(work(other));
  show_end(stream);
  SHOW(status_of(other));
}

RULE(leave_an_idle_fork_unjoined) {
  spoil();
  begin_with_fork(stream, other);
  show_end(stream);
  SHOW(status_of(other));
}

RULE(end_on_a_fork) {
  spoil();
  begin_with_fork(stream, other);
  SHOW(API(StreamEndCapture)(other, &(Graph){0}));
  show_end(stream);
}

RULE(invalidate_a_forked_capture) {
  spoil();
  begin_with_fork(stream, other);
  MUST(work(other));
  SHOW(SYNC(stream));
  SHOW(status_of(other));
  show_end(stream);
  SHOW(status_of(other));
  int status = begin(stream, RELAXED);
  if (!status) status = API(StreamEndCapture)(stream, &(Graph){0});
  SHOW(status != 0);
  SHOW(status_of(other));
}

RULE(destroy_a_stream_after_an_unjoined_fork) {
  spoil();
  begin_with_fork(other, stream);
  MUST(work(stream));
  MUST(work(other));
  SHOW(API(StreamEndCapture)(other, &(Graph){0}));
  SHOW(destroy_other());
  SHOW(status_of(stream));
  SHOW(SYNC(stream));
}

RULE(destroy_a_capturing_stream) {
  spoil();
  begin_with_work(other, RELAXED);
  SHOW(destroy_other());
}

static void *end_elsewhere(void *unused) {
  start_driver();
  SHOW(API(StreamEndCapture)(stream, &(Graph){0}));
  return unused;
}

static void end_on_another_thread(int mode) {
  pthread_t thread;
  spoil();
  begin_with_work(stream, mode);
  MUST(pthread_create(&thread, NULL, end_elsewhere, NULL));
  MUST(pthread_join(thread, NULL));
  SHOW(status_of(stream));
}

RULE(end_relaxed_on_another_thread) { end_on_another_thread(RELAXED); }
RULE(end_thread_local_on_another_thread) { end_on_another_thread(THREAD_LOCAL); }

/* Memory. */

RULE(allocation) {
  SHOW((uintptr_t)memory % 256);
  SHOW(allocate(&spare, 0));
  SHOW(FREE(0));
  SHOW(allocate(&spare, (size_t)1 << 50));
}

RULE(copy_of_nothing) { SHOW(copy(memory, (Address)pageable, 0, stream)); }
RULE(misaligned_fill) { SHOW(API(MemsetD32Async)(memory + 2, 0, 1, stream)); }

RULE(pitches) {
  SHOW(copy_2d(3));
  SHOW(copy_2d(7));
  SHOW(copy_2d(512));
}

RULE(pageable_pointer) {
#if HIP
  hipPointerAttribute_t found = {.type = -1};
  SHOW(API(PointerGetAttributes)(&found, pageable));
  SHOW(found.type);
#else
  CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  int type = -1;
  SHOW(API(PointerGetAttributes)(1, &attribute, &(void *){&type}, (Address)pageable));
  SHOW(type);
#endif
}

/* Streams, events and modules. */

RULE(priorities) {
  int least, greatest, priority;
  MUST(EITHER(CtxGetStreamPriorityRange, DeviceGetStreamPriorityRange)(&least, &greatest));
  SHOW(least);
  MUST(destroy_other());
  SHOW(API(StreamCreateWithPriority)(&other, NON_BLOCKING, -100));
  SHOW(API(StreamGetPriority)(other, &priority));
  SHOW(priority == greatest);
}

RULE(pci_id) {
  char id[32] = "";
  SHOW(API(DeviceGetPCIBusId)(id, sizeof id, 0));
  SHOW(sscanf(id, "%*4x:%*2x:%*2x.%x", &(unsigned){0}));
}

RULE(event_never_recorded) {
  SHOW(API(EventQuery)(event));
  SHOW(wait_on(stream));
  SHOW(elapsed(event, event));
}

RULE(event_without_timing) {
  event = new_event(NO_TIMING);
  record_and_wait(stream);
  SHOW(elapsed(event, event));
}

RULE(event_of_a_destroyed_stream) {
  record_and_wait(other);
  MUST(destroy_other());
  SHOW(elapsed(event, event));
  SHOW(wait_on(stream));
  SHOW(API(EventDestroy)(event));
}

RULE(no_image) { SHOW(API(ModuleLoadData)(&module, "no image at all")); }
RULE(unknown_kernel) { SHOW(API(ModuleGetFunction)((void *)&(void *){0}, module, "absent")); }

RULE(launch_shapes) {
  PICK(CUfunction, hipFunction_t) kernel;
  MUST(API(ModuleGetFunction)(&kernel, module, "nothing"));
#define LAUNCH(grid, block, shared) \
  EITHER(LaunchKernel, ModuleLaunchKernel)(kernel, grid, 1, 1, block, 1, 1, shared, stream, 0, 0)
  SHOW(LAUNCH(1, 1, 0));
  SHOW(LAUNCH(0, 1, 0));
  SHOW(LAUNCH(1, 0, 0));
  SHOW(LAUNCH(1, 2048, 0));
  SHOW(LAUNCH(1, 1, 1 << 20));
}

#if HIP

static Address on_second_device(void) {
  Address address;
  MUST(API(SetDevice)(1));
  MUST(allocate(&address, 8));
  MUST(API(SetDevice)(0));
  return address;
}

/* Shows the target's first byte after the capture, and after a launch that follows a new value. */
static void show_captured_copy(int (*copy_to)(Address target)) {
  Address target = on_second_device();
  MUST(API(MemsetD8Async)(memory, 0, 1, stream));
  MUST(copy_to(target));
  MUST(work(stream));
  MUST(SYNC(stream));
  MUST(begin(stream, RELAXED));
  SHOW(copy_to(target));
  Executable graph = end_and_instantiate();
  MUST(SYNC(stream));
  SHOW(first_byte(target));
  MUST(API(MemsetD8Async)(memory, 7, 1, stream));
  launch_and_wait(graph);
  SHOW(first_byte(target));
}

static int peer_copy(Address to) { return API(MemcpyPeerAsync)(to, 1, memory, 0, 1, stream); }
static int plain_copy(Address to) { return copy(to, memory, 1, stream); }
RULE(captured_peer_copy) { show_captured_copy(peer_copy); }
RULE(captured_copy_between_devices) { show_captured_copy(plain_copy); }

/* Has `waiter` follow `leader`, which is in the same capture, with no event. */
static int follow(Stream waiter, Stream leader) {
  const hipGraphNode_t *nodes;
  size_t count;
  MUST(API(StreamGetCaptureInfo_v2)(leader, &(Status){0}, NULL, NULL, &nodes, &count));
  SHOW(count);
  return API(StreamUpdateCaptureDependencies)(waiter, (hipGraphNode_t *)nodes, count,
                                              hipStreamAddCaptureDependencies);
}

RULE(join_by_dependencies) {
  begin_with_fork(stream, other);
  MUST(API(MemsetD8Async)(spare, 9, 1, other));
  SHOW(follow(stream, other));
  MUST(copy(memory, spare, 1, stream));
  launch_and_wait(end_and_instantiate());
  SHOW(status_of(other));
  SHOW(first_byte(memory));
}

RULE(fork_after_an_empty_node) {
  Graph graph;
  hipGraphNode_t root;
  MUST(begin(stream, RELAXED));
  MUST(API(StreamGetCaptureInfo_v2)(stream, &(Status){0}, NULL, &graph, NULL, NULL));
  SHOW(API(GraphAddEmptyNode)(&root, graph, NULL, 0));
  SHOW(API(StreamUpdateCaptureDependencies)(stream, &root, 1, hipStreamSetCaptureDependencies));
  MUST(API(EventRecord)(event, stream));
  MUST(wait_on(other));
  SHOW(follow(stream, other));
  show_end(stream);
}

RULE(dependencies_outside_a_capture) {
  SHOW(API(StreamUpdateCaptureDependencies)(stream, NULL, 0, hipStreamAddCaptureDependencies));
}

RULE(peer_access) {
  SHOW(API(DeviceEnablePeerAccess)(0, 0));
  SHOW(API(DeviceDisablePeerAccess)(1));
  SHOW(API(DeviceEnablePeerAccess)(1, 0));
  SHOW(API(DeviceEnablePeerAccess)(1, 0));
  SHOW(API(DeviceDisablePeerAccess)(1));
}

RULE(last_error) {
  SHOW(allocate(&spare, (size_t)1 << 50));
  SHOW(API(PeekAtLastError)());
  SHOW(work(stream));
  SHOW(API(GetLastError)());
}

#else

RULE(captured_copy) {
  MUST(work(stream));
  MUST(SYNC(stream));
  MUST(begin(stream, RELAXED));
  MUST(copy(spare, memory, 1, stream));
  launch_and_wait(end_and_instantiate());
  SHOW(first_byte(spare));
}

RULE(allocate_with_no_context) {
  spoil();
  MUST(API(CtxPopCurrent)(&(CUcontext){0}));
  SHOW(allocate(&memory, 8));
}

RULE(allocate_after_fork) {
  int status;
  pid_t child = fork();
  if (!child) {
    SHOW(allocate(&memory, 8));
    _exit(0);
  }
  MUST(waitpid(child, &status, 0) != child);
  SHOW(status);
}

RULE(bad_ptx) {
  SHOW(API(ModuleLoadData)(&module, ".version 7.0\n.target sm_80\n.entry cut() {"));
  SHOW(API(ModuleLoadData)(&module, ".version 99.0\n.target sm_80\n"));
}

#endif

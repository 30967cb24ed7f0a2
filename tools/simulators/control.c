/* The controls of sim.h: each takes the lock, then acts on the core. */
#include "core.h"

static void unlock_at_exit(const int *unused) {
  (void)unused;
  thread.device_override = NO_DEVICE;
  unlock();
}

/* Holds the lock until the end of the function. */
#define LOCKED \
  lock();      \
  __attribute__((cleanup(unlock_at_exit))) int locked = 0

/* Finds a stream, and has its device count as current until the lock is dropped. */
static Stream *use_device_of(void *handle) {
  Stream *stream;
  if (stream_find(handle, &stream)) return NULL;
  thread.device_override = stream->device;
  return stream;
}

static void set(const char *option, int64_t value) {
  LOCKED;
  option_set(option, value);
}

static void fail(const char *function, int64_t nth, int status) {
  LOCKED;
  fault_arm(function, nth, status);
}

static const char *failed(void) {
  LOCKED;
  return fault_disarm();
}

static int64_t calls(const char *function) {
  LOCKED;
  return call_count(function);
}

static SimCounters counters(void) {
  LOCKED;
  SimCounters now = totals;
  EACH(Block, block, blocks) {
    if (block->kind == SIM_PINNED_MEMORY) {
      now.pinned_blocks++;
    } else {
      now.allocations++;
      now.allocated_bytes += block->bytes;
    }
  }
  EACH(Stream, stream, streams) {
    if (!stream->hidden && !stream->destroyed && !stream_left_capturing(stream)) now.streams++;
  }
  now.events = events.count;
  now.graphs = graphs.count + executables.count;
  now.modules = modules.count;
  now.captures = captures.count;
  now.stack_depth = vendor.hip ? 0 : thread.depth;
  now.capture_mode = thread.capture_mode;
  now.violations = violation_count(false);
  return now;
}

static int64_t take_violations(void) {
  LOCKED;
  return violation_count(true);
}

static void define_kernel(const char *name, const char *signature, SimKernel body) {
  LOCKED;
  kernel_define(name, signature, body);
}

static int launch(const char *name, void *stream, void **args) {
  LOCKED;
  return kernel_launch_by_name(name, stream, args);
}

static const void *current_context(void) { return context_current(); }

static void set_current(int device, bool primary) {
  LOCKED;
  context_set_by_host(device, primary);
}

static int peek_last_error(void) { return thread.last_error; }

static void *allocate(int device, size_t bytes, SimMemory kind) {
  LOCKED;
  uintptr_t address = 0;
  if (bytes) memory_block(&address, bytes, kind, device);
  return (void *)address;
}

static void release(void *address) {
  LOCKED;
  Block *block = block_at((uintptr_t)address);
  if (!block) {
    violation(0, "%p is freed twice, or is no allocation", address);
    return;
  }
  if (block->pending) violation(0, "%p is freed with work pending", address);
  memory_retire(block);
}

static void *peek(const void *address, size_t bytes) {
  LOCKED;
  Span span = {(uintptr_t)address, bytes};
  const Block *block = block_at(span.address);
  return block && bytes <= block->bytes - (span.address - block->address) ? span_host(span) : NULL;
}

static void *host_stream_create(int device, bool blocking) {
  LOCKED;
  void *stream;
  thread.device_override = device;
  stream_create(&stream, !blocking);
  return stream;
}

static void *green_stream_create(int device) {
  LOCKED;
  void *stream;
  stream_create_in(&green_contexts[device], &stream, NON_BLOCKING, 0);
  return stream;
}

static int host_stream_priority(void *stream) {
  LOCKED;
  int priority = 0;
  stream_priority(stream, &priority);
  return priority;
}

static int host_stream_synchronize(void *stream) {
  LOCKED;
  return use_device_of(stream) ? stream_synchronize(stream) : E_INVALID_HANDLE;
}

static int host_stream_destroy(void *stream) {
  LOCKED;
  return use_device_of(stream) ? stream_destroy(stream) : E_INVALID_HANDLE;
}

static void drain(void) {
  LOCKED;
  for (int device = 0; device < SIM_DEVICES; device++) device_drain(device);
}

static int host_capture_begin(void *stream, SimCaptureMode mode) {
  LOCKED;
  return use_device_of(stream) ? capture_begin(stream, mode) : E_INVALID_HANDLE;
}

static int host_capture_end(void *handle, int launches) {
  LOCKED;
  void *graph, *executable;
  Stream *stream = use_device_of(handle);
  if (!stream) return E_INVALID_HANDLE;
  TRY(capture_end(handle, &graph));
  int status = graph_instantiate(&executable, graph, 0);
  for (int i = 0; i < launches && !status; i++) status = graph_launch(executable, handle);
  if (launches) run_until(stream_end(stream));
  executable_destroy(executable);
  graph_destroy(graph);
  return status;
}

static void capture_invalidate(void *handle) {
  LOCKED;
  Stream *stream = use_device_of(handle);
  if (stream && stream->capture) stream->capture->invalidated = true;
}

static Stream *foreign_stream;

static void foreign_capture_begin(int device) {
  LOCKED;
  void *handle = host_stream_create(device, false);
  foreign_stream = use_device_of(handle);
  foreign_stream->hidden = true;
  capture_begin(handle, SIM_GLOBAL);
  foreign_stream->capture->thread = UINT64_MAX;
}

static int foreign_capture_end(void) {
  LOCKED;
  void *handle = foreign_stream->handle;
  use_device_of(handle);
  foreign_stream->capture->thread = thread.id;
  foreign_stream->hidden = false;
  int status = capture_end(handle, NULL);
  stream_destroy(handle);
  foreign_stream = NULL;
  return status;
}

EXPORT Sim tenon_sim = {
    .devices = devices,
    .set = set,
    .fail = fail,
    .failed = failed,
    .calls = calls,
    .counters = counters,
    .take_violations = take_violations,
    .last_violation = violation_text,
    .define_kernel = define_kernel,
    .image = image_make,
    .launch = launch,
    .current_device = current_device,
    .current_context = current_context,
    .set_current = set_current,
    .peek_last_error = peek_last_error,
    .allocate = allocate,
    .release = release,
    .peek = peek,
    .stream_create = host_stream_create,
    .green_stream_create = green_stream_create,
    .stream_priority = host_stream_priority,
    .stream_synchronize = host_stream_synchronize,
    .stream_destroy = host_stream_destroy,
    .drain = drain,
    .capture_begin = host_capture_begin,
    .capture_end = host_capture_end,
    .capture_invalidate = capture_invalidate,
    .foreign_capture_begin = foreign_capture_begin,
    .foreign_capture_end = foreign_capture_end,
};

__attribute__((constructor)) static void name_device_type(void) {
  tenon_sim.device_type = vendor.device_type;
}

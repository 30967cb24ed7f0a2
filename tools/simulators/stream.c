/* Streams: queues whose work runs as late as the rules allow. */
#include <stdlib.h>

#include "core.h"

Table streams;

static Stream *stream_new(int device, bool blocking) {
  Stream *stream = zeroed(sizeof *stream);
  stream->handle = handle_new(&streams, stream);
  stream->context = &primary_contexts[device];
  stream->device = device;
  stream->blocking = blocking;
  return stream;
}

static Stream *implicit_stream(int device, bool legacy) {
  static void *legacy_streams[SIM_DEVICES];
  void **handle = legacy ? &legacy_streams[device] : &thread.streams[device];
  if (!*handle) {
    Stream *stream = stream_new(device, true);
    stream->legacy = legacy;
    stream->hidden = true;
    *handle = stream->handle;
  }
  return handle_find(&streams, *handle);
}

int stream_find(void *handle, Stream **out) {
  uintptr_t number = (uintptr_t)handle;
  if (number > PER_THREAD_STREAM) {
    *out = handle_find(&streams, handle);
    if (*out && !(*out)->destroyed) return 0;
    return violation(E_INVALID_HANDLE, "%p is a stale handle, or no stream", handle);
  }
  if (number == LEGACY_STREAM && vendor.hip) {
    return violation(E_INVALID_HANDLE, "HIP is given stream handle 1");
  }
  if (current_device() < 0) return violation(E_INVALID_CONTEXT, "no context is current");
  *out = implicit_stream(current_device(), number != PER_THREAD_STREAM);
  return 0;
}

int stream_use(void *handle, Stream **out) {
  TRY(stream_find(handle, out));
  return require_current((*out)->device, "a stream");
}

int stream_create_in(const Context *context, void **out, unsigned flags, int priority) {
  if (!out || (flags & ~NON_BLOCKING)) return E_INVALID_VALUE;
  Stream *stream = stream_new(context->device, !flags);
  stream->context = context;
  if (priority > vendor.least_priority) priority = vendor.least_priority;
  if (priority < vendor.greatest_priority) priority = vendor.greatest_priority;
  stream->priority = priority;
  *out = stream->handle;
  return 0;
}

int stream_create(void **out, unsigned flags) {
  return stream_create_in(context_for_new(), out, flags, 0);
}

int stream_priority_range(int *least, int *greatest) {
  store(least, vendor.least_priority); /* either may be NULL */
  store(greatest, vendor.greatest_priority);
  return 0;
}

int stream_priority(void *handle, int *out) {
  Stream *stream;
  TRY(stream_find(handle, &stream));
  return store(out, stream->priority);
}

int stream_device(void *handle, int *out) {
  Stream *stream;
  TRY(stream_find(handle, &stream));
  return store(out, stream->device);
}

bool stream_left_capturing(const Stream *stream) {
  return stream->ended_unjoined || stream->stranded_by;
}

/* A destroyed stream stays until its work is done. */
static void reap(Stream *stream) {
  if (!stream->destroyed || stream->first) return;
  table_remove(&streams, (uintptr_t)stream->handle);
  free(stream);
}

int stream_destroy(void *handle) {
  Stream *stream;
  TRY(stream_use(handle, &stream));
  if (stream->hidden) return violation(E_INVALID_HANDLE, "a default stream is destroyed");
  if (stream->capture) {
    TRY(capture_break_unless_hip(stream->capture, E_UNSUPPORTED, "destroying its stream"));
  }
  capture_forget(stream);
  if (vendor.hip && stream->first) violation(0, "a stream is destroyed with work in flight");
  stream->destroyed = true;
  reap(stream);
  return 0;
}

Point stream_end(const Stream *stream) { return (Point){stream->handle, stream->queued}; }

bool point_done(Point point) {
  const Stream *stream = handle_find(&streams, point.stream);
  return !stream || stream->done >= point.position;
}

static int work_check(const Work *work) {
  for (int i = 0; i < work->span_count; i++) {
    TRY(span_check(work->spans[i], work->any_device ? NO_DEVICE : work->device));
  }
  return work->module ? module_check(work->module) : 0;
}

static void work_count(const Work *work, int change) {
  for (int i = 0; i < work->span_count; i++) {
    Block *block = block_at(work->spans[i].address);
    if (block) block->pending += change;
  }
  if (work->module) module_count_work(work->module, change);
  if (work->run) totals.pending_work += change;
}

/* A driver call from a stream's work, which is refused, must not disturb the call that runs it. */
static void work_run(Work *work) {
  const char *call = thread.call;
  int forced_status = thread.forced_status;
  thread.in_work = true;
  work->run(work);
  thread.in_work = false;
  thread.call = call;
  thread.forced_status = forced_status;
}

void run_until(Point point) {
  if (point_done(point)) return;
  Stream *stream = handle_find(&streams, point.stream);
  while (stream->done < point.position) {
    Work *work = stream->first;
    run_until(work->after);
    work_count(work, -1);
    if (work->run && !options.sticky && !work_check(work)) work_run(work);
    stream->first = work->next;
    stream->done++;
    free(work);
  }
  reap(stream);
}

static void push(Stream *stream, const Work *work) {
  Work *copy = zeroed(sizeof *copy);
  *copy = *work;
  copy->next = NULL;
  if (stream->first) {
    stream->last->next = copy;
  } else {
    stream->first = copy;
  }
  stream->last = copy;
  stream->queued++;
  work_count(copy, 1);
}

/* The legacy stream and the blocking streams of its device wait for each other. */
static void order_with_legacy(Stream *stream) {
  if (!stream->blocking || vendor.ascend) return;
  EACH(Stream, other, streams) {
    bool ordered = other->blocking && other->legacy != stream->legacy;
    if (ordered && other->device == stream->device && other->first) {
      push(stream, &(Work){.after = stream_end(other)});
    }
  }
}

/* Queues work, or drops it with a violation if what it uses is gone. */
void stream_append(Stream *stream, const Work *work) {
  if (work_check(work)) return;
  order_with_legacy(stream);
  push(stream, work);
}

int stream_submit(Stream *stream, const Work *work) {
  if (stream->ended_invalidated || stream->ended_unjoined) return E_INVALIDATED;
  if (stream->stranded_by) return violation(0, "work is lost on a fork of a failed capture");
  TRY(capture_guard_legacy(stream, false));
  TRY(work_check(work));
  if (stream->capture) return capture_record(stream, work);
  stream_append(stream, work);
  return 0;
}

int stream_synchronize(void *handle) {
  Stream *stream;
  TRY(stream_use(handle, &stream));
  TRY(capture_guard_wait(stream));
  totals.syncs++;
  if (stream->legacy) order_with_legacy(stream);
  run_until(stream_end(stream));
  return (int)options.sticky;
}

int stream_query(void *handle) {
  Stream *stream;
  TRY(stream_use(handle, &stream));
  TRY(capture_guard_wait(stream));
  if (stream->first && stream->polled <= stream->done) {
    stream->polled = stream->queued;
    return E_NOT_READY;
  }
  run_until(stream_end(stream));
  return (int)options.sticky;
}

/* Runs the work of a context, or of its whole device. */
static void drain(const Context *context, bool whole_device) {
  /* Forcing one stream can remove others from the table, so start again after each. */
  for (size_t i = 0; i < streams.count;) {
    const Stream *stream = streams.entries[i++].value;
    bool within = whole_device ? stream->device == context->device : stream->context == context;
    if (!within || !stream->first) continue;
    run_until(stream_end(stream));
    i = 0;
  }
}

void device_drain(int device) { drain(&primary_contexts[device], true); }

int device_synchronize(void) {
  TRY(capture_guard_device(current_device()));
  totals.syncs++;
  totals.device_syncs++;
  const Context *context = context_for_new();
  drain(context, !context->green && !vendor.ascend);
  return (int)options.sticky;
}

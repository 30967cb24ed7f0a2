/* Events: marks in a stream's queue, or in a capture. */
#include <stdlib.h>
#include <time.h>

#include "core.h"

typedef struct {
  const Context *context;
  int device;
  bool timed;
  bool polled;         /* a query has answered "not ready" since its latest record */
  uint64_t generation; /* of its latest record; 0 if there was none */
  Point point;
  void *stream; /* of its latest record, unless that was a default stream */
  double milliseconds;
  void *capture; /* the one that it was last recorded in, which may have ended */
  Clock clock;
} Event;

Table events;

static int event_find(void *handle, Event **out) {
  *out = handle_find(&events, handle);
  return *out ? 0 : violation(E_INVALID_HANDLE, "%p is a stale handle, or no event", handle);
}

int event_create(void **out, unsigned flags) {
  if (!out || (flags & ~(BLOCKING_SYNC | NO_TIMING))) return E_INVALID_VALUE;
  Event *event = zeroed(sizeof *event);
  event->context = context_for_new();
  event->device = current_device();
  event->timed = !(flags & NO_TIMING);
  *out = handle_new(&events, event);
  return 0;
}

int event_destroy(void *handle) {
  Event *event;
  TRY(event_find(handle, &event));
  TRY(require_current(event->device, "an event"));
  if (vendor.hip && !point_done(event->point)) {
    violation(0, "an event is destroyed with work in flight");
  }
  table_remove(&events, (uintptr_t)handle);
  free(event);
  return 0;
}

static void run_mark(Work *work) {
  Event *event = handle_find(&events, work->mark.event);
  if (!event || event->generation != work->mark.generation) return;
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  event->milliseconds = now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

int event_record(void *handle, void *stream_handle) {
  Event *event;
  Stream *stream;
  TRY(event_find(handle, &event));
  TRY(stream_use(stream_handle, &stream));
  TRY(require_current(event->device, "an event"));
  if (event->context != (stream->hidden ? context_for_new() : stream->context)) {
    return violation(E_INVALID_HANDLE, "an event is recorded on a stream of another context");
  }
  if (stream->capture) {
    if (stream->capture->invalidated) return E_INVALIDATED;
    event->clock = stream->clock;
  } else {
    TRY(stream_submit(stream, &(Work){.run = run_mark, .mark = {handle, event->generation + 1}}));
  }
  event->generation++;
  event->polled = false;
  event->stream = stream->hidden ? NULL : stream->handle;
  event->capture = stream->capture ? stream->capture->handle : NULL;
  event->point = stream->capture ? (Point){0} : stream_end(stream);
  return 0;
}

static int refuse_captured(const Event *event) {
  if (!event->capture) return 0;
  Capture *capture = handle_find(&captures, event->capture);
  if (capture) return capture_break(capture, E_CAPTURED_EVENT, "asking after one of its events");
  return violation(vendor.hip ? 0 : E_CAPTURED_EVENT,
                   "the event was last recorded in a capture that has ended");
}

/* HIP keeps a bare pointer to the stream of an event's latest record, and looks there to see
 * whether the event is captured. Gives the capture that HIP then mistakes for the event's. */
static Capture *follow_stream(const Event *event) {
  if (!vendor.hip || !event->stream) return NULL;
  const Stream *stream = handle_find(&streams, event->stream);
  if (stream && !stream->destroyed) return stream->capture;
  violation(0, "HIP reads the destroyed stream on which the event was last recorded");
  return NULL;
}

int event_wait(void *stream_handle, void *handle, unsigned flags) {
  Event *event;
  Stream *stream;
  TRY(event_find(handle, &event));
  TRY(stream_use(stream_handle, &stream));
  if (flags) return E_INVALID_VALUE;
  if (!event->generation) return 0;
  Capture *capture = handle_find(&captures, event->capture);
  if (capture) return capture_join(capture, stream, &event->clock);
  if (follow_stream(event)) return violation(E_ISOLATION, "the event's stream now captures");
  if (stream->capture) {
    return capture_break_unless_hip(stream->capture, E_ISOLATION, "a wait for outside work");
  }
  TRY(refuse_captured(event));
  return stream_submit(stream, &(Work){.after = event->point});
}

static int event_for_host(void *handle, Event **out) {
  TRY(event_find(handle, out));
  TRY(refuse_captured(*out));
  Capture *capture = follow_stream(*out);
  if (capture && !hip_7()) {
    return capture_break(capture, E_CAPTURED_EVENT, "asking after an older event");
  }
  return capture_guard_unsafe_unless_hip_6();
}

int event_synchronize(void *handle) {
  Event *event;
  TRY(event_for_host(handle, &event));
  totals.syncs++;
  run_until(event->point);
  return (int)options.sticky;
}

/* Says "not ready" once, and runs the work when it is asked again. */
static int poll(Event *event) {
  if (!point_done(event->point) && !event->polled) {
    event->polled = true;
    return E_NOT_READY;
  }
  run_until(event->point);
  return 0;
}

int event_query(void *handle) {
  Event *event;
  TRY(event_for_host(handle, &event));
  TRY(poll(event));
  return (int)options.sticky;
}

int event_elapsed(float *milliseconds, void *start_handle, void *end_handle) {
  Event *start, *end;
  TRY(event_find(start_handle, &start));
  TRY(event_find(end_handle, &end));
  TRY(refuse_captured(start));
  TRY(refuse_captured(end));
  if (!milliseconds) return E_INVALID_VALUE;
  if (!start->timed || !end->timed || !start->generation || !end->generation ||
      start->device != end->device) {
    return E_INVALID_HANDLE;
  }
  if (start == end) TRY(poll(end));
  if (!point_done(start->point) || !point_done(end->point)) return E_NOT_READY;
  *milliseconds = (float)(end->milliseconds - start->milliseconds);
  return 0;
}

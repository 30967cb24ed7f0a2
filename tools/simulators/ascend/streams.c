/* ACL's streams, events and captures. */
#include <stdlib.h>

#include "front.h"

enum { STREAM_LIMIT = 1984, TASK_LIMIT = 1792, EVENT_LIMIT = 65536 };

int stream_in_context(aclrtStream handle, Stream **out) {
  if (handle == (void *)LEGACY_STREAM || handle == (void *)PER_THREAD_STREAM) {
    return violation(E_INVALID_HANDLE, "no such stream");
  }
  TRY(stream_find(handle, out));
  if ((*out)->hidden || (*out)->context == context_current()) return 0;
  if ((*out)->device == current_device()) {
    return violation(ACL_ERROR_RT_STREAM_CONTEXT, "a stream is used under another context");
  }
  return violation(ACL_ERROR_RT_STREAM_CONTEXT, "a stream is used under another device's context");
}

int after_queuing(aclrtStream handle, int status) {
  Stream *stream;
  if (status || stream_find(handle, &stream)) return status;
  if (stream->queued - stream->done > TASK_LIMIT) {
    run_until((Point){stream->handle, stream->queued - TASK_LIMIT});
  }
  return 0;
}

/* A model takes a stream for as long as it lives. */
static int check_stream_limit(void) {
  size_t used = executables.count + captures.count;
  EACH(Stream, stream, streams) used += !stream->hidden;
  return used < STREAM_LIMIT ? 0 : ACL_ERROR_RT_NO_STREAM_RESOURCE;
}

static int create_stream(aclrtStream *out) {
  TRY(check_stream_limit());
  return stream_create(out, NON_BLOCKING);
}

static int destroy_stream(aclrtStream handle) {
  Stream *stream;
  TRY(stream_in_context(handle, &stream));
  if (stream->first) violation(0, "a stream is destroyed with work in flight");
  return stream_destroy(handle);
}

static int refuse_capturing(Stream *stream) {
  if (!stream->capture) return 0;
  return capture_break(stream->capture, ACL_ERROR_RT_STREAM_CAPTURED, "a wait for its stream");
}

/* The one call that switches to the stream's context by itself. */
static int synchronize_stream(aclrtStream handle) {
  Stream *stream;
  TRY(stream_find(handle, &stream));
  TRY(refuse_capturing(stream));
  thread.device_override = stream->device;
  int status = stream_synchronize(handle);
  thread.device_override = NO_DEVICE;
  return status;
}

static int query_stream(aclrtStream handle, aclrtStreamStatus *out) {
  Stream *stream;
  /* It is the only way to learn a stream's context, so the wrong one is no violation here. */
  TRY(stream_find(handle, &stream));
  if (!stream->hidden && stream->context != context_current()) return ACL_ERROR_RT_STREAM_CONTEXT;
  TRY(stream_in_context(handle, &stream));
  TRY(refuse_capturing(stream));
  int status = stream_query(handle);
  if (status && status != E_NOT_READY) return status;
  return store((int *)out, status ? ACL_STREAM_STATUS_NOT_READY : ACL_STREAM_STATUS_COMPLETE);
}

/* What the core does not keep of an event. */
typedef struct {
  int device;
  uint32_t flags;
} EventKind;
static Table event_kinds;

static int create_event(aclrtEvent *out, uint32_t flags) {
  uint32_t known = ACL_EVENT_SYNC | ACL_EVENT_CAPTURE_STREAM_PROGRESS | ACL_EVENT_TIME_LINE;
  if (!flags || (flags & ~known)) return E_INVALID_VALUE;
  if (events.count >= EVENT_LIMIT) return ACL_ERROR_RT_NO_EVENT_RESOURCE;
  TRY(event_create(out, flags & ACL_EVENT_TIME_LINE ? 0 : NO_TIMING));
  EventKind *kind = zeroed(sizeof *kind);
  *kind = (EventKind){current_device(), flags};
  table_insert(&event_kinds, (uintptr_t)*out, kind);
  return 0;
}

static int destroy_event(aclrtEvent event) {
  TRY(event_destroy(event));
  free(handle_find(&event_kinds, event));
  table_remove(&event_kinds, (uintptr_t)event);
  return 0;
}

static int record_event(aclrtEvent event, aclrtStream handle) {
  Stream *stream;
  TRY(stream_in_context(handle, &stream));
  return after_queuing(handle, event_record(event, handle));
}

static int wait_for_event(aclrtStream handle, aclrtEvent event) {
  Stream *stream;
  TRY(stream_in_context(handle, &stream));
  const EventKind *kind = handle_find(&event_kinds, event);
  if (kind && kind->device != stream->device) {
    return violation(E_INVALID_VALUE, "a stream waits for another device's event");
  }
  if (kind && !(kind->flags & ACL_EVENT_SYNC)) {
    return violation(E_INVALID_VALUE, "a stream waits for an event that lacks ACL_EVENT_SYNC");
  }
  return after_queuing(handle, event_wait(handle, event, 0));
}

static int query_event(aclrtEvent event, aclrtEventRecordedStatus *out) {
  int status = event_query(event);
  if (status && status != E_NOT_READY) return status;
  return store((int *)out,
               status ? ACL_EVENT_RECORDED_STATUS_NOT_READY : ACL_EVENT_RECORDED_STATUS_COMPLETE);
}

static int begin_capture(aclrtStream handle, aclmdlRICaptureMode mode) {
  Stream *stream;
  TRY(stream_in_context(handle, &stream));
  if (lacks_capture() || stream->legacy) return E_NOT_SUPPORTED;
  TRY(check_stream_limit());
  return capture_begin(handle, mode);
}

/* ACL has no separate step that instantiates a graph. */
static int end_capture(aclrtStream handle, aclmdlRI *out) {
  Stream *stream;
  void *graph;
  TRY(stream_in_context(handle, &stream));
  if (!stream->capture) return ACL_ERROR_RT_STREAM_NOT_CAPTURED;
  TRY(capture_end(handle, &graph));
  if (!graph) return 0; /* the call is being made to fail */
  int status = graph_instantiate(out, graph, 0);
  graph_destroy(graph);
  return status;
}

static int model_info(aclrtStream handle, aclmdlRICaptureStatus *status, aclmdlRI *model) {
  Stream *stream;
  TRY(stream_find(handle, &stream));
  if (lacks_capture()) return E_NOT_SUPPORTED;
  if (model) *model = stream->capture ? stream->capture->handle : NULL;
  if (!stream->capture) return store((int *)status, ACL_MODEL_RI_CAPTURE_STATUS_NONE);
  return capture_status(handle, (int *)status);
}

static int execute(aclmdlRI model, aclrtStream handle) {
  Stream *stream;
  TRY(stream_in_context(handle, &stream));
  return graph_launch(model, handle);
}

API(aclrtCreateStream, (aclrtStream *out), NEEDS_CONTEXT | MAY_BLOCK, create_stream(out))
API(aclrtDestroyStream, (aclrtStream stream), NEEDS_CONTEXT | COMPLETES, destroy_stream(stream))
API(aclrtSynchronizeStream, (aclrtStream stream), COMPLETES, synchronize_stream(stream))
API(aclrtStreamQuery, (aclrtStream stream, aclrtStreamStatus *out), NEEDS_CONTEXT,
    query_stream(stream, out))
API(aclrtStreamWaitEvent, (aclrtStream stream, aclrtEvent event), NEEDS_CONTEXT,
    wait_for_event(stream, event))

API(aclrtCreateEventExWithFlag, (aclrtEvent *out, uint32_t flags), NEEDS_CONTEXT,
    create_event(out, flags))
API(aclrtDestroyEvent, (aclrtEvent event), NEEDS_CONTEXT | COMPLETES, destroy_event(event))
API(aclrtRecordEvent, (aclrtEvent event, aclrtStream stream), NEEDS_CONTEXT,
    record_event(event, stream))
API(aclrtSynchronizeEvent, (aclrtEvent event), NEEDS_CONTEXT | COMPLETES, event_synchronize(event))
API(aclrtQueryEventStatus, (aclrtEvent event, aclrtEventRecordedStatus *out), NEEDS_CONTEXT,
    query_event(event, out))
API(aclrtEventElapsedTime, (float *out, aclrtEvent start, aclrtEvent end), NEEDS_CONTEXT,
    event_elapsed(out, start, end))

API(aclmdlRICaptureBegin, (aclrtStream stream, aclmdlRICaptureMode mode), NEEDS_CONTEXT,
    begin_capture(stream, mode))
API(aclmdlRICaptureEnd, (aclrtStream stream, aclmdlRI *out), NEEDS_CONTEXT | COMPLETES,
    end_capture(stream, out))
API(aclmdlRICaptureGetInfo, (aclrtStream stream, aclmdlRICaptureStatus *status, aclmdlRI *model),
    NEEDS_CONTEXT, model_info(stream, status, model))
API(aclmdlRICaptureThreadExchangeMode, (aclmdlRICaptureMode *mode),
    thread.capture_mode == SIM_RELAXED ? RESTORES : SURVIVES,
    lacks_capture() ? E_NOT_SUPPORTED : capture_exchange_mode((int *)mode))
API(aclmdlRIExecuteAsync, (aclmdlRI model, aclrtStream stream), NEEDS_CONTEXT,
    execute(model, stream))
API(aclmdlRIDestroy, (aclmdlRI model), NEEDS_CONTEXT | COMPLETES, executable_destroy(model))

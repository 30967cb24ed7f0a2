/* Stream capture, and the calls that harm one. */
#include <stdlib.h>

#include "core.h"

Table captures;

int capture_harm(Capture *capture, int status, const char *how) {
  if (capture->invalidated) return status;
  capture->invalidated = true;
  return violation(status, "a capture is invalidated by %s", how);
}

int capture_risk(Capture *capture, int status, const char *how) {
  if (!vendor.hip) return capture_harm(capture, status, how);
  return violation(0, "on other drivers, a capture is invalidated by %s", how);
}

static int guard(int (*affect)(Capture *, int, const char *)) {
  int status = 0;
  if (thread.capture_mode == SIM_RELAXED) return 0;
  EACH(Capture, capture, captures) {
    bool own = capture->thread == thread.id && capture->mode != SIM_RELAXED;
    bool global = capture->mode == SIM_GLOBAL && thread.capture_mode == SIM_GLOBAL;
    if (own || global) status = affect(capture, E_UNSUPPORTED, "an unsafe call");
  }
  return status;
}

int capture_guard_unsafe(void) { return guard(capture_harm); }
int capture_guard_risky(void) { return guard(capture_risk); }
int capture_guard_since_hip_7(void) { return guard(hip_7() ? capture_harm : capture_risk); }

static bool blocks_legacy(const Capture *capture, int device) {
  for (int i = 0; i < capture->member_count; i++) {
    const Stream *member = capture->members[i];
    if ((member->blocking || vendor.ascend) && member->device == device) return true;
  }
  return false;
}

int capture_guard_legacy(const Stream *stream, bool copies) {
  int status = 0;
  if (!stream->legacy) return 0;
  EACH(Capture, capture, captures) {
    if (blocks_legacy(capture, stream->device) || (vendor.hip && copies)) {
      status = capture_risk(capture, E_IMPLICIT, "work on the legacy stream");
    }
  }
  return status;
}

int capture_guard_blocking_copy(void) {
  int status = 0;
  EACH(Capture, capture, captures) {
    if (vendor.hip) status = capture_harm(capture, E_IMPLICIT, "a blocking copy");
  }
  return status;
}

int capture_guard_device(int device) {
  int status = 0;
  EACH(Capture, capture, captures) {
    if (vendor.hip || capture->members[0]->device == device) {
      status = capture_harm(capture, E_UNSUPPORTED, "a wait for the whole device");
    }
  }
  return status;
}

int capture_guard_wait(Stream *stream) {
  if (stream->stale || stream->lost || stream->stranded_by) return E_UNSUPPORTED;
  if (stream->capture) return capture_harm(stream->capture, E_UNSUPPORTED, "a wait for its stream");
  TRY(capture_guard_legacy(stream, false));
  return capture_guard_unsafe();
}

int capture_exchange_mode(int *mode) {
  if (!mode || *mode < SIM_GLOBAL || *mode > SIM_RELAXED) return E_INVALID_VALUE;
  int before = thread.capture_mode;
  thread.capture_mode = *mode;
  return store(mode, before);
}

static void add_member(Capture *capture, Stream *stream) {
  if (capture->member_count == ADDED_NODES) abort();
  capture->members[capture->member_count++] = stream;
  stream->capture = capture;
  stream->clock = (Clock){0};
  stream->stale = false;
}

int capture_begin(void *handle, int mode) {
  Stream *stream;
  TRY(stream_use(handle, &stream));
  if (mode < SIM_GLOBAL || mode > SIM_RELAXED) return E_INVALID_VALUE;
  if (stream->legacy) return E_UNSUPPORTED;
  if (stream->capture || stream->lost || stream->stranded_by) return E_ILLEGAL_STATE;
  Capture *capture = zeroed(sizeof *capture);
  capture->handle = handle_new(&captures, capture);
  capture->mode = mode;
  capture->thread = thread.id;
  capture->program = zeroed(sizeof *capture->program);
  *capture->program = (Program){.device = stream->device, .owners = 1};
  add_member(capture, stream);
  return 0;
}

void program_append(Program *program, Work *work) {
  work->next = NULL;
  *(program->first ? &program->last->next : &program->first) = work;
  program->last = work;
}

int capture_record(Stream *stream, const Work *work) {
  Capture *capture = stream->capture;
  if (capture->invalidated) return E_INVALIDATED;
  if (capture->crossed) return E_INVALID_VALUE;
  Program *program = capture->program;
  Work *copy = zeroed(sizeof *copy);
  *copy = *work;
  while (capture->members[copy->member] != stream) copy->member++;
  copy->needs = stream->clock;
  stream->clock.of[copy->member]++;
  program_append(program, copy);
  return 0;
}

static bool is_ready(const Work *work, const Clock *done) {
  for (int i = 0; i < CAPTURE_STREAMS; i++) {
    if (work->needs.of[i] > done->of[i]) return false;
  }
  return true;
}

/* Sorts a graph's nodes topologically, always taking the latest that is ready. That is the valid
 * order furthest from the order of the calls, so a missing dependency shows. */
static void reorder(Program *program) {
  Work *waiting = program->first;
  Clock done = {0};
  for (program->first = NULL; waiting;) {
    Work **latest = &waiting;
    for (Work **link = &waiting; *link; link = &(*link)->next) {
      if (is_ready(*link, &done)) latest = link;
    }
    Work *work = *latest;
    *latest = work->next;
    done.of[work->member]++;
    program_append(program, work);
  }
}

int capture_join(Capture *capture, Stream *stream, const Clock *clock) {
  if (capture->invalidated) return E_INVALIDATED;
  if (stream->legacy) return capture_harm(capture, E_IMPLICIT, "the legacy stream joining it");
  if (stream->capture && stream->capture != capture) {
    *(vendor.hip ? &stream->capture->crossed : &stream->capture->invalidated) = true;
    return capture_risk(capture, E_MERGE, "a wait from another capture");
  }
  if (!stream->capture) add_member(capture, stream);
  for (int i = 0; i < CAPTURE_STREAMS; i++) {
    if (stream->clock.of[i] < clock->of[i]) stream->clock.of[i] = clock->of[i];
  }
  return 0;
}

static void release_forks(const Stream *origin) {
  EACH(Stream, fork, streams) {
    if (fork->stranded_by == origin->handle) fork->stranded_by = NULL;
  }
}

void capture_forget(Stream *stream) {
  Capture *capture = stream->capture;
  if (capture) {
    capture->mode = SIM_RELAXED;
    capture_end(capture->members[0]->handle, NULL);
  }
  release_forks(stream);
}

int capture_end(void *handle, void **graph) {
  Stream *stream;
  TRY(stream_use(handle, &stream));
  if (graph) *graph = NULL;
  if (stream->lost) return violation(E_ILLEGAL_STATE, "a second end after 904 crashes HIP");
  Capture *capture = stream->capture;
  if (!capture) return E_ILLEGAL_STATE;
  if (capture->members[0] != stream) {
    capture_risk(capture, E_UNMATCHED, "ending a fork");
    return E_UNMATCHED;
  }
  if (capture->mode != SIM_RELAXED && capture->thread != thread.id) {
    return violation(E_WRONG_THREAD, "a capture is ended on the wrong thread");
  }
  int status = capture->invalidated ? E_INVALIDATED : capture->crossed ? E_UNJOINED : 0;
  for (int i = 0; i < capture->member_count; i++) {
    Stream *member = capture->members[i];
    if (!status && stream->clock.of[i] < member->clock.of[i]) status = E_UNJOINED;
    member->capture = NULL;
  }
  for (int i = 1; status && vendor.hip && i < capture->member_count; i++) {
    capture->members[i]->stranded_by = handle;
  }
  if (!status) release_forks(stream);
  stream->stale = vendor.hip && status == E_INVALIDATED;
  stream->lost = vendor.hip && status == E_UNJOINED;
  if (graph && !status && !thread.verdict) {
    if (capture->member_count > 1) reorder(capture->program);
    *graph = handle_new(&graphs, capture->program);
  } else {
    program_release(capture->program);
  }
  table_remove(&captures, (uintptr_t)capture->handle);
  free(capture);
  return status;
}

int capture_status(void *handle, int *out) {
  Stream *stream;
  TRY(stream_find(handle, &stream));
  EACH(Capture, capture, captures) {
    if (stream->legacy && blocks_legacy(capture, stream->device)) return E_IMPLICIT;
  }
  const Capture *capture = stream->capture;
  bool knows = capture && (!vendor.hip || capture->members[0] == stream);
  if (stream->stale || (knows && capture->invalidated)) return store(out, STATUS_INVALIDATED);
  return store(out, capture || stream->lost || stream->stranded_by ? STATUS_ACTIVE : STATUS_NONE);
}

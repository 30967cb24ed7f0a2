/* Stream capture, and the calls that invalidate one. */
#include <stdlib.h>

#include "core.h"

Table captures;

int capture_break(Capture *capture, int status, const char *how) {
  if (capture->invalidated) return status;
  capture->invalidated = true;
  return violation(status, "a capture is invalidated by %s", how);
}

int capture_break_unless_hip(Capture *capture, int status, const char *how) {
  if (!vendor.hip) return capture_break(capture, status, how);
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

int capture_guard_unsafe(void) { return guard(capture_break); }
int capture_guard_unsafe_unless_hip(void) { return guard(capture_break_unless_hip); }

int capture_guard_unsafe_unless_hip_6(void) {
  return guard(hip_7() ? capture_break : capture_break_unless_hip);
}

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
      status = capture_break_unless_hip(capture, E_IMPLICIT, "work on the legacy stream");
    }
  }
  return status;
}

int capture_guard_blocking_copy(void) {
  if (!vendor.hip) return 0;
  int status = 0;
  EACH(Capture, capture, captures) status = capture_break(capture, E_IMPLICIT, "a blocking copy");
  return status;
}

int capture_guard_device(int device) {
  int status = 0;
  EACH(Capture, capture, captures) {
    if (vendor.hip || capture->members[0]->device == device) {
      status = capture_break(capture, E_UNSUPPORTED, "a wait for the whole device");
    }
  }
  return status;
}

int capture_guard_wait(Stream *stream) {
  if (stream->ended_invalidated || stream_left_capturing(stream)) return E_UNSUPPORTED;
  if (stream->capture) {
    return capture_break(stream->capture, E_UNSUPPORTED, "a wait for its stream");
  }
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
  stream->ended_invalidated = false;
}

int capture_begin(void *handle, int mode) {
  Stream *stream;
  TRY(stream_use(handle, &stream));
  if (mode < SIM_GLOBAL || mode > SIM_RELAXED) return E_INVALID_VALUE;
  if (stream->legacy) return E_UNSUPPORTED;
  if (stream->capture || stream_left_capturing(stream)) return E_ILLEGAL_STATE;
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
  if (program->first) {
    program->last->next = work;
  } else {
    program->first = work;
  }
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
  program->first = NULL;
  while (waiting) {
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

void clock_merge(Clock *clock, const Clock *other) {
  for (int i = 0; i < CAPTURE_STREAMS; i++) {
    if (clock->of[i] < other->of[i]) clock->of[i] = other->of[i];
  }
}

int capture_join(Capture *capture, Stream *stream, const Clock *clock) {
  if (capture->invalidated) return E_INVALIDATED;
  if (stream->legacy) return capture_break(capture, E_IMPLICIT, "the legacy stream joining it");
  if (stream->capture && stream->capture != capture) {
    if (vendor.hip) {
      stream->capture->crossed = true;
    } else {
      stream->capture->invalidated = true;
    }
    return capture_break_unless_hip(capture, E_MERGE, "a wait from another capture");
  }
  if (!stream->capture) add_member(capture, stream);
  clock_merge(&stream->clock, clock);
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

static int status_at_end(const Capture *capture) {
  if (capture->invalidated) return E_INVALIDATED;
  if (capture->crossed) return E_UNJOINED;
  const Stream *origin = capture->members[0];
  for (int i = 0; i < capture->member_count; i++) {
    if (origin->clock.of[i] < capture->members[i]->clock.of[i]) return E_UNJOINED;
  }
  return 0;
}

int capture_end(void *handle, void **graph) {
  Stream *stream;
  TRY(stream_use(handle, &stream));
  if (graph) *graph = NULL;
  if (stream->ended_unjoined) {
    return violation(E_ILLEGAL_STATE, "a second end after 904 crashes HIP");
  }
  Capture *capture = stream->capture;
  if (!capture) return E_ILLEGAL_STATE;
  if (capture->members[0] != stream) {
    capture_break_unless_hip(capture, E_UNMATCHED, "ending a fork");
    return E_UNMATCHED;
  }
  if (capture->mode != SIM_RELAXED && capture->thread != thread.id) {
    return violation(E_WRONG_THREAD, "a capture is ended on the wrong thread");
  }
  int status = status_at_end(capture);
  for (int i = 0; i < capture->member_count; i++) capture->members[i]->capture = NULL;
  for (int i = 1; status && vendor.hip && i < capture->member_count; i++) {
    capture->members[i]->stranded_by = handle;
  }
  if (!status) release_forks(stream);
  stream->ended_invalidated = vendor.hip && status == E_INVALIDATED;
  stream->ended_unjoined = vendor.hip && status == E_UNJOINED;
  if (graph && !status && !thread.forced_status) {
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
  /* HIP reports an invalidated capture only on the stream where it began. */
  bool reports = capture && (!vendor.hip || capture->members[0] == stream);
  if (stream->ended_invalidated || (reports && capture->invalidated)) {
    return store(out, STATUS_INVALIDATED);
  }
  return store(out, capture || stream_left_capturing(stream) ? STATUS_ACTIVE : STATUS_NONE);
}

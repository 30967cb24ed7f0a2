/* Graphs, which replay captured work by address and keep nothing alive. */
#include <sched.h>
#include <stdlib.h>

#include "core.h"

typedef struct {
  Program *program;
  Point latest; /* the end of its latest launch */
  bool in_call;
} Executable;

Table graphs, executables;

void program_release(Program *program) {
  program->owners--;
  if (program->owners) return;
  while (program->first) {
    Work *work = program->first;
    program->first = work->next;
    free(work);
  }
  free(program);
}

static int graph_find(void *handle, Program **out) {
  *out = handle_find(&graphs, handle);
  if (!*out) return violation(E_INVALID_VALUE, "%p is a stale handle, or no graph", handle);
  return require_current((*out)->device, "a graph");
}

static int executable_find(void *handle, Executable **out) {
  *out = handle_find(&executables, handle);
  if (!*out) return violation(E_INVALID_VALUE, "%p is a stale handle, or not executable", handle);
  if ((*out)->in_call) return violation(E_ILLEGAL_STATE, "two threads use one executable graph");
  return require_current((*out)->program->device, "a graph");
}

int graph_destroy(void *handle) {
  Program *program;
  TRY(graph_find(handle, &program));
  table_remove(&graphs, (uintptr_t)handle);
  program_release(program);
  return 0;
}

int graph_instantiate(void **out, void *handle, unsigned long long flags) {
  Program *program;
  TRY(graph_find(handle, &program));
  if (!out || flags) return E_INVALID_VALUE;
  Executable *executable = zeroed(sizeof *executable);
  executable->program = program;
  program->owners++;
  *out = handle_new(&executables, executable);
  return 0;
}

int executable_destroy(void *handle) {
  Executable *executable;
  TRY(executable_find(handle, &executable));
  if ((vendor.hip || vendor.ascend) && !point_done(executable->latest)) {
    violation(0, "an executable graph is destroyed with work in flight");
  }
  table_remove(&executables, (uintptr_t)handle);
  program_release(executable->program);
  free(executable);
  return 0;
}

int graph_upload(void *handle, void *stream_handle) {
  Executable *executable;
  Stream *stream;
  TRY(executable_find(handle, &executable));
  TRY(stream_use(stream_handle, &stream));
  if (stream->capture) {
    return capture_break_unless_hip(stream->capture, E_UNSUPPORTED, "uploading a graph");
  }
  return 0;
}

int graph_launch(void *handle, void *stream_handle) {
  Executable *executable;
  Stream *stream;
  TRY(executable_find(handle, &executable));
  /* The simulator's lock would hide a caller that has none, so let other threads in. */
  executable->in_call = true;
  unlock();
  sched_yield();
  lock();
  executable->in_call = false;

  TRY(stream_use(stream_handle, &stream));
  if (stream->capture) {
    return capture_break_unless_hip(stream->capture, E_UNSUPPORTED, "launching a graph");
  }
  TRY(stream_submit(stream, &(Work){.after = executable->latest}));
  for (const Work *work = executable->program->first; work; work = work->next) {
    stream_append(stream, work);
  }
  executable->latest = stream_end(stream);
  return 0;
}

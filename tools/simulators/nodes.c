/* The nodes of a graph that is being captured. The graph's handle is the capture's, and a node's
 * is the address of its work. */
#include "core.h"

/* What has run once `work` has. */
static Clock clock_after(const Work *work) {
  Clock clock = work->needs;
  clock.of[work->member]++;
  return clock;
}

/* Advances `clock` past each of the nodes. */
static int follow(Clock *clock, const Capture *capture, void *const *nodes, size_t count) {
  if (count && !nodes) return E_INVALID_VALUE;
  for (size_t n = 0; n < count; n++) {
    const Work *work = capture->program->first;
    while (work && work != nodes[n]) work = work->next;
    if (!work) return violation(E_INVALID_VALUE, "%p is no node of this capture", nodes[n]);
    Clock after = clock_after(work);
    clock_merge(clock, &after);
  }
  return 0;
}

/* Whether the next work on `stream` depends on `work` directly, and not through a later node. */
static bool is_dependency(const Work *work, const Stream *stream) {
  if (clock_after(work).of[work->member] != stream->clock.of[work->member]) return false;
  for (const Work *later = work->next; later; later = later->next) {
    bool is_before_stream = later->needs.of[later->member] < stream->clock.of[later->member];
    if (is_before_stream && later->needs.of[work->member] > work->needs.of[work->member]) {
      return false;
    }
  }
  return true;
}

int capture_info(void *handle, int *status, uint64_t *id, void **graph, void ***nodes,
                 size_t *count) {
  Stream *stream;
  TRY(capture_status(handle, status));
  TRY(stream_find(handle, &stream));
  if (!stream->capture) return 0;
  if (id && *status == STATUS_ACTIVE) *id = (uintptr_t)stream->capture->handle;
  size_t found = 0;
  for (Work *work = stream->capture->program->first; work && (nodes || count); work = work->next) {
    if (is_dependency(work, stream)) stream->dependencies[found++] = work;
  }
  if (graph) *graph = stream->capture->handle;
  if (nodes) *nodes = stream->dependencies;
  if (count) *count = found;
  return 0;
}

int capture_update_dependencies(void *handle, void *const *nodes, size_t count, bool replace) {
  Stream *stream;
  TRY(stream_use(handle, &stream));
  if (!stream->capture) return E_ILLEGAL_STATE;
  Clock clock = replace ? (Clock){0} : stream->clock;
  TRY(follow(&clock, stream->capture, nodes, count));
  for (int i = 0; i < CAPTURE_STREAMS; i++) {
    if (clock.of[i] < stream->clock.of[i]) {
      return violation(E_INVALID_VALUE, "dropping a dependency is not simulated");
    }
  }
  stream->clock = clock;
  return 0;
}

int capture_add_empty_node(void **out, void *graph, void *const *nodes, size_t count) {
  Capture *capture = handle_find(&captures, graph);
  if (!capture) return violation(E_INVALID_VALUE, "%p is not the graph of an open capture", graph);
  if (!out) return E_INVALID_VALUE;
  Clock needs = {0};
  TRY(follow(&needs, capture, nodes, count));
  needs.of[ADDED_NODES] = 0;
  for (const Work *work = capture->program->first; work; work = work->next) {
    needs.of[ADDED_NODES] += work->member == ADDED_NODES;
  }
  Work *node = zeroed(sizeof *node);
  *node = (Work){.device = capture->program->device, .member = ADDED_NODES, .needs = needs};
  program_append(capture->program, node);
  *out = node;
  return 0;
}

/* The kernels with which HIP 6.3 itself copies and fills, by the layout of their arguments. */
#include <string.h>

#include "stand_in.h"

typedef struct {
  const char *from, *to;
  uint64_t bytes;
} LinearCopy;

/* Pitches, starts and the width count units. */
typedef struct {
  const char *from, *to;
  _Alignas(32) struct Side {
    uint64_t row_pitch, slice_pitch, start, unused;
  } source, target;
  uint64_t width, height, depth, unit;
} BoxCopy;

typedef struct {
  const char *start, *pattern;
  uint32_t pattern_units, unit;
  const char *end;
} Fill;

static Rows rows_of(const char *buffer, struct Side side, uint64_t unit) {
  return (Rows){buffer + side.start * unit, side.row_pitch * unit, side.slice_pitch * unit};
}

static void run_box_copy(const BoxCopy *copy) {
  copy_box(rows_of(copy->to, copy->target, copy->unit),
           rows_of(copy->from, copy->source, copy->unit), copy->width * copy->unit, copy->height,
           copy->depth);
}

static void run_fill(const Fill *fill) {
  size_t bytes = fill->end - fill->start;
  size_t period = fill->pattern_units * fill->unit;
  char *to = memory_reach(fill->start, bytes);
  const char *pattern = memory_reach(fill->pattern, period);
  for (size_t at = 0; at < bytes; at += period) memcpy(to + at, pattern, period);
}

bool blit_run(const char *name, const void *arguments) {
  if (!strcmp(name, "__amd_rocclr_copyBuffer")) {
    const LinearCopy *copy = arguments;
    hsa_memory_copy((void *)copy->to, copy->from, copy->bytes);
  } else if (!strcmp(name, "__amd_rocclr_copyBufferRect") ||
             !strcmp(name, "__amd_rocclr_copyBufferRectAligned")) {
    run_box_copy(arguments);
  } else if (!strcmp(name, "__amd_rocclr_fillBufferAligned")) {
    run_fill(arguments);
  } else {
    return false;
  }
  return true;
}

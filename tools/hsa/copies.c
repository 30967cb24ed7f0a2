/* The copy engines. Each copy has a thread, which waits for the signals that it depends on. */
#include <stdlib.h>
#include <string.h>

#include "stand_in.h"

typedef struct {
  Rows to, from;
  size_t width, height, depth;
  hsa_signal_t completion;
  uint32_t dependency_count;
  hsa_signal_t dependencies[];
} Copy;

static void *row(Rows rows, size_t y, size_t z, size_t width) {
  return memory_reach(rows.start + y * rows.row_pitch + z * rows.slice_pitch, width);
}

void copy_box(Rows to, Rows from, size_t width, size_t height, size_t depth) {
  for (size_t z = 0; z < depth; z++) {
    for (size_t y = 0; y < height; y++) {
      memmove(row(to, y, z, width), row(from, y, z, width), width);
    }
  }
}

static void *run_copy(void *argument) {
  Copy *copy = argument;
  for (uint32_t i = 0; i < copy->dependency_count; i++) {
    signal_await(copy->dependencies[i], HSA_SIGNAL_CONDITION_LT, 1, ALL_BITS);
  }
  uint64_t started = nanoseconds();
  copy_box(copy->to, copy->from, copy->width, copy->height, copy->depth);
  signal_complete(copy->completion, started);
  free(copy);
  return NULL;
}

static hsa_status_t start_copy(const Copy *given, const hsa_signal_t *dependencies) {
  Copy *copy = zeroed(sizeof *copy + given->dependency_count * sizeof *dependencies);
  *copy = *given;
  for (uint32_t i = 0; i < copy->dependency_count; i++) copy->dependencies[i] = dependencies[i];
  spawn(run_copy, copy);
  return OK;
}

hsa_status_t hsa_memory_copy(void *to, const void *from, size_t bytes) {
  copy_box((Rows){.start = to}, (Rows){.start = from}, bytes, 1, 1);
  return OK;
}

hsa_status_t hsa_amd_memory_async_copy(void *to, hsa_agent_t, const void *from, hsa_agent_t,
                                       size_t bytes, uint32_t count,
                                       const hsa_signal_t *dependencies, hsa_signal_t completion) {
  Copy copy = {{.start = to}, {.start = from}, bytes, 1, 1, completion, count};
  return start_copy(&copy, dependencies);
}

hsa_status_t hsa_amd_memory_async_copy_on_engine(void *to, hsa_agent_t to_agent, const void *from,
                                                 hsa_agent_t from_agent, size_t bytes,
                                                 uint32_t count, const hsa_signal_t *dependencies,
                                                 hsa_signal_t completion, hsa_amd_sdma_engine_id_t,
                                                 bool) {
  return hsa_amd_memory_async_copy(to, to_agent, from, from_agent, bytes, count, dependencies,
                                   completion);
}

static Rows rows_at(const hsa_pitched_ptr_t *buffer, const hsa_dim3_t *at) {
  size_t offset = at->x + at->y * buffer->pitch + at->z * buffer->slice;
  return (Rows){(char *)buffer->base + offset, buffer->pitch, buffer->slice};
}

hsa_status_t hsa_amd_memory_async_copy_rect(const hsa_pitched_ptr_t *to, const hsa_dim3_t *to_at,
                                            const hsa_pitched_ptr_t *from,
                                            const hsa_dim3_t *from_at, const hsa_dim3_t *size,
                                            hsa_agent_t, hsa_amd_copy_direction_t, uint32_t count,
                                            const hsa_signal_t *dependencies,
                                            hsa_signal_t completion) {
  Copy copy = {
      rows_at(to, to_at), rows_at(from, from_at), size->x, size->y, size->z, completion, count};
  return start_copy(&copy, dependencies);
}

/* Every engine is free. */
hsa_status_t hsa_amd_memory_copy_engine_status(hsa_agent_t, hsa_agent_t, uint32_t *out) {
  ANSWER(uint32_t, (1 << COPY_ENGINES) - 1);
}

/* Only HIP 7 asks, and the headers here are older. */
__attribute__((visibility("default"))) hsa_status_t hsa_amd_memory_get_preferred_copy_engine(
    hsa_agent_t, hsa_agent_t, uint32_t *out) {
  ANSWER(uint32_t, 0);
}

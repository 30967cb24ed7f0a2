/* Copies and fills, checked when they are queued and again when they run. */
#include <string.h>

#include "core.h"

static bool in_device_memory(uintptr_t address) {
  const Block *block = block_at(address);
  return block && block->kind == SIM_DEVICE_MEMORY;
}

static void run_copy(Work *work) {
  char *to = span_host((Span){work->copy.to, 0});
  const char *from = span_host((Span){work->copy.from, 0});
  for (size_t row = 0; row < work->copy.height; row++) {
    memcpy(to + row * work->copy.to_pitch, from + row * work->copy.from_pitch, work->copy.width);
  }
}

static bool rows_overlap(End a, End b, size_t width, size_t height) {
  for (size_t i = 0, j = 0; i < height && j < height;) {
    uintptr_t x = a.address + i * a.pitch, y = b.address + j * b.pitch;
    if (x + width <= y) {
      i++;
    } else if (y + width <= x) {
      j++;
    } else {
      return true;
    }
  }
  return false;
}

/* Adds one end of a copy to its work, if the driver owns that memory. */
static int add_end(Work *work, End end, size_t width, size_t height) {
  if (!end.address) return violation(E_INVALID_VALUE, "a copy is given NULL");
  bool owned = driver_owns(end.address);
  if ((end.side == ON_HOST && in_device_memory(end.address)) || (end.side == ON_DEVICE && !owned)) {
    return violation(vendor.bad_direction, "the direction is wrong for %p", (void *)end.address);
  }
  Span span = {end.address, (height - 1) * end.pitch + width};
  if (owned) work->spans[work->span_count++] = span;
  return 0;
}

int copy_submit(Stream *stream, End to, End from, size_t width, size_t height, bool peer) {
  if (!width || !height) return 0;
  Work work = {.run = run_copy,
               .device = stream->device,
               .copy = {to.address, from.address, to.pitch, from.pitch, width, height}};
  TRY(add_end(&work, to, width, height));
  TRY(add_end(&work, from, width, height));
  if (peer && in_device_memory(to.address) && in_device_memory(from.address)) {
    work.any_device = block_at(to.address)->device == stream->device ||
                      block_at(from.address)->device == stream->device;
  }
  if (rows_overlap(to, from, width, height)) {
    return violation(E_INVALID_VALUE, "the two sides of a copy overlap");
  }
  bool pageable = work.span_count < 2;
  if (pageable && stream->capture) {
    return violation(E_INVALID_VALUE, "a capture records a copy of pageable memory");
  }
  TRY(capture_guard_legacy(stream, true));
  TRY(stream_submit(stream, &work));
  totals.copies++;
  if (work.any_device) {
    const Block *a = block_at(to.address), *b = block_at(from.address);
    totals.copies_through_host += !peer_reaches(a->device, b) && !peer_reaches(b->device, a);
  }
  if (pageable && options.pageable_blocks) run_until(stream_end(stream));
  return 0;
}

int copy_linear(End to, End from, size_t bytes, void *handle) {
  Stream *stream;
  TRY(stream_use(handle, &stream));
  return copy_submit(stream, to, from, bytes, 1, to.side == ANYWHERE);
}

int copy_rows(End to, End from, size_t width, size_t height, void *handle) {
  Stream *stream;
  TRY(stream_use(handle, &stream));
  size_t limit = devices[stream->device].attributes[SIM_MAX_PITCH];
  if (width > to.pitch || width > from.pitch || to.pitch > limit || from.pitch > limit) {
    return vendor.bad_pitch;
  }
  if (options.refuse_pitches && in_device_memory(to.address) && in_device_memory(from.address)) {
    return vendor.bad_pitch;
  }
  return copy_submit(stream, to, from, width, height, to.side == ANYWHERE);
}

int copy_peer(uintptr_t to, int to_device, uintptr_t from, int from_device, size_t bytes,
              void *handle) {
  Stream *stream;
  TRY(stream_use(handle, &stream));
  TRY(device_check(to_device));
  TRY(device_check(from_device));
  if (stream->capture && !vendor.hip) {
    return capture_break(stream->capture, E_UNSUPPORTED, "a peer copy");
  }
  if (!bytes) return 0;
  TRY(span_check((Span){to, bytes}, to_device));
  TRY(span_check((Span){from, bytes}, from_device));
  Capture *capture = stream->capture;
  if (capture) violation(0, "HIP runs a peer copy at once, and leaves it out of the capture");
  stream->capture = NULL;
  int status =
      copy_submit(stream, (End){to, ON_DEVICE, 0}, (End){from, ON_DEVICE, 0}, bytes, 1, true);
  stream->capture = capture;
  return status;
}

int copy_blocking(End to, End from, size_t bytes) {
  Stream *legacy;
  TRY(stream_use(NULL, &legacy));
  TRY(capture_guard_blocking_copy());
  TRY(copy_submit(legacy, to, from, bytes, 1, to.side == ANYWHERE));
  if (!vendor.hip && in_device_memory(to.address) && in_device_memory(from.address)) return 0;
  totals.syncs++;
  run_until(stream_end(legacy));
  return (int)options.sticky;
}

static void run_fill(Work *work) {
  char *to = span_host(work->spans[0]);
  size_t bytes = work->spans[0].bytes;
  memcpy(to, &work->fill.value, work->fill.size);
  for (size_t done = work->fill.size; done < bytes; done *= 2) {
    memcpy(to + done, to, done < bytes - done ? done : bytes - done);
  }
}

int fill(uintptr_t address, uint32_t value, size_t size, size_t count, void *handle) {
  Stream *stream;
  TRY(stream_use(handle, &stream));
  if (!count) return 0;
  if (address % size) {
    TRY(violation(vendor.hip ? 0 : E_INVALID_VALUE, "a fill of %zu bytes is misaligned", size));
  }
  Work work = {.run = run_fill, .device = stream->device, .fill = {value, size}};
  size_t bytes = count > SIZE_MAX / size ? SIZE_MAX : count * size;
  work.spans[work.span_count++] = (Span){address, bytes};
  TRY(capture_guard_legacy(stream, true));
  return stream_submit(stream, &work);
}

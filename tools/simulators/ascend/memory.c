/* ACL's memory, copies and fills. */
#include "front.h"

enum { WIDEST_ROW = 5000000, MOST_ROWS = 5242880 };

static int info(aclrtMemAttr kind, size_t *available, size_t *total) {
  if (!available || !total) return E_INVALID_VALUE;
  if (kind == ACL_HBM_MEM) return memory_info(available, total);
  *available = *total = 0; /* these chips have only HBM */
  return 0;
}

static int release(void *address, bool pinned) {
  if (!address) return violation(ACL_ERROR_INVALID_PARAM, "NULL is freed");
  return memory_free((uintptr_t)address, pinned);
}

static int pointer_attributes(const void *address, aclrtPtrAttributes *out) {
  if (!address || !out) return E_INVALID_VALUE;
  const Block *block = block_at((uintptr_t)address);
  *out = (aclrtPtrAttributes){.location.type = ACL_MEM_LOCATION_TYPE_UNREGISTERED};
  if (!block) return 0;
  bool pinned = block->kind == SIM_PINNED_MEMORY;
  out->location.type = pinned ? ACL_MEM_LOCATION_TYPE_HOST : ACL_MEM_LOCATION_TYPE_DEVICE;
  out->location.id = pinned ? 0 : block->device;
  return 0;
}

static int refuse_pinned_as_device(End end) {
  const Block *block = block_at(end.address);
  if (end.side != ON_DEVICE || !block || block->kind != SIM_PINNED_MEMORY) return 0;
  return violation(E_INVALID_VALUE, "the direction is wrong for %p", (void *)end.address);
}

static int check_peers(uintptr_t to, uintptr_t from) {
  const Block *a = block_at(to), *b = block_at(from);
  if (!a || !b || (peer_reaches(a->device, b) && peer_reaches(b->device, a))) return 0;
  return violation(E_INVALID_VALUE, "a copy between two devices lacks peer access");
}

/* ACL copies pageable memory at once, after a wait for the stream, which no capture can record. */
static int wait_for_pageable(Stream *stream) {
  if (stream->capture) return violation(E_INVALID_VALUE, "a capture records pageable memory");
  if (capture_guard_unsafe()) return ACL_ERROR_RT_CAPTURE_MODE_BLOCK_ASYNC;
  totals.syncs++;
  return 0;
}

static int copy(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                size_t height, aclrtMemcpyKind kind, aclrtStream handle) {
  Stream *stream;
  TRY(stream_in_context(handle, &stream));
  if (kind == ACL_MEMCPY_HOST_TO_HOST) return E_NOT_SUPPORTED;
  if (kind > ACL_MEMCPY_DEVICE_TO_DEVICE) return violation(E_INVALID_VALUE, "no such direction");
  if (!width || !height) return 0;
  End target = {(uintptr_t)to, kind == ACL_MEMCPY_DEVICE_TO_HOST ? ON_HOST : ON_DEVICE, to_pitch};
  End source = {(uintptr_t)from, kind == ACL_MEMCPY_HOST_TO_DEVICE ? ON_HOST : ON_DEVICE,
                from_pitch};
  TRY(refuse_pinned_as_device(target));
  TRY(refuse_pinned_as_device(source));
  if (kind == ACL_MEMCPY_DEVICE_TO_DEVICE) TRY(check_peers(target.address, source.address));
  bool pageable = !driver_owns(target.address) || !driver_owns(source.address);
  if (pageable) TRY(wait_for_pageable(stream));
  TRY(copy_submit(stream, target, source, width, height, false));
  if (pageable) run_until(stream_end(stream));
  return after_queuing(handle, 0);
}

static int copy_run(void *to, size_t room, const void *from, size_t bytes, aclrtMemcpyKind kind,
                    aclrtStream stream) {
  if (bytes > room) return violation(E_INVALID_VALUE, "a copy is larger than its target");
  return copy(to, 0, from, 0, bytes, 1, kind, stream);
}

static int copy_2d(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                   size_t height, aclrtMemcpyKind kind, aclrtStream stream) {
  if (width > to_pitch || width > from_pitch || width > WIDEST_ROW || height > MOST_ROWS) {
    return violation(ACL_ERROR_INVALID_PARAM, "a 2D copy is past ACL's limits");
  }
  if (options.version == CHIP_310P) return E_NOT_SUPPORTED;
  if (kind == ACL_MEMCPY_DEVICE_TO_DEVICE && options.version == CHIP_910A) return E_NOT_SUPPORTED;
  return copy(to, to_pitch, from, from_pitch, width, height, kind, stream);
}

static int fill_units(void *to, size_t room, uint32_t value, size_t size, size_t count,
                      aclrtStream handle) {
  Stream *stream;
  TRY(stream_in_context(handle, &stream));
  if (size > 1 && options.version == CHIP_910A) return E_NOT_SUPPORTED;
  if (size > 1 && options.version == CHIP_310P) return 0;
  if (count > room / size) return violation(E_INVALID_VALUE, "a fill is larger than its target");
  return after_queuing(handle, fill((uintptr_t)to, value, size, count, handle));
}

API(aclrtGetMemInfo, (aclrtMemAttr kind, size_t *available, size_t *total), NEEDS_CONTEXT,
    info(kind, available, total))
API(aclrtMalloc, (void **out, size_t bytes, aclrtMemMallocPolicy policy), NEEDS_CONTEXT,
    policy > ACL_MEM_MALLOC_NORMAL_ONLY
        ? E_INVALID_VALUE
        : memory_allocate((uintptr_t *)out, bytes, SIM_DEVICE_MEMORY, false))
API(aclrtMallocHost, (void **out, size_t bytes), NEEDS_CONTEXT,
    memory_allocate((uintptr_t *)out, bytes, SIM_PINNED_MEMORY, true))
API(aclrtFree, (void *address), NEEDS_CONTEXT | COMPLETES, release(address, false))
API(aclrtFreeHost, (void *address), NEEDS_CONTEXT | COMPLETES, release(address, true))
API(aclrtPointerGetAttributes, (const void *address, aclrtPtrAttributes *out),
    NEEDS_CONTEXT | SURVIVES, pointer_attributes(address, out))
API(aclrtMemcpyAsync,
    (void *to, size_t room, const void *from, size_t bytes, aclrtMemcpyKind kind, aclrtStream s),
    NEEDS_CONTEXT, copy_run(to, room, from, bytes, kind, s))
API(aclrtMemcpy2dAsync,
    (void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
     aclrtMemcpyKind kind, aclrtStream s),
    NEEDS_CONTEXT, copy_2d(to, to_pitch, from, from_pitch, width, height, kind, s))
API(aclrtMemsetAsync, (void *to, size_t room, int32_t value, size_t count, aclrtStream s),
    NEEDS_CONTEXT, fill_units(to, room, (uint8_t)value, 1, count, s))
API(aclrtMemsetD32Async, (void *to, size_t room, uint32_t value, size_t count, aclrtStream s),
    NEEDS_CONTEXT, fill_units(to, room, value, 4, count, s))

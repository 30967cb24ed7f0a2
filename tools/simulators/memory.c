/* Memory whose addresses are never reused. A device's cannot be touched by the host. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core.h"

enum { ALIGNMENT = 256, RANGE_BYTES = 1 << 28 };
enum { RESERVE = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE };

Table blocks;
static Table ranges; /* a Span for each reservation of addresses */
static size_t used[SIM_DEVICES];

/* Fresh addresses with a gap after them, so that no overrun lands in another block. */
static uintptr_t reserve(size_t bytes, size_t unit) {
  static uintptr_t next, end;
  size_t size = round_up(bytes, unit) + unit;
  if (round_up(next, unit) + size > end) {
    Span *range = zeroed(sizeof *range);
    range->bytes = round_up(size, RANGE_BYTES);
    void *start = mmap(NULL, range->bytes, PROT_NONE, RESERVE, -1, 0);
    if (start == MAP_FAILED) abort();
    range->address = (uintptr_t)start;
    next = range->address;
    end = next + range->bytes;
    table_insert(&ranges, next, range);
  }
  uintptr_t address = round_up(next, unit);
  next = address + size;
  return address;
}

bool driver_owns(uintptr_t address) {
  const Span *range = table_floor(&ranges, address);
  return range && address - range->address < range->bytes;
}

Block *block_at(uintptr_t address) {
  Block *block = table_floor(&blocks, address);
  return block && address - block->address < block->bytes ? block : NULL;
}

int span_check(Span span, int device) {
  const Block *block = block_at(span.address);
  void *address = (void *)span.address;
  if (!driver_owns(span.address)) {
    return violation(E_INVALID_VALUE, "%p is pageable, or no memory at all", address);
  }
  if (!block) return violation(E_INVALID_VALUE, "%p is freed, or out of bounds", address);
  if (span.bytes > block->bytes - (span.address - block->address)) {
    return violation(E_INVALID_VALUE, "%zu bytes at %p are out of bounds", span.bytes, address);
  }
  if (device != NO_DEVICE && !peer_reaches(device, block)) {
    return violation(E_INVALID_VALUE, "%p of device %d is used on the wrong device, %d", address,
                     block->device, device);
  }
  return 0;
}

void *span_host(Span span) {
  const Block *block = block_at(span.address);
  return block ? block->backing + (span.address - block->address) : (void *)span.address;
}

static size_t capacity(int device) {
  return options.memory ? (size_t)options.memory : devices[device].memory;
}

static size_t memory_available(int device) {
  return capacity(device) > used[device] ? capacity(device) - used[device] : 0;
}

int memory_info(size_t *free_bytes, size_t *total) {
  if (free_bytes) *free_bytes = memory_available(current_device());
  if (total) *total = devices[current_device()].memory;
  return 0;
}

static Block *block_new(uintptr_t *out, size_t bytes, SimMemory kind, int device) {
  Block *block = zeroed(sizeof *block);
  *block = (Block){.bytes = bytes, .kind = kind, .device = device};
  if (kind == SIM_DEVICE_MEMORY) {
    block->address = reserve(bytes, ALIGNMENT);
    block->backing = zeroed(bytes);
  } else {
    block->address = reserve(bytes, getpagesize());
    block->backing = (void *)block->address;
    block->portable = true;
    if (mprotect(block->backing, bytes, PROT_READ | PROT_WRITE)) abort();
  }
  memset(block->backing, SIM_POISON, bytes);
  totals.allocations_made++;
  table_insert(&blocks, block->address, block);
  *out = block->address;
  return block;
}

Block *memory_block(uintptr_t *out, size_t bytes, SimMemory kind, int device) {
  bool pinned = kind == SIM_PINNED_MEMORY;
  if (bytes > (pinned ? devices[0].memory : memory_available(device))) return NULL;
  if (!pinned) used[device] += bytes;
  return block_new(out, bytes, kind, device);
}

void memory_retire(Block *block) {
  if (block->kind == SIM_DEVICE_MEMORY) {
    free(block->backing);
  } else {
    void *reserved = mmap(block->backing, block->bytes, PROT_NONE, RESERVE | MAP_FIXED, -1, 0);
    if (reserved == MAP_FAILED) abort();
  }
  if (block->kind != SIM_PINNED_MEMORY) used[block->device] -= block->bytes;
  table_remove(&blocks, block->address);
  free(block);
}

int memory_allocate(uintptr_t *out, size_t bytes, SimMemory kind, bool portable) {
  if (!out) return E_INVALID_VALUE;
  TRY(capture_guard_unsafe());
  if (!bytes) {
    if (!vendor.hip) return E_INVALID_VALUE;
    *out = 0;
    return 0;
  }
  Block *block = memory_block(out, bytes, kind, current_device());
  if (!block) return E_OUT_OF_MEMORY;
  block->portable = portable;
  return 0;
}

static int block_to_free(uintptr_t address, bool pinned, Block **out) {
  Block *block = block_at(address);
  *out = block;
  if (!block || block->address != address) {
    return violation(E_INVALID_VALUE, "%p is freed twice, or is no allocation", (void *)address);
  }
  if (pinned != (block->kind == SIM_PINNED_MEMORY)) {
    return violation(E_INVALID_VALUE, "%p is freed as the wrong kind of memory", (void *)address);
  }
  return pinned ? 0 : require_current(block->device, "memory");
}

int memory_free(uintptr_t address, bool pinned) {
  if (!address) return 0;
  Block *block;
  TRY(capture_guard_unsafe());
  TRY(block_to_free(address, pinned, &block));
  if (vendor.hip) {
    totals.syncs++;
    totals.device_syncs++;
    device_drain(current_device());
  }
  if (block->pending) violation(0, "%p is freed with work pending", (void *)address);
  memory_retire(block);
  return 0;
}

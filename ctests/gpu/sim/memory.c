/* Memory whose addresses are never reused. A device's cannot be touched by the host. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core.h"

enum { ALIGNMENT = 256, RANGE_BYTES = 1 << 28, FREED_POISON = 0xDD };
enum { RESERVE = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE };

Table blocks;
static Table ranges; /* a Span for each reservation of addresses */
static size_t used[SIM_DEVICES];

static size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

/* Fresh addresses with a gap after them, so that no overrun lands in another block. */
static uintptr_t reserve(size_t bytes, size_t unit) {
  static uintptr_t next, end;
  size_t size = round_up(bytes, unit) + unit;
  if (round_up(next, unit) + size > end) {
    Span *range = zeroed(sizeof *range);
    range->bytes = round_up(size, RANGE_BYTES);
    void *start = mmap(NULL, range->bytes, PROT_NONE, RESERVE, -1, 0);
    if (start == MAP_FAILED) abort();
    next = range->address = (uintptr_t)start;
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

int span_check(Span span, int device, bool running) {
  const Block *block = block_at(span.address);
  void *address = (void *)span.address;
  if (!driver_owns(span.address)) {
    return violation(E_INVALID_VALUE, "%p is pageable, or no memory at all", address);
  }
  /* Work recorded for a graph names the graph's own memory before any launch has made it. */
  if (!block || (!running && !block->usable && !block->graph_owned)) {
    return violation(E_INVALID_VALUE, "%p is freed, or out of bounds", address);
  }
  if (running && !block->exists) {
    return violation(E_INVALID_VALUE, "%p is used out of its allocation's stream order", address);
  }
  if (span.bytes > block->bytes - (span.address - block->address)) {
    return violation(E_INVALID_VALUE, "%zu bytes at %p are out of bounds", span.bytes, address);
  }
  if (device >= 0 && !peer_reaches(device, block)) {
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

size_t memory_available(int device) {
  size_t taken = used[device] + pools_reserved(device);
  return capacity(device) > taken ? capacity(device) - taken : 0;
}

int memory_info(size_t *free_bytes, size_t *total) {
  if (free_bytes) *free_bytes = memory_available(current_device());
  if (total) *total = devices[current_device()].memory;
  return 0;
}

static Block *block_new(uintptr_t *out, size_t bytes, SimMemory kind, int device) {
  Block *block = zeroed(sizeof *block);
  *block = (Block){.bytes = bytes, .kind = kind, .device = device, .usable = true, .exists = true};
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

static Block *pool_block(uintptr_t *out, size_t bytes, Pool *pool) {
  if (!pool_take(pool, bytes)) return NULL;
  Block *block = block_new(out, bytes, SIM_DEVICE_MEMORY, pool->device);
  block->pool = pool;
  return block;
}

/* Ends a block's life. A graph's own block keeps its address for the next launch. */
void memory_retire(Block *block) {
  memset(block->backing, FREED_POISON, block->bytes);
  block->exists = false;
  if (block->graph_owned) return;
  if (block->kind == SIM_DEVICE_MEMORY) {
    free(block->backing);
  } else if (mmap(block->backing, block->bytes, PROT_NONE, RESERVE | MAP_FIXED, -1, 0) ==
             MAP_FAILED) {
    abort();
  }
  if (block->pool) {
    if (block->usable) block->pool->used -= block->bytes;
    pool_retire(block->pool, block->bytes);
  } else if (block->kind != SIM_PINNED_MEMORY) {
    used[block->device] -= block->bytes;
  }
  table_remove(&blocks, block->address);
  free(block);
}

void memory_disown(uintptr_t address) {
  Block *block = block_at(address);
  block->graph_owned = false;
  if (!block->usable && !block->pending) memory_retire(block);
}

int memory_allocate(uintptr_t *out, size_t bytes, SimMemory kind, bool portable) {
  if (!out) return E_INVALID_VALUE;
  TRY(capture_guard_unsafe());
  if (!bytes) {
    if (vendor.hip) *out = 0;
    return vendor.hip ? 0 : E_INVALID_VALUE;
  }
  Block *block = memory_block(out, bytes, kind, current_device());
  if (!block) return E_OUT_OF_MEMORY;
  block->portable = portable;
  return 0;
}

static int block_to_free(uintptr_t address, bool pinned, bool captured, Block **out) {
  Block *block = *out = block_at(address);
  if (!block || block->address != address || !(block->usable || (captured && block->graph_owned))) {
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
  TRY(block_to_free(address, pinned, false, &block));
  if (vendor.hip && !(block->ordered && hip_7())) {
    totals.syncs++;
    totals.device_syncs++;
    device_drain(current_device());
  }
  if (block->pending) violation(0, "%p is freed with work pending", (void *)address);
  if (block->graph_owned) block->usable = false;
  memory_retire(block);
  return 0;
}

static void run_allocate(Work *work) {
  Block *block = block_at(work->spans[0].address);
  if (!block) return;
  block->exists = true;
  memset(block->backing, SIM_POISON, block->bytes);
}

static void run_free(Work *work) {
  Block *block = block_at(work->spans[0].address);
  /* What is pending on a graph's own block may be the graph's next launch. */
  if (block->pending && !block->graph_owned) {
    violation(0, "%p is freed with work pending on another stream", (void *)block->address);
  }
  memory_retire(block);
}

static int ordered_stream(void *handle, Stream **out) {
  TRY(stream_use(handle, out));
  if (!devices[(*out)->device].attributes[SIM_STREAM_ORDERED_ALLOCATION]) return E_NOT_SUPPORTED;
  return (*out)->capture ? 0 : capture_guard_risky();
}

int memory_allocate_async(uintptr_t *out, size_t bytes, void *handle) {
  Stream *stream;
  void *pool;
  TRY(stream_use(handle, &stream));
  TRY(pool_default(&pool, stream->device));
  return memory_allocate_from(out, bytes, pool, handle);
}

int memory_allocate_from(uintptr_t *out, size_t bytes, void *pool_handle, void *handle) {
  Stream *stream;
  Pool *pool;
  uintptr_t address = 0;
  TRY(ordered_stream(handle, &stream));
  TRY(pool_find(pool_handle, &pool));
  if (!out) return E_INVALID_VALUE;
  if (bytes) {
    Block *block = stream->capture ? memory_block(&address, bytes, SIM_DEVICE_MEMORY, pool->device)
                                   : pool_block(&address, bytes, pool);
    if (!block) return E_OUT_OF_MEMORY;
    block->ordered = true;
    block->usable = !stream->capture;
    block->exists = false;
    Work work = {.run = run_allocate, .device = stream->device, .effect = ALLOCATES};
    work.spans[work.span_count++] = (Span){address, bytes};
    int status = stream_submit(stream, &work);
    if (status) {
      memory_retire(block);
      return status;
    }
    block->graph_owned = stream->capture != NULL;
  }
  *out = address;
  return 0;
}

int memory_free_async(uintptr_t address, void *handle) {
  Stream *stream;
  Block *block;
  TRY(ordered_stream(handle, &stream));
  if (!address) return vendor.hip ? E_INVALID_VALUE : 0;
  TRY(block_to_free(address, false, stream->capture != NULL, &block));
  if (stream->capture && !block->graph_owned) {
    return violation(E_INVALID_VALUE, "a capture frees memory that no graph owns");
  }
  Work work = {.run = run_free, .device = stream->device, .effect = FREES};
  work.spans[work.span_count++] = (Span){address, block->bytes};
  return stream_submit(stream, &work);
}

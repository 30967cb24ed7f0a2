#include <malloc.h>

#include "backend.h"
#include "fixtures.h"

static void *take(uint64_t bytes) {
  void *memory = allocate(kDLCPU, 0, bytes, kDLFloat, 32);
  CHECK(memory && (uintptr_t)memory % 64 == 0);
  return memory;
}

static void give(void *memory) { CHECK_OK(release(kDLCPU, 0, memory)); }

static void blocks_are_distinct_and_freed_in_any_order(void) {
  unsigned char *blocks[40];
  for (int round = 0; round < 3; ++round) {
    for (int i = 0; i < COUNT(blocks); ++i) memset(blocks[i] = take(i * 100), i, i * 100);
    for (int step = 0; step < COUNT(blocks); ++step) {
      int i = step * 7 % COUNT(blocks);
      for (int at = 0; at < i * 100; ++at) CHECK(blocks[i][at] == i);
      give(blocks[i]);
    }
  }
}

static size_t bytes_in_use(void) { return mallinfo2().uordblks + mallinfo2().hblkhd; }

static void little_is_kept(void) {
  size_t before = bytes_in_use();
  for (uint64_t megabytes = 1; megabytes <= 301; megabytes += 20) give(take(megabytes << 20));
  CHECK(bytes_in_use() <= before + (257 << 20));
}

static void *from_main;

/* What the thread keeps goes with it. */
static void *use_and_exit(void *number) {
  if (!number) give(from_main);
  blocks_are_distinct_and_freed_in_any_order();
  give(take(8 << 20));
  return NULL;
}

int main(void) {
  load_defaults(NULL);
  void *first = take(1 << 20);
  give(first);
  CHECK(take(1 << 20) == first);
  from_main = first;
  size_t before = bytes_in_use();
  run_threads(4, use_and_exit);
  CHECK(bytes_in_use() <= before);
  blocks_are_distinct_and_freed_in_any_order();
  if (scaled(1, 0)) little_is_kept();

  give(NULL);
  CHECK_FAILS(allocate(kDLCPU, 0, UINT64_MAX, 0, 0) ? 0 : -1, "MemoryError",
              "a workspace of 18446744073709551615 bytes");
  CHECK_FAILS(allocate(kDLCPU, 0, 1ull << 60, 0, 0) ? 0 : -1, "MemoryError", "a workspace of");
  CHECK_FAILS(allocate(kDLVulkan, 0, 8, 0, 0) ? 0 : -1, "RuntimeError", "device type 7");
  CHECK_FAILS(release(kDLCUDA, 0, &before), "RuntimeError", "no workspace of that device");
  return 0;
}

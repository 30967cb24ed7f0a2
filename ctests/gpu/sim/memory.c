/* Allocation, and the checks on every access. */
#include <signal.h>

#include "rules.h"

static volatile char *touched;
static void touch(void) { *touched = 1; }

TEST(the_host_cannot_touch_device_memory_or_freed_pinned_memory) {
  use_device(0);
  touched = (char *)new_memory(8);
  IS(in_child(touch), -SIGSEGV);
  OK(PIN(&touched, 8, 1));
  OK(in_child(touch));
  OK(UNPIN((void *)touched));
  IS(in_child(touch), -SIGSEGV);
}

TEST(new_memory_is_poisoned_and_addresses_are_never_reused) {
  Stream stream = start();
  Address first = new_memory(100);
  IS(byte_at(first + 99), SIM_POISON);
  IS((uintptr_t)first % 256, 0);
  OK(FREE(first));
  TRUE(new_memory(100) != first);
  CAUGHT(FILL(first, 0, 1, stream), 1, "freed");
  CAUGHT(FREE(first), 1, "freed twice");
  CAUGHT(UNPIN((void *)new_memory(8)), 1, "wrong kind");
}

TEST(size_0_and_running_out) {
  Address address = (Address)1;
  size_t available, total;
  use_device(0);
  IS(ALLOCATE(&address, 0), PICK(1, 0));
  IS(address, PICK(1, 0));
  IS(ALLOCATE(&address, SIZE_MAX), 2);
  sim->set("memory", 1000);
  Address held = new_memory(600);
  OK(API(MemGetInfo)(&available, &total));
  IS(available, 400);
  IS(ALLOCATE(&address, 600), 2);
  OK(FREE(held));
  OK(ALLOCATE(&address, 600));
}

TEST(accesses_are_checked_for_bounds_direction_overlap_and_device) {
  char host[32], *pinned;
  Stream stream = start();
  Address address = new_memory(16);
  CAUGHT(UPLOAD(address + 1, host, 16, stream), 1, "out of bounds");
  CAUGHT(UPLOAD((Address)host, host + 16, 16, stream), PICK(1, 21), "direction");
  CAUGHT(DOWNLOAD((void *)new_memory(16), address, 16, stream), PICK(1, 21), "direction");
  CAUGHT(UPLOAD(address, NULL, 16, stream), 1, "NULL");
  CAUGHT(MOVE(address, address + 4, 8, stream), 1, "overlap");
  CAUGHT(API(MemsetD32Async)(address + 2, 0, 1, stream), PICK(1, 0), "misaligned");
  CAUGHT(API(MemsetD16Async)(address, 0, 9, stream), 1, "out of bounds");
  CAUGHT(FILL((Address)host, 0, 1, stream), 1, "pageable");
  OK(PIN(&pinned, 16, 0));
  use_device(1);
  Stream other = new_stream();
  CAUGHT(UPLOAD(address, host, 16, other), 1, "wrong device");
  CAUGHT(MOVE(new_memory(16), address, 16, other), 1, "wrong device");
  CAUGHT(UPLOAD(new_memory(16), pinned, 16, other), 1, "wrong device");
}

TEST(fills_repeat_their_element) {
  unsigned char host[8];
  Stream stream = start();
  Address address = new_memory(8);
  OK(API(MemsetD32Async)(address, 0x04030201, 2, stream));
  OK(API(MemsetD16Async)(address, 0x0605, 1, stream));
  OK(DOWNLOAD(host, address, 8, stream));
  OK(SYNC(stream));
  OK(memcmp(host, "\5\6\3\4\1\2\3\4", 8));
}

TEST(a_peer_copy_names_both_devices) {
  use_device(1);
  PICK(const void *, int) one = PICK(sim->current_context(), 1);
  Address to = new_memory(8);
  Stream stream = start();
  PICK(const void *, int) zero = PICK(sim->current_context(), 0);
  Address from = new_memory(8);
#define OWNER(owner) PICK((CUcontext)owner, owner)
  CAUGHT(API(MemcpyPeerAsync)(to, OWNER(zero), from, OWNER(one), 8, stream), 1, "wrong device");
  OK(FILL(from, 9, 8, stream));
  OK(API(MemcpyPeerAsync)(to, OWNER(one), from, OWNER(zero), 8, stream));
  OK(SYNC(stream));
  IS(byte_at(to + 7), 9);
}

static int copy_2d(Address to, size_t to_pitch, Address from, size_t from_pitch, size_t width,
                   size_t height, Stream stream) {
#if HIP
  return hipMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, hipMemcpyDefault, stream);
#else
  CUDA_MEMCPY2D copy = {.WidthInBytes = width, .Height = height};
  copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
  copy.srcDevice = from, copy.srcPitch = from_pitch;
  copy.dstDevice = to, copy.dstPitch = to_pitch;
  return cuMemcpy2DAsync(&copy, stream);
#endif
}

TEST(a_2d_copy_checks_its_pitches) {
  char host[] = "abcdef";
  Stream stream = start();
  Address address = new_memory(12);
  OK(copy_2d(address, 4, (Address)host, 2, 2, 3, stream));
  OK(copy_2d(address + 2, 4, address, 4, 2, 3, stream)); /* interleaved, not overlapping */
  OK(SYNC(stream));
  OK(memcmp(sim->peek((void *)address, 12), "ababcdcdefef", 12));
  CAUGHT(copy_2d(address + 1, 4, address, 4, 2, 3, stream), 1, "overlap");
  CAUGHT(copy_2d(address, 6, (Address)host, 2, 2, 3, stream), 1, "out of bounds");
  IS(copy_2d(address, 1, (Address)host, 2, 2, 3, stream), PICK(1, 12));
  IS(copy_2d(address, (1 << 20) + 1, (Address)host, 2, 2, 1, stream), PICK(1, 12));
  sim->set("refuse_pitches", 1);
  IS(copy_2d(address + 2, 4, address, 4, 2, 3, stream), PICK(1, 12));
}

TEST(pointer_attributes_tell_the_kinds_apart) {
  char host;
  use_device(1);
  Address address = new_memory(8);
#if HIP
  hipPointerAttribute_t found;
  OK(hipPointerGetAttributes(&found, address + 3));
  TRUE(found.type == hipMemoryTypeDevice && found.device == 1);
  OK(hipPointerGetAttributes(&found, sim->allocate(0, 8, SIM_MANAGED_MEMORY)));
  TRUE(found.type == hipMemoryTypeManaged && found.isManaged);
  OK(hipPointerGetAttributes(&found, &host));
  IS(found.type, 0);
#else
  int type, device;
  CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                 CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  void *outs[] = {&type, &device};
  OK(cuPointerGetAttributes(2, names, outs, address + 3));
  TRUE(type == CU_MEMORYTYPE_DEVICE && device == 1);
  OK(cuPointerGetAttributes(2, names, outs, (Address)sim->allocate(0, 8, SIM_PINNED_MEMORY)));
  IS(type, CU_MEMORYTYPE_HOST);
  OK(cuPointerGetAttributes(2, names, outs, (Address)&host));
  IS(type, 0);
#endif
}

TEST(only_hips_free_waits_for_pending_work) {
  Stream stream = start();
  Address address = new_memory(8);
  OK(FILL(address, 1, 8, stream));
  if (HIP) {
    OK(FREE(address));
    IS(sim->counters().device_syncs, 1);
  } else {
    CAUGHT(FREE(address), 0, "work pending");
    CAUGHT(SYNC(stream), 0, "freed"); /* the access is checked again when it runs */
  }
}

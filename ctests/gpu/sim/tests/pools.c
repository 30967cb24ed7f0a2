/* Stream-ordered pools, and peer access. */
#include "rules.h"

typedef PICK(CUmemoryPool, hipMemPool_t) Pool;
#define THRESHOLD PICK(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, hipMemPoolAttrReleaseThreshold)
#define RESERVED PICK(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, hipMemPoolAttrReservedMemCurrent)
#define USED PICK(CU_MEMPOOL_ATTR_USED_MEM_CURRENT, hipMemPoolAttrUsedMemCurrent)
#define ON_A_DEVICE PICK(CU_MEM_LOCATION_TYPE_DEVICE, hipMemLocationTypeDevice)
#define ALLOCATE_FROM(out, bytes, pool, s)           \
  PICK(cuMemAllocFromPoolAsync(out, bytes, pool, s), \
       hipMallocFromPoolAsync((void **)(out), bytes, pool, s))

static Pool new_pool(uint64_t threshold) {
  Pool pool;
  PICK(CUmemPoolProps, hipMemPoolProps) kind = {.location = {ON_A_DEVICE, 0}};
  kind.allocType = PICK(CU_MEM_ALLOCATION_TYPE_PINNED, hipMemAllocationTypePinned);
  OK(API(MemPoolCreate)(&pool, &kind));
  OK(API(MemPoolSetAttribute)(pool, THRESHOLD, &threshold));
  return pool;
}

static uint64_t bytes_of(Pool pool, int attribute) {
  uint64_t bytes;
  OK(API(MemPoolGetAttribute)(pool, attribute, &bytes));
  return bytes;
}

TEST(a_pool_reuses_at_once_and_keeps_what_its_threshold_allows) {
  Stream stream = start();
  Pool pool = new_pool(600);
  Address address;
  sim->set("memory", 1000);
  for (int round = 0; round < 3; round++) {
    OK(ALLOCATE_FROM(&address, 800, pool, stream));
    IS(bytes_of(pool, USED), 800);
    OK(FREE_ON(address, stream));
  }
  IS(bytes_of(pool, USED), 0);
  OK(API(MemPoolTrimTo)(pool, 0));
  IS(bytes_of(pool, RESERVED), 800); /* the frees have not run */
  OK(SYNC(stream));
  IS(bytes_of(pool, RESERVED), 600);
  IS(ALLOCATE(&address, 500), 2);
  IS(ALLOCATE_FROM(&address, 1001, pool, stream), 2);
  OK(API(MemPoolTrimTo)(pool, 0));
  OK(ALLOCATE(&address, 1000));
}

TEST(a_destroyed_pool_lasts_until_its_last_free) {
  Stream stream = start();
  Pool pool = new_pool(UINT64_MAX), shared;
  Address address, more;
  OK(ALLOCATE_FROM(&address, 8, pool, stream));
  OK(API(MemPoolDestroy)(pool));
  CAUGHT(ALLOCATE_FROM(&more, 8, pool, stream), 1, "stale");
  TRUE(sim->counters().pools == 0 && sim->counters().pool_bytes == 8);
  OK(FREE_ON(address, stream) || SYNC(stream));
  IS(sim->counters().pool_bytes, 0);
  OK(API(DeviceGetDefaultMemPool)(&shared, 0));
  CAUGHT(API(MemPoolSetAttribute)(shared, THRESHOLD, &(uint64_t){1}), 0, "host shares");
  CAUGHT(API(MemPoolDestroy)(shared), 1, "default pool");
}

TEST(stream_ordered_allocation_is_unsafe_beside_a_global_capture) {
  Stream stream = start();
  Address address;
  sim->foreign_capture_begin(0);
  CAUGHT(ALLOCATE_ON(&address, 8, stream), UNLESS_HIP(900), "is invalidated");
  IS(sim->foreign_capture_end(), UNLESS_HIP(901));
}

TEST(peer_access_holds_one_way_and_leaves_pools_out) {
  Stream stream = start();
  PICK(CUcontext, int) zero = PICK((CUcontext)sim->current_context(), 0);
  Pool pool = new_pool(0);
  Address plain = new_memory(1), pooled;
  OK(ALLOCATE_FROM(&pooled, 1, pool, stream) || SYNC(stream));
  use_device(1);
  Stream other = new_stream();
  Address far = new_memory(1);
#define COPY(to, from) \
  PICK(cuMemcpyAsync(to, from, 1, other), hipMemcpyAsync(to, from, 1, hipMemcpyDefault, other))
#define ENABLE PICK(cuCtxEnablePeerAccess, hipDeviceEnablePeerAccess)
  OK(COPY(far, plain));
  CAUGHT(FILL(plain, 1, 1, other), 1, "wrong device");
  sim->set("peers", 0);
  IS(ENABLE(zero, 0), PICK(217, 101));
  sim->set("peers", 1);
  OK(ENABLE(zero, 0));
  IS(ENABLE(zero, 0), 704);
  OK(COPY(far, plain) || FILL(plain, 1, 1, other));
  IS(sim->counters().copies_through_host, 1);
  CAUGHT(FILL(pooled, 1, 1, other), 1, "wrong device");
  PICK(CUmemAccessDesc, hipMemAccessDesc) access = {{ON_A_DEVICE, 1}, 3};
  OK(API(MemPoolSetAccess)(pool, &access, 1));
  OK(FILL(pooled, 1, 1, other));
  use_device(0);
  CAUGHT(FILL(far, 1, 1, stream), 1, "wrong device");
}

/* Memory pools. As on a card, the host faults if it touches a GPU's memory: the bytes of each such
 * block lie ARENA_BYTES above its address. Addresses are never reused. */
#include <stdlib.h>
#include <sys/mman.h>

#include "stand_in.h"

#define ARENA_BYTES ((size_t)1 << 40)
enum { PAGE = 4096, GROUP_BYTES = 64 << 10, RESERVE = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE };

/* Each agent has three pools. The third holds kernel arguments on the CPU, and is the memory that a
 * work-group shares on a GPU. A pool's handle is its agent * POOL_KINDS + its kind. */
enum { COARSE, FINE, SPECIAL, POOL_KINDS };

typedef struct Block {
  struct Block *next;
  char *address, *bytes;
  size_t size;
  uint64_t agent;
} Block;

static char *arena;
static size_t arena_used;
static _Atomic size_t used[AGENT_END]; /* read without the lock */
static Block *blocks;

static uint64_t owner(hsa_amd_memory_pool_t pool) { return pool.handle / POOL_KINDS; }

hsa_status_t hsa_amd_agent_iterate_memory_pools(
    hsa_agent_t agent, hsa_status_t (*visit)(hsa_amd_memory_pool_t, void *), void *data) {
  hsa_status_t status = OK;
  for (int kind = 0; kind < POOL_KINDS && !status; kind++) {
    status = visit((hsa_amd_memory_pool_t){agent.handle * POOL_KINDS + kind}, data);
  }
  return status;
}

hsa_status_t hsa_amd_memory_pool_get_info(hsa_amd_memory_pool_t pool,
                                          hsa_amd_memory_pool_info_t attribute, void *out) {
#define FLAG(name) HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_##name
  static const uint32_t flags[] = {[COARSE] = FLAG(COARSE_GRAINED),
                                   [FINE] = FLAG(FINE_GRAINED),
                                   [SPECIAL] = FLAG(FINE_GRAINED) | FLAG(KERNARG_INIT)};
  int kind = pool.handle % POOL_KINDS;
  bool group = kind == SPECIAL && owner(pool) != CPU;
  switch (attribute) {
    case HSA_AMD_MEMORY_POOL_INFO_SEGMENT:
      ANSWER(hsa_amd_segment_t, group ? HSA_AMD_SEGMENT_GROUP : HSA_AMD_SEGMENT_GLOBAL);
    case HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS:
      ANSWER(uint32_t, flags[kind]);
    case HSA_AMD_MEMORY_POOL_INFO_SIZE:
      ANSWER(size_t, group ? GROUP_BYTES : AGENT_MEMORY);
    case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_GRANULE:
    case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_REC_GRANULE:
      ANSWER(size_t, PAGE);
    default:
      fatal("pool attribute %d is unknown", attribute);
  }
}

hsa_status_t hsa_amd_agent_memory_pool_get_info(hsa_agent_t agent, hsa_amd_memory_pool_t pool,
                                                hsa_amd_agent_memory_pool_info_t attribute,
                                                void *out) {
  if (attribute == HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS) {
    bool hidden = agent.handle == CPU && owner(pool) != CPU;
    ANSWER(hsa_amd_memory_pool_access_t, hidden ? HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED
                                                : HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT);
  }
  if (attribute == HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS) ANSWER(uint32_t, 1);
  ANSWER(hsa_amd_memory_pool_link_info_t,
         (hsa_amd_memory_pool_link_info_t){.atomic_support_32bit = true,
                                           .atomic_support_64bit = true,
                                           .link_type = HSA_AMD_LINK_INFO_TYPE_PCIE,
                                           .numa_distance = 20});
}

size_t memory_available(uint64_t agent) { return AGENT_MEMORY - used[agent]; }

static Block *block_new(uint64_t agent, size_t size) {
  if (!arena) arena = mmap(NULL, 2 * ARENA_BYTES, PROT_NONE, RESERVE, -1, 0);
  if (arena == MAP_FAILED) fatal("no addresses could be reserved");
  size_t with_gap = (size / PAGE + 2) * PAGE;
  char *bytes = arena + ARENA_BYTES + arena_used;
  if (size > memory_available(agent) || with_gap > ARENA_BYTES - arena_used) return NULL;
  if (mprotect(bytes, size, PROT_READ | PROT_WRITE)) return NULL;
  arena_used += with_gap;
  used[agent] += size;
  Block *block = zeroed(sizeof *block);
  *block = (Block){blocks, agent == CPU ? bytes : bytes - ARENA_BYTES, bytes, size, agent};
  blocks = block;
  return block;
}

hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t pool, size_t size, uint32_t,
                                          void **out) {
  lock();
  Block *block = block_new(owner(pool), size);
  if (block) *out = block->address;
  unlock();
  return block ? OK : HSA_STATUS_ERROR_OUT_OF_RESOURCES;
}

hsa_status_t hsa_amd_memory_pool_free(void *address) {
  if (!address) return OK;
  lock();
  Block **link = &blocks;
  while (*link && (*link)->address != address) link = &(*link)->next;
  Block *block = *link;
  if (!block) fatal("%p is freed twice, or is no allocation", address);
  *link = block->next;
  used[block->agent] -= block->size;
  void *reserved = mmap(block->bytes, block->size, PROT_NONE, RESERVE | MAP_FIXED, -1, 0);
  if (reserved == MAP_FAILED) fatal("freed memory could not be protected");
  unlock();
  free(block);
  return OK;
}

void *memory_reach(const void *address, size_t bytes) {
  const char *start = address;
  if (!bytes || (uintptr_t)start - (uintptr_t)arena >= 2 * ARENA_BYTES) return (void *)start;
  lock();
  const Block *block = blocks;
  while (block && (start < block->address || start + bytes > block->address + block->size)) {
    block = block->next;
  }
  if (!block) fatal("%zu bytes at %p are used, but freed or out of bounds", bytes, start);
  void *reached = block->bytes + (start - block->address);
  unlock();
  return reached;
}

/* Every device reaches all memory, the host's pageable memory too, at the same address. */
hsa_status_t hsa_amd_agents_allow_access(uint32_t, const hsa_agent_t *, const uint32_t *,
                                         const void *) {
  return OK;
}

hsa_status_t hsa_amd_memory_lock_to_pool(void *address, size_t, hsa_agent_t *, int,
                                         hsa_amd_memory_pool_t, uint32_t, void **out) {
  ANSWER(void *, address);
}

hsa_status_t hsa_amd_memory_unlock(void *) { return OK; }
hsa_status_t hsa_memory_register(void *, size_t) { return OK; }
hsa_status_t hsa_memory_deregister(void *, size_t) { return OK; }

/* HIP asks only about pointers that it does not know itself. */
hsa_status_t hsa_amd_pointer_info(const void *, hsa_amd_pointer_info_t *out, void *(*)(size_t),
                                  uint32_t *, hsa_agent_t **) {
  out->type = HSA_EXT_POINTER_TYPE_UNKNOWN;
  return OK;
}

/* Stream-ordered pools: how much of its device's memory each one holds, and who may reach it. */
#include <stdlib.h>

#include "core.h"

Table pools;

static void *pool_new(int device) {
  Pool *pool = zeroed(sizeof *pool);
  pool->device = device;
  pool->reachable[device] = true;
  return handle_new(&pools, pool);
}

static int check_support(int device) {
  TRY(device_check(device));
  return devices[device].attributes[SIM_STREAM_ORDERED_ALLOCATION] ? 0 : E_NOT_SUPPORTED;
}

int pool_default(void **out, int device) {
  static void *defaults[SIM_DEVICES];
  TRY(check_support(device));
  if (!out) return E_INVALID_VALUE;
  if (!defaults[device]) {
    defaults[device] = pool_new(device);
    ((Pool *)handle_find(&pools, defaults[device]))->is_default = true;
  }
  *out = defaults[device];
  return 0;
}

int pool_create(void **out, int device) {
  TRY(check_support(device));
  TRY(capture_guard_risky());
  if (!out) return E_INVALID_VALUE;
  *out = pool_new(device);
  return 0;
}

int pool_find(void *handle, Pool **out) {
  *out = handle_find(&pools, handle);
  if (*out && !(*out)->destroyed) return 0;
  return violation(E_INVALID_VALUE, "%p is a stale handle, or no pool", handle);
}

/* Only memory whose free has run can go back to the device. */
static void shrink(Pool *pool, size_t keep) {
  if (keep < pool->outstanding) keep = pool->outstanding;
  if (keep < pool->reserved) pool->reserved = keep;
}

int pool_destroy(void *handle) {
  Pool *pool;
  TRY(pool_find(handle, &pool));
  TRY(capture_guard_risky());
  if (pool->is_default) return violation(E_INVALID_VALUE, "a default pool is destroyed");
  pool->destroyed = true;
  shrink(pool, 0);
  return 0;
}

int pool_trim(void *handle, size_t keep) {
  Pool *pool;
  TRY(pool_find(handle, &pool));
  TRY(capture_guard_risky());
  shrink(pool, keep);
  return 0;
}

int pool_get(void *handle, PoolAttribute attribute, uint64_t *out) {
  Pool *pool;
  TRY(pool_find(handle, &pool));
  if (attribute == POOL_OTHER) {
    return violation(E_INVALID_VALUE, "an attribute that is not simulated");
  }
  if (!out) return E_INVALID_VALUE;
  *out = attribute == POOL_THRESHOLD  ? pool->threshold
         : attribute == POOL_RESERVED ? pool->reserved
                                      : pool->used;
  return 0;
}

int pool_set(void *handle, PoolAttribute attribute, const uint64_t *value) {
  Pool *pool;
  TRY(pool_find(handle, &pool));
  if (attribute != POOL_THRESHOLD || !value) {
    return violation(E_INVALID_VALUE, "an attribute that is not simulated");
  }
  if (pool->is_default) violation(0, "the default pool, which the host shares, is reconfigured");
  pool->threshold = *value;
  return 0;
}

int pool_set_access(void *handle, int device, bool reachable) {
  Pool *pool;
  TRY(pool_find(handle, &pool));
  TRY(device_check(device));
  if (device == pool->device) return reachable ? 0 : E_INVALID_VALUE;
  if (!options.peers) return E_INVALID_DEVICE;
  pool->reachable[device] = reachable;
  return 0;
}

bool pool_take(Pool *pool, size_t bytes) {
  size_t idle = pool->reserved - pool->used;
  if (bytes > idle) {
    if (bytes - idle > memory_available(pool->device)) return false;
    pool->reserved += bytes - idle;
  }
  pool->used += bytes;
  pool->outstanding += bytes;
  return true;
}

void pool_retire(Pool *pool, size_t bytes) {
  pool->outstanding -= bytes;
  if (pool->destroyed) shrink(pool, 0);
}

size_t pools_reserved(int device) {
  size_t bytes = 0;
  EACH(Pool, pool, pools) bytes += pool->device == device ? pool->reserved : 0;
  return bytes;
}

void pools_release_excess(void) { EACH(Pool, pool, pools) shrink(pool, pool->threshold); }

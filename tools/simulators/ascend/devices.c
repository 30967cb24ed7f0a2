/* ACL's life cycle, statuses, devices and contexts. */
#include <stdio.h>

#include "front.h"

const Vendor vendor = {.ascend = true,
                       .name = "ACL",
                       .options_variable = "TENON_SIM_ASCEND",
                       .device_type = 21,
                       .elf_machine = 0x1029,
                       .version = CHIP_910B,
                       .bad_launch = E_INVALID_VALUE,
                       .bad_pitch = E_INVALID_VALUE,
                       .bad_direction = E_INVALID_VALUE};

static _Atomic bool finalized;
static int initializations;
static _Thread_local char recent_message[128], taken_message[128];

static aclError translated(int status) {
  switch (status) {
#define MAP(ours, theirs) \
  case E_##ours:          \
    return ACL_ERROR_##theirs;
    MAP(INVALID_VALUE, RT_PARAM_INVALID)
    MAP(OUT_OF_MEMORY, RT_MEMORY_ALLOCATION)
    MAP(NOT_INITIALIZED, UNINITIALIZE)
    MAP(DEINITIALIZED, UNINITIALIZE)
    MAP(NO_DEVICE, RT_NO_DEVICE)
    MAP(INVALID_DEVICE, RT_INVALID_DEVICEID)
    MAP(INVALID_IMAGE, RT_PARAM_INVALID)
    MAP(NO_BINARY, RT_PARAM_INVALID)
    MAP(INVALID_CONTEXT, RT_CONTEXT_NULL)
    MAP(CONTEXT_DESTROYED, RT_CONTEXT_NULL)
    MAP(PEER_UNSUPPORTED, RT_FEATURE_NOT_SUPPORT)
    MAP(INVALID_HANDLE, RT_INVALID_HANDLE)
    MAP(ILLEGAL_STATE, RT_STREAM_CAPTURED)
    MAP(NOT_FOUND, RT_INTERNAL_ERROR)
    MAP(NOT_READY, RT_EVENT_NOT_COMPLETE)
    MAP(ILLEGAL_ADDRESS, RT_AICORE_EXCEPTION)
    MAP(LAUNCH_FAILED, RT_AICORE_EXCEPTION)
    MAP(NOT_SUPPORTED, RT_FEATURE_NOT_SUPPORT)
    MAP(UNSUPPORTED, RT_CAPTURE_MODE_NOT_SUPPORT)
    MAP(INVALIDATED, RT_STREAM_CAPTURE_INVALIDATED)
    MAP(MERGE, RT_CAPTURE_DEPENDENCY)
    MAP(ISOLATION, RT_CAPTURE_DEPENDENCY)
    MAP(UNMATCHED, RT_STREAM_CAPTURE_UNMATCHED)
    MAP(UNJOINED, RT_STREAM_UNJOINED)
    MAP(IMPLICIT, RT_STREAM_CAPTURE_IMPLICIT)
    MAP(CAPTURED_EVENT, RT_EVENT_CAPTURED)
    MAP(WRONG_THREAD, RT_STREAM_CAPTURE_WRONG_THREAD)
    default: /* one of ACL's own, or one that no ACL has given yet */
      return status;
  }
}

aclError finish(const char *call, int status) {
  status = translated(status);
  if (status) snprintf(recent_message, sizeof recent_message, "EE9999: %s\n  is refused\n", call);
  return status;
}

const char *aclGetRecentErrMsg(void) {
  snprintf(taken_message, sizeof taken_message, "%s", recent_message);
  recent_message[0] = 0;
  return taken_message[0] ? taken_message : NULL;
}

int refuse_after_shutdown(void) {
  lock();
  int status = 0;
  if (options.shutdown || finalized) {
    const char *end = options.shutdown ? "exit" : "aclFinalize";
    status = violation(E_DEINITIALIZED, "called after %s", end);
  }
  unlock();
  return status;
}

static int initialize(const char *configuration) {
  if (configuration) return violation(ACL_ERROR_INVALID_PARAM, "a configuration is not simulated");
  TRY(driver_init(0));
  return initializations++ ? ACL_ERROR_REPEAT_INITIALIZE : 0;
}

/* It ends ACL for every user in the process, whatever the count. */
static int finalize(void) {
  finalized = true;
  return 0;
}

const char *aclrtGetSocName(void) {
  if (options.version == CHIP_910A) return "Ascend910A";
  if (options.version == CHIP_910B) return "Ascend910B3";
  if (options.version == CHIP_310P) return "Ascend310P3";
  return "Ascend950PR_9599";
}

static int version(int32_t *major, int32_t *minor, int32_t *patch) {
  TRY(store(major, 1));
  TRY(store(minor, 17));
  return store(patch, 0);
}

static int device_info(uint32_t device, aclrtDevAttr attribute, int64_t *out) {
  TRY(device_check((int)device));
  if (!out) return E_INVALID_VALUE;
  switch (attribute) {
    case ACL_DEV_ATTR_AICORE_CORE_NUM:
      *out = devices[device].attributes[SIM_MULTIPROCESSORS];
      return 0;
    case ACL_DEV_ATTR_L2_CACHE_SIZE:
      *out = devices[device].attributes[SIM_L2_BYTES];
      return 0;
    case ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE:
      if (options.version == CHIP_310P) return E_INVALID_VALUE;
      *out = (int64_t)devices[device].memory;
      return 0;
    default:
      return violation(E_INVALID_VALUE, "an attribute that is not simulated");
  }
}

/* Asking is no mistake, so neither of these is a violation on a thread with no context. */
static int get_device(int32_t *out) {
  return context_current() ? store(out, current_device()) : E_INVALID_CONTEXT;
}

static int get_context(aclrtContext *out) {
  if (!out) return E_INVALID_VALUE;
  if (!context_current()) return E_INVALID_CONTEXT;
  *out = (void *)context_current();
  return 0;
}

/* The core's green contexts stand for those that the host creates. */
static bool is_created[SIM_DEVICES];

/* ACL has no pop, so a set counts as one if it brings back the context that the last set left. */
static _Thread_local const Context *replaced[STACK_LIMIT];
static _Thread_local int replaced_count;

static bool set_restores(aclrtContext context) {
  return replaced_count && replaced[replaced_count - 1] == context;
}

static int set_context(aclrtContext context) {
  if (!context) return violation(ACL_ERROR_INVALID_PARAM, "a thread cannot go back to no context");
  const Context *before = context_current();
  const Context *wanted = context;
  TRY(context_check(wanted));
  if (wanted->green && !is_created[wanted->device]) return E_CONTEXT_DESTROYED;
  if (set_restores(context)) {
    replaced_count--;
  } else if (before && before != context && replaced_count < STACK_LIMIT) {
    replaced[replaced_count++] = before;
  }
  return context_set(context);
}

static int set_device(int device) {
  const Context *context;
  TRY(context_retain(&context, device));
  return set_context((void *)context);
}

static int create_context(aclrtContext *out, int device) {
  TRY(device_check(device));
  if (!out) return E_INVALID_VALUE;
  if (is_created[device]) return violation(E_NOT_SUPPORTED, "a second context is not simulated");
  is_created[device] = true;
  *out = (void *)&green_contexts[device];
  return context_set(*out);
}

static int destroy_context(const Context *context) {
  TRY(context_check(context));
  if (!context->green) return violation(E_INVALID_VALUE, "a default context is destroyed");
  is_created[context->device] = false;
  return context == context_current() ? context_set(NULL) : 0;
}

static int enable_peer(int peer, uint32_t flags) {
  int status = peer_enable(peer, flags);
  return status == E_PEER_ENABLED ? 0 : status;
}

API(aclInit, (const char *configuration), BEFORE_INIT, initialize(configuration))
API(aclFinalize, (void), SURVIVES, finalize())
API(aclrtGetVersion, (int32_t *major, int32_t *minor, int32_t *patch), BEFORE_INIT,
    version(major, minor, patch))
API(aclrtGetDeviceCount, (uint32_t *out), SURVIVES, device_count((int *)out))
API(aclrtGetDeviceInfo, (uint32_t device, aclrtDevAttr attribute, int64_t *out), SURVIVES,
    device_info(device, attribute, out))
API(aclrtSetDevice, (int32_t device), SURVIVES | MAY_BLOCK, set_device(device))
API(aclrtGetDevice, (int32_t *out), SURVIVES, get_device(out))
API(aclrtResetDevice, (int32_t device), SURVIVES, context_release(device))
API(aclrtSynchronizeDevice, (void), NEEDS_CONTEXT | COMPLETES, device_synchronize())
API(aclrtCreateContext, (aclrtContext *out, int32_t device), 0, create_context(out, device))
API(aclrtDestroyContext, (aclrtContext context), COMPLETES, destroy_context(context))
API(aclrtGetCurrentContext, (aclrtContext *out), SURVIVES, get_context(out))
API(aclrtSetCurrentContext, (aclrtContext context), set_restores(context) ? RESTORES : SURVIVES,
    set_context(context))
API(aclrtDeviceCanAccessPeer, (int32_t *out, int32_t device, int32_t peer), SURVIVES,
    peer_possible(out, device, peer))
API(aclrtDeviceEnablePeerAccess, (int32_t peer, uint32_t flags), NEEDS_CONTEXT,
    enable_peer(peer, flags))

/* The two devices, and which of them is current on a thread. */
#include <stdio.h>

#include "core.h"

/* clang-format off */
const SimDevice devices[SIM_DEVICES] = {
    {"Simulated GPU 0", "gfx942:sramecc+:xnack-", (size_t)1 << 30, {
        [SIM_MULTIPROCESSORS] = 132, [SIM_WARP_SIZE] = 32,
        [SIM_CAPABILITY_MAJOR] = 9, [SIM_CAPABILITY_MINOR] = 0,
        [SIM_THREADS_PER_BLOCK] = 1024, [SIM_THREADS_PER_MULTIPROCESSOR] = 2048,
        [SIM_BLOCK_X] = 1056, [SIM_BLOCK_Y] = 1008, [SIM_BLOCK_Z] = 62,
        [SIM_GRID_X] = 2147483647, [SIM_GRID_Y] = 65535, [SIM_GRID_Z] = 65534,
        [SIM_SHARED_PER_BLOCK] = 49152, [SIM_SHARED_PER_BLOCK_OPT_IN] = 232448,
        [SIM_SHARED_PER_MULTIPROCESSOR] = 233472,
        [SIM_CLOCK_KHZ] = 1980000, [SIM_MEMORY_CLOCK_KHZ] = 2619000,
        [SIM_L2_BYTES] = 50 << 20, [SIM_MAX_PITCH] = 1 << 20,
        [SIM_CLUSTER_LAUNCH] = 1}},
    {"Simulated GPU 1", "gfx90a:sramecc+:xnack-", (size_t)1 << 29, {
        [SIM_MULTIPROCESSORS] = 84, [SIM_WARP_SIZE] = 64,
        [SIM_CAPABILITY_MAJOR] = 8, [SIM_CAPABILITY_MINOR] = 6,
        [SIM_THREADS_PER_BLOCK] = 768, [SIM_THREADS_PER_MULTIPROCESSOR] = 1536,
        [SIM_BLOCK_X] = 800, [SIM_BLOCK_Y] = 704, [SIM_BLOCK_Z] = 48,
        [SIM_GRID_X] = 2147483646, [SIM_GRID_Y] = 65533, [SIM_GRID_Z] = 65532,
        [SIM_SHARED_PER_BLOCK] = 40960, [SIM_SHARED_PER_BLOCK_OPT_IN] = 101376,
        [SIM_SHARED_PER_MULTIPROCESSOR] = 102400,
        [SIM_CLOCK_KHZ] = 1740000, [SIM_MEMORY_CLOCK_KHZ] = 7251000,
        [SIM_L2_BYTES] = 6 << 20, [SIM_MAX_PITCH] = 1 << 19,
        [SIM_CLUSTER_LAUNCH] = 0}},
};
/* clang-format on */

const Context primary_contexts[SIM_DEVICES] = {{0, .primary = true}, {1, .primary = true}};
const Context green_contexts[SIM_DEVICES] = {{0, .primary = true, .green = true},
                                             {1, .primary = true, .green = true}};
/* Those that the host created itself. */
static const Context host_contexts[SIM_DEVICES] = {{.device = 0}, {.device = 1}};

static int retains[SIM_DEVICES];
static bool host_retains[SIM_DEVICES];

int store(int *out, int value) {
  if (!out) return E_INVALID_VALUE;
  *out = value;
  return 0;
}

int device_check(int device) {
  return device >= 0 && device < options.devices ? 0 : E_INVALID_DEVICE;
}

int device_count(int *out) { return store(out, (int)options.devices); }

int device_get(int *out, int ordinal) {
  TRY(device_check(ordinal));
  return store(out, ordinal);
}

int device_name(char *out, int size, int device) {
  TRY(device_check(device));
  if (!out || size <= 0) return E_INVALID_VALUE;
  snprintf(out, size, "%s", devices[device].name);
  return 0;
}

int device_pci_id(char *out, int size, int device) {
  TRY(device_check(device));
  if (!out || size <= 0) return E_INVALID_VALUE;
  /* NVIDIA writes the digits in upper case, and AMD in lower. */
  const char *format = vendor.hip ? "0000:%02x:00.0" : "0000:%02X:00.0";
  return snprintf(out, size, format, 0x1A + device) < size ? 0 : E_INVALID_VALUE;
}

int device_attribute(int *out, int attribute, int device) {
  TRY(device_check(device));
  if (attribute < 0) return violation(E_INVALID_VALUE, "an attribute that is not simulated");
  return store(out, devices[device].attributes[attribute]);
}

int device_memory(size_t *out, int device) {
  TRY(device_check(device));
  if (!out) return E_INVALID_VALUE;
  *out = devices[device].memory;
  return 0;
}

const Context *context_current(void) {
  if (vendor.hip) return &primary_contexts[thread.device];
  return thread.depth ? thread.stack[thread.depth - 1] : NULL;
}

int current_device(void) {
  if (thread.device_override != NO_DEVICE) return thread.device_override;
  const Context *context = context_current();
  return context ? context->device : NO_DEVICE;
}

const Context *context_for_new(void) {
  if (thread.device_override != NO_DEVICE) return &primary_contexts[thread.device_override];
  const Context *current = context_current();
  return current && current->green ? current : &primary_contexts[current_device()];
}

int require_current(int device, const char *what) {
  if (device == current_device()) return 0;
  return violation(E_INVALID_HANDLE, "%s of device %d is used on the wrong device, %d", what,
                   device, current_device());
}

int context_check(const Context *context) {
  for (int device = 0; device < SIM_DEVICES; device++) {
    if (context == &host_contexts[device]) return 0;
    if (context == &green_contexts[device]) return 0;
    if (context != &primary_contexts[device]) continue;
    if (retains[device] || host_retains[device]) return 0;
    return violation(E_CONTEXT_DESTROYED, "the primary context is not retained");
  }
  return violation(E_INVALID_CONTEXT, "%p is no context", (const void *)context);
}

int context_retain(const Context **out, int device) {
  TRY(device_check(device));
  if (!out) return E_INVALID_VALUE;
  retains[device]++;
  totals.retains++;
  *out = &primary_contexts[device];
  return 0;
}

int context_release(int device) {
  TRY(device_check(device));
  if (!retains[device]) return violation(E_INVALID_CONTEXT, "the context is not retained");
  totals.retains--;
  retains[device]--;
  if (retains[device] || host_retains[device]) return 0;
  device_drain(device);
  for (size_t i = blocks.count; i--;) {
    Block *block = blocks.entries[i].value;
    if (block->device != device) continue;
    violation(0, "the last release resets the context, and with it live memory");
    memory_retire(block);
  }
  return 0;
}

int context_push(const Context *context) {
  TRY(context_check(context));
  if (thread.depth == STACK_LIMIT) return violation(E_OUT_OF_MEMORY, "contexts are never popped");
  thread.stack[thread.depth++] = context;
  return 0;
}

int context_pop(const Context **out) {
  if (!thread.depth) return violation(E_INVALID_CONTEXT, "the context stack is empty");
  thread.depth--;
  if (out) *out = thread.stack[thread.depth];
  return 0;
}

int context_set(const Context *context) {
  if (context) TRY(context_check(context));
  if (thread.depth) thread.depth--;
  return context ? context_push(context) : 0;
}

void context_set_by_host(int device, bool primary) {
  if (vendor.hip) {
    thread.device = device < 0 ? 0 : device;
    thread.depth = 0;
  } else if (device < 0) {
    context_set(NULL);
  } else if (primary) {
    host_retains[device] = true;
    context_set(&primary_contexts[device]);
  } else {
    context_set(&host_contexts[device]);
  }
}

/* HIP has no pop, so a set counts as one if it brings back the device that the last set left. */
bool device_set_restores(int device) {
  return thread.depth && thread.stack[thread.depth - 1]->device == device;
}

int device_set(int device) {
  TRY(device_check(device));
  if (device_set_restores(device)) {
    thread.depth--;
  } else if (device != thread.device) {
    thread.stack[thread.depth++] = context_current();
  }
  thread.device = device;
  return 0;
}

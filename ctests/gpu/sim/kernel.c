/* Modules and launches. A kernel's body is a host function that a test defined by name. */
#include <stdlib.h>
#include <string.h>

#include "core.h"

enum { CLUSTER_LIMIT = 8 };

typedef struct Kernel {
  struct Kernel *next;
  char *name, *signature;
  SimKernel body;
} Kernel;

typedef struct {
  int device;
  Image image;          /* a copy */
  const void *original; /* of a binary image, which a driver may go on reading */
  int64_t pending;
} Module;

typedef struct {
  void *module;
  const Kernel *kernel;
  int shared_limit;
} Function;

Table modules;
static Table functions;
static Kernel *kernels;
static int running_device;

static Kernel *kernel_named(const char *name) {
  Kernel *kernel = kernels;
  while (kernel && strcmp(kernel->name, name)) kernel = kernel->next;
  return kernel;
}

static size_t size_of(char letter) {
  if (!strchr("bhifldp", letter)) abort();
  return letter == 'b' ? 1 : letter == 'h' ? 2 : strchr("if", letter) ? 4 : 8;
}

void kernel_define(const char *name, const char *signature, SimKernel body) {
  if (strlen(signature) > ARGUMENT_LIMIT) abort();
  Kernel *kernel = zeroed(sizeof *kernel);
  *kernel = (Kernel){kernels, strdup(name), strdup(signature), body};
  kernels = kernel;
}

int module_load(void **out, const void *data) {
  Image image;
  if (!out) return E_INVALID_VALUE;
  TRY(capture_guard_unsafe());
  TRY(image_read(data, &image));
  Module *module = zeroed(sizeof *module);
  module->device = current_device();
  module->original = image.text ? NULL : data;
  module->image = image;
  module->image.bytes = memcpy(zeroed(image.size), data, image.size);
  *out = handle_new(&modules, module);
  return 0;
}

int module_check(void *handle) {
  const Module *module = handle_find(&modules, handle);
  if (!module) return violation(E_INVALID_HANDLE, "%p is an unloaded module, or none", handle);
  if (module->original && memcmp(module->original, module->image.bytes, module->image.size)) {
    return violation(E_INVALID_IMAGE, "a binary image changed before its module was unloaded");
  }
  return 0;
}

void module_count_work(void *handle, int change) {
  Module *module = handle_find(&modules, handle);
  if (module) module->pending += change;
}

static int module_use(void *handle, Module **out) {
  TRY(module_check(handle));
  *out = handle_find(&modules, handle);
  return require_current((*out)->device, "a module");
}

int module_unload(void *handle) {
  Module *module;
  TRY(capture_guard_unsafe());
  TRY(module_use(handle, &module));
  if (module->pending) violation(0, "a module is unloaded with work pending");
  for (size_t i = functions.count; i--;) {
    Function *function = functions.entries[i].value;
    if (function->module != handle) continue;
    table_remove(&functions, functions.entries[i].key);
    free(function);
  }
  table_remove(&modules, (uintptr_t)handle);
  free((void *)module->image.bytes);
  free(module);
  return 0;
}

int module_function(void **out, void *handle, const char *name) {
  Module *module;
  TRY(module_use(handle, &module));
  if (!out || !name) return E_INVALID_VALUE;
  if (!image_names(module->image, name)) return E_NOT_FOUND;
  const Kernel *kernel = kernel_named(name);
  if (!kernel) return violation(E_NOT_FOUND, "the test has not defined the kernel '%s'", name);
  for (size_t i = 0; i < functions.count; i++) {
    const Function *known = functions.entries[i].value;
    if (known->module != handle || known->kernel != kernel) continue;
    *out = (void *)functions.entries[i].key;
    return 0;
  }
  /* AMD's devices need no opt-in. */
  SimAttribute limit = vendor.hip ? SIM_SHARED_PER_BLOCK_OPT_IN : SIM_SHARED_PER_BLOCK;
  Function *function = zeroed(sizeof *function);
  *function = (Function){handle, kernel, devices[module->device].attributes[limit]};
  *out = handle_new(&functions, function);
  return 0;
}

static int function_use(void *handle, Function **out) {
  Module *module;
  *out = handle_find(&functions, handle);
  if (!*out) return violation(E_INVALID_HANDLE, "%p is a stale handle, or no function", handle);
  return module_use((*out)->module, &module);
}

int kernel_allow_shared(void *handle, int bytes) {
  Function *function;
  TRY(function_use(handle, &function));
  if (bytes < 0 || bytes > devices[current_device()].attributes[SIM_SHARED_PER_BLOCK_OPT_IN]) {
    return E_INVALID_VALUE;
  }
  function->shared_limit = bytes;
  return 0;
}

int kernel_parameter(void *handle, size_t index, size_t *offset, size_t *size) {
  Function *function;
  TRY(function_use(handle, &function));
  const char *signature = function->kernel->signature;
  if (!offset || index >= strlen(signature)) return E_INVALID_VALUE;
  size_t end = 0;
  for (size_t i = 0; i <= index; i++) {
    size_t bytes = size_of(signature[i]);
    *offset = (end + bytes - 1) / bytes * bytes;
    end = *offset + bytes;
  }
  if (size) *size = end - *offset;
  return 0;
}

static int check_shape(const SimLaunch *launch, const int *limits) {
  uint64_t threads = 1, cluster = 1;
  for (int axis = 0; axis < 3; axis++) {
    uint64_t grid = launch->grid[axis], block = launch->block[axis];
    if (!grid || !block || grid > (uint64_t)limits[SIM_GRID_X + axis] ||
        block > (uint64_t)limits[SIM_BLOCK_X + axis] || (vendor.hip && grid * block >> 32)) {
      return vendor.bad_launch;
    }
    threads *= block;
  }
  if (threads > (uint64_t)limits[SIM_THREADS_PER_BLOCK]) return vendor.bad_launch;
  if (!launch->cluster[0] && !launch->cluster[1] && !launch->cluster[2]) return 0;
  if (!limits[SIM_CLUSTER_LAUNCH]) return E_NOT_SUPPORTED;
  for (int axis = 0; axis < 3; axis++) {
    unsigned size = launch->cluster[axis];
    if (!size || launch->grid[axis] % size) return vendor.bad_cluster;
    cluster *= size;
  }
  return cluster > CLUSTER_LIMIT ? vendor.bad_cluster : 0;
}

static void *kernel_memory(const void *address, size_t bytes) {
  Span span = {(uintptr_t)address, bytes};
  return span_check(span, running_device, true) ? NULL : span_host(span);
}

static void run_kernel(Work *work) {
  void *args[ARGUMENT_LIMIT];
  for (int i = 0; i < ARGUMENT_LIMIT; i++) args[i] = &work->kernel.values[i];
  SimLaunch launch = work->kernel.launch;
  launch.args = args;
  launch.memory = kernel_memory;
  running_device = launch.device = work->device;
  /* A driver call from the body, which is refused, must not disturb the call that runs it. */
  const char *call = thread.call;
  int verdict = thread.verdict;
  thread.in_kernel = true;
  int status = work->kernel.body(&launch);
  thread.in_kernel = false;
  thread.call = call;
  thread.verdict = verdict;
  totals.launches++;
  if (status) options.sticky = status;
}

static int submit_launch(const Kernel *kernel, void *module, SimLaunch launch, void *handle) {
  Stream *stream;
  TRY(stream_use(handle, &stream));
  TRY(check_shape(&launch, devices[stream->device].attributes));
  Work work = {.run = run_kernel, .device = stream->device, .module = module};
  work.kernel.body = kernel->body;
  work.kernel.launch = launch;
  for (int i = 0; kernel->signature[i]; i++) {
    if (!launch.args || !launch.args[i]) {
      return violation(E_INVALID_VALUE, "argument %d of '%s' is missing", i, kernel->name);
    }
    memcpy(&work.kernel.values[i], launch.args[i], size_of(kernel->signature[i]));
    if (kernel->signature[i] == 'p' && work.kernel.values[i]) {
      work.spans[work.span_count++] = (Span){work.kernel.values[i], 1};
    }
  }
  return stream_submit(stream, &work);
}

int kernel_launch(void *handle, SimLaunch launch, void *stream, void **extra) {
  Function *function;
  TRY(function_use(handle, &function));
  if (extra) return violation(E_INVALID_VALUE, "`extra` is not NULL");
  if (launch.shared_bytes > (unsigned)function->shared_limit) return E_INVALID_VALUE;
  return submit_launch(function->kernel, function->module, launch, stream);
}

int kernel_launch_by_name(const char *name, void *stream, void **args) {
  const Kernel *kernel = kernel_named(name);
  if (!kernel) return violation(E_NOT_FOUND, "the test has not defined the kernel '%s'", name);
  if (options.sticky) return (int)options.sticky;
  SimLaunch launch = {.grid = {1, 1, 1}, .block = {1, 1, 1}, .args = args};
  return submit_launch(kernel, NULL, launch, stream);
}

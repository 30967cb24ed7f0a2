/* Modules and launches. A kernel's body is a host function that a test defined by name. */
#include <stdlib.h>
#include <string.h>

#include "core.h"

enum { CLUSTER_LIMIT = 8, LARGE_CLUSTER_LIMIT = 16 };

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
  bool large_clusters;
  Parameters parameters;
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

static int undefined(const char *name) {
  return violation(E_NOT_FOUND, "the test has not defined the kernel '%s'", name);
}

static size_t size_of(char letter) {
  if (!strchr("bhifldpt", letter)) abort();
  return sim_argument_bytes(letter);
}

/* What a kernel takes if no image says otherwise. */
static Parameters declared_parameters(const Kernel *kernel) {
  Parameters declared = {.count = strlen(kernel->signature)};
  for (size_t i = 0; i < declared.count; i++) declared.sizes[i] = size_of(kernel->signature[i]);
  return declared;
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
  TRY(capture_guard_unsafe_unless_hip());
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
  TRY(capture_guard_unsafe_unless_hip_6());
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
  Parameters parameters = image_parameters(module->image, name);
  if (!kernel && !parameters.count) return undefined(name);
  if (!kernel) {
    /* A real image says all that is needed until a launch. */
    kernel_define(name, "", NULL);
    kernel = kernel_named(name);
  }
  for (size_t i = 0; i < functions.count; i++) {
    const Function *known = functions.entries[i].value;
    if (known->module != handle || known->kernel != kernel) continue;
    *out = (void *)functions.entries[i].key;
    return 0;
  }
  /* AMD's devices need no opt-in. */
  SimAttribute limit = vendor.hip ? SIM_SHARED_PER_BLOCK_OPT_IN : SIM_SHARED_PER_BLOCK;
  Function *function = zeroed(sizeof *function);
  *function = (Function){handle, kernel, devices[module->device].attributes[limit], false,
                         parameters.count ? parameters : declared_parameters(kernel)};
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

int kernel_allow_large_clusters(void *handle, bool allowed) {
  Function *function;
  TRY(function_use(handle, &function));
  function->large_clusters = allowed;
  return 0;
}

/* An image gives only a size, so this takes the largest power of two that divides it, up to 8. */
static size_t alignment_of(size_t bytes) {
  if (bytes == sizeof(SimTensorMap)) return 64;
  return bytes % 8 ? bytes & -bytes : 8;
}

int kernel_parameter(void *handle, size_t index, size_t *offset, size_t *size) {
  Function *function;
  TRY(function_use(handle, &function));
  if (!offset || index >= function->parameters.count) return E_INVALID_VALUE;
  size_t end = 0;
  for (size_t i = 0; i <= index; i++) {
    size_t bytes = function->parameters.sizes[i];
    *offset = round_up(end, alignment_of(bytes));
    end = *offset + bytes;
  }
  if (size) *size = end - *offset;
  return 0;
}

static int check_shape(const SimLaunch *launch, const int *limits, bool large_clusters) {
  uint64_t threads = 1;
  for (int axis = 0; axis < 3; axis++) {
    uint64_t grid = launch->grid[axis], block = launch->block[axis];
    if (!grid || !block || grid > (uint64_t)limits[SIM_GRID_X + axis] ||
        (vendor.hip && grid * block >> 32)) {
      return vendor.bad_launch;
    }
    if (block > (uint64_t)limits[SIM_BLOCK_X + axis]) return E_INVALID_VALUE;
    threads *= block;
  }
  if (threads > (uint64_t)limits[SIM_THREADS_PER_BLOCK]) return E_INVALID_VALUE;
  if (!launch->cluster[0] && !launch->cluster[1] && !launch->cluster[2]) return 0;
  if (!limits[SIM_CLUSTER_LAUNCH]) return E_NOT_SUPPORTED;
  uint64_t cluster = 1;
  for (int axis = 0; axis < 3; axis++) {
    unsigned size = launch->cluster[axis];
    if (!size || launch->grid[axis] % size) return vendor.bad_cluster;
    cluster *= size;
  }
  uint64_t limit = large_clusters ? LARGE_CLUSTER_LIMIT : CLUSTER_LIMIT;
  return cluster > limit ? vendor.bad_cluster : 0;
}

static void *kernel_memory(const void *address, size_t bytes) {
  Span span = {(uintptr_t)address, bytes};
  return span_check(span, running_device) ? NULL : span_host(span);
}

static void run_callback(Work *work) { work->callback.function(work->callback.data); }

int kernel_call_host(void *handle, void (*function)(void *), void *data) {
  Stream *stream;
  TRY(stream_use(handle, &stream));
  if (!function) return E_INVALID_VALUE;
  return stream_submit(stream, &(Work){.run = run_callback, .callback = {function, data}});
}

static void run_kernel(Work *work) {
  void *args[ARGUMENT_LIMIT];
  for (int i = 0; i < ARGUMENT_LIMIT; i++) args[i] = &work->kernel.words[work->kernel.starts[i]];
  SimLaunch launch = work->kernel.launch;
  launch.args = args;
  launch.memory = kernel_memory;
  launch.device = work->device;
  running_device = work->device;
  int status = work->kernel.body(&launch);
  totals.launches++;
  if (status) options.sticky = status;
}

/* The signature's letter for a parameter, or 's' where it has none that agrees with the image. */
static char letter_of(const Function *function, size_t index) {
  const char *signature = function->kernel->signature;
  if (index >= strlen(signature) || signature[index] == 's') return 's';
  return size_of(signature[index]) == function->parameters.sizes[index] ? signature[index] : 's';
}

/* Copies the arguments into the work, and notes the memory that they point to. */
static int copy_arguments(Work *work, const Function *function, void *const *args) {
  const char *name = function->kernel->name;
  size_t words_used = 0;
  for (size_t i = 0; i < function->parameters.count; i++) {
    if (!args || !args[i]) {
      return violation(E_INVALID_VALUE, "argument %zu of '%s' is missing", i, name);
    }
    size_t size = function->parameters.sizes[i];
    uint64_t *value = &work->kernel.words[words_used];
    work->kernel.starts[i] = words_used;
    words_used += (size + 7) / 8;
    if (words_used > ARGUMENT_WORDS) abort();
    memcpy(value, args[i], size);
    char letter = letter_of(function, i);
    if (letter == 't' && ((SimTensorMap *)value)->mark != TENSOR_MAP_MARK) {
      return violation(E_INVALID_VALUE, "argument %zu of '%s' is no tensor map", i, name);
    }
    /* A map starts with its address. */
    if (strchr("pt", letter) && *value) work->spans[work->span_count++] = (Span){*value, 1};
  }
  return 0;
}

static int submit_launch(const Function *function, SimLaunch launch, void *handle) {
  const Kernel *kernel = function->kernel;
  if (!kernel->body) return undefined(kernel->name);
  Stream *stream;
  TRY(stream_use(handle, &stream));
  TRY(check_shape(&launch, devices[stream->device].attributes, function->large_clusters));
  Work work = {.run = run_kernel, .device = stream->device, .module = function->module};
  work.kernel.body = kernel->body;
  work.kernel.launch = launch;
  TRY(copy_arguments(&work, function, launch.args));
  return stream_submit(stream, &work);
}

int kernel_launch(void *handle, SimLaunch launch, void *stream, void **extra) {
  Function *function;
  TRY(function_use(handle, &function));
  if (extra) return violation(E_INVALID_VALUE, "`extra` is not NULL");
  if (launch.shared_bytes > (unsigned)function->shared_limit) return E_INVALID_VALUE;
  return submit_launch(function, launch, stream);
}

int kernel_launch_by_name(const char *name, void *stream, void **args) {
  const Kernel *kernel = kernel_named(name);
  if (!kernel) return undefined(name);
  if (options.sticky) return (int)options.sticky;
  SimLaunch launch = {.grid = {1, 1, 1}, .block = {1, 1, 1}, .args = args};
  Function function = {.kernel = kernel, .parameters = declared_parameters(kernel)};
  return submit_launch(&function, launch, stream);
}

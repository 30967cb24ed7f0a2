/* Code objects. HIP itself reads a hsaco and lays out each kernel's arguments from its metadata.
 * No machine code is run: a dispatch calls the host function that has the kernel's name. */
#include <stdlib.h>
#include <string.h>

#include "stand_in.h"

enum { ARGUMENT_LIMIT = 32 };

typedef struct Body {
  struct Body *next;
  const char *name, *signature;
  SimKernel run;
} Body;

/* Never freed, so that a dispatch after its module's unload is noticed. */
typedef struct {
  _Atomic bool destroyed;
} Executable;

typedef struct {
  amd_kernel_code_t descriptor; /* which HIP may read */
  const Executable *executable;
  char name[];
} Kernel;

static Body *_Atomic bodies;

__attribute__((visibility("default"))) HsaDefineKernel tenon_hsa_define_kernel;
void tenon_hsa_define_kernel(const char *name, const char *signature, SimKernel run) {
  if (strlen(signature) > ARGUMENT_LIMIT) fatal("'%s' has too many arguments", name);
  Body *body = zeroed(sizeof *body);
  *body = (Body){bodies, strdup(name), strdup(signature), run};
  bodies = body;
}

static size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

/* Each argument lies at the next multiple of its size. */
static void find_arguments(const char *signature, char *block, void **arguments) {
  for (size_t offset = 0; *signature; signature++) {
    size_t size = sim_argument_bytes(*signature);
    offset = round_up(offset, size);
    *arguments++ = block + offset;
    offset += size;
  }
}

void kernel_run(const hsa_kernel_dispatch_packet_t *packet, int device) {
  const Kernel *kernel = (const Kernel *)packet->kernel_object;
  if (kernel->executable->destroyed) fatal("'%s' runs after its module's unload", kernel->name);
  char *block = memory_reach(packet->kernarg_address, 1);
  if (blit_run(kernel->name, block)) return;

  const Body *body = bodies;
  while (body && strcmp(body->name, kernel->name)) body = body->next;
  if (!body) fatal("the test has not defined the kernel '%s'", kernel->name);
  void *arguments[ARGUMENT_LIMIT];
  find_arguments(body->signature, block, arguments);
  SimLaunch launch = {
      .device = device,
      .block = {packet->workgroup_size_x, packet->workgroup_size_y, packet->workgroup_size_z},
      .grid = {packet->grid_size_x, packet->grid_size_y, packet->grid_size_z},
      .shared_bytes = packet->group_segment_size,
      .args = arguments,
      .memory = memory_reach};
  /* A packet's grid counts threads. */
  for (int axis = 0; axis < 3; axis++) launch.grid[axis] /= launch.block[axis];
  int status = body->run(&launch);
  if (status) fatal("'%s' failed with %d", kernel->name, status);
}

hsa_status_t hsa_code_object_reader_create_from_memory(const void *image, size_t,
                                                       hsa_code_object_reader_t *out) {
  out->handle = (uintptr_t)image;
  return OK;
}

hsa_status_t hsa_code_object_reader_destroy(hsa_code_object_reader_t) { return OK; }

hsa_status_t hsa_executable_create_alt(hsa_profile_t, hsa_default_float_rounding_mode_t,
                                       const char *, hsa_executable_t *out) {
  out->handle = (uintptr_t)zeroed(sizeof(Executable));
  return OK;
}

hsa_status_t hsa_executable_load_agent_code_object(hsa_executable_t, hsa_agent_t,
                                                   hsa_code_object_reader_t, const char *,
                                                   hsa_loaded_code_object_t *) {
  return OK;
}

hsa_status_t hsa_executable_freeze(hsa_executable_t, const char *) { return OK; }

hsa_status_t hsa_executable_destroy(hsa_executable_t executable) {
  ((Executable *)executable.handle)->destroyed = true;
  return OK;
}

/* HIP looks here for global variables, of which there are none. */
hsa_status_t hsa_executable_iterate_symbols(
    hsa_executable_t, hsa_status_t (*)(hsa_executable_t, hsa_executable_symbol_t, void *), void *) {
  return OK;
}

/* HIP asks only for what the hsaco lists: a kernel's name, with ".kd" for its descriptor. */
hsa_status_t hsa_executable_get_symbol_by_name(hsa_executable_t executable, const char *name,
                                               const hsa_agent_t *, hsa_executable_symbol_t *out) {
  size_t bytes = round_up(sizeof(Kernel) + strlen(name) + 1, _Alignof(Kernel));
  Kernel *kernel = aligned_alloc(_Alignof(Kernel), bytes);
  if (!kernel) fatal("out of memory");
  memset(kernel, 0, bytes);
  kernel->executable = (const Executable *)executable.handle;
  memcpy(kernel->name, name, strcspn(name, "."));
  out->handle = (uintptr_t)kernel;
  return OK;
}

hsa_status_t hsa_executable_symbol_get_info(hsa_executable_symbol_t symbol,
                                            hsa_executable_symbol_info_t attribute, void *out) {
  if (attribute == HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT) ANSWER(uint64_t, symbol.handle);
  if (attribute == HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_DYNAMIC_CALLSTACK) ANSWER(bool, false);
  fatal("symbol attribute %d is unknown", attribute);
}

/* Imports the runtime's functions by name, as code for TVM's C target does. */
#include <tenon/tenon.h>

void *__tvm_ffi__library_ctx;

void *TVMBackendAllocWorkspace(int device_type, int device_id, uint64_t bytes, int code, int bits);
int TVMBackendFreeWorkspace(int device_type, int device_id, void *memory);
int TVMBackendParallelLaunch(int (*body)(int, void *, void *), void *data, int tasks);
int TVMBackendParallelBarrier(int task, void *loop);
int TVMBackendGetFuncFromEnv(void *library, const char *name, TVMFFIObjectHandle *out);

static int number_slot(int task, void *loop, void *slots) {
  ((int *)slots)[task] = task + 1;
  return TVMBackendParallelBarrier(task, loop);
}

/* Gives 1 + 2 + 3, by way of all five. */
TENON_KERNEL(sum) {
  int *slots = TVMBackendAllocWorkspace(kDLCPU, 0, 3 * sizeof *slots, kDLInt, 32);
  TVMFFIObjectHandle found;
  if (!slots || TVMBackendParallelLaunch(number_slot, slots, 3) ||
      TVMBackendGetFuncFromEnv(__tvm_ffi__library_ctx, "ffi.Array", &found)) {
    return -1;
  }
  *result = TenonAnyInt(slots[0] + slots[1] + slots[2]);
  return TVMBackendFreeWorkspace(kDLCPU, 0, slots);
}

// Functions for the CPU and for the simulated GPUs.
#include <tenon/tenon.h>

#include "sim.h"

static int add_on_gpu(const SimLaunch *run) {
  int64_t count = *(int64_t *)run->args[2];
  float *x = run->memory(*(void **)run->args[0], count * 4);
  float *y = run->memory(*(void **)run->args[1], count * 4);
  while (count--) y[count] += x[count];
  return 0;
}

// y += x, and gives the type of their device.
TENON_KERNEL(add) {
  DLTensor *x, *y;
  DLDataType f32 = TenonDataType(kDLFloat, 32);
  if (TenonArgCount(num_args, 2) || TenonArgTensor(args, 0, "x", f32, 1, TENON_ANY_DEVICE, &x) ||
      TenonArgTensor(args, 1, "y", f32, 1, x->device.device_type, &y) ||
      TenonArgExtent(args, 1, "y", 0, x->shape[0])) {
    return -1;
  }
  float *in = TenonDLTensorData(x), *out = TenonDLTensorData(y);
  DLDevice on = x->device;
  *result = TenonAnyInt(on.device_type);
  if (on.device_type == kDLCPU) {
    for (int64_t i = 0; i < x->shape[0]; ++i) out[i] += in[i];
    return 0;
  }
  const Sim *sim =
      sim_open(getenv(on.device_type == kDLCUDA ? "TENON_CUDA_LIBRARY" : "TENON_HIP_LIBRARY"));
  sim->define_kernel("add", "ppl", add_on_gpu);
  void *stream = TVMFFIEnvGetStream(on.device_type, on.device_id);
  int status = sim->launch("add", stream, (void *[]){&in, &out, x->shape});
  return status ? TenonErrorRaise("RuntimeError", "the launch gave %d", status) : 0;
}

// Gives its arguments as an Array.
TENON_KERNEL(pack) {
  TVMFFIObjectHandle array;
  if (TenonArrayCreate(args, num_args, &array)) return -1;
  *result = TenonAnyObject(array);
  return 0;
}

// Sets the bits of a tensor's first 16-bit elements.
TENON_KERNEL(set_bits) {
  DLTensor *x;
  if (TenonArgTensor(args, 0, "x", TENON_ANY_DTYPE, 1, kDLCPU, &x)) return -1;
  for (int i = 1; i < num_args; ++i) ((uint16_t *)TenonDLTensorData(x))[i - 1] = args[i].v_int64;
  return 0;
}

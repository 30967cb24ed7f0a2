/* Kernels for the CPU and for the simulated GPUs. */
#include <tenon/tenon.h>

#include "sim.h"

static void *stream_of(const DLTensor *tensor) {
  return TVMFFIEnvGetStream(tensor->device.device_type, tensor->device.device_id);
}

static void add_floats(const float *x, float *y, int64_t count) {
  for (int64_t i = 0; i < count; ++i) y[i] += x[i];
}

static int add_on_gpu(const SimLaunch *run) {
  int64_t count = *(int64_t *)run->args[2];
  add_floats(run->memory(*(void **)run->args[0], count * 4),
             run->memory(*(void **)run->args[1], count * 4), count);
  return 0;
}

/* Bytes are read as floats too, so that one kernel serves every kind of argument. */
static int64_t count_floats(const DLTensor *tensor) {
  return TenonDLTensorCount(tensor) * tensor->dtype.bits / 32;
}

/* y += x */
TENON_KERNEL(add) {
  DLTensor *x, *y;
  if (TenonArgCount(num_args, 2) ||
      TenonArgTensor(args, 0, "x", TENON_ANY_DTYPE, TENON_ANY_NDIM, TENON_ANY_DEVICE, &x) ||
      TenonArgTensor(args, 1, "y", TENON_ANY_DTYPE, TENON_ANY_NDIM, x->device.device_type, &y)) {
    return -1;
  }
  void *in = TenonDLTensorData(x), *out = TenonDLTensorData(y);
  int64_t count = count_floats(x);
  if (count != count_floats(y)) return TenonErrorRaise("ValueError", "the sizes differ");
  if (x->device.device_type == kDLCPU) return add_floats(in, out, count), 0;
  const Sim *sim = sim_open(getenv(x->device.device_type == kDLCUDA   ? "TENON_CUDA_LIBRARY"
                                   : x->device.device_type == kDLROCM ? "TENON_HIP_LIBRARY"
                                                                      : "TENON_ASCEND_LIBRARY"));
  sim->define_kernel("add", "ppl", add_on_gpu);
  int status = sim->launch("add", stream_of(x), (void *[]){&in, &out, &count});
  return status ? TenonErrorRaise("RuntimeError", "the launch gave %d", status) : 0;
}

TENON_KERNEL(stream) {
  DLTensor *x;
  if (TenonArgCount(num_args, 1) ||
      TenonArgStridedTensor(args, 0, "x", TENON_ANY_DTYPE, TENON_ANY_NDIM, TENON_ANY_DEVICE, &x)) {
    return -1;
  }
  *result = TenonAnyInt((intptr_t)stream_of(x));
  return 0;
}

TENON_KERNEL(echo) {
  return TenonArgCount(num_args, 1) ? -1 : TVMFFIAnyViewToOwnedAny(&args[0], result);
}

static int give_text(const char *text, TVMFFIAny *result) {
  TVMFFIByteArray bytes = TenonByteArray(text);
  return TVMFFIStringFromByteArray(&bytes, result);
}

TENON_KERNEL(_doc_add) { return give_text("Adds x to y.\n\nBoth hold floats.", result); }

TENON_KERNEL(_metadata_stream) {
  return give_text(
      "{\"type_schema\":\"{\\\"type\\\":\\\"ffi.Function\\\",\\\"named_args\\\":{\\\"return\\\":"
      "[{\\\"type\\\":\\\"int\\\"}],\\\"params\\\":[{\\\"type\\\":\\\"ffi.Tensor\\\"}]}}\"}",
      result);
}

/* As older releases of TVM FFI wrote it, with the result first. */
TENON_KERNEL(_metadata_add) {
  return give_text(
      "{\"type_schema\":\"{\\\"type\\\":\\\"ffi.Function\\\",\\\"args\\\":[{\\\"type\\\":"
      "\\\"None\\\"},{\\\"type\\\":\\\"ffi.Tensor\\\"},{\\\"type\\\":\\\"ffi.Tensor\\\"}]}\"}",
      result);
}

/* What the device tests share: the device under test, tensors on it, and one kernel. */
#ifndef CTESTS_DEVICE_H_
#define CTESTS_DEVICE_H_

#include "fixtures.h"
#include "hip_compile.h"
#include "hsa_kernels.h"
#include "sim.h"

typedef TVMFFIObjectHandle Handle;

#define SHARED static __attribute__((unused))
#define HOST ((DLDevice){kDLCPU, 0})
#define DIMS(...) ((int64_t[]){__VA_ARGS__})
#define OBJECT TenonAnyObject
#define RELEASE(...) release_all((Handle[]){__VA_ARGS__}, COUNT(((Handle[]){__VA_ARGS__})))
#define ARGS(...) (TVMFFIAny[]){__VA_ARGS__}, COUNT(((TVMFFIAny[]){__VA_ARGS__}))

SHARED const Sim *sim; /* NULL on the CPU and on a real driver */
SHARED DLDevice device;
SHARED int is_gpu, is_ascend; /* an NPU counts as a GPU */
SHARED Handle stream;
/* axpy(x, y, a): y += a * x, on the environment's stream, as a kernel library would do it. */
SHARED Handle axpy;

SHARED const char AXPY_PTX[] =
    ".version 7.0\n.target sm_52\n.address_size 64\n"
    ".visible .entry axpy(.param .u64 x, .param .u64 y, .param .f32 a, .param .u32 n) {\n"
    "  .reg .pred %p; .reg .b32 %r<4>; .reg .b64 %d<3>; .reg .f32 %f<3>;\n"
    "  mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x;\n"
    "  mad.lo.u32 %r0, %r0, %r1, %r2; ld.param.u32 %r3, [n];\n"
    "  setp.ge.u32 %p, %r0, %r3; @%p ret;\n"
    "  mul.wide.u32 %d0, %r0, 4; ld.param.u64 %d1, [x]; ld.param.u64 %d2, [y];\n"
    "  add.u64 %d1, %d1, %d0; add.u64 %d2, %d2, %d0;\n"
    "  ld.param.f32 %f0, [a]; ld.f32 %f1, [%d1]; ld.f32 %f2, [%d2];\n"
    "  fma.rn.f32 %f2, %f0, %f1, %f2; st.f32 [%d2], %f2; ret;\n"
    "}\n";

SHARED const char AXPY_HIP[] =
    "extern \"C\" __global__ void axpy(const float *x, float *y, float a, int n) {\n"
    "  int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
    "  if (i < n) y[i] += a * x[i];\n"
    "}\n";

SHARED SimLaunch latest_launch;

SHARED int simulated_axpy(const SimLaunch *launch) {
  int n = *(int *)launch->args[3];
  float *x = launch->memory(*(void **)launch->args[0], n * sizeof *x);
  float *y = launch->memory(*(void **)launch->args[1], n * sizeof *y);
  for (int i = 0; x && y && i < n; ++i) y[i] += *(float *)launch->args[2] * x[i];
  latest_launch = *launch;
  return 0;
}

SHARED void release_all(const Handle *handles, int count) {
  for (int i = 0; i < count; ++i) TVMFFIObjectDecRef(handles[i]);
}

SHARED DLTensor *describe(Handle tensor) { return TVMFFITensorGetDLTensorPtr(tensor); }
SHARED float *floats(Handle tensor) { return TenonDLTensorData(describe(tensor)); }
SHARED DLDevice numbered(int id) { return (DLDevice){device.device_type, id}; }

/* Whichever is for the driver under test. */
SHARED const char *by_vendor(const char *cuda, const char *hip, const char *ascend) {
  return is_ascend ? ascend : device.device_type == kDLCUDA ? cuda : hip;
}

SHARED const char *driver_file(void) {
  return getenv(by_vendor("TENON_CUDA_LIBRARY", "TENON_HIP_LIBRARY", "TENON_ASCEND_LIBRARY"));
}

SHARED Handle new_stream(DLDevice on) {
  Handle made;
  CHECK_OK(TenonStreamCreate(on.device_type, on.device_id, &made));
  return made;
}

SHARED void *native(Handle of) {
  void *handle;
  CHECK_OK(TenonStreamGetNative(of, &handle));
  return handle;
}

SHARED void *environment(void) { return TVMFFIEnvGetStream(device.device_type, device.device_id); }

SHARED DLTensor vector(DLDevice on, void *data, int64_t *count) {
  DLTensor tensor = TenonDLTensor(data, F32, 1, count);
  tensor.device = on;
  return tensor;
}

SHARED Handle empty(DLDevice on, int64_t count) {
  DLTensor prototype = vector(on, NULL, &count);
  Handle tensor;
  CHECK_OK(TenonTensorEmpty(&prototype, &tensor));
  return tensor;
}

SHARED Handle empty_on(Handle on, int64_t count) {
  DLTensor prototype = vector(device, NULL, &count);
  Handle tensor;
  CHECK_OK(TenonStreamGetDevice(on, &prototype.device));
  CHECK_OK(TenonStreamEmpty(on, &prototype, &tensor));
  return tensor;
}

SHARED Handle new_event(void) {
  Handle event;
  CHECK_OK(TenonEventCreate(device.device_type, device.device_id, &event));
  return event;
}

SHARED Handle wrap(void *handle) {
  Handle wrapped;
  CHECK_OK(TenonStreamWrap(device.device_type, device.device_id, handle, NULL, NULL, &wrapped));
  return wrapped;
}

SHARED void fill_with(Handle on, Handle tensor, float value) {
  CHECK_OK(TenonStreamFill(on, tensor, &value, sizeof value));
}

/* One of the sizes that TenonDeviceMemoryInfo gives. */
SHARED int64_t memory_size(DLDevice of, const char *name) {
  Handle sizes;
  TVMFFIAny key = TenonAnyString(name), size;
  CHECK_OK(TenonDeviceMemoryInfo(of.device_type, of.device_id, &sizes));
  CHECK_OK(TenonMapGet(sizes, &key, &size));
  RELEASE(sizes);
  return size.v_int64;
}

SHARED Handle pinned(int64_t count) {
  DLTensor prototype = vector(device, NULL, &count);
  Handle tensor;
  CHECK_OK(TenonTensorEmptyPinned(&prototype, &tensor));
  return tensor;
}

/* Floats of `base` from the `first`. NULL strides are compact. */
SHARED Handle view(Handle base, int64_t first, int ndim, int64_t *shape, int64_t *strides) {
  DLTensor prototype = *describe(base);
  prototype.ndim = ndim, prototype.shape = shape, prototype.strides = strides;
  prototype.byte_offset += first * (int64_t)sizeof(float);
  Handle tensor;
  CHECK_OK(TVMFFITensorCreateUnsafeView(base, &prototype, &tensor));
  return tensor;
}

/* Another tensor over the same memory, which does not keep it, and counts its own release. */
SHARED Handle alias(Handle base, uint64_t flags, int *released) {
  Handle tensor;
  CHECK_OK(TenonTensorWrap(describe(base), flags, released, released ? count_release : 0, &tensor));
  return tensor;
}

/* A copy of a compact vector, made and waited for on `stream`. */
SHARED Handle copy_to(DLDevice on, Handle from) {
  Handle to = empty(on, describe(from)->shape[0]);
  CHECK_OK(TenonStreamCopy(stream, from, to));
  CHECK_OK(TenonStreamSynchronize(stream));
  return to;
}

/* first, first + 1, and so on. */
SHARED Handle ramp(DLDevice on, int64_t count, float first) {
  Handle host = empty(HOST, count);
  for (int64_t i = 0; i < count; ++i) floats(host)[i] = first + i;
  if (on.device_type == kDLCPU) return host;
  Handle tensor = copy_to(on, host);
  RELEASE(host);
  return tensor;
}

/* Whether a compact vector holds first, first + step, and so on. */
SHARED int holds(Handle tensor, float first, float step) {
  Handle host = copy_to(HOST, tensor);
  int same = 1;
  for (int64_t i = 0; i < describe(host)->shape[0]; ++i) {
    same &= floats(host)[i] == first + step * i;
  }
  RELEASE(host);
  return same;
}

SHARED int call_on(Handle on, Handle function, const TVMFFIAny *args, int32_t count) {
  TVMFFIAny result = TenonAnyNone();
  int status = TenonStreamCall(on, function, args, count, &result);
  TenonAnyRelease(&result);
  return status;
}

SHARED int call_axpy(Handle on, Handle x, Handle y, double a) {
  return call_on(on, axpy, ARGS(OBJECT(x), OBJECT(y), TenonAnyFloat(a)));
}

/* On CUDA the kernel goes through the driver's own functions, which a real GPU has too. */
static void *cuda_library, *cuda_module, *cuda_kernel;
#define CUDA(name, ...) ((int (*)(__VA_ARGS__))dlsym(cuda_library, name))

/* A hsaco that has `axpy`, to free(). On a real runtime, hipRTC compiles it, once. */
SHARED void *axpy_hsaco(size_t *size) {
  if (sim) return sim->image("axpy", true, size);
  static void *code;
  static size_t bytes;
  CHECK(code || (code = hip_compile(AXPY_HIP, NULL, &bytes)));
  return memcpy(malloc(*size = bytes), code, bytes);
}

/* On a real HIP runtime it goes through HIP's functions. Each device's module is loaded once. */
#define HIP(name, ...) ((int (*)(__VA_ARGS__))dlsym(hip_open(), name))
SHARED void *hip_axpy(int id) {
  static struct {
    void *code, *module, *kernel;
  } loaded[64];
  if (loaded[id].kernel) return loaded[id].kernel;
  loaded[id].code = axpy_hsaco(&(size_t){0});
  CHECK(!HIP("hipModuleLoadData", void **, void *)(&loaded[id].module, loaded[id].code));
  void **kernel = &loaded[id].kernel;
  CHECK(!HIP("hipModuleGetFunction", void **, void *, char *)(kernel, loaded[id].module, "axpy"));
  return *kernel;
}

SHARED int launch_axpy(DLDevice on, void *x, void *y, float a, int n) {
  void *args[] = {&x, &y, &a, &n}, *queue = TVMFFIEnvGetStream(on.device_type, on.device_id);
  int status = 0;
  if (on.device_type == kDLCPU) {
    for (int i = 0; i < n; ++i) ((float *)y)[i] += a * ((float *)x)[i];
  } else if (n && cuda_kernel && on.device_id == device.device_id) {
    status = CUDA("cuLaunchKernel", void *, int, int, int, int, int, int, int, void *, void **,
                  void **)(cuda_kernel, (n + 63) / 64, 1, 1, 64, 1, 1, 0, queue, args, NULL);
  } else if (n && !sim && on.device_type == kDLROCM) {
    void *kernel = hip_axpy(on.device_id);
    status = HIP("hipModuleLaunchKernel", void *, int, int, int, int, int, int, int, void *,
                 void **, void **)(kernel, (n + 63) / 64, 1, 1, 64, 1, 1, 0, queue, args, NULL);
  } else if (n) {
    status = sim->launch("axpy", queue, args);
  }
  return status ? TenonErrorRaise("RuntimeError", "cuLaunchKernel gave %d", status) : 0;
}

PACKED(run_axpy) {
  DLTensor *x = TenonAnyGetTensor(&args[0]), *y = TenonAnyGetTensor(&args[1]);
  CHECK(x && y && TenonDLTensorIsContiguous(x) && TenonDLTensorIsContiguous(y));
  DLDevice on = y->device.device_type == device.device_type ? y->device : device;
  return launch_axpy(on, TenonDLTensorData(x), TenonDLTensorData(y), args[2].v_float64,
                     (int)TenonDLTensorCount(y));
}

PACKED(toggle_cuda_module) {
  if (cuda_module) return CUDA("cuModuleUnload", void *)(cuda_module);
  CHECK_OK(CUDA("cuModuleLoadData", void **, const char *)(&cuda_module, AXPY_PTX));
  return CUDA("cuModuleGetFunction", void **, void *, char *)(&cuda_kernel, cuda_module, "axpy");
}

SHARED int call_packed(Handle on, TVMFFISafeCallType call, const TVMFFIAny *args, int32_t count) {
  Handle function = make_function(call, NULL, NULL);
  int status = call_on(on, function, args, count);
  RELEASE(function);
  return status;
}

/* An image that has `axpy`. */
SHARED Handle load_image(DLDevice on) {
  size_t size = strlen(AXPY_PTX);
  void *made = on.device_type == kDLROCM || is_ascend ? axpy_hsaco(&size) : NULL;
  Handle image;
  CHECK_OK(TenonImageLoad(on.device_type, on.device_id, made ? made : AXPY_PTX, size, &image));
  free(made);
  return image;
}

SHARED Handle load_kernel(DLDevice on) {
  Handle image = load_image(on), kernel;
  CHECK_OK(TenonImageGetKernel(image, "axpy", "pointer, pointer, float32, int32", &kernel));
  RELEASE(image);
  return kernel;
}

SHARED int launch_kernel(Handle kernel, Handle on, Handle x, Handle y, double a) {
  int64_t n = describe(y)->shape[0];
  TenonLaunchConfig config = {.grid = {(n + 63) / 64, 1, 1}, .block = {is_ascend ? 1 : 64, 1, 1}};
  return TenonKernelLaunch(kernel, on, &config,
                           ARGS(OBJECT(x), OBJECT(y), TenonAnyFloat(a), TenonAnyInt(n)));
}

SHARED void open_device(void) {
  CHECK_OK(TenonDeviceDefault(&device));
  is_gpu = device.device_type != kDLCPU;
  int is_cuda = device.device_type == kDLCUDA;
  is_ascend = device.device_type == kDLAscend;
  const char *file = driver_file();
  sim = is_gpu ? sim_open(file) : NULL;
  if (is_ascend && !sim) SKIP("the tests have no kernel for a real NPU");
  hsa_define_kernel("axpy", "ppfi", simulated_axpy);
  if (sim) sim->define_kernel("axpy", "ppfi", simulated_axpy);
  stream = new_stream(device);
  axpy = make_function(run_axpy, NULL, NULL);
  if (!is_cuda) return;
  cuda_library = dlopen(file && *file ? file : "libcuda.so.1", RTLD_NOW);
  CHECK_OK(call_packed(stream, toggle_cuda_module, NULL, 0));
}

/* The simulator has seen no violation, has only these alive, and the thread is as it began. */
SHARED void check_clean(int streams, int modules) {
  CHECK(!environment());
  if (!sim) return;
  for (int id = 0; id < SIM_DEVICES; ++id) {
    CHECK_OK(TenonDeviceReleaseCache(device.device_type, id));
  }
  SimCounters live = sim->counters();
  CHECK(!live.violations && !live.captures && !live.capture_mode);
  CHECK(!live.allocations && !live.pinned_blocks && !live.events && !live.graphs);
  CHECK(live.streams == streams && live.modules == modules && live.retains <= SIM_DEVICES);
  CHECK(sim->current_device() == (device.device_type == kDLCUDA ? -1 : 0));
}

/* Runs one test, and checks that it left nothing behind. */
SHARED void run(void (*test)(void)) {
  test();
  CHECK_OK(TenonStreamSynchronize(stream));
  check_clean(1, cuda_module != NULL);
}

SHARED int close_device(void) {
  if (cuda_module) CHECK_OK(call_packed(stream, toggle_cuda_module, NULL, 0));
  RELEASE(stream, axpy);
  check_clean(0, 0);
  return 0;
}

#endif /* CTESTS_DEVICE_H_ */

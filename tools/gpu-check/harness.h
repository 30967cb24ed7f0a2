/* What the check's C programs share: a stream on cuda:0, a vector that holds 0, 1, 2 and so on, the
 * kernels of kernels.cu, and the driver's own functions. */
#ifndef TENON_GPU_HARNESS_H
#define TENON_GPU_HARNESS_H

#include <cuda.h>

#include "check.h"
#include "sim.h"

enum { N = 24 * 1024, BLOCK = 256 }; /* N floats take 96 KiB, which needs the opt-in */
static const TenonLaunchConfig EVERY_ELEMENT = {.grid = {N / BLOCK, 1, 1}, .block = {BLOCK, 1, 1}};

static TVMFFIObjectHandle stream, image, on_gpu, on_host;
static float *host; /* pinned, so that a graph can copy it */

/* The header's macros choose the symbol, and its prototypes give the type. */
#define NAME(function) #function
#define DRIVER(function) ((__typeof__(&function))driver_symbol(NAME(function)))

static void *driver_symbol(const char *name) {
  const char *simulator = getenv("TENON_CUDA_LIBRARY");
  void *address = dlsym(dlopen(simulator ? simulator : "libcuda.so.1", RTLD_NOW), name);
  if (!address) {
    printf("the driver has no %s\n", name);
    exit(77);
  }
  return address;
}

static CUstream native(TVMFFIObjectHandle of) {
  TVMFFIStreamHandle handle;
  CHECK_OK(TenonStreamGetNative(of, &handle));
  return handle;
}

static int launch(TVMFFIObjectHandle on, const char *name, const char *parameters,
                  TenonLaunchConfig config, const TVMFFIAny *args, int32_t count) {
  TVMFFIObjectHandle kernel;
  CHECK_OK(TenonImageGetKernel(image, name, parameters, &kernel));
  int status = TenonKernelLaunch(kernel, on, &config, args, count);
  TVMFFIObjectDecRef(kernel);
  return status;
}

static void check_host(float first, float step) {
  CHECK_OK(TenonStreamSynchronize(stream));
  for (int i = 0; i < N; i++) CHECK(host[i] == first + i * step);
}

static void check_gpu(TVMFFIObjectHandle tensor, float first, float step) {
  CHECK_OK(TenonStreamCopy(stream, tensor, on_host));
  check_host(first, step);
}

static void set_up(const char *image_path) {
  static char bytes[1 << 20];
  FILE *file = fopen(image_path, "rb");
  CHECK(file);
  size_t size = fread(bytes, 1, sizeof bytes, file);
  CHECK(feof(file));
  fclose(file);
  CHECK_OK(TenonImageLoad(kDLCUDA, 0, bytes, size, &image));

  int64_t shape[] = {N};
  DLTensor prototype = TenonDLTensor(NULL, TenonDataType(kDLFloat, 32), 1, shape);
  prototype.device.device_type = kDLCUDA;
  CHECK_OK(TenonStreamCreate(kDLCUDA, 0, &stream));
  CHECK_OK(TenonTensorEmpty(&prototype, &on_gpu));
  CHECK_OK(TenonTensorEmptyPinned(&prototype, &on_host));
  host = TenonDLTensorData(TVMFFITensorGetDLTensorPtr(on_host));
  for (int i = 0; i < N; i++) host[i] = i;
  CHECK_OK(TenonStreamCopy(stream, on_host, on_gpu));
  CHECK_OK(TenonStreamSynchronize(stream));
}

typedef struct {
  const char *name;
  void (*body)(void);
} Test;
#define TEST(name) {#name, test_##name}

static int run_named(const Test *tests, int count, int argc, char **argv) {
  for (int i = 0; argc == 3 && i < count; i++) {
    if (strcmp(argv[1], tests[i].name)) continue;
    set_up(argv[2]);
    tests[i].body();
    TVMFFIObjectHandle held[] = {image, on_gpu, on_host, stream};
    for (int j = 0; j < COUNT(held); j++) TVMFFIObjectDecRef(held[j]);
    return 0;
  }
  fprintf(stderr, "usage: %s TEST IMAGE_FILE\n", argv[0]);
  return 2;
}

#endif

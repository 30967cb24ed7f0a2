/* A stand-in for libcudart.so.13 over the simulated driver, on which NVIDIA's own does not start.
 * It has what a library from nvcc needs to register its kernels and to launch them.
 *
 *   cc -shared -fPIC -I$CUDA/include cudart.c libsim_cuda13.so -o libcudart.so.13 \
 *     -Wl,-soname,libcudart.so.13,--default-symver
 */
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdlib.h>

enum { DEVICES = 2 };

/* What nvcc registers: a header, and then the fatbin's address. */
typedef struct {
  int magic, version;
  const void *fatbin;
} Wrapper;

typedef struct {
  const void *fatbin;
  CUmodule on[DEVICES];
} Library;

typedef struct Kernel {
  struct Kernel *next;
  const void *host_function;
  const char *name;
  Library *library;
} Kernel;

typedef struct {
  dim3 grid, block;
  size_t shared_bytes;
  cudaStream_t stream;
} Configuration;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Kernel *kernels;
static CUcontext contexts[DEVICES];
static _Thread_local Configuration configuration;
static _Thread_local cudaError_t last_error;

/* The statuses that matter here have the same numbers in both APIs. */
static cudaError_t remember(CUresult status) {
  if (status) last_error = (cudaError_t)status;
  return (cudaError_t)status;
}

void **__cudaRegisterFatBinary(const Wrapper *wrapper) {
  Library *library = calloc(1, sizeof *library);
  library->fatbin = wrapper->fatbin;
  return (void **)library;
}

void __cudaRegisterFunction(void **library, const void *host_function, char *device_function,
                            const char *name) {
  (void)device_function;
  Kernel *kernel = malloc(sizeof *kernel);
  pthread_mutex_lock(&lock);
  *kernel = (Kernel){kernels, host_function, name, (Library *)library};
  kernels = kernel;
  pthread_mutex_unlock(&lock);
}

void __cudaRegisterVar(void) {}
void __cudaRegisterFatBinaryEnd(void) {}
void __cudaUnregisterFatBinary(void) {}
char __cudaInitModule(void) { return 1; }

cudaError_t cudaGetDevice(int *device) {
  CUcontext context = NULL;
  *device = 0;
  CUresult status = cuInit(0);
  if (!status) status = cuCtxGetCurrent(&context);
  if (!status && context) status = cuCtxGetDevice(device);
  return remember(status);
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= DEVICES) return remember(CUDA_ERROR_INVALID_DEVICE);
  pthread_mutex_lock(&lock);
  CUresult status = cuInit(0);
  if (!status && !contexts[device]) status = cuDevicePrimaryCtxRetain(&contexts[device], device);
  pthread_mutex_unlock(&lock);
  return remember(status ? status : cuCtxSetCurrent(contexts[device]));
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device) {
  return remember(cuDeviceGetAttribute(value, (CUdevice_attribute)attribute, device));
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *kernel,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned flags) {
  (void)kernel;
  (void)shared_bytes;
  (void)flags;
  *blocks = 1024 / threads;
  return cudaSuccess;
}

cudaError_t cudaGetLastError(void) {
  cudaError_t error = last_error;
  last_error = cudaSuccess;
  return error;
}

const char *cudaGetErrorString(cudaError_t error) {
  const char *text = NULL;
  cuGetErrorString((CUresult)error, &text);
  return text ? text : "unrecognized error code";
}

const char *cudaGetErrorName(cudaError_t error) { return cudaGetErrorString(error); }

/* Code is loaded at its first launch on each device, which may be inside a capture. */
static CUresult find_function(const void *host_function, int device, CUfunction *out) {
  const Kernel *kernel = kernels;
  while (kernel && kernel->host_function != host_function) kernel = kernel->next;
  if (!kernel) return CUDA_ERROR_NOT_FOUND;
  CUmodule *module = &kernel->library->on[device];
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  cuThreadExchangeStreamCaptureMode(&mode);
  CUresult status = *module ? CUDA_SUCCESS : cuModuleLoadData(module, kernel->library->fatbin);
  cuThreadExchangeStreamCaptureMode(&mode);
  return status ? status : cuModuleGetFunction(out, *module, kernel->name);
}

cudaError_t cudaLaunchKernel(const void *host_function, dim3 grid, dim3 block, void **args,
                             size_t shared_bytes, cudaStream_t stream) {
  int device;
  CUfunction function;
  cudaError_t error = cudaGetDevice(&device);
  if (!error) error = cudaSetDevice(device);
  if (error) return error;
  pthread_mutex_lock(&lock);
  CUresult status = find_function(host_function, device, &function);
  pthread_mutex_unlock(&lock);
  if (status) return remember(status);
  return remember(cuLaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                 shared_bytes, stream, args, NULL));
}

/* The rest is what `kernel<<<...>>>()` becomes. */

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
  configuration = (Configuration){grid, block, shared_bytes, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                       cudaStream_t *stream) {
  *grid = configuration.grid;
  *block = configuration.block;
  *shared_bytes = configuration.shared_bytes;
  *stream = configuration.stream;
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void **kernel, const void *host_function) {
  *kernel = host_function;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **args,
                               size_t shared_bytes, cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, args, shared_bytes, stream);
}

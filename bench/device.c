/* The device layer's costs: launches beside the bare driver, copies beside memcpy, and what it asks
 * of the driver. Usage: device [--quick]
 *
 * The driver is TENON_CUDA_LIBRARY, or else libcuda.so.1. Over null_driver.c the times are Tenon's
 * alone, driver calls are counted, and a missed target gives status 1. Each time is CPU time, the
 * best of many rounds, taken turn about. --quick only shows that the rows run. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/tenon.h>
#include <time.h>

#include "null_driver.h"

#define MUST(call) ((call) ? (TenonErrorPrint(stderr), puts(#call " failed"), exit(1)) : (void)0)
#define FLOAT32 TenonDataType(kDLFloat, 32)

/* A real driver blocks once about a thousand launches are queued. */
enum { BATCH = 500, SIDE = 1024 };
static int rounds = 400;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

static double least(double a, double b) { return a < b ? a : b; }

static int misses;
static const char *verdict(int met) {
  misses += !met;
  return met ? "" : "  missed";
}

/* The program's own definitions replace libc's in every library, which counts allocations. */
static __thread long heap_allocations;
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);
void *malloc(size_t size) { return heap_allocations++, __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return heap_allocations++, __libc_calloc(count, size); }
void *realloc(void *old, size_t size) { return heap_allocations++, __libc_realloc(old, size); }
int posix_memalign(void **out, size_t alignment, size_t size) {
  heap_allocations++;
  return (*out = __libc_memalign(alignment, size)) ? 0 : 12;
}

static struct {
  void *library, *context, *kernel, *stream, *graph;
  int (*push)(void *), (*pop)(void **), (*launch_graph)(void *, void *), (*wait)(void *);
  int (*launch)(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                void *, void **, void **);
  const NullDriverCounts *counts; /* NULL on any other driver */
} cuda;

#define DRIVER(name, ...) ((int (*)(__VA_ARGS__))dlsym(cuda.library, name))

static NullDriverCounts driver_counts(void) {
  return cuda.counts ? *cuda.counts : (NullDriverCounts){0};
}

static int launch_nothing(void *stream) {
  return cuda.launch(cuda.kernel, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL);
}

static const char PTX[] = ".version 7.0\n.target sm_80\n.address_size 64\n"
                          ".visible .entry nothing()\n{\n  ret;\n}\n";

static void open_driver(void) {
  const char *path = getenv("TENON_CUDA_LIBRARY");
  void *module, *graph;
  MUST(!(cuda.library = dlopen(path ? path : "libcuda.so.1", RTLD_NOW)));
  cuda.counts = dlsym(cuda.library, "null_driver_counts");
  cuda.push = dlsym(cuda.library, "cuCtxPushCurrent_v2");
  cuda.pop = dlsym(cuda.library, "cuCtxPopCurrent_v2");
  cuda.launch = dlsym(cuda.library, "cuLaunchKernel");
  cuda.launch_graph = dlsym(cuda.library, "cuGraphLaunch");
  cuda.wait = dlsym(cuda.library, "cuStreamSynchronize");
  MUST(DRIVER("cuInit", unsigned)(0));
  MUST(DRIVER("cuDevicePrimaryCtxRetain", void **, int)(&cuda.context, 0));
  MUST(cuda.push(cuda.context));
  MUST(DRIVER("cuModuleLoadData", void **, const void *)(&module, PTX));
  MUST(DRIVER("cuModuleGetFunction", void **, void *, char *)(&cuda.kernel, module, "nothing"));
  MUST(DRIVER("cuStreamCreate", void **, unsigned)(&cuda.stream, 1));
  MUST(DRIVER("cuStreamBeginCapture_v2", void *, int)(cuda.stream, 2));
  MUST(launch_nothing(cuda.stream));
  MUST(DRIVER("cuStreamEndCapture", void *, void **)(cuda.stream, &graph));
  MUST(DRIVER("cuGraphInstantiateWithFlags", void **, void *, long long)(&cuda.graph, graph, 0));
}

/* A kernel library's function: it launches on the environment's stream. */
static int gpu_function(void *self, const TVMFFIAny *args, int32_t count, TVMFFIAny *result) {
  (void)self, (void)args, (void)count, (void)result;
  return launch_nothing(TVMFFIEnvGetStream(kDLCUDA, 0)) ? TenonErrorRaise("Error", "launch") : 0;
}

static int cpu_function(void *self, const TVMFFIAny *args, int32_t count, TVMFFIAny *result) {
  (void)self, (void)args, (void)count, (void)result;
  return 0;
}

/* A view of `data`, or new memory on the device if that is NULL. */
static TVMFFIObjectHandle matrix(int device, void *data, int64_t rows, int64_t columns,
                                 int64_t row_stride, int64_t column_stride) {
  int64_t shape[] = {rows, columns}, strides[] = {row_stride, column_stride};
  DLTensor view = TenonDLTensor(data, FLOAT32, 2, shape);
  TVMFFIObjectHandle tensor;
  view.device.device_type = device;
  view.strides = data ? strides : NULL;
  MUST(data ? TenonTensorWrap(&view, 0, NULL, NULL, &tensor) : TenonTensorEmpty(&view, &tensor));
  return tensor;
}

static TVMFFIObjectHandle new_matrix(int device, int64_t rows, int64_t columns) {
  return matrix(device, NULL, rows, columns, 0, 0);
}

typedef struct {
  const char *name;
  TVMFFIObjectHandle stream, function, graph;
  TVMFFIAny *args; /* three */
  int on_gpu, no_context;
  TVMFFIObjectHandle kernel;
} Launch;

static void batch_through_tenon(const Launch *row) {
  TVMFFIAny result = TenonAnyNone();
  TenonLaunchConfig one = {.grid = {1, 1, 1}, .block = {1, 1, 1}};
  for (int i = 0; i < BATCH; i++) {
    MUST(row->kernel  ? TenonKernelLaunch(row->kernel, row->stream, &one, NULL, 0)
         : row->graph ? TenonGraphLaunch(row->graph, row->stream)
                      : TenonStreamCall(row->stream, row->function, row->args, 3, &result));
  }
}

static void batch_bare(const Launch *row) {
  TVMFFIAny result = TenonAnyNone();
  void *popped;
  for (int i = 0; i < BATCH; i++) {
    if (row->no_context) MUST(cuda.push(cuda.context));
    MUST(row->kernel                 ? launch_nothing(cuda.stream)
         : row->graph && row->on_gpu ? cuda.launch_graph(cuda.graph, cuda.stream)
                                     : TVMFFIFunctionCall(row->function, row->args, 3, &result));
    if (row->no_context) MUST(cuda.pop(&popped));
  }
}

static void time_launch(Launch row) {
  double ours = 1e18, bare = 1e18;
  long allocations = 0, calls = 0;
  void *popped;
  if (row.no_context) MUST(cuda.pop(&popped));
  for (int round = 0; round < rounds; round++) {
    long heap = heap_allocations, driver = driver_counts().calls;
    double start = now();
    batch_through_tenon(&row);
    double queued = now();
    MUST(TenonStreamSynchronize(row.stream));
    /* Tenon lets go of what it held in the wait, which is timed too where no GPU is waited for. */
    ours = least(ours, (cuda.counts || !row.on_gpu ? now() : queued) - start);
    allocations = heap_allocations - heap;
    calls = driver_counts().calls - driver;

    heap = heap_allocations, driver = driver_counts().calls;
    start = now();
    batch_bare(&row);
    bare = least(bare, now() - start);
    allocations -= heap_allocations - heap;
    calls -= driver_counts().calls - driver;
    MUST(cuda.push(cuda.context) || cuda.wait(cuda.stream) || cuda.pop(&popped));
  }
  if (row.no_context) MUST(cuda.push(cuda.context));
  double added = (ours - bare) / BATCH;
  printf("%-44s%9.1f%9.1f%9.1f%13.2f", row.name, ours / BATCH, bare / BATCH, added,
         (double)allocations / BATCH);
  if (cuda.counts) printf("%14.2f", (double)calls / BATCH);
  printf("%s\n", verdict(added < 50 && allocations <= 0));
}

static TVMFFIObjectHandle capture(Launch row) {
  TVMFFIAny result = TenonAnyNone();
  TVMFFIObjectHandle graph;
  MUST(TenonGraphBegin(row.stream));
  MUST(TenonStreamCall(row.stream, row.function, row.args, 3, &result));
  MUST(TenonGraphEnd(row.stream, &graph));
  return graph;
}

/* A graph that has used 10,000 stream-ordered tensors. */
static TVMFFIObjectHandle capture_many(Launch row) {
  static TVMFFIAny many[10000];
  TVMFFIAny result = TenonAnyNone();
  TVMFFIObjectHandle made, graph;
  for (size_t i = 0; i < sizeof many / sizeof *many; i++) {
    MUST(TenonStreamEmpty(row.stream, TenonAnyGetTensor(&row.args[0]), &made));
    many[i] = TenonAnyObject(made);
  }
  MUST(TenonGraphBegin(row.stream));
  MUST(TenonStreamCall(row.stream, row.function, many, sizeof many / sizeof *many, &result));
  MUST(TenonGraphEnd(row.stream, &graph));
  return graph;
}

static void time_launches(const char *device, int type, TVMFFIObjectHandle stream,
                          TVMFFIObjectHandle function) {
  TVMFFIAny numbers[3], tensors[3], ordered[3];
  for (int i = 0; i < 3; i++) {
    numbers[i] = TenonAnyInt(i);
    tensors[i] = TenonAnyObject(new_matrix(type, 8, 8));
    TVMFFIObjectHandle made;
    MUST(TenonStreamEmpty(stream, TenonAnyGetTensor(&tensors[i]), &made));
    ordered[i] = TenonAnyObject(made);
  }
  char name[64];
  Launch row = {name, stream, function, NULL, tensors, type != kDLCPU, 0, NULL};
  TVMFFIObjectHandle graph = capture(row), image, kernel = NULL;
  TVMFFIObjectHandle large_graph = row.on_gpu ? capture_many(row) : NULL;
  if (row.on_gpu) {
    MUST(TenonImageLoad(type, 0, PTX, strlen(PTX), &image));
    MUST(TenonImageGetKernel(image, "nothing", "", &kernel));
  }
  for (; row.no_context <= row.on_gpu; row.no_context++) {
    const char *kinds[] = {"call, 3 numbers", "call, 3 tensors", "graph launch", "kernel launch",
                           "call, 3 ordered", "graph of 10,000"};
    for (int kind = 0; kind < (row.on_gpu ? 6 : 3); kind++) {
      snprintf(name, sizeof name, "%s %s%s", device, kinds[kind],
               row.no_context ? ", no context current" : "");
      row.args = kind == 4 ? ordered : kind ? tensors : numbers;
      row.graph = kind == 2 ? graph : kind == 5 ? large_graph : NULL;
      row.kernel = kind == 3 ? kernel : NULL;
      time_launch(row);
    }
  }
}

/* What a caller would write: memcpy for each row where it can, else element by element. */
static void copy_by_hand(float *to, const float *from, int64_t rows, int64_t columns,
                         int64_t row_stride, int64_t column_stride) {
  for (int64_t row = 0; row < rows; row++, to += columns, from += row_stride) {
    if (column_stride == 1) {
      memcpy(to, from, columns * sizeof *to);
    } else {
      for (int64_t i = 0; i < columns; i++) to[i] = from[i * column_stride];
    }
  }
}

static void time_copy(const char *name, TVMFFIObjectHandle stream, int64_t rows, int64_t columns,
                      int64_t row_stride, int64_t column_stride) {
  size_t bytes = rows * columns * sizeof(float);
  float *source = memset(aligned_alloc(4096, 2 * bytes), 1, 2 * bytes);
  float *target = aligned_alloc(4096, bytes);
  TVMFFIObjectHandle from = matrix(kDLCPU, source, rows, columns, row_stride, column_stride);
  TVMFFIObjectHandle to = matrix(kDLCPU, target, rows, columns, columns, 1);
  void *(*volatile copy)(void *, const void *, size_t) = memcpy;
  double ours = 1e18, bare = 1e18, loop = 1e18;
  for (int round = 0; round < (bytes > 1 << 20 ? rounds / 10 + 1 : rounds); round++) {
    double start = now();
    MUST(TenonStreamCopy(stream, from, to) || TenonStreamSynchronize(stream));
    double middle = now();
    copy(target, source, bytes);
    double end = now();
    copy_by_hand(target, source, rows, columns, row_stride, column_stride);
    loop = least(loop, now() - end);
    bare = least(bare, end - middle);
    ours = least(ours, middle - start);
  }
  int compact = row_stride == columns && column_stride == 1;
  printf("%-44s%9.2f%9.2f%9.2f%13.2f%s\n", name, bytes / ours, bytes / bare, bare / ours,
         bytes / loop, verdict(!compact || bare / ours >= 0.9));
  TVMFFIObjectDecRef(from);
  TVMFFIObjectDecRef(to);
  free(source);
  free(target);
}

static float host[2 * SIDE * SIDE];

static void count_copies(const char *name, TVMFFIObjectHandle stream, int64_t row_stride,
                         int64_t column_stride) {
  TVMFFIObjectHandle compact = new_matrix(kDLCUDA, SIDE, SIDE);
  TVMFFIObjectHandle wide = new_matrix(kDLCUDA, SIDE, 2 * SIDE);
  void *memory[] = {host, TenonDLTensorData(TVMFFITensorGetDLTensorPtr(wide))};
  printf("%-44s", name);
  for (int on_gpu = 0; on_gpu < 2; on_gpu++) {
    TVMFFIObjectHandle view =
        matrix(on_gpu ? kDLCUDA : kDLCPU, memory[on_gpu], SIDE, SIDE, row_stride, column_stride);
    long before = driver_counts().copies;
    MUST(TenonStreamCopy(stream, view, compact) || TenonStreamSynchronize(stream));
    printf("%13ld", driver_counts().copies - before);
    TVMFFIObjectDecRef(view);
  }
  printf("\n");
  TVMFFIObjectDecRef(compact);
  TVMFFIObjectDecRef(wide);
}

typedef struct {
  TVMFFIObjectHandle stream, other, function;
  TVMFFIAny on_host[2];
} Loop;

static void call_with(const Loop *loop, TVMFFIObjectHandle on, TVMFFIObjectHandle tensor) {
  TVMFFIAny argument = TenonAnyObject(tensor), result = TenonAnyNone();
  MUST(TenonStreamCall(on, loop->function, &argument, 1, &result));
  TVMFFIObjectDecRef(tensor);
}

static TVMFFIObjectHandle ordered_matrix(TVMFFIObjectHandle on, int64_t side) {
  DLTensor prototype = TenonDLTensor(NULL, FLOAT32, 2, (int64_t[]){side, side});
  TVMFFIObjectHandle tensor;
  prototype.device.device_type = kDLCUDA;
  MUST(TenonStreamEmpty(on, &prototype, &tensor));
  return tensor;
}

static void staged_call(const Loop *loop) {
  TVMFFIAny result = TenonAnyNone();
  MUST(TenonStreamCallStaged(loop->stream, loop->function, loop->on_host, NULL, 2, &result));
}

static void ordered_temporary(const Loop *loop) {
  call_with(loop, loop->stream, ordered_matrix(loop->stream, 64));
}

static void upload_elsewhere(const Loop *loop) {
  TVMFFIObjectHandle uploaded;
  MUST(TenonStreamUpload(loop->other, loop->on_host[0].v_obj, &uploaded));
  call_with(loop, loop->stream, uploaded);
  MUST(TenonStreamSynchronize(loop->stream));
}

static void wrapped_anew(const Loop *loop) {
  call_with(loop, loop->stream, matrix(kDLCUDA, host, 8, 8, 8, 1));
}

/* The counts are of the second half, once the loop has settled. */
static void time_loop(const char *name, void (*round)(const Loop *), const Loop *loop) {
  int repeats = 25 * rounds;
  for (int i = 0; i < repeats; i++) round(loop);
  NullDriverCounts before = driver_counts();
  double start = now();
  for (int i = 0; i < repeats; i++) round(loop);
  printf("%-44s%9.0f", name, (now() - start) / repeats);
  long allocations = driver_counts().allocations - before.allocations;
  long events = driver_counts().events - before.events;
  if (cuda.counts) printf("%13ld%9ld%s", allocations, events, verdict(!allocations && !events));
  printf("\n");
}

static int64_t held_bytes(void) {
  TVMFFIObjectHandle sizes;
  TVMFFIAny keys[] = {TenonAnyString("used"), TenonAnyString("cached")}, used, cached;
  MUST(TenonDeviceMemoryInfo(kDLCUDA, 0, &sizes));
  MUST(TenonMapGet(sizes, &keys[0], &used) || TenonMapGet(sizes, &keys[1], &cached));
  TVMFFIObjectDecRef(sizes);
  return used.v_int64 + cached.v_int64;
}

/* The memory for 32 layers, each with an activation of 4 MiB and a temporary of 16. */
static double mebibytes_for_layers(const Loop *loop, int is_captured) {
  TVMFFIObjectHandle graph = NULL;
  MUST(TenonDeviceReleaseCache(kDLCUDA, 0));
  int64_t before = held_bytes();
  if (is_captured) MUST(TenonGraphBegin(loop->stream));
  TVMFFIObjectHandle x = ordered_matrix(loop->stream, SIDE);
  MUST(TenonStreamFill(loop->stream, x, &(float){0}, sizeof(float)));
  for (int layer = 0; layer < 32; layer++) {
    TVMFFIObjectHandle y = ordered_matrix(loop->stream, SIDE);
    call_with(loop, loop->stream, ordered_matrix(loop->stream, 2 * SIDE));
    MUST(TenonStreamCopy(loop->stream, x, y));
    TVMFFIObjectDecRef(x);
    x = y;
  }
  if (is_captured) MUST(TenonGraphEnd(loop->stream, &graph));
  int64_t held = held_bytes() - before;
  TVMFFIObjectDecRef(x);
  TVMFFIObjectDecRef(graph);
  return held / 1048576.0;
}

static void measure_loops(TVMFFIObjectHandle stream, TVMFFIObjectHandle function) {
  Loop loop = {stream, NULL, function,
               {TenonAnyObject(matrix(kDLCPU, host, 64, 64, 64, 1)),
                TenonAnyObject(matrix(kDLCPU, host + SIDE * SIDE, 64, 64, 128, 2))}};
  MUST(TenonStreamCreate(kDLCUDA, 0, &loop.other));
  printf("\n%-44s%9s%s\n", "Steady loops (target: nothing new)", "ns each",
         cuda.counts ? "  allocations   events" : "");
  time_loop("staged call on two host tensors", staged_call, &loop);
  time_loop("call on a stream-ordered temporary", ordered_temporary, &loop);
  time_loop("upload, call on another stream, wait", upload_elsewhere, &loop);
  time_loop("call on a newly wrapped tensor", wrapped_anew, &loop);
  double eager = mebibytes_for_layers(&loop, 0), captured = mebibytes_for_layers(&loop, 1);
  printf("\n32 layers take %.0f MiB eagerly, and %.0f MiB in a graph (target: 1.25 times)%s\n", eager,
         captured, verdict(captured <= 1.25 * eager + 2));
}

int main(int argc, char **argv) {
  int quick = argc == 2 && !strcmp(argv[1], "--quick");
  if (quick) rounds = 2;
  TVMFFIObjectHandle cpu, gpu, on_cpu, on_gpu;
  MUST(TenonStreamCreate(kDLCPU, 0, &cpu));
  MUST(TenonStreamCreate(kDLCUDA, 0, &gpu));
  MUST(TVMFFIFunctionCreate(NULL, cpu_function, NULL, &on_cpu));
  MUST(TVMFFIFunctionCreate(NULL, gpu_function, NULL, &on_gpu));
  open_driver();
  MUST(TVMFFIEnvSetStream(kDLCUDA, 0, cuda.stream, NULL)); /* for the bare calls */

  printf("%-44s%9s%9s%9s%13s%s\n", "Launch, ns (target: < 50 added, 0 allocated)", "Tenon", "bare",
         "added", "allocations", cuda.counts ? "  driver calls" : "");
  time_launches("cuda", kDLCUDA, gpu, on_gpu);
  time_launches("cpu", kDLCPU, cpu, on_cpu);

  printf("\n%-44s%9s%9s%9s%13s\n", "CPU copy, GB/s (target: compact >= 0.9)", "Tenon", "memcpy",
         "ratio", "plain loop");
  time_copy("compact, 256 KiB", cpu, 64, SIDE, SIDE, 1);
  time_copy("compact, 4 MiB", cpu, SIDE, SIDE, SIDE, 1);
  time_copy("compact, 64 MiB", cpu, 16 * SIDE, SIDE, SIDE, 1);
  time_copy("half of each row, 4 MiB", cpu, SIDE, SIDE, 2 * SIDE, 1);
  time_copy("every other element, 4 MiB", cpu, SIDE, SIDE, 2 * SIDE, 2);
  time_copy("transposed, 4 MiB", cpu, SIDE, SIDE, 1, SIDE);

  if (cuda.counts) {
    printf("\n%-44s%13s%13s\n", "Driver copies for 1024 x 1024 elements", "from host", "from GPU");
    count_copies("compact", gpu, SIDE, 1);
    count_copies("half of each row", gpu, 2 * SIDE, 1);
    count_copies("every other element", gpu, 2 * SIDE, 2);
    count_copies("transposed", gpu, 1, SIDE);
  }

  measure_loops(gpu, on_gpu);
  return misses && cuda.counts && !quick;
}

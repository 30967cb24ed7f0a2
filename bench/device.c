/* The device layer's costs: launches beside the bare driver, copies beside memcpy, and what it asks
 * of the driver. Usage: device [--quick]
 *
 * The driver is TENON_CUDA_LIBRARY, or else libcuda.so.1. Over null_driver.c the times are Tenon's
 * alone, driver calls are counted, and a missed target gives status 1. Each time is CPU time, the
 * best of many rounds, taken turn about. --quick only shows that the rows run. */
#include <dlfcn.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "count_allocations.h"
#include "harness.h"
#include "null_driver.h"
#include "timing.h"

#define FLOAT32 TenonDataType(kDLFloat, 32)

/* A real driver blocks once about a thousand launches are queued. */
enum { BATCH = 500 };
enum { SIDE = 1024, TARGET_NS = 50 };
static int rounds = 400;

static struct {
  void *library, *context, *kernel, *stream, *graph;
  int (*push)(void *);
  int (*pop)(void **);
  int (*wait)(void *);
  int (*launch_graph)(void *, void *);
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
  enum { NON_BLOCKING = 1, RELAXED_CAPTURE = 2 };
  const char *path = getenv("TENON_CUDA_LIBRARY");
  void *module, *graph;
  cuda.library = dlopen(path ? path : "libcuda.so.1", RTLD_NOW);
  MUST(!cuda.library);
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
  MUST(DRIVER("cuStreamCreate", void **, unsigned)(&cuda.stream, NON_BLOCKING));
  MUST(DRIVER("cuStreamBeginCapture_v2", void *, int)(cuda.stream, RELAXED_CAPTURE));
  MUST(launch_nothing(cuda.stream));
  MUST(DRIVER("cuStreamEndCapture", void *, void **)(cuda.stream, &graph));
  MUST(DRIVER("cuGraphInstantiateWithFlags", void **, void *, long long)(&cuda.graph, graph, 0));
}

/* A kernel library's function: it launches on the environment's stream. */
PACKED_FUNCTION(gpu_function) {
  return launch_nothing(TVMFFIEnvGetStream(kDLCUDA, 0)) ? TenonErrorRaise("Error", "launch") : 0;
}

PACKED_FUNCTION(cpu_function) { return 0; }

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

/* One row: a launch of `kernel` or else of `graph`, or with neither a call of `function`. */
typedef struct {
  const char *name;
  TVMFFIObjectHandle stream, kernel, graph, function;
  TVMFFIAny *args; /* three */
  bool on_gpu;
  bool no_context; /* none is current when it begins */
} Launch;

static void batch_through_tenon(const Launch *row) {
  TVMFFIAny result = TenonAnyNone();
  TenonLaunchConfig one = {.grid = {1, 1, 1}, .block = {1, 1, 1}};
  for (int i = 0; i < BATCH; i++) {
    if (row->kernel) {
      MUST(TenonKernelLaunch(row->kernel, row->stream, &one, NULL, 0));
    } else if (row->graph) {
      MUST(TenonGraphLaunch(row->graph, row->stream));
    } else {
      MUST(TenonStreamCall(row->stream, row->function, row->args, 3, &result));
    }
  }
}

static void batch_bare(const Launch *row) {
  TVMFFIAny result = TenonAnyNone();
  void *popped;
  for (int i = 0; i < BATCH; i++) {
    if (row->no_context) MUST(cuda.push(cuda.context));
    if (row->kernel) {
      MUST(launch_nothing(cuda.stream));
    } else if (row->graph && row->on_gpu) {
      MUST(cuda.launch_graph(cuda.graph, cuda.stream));
    } else {
      MUST(TVMFFIFunctionCall(row->function, row->args, 3, &result));
    }
    if (row->no_context) MUST(cuda.pop(&popped));
  }
}

/* A reading of the counters, or how far one batch moved them. */
typedef struct {
  long allocations, driver_calls;
} Counts;

static Counts counts_now(void) { return (Counts){heap_allocations, driver_counts().calls}; }

static Counts counts_since(Counts before) {
  Counts now = counts_now();
  return (Counts){now.allocations - before.allocations, now.driver_calls - before.driver_calls};
}

/* The counts are of the last round. */
static void time_launch(const char *device, Launch row) {
  double ours = INFINITY, bare = INFINITY;
  Counts our_counts = {0}, bare_counts = {0};
  void *popped;
  if (row.no_context) MUST(cuda.pop(&popped));
  for (int round = 0; round < rounds; round++) {
    Counts before = counts_now();
    double start = cpu_ns();
    batch_through_tenon(&row);
    double end = cpu_ns();
    MUST(TenonStreamSynchronize(row.stream));
    /* Tenon releases what it held in the wait, so that is timed too, except on a real GPU. */
    if (cuda.counts || !row.on_gpu) end = cpu_ns();
    ours = least(ours, end - start);
    our_counts = counts_since(before);

    before = counts_now();
    start = cpu_ns();
    batch_bare(&row);
    bare = least(bare, cpu_ns() - start);
    bare_counts = counts_since(before);
    MUST(cuda.push(cuda.context));
    MUST(cuda.wait(cuda.stream));
    MUST(cuda.pop(&popped));
  }
  if (row.no_context) MUST(cuda.push(cuda.context));

  char name[64];
  snprintf(name, sizeof name, "%s %s%s", device, row.name,
           row.no_context ? ", no context current" : "");
  double added = (ours - bare) / BATCH;
  double allocations = our_counts.allocations - bare_counts.allocations;
  double driver_calls = our_counts.driver_calls - bare_counts.driver_calls;
  printf("%-44s%9.1f%9.1f%9.1f%13.2f", name, ours / BATCH, bare / BATCH, added,
         allocations / BATCH);
  if (cuda.counts) printf("%14.2f", driver_calls / BATCH);
  printf("%s\n", verdict(added < TARGET_NS && allocations <= 0));
}

static TVMFFIObjectHandle capture_call(TVMFFIObjectHandle stream, TVMFFIObjectHandle function,
                                       TVMFFIAny *args, int32_t count) {
  TVMFFIAny result = TenonAnyNone();
  TVMFFIObjectHandle graph;
  MUST(TenonGraphBegin(stream));
  MUST(TenonStreamCall(stream, function, args, count, &result));
  MUST(TenonGraphEnd(stream, &graph));
  return graph;
}

static TVMFFIAny ordered_like(TVMFFIObjectHandle stream, const TVMFFIAny *tensor) {
  TVMFFIObjectHandle made;
  MUST(TenonStreamEmpty(stream, TenonAnyGetTensor(tensor), &made));
  return TenonAnyObject(made);
}

static void time_launches(const char *device, int type, TVMFFIObjectHandle stream,
                          TVMFFIObjectHandle function) {
  enum { MANY = 10000, CPU_ROWS = 3 };
  bool on_gpu = type != kDLCPU;
  TVMFFIAny numbers[3], tensors[3], ordered[3];
  for (int i = 0; i < 3; i++) {
    numbers[i] = TenonAnyInt(i);
    tensors[i] = TenonAnyObject(new_matrix(type, 8, 8));
    ordered[i] = ordered_like(stream, &tensors[i]);
  }
  TVMFFIObjectHandle graph = capture_call(stream, function, tensors, 3);
  TVMFFIObjectHandle large_graph = NULL;
  TVMFFIObjectHandle kernel = NULL;
  if (on_gpu) {
    static TVMFFIAny many[MANY];
    for (int i = 0; i < MANY; i++) many[i] = ordered_like(stream, &tensors[0]);
    large_graph = capture_call(stream, function, many, MANY);
    TVMFFIObjectHandle image;
    MUST(TenonImageLoad(type, 0, PTX, strlen(PTX), &image));
    MUST(TenonImageGetKernel(image, "nothing", "", &kernel));
  }

  const Launch rows[] = {
      {"call, 3 numbers", .args = numbers},
      {"call, 3 tensors", .args = tensors},
      {"graph launch", .args = tensors, .graph = graph},
      /* The rest are for a GPU only. */
      {"kernel launch", .kernel = kernel},
      {"call, 3 ordered", .args = ordered},
      {"graph of 10,000", .graph = large_graph},
  };
  size_t row_count = on_gpu ? sizeof rows / sizeof *rows : CPU_ROWS;
  /* A GPU's rows run twice: with its context current, and with none. */
  for (int pass = 0; pass < (on_gpu ? 2 : 1); pass++) {
    for (size_t i = 0; i < row_count; i++) {
      Launch row = rows[i];
      row.stream = stream;
      row.function = function;
      row.on_gpu = on_gpu;
      row.no_context = pass == 1;
      time_launch(device, row);
    }
  }
}

/* What a caller would write: memcpy for each row where it can, else element by element. */
static void copy_by_hand(float *to, const float *from, int64_t rows, int64_t columns,
                         int64_t row_stride, int64_t column_stride) {
  for (int64_t row = 0; row < rows; row++) {
    if (column_stride == 1) {
      memcpy(to, from, columns * sizeof *to);
    } else {
      for (int64_t i = 0; i < columns; i++) to[i] = from[i * column_stride];
    }
    to += columns;
    from += row_stride;
  }
}

static void time_copy(const char *name, TVMFFIObjectHandle stream, int64_t rows, int64_t columns,
                      int64_t row_stride, int64_t column_stride) {
  size_t bytes = rows * columns * sizeof(float);
  float *source = aligned_alloc(4096, 2 * bytes);
  memset(source, 1, 2 * bytes);
  float *target = aligned_alloc(4096, bytes);
  TVMFFIObjectHandle from = matrix(kDLCPU, source, rows, columns, row_stride, column_stride);
  TVMFFIObjectHandle to = matrix(kDLCPU, target, rows, columns, columns, 1);
  void *(*volatile copy)(void *, const void *, size_t) = memcpy;
  double ours = INFINITY, bare = INFINITY, loop = INFINITY;
  int round_count = bytes > 1 << 20 ? rounds / 10 + 1 : rounds;
  for (int round = 0; round < round_count; round++) {
    double start = cpu_ns();
    MUST(TenonStreamCopy(stream, from, to));
    MUST(TenonStreamSynchronize(stream));
    double middle = cpu_ns();
    copy(target, source, bytes);
    double end = cpu_ns();
    copy_by_hand(target, source, rows, columns, row_stride, column_stride);
    loop = least(loop, cpu_ns() - end);
    bare = least(bare, end - middle);
    ours = least(ours, middle - start);
  }
  bool compact = row_stride == columns && column_stride == 1;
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
    MUST(TenonStreamCopy(stream, view, compact));
    MUST(TenonStreamSynchronize(stream));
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

/* Calls the loop's function on a tensor, and releases it. */
static void call_with(const Loop *loop, TVMFFIObjectHandle tensor) {
  TVMFFIAny argument = TenonAnyObject(tensor);
  TVMFFIAny result = TenonAnyNone();
  MUST(TenonStreamCall(loop->stream, loop->function, &argument, 1, &result));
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
  call_with(loop, ordered_matrix(loop->stream, 64));
}

static void upload_elsewhere(const Loop *loop) {
  TVMFFIObjectHandle uploaded;
  MUST(TenonStreamUpload(loop->other, loop->on_host[0].v_obj, &uploaded));
  call_with(loop, uploaded);
  MUST(TenonStreamSynchronize(loop->stream));
}

static void wrapped_anew(const Loop *loop) {
  call_with(loop, matrix(kDLCUDA, host, 8, 8, 8, 1));
}

/* The counts are of the second half, once the loop has settled. */
static void time_loop(const char *name, void (*round)(const Loop *), const Loop *loop) {
  int repeats = 25 * rounds;
  for (int i = 0; i < repeats; i++) round(loop);
  NullDriverCounts before = driver_counts();
  double start = cpu_ns();
  for (int i = 0; i < repeats; i++) round(loop);
  printf("%-44s%9.0f", name, (cpu_ns() - start) / repeats);
  long allocations = driver_counts().allocations - before.allocations;
  long events = driver_counts().events - before.events;
  if (cuda.counts) printf("%13ld%9ld%s", allocations, events, verdict(!allocations && !events));
  printf("\n");
}

static int64_t held_bytes(void) {
  TVMFFIObjectHandle sizes;
  TVMFFIAny keys[] = {TenonAnyString("used"), TenonAnyString("cached")};
  TVMFFIAny used, cached;
  MUST(TenonDeviceMemoryInfo(kDLCUDA, 0, &sizes));
  MUST(TenonMapGet(sizes, &keys[0], &used));
  MUST(TenonMapGet(sizes, &keys[1], &cached));
  TVMFFIObjectDecRef(sizes);
  return used.v_int64 + cached.v_int64;
}

/* The memory for 32 layers, each with an activation of 4 MiB and a temporary of 16. */
static double mebibytes_for_layers(const Loop *loop, bool is_captured) {
  TVMFFIObjectHandle graph = NULL;
  MUST(TenonDeviceReleaseCache(kDLCUDA, 0));
  int64_t before = held_bytes();
  if (is_captured) MUST(TenonGraphBegin(loop->stream));
  TVMFFIObjectHandle x = ordered_matrix(loop->stream, SIDE);
  MUST(TenonStreamFill(loop->stream, x, &(float){0}, sizeof(float)));
  for (int layer = 0; layer < 32; layer++) {
    TVMFFIObjectHandle y = ordered_matrix(loop->stream, SIDE);
    call_with(loop, ordered_matrix(loop->stream, 2 * SIDE));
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
  double eager = mebibytes_for_layers(&loop, false);
  double captured = mebibytes_for_layers(&loop, true);
  printf("\n32 layers take %.0f MiB eagerly, and %.0f MiB in a graph (target: 1.25 times)%s\n",
         eager, captured, verdict(captured <= 1.25 * eager + 2));
}

int main(int argc, char **argv) {
  bool quick = argc == 2 && !strcmp(argv[1], "--quick");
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

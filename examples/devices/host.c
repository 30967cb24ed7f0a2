// Three jobs on the default device, written once for the CPU, CUDA and HIP.
// Usage: host axpy.ptx [axpy.hsaco]
#include <stdio.h>
#include <stdlib.h>
#include <tenon/tenon.h>

#define FLOAT32 TenonDataType(kDLFloat, 32)

enum { SIZE = 4 };

static DLDevice device;
static TVMFFIObjectHandle stream;
static TVMFFIObjectHandle kernel;  // NULL on the CPU
static TVMFFIObjectHandle axpy;    // `run_axpy`, as a function object

// Tenon's functions return 0, or -1 with an error raised on this thread.
static void check(int status) {
  if (status == 0) return;
  TenonErrorPrint(stderr);
  exit(1);
}

static void fail(const char *message) {
  fprintf(stderr, "error: %s\n", message);
  exit(1);
}

// axpy(x, y, a) adds a * x to y. It stands for a function of a kernel library.
static int run_axpy(void *self, const TVMFFIAny *args, int32_t count, TVMFFIAny *result) {
  (void)self;
  (void)count;
  (void)result;
  int64_t n = TenonDLTensorCount(TenonAnyGetTensor(&args[1]));
  if (kernel) {
    TenonLaunchConfig config = {.grid = {(n + 255) / 256, 1, 1}, .block = {256, 1, 1}};
    TVMFFIAny kernel_args[] = {args[0], args[1], args[2], TenonAnyInt(n)};
    return TenonKernelLaunch(kernel, stream, &config, kernel_args, 4);
  }
  const float *x = TenonAnyGetData(&args[0]);
  float *y = TenonAnyGetData(&args[1]);
  double a = TenonAnyGetFloat(&args[2]);
  for (int64_t i = 0; i < n; ++i) y[i] += a * x[i];
  return 0;
}

// Loads the GPU's kernel from the file for its vendor.
static void load_kernel(int argc, char **argv) {
  const char *path = NULL;
  if (device.device_type == kDLCUDA && argc > 1) path = argv[1];
  if (device.device_type == kDLROCM && argc > 2) path = argv[2];
  if (!path) fail("there is no kernel for this device; try TENON_DEVICE=cpu");

  static char code[1 << 20];
  FILE *file = fopen(path, "rb");
  if (!file) fail("cannot open the kernel's file");
  size_t size = fread(code, 1, sizeof code, file);
  fclose(file);

  TVMFFIObjectHandle image;
  check(TenonImageLoad(device.device_type, device.device_id, code, size, &image));
  check(TenonImageGetKernel(image, "axpy", "pointer, pointer, float32, int32", &kernel));
  TVMFFIObjectDecRef(image);  // The kernel keeps it loaded.
}

// Allocates SIZE floats for the device, with `TenonTensorEmpty` or `TenonTensorEmptyPinned`.
static TVMFFIObjectHandle allocate(int (*empty)(const DLTensor *, TVMFFIObjectHandle *)) {
  int64_t size = SIZE;
  DLTensor prototype = TenonDLTensor(NULL, FLOAT32, 1, &size);
  prototype.device = device;
  TVMFFIObjectHandle tensor;
  check(empty(&prototype, &tensor));
  return tensor;
}

static void *data_of(TVMFFIObjectHandle tensor) {
  return TenonDLTensorData(TVMFFITensorGetDLTensorPtr(tensor));
}

static void print_and_compare(const float *found, int stride, const float *wanted) {
  for (int i = 0; i < SIZE; ++i) {
    printf("%g%s", found[i * stride], i + 1 < SIZE ? " " : "\n");
    if (found[i * stride] != wanted[i]) fail("that result is wrong");
  }
}

static void release_memory(void *owner) {
  printf("the owner is released once the consumer is done\n");
  TVMFFIObjectDecRef(owner);
}

// A. Hands a raw device pointer to a framework, through DLPack.
static void wrap_a_raw_pointer(void) {
  TVMFFIObjectHandle owner = allocate(TenonTensorEmpty);  // Any device memory would do.
  void *pointer = data_of(owner);

  int64_t bytes = SIZE * sizeof(float);
  DLTensor view = TenonDLTensor(pointer, TenonDataType(kDLUInt, 8), 1, &bytes);
  view.device = device;
  TVMFFIObjectHandle tensor;
  check(TenonTensorWrap(&view, /*flags=*/0, owner, release_memory, &tensor));
  DLManagedTensorVersioned *exported;
  check(TVMFFITensorToDLPackVersioned(tensor, &exported));
  TVMFFIObjectDecRef(tensor);

  printf("A. A DLPack consumer gets %s address; ",
         exported->dl_tensor.data == pointer ? "the same" : "another");
  exported->deleter(exported);
}

// B. Calls the device's function on host arrays, which Tenon copies there and back.
static void call_on_host_data(void) {
  float x[SIZE] = {1, 2, 3, 4};
  float matrix[SIZE][2] = {{10, 0}, {20, 0}, {30, 0}, {40, 0}};
  int64_t size = SIZE;
  int64_t column_stride = 2;
  DLTensor vector = TenonDLTensor(x, FLOAT32, 1, &size);
  DLTensor column = TenonDLTensor(matrix, FLOAT32, 1, &size);
  column.strides = &column_stride;

  TVMFFIAny args[] = {TenonAnyDLTensor(&vector), TenonAnyDLTensor(&column), TenonAnyFloat(2)};
  TVMFFIAny result = TenonAnyNone();
  check(TenonStreamCallStaged(stream, axpy, args, /*access=*/NULL, 3, &result));

  printf("B. A column of a host matrix, after a staged call: ");
  print_and_compare((float *)matrix, 2, (float[]){12, 24, 36, 48});
}

// The tensors of one step. A graph can copy only pinned host memory.
typedef struct {
  TVMFFIObjectHandle input, output;  // pinned
  TVMFFIObjectHandle x, sum;         // on the device
} Step;

// Fetches the input, adds it to the sum, and sends the sum back.
static int record_step(TVMFFIObjectHandle capturing, void *context) {
  const Step *step = context;
  TVMFFIAny args[] = {TenonAnyObject(step->x), TenonAnyObject(step->sum), TenonAnyFloat(1)};
  TVMFFIAny result = TenonAnyNone();
  if (TenonStreamCopy(capturing, step->input, step->x)) return -1;
  if (TenonStreamCall(capturing, axpy, args, 3, &result)) return -1;
  return TenonStreamCopy(capturing, step->sum, step->output);
}

// C. Captures one step as a graph, and launches it many times.
static void capture_and_replay(void) {
  Step step;
  step.input = allocate(TenonTensorEmptyPinned);
  step.output = allocate(TenonTensorEmptyPinned);
  step.x = allocate(TenonTensorEmpty);
  step.sum = allocate(TenonTensorEmpty);

  float *input = data_of(step.input);
  for (int i = 0; i < SIZE; ++i) input[i] = i + 1;
  float zero = 0;
  check(TenonStreamFill(stream, step.sum, &zero, sizeof zero));

  TVMFFIObjectHandle graph;
  check(TenonGraphCapture(stream, record_step, &step, &graph));
  for (int i = 0; i < 100; ++i) check(TenonGraphLaunch(graph, stream));
  check(TenonStreamSynchronize(stream));

  printf("C. The sum after 100 launches of one graph: ");
  print_and_compare(data_of(step.output), 1, (float[]){100, 200, 300, 400});

  TVMFFIObjectDecRef(graph);
  TVMFFIObjectDecRef(step.input);
  TVMFFIObjectDecRef(step.output);
  TVMFFIObjectDecRef(step.x);
  TVMFFIObjectDecRef(step.sum);
}

static void print_device_report(void) {
  TVMFFIAny report = TenonAnyNone();
  check(TenonDeviceReport(&report));
  TVMFFIByteArray text = TenonAnyGetText(&report);
  printf("%.*s\n", (int)text.size, text.data);
  TenonAnyRelease(&report);
}

int main(int argc, char **argv) {
  print_device_report();
  check(TenonDeviceDefault(&device));
  check(TenonStreamCreate(device.device_type, device.device_id, &stream));
  if (device.device_type != kDLCPU) load_kernel(argc, argv);
  check(TVMFFIFunctionCreate(/*self=*/NULL, run_axpy, /*deleter=*/NULL, &axpy));

  wrap_a_raw_pointer();
  call_on_host_data();
  capture_and_replay();

  TVMFFIObjectDecRef(axpy);
  TVMFFIObjectDecRef(kernel);
  TVMFFIObjectDecRef(stream);
  return 0;
}

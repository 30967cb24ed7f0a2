// Three jobs on the default device, written once for the CPU, CUDA and HIP.
// Usage: host axpy.ptx [axpy.hsaco]
#include <stdio.h>
#include <stdlib.h>
#include <tenon/tenon.h>

#define TRY(call) ((call) ? (TenonErrorPrint(stderr), exit(1)) : (void)0)
#define F32 TenonDataType(kDLFloat, 32)

static DLDevice device;
static TVMFFIObjectHandle stream, kernel, axpy;

// axpy(x, y, a): y += a * x. It stands for a function of a kernel library.
static int run_axpy(void *self, const TVMFFIAny *args, int32_t count, TVMFFIAny *result) {
  (void)self, (void)count, (void)result;
  DLTensor *x = TenonAnyGetTensor(&args[0]), *y = TenonAnyGetTensor(&args[1]);
  int64_t n = TenonDLTensorCount(y);
  if (kernel) {
    TenonLaunchConfig config = {.grid = {(n + 255) / 256, 1, 1}, .block = {256, 1, 1}};
    TVMFFIAny values[] = {args[0], args[1], args[2], TenonAnyInt(n)};
    return TenonKernelLaunch(kernel, stream, &config, values, 4);
  }
  float *from = TenonDLTensorData(x), *to = TenonDLTensorData(y);
  for (int64_t i = 0; i < n; ++i) to[i] += args[2].v_float64 * from[i];
  return 0;
}

static void load_kernel(const char *path) {
  static char bytes[1 << 20];
  FILE *file = path ? fopen(path, "rb") : NULL;
  if (!file) TRY(TenonErrorRaise("OSError", "no kernel for this GPU; try TENON_DEVICE=cpu"));
  size_t size = fread(bytes, 1, sizeof bytes, file);
  fclose(file);
  TVMFFIObjectHandle image;
  TRY(TenonImageLoad(device.device_type, device.device_id, bytes, size, &image));
  TRY(TenonImageGetKernel(image, "axpy", "pointer, pointer, float32, int32", &kernel));
  TVMFFIObjectDecRef(image);
}

static TVMFFIObjectHandle allocate(int (*how)(const DLTensor *, TVMFFIObjectHandle *)) {
  DLTensor prototype = TenonDLTensor(NULL, F32, 1, (int64_t[]){4});
  prototype.device = device;
  TVMFFIObjectHandle tensor;
  TRY(how(&prototype, &tensor));
  return tensor;
}

static void expect(const float *found, int step, const float *wanted) {
  for (int i = 0; i < 4; ++i) {
    printf("%g%s", found[i * step], i < 3 ? " " : "\n");
    if (found[i * step] != wanted[i]) TRY(TenonErrorRaise("AssertionError", "wrong result"));
  }
}

static void release_memory(void *owner) {
  printf("the owner is released once the consumer is done\n");
  TVMFFIObjectDecRef(owner);
}

static void wrap_a_raw_pointer(void) {
  TVMFFIObjectHandle owner = allocate(TenonTensorEmpty), tensor;  // any device memory would do
  void *pointer = TVMFFITensorGetDLTensorPtr(owner)->data;

  DLTensor view = TenonDLTensor(pointer, TenonDataType(kDLUInt, 8), 1, (int64_t[]){16});
  view.device = device;
  DLManagedTensorVersioned *consumer;
  TRY(TenonTensorWrap(&view, 0, owner, release_memory, &tensor));
  TRY(TVMFFITensorToDLPackVersioned(tensor, &consumer));
  TVMFFIObjectDecRef(tensor);

  printf("A. A DLPack consumer gets %s address; ",
         consumer->dl_tensor.data == pointer ? "the same" : "another");
  consumer->deleter(consumer);
}

static void call_on_host_data(void) {
  float x[4] = {1, 2, 3, 4}, matrix[4][2] = {{10, 0}, {20, 0}, {30, 0}, {40, 0}};
  int64_t count = 4, step = 2;
  DLTensor vector = TenonDLTensor(x, F32, 1, &count);
  DLTensor column = TenonDLTensor(matrix, F32, 1, &count);
  column.strides = &step;

  TVMFFIAny args[] = {TenonAnyDLTensor(&vector), TenonAnyDLTensor(&column), TenonAnyFloat(2)};
  TVMFFIAny result;
  TRY(TenonStreamCallStaged(stream, axpy, args, NULL, 3, &result));

  printf("B. A column of a host matrix, after a staged call: ");
  expect((float *)matrix, 2, (float[]){12, 24, 36, 48});
}

// One step: fetch the input, add it to the sum, and send the sum back.
static int record_step(TVMFFIObjectHandle on, void *context) {
  TVMFFIObjectHandle *tensors = context;  // input, x, sum, output
  TVMFFIAny args[] = {TenonAnyObject(tensors[1]), TenonAnyObject(tensors[2]), TenonAnyFloat(1)};
  TVMFFIAny result;
  if (TenonStreamCopy(on, tensors[0], tensors[1])) return -1;
  if (TenonStreamCall(on, axpy, args, 3, &result)) return -1;
  return TenonStreamCopy(on, tensors[2], tensors[3]);
}

static void capture_and_replay(void) {
  TVMFFIObjectHandle tensors[] = {allocate(TenonTensorEmptyPinned), allocate(TenonTensorEmpty),
                                  allocate(TenonTensorEmpty), allocate(TenonTensorEmptyPinned)};
  float *input = TVMFFITensorGetDLTensorPtr(tensors[0])->data, zero = 0;
  for (int i = 0; i < 4; ++i) input[i] = i + 1;
  TRY(TenonStreamFill(stream, tensors[2], &zero, sizeof zero));

  TVMFFIObjectHandle graph;
  TRY(TenonGraphCapture(stream, record_step, tensors, &graph));
  for (int i = 0; i < 100; ++i) TRY(TenonGraphLaunch(graph, stream));
  TRY(TenonStreamSynchronize(stream));

  printf("C. The sum after 100 launches of one graph: ");
  expect(TVMFFITensorGetDLTensorPtr(tensors[3])->data, 1, (float[]){100, 200, 300, 400});
  TVMFFIObjectDecRef(graph);
  for (int i = 0; i < 4; ++i) TVMFFIObjectDecRef(tensors[i]);
}

int main(int argc, char **argv) {
  TVMFFIAny report;
  TRY(TenonDeviceReport(&report));
  TVMFFIByteArray text = TenonAnyGetText(&report);
  printf("%.*s\n", (int)text.size, text.data);
  TenonAnyRelease(&report);

  TRY(TenonDeviceDefault(&device));
  TRY(TenonStreamCreate(device.device_type, device.device_id, &stream));
  if (device.device_type == kDLCUDA) load_kernel(argc > 1 ? argv[1] : NULL);
  if (device.device_type == kDLROCM) load_kernel(argc > 2 ? argv[2] : NULL);
  TRY(TVMFFIFunctionCreate(NULL, run_axpy, NULL, &axpy));

  wrap_a_raw_pointer();
  call_on_host_data();
  capture_and_replay();

  TVMFFIObjectDecRef(axpy);
  TVMFFIObjectDecRef(kernel);
  TVMFFIObjectDecRef(stream);
  return 0;
}

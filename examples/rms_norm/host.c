// Loads the kernel library named on the command line, and calls it on this program's own arrays.
#include <math.h>
#include <tenon/tenon.h>

int main(int argc, char **argv) {
  if (argc != 2) return fprintf(stderr, "usage: %s KERNEL_LIBRARY\n", argv[0]), 2;

  TVMFFIObjectHandle module, rms_norm, stream_for;
  if (TenonModuleLoad(argv[1], &module) ||
      TenonModuleGetFunction(module, "rms_norm", &rms_norm) ||
      TenonModuleGetFunction(module, "stream_for", &stream_for)) {
    return TenonErrorPrint(stderr);
  }

  // A tensor only describes the array: nothing is copied.
  float x_data[2][4] = {{1, 2, 2, 4}, {-6, 0, 8, 0}}, weight_data[4] = {1, 1, 2, 2}, y_data[2][4];
  const int64_t shape[2] = {2, 4};
  int64_t strides[2], weight_stride;
  const DLDataType f32 = TenonDataType(kDLFloat, 32);
  DLTensor x = TenonDLTensorStrided(x_data, f32, 2, shape, strides);
  DLTensor y = TenonDLTensorStrided(y_data, f32, 2, shape, strides);
  DLTensor weight = TenonDLTensorStrided(weight_data, f32, 1, &shape[1], &weight_stride);
  TVMFFIAny args[] = {TenonAnyDLTensor(&x), TenonAnyDLTensor(&weight), TenonAnyDLTensor(&y),
                      TenonAnyFloat(1e-6)};
  TVMFFIAny result = TenonAnyNone();
  if (TVMFFIFunctionCall(rms_norm, args, 4, &result)) return TenonErrorPrint(stderr);

  // The rows' root mean squares are 2.5 and 5.
  const float expected[2][4] = {{0.4f, 0.8f, 1.6f, 3.2f}, {-1.2f, 0, 3.2f, 0}};
  int wrong = 0;
  for (int row = 0; row < 2; ++row) {
    printf("rms_norm, row %d:", row);
    for (int i = 0; i < 4; ++i) {
      printf(" %5.2f", y_data[row][i]);
      wrong += !(fabsf(y_data[row][i] - expected[row][i]) < 1e-5f);
    }
    printf("\n");
  }
  printf("the numbers are %s\n", wrong ? "WRONG" : "right");

  // A kernel sees the stream that its thread has set. On a GPU this would be a cudaStream_t.
  int stream;
  TVMFFIStreamHandle previous;
  if (TVMFFIEnvSetStream(kDLCPU, 0, &stream, &previous) ||
      TVMFFIFunctionCall(stream_for, args, 1, &result) ||
      TVMFFIEnvSetStream(kDLCPU, 0, previous, NULL)) {
    return TenonErrorPrint(stderr);
  }
  wrong += result.v_ptr != &stream;
  printf("the kernel saw %s stream\n", result.v_ptr == &stream ? "the host's" : "the WRONG");

  printf("now a mistake, on purpose:\n");
  args[1] = TenonAnyString("ones");
  wrong += TVMFFIFunctionCall(rms_norm, args, 4, &result) != -1;
  TenonErrorPrint(stdout);

  TVMFFIObjectDecRef(stream_for);
  TVMFFIObjectDecRef(rms_norm);
  TVMFFIObjectDecRef(module);
  return wrong != 0;
}

// Loads the kernel library named on the command line, and calls it on this program's own arrays.
#include <math.h>
#include <tenon/tenon.h>

enum { ROWS = 2, COLUMNS = 4 };

// Tenon's functions return 0, or -1 with an error raised on this thread.
static void check(int status) {
  if (status == 0) return;
  TenonErrorPrint(stderr);
  exit(1);
}

// Prints the result, and says whether it is right. The rows of x have an RMS of 2.5 and of 5.
static int is_right(float y[ROWS][COLUMNS]) {
  const float expected[ROWS][COLUMNS] = {{0.4f, 0.8f, 1.6f, 3.2f}, {-1.2f, 0, 3.2f, 0}};
  int right = 0;
  for (int row = 0; row < ROWS; ++row) {
    printf("rms_norm, row %d:", row);
    for (int i = 0; i < COLUMNS; ++i) {
      printf(" %5.2f", y[row][i]);
      if (fabsf(y[row][i] - expected[row][i]) < 1e-5f) ++right;
    }
    printf("\n");
  }
  return right == ROWS * COLUMNS;
}

// A kernel sees the stream that its thread has set. On a GPU that would be a cudaStream_t.
static int sees_our_stream(TVMFFIObjectHandle module, const DLTensor *x) {
  TVMFFIObjectHandle stream_for;
  check(TenonModuleGetFunction(module, "stream_for", &stream_for));

  int stream = 0;
  TVMFFIStreamHandle previous;
  check(TVMFFIEnvSetStream(kDLCPU, 0, &stream, &previous));
  TVMFFIAny argument = TenonAnyDLTensor(x);
  TVMFFIAny result = TenonAnyNone();
  check(TVMFFIFunctionCall(stream_for, &argument, 1, &result));
  check(TVMFFIEnvSetStream(kDLCPU, 0, previous, NULL));

  TVMFFIObjectDecRef(stream_for);
  return result.v_ptr == &stream;
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s KERNEL_LIBRARY\n", argv[0]);
    return 2;
  }
  TVMFFIObjectHandle module, rms_norm;
  check(TenonModuleLoad(argv[1], &module));
  check(TenonModuleGetFunction(module, "rms_norm", &rms_norm));

  float x_data[ROWS][COLUMNS] = {{1, 2, 2, 4}, {-6, 0, 8, 0}};
  float weight_data[COLUMNS] = {1, 1, 2, 2};
  float y_data[ROWS][COLUMNS];

  // A tensor only describes its array: nothing is copied.
  const DLDataType float32 = TenonDataType(kDLFloat, 32);
  const int64_t shape[2] = {ROWS, COLUMNS};
  int64_t strides[2], weight_stride;
  DLTensor x = TenonDLTensorStrided(x_data, float32, 2, shape, strides);
  DLTensor y = TenonDLTensorStrided(y_data, float32, 2, shape, strides);
  DLTensor weight = TenonDLTensorStrided(weight_data, float32, 1, &shape[1], &weight_stride);

  TVMFFIAny args[] = {TenonAnyDLTensor(&x), TenonAnyDLTensor(&weight), TenonAnyDLTensor(&y),
                      TenonAnyFloat(1e-6)};
  TVMFFIAny result = TenonAnyNone();
  check(TVMFFIFunctionCall(rms_norm, args, 4, &result));
  int has_numbers = is_right(y_data);
  printf("the numbers are %s\n", has_numbers ? "right" : "WRONG");

  int has_stream = sees_our_stream(module, &x);
  printf("the kernel saw %s stream\n", has_stream ? "the host's" : "the WRONG");

  printf("now a mistake, on purpose:\n");
  args[1] = TenonAnyString("ones");
  int is_refused = TVMFFIFunctionCall(rms_norm, args, 4, &result) != 0;
  TenonErrorPrint(stdout);

  TVMFFIObjectDecRef(rms_norm);
  TVMFFIObjectDecRef(module);
  return has_numbers && has_stream && is_refused ? 0 : 1;
}

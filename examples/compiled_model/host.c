// Runs the model that export.py compiled, with no TVM in the process: `host model.so`.
#include <tenon/tenon.h>

enum { BATCH = 3, INPUTS = 64, HIDDEN = 256, OUTPUTS = 4 };

// TVM's code assumes that tensors are aligned to 64 bytes.
static _Alignas(64) float x[BATCH][INPUTS];
static _Alignas(64) float w1[INPUTS][HIDDEN];
static _Alignas(64) float w2[HIDDEN][OUTPUTS];
static _Alignas(64) float y[BATCH][OUTPUTS];

int main(int argc, char **argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s LIBRARY\n", argv[0]);
    return 2;
  }
  // Small whole numbers, so that the results are exact.
  for (int i = 0; i < BATCH * INPUTS; ++i) x[i / INPUTS][i % INPUTS] = (float)(i % 7 - 3);
  for (int i = 0; i < INPUTS * HIDDEN; ++i) w1[i / HIDDEN][i % HIDDEN] = (float)(i % 5 - 2);
  for (int i = 0; i < HIDDEN * OUTPUTS; ++i) w2[i / OUTPUTS][i % OUTPUTS] = (float)(i % 3);

  void *data[] = {x, w1, w2, y};
  int64_t shapes[][2] = {{BATCH, INPUTS}, {INPUTS, HIDDEN}, {HIDDEN, OUTPUTS}, {BATCH, OUTPUTS}};
  int64_t strides[4][2];
  DLTensor tensors[4];
  TVMFFIAny args[4];
  DLDataType float32 = TenonDataType(kDLFloat, 32);
  for (int i = 0; i < 4; ++i) {
    tensors[i] = TenonDLTensorStrided(data[i], float32, 2, shapes[i], strides[i]);
    args[i] = TenonAnyDLTensor(&tensors[i]);
  }

  TVMFFIObjectHandle module, forward;
  if (TenonModuleLoad(argv[1], &module)) return TenonErrorPrint(stderr);
  if (TenonModuleGetFunction(module, "forward", &forward)) return TenonErrorPrint(stderr);
  TVMFFIAny result = TenonAnyNone();
  if (TVMFFIFunctionCall(forward, args, 4, &result)) return TenonErrorPrint(stderr);

  for (int i = 0; i < BATCH; ++i) printf("%g %g %g %g\n", y[i][0], y[i][1], y[i][2], y[i][3]);
  TVMFFIObjectDecRef(forward);
  TVMFFIObjectDecRef(module);
  return 0;
}

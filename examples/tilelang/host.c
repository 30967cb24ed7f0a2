// Runs the product that export_matmul.py compiled, with no TileLang in the process, and checks it
// against the CPU: `host matmul.so`.
#include <tenon/tenon.h>

enum { SIZE = 256 };

static uint16_t a[SIZE][SIZE], b[SIZE][SIZE];
static float c[SIZE][SIZE];

// Small whole numbers, whose products and sums are exact.
static const uint16_t FLOAT16_OF[] = {0x0000, 0x3c00, 0x4000, 0x4200, 0x4400};
static int a_at(int row, int column) { return (row + 2 * column) % 5; }
static int b_at(int row, int column) { return (row * column + row / 7) % 4; }

int main(int argc, char **argv) {
  if (argc != 2) return fprintf(stderr, "usage: %s LIBRARY\n", argv[0]), 2;
  for (int i = 0; i < SIZE; ++i) {
    for (int j = 0; j < SIZE; ++j) {
      a[i][j] = FLOAT16_OF[a_at(i, j)];
      b[i][j] = FLOAT16_OF[b_at(i, j)];
    }
  }
  int64_t shape[] = {SIZE, SIZE}, strides[2];
  DLTensor tensors[] = {TenonDLTensorStrided(a, TenonDataType(kDLFloat, 16), 2, shape, strides),
                        TenonDLTensorStrided(b, TenonDataType(kDLFloat, 16), 2, shape, strides),
                        TenonDLTensorStrided(c, TenonDataType(kDLFloat, 32), 2, shape, strides)};
  TVMFFIAny args[3], result = TenonAnyNone();
  for (int i = 0; i < 3; ++i) args[i] = TenonAnyDLTensor(&tensors[i]);

  // A staged call takes the arrays to the GPU and back.
  TVMFFIObjectHandle module, matmul, stream;
  if (TenonModuleLoad(argv[1], &module) || TenonModuleGetFunction(module, "matmul", &matmul) ||
      TenonStreamCreate(kDLCUDA, 0, &stream) ||
      TenonStreamCallStaged(stream, matmul, args, NULL, 3, &result)) {
    return TenonErrorPrint(stderr);
  }

  int wrong = 0;
  for (int i = 0; i < SIZE * SIZE; ++i) {
    int sum = 0;
    for (int k = 0; k < SIZE; ++k) sum += a_at(i / SIZE, k) * b_at(k, i % SIZE);
    wrong += c[i / SIZE][i % SIZE] != (float)sum;
  }
  printf("%d of %d elements differ from the CPU's\n", wrong, SIZE * SIZE);
  TVMFFIObjectDecRef(stream);
  TVMFFIObjectDecRef(matmul);
  TVMFFIObjectDecRef(module);
  return wrong != 0;
}

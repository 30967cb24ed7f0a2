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

static int count_wrong_elements(void) {
  int wrong = 0;
  for (int row = 0; row < SIZE; ++row) {
    for (int column = 0; column < SIZE; ++column) {
      int sum = 0;
      for (int k = 0; k < SIZE; ++k) sum += a_at(row, k) * b_at(k, column);
      if (c[row][column] != (float)sum) ++wrong;
    }
  }
  return wrong;
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s LIBRARY\n", argv[0]);
    return 2;
  }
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
  TVMFFIAny args[3];
  for (int i = 0; i < 3; ++i) args[i] = TenonAnyDLTensor(&tensors[i]);

  TVMFFIObjectHandle module, matmul, stream;
  if (TenonModuleLoad(argv[1], &module)) return TenonErrorPrint(stderr);
  if (TenonModuleGetFunction(module, "matmul", &matmul)) return TenonErrorPrint(stderr);
  if (TenonStreamCreate(kDLCUDA, 0, &stream)) return TenonErrorPrint(stderr);

  // A staged call takes the arrays to the GPU and back.
  TVMFFIAny result = TenonAnyNone();
  if (TenonStreamCallStaged(stream, matmul, args, NULL, 3, &result)) return TenonErrorPrint(stderr);

  int wrong = count_wrong_elements();
  printf("%d of %d elements differ from the CPU's\n", wrong, SIZE * SIZE);
  TVMFFIObjectDecRef(stream);
  TVMFFIObjectDecRef(matmul);
  TVMFFIObjectDecRef(module);
  return wrong != 0;
}

// `time LIBRARY SIZE RUNTIME...` opens each RUNTIME file, then prints the median microseconds of
// LIBRARY's `product` on square matrices. It links no library, so one program times both.
#include <dlfcn.h>
#include <tenon/tenon.h>

#include "../timing.h"

enum { MAX_CALLS = 100000 };

static void require(int condition, const char *what) {
  if (condition) return;
  fprintf(stderr, "failed: %s\n", what);
  exit(1);
}

static __typeof__(&TVMFFIFunctionCall) call;

static TVMFFIAny call_global(const char *name, TVMFFIAny *args, int32_t count) {
  __typeof__(&TVMFFIFunctionGetGlobal) get = dlsym(RTLD_DEFAULT, "TVMFFIFunctionGetGlobal");
  TVMFFIByteArray key = TenonByteArray(name);
  TVMFFIObjectHandle function;
  TVMFFIAny result = TenonAnyNone();
  require(!get(&key, &function), name);
  require(!call(function, args, count, &result), name);
  return result;
}

int main(int argc, char **argv) {
  require(argc > 3, "usage: time LIBRARY SIZE RUNTIME...");
  for (int i = 3; i < argc; ++i) require(dlopen(argv[i], RTLD_NOW | RTLD_GLOBAL) != NULL, argv[i]);
  call = dlsym(RTLD_DEFAULT, "TVMFFIFunctionCall");
  TVMFFIAny path = TenonAnyString(argv[1]);
  TVMFFIAny module = call_global("ffi.ModuleLoadFromFile", &path, 1);
  TVMFFIAny query[] = {module, TenonAnyString("product"), TenonAnyBool(0)};
  TVMFFIObjectHandle product = call_global("ffi.ModuleGetFunction", query, 3).v_obj;

  int64_t size = atoi(argv[2]);
  int64_t shape[] = {size, size};
  float *data[3];
  DLTensor tensors[3];
  TVMFFIAny args[3];
  TVMFFIAny result = TenonAnyNone();
  for (int i = 0; i < 3; ++i) {
    data[i] = aligned_alloc(4096, size * size * sizeof(float));
    require(data[i] != NULL, "aligned_alloc");
    for (int64_t at = 0; at < size * size; ++at) data[i][at] = (float)((at + i) % 7);
    tensors[i] = TenonDLTensor(data[i], TenonDataType(kDLFloat, 32), 2, shape);
    args[i] = TenonAnyDLTensor(&tensors[i]);
  }

  static double times[MAX_CALLS];
  int calls = 0;
  double end = wall_ns() + 3e8;
  while (calls < 5 || (calls < MAX_CALLS && wall_ns() < end)) {
    double start = wall_ns();
    require(!call(product, args, 3, &result), "product");
    times[calls++] = wall_ns() - start;
  }
  for (int64_t i = 0; i < size; ++i) {
    float sum = 0;
    for (int64_t k = 0; k < size; ++k) sum += data[0][i * size + k] * data[1][k * size + i];
    require(data[2][i * size + i] == sum, "the product's diagonal");
  }
  printf("%.2f\n", median(times, calls) / 1e3);
  return 0;
}

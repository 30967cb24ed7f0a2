/* `deploy_host LIBRARY FUNCTION COUNT` calls FUNCTION(x, y) on two float32[COUNT], with x = 0, 1,
 * 2, ..., and prints y. It offers one global, `host.check(number)`, which refuses 1000. */
#include <tenon/tenon.h>

static int check(void *self, const TVMFFIAny *args, int32_t count, TVMFFIAny *result) {
  int64_t number;
  (void)self;
  if (TenonArgCount(count, 1) || TenonArgInt(args, 0, "number", &number)) return -1;
  if (number == 1000) return TenonErrorRaise("IndexError", "the host refuses 1000");
  *result = TenonAnyInt(number * 2);
  return 0;
}

int main(int argc, char **argv) {
  static _Alignas(64) float x[4096], y[4096];
  if (argc != 4) return 2;
  int64_t count = atoi(argv[3]);
  for (int i = 0; i < count; ++i) x[i] = (float)i;
  DLTensor in = TenonDLTensor(x, TenonDataType(kDLFloat, 32), 1, &count);
  DLTensor out = in;
  out.data = y;
  TVMFFIAny args[] = {TenonAnyDLTensor(&in), TenonAnyDLTensor(&out)};
  TVMFFIAny result = TenonAnyNone();
  TVMFFIByteArray name = TenonByteArray("host.check");
  TVMFFIObjectHandle global, module, function;
  if (TVMFFIFunctionCreate(NULL, check, NULL, &global)) return TenonErrorPrint(stderr);
  if (TVMFFIFunctionSetGlobal(&name, global, 0)) return TenonErrorPrint(stderr);
  if (TenonModuleLoad(argv[1], &module)) return TenonErrorPrint(stderr);
  if (TenonModuleGetFunction(module, argv[2], &function)) return TenonErrorPrint(stderr);
  if (TVMFFIFunctionCall(function, args, 2, &result)) return TenonErrorPrint(stderr);
  for (int i = 0; i < count; ++i) printf("%.9g\n", y[i]);
  return 0;
}

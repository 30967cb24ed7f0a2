/* The variables that code compiled by TVM leaves for the loader to fill. */
#include <tenon/tenon.h>

void *__TVMBackendAllocWorkspace, *__TVMBackendFreeWorkspace, *__TVMBackendParallelLaunch,
    *__TVMBackendParallelBarrier, *__TVMFFIErrorSetRaisedFromCStr, *__TVMFFIFunctionCall,
    *__TVMFFIEnvModLookupFromImports, *__TVMFFIHandleInitOnce;

static const struct {
  const char *name;
  void **variable;
} variables[] = {
#define VARIABLE(name) {#name, &name}
    VARIABLE(__TVMBackendAllocWorkspace),      VARIABLE(__TVMBackendFreeWorkspace),
    VARIABLE(__TVMBackendParallelLaunch),      VARIABLE(__TVMBackendParallelBarrier),
    VARIABLE(__TVMFFIErrorSetRaisedFromCStr),  VARIABLE(__TVMFFIFunctionCall),
    VARIABLE(__TVMFFIEnvModLookupFromImports), VARIABLE(__TVMFFIHandleInitOnce),
};

TENON_KERNEL(read) {
  TVMFFIByteArray name;
  if (TenonArgCount(num_args, 1) || TenonArgText(args, 0, "name", &name)) return -1;
  for (size_t i = 0; i < sizeof variables / sizeof variables[0]; ++i) {
    if (strcmp(variables[i].name, name.data)) continue;
    *result = TenonAnyPointer(*variables[i].variable);
    return 0;
  }
  return TenonErrorRaise("KeyError", "%s", name.data);
}

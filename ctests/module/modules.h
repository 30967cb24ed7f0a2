/* Shorthands for the tests of modules. */
#include "fixtures.h"

static inline TVMFFIAny load(const char *path) {
  TVMFFIObjectHandle module;
  CHECK_OK(TenonModuleLoad(path, &module));
  return TenonAnyObject(module);
}

static inline int call_in(TVMFFIAny module, const char *name, TVMFFIAny arg, TVMFFIAny *result) {
  TVMFFIObjectHandle function;
  if (TenonModuleGetFunction(module.v_obj, name, &function)) return -1;
  *result = TenonAnyNone();
  int status = TVMFFIFunctionCall(function, &arg, 1, result);
  TVMFFIObjectDecRef(function);
  return status;
}

/* The payload of what the module's function returns for one argument. */
static inline int64_t ask(TVMFFIAny module, const char *name, TVMFFIAny arg) {
  TVMFFIAny result;
  CHECK_OK(call_in(module, name, arg, &result));
  return result.v_int64;
}

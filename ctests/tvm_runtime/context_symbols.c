/* Defaults fill what nobody registered, and give way to a registration whenever it comes. */
#include <dlfcn.h>

#include "backend.h"

static char first, second;

static int has_own_launcher(void) {
  TVMFFIObjectHandle is_own = load_function(KERNEL("own_launcher"), "is_own");
  TVMFFIAny result = TenonAnyNone();
  CHECK_OK(TVMFFIFunctionCall(is_own, NULL, 0, &result));
  TVMFFIObjectDecRef(is_own);
  return (int)result.v_int64;
}

int main(void) {
  CHECK_OK(TVMFFIEnvModRegisterContextSymbol("__TVMBackendFreeWorkspace", &first));
  CHECK_OK(TVMFFIEnvModRegisterContextSymbol("__TVMBackendAllocWorkspace", NULL));
  TVMFFIObjectHandle read = load_function(KERNEL("slots"), "read");
  CHECK(read_variable(read, "__TVMBackendFreeWorkspace") == &first);
  CHECK(read_variable(read, "__TVMBackendAllocWorkspace"));
  CHECK(read_variable(read, "__TVMFFIErrorSetRaisedFromCStr") == TVMFFIErrorSetRaisedFromCStr);
  CHECK(read_variable(read, "__TVMFFIFunctionCall") == TVMFFIFunctionCall);
  CHECK(read_variable(read, "__TVMFFIEnvModLookupFromImports") == TVMFFIEnvModLookupFromImports);
  CHECK(read_variable(read, "__TVMFFIHandleInitOnce") == TVMFFIHandleInitOnce);
  CHECK(has_own_launcher());

  void *default_barrier = read_variable(read, "__TVMBackendParallelBarrier");
  CHECK_OK(TVMFFIEnvModRegisterContextSymbol("__TVMBackendParallelLaunch", &first));
  CHECK(read_variable(read, "__TVMBackendParallelLaunch") == &first);
  CHECK(read_variable(read, "__TVMBackendParallelBarrier") == default_barrier);

  /* One registration replaces another only when the library is loaded again. */
  CHECK_OK(TVMFFIEnvModRegisterContextSymbol("__TVMBackendParallelLaunch", &second));
  CHECK(read_variable(read, "__TVMBackendParallelLaunch") == &first);
  TVMFFIObjectDecRef(load_function(KERNEL("slots"), "read"));
  CHECK(read_variable(read, "__TVMBackendParallelLaunch") == &second);
  CHECK(!has_own_launcher());
  TVMFFIObjectDecRef(read);

  const char *names[] = {"TVMBackendAllocWorkspace", "TVMBackendFreeWorkspace",
                         "TVMBackendParallelLaunch", "TVMBackendParallelBarrier"};
  for (int i = 0; i < COUNT(names); ++i) CHECK(!dlsym(RTLD_DEFAULT, names[i]));
  CHECK(count_threads() == 1);
  return 0;
}

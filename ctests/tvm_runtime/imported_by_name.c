/* A library that imports TVMBackend* gets the defaults, which nobody else sees, until a runtime
 * registers its own. */
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend.h"

static int own_block[3], own_releases;

static void *own_allocate(void) { return own_block; }
static int own_release(void) { return ++own_releases, 0; }

static int64_t call(TVMFFIObjectHandle function) {
  TVMFFIAny result = TenonAnyNone();
  CHECK_OK(TVMFFIFunctionCall(function, NULL, 0, &result));
  return result.v_int64;
}

static void check_library(const char *path, const char *loader) {
  TVMFFIAny module;
  TVMFFIObjectHandle sum;
  CHECK_OK(CALL(&module, loader, TenonAnyString(path)));
  CHECK_OK(TenonModuleGetFunction(module.v_obj, "sum", &sum));
  CHECK(call(sum) == 6 && !own_block[0]);
  CHECK(!dlsym(RTLD_DEFAULT, "TVMBackendAllocWorkspace"));
  TVMFFIObjectDecRef(load_function(path, "sum"));

  CHECK_OK(TVMFFIEnvModRegisterContextSymbol("__TVMBackendAllocWorkspace", own_allocate));
  CHECK_OK(TVMFFIEnvModRegisterContextSymbol("__TVMBackendFreeWorkspace", own_release));
  CHECK(call(sum) == 6 && own_block[2] == 3 && own_releases == 1);
  TVMFFIObjectDecRef(sum);
  TenonAnyRelease(&module);
}

int main(void) {
  const char *paths[] = {KERNEL("imports"), KERNEL("imports_now")};
  const char *loaders[] = {"tenon.ModuleLoad", "ffi.ModuleLoadFromFile"};
  for (int round = 0; round < 4; ++round) {
    int status;
    pid_t child = fork();
    if (child == 0) return check_library(paths[round / 2], loaders[round % 2]), 0;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
  }
  return 0;
}

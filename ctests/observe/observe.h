/* What the tests of observing share: the suspect kernels, regions, and files. */
#ifndef CTESTS_OBSERVE_H_
#define CTESTS_OBSERVE_H_

#include <ftw.h>
#include <unistd.h>

#include "fixtures.h"

#define LIST(type, ...) (type[]){__VA_ARGS__}, COUNT(((type[]){__VA_ARGS__}))

/* Calls one of kernels/suspects.c, or of the build that SUSPECTS names, and drops its result. */
#define RUN(name, ...) run_suspect(name, LIST(TVMFFIAny, __VA_ARGS__))
#define BEGIN(...) begin_region(LIST(const char *, __VA_ARGS__))

static inline TVMFFIObjectHandle suspect(const char *name) {
  TVMFFIObjectHandle module, function;
  CHECK_OK(TenonModuleLoad(getenv("SUSPECTS") ? getenv("SUSPECTS") : KERNEL("suspects"), &module));
  CHECK_OK(TenonModuleGetFunction(module, name, &function));
  TVMFFIObjectDecRef(module);
  return function;
}

/* Through the cell, as inlined C++ and the stock binding call. */
static inline int run_function(TVMFFIObjectHandle function, TVMFFIAny *args, int32_t count) {
  TVMFFIAny result = TenonAnyNone();
  int status = TVMFFIFunctionGetCellPtr(function)->safe_call(function, args, count, &result);
  if (!status) TenonAnyRelease(&result);
  return status;
}

static inline int run_suspect(const char *name, TVMFFIAny *args, int32_t count) {
  TVMFFIObjectHandle function = suspect(name);
  int status = run_function(function, args, count);
  TVMFFIObjectDecRef(function);
  return status;
}

/* As RUN, with the kernel declared by this signature. */
#define RUN_DECLARED(name, signature, ...) \
  run_declared(name, signature, LIST(TVMFFIAny, __VA_ARGS__))

static inline int run_declared(const char *name, const char *signature, TVMFFIAny *args,
                               int32_t count) {
  TVMFFIObjectHandle function = suspect(name), declared;
  CHECK_OK(TenonFunctionDeclare(function, signature, &declared));
  int status = run_function(declared, args, count);
  TVMFFIObjectDecRef(function), TVMFFIObjectDecRef(declared);
  return status;
}

/* Sends the standard error, and so Tenon's notices, to the file `stderr`. */
static inline void capture_notices(void) {
  CHECK(freopen("stderr", "w", stderr) && !setvbuf(stderr, NULL, _IONBF, 0));
}

static inline TVMFFIObjectHandle begin_region(const char **settings, int32_t count) {
  TVMFFIObjectHandle region;
  CHECK_OK(TenonObserveBegin(settings, count, &region));
  return region;
}

static inline void end_region(TVMFFIObjectHandle region) {
  CHECK_OK(TenonObserveEnd(region));
  TVMFFIObjectDecRef(region);
}

/* How often `phrase` is in the file's first MiB. */
static inline int count_in(const char *path, const char *phrase) {
  static char text[1 << 20];
  FILE *file = fopen(path, "r");
  CHECK(file);
  text[fread(text, 1, sizeof text - 1, file)] = 0;
  fclose(file);
  int count = 0;
  for (const char *at = text; (at = strstr(at, phrase)); ++at) ++count;
  return count;
}

static inline char *scratch_folder(void) {
  static char path[] = "/tmp/tenon-observe.XXXXXX";
  return path;
}

static inline int remove_entry(const char *path, const struct stat *facts, int kind,
                               struct FTW *at) {
  return (void)facts, (void)kind, (void)at, remove(path);
}

static inline void enter_scratch_folder(void) {
  CHECK(mkdtemp(scratch_folder()) && !chdir(scratch_folder()));
}

static inline int leave_scratch_folder(void) {
  return nftw(scratch_folder(), remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

#endif /* CTESTS_OBSERVE_H_ */
